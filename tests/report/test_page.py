"""The report, in Chromium and Firefox, in a laptop's window and on a phone."""

import json
import re
import shlex

import pytest
from selenium.webdriver import ActionChains

from jevfold import demo
from rig.stories import MARKUP, hostile, listing, reads, story, strings

LAPTOP, PHONE = (1280, 720), (420, 800)
at_both_widths = pytest.mark.parametrize("size", [LAPTOP, PHONE], ids=["laptop", "phone"])


@pytest.fixture
def report(browser, jevfold, saved, tmp_path):
    """Open the report of some messages. No page may raise an error or ask for anything."""

    def report(messages, *arguments, size=LAPTOP, at="", name="saved.json"):
        source, path = saved(messages, name), tmp_path / "report.html"
        plan = jevfold("preview", source, "--html", path, "--json", *arguments).json()
        browser.open(path.as_uri() + at, *size)
        return browser, plan

    yield report
    assert browser.run("() => [...faults, ...performance.getEntriesByType('resource')]") == []


def selected(page):
    return int(re.search(r"unit (\d+)", page.text("#about .number"))[1])


def listed(page):
    return page.run("() => [...document.querySelectorAll('.row')].map((row) => +row.id.slice(4))")


def go_to(page, unit):
    page.run("(unit) => void (location.hash = unit)", str(unit))
    page.wait_for(lambda: selected(page) == unit)


def wait_for_address(page, fragment):
    page.wait_for(lambda: page.run("() => location.hash") == fragment)


def build_all_lines(page):
    page.resize(1400, 16_000)
    page.wait_for(lambda: not page.texts(".text > div:empty"))


def painted_area(page):
    """How many of the map's pixels have a strong colour."""
    return page.run("""() => {
        const map = document.getElementById("map");
        const { data } = map.getContext("2d").getImageData(0, 0, map.width, map.height);
        return data.filter((red, at) => at % 4 === 0 && Math.abs(red - data[at + 2]) > 40).length;
    }""")


def long_paste():
    """A prompt of which a target keeps only the ends. It has `needle` in all three parts."""
    lines = listing("😀 row", 900).split("\n")
    for at in (2, 450, 898):
        lines[at] += f" needle {at}"
    return story(prompt="\n".join(lines))


def test_it_shows_the_totals_and_a_map_that_shrinks(report):
    page, plan = report(demo.conversation())
    assert page.text("#sizes") == f"{plan['tokens_before']:,} → {plan['tokens_after']:,} tokens"
    assert page.text("#facts").startswith("All that was said stays.")
    figures = [f"{kind[f'tokens_{at}']:,}" for kind in plan["kinds"] for at in ("before", "after")]
    assert page.texts("#kinds td.figure") == figures
    before = painted_area(page)
    page.click("#moment [value=after]")
    page.wait_for(lambda: 0 < painted_area(page) < before * 0.7)


def test_the_map_is_in_order_and_to_scale(report):
    calls = [("Bash", {"command": "ls"}, listing("name", size)) for size in (200, 400)]
    page, _ = report(story(*calls))
    map = page.find("#map")
    for row, share, unit in ((0, 0.1, 1), (0, 0.9, 1), (1, 0.1, 2), (2, 0.8, 2)):
        x, y = (share - 0.5) * map.size["width"], (row - 0.8) * map.size["height"] / 3
        ActionChains(page.driver, 0).move_to_element_with_offset(map, x, y).click().perform()
        assert selected(page) == unit


def test_a_unit_shows_its_marked_original_what_the_model_sees_and_why(report, jevfold):
    page, plan = report(demo.conversation(), "-t", 2500)
    folds = [d for d in plan["decisions"] if d["action"] == "fold"]
    assert folds
    for decision in (*folds, next(d for d in plan["decisions"] if d["action"] == "drop")):
        go_to(page, decision["unit"])
        build_all_lines(page)
        arguments = ("saved.json", "-t", 2500, "--unit", decision["unit"], "--json")
        unit = jevfold("preview", *arguments).json()
        texts = [*(field["text"] for field in unit["seen"]), unit["note"]]
        seen = [line for text in texts if text for line in text.removesuffix("\n").split("\n")]
        assert page.texts("#seen .line") == seen
        marked = page.texts("#original .kept")
        ranges = [kept for excerpt in decision["excerpts"] for kept in excerpt["kept"]]
        assert len(marked) >= sum(last - first + 1 for first, last in ranges)
        assert all(line.strip() in "\n".join(seen) for line in marked)
        assert page.text("#about dd") == " ".join(decision["why_cut"])
        reasons = [why for excerpt in decision["excerpts"] for why in excerpt["why_kept"]]
        for caption, why in zip(page.texts("#original .caption"), reasons, strict=True):
            assert caption.endswith(why[-1].replace("`", ""))
        ids = [f"will be archived as {e['id']}" for e in decision["excerpts"] if e["id"]]
        assert [words for words in page.texts("#original h4 span") if "archived" in words] == ids


def test_lines_that_stay_have_the_colour_of_the_key_and_of_kept_units(report):
    page, _ = report(long_paste(), "-t", 900, at="#0")
    colour = "(of) => getComputedStyle(document.querySelector(of)).backgroundColor"
    page.click("#actions .keep")
    kept_chip = page.run(colour, "#actions .keep")
    page.click("#actions .keep")
    page.click("#row-0")
    assert page.run(colour, ".line.kept") == page.run(colour, "#key .stays") == kept_chip
    assert page.is_in_sight("#key .stays")


def test_search_and_filters_narrow_the_list(report):
    page, plan = report(demo.conversation())
    page.fill("#subject", "tool:Bash")
    page.click("#actions .drop")
    wanted = [d["unit"] for d in plan["decisions"] if (d["tool"], d["action"]) == ("Bash", "drop")]
    assert listed(page) == wanted != []
    page.press("ESCAPE")
    page.fill("#search", "CERTIFICATE")
    assert page.texts(".row .gist") == ["tail -150 var/worker.log"]
    assert page.is_in_sight("#original mark.current")
    page.fill("#search", "(.*")
    assert page.text("#list") == "No unit matches."
    assert page.text("#verdict") == "It is nowhere in the conversation."


@at_both_widths
def test_each_hit_says_whether_it_stays_and_the_other_pane_follows(report, size):
    page, _ = report(long_paste(), "-t", 1500, size=size)
    page.fill("#search", "needle 450")
    assert page.text("#verdict b").startswith("The model will no longer see it")
    page.fill("#search", "needle")
    assert page.texts("#verdict > *") == ["The model will still see it.", "2 stay", "1 leaves"]
    assert page.texts(".row .fate") == ["2 stay", "1 leaves"]
    page.click("#row-0")
    current = "(pane) => document.querySelector(`#${pane} .current`)?.closest('.line').textContent"
    for hit, (line, fate) in enumerate([(2, "stays"), (450, "leaves"), (898, "stays")], 1):
        assert page.text("#stop") == f"hit {hit} of 3 {fate}"
        for pane in ("original", "seen", "original") if fate == "stays" else ("original",):
            if size == PHONE:
                page.click(f"#panes [value={pane}]")
            assert page.run(current, pane).endswith(f"needle {line}")
            assert page.is_in_sight(f"#{pane} mark.current.{fate}")
        assert fate == "stays" or page.run(current, "seen") is None
        page.click("#stop-after")


def test_what_an_entry_quotes_stays_though_its_call_is_dropped(report):
    run = ("Bash", {"command": "pytest -q tests/billing"}, "." * 70 + "\n" + "ok\n" * 900)
    run = (*run[:2], run[2] + "322 passed in 4.1s")
    page, plan = report(story(run, *[("Read", {"file_path": "a.py"}, listing("a"))] * 3), "-t", 900)
    assert not any(excerpt["kept"] for excerpt in plan["decisions"][1]["excerpts"][:1])
    for phrase in ("tests/billing", "322 passed"):
        page.fill("#search", phrase)
        assert page.texts("#verdict .fate") == ["1 stays"]
        assert page.texts("#original mark.stays") == page.texts("#seen mark.current") == [phrase]


def test_a_hit_in_an_earlier_log_counts_once(report, jevfold, saved):
    once = jevfold("compact", saved(reads("a.py", "b.py", "c.py")), "-t", "3k").json()
    page, _ = report(once)
    page.fill("#search", "Read b.py")
    assert page.texts("#verdict .fate") == ["1 stays"]


def test_two_lines_copied_from_the_page_are_found(report):
    numbered = "\n".join(
        f"{at:6}→    {line}" for at, line in enumerate(listing("a").split("\n"), 1)
    )
    page, _ = report(story(("Read", {"file_path": "a.py"}, numbered)), at="#1")
    page.run("""() => {
        const lines = document.querySelectorAll("#original .numbered .line");
        getSelection().setBaseAndExtent(lines[3], 0, lines[4], 1);
    }""")
    page.press_with_control("c")
    page.click("#search")
    page.press_with_control("v")
    page.wait_for(lambda: page.texts("#original mark"))
    assert [text.strip() for text in page.texts("#original mark")] == listing("a").split("\n")[3:5]
    assert page.text("#stop") == "hit 1 of 1 stays"


def test_every_unit_that_a_search_lists_shows_its_hit(report):
    page, plan = report([*demo.conversation(), {"role": "user", "content": "cafe\u0301"}])
    page.fill("#search", "likely to be")
    assert "likely to be" in json.dumps(plan["decisions"]) and listed(page) == []
    call = next(d for d in plan["decisions"] if d["action"] == "fold")
    for query in ("jevfold", "Grep", "café", call["call_id"], call["excerpts"][-1]["id"]):
        page.fill("#search", query)
        assert listed(page)
        for unit in listed(page)[:3]:
            go_to(page, unit)
            assert page.texts("#detail mark")


def test_the_command_to_keep_a_unit_whole_works_as_it_is_given(report, jevfold, tmp_path):
    flags = ("-t", "6k", "--focus=-x 'y'", "--keep", "c.py", "--keep-prose")
    page, _ = report(reads("a.py", "b.py", "c.py", "d.py"), *flags, at="#1", name="it's a.json")
    page.click(".copyable button")
    page.wait_for(lambda: page.text(".copyable button") == "Copied")
    command = page.text("#command")
    page.click("#search")
    page.press_with_control("v")
    assert page.find("#search").get_property("value") == command
    program, *words = shlex.split(command)
    assert program == "jevfold" and jevfold(*words, "--json").json()["target_tokens"] == 6000
    written = strings(json.loads((tmp_path / "compacted-it's a.json").read_bytes()))
    assert {listing("file0"), listing("file2")} <= written and listing("file1") not in written


def test_the_keyboard_does_it_all_and_the_address_follows(report):
    page, plan = report(demo.conversation(), "-t", 2500)
    first_drop = next(d["unit"] for d in plan["decisions"] if d["action"] == "drop")
    last = len(plan["decisions"]) - 1
    steps = [("/ ENTER HOME", 0), ("j j DOWN k", 2), ("END", last), ("3", first_drop)]
    for keys, unit in [*steps, ("ESCAPE END / migrations/", 0)]:
        page.press(*keys.split())
        assert selected(page) == unit
        wait_for_address(page, f"#{unit}")
    assert page.texts("#original mark") == ["migrations/"]
    page.press("ESCAPE", "?")
    assert page.is_in_sight("#keys")


def test_the_theme_follows_the_system_and_can_be_switched(report):
    page, _ = report(story())

    def lightness():
        colour = page.run("() => getComputedStyle(document.body).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour)))

    assert lightness() < 60
    page.press("t")
    assert lightness() > 200


def test_on_a_laptop_the_texts_are_in_the_window(report):
    calls = [(f"Tool{at % 12}", {"path": f"{at}.py"}, listing(f"n{at}", 40)) for at in range(400)]
    page, _ = report(story(*calls))
    for pane in ("#original", "#seen"):
        box = page.find(pane).rect
        assert box["height"] >= 180 and box["y"] + box["height"] <= LAPTOP[1]
    page.click("#show-totals")
    assert page.is_in_sight("#tools")


def test_on_a_phone_nothing_overflows(report):
    call = ("Tool" * 60, {"path": "x" * 900}, listing("y" * 200, 90))
    page, _ = report(story(call), "-t", 900, size=(360, 740))
    overflow = "(element) => element.scrollWidth - element.clientWidth"
    assert page.run(overflow, page.find("html")) == 0
    page.click("#row-1")
    for pane in ("original", "seen", "output"):
        page.click(f"#panes [value={pane}]")
        assert page.find(f"#{pane}").size["height"] > 300
        assert page.run(overflow, page.find(f"#{pane}")) == 0


def test_on_a_phone_a_unit_is_a_sheet_that_holds_the_focus_and_that_back_closes(report):
    page, _ = report(demo.conversation(), size=PHONE, at="#7")
    assert page.is_in_sight("#about h2") and selected(page) == 7
    assert not page.run(
        "() => (document.getElementById('search').focus(), document.activeElement.id == 'search')"
    )
    for _ in range(9):
        page.press("TAB")
        assert page.run("() => document.activeElement.matches('body, #detail, #detail *')")
    closers = (lambda: page.click("#back"), page.driver.back, lambda: page.press("ESCAPE"))
    for close in closers:
        page.click("#next")
        wait_for_address(page, "#8")
        close()
        page.wait_for(lambda: not page.find("#detail").is_displayed())
        assert page.driver.current_url.endswith("report.html")
        assert page.run("() => document.activeElement.id") == "list"
        page.click("#row-7")
    page.driver.refresh()
    assert page.is_in_sight("#about h2") and selected(page) == 7


@at_both_widths
def test_tools_can_be_told_apart_and_the_others_are_only_the_others(report, size):
    verbs = ("navigate", "navigate_back", "take_screenshot")
    tools = [f"mcp__plugin_playwright_playwright__browser_{verb}" for verb in verbs]
    tools += ["mcp__staging__query", "mcp__live__query", "Read", "Grep"]
    calls = [(tool, {"at": at}, listing("n", 90 - 10 * at)) for at, tool in enumerate(tools)]
    page, _ = report(story(*calls), size=(size[0], 1200))
    names = [*(f"browser_{verb}" for verb in verbs), "query (staging)", "query (live)"]
    assert page.texts("#tools button") == [*names[:4], "3 others"]
    assert page.texts(".row b")[1:6] == names
    are_cut = (
        "(all) => [...document.querySelectorAll(all)].some((e) => e.scrollWidth > e.clientWidth)"
    )
    assert not page.run(are_cut, "#tools button, .row b")
    page.click("#tools tbody tr:last-child button")
    assert listed(page) == [5, 6, 7]


def test_the_headline_says_that_a_prompt_is_cut_and_leads_to_it(report):
    page, _ = report(long_paste(), "-t", 900)
    assert page.text("#facts").startswith("It cuts 1 message that you typed.")
    page.click("#facts button")
    assert listed(page) == [0] and "limit of 900 tokens" in page.text("#about dd")


@at_both_widths
def test_the_whole_output_can_be_read_and_shows_where_a_unit_stands(report, jevfold, size):
    page, plan = report(demo.conversation(), "-t", 2500, size=size)
    page.click("#read-output")
    assert page.is_in_sight("#output .caption")
    wait_for_address(page, "#0/output")
    fold = [d for d in plan["decisions"] if d["action"] == "fold" and d["note"]][-1]
    page.open(page.driver.current_url.replace("#0/", f"#{fold['unit']}/"), *size)
    assert page.is_in_sight("#output .picked")
    wait_for_address(page, f"#{fold['unit']}/output")
    build_all_lines(page)
    assert page.texts("#output .picked") == fold["note"].split("\n")
    blocks = jevfold("preview", "saved.json", "-t", 2500, "--whole", "--json").json()["blocks"]
    lines = [line for block in blocks for line in (block["heading"], *block["text"].split("\n"))]
    assert page.texts("#output .caption, #output .line") == lines


def test_text_stays_text(report):
    page, _ = report(hostile())
    spelled = (
        MARKUP.replace("\ud800", "\ufffd")
        .replace("\x1b", r"\x1b")
        .replace("\x07", r"\x07")
        .replace("\x00", r"\x00")
        .replace("\u202e", r"\u202e")
    )
    for unit in (0, 1):
        go_to(page, unit)
        assert set(page.texts(".line")) == {spelled}
    page.fill("#search", "<img src=x")
    assert set(page.texts("mark")) == {"<img src=x"}
    page.press("o")
    assert spelled in page.texts("#output .line")
    assert page.run("() => [window.broken, document.images.length]") == [None, 0]
    assert len(page.texts("script")) == 2


def test_the_policy_refuses_markup_from_strings_and_requests(browser, jevfold, tmp_path):
    jevfold("demo", "--html", "demo.html")
    browser.open((tmp_path / "demo.html").as_uri(), *LAPTOP)
    assert browser.text("#title").startswith("Demo")
    with pytest.raises(Exception, match=r"TrustedHTML|Sink type mismatch"):
        browser.run("() => (document.body.innerHTML = '<b>')")
    assert browser.run("() => fetch('data:,x').then(() => 'allowed', () => 'refused')") == "refused"


def test_the_kept_stretches_of_a_huge_line_are_marked(report):
    paste = " ".join(f"word{number}😀" for number in range(6000))
    page, plan = report(story(prompt=paste), "-t", 900, at="#0")
    assert plan["decisions"][0]["action"] == "fold"
    page.press("n")
    shown = [line for line in page.texts("#seen .line") if "word" in line]
    assert "".join(page.texts("#original .kept")) == "".join(shown) != ""


def test_only_what_is_in_sight_is_built(report):
    calls = [("Bash", {"command": f"echo {number}"}, "ok") for number in range(5000)]
    page, _ = report(story(("Bash", {"command": "cat"}, listing("row", 50_000)), *calls))
    page.fill("#search", "row_49999 ")
    assert page.texts("#original mark") == ["row_49999"]
    page.press("/", "ESCAPE")
    assert page.run("() => document.querySelectorAll('body *').length") < 2500
    page.press("END")
    assert page.text("#count") == "5,010 units" and page.is_in_sight("#row-5009")


def test_an_empty_conversation_has_a_page(report):
    page, _ = report([])
    assert (page.text("#count"), page.text("#freed-words")) == ("0 units", "nothing to fold")
