"""What every archive must do, whether jevfold's own or a user's with only four methods."""

from itertools import count

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from jevfold import MemoryArchive, Original, SqliteArchive
from jevfold.archive import FullArchive, open_archive
from jevfold.core.original import id_of
from jevfold.recalling import recall

any_text = st.text(st.characters(exclude_categories=()) | st.sampled_from("\0\r\n\ud83d\ude00"))
serial = count()


class InDictionaries:
    def __init__(self):
        self.held = {}

    def put(self, conversation, originals):
        for original in originals:
            self.held.setdefault(conversation, {}).setdefault(original.id, original)

    def get(self, conversation, ids):
        return {id: found for id, found in self.held.get(conversation, {}).items() if id in ids}

    def search(self, conversation, query, limit):
        return [o for o in self.held.get(conversation, {}).values() if query in o.text][:limit]

    def forget(self, conversation):
        self.held.pop(conversation, None)


@pytest.fixture(
    params=["file", "memory", "four methods", pytest.param("postgres", marks=pytest.mark.slow)]
)
def archive(request, tmp_path):
    makers = {
        "file": lambda: SqliteArchive(tmp_path / "a.db"),
        "memory": MemoryArchive,
        "four methods": InDictionaries,
        "postgres": lambda: request.getfixturevalue("postgres").url,
    }
    return open_archive(makers[request.param]())


def test_it_has_the_whole_protocol_and_is_not_wrapped_twice(archive):
    assert isinstance(archive, FullArchive)
    assert archive.location
    assert open_archive(archive) is archive


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(text=any_text, source=any_text, name=any_text)
def test_any_text_comes_back_exactly(archive, text, source, name):
    conversation, original = (
        f"{next(serial)} {name}",
        Original(id_of(text), "text", source, text, 7),
    )
    archive.put(conversation, [original, original])
    assert archive.get(conversation, [original.id, "k3f9x2a1qd"]) == {original.id: original}
    (entry,) = archive.contents(conversation)
    assert entry[:4] == (original.id, "text", source, len(text.encode("utf-8", "surrogatepass")))


def test_the_first_description_of_a_text_stays(archive, put):
    id = put(archive, "c", "a\nb", "Read x", first_line=10)
    put(archive, "c", "a\nb", "Bash cat x")
    assert archive.get("c", [id])[id][2:] == ("Read x", "a\nb", 10)
    assert recall(archive, "c", id, "11") == "b"


def test_a_conversation_reaches_only_its_own(archive, put):
    id = put(archive, "mine", "secret word")
    archive.put_plan("mine", "key", b"plan")
    put(archive, "other", "something else")
    for stranger in ("other", "unknown"):
        assert archive.get(stranger, [id]) == archive.stored_times(stranger, [id]) == {}
        assert archive.search(stranger, "secret", 5) == []
        assert archive.search_all_words(stranger, "secret", 5) == []
        assert (archive.plan_keys(stranger), archive.get_plans(stranger, ["key"])) == ([], {})


def test_search_finds_what_came_before_and_after_indexing(archive, put):
    before = put(archive, "c", "a needle")
    archive.index("c")
    after = put(archive, "c", "another needle")
    put(archive, "c", "hay")
    for search in (archive.search, archive.search_all_words):
        assert {found.id for found in search("c", "needle", 5)} == {before, after}
        assert len(search("c", "needle", 1)) == 1


def test_plans_keep_their_order_and_the_first_under_a_key_stays(archive):
    for key, plan in (("z", b"\0first"), ("a", b"second"), ("z", b"late")):
        archive.put_plan("c", key, plan)
    assert archive.plan_keys("c") == ["z", "a"]
    assert archive.get_plans("c", ["z", "unknown"]) == {"z": b"\0first"}


def test_forgetting_takes_all_of_one_conversation_and_nothing_of_another(archive, put, tmp_path):
    for name in ("gone", "kept"):
        id = put(archive, name, "in both")
        archive.put_plan(name, "key", b"plan")
        archive.note_transcript(name, tmp_path / name, tmp_path)
        archive.index(name)
    archive.forget("gone")
    archive.forget("unknown")
    assert archive.get("gone", [id]) == {}
    assert archive.search("gone", "both", 5) == archive.contents("gone") == []
    assert archive.plan_keys("gone") == []
    assert [found.text for found in archive.search("kept", "both", 5)] == ["in both"]
    assert archive.get_plans("kept", ["key"]) == {"key": b"plan"}
    assert archive.get("gone", [put(archive, "gone", "in both")]).keys() == {id}


def test_a_fork_outlives_what_it_continues(archive, put):
    before = put(archive, "old", "before the fork")
    archive.put_plan("old", "key", b"plan")
    archive.continue_from("fork", "old")
    archive.continue_from("fork", "old")
    after = put(archive, "old", "after the fork")
    archive.forget("old")
    assert list(archive.get("fork", [before, after])) == [before]
    assert [found.id for found in archive.search("fork", "fork", 5)] == [before]
    assert archive.get_plans("fork", archive.plan_keys("fork")) == {"key": b"plan"}
