"""What is particular to the archive in PostgreSQL. The conformance suite runs on it too."""

import json
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from psycopg_pool import ConnectionPool

import jevfold
from jevfold import ArchiveError, Compactor, MemoryArchive, PostgresArchive, UsageError
from rig.messages import assistant, code, reads, user
from rig.postgres import PASSWORD
from rig.writers import BATCH, assert_holds, start_writer

HISTORY = [user("Go."), *reads(20), assistant("Done."), user("Go on.")]


def test_eight_processes_that_start_together_make_one_schema(postgres):
    writers = {f"w{n}": start_writer(postgres.url, f"w{n}", 3) for n in range(8)}
    for name, writer in writers.items():
        confirmed, errors = writer.communicate()
        assert (len(confirmed.split()), errors) == (3 * BATCH, "")
        assert_holds(PostgresArchive(postgres.url), name, confirmed.split())
    assert postgres.sql("SELECT format FROM jevfold.upkeep") == [(1,)]


@pytest.mark.parametrize("victim", ["writer", "server"])
def test_a_crash_at_any_moment_loses_nothing_confirmed(postgres, victim):
    chance = random.Random(0)
    for attempt in range(4):
        with start_writer(postgres.url, f"w{attempt}", 10_000) as writer:
            confirmed = writer.stdout.readline().split()
            time.sleep(chance.random() * 0.1)
            if victim == "server":
                postgres.stop("immediate")
                postgres.start()
            writer.kill()
            confirmed += writer.stdout.read().rpartition("\n")[0].split()
        assert confirmed
        assert_holds(PostgresArchive(postgres.url), f"w{attempt}", confirmed)


def test_while_the_server_is_down_nothing_is_compacted_and_afterwards_all_goes_on(postgres):
    first = jevfold.compact(HISTORY, archive=postgres.url)
    postgres.stop()
    try:
        with pytest.raises(ArchiveError, match="cannot be reached") as raised:
            jevfold.compact(HISTORY, archive=postgres.url)
    finally:
        postgres.start()
    assert PASSWORD not in str(raised.value)
    assert "filler3_part7 = " in first.recall("filler3_part7")


def test_only_the_first_call_in_an_outage_waits_for_the_server(postgres, put, monkeypatch):
    archive, tries, ask = PostgresArchive(postgres.url), [], ConnectionPool.getconn
    put(archive, "c", "text")

    def counted(*arguments):
        tries[-1] += 1
        return ask(*arguments)

    postgres.stop()
    try:
        with monkeypatch.context() as patch:
            patch.setattr(ConnectionPool, "getconn", counted)
            for _ in range(2):
                tries.append(0)
                with pytest.raises(ArchiveError, match="cannot be reached"):
                    archive.holds("c")
    finally:
        postgres.start()
    assert tries[1] < tries[0] / 2
    assert archive.holds("c")


def test_replicas_that_race_agree_on_one_plan(postgres):
    def prepare(target):  # their own plans would differ
        compactor = Compactor(window_tokens=30_000, target_tokens=target, archive=postgres.url)
        return json.dumps(compactor.prepare(HISTORY, "c"))

    with ThreadPoolExecutor(6) as pool:
        (sent,) = set(pool.map(prepare, range(4000, 10_000, 1000)))
    assert ": log of " in sent


def test_search_ranks_as_in_sqlite(postgres, put):
    chance, words = random.Random(1), code("word", 40).split()
    texts = [" ".join(chance.choices(words, k=chance.randint(3, 200))) for _ in range(150)]
    archives = [PostgresArchive(postgres.url), MemoryArchive()]
    for archive in archives:
        for text in texts:
            put(archive, "c", text)
    for query in ("word_part7", "word_part1 weigh(30) fee", "part3", "WORD_PART22 absent"):
        ours, theirs = (archive.search("c", query, 10) for archive in archives)
        assert ours == theirs != []


def test_a_newer_format_is_left_alone(postgres, put):
    put(PostgresArchive(postgres.url), "c", "text")
    postgres.sql("UPDATE jevfold.upkeep SET format = 99")
    with pytest.raises(ArchiveError, match="Upgrade jevfold"):
        put(PostgresArchive(postgres.url), "c", "more")


def test_damage_is_reported(postgres, put):
    archive = PostgresArchive(postgres.url)
    id = put(archive, "c", "some text")
    postgres.sql("UPDATE jevfold.links SET body = 'other one'")
    with pytest.raises(ArchiveError, match="damaged"):
        archive.get("c", [id])


@pytest.mark.parametrize("password", ["wr0ng-w0rd", "wr0ng@w0rd/x", "wr0ng%w0rd"])
def test_a_password_appears_in_no_message(postgres, jevfold, monkeypatch, chat, password):
    url = postgres.url_for("owner", password)
    monkeypatch.setenv("JEVFOLD_ARCHIVE_PATH", url)
    for command in (
        ["settings"],
        ["settings", "--json"],
        ["archive"],
        ["compact", chat],
        ["doctor"],
    ):
        said = jevfold(*command)
        assert "w0rd" not in f"{said.out}{said.err}"
    with pytest.raises((ArchiveError, UsageError)) as raised:
        PostgresArchive(url).ping()
    assert "w0rd" not in str(raised.value)


def test_a_copy_there_and_back_keeps_originals_and_plans(postgres, jevfold, tmp_path):
    def compactor(archive):
        return Compactor(window_tokens=30_000, archive=archive, on_compaction=done.append)

    done, places = [], [tmp_path / "first.db", postgres.url, tmp_path / "second.db"]
    sent = compactor(places[0]).prepare(HISTORY, "c")
    for source, destination in (places[:2], places[1:], places[1:]):  # the last finds all there
        copied = jevfold("archive", "copy", source, destination)
        assert copied.code == 0 and PASSWORD not in f"{copied.out}{copied.err}"
        assert compactor(destination).prepare(HISTORY, "c") == sent
        assert "filler3_part7 = " in compactor(destination).recall("filler3_part7", "c")
    assert len(done) == 1
