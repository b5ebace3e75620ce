import json
import subprocess
import sys
import tomllib

import pytest

import jevfold
from jevfold import UsageError, cli, demo
from jevfold.core.ranking import Ranking
from jevfold.judges.choice import judge_for
from jevfold.judges.local.model import shipped_model
from jevfold.settings import Settings, load, save_profile

REMOTE = {"judge": "jev", "second_opinion.base_url": "http://127.0.0.1:9"}


def compact(**options):
    return jevfold.compact(demo.conversation(), archive=jevfold.MemoryArchive(), **options)


def test_the_library_reads_settings_and_its_arguments_win(own_file, monkeypatch):
    own_file.write_text("target_tokens = 5000")
    monkeypatch.setenv("JEVFOLD_JUDGE", "rules")

    def outcome(**options):
        stats = compact(**options).stats
        return stats.judge, stats.target_tokens

    assert outcome() == ("rules", 5000)
    assert outcome(settings={"target_tokens": 6000}) == ("rules", 6000)
    assert outcome(settings={"target_tokens": 1}, target_tokens=7000, judge="local") == (
        "local",
        7000,
    )
    assert outcome(settings=Settings()) == ("local", None)


def test_the_callers_own_judge():
    class Stingy:
        name = "stingy"

        def rank(self, history, room):
            return Ranking([], {}, self.name, cutoff=0)

    stats = compact(judge=Stingy()).stats
    assert stats.judge == "stingy" and stats.tokens_after < compact().stats.tokens_after
    for wrong in (Stingy, 5, "gpt"):
        with pytest.raises(UsageError, match="judge must be"):
            compact(judge=wrong)


def test_a_call_that_only_looks_stays_local_unless_it_names_a_judge():
    def kind(values, named=None, **options):
        return type(judge_for(load(values), named, **options)).__name__

    assert kind(REMOTE) == kind(REMOTE, "jev", looks_only=True) == "JevJudge"
    assert kind(REMOTE, looks_only=True) == "LocalJudge"
    assert kind(REMOTE | {"judge": "rules"}, looks_only=True) == "RulesJudge"
    assert kind(REMOTE, "rules", looks_only=True) == "SecondOpinion"


def test_a_profile_brings_its_refitted_model():
    model = shipped_model()
    weights = json.loads(model.to_json())
    last_layer = weights["networks"][0][0][-1]
    last_layer[:] = [[-weight for weight in row] for row in last_layer]
    save_profile("same", {}, model.to_json())
    path = save_profile("other", {}, json.dumps(weights))
    assert (
        compact(profile="same").messages == compact().messages != compact(profile="other").messages
    )
    path.with_suffix(".json").unlink()
    with pytest.raises(UsageError, match=r"local\.model: .*other\.json cannot be read"):
        compact(profile="other")


def test_the_archive_is_where_the_user_says_for_every_interface(own_file, project_file, capsys):
    own_file.write_text("archive.path = 'elsewhere/'")
    result = jevfold.compact(demo.conversation())
    assert result.archive.path == own_file.parent / "elsewhere" / "archive.sqlite3"
    project_file.write_text("broken")
    own_file.write_text("judeg = 'rules'\narchive.path = 'elsewhere/'")
    excerpt = next(e for d in result.decisions for e in d.excerpts if e.id)
    assert jevfold.recall(excerpt.id, result.conversation) == excerpt.original
    assert cli.run(["recall", excerpt.id]) == 0
    assert excerpt.original in capsys.readouterr().out


def test_flags_choose_the_judge_the_profile_and_any_setting(tmp_path, capsys):
    chat, out = tmp_path / "chat.json", tmp_path / "out.json"
    chat.write_text(json.dumps(demo.conversation()))
    flags = ["--judge", "rules", "--profile", "prototype", "--set", "rules.head_lines=2"]
    assert cli.run(["compact", str(chat), "-o", str(out), *flags]) == 0
    expected = compact(judge="rules", profile="prototype", settings={"rules.head_lines": 2})
    assert json.loads(out.read_bytes()) == expected.messages != compact(judge="rules").messages
    assert cli.run(["compact", str(chat), "--set", "rules.head_lines=many"]) == 2
    assert "--set: rules.head_lines must be a whole number" in capsys.readouterr().err


def test_the_settings_command_shows_sources_and_prints_valid_settings(own_file, capsys):
    own_file.write_text("tools.'db.query' = 'snapshot'")
    assert cli.run(["settings", "--changed", "--json", "--profile", "long"]) == 0
    assert json.loads(capsys.readouterr().out) == {
        "profile": {"value": "long", "source": "--profile"},
        "tools.db.query": {"value": "snapshot", "source": str(own_file)},
        "rules.decay_floor": {"value": 0.1, "source": "profile long (built in)"},
    }
    assert cli.run(["settings"]) == 0
    printed, expected = tomllib.loads(capsys.readouterr().out), load()
    own_file.unlink()
    assert load(printed) == expected


def test_loading_settings_imports_nothing_heavy():
    code = "import sys, jevfold.settings as s; s.load(); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout
    assert "jevfold.settings" in loaded.split()
    assert not {"numpy", "pydantic", "sqlite3", "ssl", "tomllib"} & {*loaded.split()}
