import pytest

from rig.talk import assistant, bash, call, calls, compact, filler, later, read, text, user

BODY = text(*filler(60))
NAMED = text("order_total", BODY)


@pytest.mark.parametrize(
    ("profile", "talk", "by_default", "by_profile"),
    [
        # 0.425 + 0 + 0.2 = 0.625, and 0.475 + 0 + 0.2 = 0.675, which reaches 0.65
        ("refactor", (read("a.d.ts", BODY), later(8)), "fold", "keep"),
        # 0.15 + 0 + 0.2 = 0.35 but prose stays, and 0.1 + 0 + 0.2 = 0.3, below 0.35
        ("prototype", (assistant(BODY), user("Next."), later(8)), "keep", "drop"),
        # 0.25 + 0.02 + 0.04 = 0.31, and 0.25 + 0.02 + 0.02 = 0.29
        ("long", (read("a", "a_a b_b c_c d_d " + NAMED), later(40, "a_a")), "fold", "drop"),
        # 0.25 + 0 + 0.2 = 0.45, and 0.5 + 0 + 0.2 = 0.7
        ("writing", (read("docs/outline.md", BODY), later(8)), "fold", "keep"),
        ("writing", (read("STYLE.md", BODY), later(8)), "fold", "keep"),
        ("writing", (read("chapter.md", NAMED), later(8, "order_total")), "fold", "keep"),
        # 0.35 + 0.1 + 0.2 = 0.65, and 0.475 + 0.1 + 0.2 = 0.775
        ("data", (bash("psql -f q.sql", NAMED), later(8, "order_total")), "fold", "keep"),
        ("data", (call("mcp__db__query", NAMED), later(8, "order_total")), "fold", "keep"),
    ],
)
def test_each_profile_changes_the_output_of_rules(profile, talk, by_default, by_profile):
    usual, changed = compact(*talk), compact(*talk, profile=profile)
    assert (usual.decisions[1].action, changed.decisions[1].action) == (by_default, by_profile)
    assert usual.messages != changed.messages


def source(name):
    lines = (f"    {name}_total_{n} = add_{name}_{n}(amount, rate * {n})" for n in range(40))
    return text(*lines)


def tokens(decisions):
    return sum(decision.tokens_after for decision in decisions)


def under_local(talk, **options):
    size = compact(*talk, judge="local").stats.tokens_before
    return compact(*talk, judge="local", target_tokens=size // 2, **options)


@pytest.mark.parametrize(
    ("options", "favoured", "other"),
    [
        ({"profile": "refactor"}, lambda t: read("a.pyi", t), lambda t: read("b.py", t)),
        ({"profile": "writing"}, lambda t: read("a.md", t), lambda t: read("b.py", t)),
        ({"profile": "data"}, lambda t: bash("psql -f a", t), lambda t: bash("make -f b", t)),
        (
            {"settings": {"tools": {"fetch_*": "file_write"}}},
            lambda t: call("fetch_notes", t),
            lambda t: call("list_notes", t),
        ),
    ],
)
def test_type_weights_scale_the_local_judge(options, favoured, other):
    # The model prefers the new to the old, so many pairs give the weights a margin to move.
    talk = [
        *(make(source(f"{make is other}{n}")) for n in range(10) for make in (favoured, other)),
        later(8),
    ]
    usual, changed = under_local(talk), under_local(talk, **options)
    assert changed.stats.judge == "local"
    assert tokens(calls(changed)[::2]) > tokens(calls(usual)[::2])


def test_long_makes_the_local_judge_keep_less_of_what_is_old():
    # Reads that are still talked about are old, and compete with newer output.
    old = [read(f"part{n}.py", source(f"part{n}")) for n in range(10)]
    new = [bash(f"make {n}", source(f"made{n}")) for n in range(10)]
    talk = [*old, later(4), *new, later(8, " ".join(f"part{n}.py" for n in range(10)))]
    usual, changed = under_local(talk), under_local(talk, profile="long")
    assert tokens(calls(changed)[:10]) < tokens(calls(usual)[:10])


def test_prototype_lets_the_local_judge_cut_assistant_text():
    talk = assistant(BODY), user("Next."), read("a.py", source("one") * 4), later(8)
    usual, changed = under_local(talk), under_local(talk, profile="prototype")
    assert (usual.decisions[1].action, changed.decisions[1].action) == ("keep", "drop")
    assert changed.recall(changed.decisions[1].excerpts[0].id) == BODY
    kept = under_local(talk, profile="prototype", settings={"score_assistant_text": False})
    assert kept.stats.texts_cut == 0


@pytest.mark.parametrize(
    ("tools", "action"),
    [
        ({}, "fold"),
        ({"mcp__wiki__get": "user_instruction"}, "keep"),
        ({"GET": "test_noise"}, "drop"),
        ({"mcp__wiki__*": "user_instruction", "*": "test_noise"}, "keep"),
        ({"put": "test_noise"}, "fold"),
    ],
)
def test_users_map_their_tools_to_types(tools, action):
    result = compact(call("mcp__wiki__get", BODY), later(40), settings={"tools": tools})
    assert calls(result)[0].action == action
