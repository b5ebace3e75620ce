"""Tell which of a host's texts a later one makes needless."""

import re

# Each of these reports one event, or adds to what an earlier one listed. A later one is no update.
_EVENT = re.compile(
    r"<(?:task-notification|teammate-message|subagent_notification|local-command|command-|bash-"
    r"|user_shell_command|returncode|turn_aborted)|\[Request interrupted"
    r"|(?:file|directory|queued_command|hook_additional_context|\w+_(?:delta|listing)):\n"
    r"|Called the \w+ tool|Result of calling|The following|This session is being continued"
)
_WRAPPER = re.compile(r"\s*(?:<system-reminder>\s*)?")
_SUMMARY = "This session is being continued from a previous"
_NUMBER = re.compile(r"\d+")
_SUBJECT_CHARS = 60
_SKILL = re.compile(r"Base directory for this skill:|<skill>|.{0,2000}?skills? were invoked", re.S)
_PROJECT_RULES = re.compile(
    r"# AGENTS\.md instructions|<user_instructions>"
    # A heading must announce them. Many other notices mention CLAUDE.md in passing.
    r"|<system-reminder>\s*(?:(?:nested_memory|instructions):\n|Instructions from: )"
    r"|<system-reminder>(?:.{0,2000}?\n)?(?:Contents of [^\n]{1,500}\.md\b|# claudeMd)",
    re.S,
)


def subject_of(notice: str) -> str:
    """Equal for a notice and the later ones that replace it, such as two lists of diagnostics."""
    start = found.end() if (found := _WRAPPER.match(notice)) else 0
    if _EVENT.match(notice, start):
        return notice
    return without_numbers(notice[start : start + _SUBJECT_CHARS].partition("\n")[0])


def without_numbers(text: str) -> str:
    return _NUMBER.sub("0", text)


def is_summary(notice: str) -> bool:
    """A host's own summary of what came before. It stands in for the opening task."""
    return notice.lstrip().startswith(_SUMMARY)


def is_project_rules(instructions: str) -> bool:
    """They hold for the whole conversation, while a skill or a command is for one task."""
    text = instructions.lstrip()
    return not _SKILL.match(text) and _PROJECT_RULES.match(text) is not None
