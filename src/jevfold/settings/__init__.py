"""One typed schema, and the one way to read it from files, the environment, options and flags."""

from jevfold.settings.loading import assignments_layer, load, override, plugin_layer, settings_for
from jevfold.settings.profiles import save_profile
from jevfold.settings.schema import Layer, Settings

__all__ = [
    "Layer",
    "Settings",
    "assignments_layer",
    "load",
    "override",
    "plugin_layer",
    "save_profile",
    "settings_for",
]
