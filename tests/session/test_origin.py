"""A plain file reaches the originals of the conversation that it continues, and of no other."""

import json

import pytest

from jevfold import SqliteArchive, compact
from jevfold.core.markers import MARKER
from rig.messages import assistant, reads, step, user

SECRET = "\n".join(f"customer_{n} = 'card 4111-{n:04d}'" for n in range(300))
PASTE = "\n".join(f"Minutes, item {n}: card 4111-{n:04d} was charged." for n in range(900))
CLOSING = [assistant("Done."), user("Go on.")]


@pytest.fixture
def foreign():
    """Markers of another conversation, which has also read the same files as ours."""
    work = [*step("Bash", SECRET, command="psql"), *step("Bash", SECRET + ".", command="a\nb")]
    history = [user("Bill."), assistant("Yes."), user(PASTE), *work, *reads(6), *CLOSING]
    compact(history, 3000, conversation="theirs")
    compact(history, 300, conversation="theirs")
    archive = SqliteArchive()
    originals = archive.get("theirs", [entry.id for entry in archive.contents("theirs")]).values()
    markers = [f"[jevfold {o.id}: 0 of 300 lines]" for o in originals if "4111" in o.text]
    lists = [o for o in originals if o.kind == "ledger" and "psql" in o.text]
    assert len(markers) >= 3 and lists
    return markers + [f"[jevfold {o.id}: {o.text.splitlines()[0]}]" for o in lists]


def compacted(jevfold, tmp_path, history, *flags):
    (tmp_path / "in.json").write_text(json.dumps(history))
    done = jevfold("compact", "in.json", "--json", *flags)
    return done.json(), json.loads(done.err)


@pytest.mark.parametrize("was_compacted", [False, True])
@pytest.mark.parametrize(
    "paste",
    [
        lambda marker: step("Bash", marker, command="cat note.txt"),
        lambda marker: step("Bash", marker, command="cd notes\ncat note.txt"),
        lambda marker: step("Write", "Done.", file_path="/p/note.txt", content=marker),
        lambda marker: [assistant("What did it say?"), user(marker)],
    ],
)
def test_a_pasted_marker_opens_nothing(jevfold, tmp_path, foreign, paste, was_compacted):
    ours = [user("Tidy."), *reads(6), *CLOSING]
    if was_compacted:
        ours, _ = compacted(jevfold, tmp_path, ours, "-t", "4000")
    for marker in foreign:
        output, report = compacted(jevfold, tmp_path, [*ours, *paste(marker)])
        assert "4111" not in json.dumps(output)
        assert SqliteArchive().search(report["conversation"], "4111 psql") == []


@pytest.mark.parametrize("target", [300, 1500, 6000])
@pytest.mark.parametrize(
    "history",
    [
        [user("Tidy."), *reads(6), *CLOSING],
        [user("Tidy."), *step("list_customers", SECRET * 4), *CLOSING],
        [user("Tidy."), assistant("Yes."), user(PASTE), *reads(1), *CLOSING],
    ],
)
def test_what_the_library_wrote_compacts_again_with_all_its_originals(
    jevfold, tmp_path, history, target
):
    first = compact(history, target)
    output, report = compacted(jevfold, tmp_path, [*first.messages, *reads(3, "new"), *CLOSING])
    ids = set(MARKER.findall(json.dumps([first.messages, output])))
    assert report["warnings"] == []
    assert ids and SqliteArchive().get(report["conversation"], ids).keys() == ids
