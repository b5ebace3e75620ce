import re
import time

import pytest

from jevfold import Original, SqliteArchive
from jevfold.archive import own_archive
from jevfold.cli import Exit
from jevfold.core.original import id_of

TEXT = "first\r\n\x1b[31mconnection refused\x1b[0m 日本語\nlast, unterminated"
ID = id_of(TEXT)


@pytest.fixture(autouse=True)
def archived(scratch_home):
    SqliteArchive().put("chat-12", [Original(ID, "result", "Bash make", TEXT, 10)])


def test_an_id_prints_the_exact_bytes(jevfold):
    assert jevfold("recall", ID) == (Exit.OK, TEXT.encode(), "")
    assert jevfold("recall", ID, "--lines", "12-20").out == b"last, unterminated"
    shown = jevfold("recall", ID, "--lines", "12", "--json").json()
    assert (shown["first_line"], shown["text"]) == (12, "last, unterminated")


def test_words_show_hits_whose_escapes_are_spelled_out(jevfold):
    shown = jevfold("recall", "refused", "last").out.decode()
    assert ID in shown and "\\x1b[31m" in shown and "\x1b" not in shown
    assert [hit["id"] for hit in jevfold("recall", "refused", "--json").json()] == [ID]


@pytest.mark.parametrize("query", [("0000000000",), ("zebra",)])
def test_finding_nothing_has_its_own_code(jevfold, query):
    done = jevfold("recall", *query)
    assert (done.code, done.out, "othing in" in done.err) == (Exit.NOT_FOUND, b"", True)


def test_the_archive_is_shown_and_forgotten(jevfold):
    assert b"chat-12" in jevfold("archive").out
    assert jevfold("archive", "--json").json()["conversations"][0]["originals"] == 1
    assert b"Bash make" in jevfold("archive", "show", "chat-12").out
    assert jevfold("archive", "forget", "chat-1").code == Exit.NOT_FOUND
    assert jevfold("archive", "--json", "forget", "chat-12").json()["forgotten"] == ["chat-12"]
    assert jevfold("recall", ID).code == Exit.NOT_FOUND


def test_the_overview_says_how_to_clean_or_which_limits_hold(jevfold, monkeypatch):
    assert b"jevfold archive clean --idle-days" in jevfold("archive").out
    monkeypatch.setenv("JEVFOLD_ARCHIVE_IDLE_DAYS", "30")
    assert b"unused for 30 days" in jevfold("archive").out


def test_a_long_first_search_answers_from_the_newest_and_then_from_the_rest(
    jevfold, put, monkeypatch
):
    monkeypatch.setattr("jevfold.cli.commands.recall._EARLY_ANSWER_SECONDS", -1)
    newer = put(SqliteArchive(), "newer", "connection lost")
    put(SqliteArchive(), "newest", "unrelated")
    done = jevfold("recall", "connection", "refused")
    assert re.findall(r"^id (\w+)", done.out.decode(), re.MULTILINE) == [newer, ID]
    assert "newest conversations" in done.err
    again = jevfold("recall", "connection", "refused")
    assert re.findall(r"^id (\w+)", again.out.decode(), re.MULTILINE) == [ID, newer]


def test_part_of_a_word_is_found_in_the_whole_archive(jevfold):
    assert ID in jevfold("recall", "nterminat").out.decode()


def test_cleaning_takes_only_what_is_idle(jevfold):
    assert jevfold("archive", "clean", "--json").json()["forgotten"] == []
    done = jevfold("archive", "clean", "--idle-days", "0", "--json")
    assert done.json()["forgotten"] == ["chat-12"]


@pytest.mark.parametrize(
    ("limits", "forgotten"),
    [
        ({}, []),
        ({"IDLE_DAYS": "90"}, ["chat-12"]),
        ({"IDLE_DAYS": "365"}, []),
        ({"IDLE_DAYS": "off"}, []),
        ({"IDLE_DAYS": "off", "MAX_BYTES": "1"}, ["chat-12"]),
    ],
)
def test_cleaning_goes_by_the_users_limits(jevfold, monkeypatch, limits, forgotten):
    for name, value in limits.items():
        monkeypatch.setenv(f"JEVFOLD_ARCHIVE_{name}", value)
    later = time.time() + 100 * 86_400
    monkeypatch.setattr(time, "time", lambda: later)
    assert jevfold("archive", "clean", "--json").json()["forgotten"] == forgotten


def test_cleaning_goes_by_the_limits_that_the_archive_recorded(jevfold):
    SqliteArchive(idle_days=0).put("chat-12", [])
    assert jevfold("archive", "clean", "--json").json()["forgotten"] == ["chat-12"]


def test_recall_takes_a_conversations_name_as_the_archive_command_does(jevfold):
    other = Original(id_of("refused again"), "result", "Bash make", "refused again")
    SqliteArchive().put("3c6ef362-0000-4000-8000-000000000000", [other])
    hits = jevfold("recall", "refused", "--conversation", "3c6e", "--json").json()
    assert [hit["id"] for hit in hits] == [other.id]
    assert jevfold("recall", ID, "--conversation", "3c6e").code == Exit.NOT_FOUND
    done = jevfold("recall", "refused", "--conversation", "nope")
    assert (done.code, "no conversation 'nope'" in done.err) == (Exit.NOT_FOUND, True)


def test_a_tenant_is_forgotten_whole_and_alone(jevfold, put):
    archive = own_archive()
    for name in ("tenant:acme/http:a", "tenant:acme/http:b", "tenant:acme2/http:a"):
        put(archive, name, "text")
    assert len(jevfold("archive", "forget", "--tenant", "acme", "--json").json()["forgotten"]) == 2
    assert archive.holds("tenant:acme2/http:a") and not archive.holds("tenant:acme/http:a")
    assert jevfold("archive", "forget", "--tenant", "acme").code == 4
