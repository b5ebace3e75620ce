"""The commands. Each is imported only when it runs.

A command is the module of its name, or a class in a module that related commands share. It has
`run(args) -> Exit` and perhaps `add_arguments(parser)`. Its docstring opens its `--help`.
"""

from importlib import import_module
from typing import Any

COMMANDS = {
    "compact": "fold a message list, a request body or a Claude Code transcript",
    "preview": "show what would be kept, folded and dropped, here or as a page",
    "recall": "print an original by its id, or search the archive",
    "search": "find words in all of your conversations, in every agent",
    "list": "show recent conversations and what compaction would free (the default)",
    "replay": "measure how much of what was needed later each judge keeps",
    "savings": "simulate what each pace would have done to your bill",
    "tune": "fit a judge to your own conversations, and save it as a profile",
    "archive": "show, clean or forget what is archived",
    "settings": "show the settings in effect, and where each comes from",
    "serve": "compact and recall over HTTP",
    "proxy": "compact for any client that can change its base URL",
    "mcp": "offer recall to an MCP client",
    "install": "set up Claude Code, or another agent, to compact through jevfold",
    "uninstall": "remove jevfold from an agent, and keep the archive",
    "doctor": "check what is installed, and show the last compactions",
    "hook": "answer the plugin (it starts this by itself)",
    "demo": "compact a bundled conversation, and recall something from it",
}
_SHARED_MODULES = dict.fromkeys(("install", "uninstall", "doctor", "hook"), "plugin")


def load_command(name: str) -> Any:
    module = import_module(f"{__name__}.{_SHARED_MODULES.get(name, name)}")
    return getattr(module, name.title()) if name in _SHARED_MODULES else module
