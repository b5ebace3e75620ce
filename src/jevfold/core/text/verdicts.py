"""Find the lines of a command's output that say how it went."""

import re
from itertools import filterfalse

_TAIL_CHARS = 4000
_TAIL_LINES = 30
_MOST_LINES = 2
_LINE_CHARS = 160
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_PADDING = re.compile(r"^[=\-*_\s]{4,}|[=\-*_\s]{4,}$")
# The most telling kind first. Only the first kind that is found is shown.
# They are matched at the start of a line, which is several times faster than searching it.
_KINDS = [
    re.compile(pattern)
    for pattern in (
        r"\[\S+(?: \(root-commit\))? [0-9a-f]{7,}\] |https://\S+/(?:pull|issues)/\d+$",
        r".{0,60}?\b\d+ (?:pass(?:ed|ing)?|fail(?:ed|ing|ures?)?)\b|(?:\[\w+\] )?Tests run: \d"
        r"|(?:OK|FAILED)(?: \(\w+=\d.*)?$|Ran \d+ tests?\b|# (?:pass|fail) \d",
        r"(?:\[\w+\] )?(?:\*\* )?(?:BUILD|Build) [A-Za-z]+|.{0,40}?\b\d+ (?:errors?|problems?"
        r"|issues?|warnings?)\b|Success: |All .{0,20}passed|Finished |.*\b[Bb]uilt in \d"
        r"|.*[Cc]ompiled successfully|FAIL\b|ok +\t|\S+\.\.\S+ +\S+ -> |\* \[new \w+\]",
        r"(?:[\w.]*(?:Error|Exception)|error(?:\[\w+\])?|ERROR|fatal|panic): |.*\berror TS\d",
    )
]
_FAULT = re.compile(
    r"^(?:--- )?FAIL|^\S+\.\w+(?::\d+:|\(\d+,)|\b[1-9]\d* (?:fail|error|problem|issue)"
    r"|(?:Error|Exception|[Ee]rror(?:\[\w+\])?|ERROR|fatal|panic)(?::| TS)|not found|No such|denied"
)
_NOISE = re.compile(
    r"npm (?:notice|warn)|Shell cwd was reset|Exit code \d|</?[\w-]+>$|[^\w]*$|Wall time|Chunk ID"
)


def verdict_of(output: str, failed: bool) -> list[str]:
    """At most two lines, such as `322 passed in 4.1s`, without colours and cut to a short width."""
    lines = _COLOUR.sub("", output[-_TAIL_CHARS:]).splitlines()
    lines = lines[len(output) > _TAIL_CHARS :]  # the first may have lost its beginning
    lines = [line.strip()[: _LINE_CHARS * 2] for line in lines]
    tail = list(filterfalse(_NOISE.match, lines))[-_TAIL_LINES:]
    telling = [_PADDING.sub("", line) for line in tail]
    if failed:  # the first complaint is the likeliest cause, and the last sums up
        head = _COLOUR.sub("", output[:_TAIL_CHARS]).splitlines()
        faults = [
            line.strip() for line in (*head, *lines) if _FAULT.search(line[:_LINE_CHARS].strip())
        ]
        return [_cut(line) for line in dict.fromkeys(faults[:1] + faults[-1:] or telling[-1:])]
    for kind in _KINDS:
        if found := [line for line in telling if kind.match(line)]:
            return [_cut(line) for line in dict.fromkeys(found[-_MOST_LINES:])]
    return []


def _cut(line: str) -> str:
    return line if len(line) <= _LINE_CHARS else line[:_LINE_CHARS] + "…"
