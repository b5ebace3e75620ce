"""`jevfold search`, over the agents' transcripts and the archive."""

import json
import os
import sqlite3
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from unicodedata import normalize

import pytest

import jevfold as library
from jevfold import conversations
from jevfold.archive import own_archive
from jevfold.cli import Exit
from jevfold.conversations import claude_code, opencode
from jevfold.search import reading, updating
from jevfold.settings.home import data_folder
from rig.messages import assistant, reads, user
from rig.saved import SAVE
from rig.transcripts import Log


def days_ago(days):
    return (datetime.now(UTC) - timedelta(days)).isoformat()


def talk(number, prompt, project="/srv/shop", days=0):
    log = Log(f"{number:08}-0000-4000-8000-000000000000", project)
    log.user(prompt, timestamp=days_ago(days))
    return log


def save(log):
    path = claude_code.place() / "project" / f"{log.context['sessionId']}.jsonl"
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(log.data())
    return path


def append(path, *records):
    with path.open("a", encoding="utf-8") as file:
        file.writelines(json.dumps(record) + "\n" for record in records)


def stored_bytes():
    paths = list(data_folder().rglob("*"))
    return b"".join(p.read_bytes() for p in paths if p.is_file()).lower() + str(paths).encode()


@pytest.fixture
def found(jevfold):
    """One field of each hit."""

    def found(*words, field="passage"):
        done = jevfold("search", "--json", *words)
        assert (done.code, done.err) == (Exit.OK if done.json() else Exit.NOT_FOUND, "")
        return [hit[field] for hit in done.json()]

    return found


def test_a_hit_says_where_when_who_and_how_to_resume(jevfold):
    log = talk(1, "Hello.", "/srv/my shop")
    log.says("First line.\nThe cause was rounding.\nLast line.", timestamp="2026-03-02T12:00:00Z")
    id, local = save(log).stem, datetime(2026, 3, 2, 12, tzinfo=UTC).astimezone()
    (hit,) = jevfold("search", "ROUNDING", "--json").json()
    resume = hit.pop("resume")
    assert "/srv/my shop" in resume and resume.endswith(f" && claude --resume {id}")
    assert hit == {
        "project": str(Path("/srv/my shop")),
        "date": local.isoformat(),
        "conversation": id,
        "agent": "claude",
        "speaker": "assistant",
        "call": None,
        "passage": "The cause was rounding.",
        "recall": None,
    }
    assert jevfold("search", "rounding").out.decode().splitlines() == [
        f"{hit['project']}  {local:%Y-%m-%d %H:%M}  Claude Code  {id}",
        "  assistant:",
        "    The cause was rounding.",
        f"  {resume}",
        "",
    ]


def test_every_agent_is_searched(found):
    ids = [save(n, "/srv/shop", "Fix the invoices.") for n, save in enumerate(SAVE.values(), 1)]
    assert found("invoices", field="conversation") == ids[::-1]
    assert found("invoices", field="speaker") == ["user"] * 3
    assert [c.split(" && ")[1].split()[0] for c in found("invoices", field="resume")] == [*SAVE][
        ::-1
    ]


def test_the_calls_of_every_agent_are_searched_with_their_own_times(found):
    ids = {agent: save(2_000_000_000, "/p", "Go.") for agent, save in SAVE.items()}
    moment = datetime(2026, 3, 2, tzinfo=UTC)
    at, arguments = {"timestamp": moment.isoformat()}, {"command": "make docs"}
    items = [
        {
            "type": "function_call",
            "call_id": "c",
            "name": "bash",
            "arguments": json.dumps(arguments),
        },
        {"type": "function_call_output", "call_id": "c", "output": "broken in codex"},
    ]
    rollout = conversations.named(ids["codex"]).path
    append(rollout, *({"type": "response_item", "payload": item} | at for item in items))
    call = {"type": "toolCall", "id": "c", "name": "bash", "arguments": arguments}
    messages = [
        {"role": "assistant", "content": [call]},
        {"role": "toolResult", "toolCallId": "c", "content": "broken in pi"},
    ]
    session = conversations.named(ids["pi"]).path
    append(session, *({"type": "message", "message": message} | at for message in messages))
    state = {"status": "completed", "input": arguments, "output": "broken in opencode"}
    part = {"type": "tool", "tool": "bash", "callID": "c", "state": state}
    state["time"] = {"compacted": 1}
    info = {"role": "assistant", "time": {"created": moment.timestamp() * 1000}}
    with closing(sqlite3.connect(opencode.place())) as database, database:
        id = ids["opencode"]
        database.execute("INSERT INTO message VALUES ('m', ?, 3e12, 0, ?)", (id, json.dumps(info)))
        database.execute("INSERT INTO part VALUES ('p', 'm', ?, ?)", (id, json.dumps(part)))
    assert sorted(found("broken")) == [f"broken in {agent}" for agent in sorted(SAVE)]
    assert found("broken", field="call") == ["bash make docs"] * 3
    assert found("broken", field="date") == [moment.astimezone().isoformat()] * 3


def test_what_a_compaction_or_a_rewind_hid_is_found(found):
    log = talk(1, "Before the summary: walrus.")
    log.boundary()
    fork = log.user("Summary.", isCompactSummary=True)
    log.says("Abandoned: narwhal.")
    log.user("Try again.", parent=fork)
    log.attach("queued_command", prompt="Meanwhile: beluga.")
    save(log)
    speakers = [found(word, field="speaker") for word in ("walrus", "narwhal", "beluga", "summary")]
    assert speakers == [["user"], ["assistant"], ["user"], ["user", "host"]]


def test_a_conversation_that_is_only_in_the_archive_is_found(jevfold):
    history = [user("Read."), *reads(30), assistant("Done."), user("Next.")]
    library.compact(history, conversation="job-7", target_tokens=2000)
    (hit,) = jevfold("search", "filler3_part50", "--json").json()
    assert (hit["conversation"], hit["call"]) == ("job-7", "Read src/filler3.py")
    assert (hit["speaker"], hit["resume"]) == ("tool", None)
    assert b"filler3_part50" in jevfold(*hit["recall"].split()[1:]).out


def test_a_text_is_shown_once_though_a_fork_and_the_archive_have_it(found, put):
    log = talk(1, "Go.")
    log.call("a")
    log.result("a", "a lone wombat")
    put(own_archive(), save(log).stem, "a lone wombat")
    save(log).with_stem("fork").write_bytes(log.data())
    assert found("wombat") == ["a lone wombat"]


def test_the_phrase_comes_first_then_what_was_said_then_the_newest(found):
    log = talk(1, "rate\nof the\nlimit")
    log.call("a")
    log.result("a", "rate limit in a result")
    save(log)
    save(talk(2, "an old rate limit", days=9))
    save(talk(3, "a new rate limit", days=1))
    save(talk(4, "limit the rate"))
    save(talk(5, "only the rate"))
    assert found("rate", "limit") == [
        "a new rate limit",
        "an old rate limit",
        "rate limit in a result",
        "limit the rate",
        "rate\nlimit",
    ]


def test_an_old_good_hit_is_found_behind_many_new_weak_ones(found):
    for number in range(15):
        log = talk(number, "Go.", days=1)
        for remark in range(15):
            log.says(f"retry {number}.{remark}\nthe timeout")
        save(log)
    for number, prompt in enumerate(["the timeout needs a retry", "set the retry timeout"], 20):
        os.utime(save(talk(number, prompt, days=30)), (1e9, 1e9))
    assert found("retry", "timeout")[:2] == ["set the retry timeout", "the timeout needs a retry"]


def test_a_search_that_stops_early_says_so(jevfold):
    log = talk(1, "Go.")
    for number in range(5):
        log.says(f"retry {number}\n{'. ' * 400_000}\ntimeout")
    save(log)
    assert "Older texts" in jevfold("search", "retry", "timeout").err
    done = jevfold("search", "retry", "timeout", "-n", 50, "--json")
    assert (len(done.json()), done.err) == (5, "")


def test_one_conversation_does_not_crowd_out_the_others(found):
    log = talk(1, "Go.")
    for number in range(30):
        log.says(f"Deploy {number}.")
    save(log)
    assert len(found("deploy")) == 10
    save(talk(2, "Deploy it.", days=30))
    assert "Deploy it." in found("deploy")


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("GitHub", "push to github"),
        ("load_rates", "call loadRatesCached()"),
        ("refreshToken", "REFRESH_TOKEN=1"),
        ("src/auth.ts", "opened /srv/src/auth.ts:12"),
        ("连接失败", "数据库连接失败了"),
        ("İstanbul", "İİİ to İstanbul"),
        (normalize("NFD", "Résumé"), "my résumé"),
        ("résumé", normalize("NFD", "my résumé")),
        ("needle", "ab " * 9000 + "needle" + " ab" * 9000),
    ],
    ids=lambda value: value[:12],
)
def test_a_word_is_found_however_it_is_written(found, query, text):
    save(talk(1, text))
    save(talk(2, "load the rates, and refresh the token"))
    (passage,) = found(query)
    assert passage.strip("…") in normalize("NFC", text)
    assert "needle" in passage or passage == normalize("NFC", text)


def test_project_and_since_narrow_the_search(found):
    here = Path.cwd()
    save(talk(1, "tax one", str(here / "api"), days=20))
    log = talk(2, "tax two", "/srv/Shop", days=10)
    log.says("tax three", timestamp=days_ago(1))
    save(log)
    assert found("tax", "--project", ".") == ["tax one"]
    assert found("tax", "--project", "shop") == ["tax three", "tax two"]
    assert found("tax", "--project", "sho") == []
    assert found("tax", "--since", "2w") == ["tax three", "tax two"]
    assert found("tax", "--since", days_ago(5)[:10], "--project", "/srv") == ["tax three"]
    assert found("tax", "--since", "today") == []


def test_a_text_that_recurs_has_its_newest_time(found):
    log = talk(1, "tax again", days=20)
    save(log)
    assert found("tax", "--since", "1w") == []
    log.says("Done.", timestamp=days_ago(20))
    log.user("tax again", timestamp=days_ago(1))
    save(log)
    assert found("tax", "--since", "1w") == ["tax again"]


def test_bad_arguments_are_explained(jevfold, capsysbinary):
    assert jevfold("search", "<=>").code == Exit.USAGE
    with pytest.raises(SystemExit):
        jevfold("search", "tax", "--since", "lately")
    assert b"Give 12h" in capsysbinary.readouterr().err


def test_only_what_is_new_is_read(found, monkeypatch):
    log = talk(1, "Go.")
    for number in range(200):
        log.says(f"Remark {number}.")
    log.call("a")
    path = save(log)
    log.result("a", "late answer")
    with path.open("ab") as file:
        file.write(log.data()[path.stat().st_size : -20])  # the agent is in the middle of a line
    assert found("late") == []
    parsed, parse = [], reading.parse_json
    monkeypatch.setattr(reading, "parse_json", lambda data: parsed.append(data) or parse(data))
    assert found("Remark", "7") == ["Remark 7."] and parsed == []
    save(log)
    assert found("late", field="call") == ["Read src/a.py"]
    assert 0 < sum(map(len, parsed)) < len(log.data()) / 3


def test_a_rewritten_or_deleted_transcript_leaves_no_copy(found):
    save(talk(1, "the password is swordfish"))
    other = save(talk(2, "the code is marlinspike"))
    assert len(found("the")) == 2
    save(talk(1, "the password is something longer"))
    other.unlink()
    assert found("the") == ["the password is something longer"]
    assert b"swordfish" not in stored_bytes() and b"marlinspike" not in stored_bytes()


@pytest.mark.parametrize("is_indexed", [True, False])
@pytest.mark.parametrize("how", ["command", "library"])
def test_forgotten_text_leaves_the_index_and_never_comes_back(jevfold, found, put, how, is_indexed):
    log = talk(1, "the secret is swordfish", "/srv/hushhush")
    log.call("a")
    log.result("a", "swordfish " * 5000)
    id = save(log).stem
    save(talk(2, "the rest stays " * 9000))
    if is_indexed:
        assert len(found("swordfish")) == 2
    if how == "command":
        assert jevfold("archive", "forget", id[:8]).code == Exit.OK
    else:
        library.forget(id)
    assert not any(word in stored_bytes() for word in (b"swordfish", b"hushhush", id.encode()))
    log.user("A compaction repeats it: swordfish.", timestamp=days_ago(-1))
    save(log)
    assert found("swordfish") == [] and b"swordfish" not in stored_bytes()
    for path in (data_folder() / "search").iterdir():
        path.unlink()
    put(own_archive(), id, "swordfish, folded later")
    assert found("swordfish") == [] and len(found("stays")) == 1


@pytest.mark.parametrize("forgotten", ["{}", "proxy:key/{}"])
def test_a_conversation_through_the_proxy_is_one_with_its_transcript(
    jevfold, found, put, forgotten
):
    id = save(talk(1, "swordfish typed")).stem
    put(own_archive(), f"proxy:key/{id}", "swordfish typed")
    put(own_archive(), f"proxy:key/{id}/helper", "swordfish printed")
    put(own_archive(), "proxy:key/other", "swordfish elsewhere")
    resumed = dict(zip(found("swordfish"), found("swordfish", field="resume"), strict=True))
    assert len(found("typed")) == 1 and resumed["swordfish printed"].endswith(id)
    assert jevfold("archive", "forget", forgotten.format(id)).code == Exit.OK
    assert found("swordfish") == ["swordfish elsewhere"] and b"printed" not in stored_bytes()


def test_a_proxied_conversation_is_forgotten_by_its_clients_id_under_every_key(jevfold, put):
    for name in ("proxy:old/ticket-1", "proxy:new/ticket-1", "proxy:new/ticket-12", "ticket-12"):
        put(own_archive(), name, "text")
    for name in ("ticket-1", "ticket-12"):
        assert name.encode() in jevfold("archive", "forget", name, "--json").out
    assert [heading.name for heading in own_archive().headings()] == ["proxy:new/ticket-12"]


def test_forgetting_holds_for_a_transcript_that_is_out_of_sight(jevfold, found, monkeypatch):
    path = save(talk(1, "swordfish"))
    own_archive().note_transcript(path.stem, path)
    with monkeypatch.context() as patch:
        patch.setenv("CLAUDE_CONFIG_DIR", "elsewhere")
        assert jevfold("archive", "forget", path.stem).code == Exit.OK
    assert found("swordfish") == []


def test_a_conversation_that_is_forgotten_while_it_is_indexed_stays_out(found, monkeypatch):
    id, read = save(talk(1, "swordfish")).stem, updating._texts_from
    monkeypatch.setattr(updating, "_texts_from", lambda *all: library.forget(id) or read(*all))
    assert found("swordfish") == [] and b"swordfish" not in stored_bytes()


def test_forgetting_a_programs_own_conversation_writes_nothing_for_search():
    library.forget("chat-1", library.MemoryArchive())
    assert not data_folder().exists()


def test_the_index_is_as_private_as_the_archive(jevfold, found):
    save(talk(1, "tax"))
    id = save(talk(2, "tax")).stem
    assert len(found("tax")) == 2
    jevfold("archive", "forget", id)
    paths = [data_folder(), *data_folder().rglob("*")]
    assert len(paths) == 6
    assert os.name == "nt" or not any(path.stat().st_mode & 0o077 for path in paths)


def test_damage_hides_nothing_else(jevfold, found):
    path = save(talk(1, "tax before"))
    append(path, {"type": "user", "message": {"content": [{"type": "tool_result"}, 7]}})
    with path.open("ab") as file:
        file.write(b'{"torn\n')
    append(path, *talk(1, "tax after \ud83d \x1b[2J").records)
    assert len(found("tax")) == 2
    path.with_stem("binary").write_bytes(b"\xff\xfe\xfd" * 9)
    own_archive().path.write_bytes(b"no archive")
    done = jevfold("search", "tax")
    assert (done.code, done.out.count(b"tax"), b"\x1b" in done.out) == (Exit.OK, 2, False)
    assert "binary is not searched" in done.err and "only the transcripts" in done.err


def test_a_damaged_index_says_that_it_can_be_deleted(jevfold, found):
    save(talk(1, "tax"))
    assert found("tax") == ["tax"]
    damaged = data_folder() / "search" / "talk.sqlite3"
    damaged.write_bytes(b"no index")
    done = jevfold("search", "tax")
    assert done.code == Exit.ARCHIVE and "safe to delete" in done.err
    damaged.unlink()
    assert found("tax") == ["tax"]


def test_a_transcript_with_a_byte_order_mark_and_crlf_gives_the_same_hits(found):
    log = talk(1, "tax one", days=1)
    save(log).write_bytes(b"\xef\xbb\xbf" + log.data().replace(b"\n", b"\r\n"))
    assert found("tax") == ["tax one"]


def test_the_archive_may_be_in_postgres(found, postgres, put, monkeypatch):
    monkeypatch.setenv("JEVFOLD_ARCHIVE_PATH", postgres.url)
    put(own_archive(), "job-7", "tax in a result")
    save(talk(1, "tax in a prompt"))
    assert found("tax", "--since", "1d") == ["tax in a prompt", "tax in a result"]


@pytest.mark.slow
def test_many_conversations_are_indexed_by_workers_with_progress(jevfold, monkeypatch):
    for number in range(25):
        save(talk(number, f"tax {number}"))
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    done = jevfold("search", "tax", "-n", 99, "--json")
    assert len(done.json()) == 25 and "25 of 25" in done.err
    assert jevfold("search", "tax").err == ""
