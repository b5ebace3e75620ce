"""Run the demo or the tests from a clone, in a virtual environment made on first use.

`clients` installs Codex, pi and OpenCode, without which their tests are skipped.
"""

import argparse
import os
import shutil
import subprocess
import sys
import venv
from importlib.util import find_spec
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENVIRONMENT = ROOT / ".venvs" / f"{sys.platform}-{sys.version_info[0]}.{sys.version_info[1]}"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PYTHON = PROGRAMS / ("python.exe" if os.name == "nt" else "python")
CLIENTS = ROOT / ".venvs" / "clients"
OLDEST_NODE, CONDA_NODE = [22, 19], "nodejs=22.22.3"

# What each task installs, and the module that it runs.
TASKS = {"demo": (".", ["jevfold", "demo"]), "test": (".[test]", ["pytest"])}


def install(task: str, requirement: str) -> None:
    stamp = ENVIRONMENT / f"{task}.installed"
    wanted = os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()
    if PYTHON.exists() and stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Installing into {ENVIRONMENT} ...", file=sys.stderr)
    # Debian's Python cannot put pip into an environment, so the outer pip does the work.
    outer_pip = find_spec("pip") is not None
    if not PYTHON.exists():
        venv.create(ENVIRONMENT, clear=True, symlinks=os.name != "nt", with_pip=not outer_pip)
    pip = [sys.executable, "-m", "pip", "--python", PYTHON] if outer_pip else [PYTHON, "-m", "pip"]
    options = ["--quiet", "--disable-pip-version-check", "--no-user", "--editable"]
    if subprocess.call([*pip, "install", *options, requirement], cwd=ROOT):
        sys.exit("The installation failed; see above. It needs Python 3.11+ and pip 22.3+.")
    stamp.write_bytes(wanted)


def node_version() -> list[int]:
    if not shutil.which("node"):
        return []
    version = subprocess.check_output(["node", "--version"], text=True)
    return [int(number) for number in version.lstrip("v").split(".")[:2]]


def install_clients() -> int:
    """With a Node of their own, if this machine's is too old for pi."""
    CLIENTS.mkdir(parents=True, exist_ok=True)
    os.environ["PATH"] = os.pathsep.join([str(CLIENTS / "node" / "bin"), *os.get_exec_path()])
    if node_version() < OLDEST_NODE:
        if not shutil.which("micromamba"):
            sys.exit("The clients need Node 22.19 or newer. Install it, or micromamba to fetch it.")
        options = ["--quiet", "--yes", "--override-channels", "--channel", "conda-forge"]
        subprocess.check_call(
            ["micromamba", "create", *options, "-p", CLIENTS / "node", CONDA_NODE]
        )
    shutil.copy(ROOT / "tests" / "rig" / "package.json", CLIENTS)
    options = ["--no-audit", "--no-fund", "--no-package-lock", "--ignore-scripts"]
    subprocess.check_call([str(shutil.which("npm")), "install", *options], cwd=CLIENTS)
    # The one install script that is needed: it picks OpenCode's build for this processor.
    return subprocess.call(["node", "node_modules/opencode-ai/postinstall.mjs"], cwd=CLIENTS)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", choices=[*TASKS, "clients"])
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="for the demo or for pytest")
    args = parser.parse_args()
    if args.task == "clients":
        return install_clients()
    requirement, module = TASKS[args.task]
    install(args.task, requirement)
    os.environ["PATH"] = os.pathsep.join([str(PROGRAMS), *os.get_exec_path()])
    return subprocess.call([PYTHON, "-m", *module, *args.arguments], cwd=ROOT)


if __name__ == "__main__":
    sys.exit(main())
