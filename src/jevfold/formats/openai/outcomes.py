"""OpenAI's results have no flag for failure, so it is read from the text that agents put first.

A fold may leave that text out. It then ends with a note, which stands in for the flag.
"""

import re
from collections.abc import Sequence

from jevfold.core.markers import OPENING

FAILED = "\n[jevfold: this call failed]"

_HEAD_CHARS = 4000
_STATUS = re.compile(
    r"(?:Command: (?s:.*?)\n(?=Chunk ID: |Wall time: ))?(?:Chunk ID: \w+\n)?(?:Wall time: .*\n)?"
    r"(?:Process exited with code |Exit code:? |<returncode>)(-?\d+)"
)
_STATUS_IN_JSON = re.compile(r'"(?:exit_code|returncode)": ?(-?\d+)[^{]{0,80}\Z')
_COMPLAINT = re.compile(
    r"(?:Error|ERROR|Exception)(?::| executing| running| invoking)"
    r"|An error occurred while|<exception>|Script failed|aborted\b"
    r"|(?:apply_patch verification|exec_command|write_stdin) failed|failed to parse function arg"
)


def reports_failure(texts: Sequence[str]) -> bool:
    if any(text.endswith(FAILED) for text in texts):
        return True
    first = texts[0] if texts else ""
    if first.startswith("{"):
        status = _STATUS_IN_JSON.search(first[-200:])
    else:
        status = _STATUS.match(first, 0, _HEAD_CHARS)
    return status[1] != "0" if status else _COMPLAINT.match(first) is not None


def with_failure(_: object, text: str) -> str:
    return text + FAILED if text.startswith(OPENING) else text


def without_failure(text: str) -> str:
    return text.removesuffix(FAILED) if text.startswith(OPENING) else text
