"""Our entries in Codex's `config.toml`. Everything else in the file stays as it was written."""

import os
import shlex
import subprocess
import tomllib
from collections.abc import Mapping, MutableMapping, Sequence
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError

from jevfold import files
from jevfold.errors import JevfoldError
from jevfold.hosts.codex.hook import MATCHERS
from jevfold.hosts.codex.process import PATIENCE_SECONDS, command_for
from jevfold.settings.home import codex_folder

Table = MutableMapping[str, Any]
Key = Sequence[str]

SERVER = ("mcp_servers", "jevfold")
HOOK_MODULE = command_for("hook")[-1]
_TRUST = ("hooks", "state")
_BOM = "\ufeff"
# Codex gives an MCP server only the variables that it is told to. These say where the archive is.
_PASSED_ON = ["JEVFOLD_HOME", "JEVFOLD_ARCHIVE_PATH", "XDG_CONFIG_HOME", "XDG_DATA_HOME"]


class Config:
    def __init__(self) -> None:
        self.path = codex_folder() / "config.toml"
        try:
            self._text = self.path.read_bytes().decode() if self.path.exists() else ""
            self._root = tomlkit.parse(self._text.removeprefix(_BOM).replace("\r\n", "\n"))
        except (OSError, UnicodeError, TOMLKitError) as error:
            raise JevfoldError(f"cannot read {self.path}: {error}") from error

    def save(self) -> None:
        text = self._root.as_string().rstrip("\n") + "\n"
        try:
            is_faithful = tomllib.loads(text) == self._root.unwrap()
        except tomllib.TOMLDecodeError:
            is_faithful = False
        if not is_faithful:
            raise JevfoldError(
                f"cannot edit {self.path} safely; write its hooks and mcp_servers as [tables]"
            )
        text = text.replace("\n", "\r\n") if "\r\n" in self._text else text
        self.path.parent.mkdir(parents=True, exist_ok=True)
        files.write(self.path, (_BOM * self._text.startswith(_BOM) + text).encode(), private=False)

    def get(self, *key: str) -> Any:
        value: Any = self._root
        for name in key:
            value = value.get(name) if isinstance(value, Mapping) else None
        return value

    def set(self, key: Key, value: object) -> None:
        """None removes the key, and the tables that are then empty."""
        *parents, name = key
        if value is None:
            if self.get(*key) is not None:
                del self.get(*parents)[name]
                if parents and not self.get(*parents):
                    self.set(parents, None)
            return
        table: Table = self._root
        for parent in parents:
            table = table.setdefault(parent, {})
        if table.get(name) != value:
            table[name] = value

    def add_server(self) -> None:
        program, *arguments = command_for("recall")
        own = {
            "command": program,
            "args": arguments,
            "env_vars": _PASSED_ON,
            # Or the model would have to search for the tool, or call it from JavaScript.
            "omit_tools_from": ["deferred", "code_mode"],
            # Or a first request could lack the tool. And if this Python is ever removed, Codex
            # says so, where it would otherwise wait for a proxy that no hook can start.
            "required": True,
            "startup_timeout_sec": 2 * PATIENCE_SECONDS,
        }
        for name, value in own.items():
            self.set((*SERVER, name), value)

    def add_hooks(self) -> None:
        """After the user's own, because Codex remembers its trust in a hook by its place."""
        join = subprocess.list2cmdline if os.name == "nt" else shlex.join
        hook = tomlkit.inline_table()
        hook.update(type="command", command=join(command_for("hook")), timeout=3 * PATIENCE_SECONDS)
        for event, matcher in MATCHERS.items():
            hooks = tomlkit.array()
            hooks.append(hook.copy())
            group = ({"matcher": matcher} if matcher else {}) | {"hooks": hooks}
            if (at := self._place_of_hook(event)) is not None:
                self.get("hooks", event)[at].update(group)
            elif stretches := self._stretches(event):
                stretches[-1].append(group)
            else:
                self.set(("hooks", event), [group])

    def trust(self, key: str, digest: str) -> None:
        self.set((*_TRUST, key, "trusted_hash"), digest)

    def remove_hooks(self) -> None:
        for event in MATCHERS:
            if (at := self._place_of_hook(event)) is not None:
                self._forget_trust(event, at)
                places = [(part, n) for part in self._stretches(event) for n in range(len(part))]
                stretch, number = places[at]
                del stretch[number]
                if not self.get("hooks", event):
                    self.set(("hooks", event), None)

    def _stretches(self, event: str) -> list[Any]:
        """An event's hooks may stand in several places, and `get` then gives only a copy."""
        parts: list[Any] = [part for key, part in self._root.body if key and key.key == "hooks"]
        return [part[event] for part in parts if event in part]

    def _place_of_hook(self, event: str) -> int | None:
        groups = enumerate(self.get("hooks", event) or ())
        return next((at for at, group in groups if HOOK_MODULE in str(group.get("hooks"))), None)

    def _forget_trust(self, event: str, ours: int) -> None:
        """Hooks that were added after ours move up, and their trust has to move with them."""
        moved = {}
        for key, trust in list((self.get(*_TRUST) or {}).items()):
            file, name, group, hook = ("", "", "", "", *key.rsplit(":", 3))[-4:]
            is_here = os.path.realpath(file) == os.path.realpath(self.path)
            if is_here and name.replace("_", "") == event.lower() and int(group) >= ours:
                self.set((*_TRUST, key), None)
                if int(group) > ours:
                    moved[f"{file}:{name}:{int(group) - 1}:{hook}"] = trust.unwrap()
        for key, trust in moved.items():
            self.set((*_TRUST, key), trust)
