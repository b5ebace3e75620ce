import random

import pytest

from jevfold import Original, SqliteArchive, UsageError
from jevfold.core.original import id_of


def names(archive):
    return sorted(listed.name for listed in archive.conversations())


@pytest.mark.slow
def test_forgetting_leaves_no_copy_in_any_file(on_disk, put):
    chance, ids = random.Random(0), []
    for round in range(8):
        for name in ("xyzzy-talk", "kept"):
            texts = [f"{name[:5]}{round}n{n} " * chance.choice([1, 30, 2000]) for n in range(40)]
            on_disk.put(name, [Original(id_of(t), "result", f"Read {name}", t) for t in texts])
            on_disk.index(name)
            ids += map(id_of, texts) if name != "kept" else []
    on_disk.note_transcript("xyzzy-talk", "xyzzy.jsonl", project="xyzzy")
    shared = put(on_disk, "xyzzy-talk", "in both")
    put(on_disk, "kept", "in both")
    assert b"xyzzy" in on_disk.path.read_bytes()

    on_disk.forget("xyzzy-talk")

    left = b"".join(file.read_bytes() for file in on_disk.path.parent.iterdir())
    assert b"xyzzy" not in left
    assert [id for id in ids if id.encode() in left] == []
    assert on_disk.get("kept", [shared])[shared].text == "in both"
    assert len(on_disk.search("kept", "kept3n7", 5)) == 1
    on_disk.check()


def fill_in_turns(archive, names, rounds):
    """Small writes in turns are what make SQLite move rows from page to page."""
    chance = random.Random(0)
    for round in range(rounds):
        for name in chance.sample(names, len(names)):
            texts = [f"{name}{round}n{n} " * chance.choice([1, 9, 60, 900]) for n in range(12)]
            source = f"Read {name} " * chance.randrange(1, 20)
            archive.put(name, [Original(id_of(text), "result", source, text) for text in texts])
            archive.index(name)


@pytest.mark.slow
def test_forgetting_leaves_no_copy_and_touches_little_of_the_file(on_disk, put):
    talks = [f"xyzzy{letter}q" for letter in "abcdefghijklmnop"]
    put(on_disk, "large", "x" * 10_000_000)
    fill_in_turns(on_disk, talks, 6)
    for name in random.Random(1).sample(talks, len(talks)):
        before = on_disk.path.read_bytes()
        on_disk.forget(name)
        after = on_disk.path.read_bytes()
        assert name.encode() in before and name.encode() not in after
        pages = range(0, len(before), 8192)
        assert sum(before[at : at + 8192] != after[at : at + 8192] for at in pages) < len(pages) / 4
    on_disk.check()


def test_the_file_shrinks_once_most_of_it_is_forgotten(on_disk):
    for name in "abc":
        texts = [f"{name}{n} " * 200 for n in range(1000)]
        on_disk.put(name, [Original(id_of(text), "result", "", text) for text in texts])
    full = on_disk.size()
    on_disk.forget("a")
    assert on_disk.size() >= full
    on_disk.forget("b")
    assert on_disk.size() < full * 0.45
    assert len(on_disk.contents("c")) == 1000


def test_all_conversations_under_a_prefix_are_forgotten_together(archive, put):
    for name in ("acme/1", "acme/\U0010ffff", "acme2/1", "acme", "a%/1"):
        put(archive, name, "text")
    assert archive.forget_all("acme/") == ["acme/1", "acme/\U0010ffff"]
    assert archive.forget_all("a%") == ["a%/1"]
    assert names(archive) == ["acme", "acme2/1"]
    with pytest.raises(UsageError):
        archive.forget_all("")


def test_the_listing_gives_sizes_projects_and_ages(archive, put, tmp_path, wait_days):
    id = put(archive, "a", "é" * 10, "Read x")
    archive.note_transcript("a", tmp_path / "a.jsonl", project=tmp_path)
    wait_days(2)
    put(archive, "b", "b")
    b, a = archive.conversations()
    assert (a.name, a.originals, a.bytes, a.project) == ("a", 1, 20, tmp_path.resolve())
    assert a.transcripts == [tmp_path.resolve() / "a.jsonl"]
    assert archive.conversations(project=tmp_path) == [a]
    (entry,) = archive.contents("a")
    assert entry[:4] == (id, "result", "Read x", 20)
    assert b.used - entry.stored == pytest.approx(2 * 86_400, abs=60)
    assert archive.stored_times("a", [id]) == {id: entry.stored}


def test_idle_conversations_go_unless_used_or_still_on_disk(archive, put, tmp_path, wait_days):
    ids = {name: put(archive, name, name) for name in ("idle", "got", "searched", "live", "gone")}
    (tmp_path / "live.jsonl").touch()
    archive.note_transcript("live", tmp_path / "live.jsonl")
    archive.note_transcript("gone", tmp_path / "gone.jsonl")
    wait_days(89)
    assert archive.clean(90) == []
    archive.get("got", [ids["got"]])
    archive.search("searched", "searched", 1)
    wait_days(2)
    assert sorted(archive.clean(90)) == ["gone", "idle"]
    assert names(archive) == ["got", "live", "searched"]


def test_over_the_cap_the_least_recently_used_go_first(on_disk, put, wait_days):
    ids = {}
    for name in "abcd":
        ids[name] = put(on_disk, name, name * 500_000)
        wait_days(1)
    on_disk.get("a", [ids["a"]])
    assert on_disk.clean(max_bytes=1_200_000) == ["b", "c"]
    assert on_disk.size() <= 1_200_000


def test_storing_cleans_once_a_day_and_spares_the_living(tmp_path, put, wait_days):
    archive = SqliteArchive(tmp_path / "a.db", max_bytes=1)
    put(archive, "old", "old")
    wait_days(0.9)
    put(archive, "recent", "recent")
    assert names(archive) == ["old", "recent"]
    wait_days(0.2)
    put(archive, "new", "new")
    assert names(archive) == ["new", "recent"]


def test_by_default_nothing_is_ever_deleted(on_disk, put, wait_days):
    id = put(on_disk, "idle", "its marker may be in any file")
    wait_days(10_000)
    put(on_disk, "new", "new")
    assert on_disk.clean() == []
    assert id in on_disk.get("idle", [id])


def test_with_a_limit_storing_removes_what_was_idle(on_disk, put, wait_days):
    put(SqliteArchive(on_disk.path, idle_days=90), "idle", "x" * 1_000_000)
    id = put(on_disk, "resumed", "early")
    wait_days(91)
    put(on_disk, "resumed", "late")
    assert names(on_disk) == ["resumed"]
    assert id in on_disk.get("resumed", [id])
    assert on_disk.size() < 500_000


def test_a_caller_who_states_no_limits_follows_the_owners(on_disk, put, wait_days):
    put(SqliteArchive(on_disk.path, idle_days=365), "idle", "idle")
    wait_days(100)
    put(on_disk, "new", "new")
    assert names(on_disk) == ["idle", "new"]
    wait_days(300)
    put(on_disk, "new", "newer")
    assert names(on_disk) == ["new"]


@pytest.mark.parametrize("limits", [{"idle_days": -1}, {"max_bytes": "1GB"}])
def test_a_wrong_limit_is_refused(archive, limits):
    with pytest.raises(UsageError):
        archive.clean(**limits)
