"""The manual's examples run, its links lead somewhere, and its reference is complete."""

import argparse
import dataclasses
import inspect
import json
import os
import re
import subprocess
import sys
import tomllib
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import pytest

import jevfold
from jevfold import demo
from jevfold.cli.commands import COMMANDS, load_command
from jevfold.settings import settings_for
from rig import recordings
from rig.client import CLIENTS, PATIENCE, ClaudeCode, loopback_only, npm_programs, wait_for
from rig.fake_openai_api import FakeOpenAi
from rig.offline import NO_TRACING
from rig.sessions import saved

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/*.md"))]
EXAMPLES = [path for path in sorted(ROOT.glob("examples/*.py")) if path.name != "scripted.py"]
BLOCK = re.compile(
    r"^(?P<skip><!-- not run: [^\n]+ -->\n)?```(?P<language>\w*)\n(?P<code>.*?)^```",
    re.MULTILINE | re.DOTALL,
)

# What a page's Python may take for granted, besides what the `reader` has.
GIVEN = "import jevfold.demo; messages = jevfold.demo.conversation()"


def text_of(page):
    return page.read_text(encoding="utf-8")


def blocks(page, language):
    found = BLOCK.finditer(text_of(page))
    return [block for block in found if block["language"] == language and not block["skip"]]


def each_page(language=None):
    pages = [page for page in PAGES if not language or blocks(page, language)]
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.fixture
def reader(tmp_path):
    """A scratch home with what the examples name, dummy keys, and no network but loopback."""
    if sys.platform == "win32":
        pytest.skip("the examples are for a POSIX shell")
    with loopback_only(), closing(ClaudeCode(tmp_path)) as home:
        openai = FakeOpenAi()
        home.env |= NO_TRACING | {"OPENAI_BASE_URL": openai.url, "PYTHONDONTWRITEBYTECODE": "1"}
        programs = [Path(sys.executable).parent, *npm_programs(), home.env["PATH"]]
        home.env["PATH"] = os.pathsep.join(map(str, programs))
        work = [call for key in "abcdef" for call in recordings.calls(key)]  # enough to replay
        name = "5e551011-0000-4000-8000-000000000001"
        recordings.save(home.config / f"projects/tally/{name}.jsonl", recordings.rows(name, work))
        usage = {"usage": {"input_tokens": 50_000, "output_tokens": 100}}
        session = saved(home, [message | usage for message in demo.conversation()])
        home.write("session.jsonl", text_of(next(home.config.glob(f"projects/*/{session}.jsonl"))))
        home.write("messages.json", json.dumps(demo.conversation()))
        original = jevfold.Original("k3f9x2a1qd", "result", "Read", "refreshToken()\n" * 412)
        archive = jevfold.SqliteArchive(tmp_path / "jevfold" / "archive.sqlite3")
        archive.put("ticket-4711", [original])
        yield home
        openai.shutdown()
        openai.server_close()
    assert home.api.violations + openai.violations == []


@contextmanager
def serving(reader, command):
    """Leave a server running, as in another terminal."""
    log = reader.root / "server.log"
    with log.open("w", encoding="utf-8") as output:
        server = subprocess.Popen(
            ["bash", "-c", f"exec env {command}"], env=reader.env, cwd=reader.project, stderr=output
        )
    try:
        wait_for(lambda: "http://" in text_of(log) or server.poll() is not None)
        assert server.poll() is None, text_of(log)
        yield
    finally:
        server.terminate()
        server.wait(PATIENCE)


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_compacts_and_recalls(reader, example):
    output = reader.run(sys.executable, str(example))
    assert re.search("^Compacted", output, re.MULTILINE)
    assert "From the archive: order 1150 was taken by host web2.\n" in output


@pytest.mark.slow
@each_page("python")
def test_a_pages_python_runs_from_top_to_bottom(reader, page):
    program = [GIVEN]
    for block in blocks(page, "python"):
        code = "\n" * block.string.count("\n", 0, block.start("code")) + block["code"]
        program.append(f"exec(compile({code!r}, {str(page)!r}, 'exec'))")
    reader.run(sys.executable, "-c", "\n".join(program))


@pytest.mark.slow
@each_page("sh")
def test_a_pages_commands_run_from_top_to_bottom(reader, page):
    script = "".join(block["code"] for block in blocks(page, "sh")).replace("\\\n", "")
    if re.search(r"^jevfold install \w", script, re.MULTILINE) and not CLIENTS.is_dir():
        pytest.skip("the agent is not installed; run `python3 scripts/run.py clients`")
    (reader.root / ".curlrc").write_text("fail-with-body", encoding="utf-8")
    with ExitStack() as servers:
        for command in script.splitlines():
            if re.search(r"^[^#]*\bjevfold (serve|proxy)\b", command):
                servers.close()  # the earlier one has the port
                servers.enter_context(serving(reader, command))
            elif not command.startswith("pip install"):  # every extra is installed already
                reader.run("bash", "-o", "pipefail", "-c", command)


@each_page("toml")
def test_a_pages_toml_is_valid_settings(page):
    for block in blocks(page, "toml"):
        assert settings_for(tomllib.loads(block["code"])) != jevfold.Settings()


@each_page()
def test_the_extras_that_a_page_names_exist(page):
    extras = tomllib.loads(text_of(ROOT / "pyproject.toml"))["project"]["optional-dependencies"]
    named = re.findall(r"(?:jevfold|'\.)\[([\w,-]+)\]", text_of(page))
    named += re.findall(r"[Ee]xtra\s+`([\w-]+)`", text_of(page))
    assert {extra for names in named for extra in names.split(",")} <= set(extras)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", BLOCK.sub("", text_of(page)), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each local link's file and anchor."""
    for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", BLOCK.sub("", text_of(page))):
        path, _, anchor = link.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@each_page()
def test_a_pages_links_lead_somewhere(page):
    broken = [
        f"{path.name}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]
    assert broken == []


def test_the_readme_links_to_every_page():
    assert set(PAGES[1:]) <= {path for path, _ in links(PAGES[0])}


def code_in(heading):
    """The code spans of one section of the reference, without the sections under it."""
    section = text_of(ROOT / "docs" / "reference.md").split(f"# {heading}\n")[1].split("\n#")[0]
    return re.findall(r"`([^`]+)`", BLOCK.sub("", section))


def words_in(heading):
    return {word for code in code_in(heading) for word in re.findall(r"[\w.-]+", code)}


def flags_of_each_command():
    def walk(name, parser):
        yield name, {flag for action in parser._actions for flag in action.option_strings}
        for action in parser._actions:
            if isinstance(action, argparse._SubParsersAction):
                for word, inner in action.choices.items():
                    yield from walk(f"{name} {word}", inner)

    for name in COMMANDS:
        parser, command = argparse.ArgumentParser(), load_command(name)
        if hasattr(command, "add_arguments"):
            command.add_arguments(parser)
        yield from walk(name, parser)


def test_the_reference_has_every_command():
    listed = {re.sub(r" [A-Z\[].*", "", code) for code in code_in("Commands")}
    assert set(dict(flags_of_each_command())) - listed == set()


def test_the_reference_has_every_flag_and_no_other():
    flags = set().union(*dict(flags_of_each_command()).values())
    listed = {
        word for word in words_in("Commands") | words_in("Options") if re.match("-+[a-z]", word)
    }
    assert listed == flags - {"-h"}


def test_the_reference_has_every_setting():
    missing, top, settings = [], words_in("Settings"), jevfold.Settings()
    for field in (field for field in dataclasses.fields(settings) if field.init):
        if not dataclasses.is_dataclass(table := getattr(settings, field.name)):
            missing += {field.name} - top
            continue
        for key in vars(table):
            if f"{field.name}.{key}" not in top and key not in words_in(f"`[{field.name}]`"):
                missing.append(f"{field.name}.{key}")
    assert missing == []


def test_the_reference_has_every_argument_and_method():
    functions = (jevfold.compact, jevfold.Compactor, jevfold.Compactor.prepare)
    names = {name for function in functions for name in inspect.signature(function).parameters}
    names |= {name for name in vars(jevfold.Compactor) if not name.startswith("_")}
    assert names - words_in("Python") - words_in("Compactor") == {"self"}
