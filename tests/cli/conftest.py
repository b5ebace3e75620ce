import json
from typing import NamedTuple

import pytest

from jevfold import cli, demo


class Outcome(NamedTuple):
    code: int
    out: bytes
    err: str

    def json(self):
        return json.loads(self.out)


@pytest.fixture
def jevfold(capsysbinary, tmp_path, monkeypatch):
    """Run the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def jevfold(*arguments):
        code = cli.run([str(argument) for argument in arguments])
        out, err = capsysbinary.readouterr()
        return Outcome(code, out, err.decode())

    return jevfold


@pytest.fixture
def chat(tmp_path):
    path = tmp_path / "chat.json"
    path.write_text(json.dumps(demo.conversation()), encoding="utf-8")
    return path
