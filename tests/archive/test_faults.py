"""Whatever goes wrong, what `put` has confirmed is there, and trouble is reported."""

import os
import random
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from jevfold import ArchiveError, SqliteArchive
from jevfold.recalling import recall_page
from rig.writers import BATCH, assert_holds, start_writer


@pytest.mark.slow
def test_a_kill_at_any_moment_loses_nothing_confirmed(on_disk):
    chance = random.Random(0)
    for attempt in range(12):
        with start_writer(on_disk, f"w{attempt}", 10_000) as writer:
            confirmed = writer.stdout.readline().split()
            time.sleep(chance.random() * 0.08)
            writer.kill()
            confirmed += writer.stdout.read().rpartition("\n")[0].split()
        assert confirmed
        assert_holds(on_disk, f"w{attempt}", confirmed)


@pytest.mark.slow
def test_eight_processes_create_and_write_one_archive(on_disk):
    writers = {f"w{n}": start_writer(on_disk, f"w{n}", 3) for n in range(8)}
    outputs = {name: writer.communicate() for name, writer in writers.items()}
    for name, (confirmed, errors) in outputs.items():
        assert (len(confirmed.split()), errors) == (3 * BATCH, "")
        assert_holds(on_disk, name, confirmed.split())
    assert len(on_disk.contents("shared")) == 1


def test_threads_share_one_archive(archive, put):
    def work(n):
        id = put(archive, "c", f"word{n}")
        return [found.id for found in archive.search("c", f"word{n}", 1)] == [id]

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(40)))


@pytest.mark.skipif(os.name == "nt", reason="fills the disk with a POSIX limit on file size")
@pytest.mark.parametrize("room", [0, 20_000, 500_000])
@pytest.mark.slow
def test_a_full_disk_is_reported_and_loses_nothing(on_disk, put, room):
    limit = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, ({room}, {room}))"
    confirmed, errors = start_writer(on_disk, "w", 100, limit).communicate()
    assert "ArchiveError" in errors.splitlines()[-1]
    assert "space" in errors.splitlines()[-1]
    assert_holds(on_disk, "w", confirmed.split())
    assert on_disk.get("c", [put(on_disk, "c", "there is room again")])


def protect_by_header(path):
    """SQLite's own mark for a file that may only be read. It binds root too."""
    with path.open("r+b") as file:
        file.seek(18)
        file.write(b"\x03")
    return SqliteArchive(path)


@pytest.mark.parametrize(
    "protect", [protect_by_header, lambda path: SqliteArchive(path, read_only=True)]
)
def test_a_read_only_archive_is_searched_and_never_written(on_disk, put, wait_days, protect):
    indexed = put(on_disk, "c", "alpha refreshToken")
    on_disk.index("c")
    unindexed = put(on_disk, "c", "beta refreshToken")
    archive = protect(on_disk.path)
    before = on_disk.path.read_bytes()
    wait_days(1)
    assert {found.id for found in archive.search("c", "refresh", 5)} == {indexed, unindexed}
    assert indexed in archive.get("c", [indexed])
    with pytest.raises(ArchiveError, match="read-only"):
        put(archive, "c", "more")
    assert on_disk.path.read_bytes() == before


DAMAGE = {
    "not a database": lambda stored: b"my notes\n" * 500,
    "one byte": lambda stored: b"x",
    "header zeroed": lambda stored: bytes(100) + stored[100:],
    "cut in half": lambda stored: stored[: len(stored) // 2],
    "tables overwritten": lambda stored: stored[:8192] + b"\xff" * (len(stored) - 8192),
    "one letter changed": lambda stored: stored.replace(b"precious", b"previous"),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_archive_is_reported_and_left_as_it_is(on_disk, put, damage):
    id = put(on_disk, "c", "precious")
    damaged = DAMAGE[damage](on_disk.path.read_bytes())
    on_disk.path.write_bytes(damaged)
    for attempt in (
        lambda: on_disk.get("c", [id]),
        lambda: on_disk.search("c", "precious", 1),
        lambda: put(on_disk, "c", "precious"),
        on_disk.check,
    ):
        with pytest.raises(ArchiveError, match="damaged"):
            attempt()
    assert "damaged" in recall_page(on_disk, "c", id)
    assert on_disk.path.read_bytes() == damaged


@pytest.mark.slow
def test_random_damage_gives_the_exact_text_or_an_archive_error(on_disk, put):
    texts = {put(on_disk, "c", text): text for text in (f"word{n} " * 300 for n in range(20))}
    on_disk.index("c")
    sound, chance, reported = on_disk.path.read_bytes(), random.Random(0), 0
    written = [at for at, byte in enumerate(sound) if byte and chr(byte) not in "word 0123456789"]
    for _ in range(150):
        damaged = bytearray(sound)
        for at in chance.sample(written, 3):
            damaged[at] = chance.randrange(256)
        on_disk.path.write_bytes(damaged)
        try:
            assert all(found.text == texts[id] for id, found in on_disk.get("c", texts).items())
            recall_page(on_disk, "c", "word7 make")
            on_disk.check()
        except ArchiveError:
            reported += 1
    assert reported


@pytest.mark.parametrize(
    ("change", "message"),
    [("user_version = 3", "format 3.*Upgrade"), ("application_id = 7", "is no archive")],
)
def test_a_newer_or_foreign_database_is_left_alone(on_disk, put, change, message):
    put(on_disk, "c", "text")
    with closing(sqlite3.connect(on_disk.path)) as db:
        db.execute(f"PRAGMA {change}")
    before = on_disk.path.read_bytes()
    with pytest.raises(ArchiveError, match=message):
        put(on_disk, "c", "more")
    assert on_disk.path.read_bytes() == before


def test_a_file_in_place_of_the_folder_is_reported(tmp_path, put):
    (tmp_path / "file").touch()
    with pytest.raises(ArchiveError, match="cannot be opened"):
        put(SqliteArchive(tmp_path / "file" / "a.db"), "c", "text")
