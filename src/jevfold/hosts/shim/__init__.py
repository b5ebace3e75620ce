"""What the plugins of pi and OpenCode share: the JavaScript beside this file, and its installer.

Both agents load whatever they find in a folder, so installing edits none of their settings.
"""

import json
import shutil
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from jevfold.errors import JevfoldError
from jevfold.hosts.installing import Check, check, check_interpreter, check_version, json_in
from jevfold.recalling.tool import TOOL_DESCRIPTION, TOOL_NAME, TOOL_SCHEMA

_HERE = Path(__file__).parent
_BINDING, _LOG = "binding.json", "log.json"


@dataclass(frozen=True)
class Shim:
    """The functions of an `Installation`, for the `index.js` in the package of this agent."""

    agent: str
    title: str
    find_client: Callable[[], str]
    oldest_client: str
    update_command: str
    plugins_folder: Callable[[], Path]
    loaders: Mapping[str, str] = field(default_factory=dict)
    """Files for that folder itself, if the agent does not look inside ours."""

    def install(self) -> list[str]:
        self._check_client()
        tool = {"name": TOOL_NAME, "description": TOOL_DESCRIPTION, "parameters": TOOL_SCHEMA}
        binding = {"python": check_interpreter(sys.executable), "host": self.agent, "recall": tool}
        files = {self._folder / _BINDING: json.dumps(binding).encode(), **self._scripts()}
        self._folder.mkdir(parents=True, exist_ok=True)
        for path, data in files.items():
            path.write_bytes(data)
        return [
            f"jevfold is installed in {self._folder}, and runs {sys.executable}.",
            f"Restart {self.title}: /compact and auto-compaction then go through jevfold.",
        ]

    def uninstall(self) -> bool:
        was_there = self.is_installed()
        for name in self.loaders:
            (self.plugins_folder() / name).unlink(missing_ok=True)
        if self._folder.exists():
            shutil.rmtree(self._folder)
        return was_there

    def is_installed(self) -> bool:
        return any(path.exists() for path in self._scripts())

    def checks(self) -> Iterator[Check]:
        yield check("client", self._check_client)
        yield (plugin := check("plugin", self._check_files))
        if plugin.ok:
            python = json_in(self._folder / _BINDING)["python"]
            yield check("interpreter", lambda: check_interpreter(python))

    def recent_compactions(self) -> list[dict[str, Any]]:
        """The shim keeps this log, so it also has the times when Python did not start."""
        return json_in(self._folder / _LOG) or []

    @property
    def _folder(self) -> Path:
        return self.plugins_folder() / "jevfold"

    def _scripts(self) -> dict[Path, bytes]:
        """In the order to write them: what the agent loads comes last."""
        sources = [*_HERE.glob("*.js"), _HERE.parent / self.agent / "index.js"]
        loaders = {self.plugins_folder() / n: text.encode() for n, text in self.loaders.items()}
        return {self._folder / source.name: source.read_bytes() for source in sources} | loaders

    def _check_client(self) -> str:
        return check_version(self.find_client(), self.oldest_client, self.update_command)

    def _check_files(self) -> str:
        advice = f"run `jevfold install {self.agent}`"
        if not self.is_installed():
            raise JevfoldError(f"not installed; {advice}")
        is_same = all(p.is_file() and p.read_bytes() == data for p, data in self._scripts().items())
        if not (is_same and json_in(self._folder / _BINDING)):
            raise JevfoldError(f"{self._folder} differs from this version's; {advice}")
        return f"in {self._folder}"
