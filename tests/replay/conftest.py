from cli.conftest import jevfold  # noqa: F401
