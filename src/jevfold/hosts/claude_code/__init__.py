"""The Claude Code plugin: a JavaScript shim in `bundle`, and its side of the worker."""

from pathlib import Path

BUNDLE = Path(__file__).with_name("bundle")
"""The plugin's folder. Loaded by path, it runs the interpreter that JEVFOLD_PYTHON names."""
