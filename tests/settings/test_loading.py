import dataclasses
import os

import pytest
from hypothesis import given
from hypothesis import strategies as st

from jevfold import UsageError
from jevfold.settings import (
    Layer,
    Settings,
    assignments_layer,
    load,
    override,
    plugin_layer,
    save_profile,
)
from jevfold.settings.fields import keys_of
from jevfold.settings.loading import load_archive
from jevfold.settings.schema import RulesSettings

USER_ONLY = [
    ("judge", "jev"),
    ("jev.base_url", "http://127.0.0.1:9"),
    ("jev.api_key_env", "HOME"),
    ("second_opinion.base_url", "http://127.0.0.1:9"),
    ("archive.path", "here"),
    ("archive.idle_days", "off"),
    ("local.model", "weights.json"),
]


def test_with_nothing_set_the_defaults_hold():
    assert load() == Settings()


def test_each_layer_wins_over_the_one_before(own_file, project_file):
    keys = ["head_lines", "tail_lines", "whole_lines", "failure_lines", "heat_identifiers"]
    own_file.write_text("[rules]\n" + "".join(f"{key} = 1\n" for key in keys))
    project_file.write_text("".join(f"rules.{key} = 2\n" for key in keys[1:]))
    environ = {f"JEVFOLD_RULES_{key.upper()}": "3" for key in keys[2:]}
    options = plugin_layer({f"rules.{key}": 4 for key in keys[3:]})
    settings = load(options, assignments_layer("--set", [f"rules.{keys[4]}=5"]), environ=environ)
    assert [getattr(settings.rules, key) for key in keys] == [1, 2, 3, 4, 5]
    assert [settings.sources["rules", key] for key in keys] == [
        str(own_file),
        str(project_file),
        "JEVFOLD_RULES_WHOLE_LINES",
        "the plugin's options",
        "--set",
    ]


def test_a_projects_file_is_not_looked_for_above_its_repository(project_file, tmp_path):
    project_file.write_text('judge = "rules"')
    (tmp_path / "inner" / ".git").mkdir(parents=True)
    assert (load().judge, load(project=tmp_path / "inner").judge) == ("rules", "local")


def test_the_clients_default_options_do_not_hide_the_users_file(own_file):
    own_file.write_text('judge = "rules"\nplugin.min_freed_percent = 40')
    options = {"profile": "", "min_freed_percent": 25, "auto_recall": False}
    settings = load(plugin_layer(options))
    assert (settings.judge, settings.plugin.min_freed_percent) == ("rules", 40)
    assert settings.plugin.auto_recall is False
    assert load(plugin_layer({"judge": "local"})).judge == "local"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("jugde = 'rules'", "no setting jugde; did you mean judge"),
        ("keep_from = 0.5", "no setting keep_from; did you mean rules.keep_from"),
        ("[rules]\nkeep_form = 0.5", "no setting rules.keep_form; did you mean rules.keep_from"),
        ("rules.keep_from = 1.5", "rules.keep_from must be a number from 0 to 1, not 1.5"),
        ("rules.keep_from = nan", "rules.keep_from must be a number"),
        ("rules.head_lines = 2.5", "rules.head_lines must be a whole number, 0 or more"),
        ("target_tokens = true", "target_tokens must be a whole number, 1 or more"),
        ("keep_thinking = 'yes'", "keep_thinking must be true or false"),
        ("judge = 'gpt'", "judge must be one of local, rules, jev"),
        ("judge.name = 'rules'", "judge must be one of"),
        ("rules = 5", "rules must be a table"),
        ("tools.db = 'table'", "tools.db must be one of user_instruction"),
        ("profile = 'nope'", "no profile nope; there are coding, refactor"),
        ("profile = '../settings'", "no name for a profile"),
        ("[profiles.unused]\nweights.thinking = 2", "profiles.unused.weights.thinking must be"),
        ("[profiles.mine]\njudge = 'jev'", "profiles.mine.judge cannot be"),
        ("[profiles.mine]\nsecond_opinion.base_url = 'http://x'", "second_opinion.base_url cannot"),
        ("judge = rules", "not valid TOML.*line 1"),
        pytest.param("a = " + "[" * 5000, "nested too deeply", id="deep"),
        pytest.param("a." * 5000 + "a = 1", "more than 200 dots", id="dotted"),
        pytest.param("#" * 70_000, "larger than 64 KB", id="large"),
    ],
)
def test_an_error_names_the_file_and_the_key(own_file, content, message):
    own_file.write_text(content)
    with pytest.raises(UsageError, match=message) as raised:
        load()
    assert str(own_file) in str(raised.value)


def test_thresholds_must_be_in_order():
    with pytest.raises(UsageError, match=r"rules.drop_below \(0.8\).*rules.keep_from \(0.7\)"):
        load({"rules.drop_below": 0.8})


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_as_windows_saves_it(own_file, encoding):
    own_file.write_text('# é\nfocus = "größe"\n', encoding, newline="\r\n")
    assert load().focus == "größe"


def test_the_environment_spells_every_type_as_text(own_file):
    own_file.write_text("target_tokens = 5")
    settings = load(
        environ={
            "JEVFOLD_KEEP": '["Read", "*.md"]',
            "JEVFOLD_KEEP_THINKING": "TRUE",
            "JEVFOLD_FOCUS": "404",
            "JEVFOLD_TOOLS": '{ "db.query" = "snapshot" }',
            "JEVFOLD_TARGET_TOKENS": "none",
            "JEVFOLD_JUDGE": "",
            "JEVFOLD_SERVICE_PORT": "belongs to somebody else",
        }
    )
    tools = {"db.query": "snapshot"}
    assert settings == Settings(keep=("Read", "*.md"), keep_thinking=True, focus="404", tools=tools)


@pytest.mark.parametrize("name", ["JEVFOLD_JUDGES", "JEVFOLD_RULES_X", "JEVFOLD_ARCHIVE"])
def test_a_misspelt_variable_is_an_error(name):
    with pytest.raises(UsageError, match=f"no setting {name}"):
        load(environ={name: "1"})


@pytest.mark.parametrize(("key", "value"), USER_ONLY)
def test_only_the_user_chooses_what_reaches_out(project_file, key, value):
    variable = {f"JEVFOLD_{key.replace('.', '_').upper()}": value}
    assert load(environ=variable) != Settings()

    def from_project(content):
        project_file.write_text(content)
        load()

    for attempt in (
        lambda: load(environ=variable, trust_environ=False),
        lambda: load(plugin_layer({key: value}, trusted=False)),
        lambda: override(load(), Layer("config", {key: value}, trusted=False)),
        lambda: from_project(f"{key} = '{value}'"),
        lambda: from_project(f"[profiles.coding]\n{key} = '{value}'"),
    ):
        with pytest.raises(
            UsageError, match=f"{key.split('.')[0]}.* (only in the user's|cannot be)"
        ):
            attempt()


def test_typesafes_variables_turn_nothing_on_and_redirect_no_other_endpoint():
    environ = {"TYPESAFE_API_KEY": "key", "TYPESAFE_BASE_URL": "http://127.0.0.1:9"}
    settings = load(environ=environ)
    assert settings == Settings()
    settings = override(settings, {"judge": "jev"})
    assert settings.jev.chosen_endpoint().base_url == "http://127.0.0.1:9"
    assert "11434" in override(settings, {"jev.endpoint": "ollama"}).jev.chosen_endpoint().base_url
    assert load(environ=environ, trust_environ=False) == Settings()


def test_a_profile_lies_just_under_the_layer_that_names_it(own_file):
    own_file.write_text('profile = "refactor"\nrules.keep_from = 0.9\nrules.decay_floor = 0.3')
    settings = load()
    assert (settings.weights.type_declaration, settings.rules.keep_from) == (0.95, 0.9)
    switched = override(settings, {"profile": "long"})
    assert (switched.weights.type_declaration, switched.rules.decay_floor) == (0.85, 0.1)


def test_users_define_profiles_and_change_built_in_ones(own_file):
    own_file.write_text("[profiles.mine]\njudge = 'rules'\n[profiles.long]\nrules.head_lines = 3")
    assert load({"profile": "mine"}).judge == "rules"
    assert load({"profile": "long"}).rules == RulesSettings(head_lines=3, decay_floor=0.1)


def test_a_saved_profile_comes_back():
    values = {"judge": "rules", "rules.keep_from": 0.6, "tools": {'a."b" 😀': "snapshot"}}
    save_profile("mine", values)
    assert (
        load({"profile": "mine"}) == load(values, {"profile": "mine"}) != load({"judge": "rules"})
    )
    for name, refused in (("long", {}), ("../x", {}), ("x", {"judge": "jev"})):
        with pytest.raises(UsageError):
            save_profile(name, refused)


def test_paths_start_from_their_file(own_file, scratch_home):
    own_file.write_text("archive.path = 'store/'\nlocal.model = '~/m.json'")
    settings = load()
    assert settings.archive.path == f"{own_file.parent}{os.sep}store/"
    assert settings.local.model.startswith(str(scratch_home))


def test_settings_built_in_code_are_checked_and_get_their_profile(own_file):
    own_file.write_text("judge = 'rules'")
    settings = override(Settings(profile="long"))
    assert (settings.judge, settings.rules.decay_floor) == ("local", 0.1)
    assert override(dataclasses.replace(load(), focus="x")) == Settings(judge="rules", focus="x")
    with pytest.raises(UsageError, match=r"rules\.keep_from must be"):
        override(Settings(rules=RulesSettings(keep_from=7)))


_KEYS = st.sampled_from([*map(".".join, keys_of(Settings)), "rules", "profiles", "tools.", "", "x"])
_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=5),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(_KEYS, inner, max_size=2),
    max_leaves=4,
)


@given(_JSON | st.dictionaries(_KEYS, _JSON, max_size=2))
def test_any_request_gives_settings_or_a_usage_error(config):
    try:
        settings = override(Settings(), Layer("config", config, trusted=False))
    except UsageError as error:
        assert str(error).startswith(("config: ", "rules."))
    else:
        assert (settings.jev, settings.archive) == (Settings().jev, Settings().archive)


def test_a_fault_in_typesafes_variables_hinders_only_its_own_judge():
    environ = {"TYPESAFE_BASE_URL": "localhost:9"}
    assert load(environ=environ) == Settings()
    with pytest.raises(UsageError, match=r"^TYPESAFE_BASE_URL: .* must be an http"):
        load({"judge": "jev"}, environ=environ)


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("jev.threshold", "2"),
        ("jev.input_chars", "[-1]"),
        ("jev.endpoints.ollama.concurrency", "0"),
        ("jev.endpoints.lab.base_url", "'lab'"),
        ("second_opinion.base_url", "'lab'"),
        ("second_opinion.deadline_seconds", "0"),
    ],
)
def test_a_remote_judges_bad_value_is_named_with_its_source(own_file, key, value):
    own_file.write_text(f"{key} = {value}")
    with pytest.raises(UsageError) as raised:
        load()
    assert str(raised.value).startswith(f"{own_file}: {key} must be")


def test_a_unit_is_pinned_by_its_number(own_file):
    own_file.write_text('keep = [7, "Read"]')
    assert load().options().keep == ("7", "Read")


@pytest.mark.parametrize("line", ["archive.path", '"archive.path"', "[archive]\npath"])
def test_recall_looks_in_the_archive_that_compaction_writes(own_file, line):
    own_file.write_text(f"{line} = 'elsewhere/'")
    assert load_archive() == load().archive != Settings().archive
