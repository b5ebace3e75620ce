"""Installing, checking and removing the plugin."""

import json
import os
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from jevfold.hosts.claude_code import BUNDLE
from rig.client import client_folder
from rig.sessions import RECALL, compact, fill, folded_names, script, use

REPOSITORY = Path(__file__).parents[3]


def test_the_plugin_and_the_marketplace_pass_strict_validation(claude):
    for folder in (BUNDLE, REPOSITORY):
        assert "Validation passed" in claude.run("claude", "plugin", "validate", "--strict", folder)
    manifest = json.loads((BUNDLE / ".claude-plugin/plugin.json").read_bytes())
    assert manifest["version"] == version("jevfold")


def test_install_and_uninstall_are_repeatable_and_leave_all_else_alone(claude):
    del claude.env["JEVFOLD_PYTHON"]
    file = claude.config / "settings.json"
    own = {"env": {"MINE": "1"}, "permissions": {"allow": ["Bash(ls)"]}, "model": "opus"}
    options = {"pluginConfigs": {"jevfold@jevfold": {"options": {"auto_recall": False}}}}
    file.write_text(json.dumps(own | options))
    assert "run `jevfold install`" in claude.run("jevfold", "doctor", status=1)
    claude.run("jevfold", "install")
    installed = json.loads(file.read_bytes())
    assert installed.items() >= (own | options).items()

    (claude.config / "jevfold-marketplace/plugin/hooks/shim.js").write_text("// an older version")
    assert "differs from this version's" in claude.run("jevfold", "doctor", status=1)
    claude.run("jevfold", "install")
    assert json.loads(file.read_bytes()) == installed

    line = compact(claude)
    report = claude.run("jevfold", "doctor")
    assert "no summary" in line
    assert line in report
    assert "(Claude Code)" in report

    assert "is removed" in claude.run("jevfold", "uninstall")
    assert "is not installed in Claude Code" in claude.run("jevfold", "uninstall")
    assert {key: value for key, value in json.loads(file.read_bytes()).items() if value} == own
    assert not (claude.config / "jevfold-marketplace").exists()
    assert "def step_0_150(order)" in claude.run("jevfold", "recall", "step_0_150")


def test_without_the_client_install_says_so_and_writes_nothing(claude):
    claude.env["PATH"] = str(Path(sys.executable).parent)
    assert "`claude` command was not found" in claude.run("jevfold", "install", status=1)
    assert list(claude.config.iterdir()) == []


def test_the_marketplace_route_finds_jevfold_or_uv_or_says_what_to_install(claude):
    for folder in ("/opt/homebrew/bin", "/usr/local/bin", "/usr/bin"):
        if any(shutil.which(name, path=folder) for name in ("jevfold", "uv")):
            pytest.skip(f"the plugin would find jevfold or uv in {folder}")
    del claude.env["JEVFOLD_PYTHON"]
    claude.run("claude", "plugin", "marketplace", "add", str(REPOSITORY))
    claude.run("claude", "plugin", "install", "jevfold@jevfold")
    assert "no summary" in compact(claude)

    claude.env["PATH"] = os.pathsep.join([str(client_folder()), "/usr/bin", "/bin"])
    assert "Install jevfold (Python 3.11 or newer)" in compact(claude)
    assert claude.api.summaries == 1

    # The real uv would need a package index to build the checkout.
    asked = claude.root / "asked"
    script(
        claude.root / ".local/bin/uv", f'echo "$@" > {asked}; exec {sys.executable} -m jevfold hook'
    )
    assert "no summary" in compact(claude)
    assert asked.read_text() == f"tool run --quiet --from {REPOSITORY} jevfold hook\n"


def test_install_takes_over_from_the_marketplace_route_and_doctor_tells_each_fault(claude):
    def faults():
        checks = json.loads(claude.run("jevfold", "doctor", "--json", status=1))["checks"]
        return {check["name"]: check["detail"] for check in checks if not check["ok"]}

    claude.run("claude", "plugin", "marketplace", "add", str(REPOSITORY))
    claude.run("claude", "plugin", "install", "jevfold@jevfold")
    claude.run("claude", "plugin", "disable", "jevfold@jevfold")
    assert "claude plugin enable" in faults()["plugin"]
    claude.run("jevfold", "install")
    assert "FAIL" not in claude.run("jevfold", "doctor")

    binding = claude.config / "jevfold-marketplace/plugin/binding.json"
    binding.write_text(json.dumps({"python": str(claude.root / "removed")}))
    assert "run `jevfold install` again" in compact(claude)
    claude.write(".jevfold.toml", "judeg = 'rules'")
    old = script(
        claude.root / "old/claude",
        f'[ "$1" = --version ] && exec echo 2.1.9\nexec {client_folder()}/claude "$@"',
    )
    claude.env["PATH"] = os.pathsep.join([str(Path(old).parent), claude.env["PATH"]])
    found = faults()
    assert list(found) == ["client", "interpreter", "settings"]
    assert "claude update" in found["client"]
    assert "judeg" in found["settings"]


def test_the_plugin_of_release_0_1_works_with_this_package(claude):
    released = ("--plugin-dir", str(Path(__file__).with_name("released")))
    with claude.started(*released):
        fill(claude, range(4))
        claude.say("/compact")
        claude.say("Carry on.")
        name = folded_names(claude)[0]
        refused = use(claude, "Bash", command="echo new > src/module_0.py")
        assert "Read the file first" in refused["content"]
    assert claude.notices()[-1].endswith("no summary")
    with claude.started(*released, "--resume", claude.conversation_id, "--fork-session"):
        assert f"def {name}(order)" in use(claude, RECALL, query=name)["content"]
        assert "is active" in claude.say("/jevfold")[-1]["result"]


def test_install_refuses_a_client_on_which_every_compaction_would_fail(claude):
    old = script(claude.root / "old/claude", "echo '2.1.330 (Claude Code)'")
    claude.env["PATH"] = os.pathsep.join([str(Path(old).parent), claude.env["PATH"]])
    assert "run `claude update`" in claude.run("jevfold", "install", status=1)
    assert list(claude.config.iterdir()) == []


def test_a_program_in_the_project_is_never_taken_for_the_client(claude):
    script(claude.project / "claude", f"touch {claude.root}/ran")
    claude.env["PATH"] = os.pathsep.join(["", ".", claude.env["PATH"]])
    claude.run("jevfold", "install")
    assert not (claude.root / "ran").exists()
