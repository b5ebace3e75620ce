"""Recall by words after real compactions: the current copy first, stale ones marked."""

from unicodedata import normalize

import pytest

import jevfold
from jevfold.recalling import find, recall
from jevfold.recalling.hits import hits_in
from rig.messages import assistant, code, numbered, reads, step, user

OLD, NEW = "    timeout_seconds = 30", "    timeout_seconds = 90"
PATH = "/srv/shop/config.py"


def source(line, name="config"):
    return f"{code(name, 40)}\n{line}\n{code(f'{name}_end', 40)}"


def read(line, name="config"):
    return step("Read", numbered(source(line, name)), file_path=f"/srv/shop/{name}.py")


def edit(old, new, **options):
    return step("Edit", "ok", file_path=PATH, old_string=old, new_string=new, **options)


@pytest.fixture
def search(archive):
    """Compact after each batch of steps, and then search."""

    def search(query, *batches):
        history = [user("Work.")]
        for number, batch in enumerate(batches):
            history += [*batch, *reads(8, f"filler{number}"), assistant("Done."), user("Go on.")]
            history = jevfold.compact(
                history, conversation="c", archive=archive, target_tokens=1000
            ).messages
        hits = find(archive, "c", query)
        assert hits_in(archive.owner_view(), query) == hits
        return hits

    return search


def shown(hit):
    return "\n".join(excerpt.text for excerpt in hit.excerpts)


def of_read(hits, line):
    return next(hit for hit in hits if hit.kind == "result" and line in shown(hit))


def test_the_current_copy_is_first_and_the_stale_one_points_to_it(search, archive):
    current, stale, *_ = search("timeout_seconds", read(OLD), read(NEW))
    assert NEW in shown(current) and current.stale == ""
    assert OLD in shown(stale) and stale.stale == f"out of date, see id {current.id}"
    assert f"id {stale.id} (lines 1-81; {stale.stale}): Read" in recall(archive, "c", "timeout")


def test_a_file_that_is_changed_back_is_current_again(search):
    current, stale, *_ = search("timeout_seconds", read(OLD), read(NEW), read(OLD))
    assert (OLD in shown(current), current.stale, bool(stale.stale)) == (True, "", True)


PATCH = f"*** Begin Patch\n*** Update File: config.py\n@@\n-{OLD}\n+{NEW}\n*** End Patch"


@pytest.mark.parametrize(
    "change",
    [
        lambda: edit(OLD, NEW),
        lambda: edit("= 30", "= 90"),
        lambda: edit(f"{code('config', 40)}\n{OLD}", f"{code('config', 40)}\n{NEW}"),
        lambda: step("Write", "ok", file_path=PATH, content=source(NEW)),
        lambda: step("apply_patch", "ok", input=PATCH),
    ],
    ids=["short edit", "part of a line", "long edit", "write", "patch"],
)
def test_a_line_that_was_changed_is_out_of_date(search, change):
    assert of_read(search("timeout_seconds", read(OLD), change()), OLD).stale.startswith("out of")


@pytest.mark.parametrize(
    ("later", "note"),
    [
        (lambda: edit("config_part3 =", "other_part3 ="), "edited since"),
        (lambda: edit(OLD, NEW, failed=True), ""),
        (lambda: read(NEW, "other"), ""),
        (lambda: step("Read", numbered(code("config", 30)), file_path=PATH, limit=30), ""),
        (lambda: step("Read", "File unchanged since last read.", file_path=PATH), ""),
    ],
    ids=["edit elsewhere", "failed edit", "other file", "partial read", "no text"],
)
def test_a_line_that_still_stands_is_not_out_of_date(search, later, note):
    assert of_read(search("timeout_seconds", read(OLD), later()), OLD).stale == note


def test_the_name_of_a_file_finds_its_newest_copy_before_any_mention(search, archive):
    mention = step("Bash", source("see config.py"), command="cat notes.log")
    first, *others = search("config.py", read(OLD), read(NEW), mention)
    assert NEW in recall(archive, "c", first.id) and len(first.repeats) == 1
    assert any("see config.py" in shown(hit) for hit in others)


def test_a_receipt_is_no_line_of_the_file(search):
    write = step("Write", source("File created."), file_path=PATH, content=source(NEW))
    assert of_read(search("File created", write), "File created").stale == ""


def test_a_declaration_comes_before_its_uses(archive, put):
    put(archive, "c", ("\n" * 6).join(["load_rates()", "x = load_rates()", "def load_rates():"]))
    put(archive, "c", "load_rates() " * 9)
    assert "def load_rates" in shown(find(archive, "c", "load_rates")[0])


def test_the_output_of_a_command_that_ran_again_says_so(search):
    runs = (step("Bash", source(f"test_tax {end}"), command="pytest") for end in ("FAILED", "ok"))
    last, first, *_ = search("test_tax", *runs)
    assert "test_tax ok" in shown(last) and last.stale == ""
    assert first.stale == f"run again later, see id {last.id}"


def test_copies_of_a_passage_are_one_hit_but_other_files_are_not_copies(search):
    texts = (numbered(f"{source(OLD)}\n# version {number}") for number in range(12))
    copies = [message for text in texts for message in step("Read", text, file_path=PATH)]
    twin = step("Read", numbered(source(OLD)), file_path="/srv/shop/twin.py")
    hits = [hit for hit in search("timeout_seconds", twin + copies) if OLD in shown(hit)]
    assert sorted((hit.source, len(hit.repeats)) for hit in hits) == [
        (f"Read {PATH}", 11),
        ("Read /srv/shop/twin.py", 0),
    ]


def test_the_newest_copy_stands_for_the_others(search, archive):
    versions = (step("Read", f"{source(OLD)}\n# version {n}", file_path=PATH) for n in range(3))
    hit = of_read(search("timeout_seconds", *versions), OLD)
    assert recall(archive, "c", hit.id).endswith("version 2")


@pytest.mark.parametrize(
    "text",
    [
        "connection " + "ab " * 500 + "connection was refused" + " ab" * 500,
        "İ" * 900 + " connection was refused",
        "connection\n" * 500 + "refused\n" * 500 + "connection was refused",
        "refused connection\n" + "ab " * 500 + "connection was refused",
    ],
    ids=["after a lone word", "after letters that grow", "after many", "in the next line"],
)
def test_the_hit_is_shown_wherever_it_is(archive, put, text):
    put(archive, "c", text)
    assert "connection was refused" in shown(find(archive, "c", "refused connection")[0])


@pytest.mark.parametrize("stored", ["NFC", "NFD"])
@pytest.mark.parametrize("asked", ["NFC", "NFD"])
def test_part_of_a_word_is_found_composed_or_not(archive, put, stored, asked):
    id = put(archive, "c", normalize(stored, "die Brückenöffnung"))
    assert [(h.id, h.exact) for h in find(archive, "c", normalize(asked, "ückenö"))] == [(id, True)]
