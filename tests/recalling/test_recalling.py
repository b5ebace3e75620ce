import json
import re
from unicodedata import normalize

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevfold import MemoryArchive, NotFoundError, Original, UsageError
from jevfold.core.original import id_of
from jevfold.recalling import find, recall, recall_media, recall_page

TEXTS = {
    "camel": "export function refreshAccessToken(session) {}",
    "snake": "def parse_http_header(line): ...",
    "path": "opened src/auth/session.ts",
    "error": "\x1b[31mTypeError\x1b[0m: cannot read properties of undefined",
    "scattered": "undefined properties: cannot read, read, read of TypeError",
    "cjk": "错误：数据库连接失败了",
    "accents": "Größe der Datei",
    "hash": "commit 4be81c07d2a95f3e",
    "operator": "a <=> b",
    "wordlike": "three statements",
}


@pytest.fixture
def filled(archive, put):
    for text in TEXTS.values():
        put(archive, "c", text)
    return archive


@pytest.mark.parametrize(
    ("query", "best"),
    [
        ("refreshAccessToken", "camel"),
        ("refresh_access_token", "camel"),
        ("access token", "camel"),
        ("ParseHTTPHeader", "snake"),
        ("auth/session.ts", "path"),
        ("cannot read properties of undefined", "error"),
        ("连接失败", "cjk"),
        ("库", "cjk"),
        ("größe", "accents"),
        ("4be81c0", "hash"),
        ("<=>", "operator"),
    ],
)
def test_words_find_the_right_original(filled, query, best):
    assert find(filled, "c", query)[0].id == id_of(TEXTS[best])


@pytest.mark.parametrize("depth", [1, 2])
@pytest.mark.parametrize(
    "query", ["泊位维修", "причал", "Brückenöffnung", "second_line", "𠮷田", "tabbed"]
)
def test_words_are_found_through_json_escapes(archive, put, query, depth):
    text = "三号泊位维修到周五, Третий причал, Brückenöffnung\nsecond_line 𠮷田\ttabbed"
    for _ in range(depth):
        text = json.dumps([*range(300), text, *range(300)])
    id = put(archive, "c", text)
    assert [found.id for found in archive.search_all_words("c", query, 5)] == [id]
    (hit,) = find(archive, "c", query)
    assert hit.exact and query in hit.excerpts[0].text
    assert recall(archive, "c", id) == text


def test_a_backslash_that_is_no_escape_hides_no_word(archive, put):
    id = put(archive, "c", r"C:\new\table\users.txt")
    assert [found.id for found in archive.search_all_words("c", "new table users", 5)] == [id]
    assert r"C:\new\table" in recall(archive, "c", "table")


@pytest.mark.parametrize("stored", ["NFC", "NFD"])
@pytest.mark.parametrize("asked", ["NFC", "NFD"])
@pytest.mark.parametrize("word", ["Résumé", "한국어", "ガイド"])
def test_composed_and_decomposed_letters_match(archive, put, stored, asked, word):
    id = put(archive, "c", "\n" * 20 + normalize(stored, f"open {word}.pdf"))
    (hit,) = find(archive, "c", normalize(asked, word))
    assert (hit.id, hit.exact, hit.excerpts[0].last) == (id, True, 21)


def test_a_word_that_looks_like_an_id_is_searched(filled):
    assert "three statements" in recall(filled, "c", "statements")
    assert TEXTS["hash"] in recall(filled, "c", "4be81c07d2")


def test_a_colour_code_does_not_hide_a_word(filled):
    assert id_of(TEXTS["error"]) in [hit.id for hit in find(filled, "c", "typeerror")]


@given(query=st.text("\"'*()^:-+%_\\\0\ud800 \n") | st.sampled_from(["a OR", "NEAR(", "x:y*"]))
def test_a_query_has_no_syntax(put, query):
    archive = MemoryArchive()
    id = put(archive, "c", f"needle {query}")
    assert [hit.id for hit in find(archive, "c", f"needle {query}")] == [id]
    assert recall_page(archive, "c", query).encode()


def test_a_hit_shows_context_lines_source_and_id(archive, put):
    text = "\n".join("the needle" if n == 150 else f"line {n}" for n in range(100, 200))
    id = put(archive, "c", text, "Read app.py", first_line=100)
    assert recall(archive, "c", "needle").endswith(
        f"id {id} (lines 100-199): Read app.py\n"
        "[148-152]\nline 148\nline 149\nthe needle\nline 151\nline 152"
    )
    assert [hit.id for hit in find(archive, "c", "app.py")] == [id]


def test_a_hit_in_a_huge_line_shows_the_match(archive, put):
    put(archive, "c", "ab " * 100_000 + "needle" + " ab" * 100_000)
    (hit,) = find(archive, "c", "needle")
    assert re.fullmatch("….{1,200}needle.{1,200}…", hit.excerpts[0].text)


def test_other_conversations_and_the_time_of_indexing_do_not_sway_ranking(put):
    alone, crowded = MemoryArchive(), MemoryArchive()
    for n, text in enumerate(["apple", "pear", "pear tart", "pear jam", "apple pie"]):
        put(alone, "c", text)
        put(crowded, "c", text)
        for copy in range(10):
            put(crowded, "other", f"apple {n} {copy}")
        crowded.owner_view().index()
    assert crowded.search("c", "apple pear", 9) == alone.search("c", "apple pear", 9)
    assert "apple" in alone.search("c", "apple pear", 9)[0].text


def test_the_owner_finds_one_old_original_among_many_partial_matches(archive, put):
    id = put(archive, "oldest", "connection was refused")
    archive.continue_from("fork", "oldest")
    for name in "abc":
        texts = [f"{word} {name}{n}" for n in range(200) for word in ("connection", "refused")]
        archive.put(name, [Original(id_of(text), "result", "", text) for text in texts])
    ids = [hit.id for hit in archive.owner_view().search("refused connection")]
    assert (ids[0], ids.count(id)) == (id, 1)


@pytest.mark.parametrize(
    "form", ["{}", " `{}` ", "[jevfold {}]", "[jevfold {}: 2 of 9 lines]\n[1]", "id {}", "[{}]"]
)
def test_an_id_or_its_marker_gives_the_exact_text(archive, put, form):
    id = put(archive, "c", "a\r\n\0\ud800\n")
    assert recall(archive, "c", form.format(id)) == "a\r\n\0\ud800\n"


def test_an_unknown_id_is_an_error_even_if_a_ledger_names_it(archive, put):
    put(archive, "c", '{"result": "[jevfold k3f9x2a1qd]"}', kind="ledger")
    with pytest.raises(NotFoundError, match=r"k3f9x2a1qd.*expired"):
        recall(archive, "c", "k3f9x2a1qd")
    assert "expired" in recall_page(archive, "c", "[jevfold k3f9x2a1qd]")


@pytest.mark.parametrize(
    ("lines", "expected"),
    [("11-12", "b\r\nc\fc"), ("10", "a"), (13, "d"), ("12-", "c\fc\nd"), ("1-10", "a")],
)
def test_lines_count_from_the_first_line(archive, put, lines, expected):
    id = put(archive, "c", "a\nb\r\nc\fc\nd", first_line=10)
    assert recall(archive, "c", id, lines) == expected


@pytest.mark.parametrize("lines", ["x", "2-1", "3-", "0", "-1", [1, 2]])
def test_a_wrong_range_is_explained(archive, put, lines):
    id = put(archive, "c", "a\nb")
    with pytest.raises(UsageError, match="lines"):
        recall(archive, "c", id, lines)
    assert recall_page(archive, "c", id, lines).startswith("Recall failed")


def pages(archive, id, lines=None):
    request = {"query": id, "lines": lines}
    while True:
        page = recall_page(archive, "c", **request)
        assert len(page.encode()) < 30_000
        if not page.startswith("Part of "):
            yield page
            return
        heading, _, text = page.partition("\n")
        request = json.loads(heading[heading.index("{") :])
        yield text


@pytest.mark.parametrize(
    "text",
    ["line\r\n" * 20_000, "x" * 200_000, "a\n" + "😀数" * 30_000 + "\nb", "y" * 28_000 + "\nz"],
    ids=["lines", "one line", "wide characters", "page ends at line end"],
)
def test_pages_add_up_to_the_original(archive, put, text):
    id = put(archive, "c", text, first_line=5)
    assert "".join(pages(archive, id)) == text
    assert "".join(pages(archive, id, "5-9000")) == recall(archive, "c", id, "5-9000")


@pytest.mark.slow
def test_the_end_of_a_10_mb_line_can_be_reached(archive, put):
    id = put(archive, "c", "aB" * 5_000_000 + " end")
    assert recall_page(archive, "c", id, "1:9999998-") == "aB end"
    assert "aB end" in recall_page(archive, "c", "end")


def test_a_page_never_passes_for_a_fold(archive, put):
    text = "[jevfold k3f9x2a1qd: 0 of 9 lines]"
    page = recall_page(archive, "c", put(archive, "c", text))
    assert page.endswith(text)
    assert not page.startswith("[jevfold ")


def test_media_is_handed_over_as_a_block_and_never_as_text(archive, put):
    block = {"type": "image", "source": {"type": "base64", "data": "QUJD/hidden/" * 99}}
    id = put(archive, "c", json.dumps(block), "Read logo.png", kind="media")
    assert recall_media(archive, "c", id) == block
    assert recall_media(archive, "c", put(archive, "c", "{}")) is None
    assert find(archive, "c", "hidden") == []
    for query in (id, "logo.png"):
        page = recall_page(archive, "c", query)
        assert id in page
        assert "QUJD" not in page


def test_a_search_for_all_words_leaves_out_originals_that_have_only_some():
    archive = MemoryArchive()
    texts = ["def load_rates():", "load the file", "rates = loadRates()", "rates only"]
    archive.put("one", [Original(id_of(t), "result", "Read", t) for t in texts])
    ranked = archive.search("one", "load_rates")
    assert len(ranked) == 4
    assert archive.search_all_words("one", "load_rates", 9) == ranked[:2]
    for conversation, query in (("one", "load_taxes"), ("one", "():"), ("two", "load_rates")):
        assert archive.search_all_words(conversation, query, 9) == []
