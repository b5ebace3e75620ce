"""`jevfold mcp` as a real process, under the official SDK's client."""

import asyncio
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from jevfold import SqliteArchive, cli, compact
from jevfold.recalling import TOOL_SCHEMA
from rig.judge_server import conversation, exchange, output_of

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAAAAAA6fptVAAAACklEQVR4nGNgAAAAAgABSK+kcQAAAABJRU5ErkJggg=="
)


def archived(name, output, project=None):
    """The id under which this conversation holds the output."""
    history = conversation(30, early=exchange("own", {"command": "ls"}, output))
    decisions = compact(history, 600, conversation=name).decisions
    if project:
        SqliteArchive().note_transcript(name, project / f"{name}.jsonl", project)
    return next(d.excerpts[-1].id for d in decisions if d.call_id == "own")


def talk(arguments, script, **options):
    command = StdioServerParameters(
        command=sys.executable, args=["-m", "jevfold", "mcp", *arguments], env=dict(os.environ)
    )

    async def main():
        async with Client(command, read_timeout_seconds=120, **options) as client:

            async def recall(query, **more):
                return await client.call_tool("recall", {"query": query} | more)

            await script(client, recall)

    asyncio.run(main())


def text_of(answer):
    (content,) = answer.content
    return content.text


@pytest.mark.slow
@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_a_client_recalls_from_the_named_conversation_only(mode):
    ours, theirs = archived("ours", output_of("apple")), archived("theirs", output_of("quince"))
    image = {"type": "base64", "media_type": "image/png", "data": PIXEL}
    picture = archived("ours", [{"type": "image", "source": image}])
    odd = archived("ours", output_of("\ud83d", 2000))

    async def script(client, recall):
        (tool,) = (await client.list_tools()).tools
        assert (tool.name, tool.input_schema) == ("recall", TOOL_SCHEMA)
        answer = await recall(ours)
        assert (text_of(answer), answer.is_error) == (output_of("apple"), False)
        assert text_of(await recall(ours, lines="1-2")).strip() == output_of("apple", 2)
        assert ours in text_of(await recall("apple"))
        assert (await recall(picture)).content[0].data == PIXEL
        assert "For the next page" in text_of(await recall(odd))

        assert "quince" not in text_of(await recall("quince"))
        for query, more in [(theirs, {}), (theirs, {"conversation": "theirs"}), (5, {}), ("", {})]:
            assert (await recall(query, **more)).is_error
        assert (await recall(ours, lines=[1, {}])).is_error
        assert (await client.call_tool("forget", {})).is_error

    talk(["--conversation", "ours"], script, mode=mode)


@pytest.mark.slow
def test_a_project_is_all_its_conversations_even_later_ones(tmp_path):
    first = archived("first", output_of("apple"), tmp_path)
    foreign = archived("foreign", output_of("quince"), tmp_path / "other")

    async def script(client, recall):
        assert text_of(await recall(first)) == output_of("apple")
        later = archived("later", output_of("apple tart"), tmp_path)
        assert text_of(await recall(later)) == output_of("apple tart")
        hits = text_of(await recall("apple tart"))
        assert hits.index(later) < hits.index(first)
        assert (await recall(foreign)).is_error
        assert "quince" not in text_of(await recall("quince"))

    talk(["--project", str(tmp_path)], script)


def test_the_owner_must_name_a_scope(capsys, tmp_path):
    with pytest.raises(SystemExit):
        cli.run(["mcp"])
    assert cli.run(["mcp", "--conversation", ""]) == 2
    assert cli.run(["mcp", "--project", str(tmp_path / "missing")]) == 2
    assert "missing is no folder" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("arguments", "module"), [(["mcp", "--project", "."], "mcp"), (["serve"], "uvicorn")]
)
def test_a_missing_extra_is_named(arguments, module, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, module, None)
    assert cli.run(arguments) == 2
    assert f"jevfold[{arguments[0]}]" in capsys.readouterr().err
