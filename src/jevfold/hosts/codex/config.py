"""Our entries in Codex's `config.toml`. Everything else in the file stays as it was written."""

import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from difflib import SequenceMatcher
from itertools import dropwhile
from typing import Any

import tomlkit
from tomlkit.exceptions import TOMLKitError
from tomlkit.items import Comment

from jevfold import files
from jevfold.errors import JevfoldError
from jevfold.hosts.codex.hook import MATCHERS
from jevfold.hosts.codex.process import PATIENCE_SECONDS, command_for
from jevfold.settings.home import codex_folder

Key = Sequence[str]

SERVER = ("mcp_servers", "jevfold")
HOOK_MODULE = command_for("hook")[-1]
_TRUST = ("hooks", "state")
_COMMENT_OR_BLANK = re.compile(r"\s*(#|$)")
_BOM = "\ufeff"
# Codex gives an MCP server only the variables that it is told to. These lead to the archive.
_PASSED_ON = ["JEVFOLD_HOME", "JEVFOLD_ARCHIVE_PATH", "XDG_CONFIG_HOME", "XDG_DATA_HOME"]
_PASSED_ON += [
    f"PG{name}"
    for names in (
        "HOST HOSTADDR PORT DATABASE USER PASSWORD PASSFILE SERVICE SERVICEFILE OPTIONS",
        "SSLMODE SSLCERT SSLKEY SSLROOTCERT SSLCRL CHANNELBINDING",
    )
    for name in names.split()
]


class Config:
    """Each change is made to the text and to the plain values, which must then agree.

    tomlkit can lose or misplace a change where a table is written in several places.
    """

    def __init__(self) -> None:
        self.path = codex_folder() / "config.toml"
        try:
            self._as_read = self.path.read_bytes().decode() if self.path.exists() else ""
            self._text = self._as_read.removeprefix(_BOM).replace("\r\n", "\n")
            self._values = tomlkit.parse(self._text).unwrap()
        except (OSError, UnicodeError, TOMLKitError) as error:
            raise JevfoldError(f"cannot read {self.path}: {error}") from error

    def save(self) -> None:
        text = self._text.rstrip("\n") + "\n"
        text = text.replace("\n", "\r\n") if "\r\n" in self._as_read else text
        text = _BOM * self._as_read.startswith(_BOM) + text
        self.path.parent.mkdir(parents=True, exist_ok=True)
        files.write(self.path, text.encode(), private=False)

    def get(self, *key: str) -> Any:
        value: Any = self._values
        for name in key:
            value = value.get(name) if isinstance(value, dict) else None
        return value

    def set(self, key: Key, value: object) -> None:
        """None removes the key, and the tables that then hold nothing, not even a comment."""
        if self.get(*key) == value:
            return
        *parents, name = key
        if value is None and parents and self._holds_one_key_only(parents):
            self.set(parents, None)
            return
        if value is not None and parents and self.get(*parents) is None:
            self.set(parents, {name: value})
            return
        with self._editing() as document:
            tables = _written(document, parents)
            holders = [self.get(*parents), *([t for t in tables if name in t] or tables[-1:])]
            for table in holders:
                if value is None:
                    del table[name]
                else:
                    table[name] = value

    def _holds_one_key_only(self, key: Key) -> bool:
        tables = _written(tomlkit.parse(self._text), key)
        items = (item for table in tables for _, item in table.value.body)
        has_comment = any(t.trivia.comment for t in tables) or Comment in map(type, items)
        return len(self.get(*key)) == 1 and not has_comment

    @contextmanager
    def _editing(self) -> Iterator[Any]:
        document = tomlkit.parse(self._text)
        with suppress(TOMLKitError, ValueError):
            yield document
            self._text = _with_comments_of(self._text, document.as_string())
            if tomlkit.parse(self._text).unwrap() == self._values:
                return
        raise JevfoldError(
            f"cannot edit {self.path} safely; write its hooks and mcp_servers as [tables]"
        )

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
        hook: dict[str, Any] = {"type": "command", "command": join(command_for("hook"))}
        hook["timeout"] = 3 * PATIENCE_SECONDS
        for event, matcher in MATCHERS.items():
            group = ({"matcher": matcher} if matcher else {}) | {"hooks": [hook]}
            groups, at = self.get("hooks", event), self._place_of_hook(event)
            if groups is None:
                self.set(("hooks", event), [group])
                continue
            with self._editing() as document:
                if at is None:
                    _written(document, ("hooks", event))[-1].append(group)
                    groups.append(group)
                elif groups[at] != groups[at] | group:
                    stretch, number = _place(document, event, at)
                    stretch[number].update(group)
                    groups[at].update(group)

    def trust(self, key: str, digest: str) -> None:
        self.set((*_TRUST, key, "trusted_hash"), digest)

    def remove_hooks(self) -> None:
        for event in MATCHERS:
            if (at := self._place_of_hook(event)) is not None:
                self._forget_trust(event, at)
                self._remove_hook(event, at)

    def _remove_hook(self, event: str, at: int) -> None:
        if len(self.get("hooks", event)) == 1:
            self.set(("hooks", event), None)
            return
        with self._editing() as document:
            stretch, number = _place(document, event, at)
            del stretch[number], self.get("hooks", event)[at]
            for table in _written(document, ["hooks"]):
                if table.get(event) == []:
                    del table[event]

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
                    moved[f"{file}:{name}:{int(group) - 1}:{hook}"] = trust
        for key, trust in moved.items():
            self.set((*_TRUST, key), trust)


def _with_comments_of(old: str, new: str) -> str:
    """tomlkit removes a table together with the comments that stand above the next one."""
    if new.count("#") >= old.count("#"):
        return new
    before, after = old.split("\n"), new.split("\n")
    lines: list[str] = []
    for tag, start, end, first, last in SequenceMatcher(None, before, after, False).get_opcodes():
        gone = [] if tag == "equal" else before[start:end]
        lines += after[first:last]
        lines += dropwhile(lambda line: not line.strip(), filter(_COMMENT_OR_BLANK.match, gone))
    return "\n".join(lines)


def _written(document: Any, key: Key) -> list[Any]:
    """Each place where a table or a list is written. For several, indexing gives only a copy."""
    parts = [document]
    for name in key:
        bodies = (part.body if part is document else part.value.body for part in parts)
        parts = [item for body in bodies for own, item in body if own and own.key == name]
    return parts


def _place(document: Any, event: str, at: int) -> tuple[Any, int]:
    stretches = _written(document, ("hooks", event))
    return [(stretch, number) for stretch in stretches for number in range(len(stretch))][at]
