"""The settings in force for one of the shim's requests."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from jevfold.errors import UsageError
from jevfold.settings import Settings, load, plugin_layer


class InForce(NamedTuple):
    settings: Settings
    warning: str = ""


def in_force(request: Mapping[str, Any]) -> InForce:
    """The environment and the options are the user's own: the shim keeps a project's out.

    A project's file that cannot be used is left out, so that it cannot force a summary.
    """
    options = plugin_layer(request["options"])
    try:
        return InForce(load(options, project=request["project"]))
    except UsageError as error:
        return InForce(load(options, project=None), f"The project's settings are ignored. {error}")
