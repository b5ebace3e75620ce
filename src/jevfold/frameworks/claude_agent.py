"""`query(prompt=prompt, options=with_jevfold(ClaudeAgentOptions(...)))`"""

import sys
from dataclasses import replace

from claude_agent_sdk import ClaudeAgentOptions, SdkPluginConfig

from jevfold.hosts.claude_code import BUNDLE

PLUGIN_PATH = BUNDLE
"""The plugin's folder. It runs the interpreter that JEVFOLD_PYTHON names."""


def with_jevfold(options: ClaudeAgentOptions | None = None) -> ClaudeAgentOptions:
    """A copy of the options that loads the plugin, run by this interpreter."""
    options = options or ClaudeAgentOptions()
    plugin = SdkPluginConfig(type="local", path=str(PLUGIN_PATH))
    plugins = options.plugins if plugin in options.plugins else [*options.plugins, plugin]
    return replace(options, plugins=plugins, env={"JEVFOLD_PYTHON": sys.executable, **options.env})
