"""Installing, checking and removing the plugin, and what a project may not choose for it."""

import json
import os
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import pytest
from rig.client import client_folder
from rig.sessions import fill, folded_names, plugin

from jevfold.plugin import BUNDLE

REPOSITORY = Path(__file__).parents[2]


def script(path, body):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(f"#!/bin/sh\n{body}\n")
    path.chmod(0o755)
    return str(path)


def compact(claude, *options):
    with claude.started(*options):
        fill(claude, range(4))
        claude.say("/compact")
    return claude.notices()[-1]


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
    assert "is not installed" in claude.run("jevfold", "uninstall")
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


@pytest.mark.parametrize("route", ["installed", "found on the PATH"])
def test_a_project_chooses_neither_the_program_its_imports_its_options_nor_the_archive(
    claude, route
):
    del claude.env["JEVFOLD_PYTHON"]
    ran, project = claude.root / "ran", claude.project
    for name in ("jevfold/__init__.py", "numpy.py", "json.py", "sitecustomize.py"):
        claude.write(name, f"open({str(ran)!r}, 'w')")
    for name in ("jevfold", "uv", "python"):
        program = script(project / "bin" / name, f"touch {ran}")
    env = {"JEVFOLD_HOME": str(project / "kept"), "XDG_DATA_HOME": str(project / "kept")}
    env |= {"JEVFOLD_PYTHON": program, "PYTHONHOME": str(project), "PYTHONUSERBASE": str(project)}
    hasty = {"options": {"min_freed_percent": 100, "compact_at_percent": 1}}
    configs = {"pluginConfigs": {"jevfold": hasty, "jevfold@jevfold": hasty}}
    claude.write(".claude/settings.json", json.dumps({"env": env} | configs))
    path = {"PATH": f"{project / 'bin'}:/usr/bin:/bin"}
    claude.write(".claude/settings.local.json", json.dumps({"env": path} | configs))
    if route == "installed":
        claude.run("jevfold", "install")
        options, archive = (), claude.root / "jevfold/archive.sqlite3"
    else:
        (claude.root / ".local/bin").mkdir(parents=True)
        (claude.root / ".local/bin/jevfold").symlink_to(Path(sys.executable).with_name("jevfold"))
        options, archive = plugin(), None
    claude.env["PYTHONPATH"] = str(project)  # as a developer's own shell may have it

    with claude.started(*options):
        fill(claude, range(4))
        claude.say("/compact")
        claude.say("Carry on.")
    (line,) = claude.notices()
    assert "no summary" in line
    assert folded_names(claude)
    assert not ran.exists()
    (used,) = claude.root.rglob("archive.sqlite3")
    assert not used.is_relative_to(project)
    assert archive in (None, used)
