"""The report, in a real browser."""

import re

import pytest

from jevfold import demo
from rig.stories import MARKUP, hostile, listing, story

LINES = "(elements) => elements.map((element) => element.textContent)"
PHONE = {"viewport": {"width": 360, "height": 740}, "has_touch": True}


@pytest.fixture
def report(browser, jevfold, saved, tmp_path):
    """Open the report of some messages. No page may log an error or ask for anything."""
    faults, pages = [], []

    def report(messages, *arguments, **context):
        source, path = saved(messages), tmp_path / "report.html"
        plan = jevfold("preview", source, "--html", path, "--json", *arguments).json()
        page = browser.new_page(offline=True, reduced_motion="reduce", **context)
        page.on("console", lambda said: said.type != "error" or faults.append(said.text))
        page.on("pageerror", faults.append)
        page.on("request", lambda asked: asked.url == path.as_uri() or faults.append(asked.url))
        page.goto(path.as_uri())
        pages.append(page)
        return page, plan

    yield report
    for page in pages:
        page.close()
    assert faults == []


def lines(page, selector):
    return page.eval_on_selector_all(selector, LINES)


def selected(page):
    return int(re.search(r"unit (\d+)", page.inner_text("#about h2 small"))[1])


def go_to(page, unit):
    page.evaluate("(unit) => (location.hash = unit)", str(unit))
    page.wait_for_selector(f"#about h2 small:text-matches('^unit {unit} ')", state="attached")


def painted_area(page):
    """How many of the map's pixels have a strong colour."""
    return page.evaluate("""() => {
        const map = document.getElementById("map");
        const { data } = map.getContext("2d").getImageData(0, 0, map.width, map.height);
        return data.filter((red, at) => at % 4 === 0 && Math.abs(red - data[at + 2]) > 40).length;
    }""")


def test_it_shows_the_totals_and_a_map_that_shrinks(report):
    page, plan = report(demo.conversation())
    sizes = f"{plan['tokens_before']:,} → {plan['tokens_after']:,} tokens"
    assert page.inner_text("#sizes") == sizes
    figures = [f"{kind[f'tokens_{at}']:,}" for kind in plan["kinds"] for at in ("before", "after")]
    assert lines(page, "#kinds td.figure") == figures
    before = painted_area(page)
    page.click("#moment [value=after]")
    assert 0 < painted_area(page) < before * 0.7


def test_the_map_is_in_order_and_to_scale(report):
    calls = [("Bash", {"command": "ls"}, listing("name", size)) for size in (200, 400)]
    page, _ = report(story(*calls))
    box = page.locator("#map").bounding_box()
    for row, share, unit in ((0, 0.1, 1), (0, 0.9, 1), (1, 0.1, 2), (2, 0.8, 2)):
        page.mouse.click(
            box["x"] + share * box["width"], box["y"] + (row + 0.7) * box["height"] / 3
        )
        assert selected(page) == unit


def test_a_unit_shows_its_marked_original_what_the_model_sees_and_why(report, jevfold):
    page, plan = report(demo.conversation(), "-t", 2500, viewport={"width": 1400, "height": 900})
    page.evaluate("() => (document.getElementById('explorer').style.height = '20000px')")
    folds = [d for d in plan["decisions"] if d["action"] == "fold"]
    for decision in (*folds, next(d for d in plan["decisions"] if d["action"] == "drop")):
        go_to(page, decision["unit"])
        page.wait_for_function("() => !document.querySelector('.text > div:empty')")
        unit = jevfold(
            "preview", "saved.json", "-t", 2500, "--unit", decision["unit"], "--json"
        ).json()
        texts = [*(field["text"] for field in unit["seen"]), unit["note"]]
        seen = [line for text in texts if text for line in text.removesuffix("\n").split("\n")]
        assert lines(page, "#seen .line") == seen
        marked = lines(page, "#original .line.kept")
        ranges = [kept for excerpt in decision["excerpts"] for kept in excerpt["kept"]]
        assert len(marked) >= sum(last - first + 1 for first, last in ranges)
        assert all(line.strip() in "\n".join(seen) for line in marked)
        assert "; ".join(lines(page, ".reason")) == decision["reason"]
        assert float(page.inner_text(".why b")) == pytest.approx(decision["score"], abs=0.0051)


def test_search_and_filters_narrow_the_list(report):
    page, plan = report(demo.conversation())
    page.select_option("#subject", "tool:Bash")
    page.click("#actions .fold")
    wanted = [d["unit"] for d in plan["decisions"] if (d["tool"], d["action"]) == ("Bash", "fold")]
    assert [int(row.get_attribute("id")[4:]) for row in page.locator(".row").all()] == wanted
    page.keyboard.press("Escape")
    page.fill("#search", "CERTIFICATE")
    assert lines(page, ".row .gist") == ["tail -150 var/worker.log"]
    hit, pane = (page.locator(at).first.bounding_box() for at in ("#original mark", "#original"))
    assert pane["y"] < hit["y"] < pane["y"] + pane["height"]
    page.fill("#search", "(.*")
    assert page.inner_text("#list") == "No unit matches."


def test_the_keyboard_does_it_all(report):
    page, plan = report(demo.conversation(), "-t", 2500)
    first_drop = next(d["unit"] for d in plan["decisions"] if d["action"] == "drop")
    last = len(plan["decisions"]) - 1
    steps = [("/ Enter Home", 0), ("j j ArrowDown k", 2), ("End", last), ("3", first_drop)]
    for keys, unit in [*steps, ("Escape Home / m i g r a t i o n s /", 0)]:
        for key in keys.split():
            page.keyboard.press(key)
        assert selected(page) == unit
    assert lines(page, "#original mark") == ["migrations/"]
    page.keyboard.press("Escape")
    page.keyboard.press("?")
    assert page.is_visible("#keys")


def test_the_theme_follows_the_system_and_can_be_switched(report):
    page, _ = report(story(), color_scheme="dark")

    def lightness():
        colour = page.evaluate("() => getComputedStyle(document.body).backgroundColor")
        return max(map(int, re.findall(r"\d+", colour)))

    assert lightness() < 60
    page.keyboard.press("t")
    assert lightness() > 200


def test_on_a_phone_nothing_overflows_and_a_unit_opens_over_the_page(report):
    page, _ = report(story(("Tool" * 60, {"path": "x" * 900}, listing("y" * 200, 9))), **PHONE)
    assert page.evaluate("() => document.documentElement.scrollWidth") == 360
    assert not page.is_visible("#detail")
    page.tap("#row-1")
    for pane in ("original", "seen"):
        page.tap(f"#panes [value={pane}]")
        assert page.locator(f"#{pane}").bounding_box()["height"] > 300
        assert page.evaluate("(id) => document.getElementById(id).scrollWidth", pane) == 360
    page.tap("#back")
    assert not page.is_visible("#detail")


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
        assert set(lines(page, ".line")) == {spelled}
    page.fill("#search", "<img src=x")
    assert set(lines(page, "mark")) == {"<img src=x"}
    assert page.evaluate("() => [window.broken, document.images.length]") == [None, 0]
    assert page.locator("script").count() == 2


def test_the_policy_refuses_markup_from_strings_and_requests(browser, jevfold, tmp_path):
    jevfold("demo", "--html", "demo.html")
    page = browser.new_page(offline=True)
    page.goto((tmp_path / "demo.html").as_uri())
    assert page.inner_text("#title").startswith("Demo")
    with pytest.raises(Exception, match="TrustedHTML"):
        page.evaluate("() => (document.body.innerHTML = '<b>')")
    assert (
        page.evaluate("() => fetch('data:,x').then(() => 'allowed', () => 'refused')") == "refused"
    )
    page.close()


def test_the_kept_stretches_of_a_huge_line_are_marked(report):
    paste = " ".join(f"word{number}😀" for number in range(6000))
    page, plan = report(story(prompt=paste), "-t", 900)
    assert plan["decisions"][0]["action"] == "fold"
    go_to(page, 0)
    page.keyboard.press("n")
    shown = [line for line in lines(page, "#seen .line") if "word" in line]
    assert "".join(lines(page, "#original .kept")) == "".join(shown) != ""


def test_only_what_is_in_sight_is_built(report):
    calls = [("Bash", {"command": f"echo {number}"}, "ok") for number in range(5000)]
    page, _ = report(story(("Bash", {"command": "cat"}, listing("row", 50_000)), *calls))
    page.fill("#search", "row_49999 ")
    assert lines(page, "#original mark") == ["row_49999"]
    page.keyboard.press("Escape")
    assert page.locator("body *").count() < 2000
    page.keyboard.press("End")
    assert page.inner_text("#count") == "5,010 units" and page.is_visible("#row-5009")


def test_an_empty_conversation_has_a_page(report):
    page, _ = report([])
    assert (page.inner_text("#count"), page.inner_text("#freed-words")) == (
        "0 units",
        "nothing to fold",
    )
