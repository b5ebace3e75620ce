"""Work that goes on after its call has returned, and commits."""

import re

_HEAD_CHARS = 600
# Each choice opens with a letter, which lets the search skip ahead.
_STARTED = re.compile(
    r"(?:background[^\n]{0,60}?\b(?:with |[Tt]ask |\()?(?:ID|id|PID):? "
    r"|Async agent launched[^\0]{0,400}?agentId: |Monitor started \(task "
    r"|Process running with (?:session|cell) ID |Script running with (?:session|cell) ID )"
    r"(\w[\w-]*)"
)
ENDED_NOTICE = re.compile(rb"<task[-_]id>([\w-]+)</task[-_]id>[^\0]{0,600}?<status>(?!running)")
"""A host's word that a job has ended. The group is the job's id."""
_STOPS = re.compile(r"stop|kill|cancel|close", re.IGNORECASE)
_EXITED = re.compile(r"Process exited|Script completed|<status>(?!running)|<exit_code>")
_COMMITS = re.compile(r"\bgit (?:-C \S+ )?commit\b")
_COMMIT_LINE = re.compile(r"^\[\S+(?: \(root-commit\)| HEAD)? ([0-9a-f]{7,})\] (.*)", re.MULTILINE)
_MESSAGE = re.compile(r"""(?:-[a-z]*m|-F -) *["']?(?:\$\(cat )?(?:<<.*\n\s*)?([^\n"']+)""")
_SUBJECT_CHARS = 72


def job_started(result: str) -> str | None:
    """The id of the background command or agent that this result announces."""
    found = _STARTED.search(result, 0, _HEAD_CHARS)
    return found[1] if found else None


def ends_job(tool: str, result: str) -> bool:
    """Whether a call that names a job has stopped it, or found it finished."""
    return bool(_STOPS.search(tool) or _EXITED.search(result, 0, _HEAD_CHARS))


def commit_made(script: str, output: str) -> str | None:
    """The hash and subject of a commit. A quiet one has only the subject that the script gave."""
    command = _COMMITS.search(script) if "commit" in script else None
    if command is None:
        return None
    if found := _COMMIT_LINE.search(output):
        return f"{found[1]} {found[2][:_SUBJECT_CHARS]}".strip()
    is_quiet = re.match(r"[^\n;&|]*? (?:-q|--quiet)", script[command.end() :][:_HEAD_CHARS])
    message = _MESSAGE.search(script, command.end()) if is_quiet else None
    return message[1][:_SUBJECT_CHARS] if message else None
