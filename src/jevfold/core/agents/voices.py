"""Tell what a person typed from what a host wrote in the user's role."""

import re

from jevfold.core.agents.notices import is_project_rules
from jevfold.core.markers import OPENING
from jevfold.core.view import Voice

TYPED_MID_TURN = re.compile(r"The user sent (?:a new|the following) message")
_SKILL_OR_PLAN = re.compile(
    r"Base directory for this skill:|<skill>"
    r"|<system-reminder>.{0,2000}?(?:skills? were invoked|plan file)",
    re.DOTALL,
)
_HOST_TAG = re.compile(
    r"<(?:system-reminder|task-notification|teammate-message|local-command-\w+|command-name"
    r"|command-message|bash-stdout|bash-stderr|ide_\w+|environment_(?:context|details)"
    r"|codex_internal_context|goal_context"
    r"|subagent_notification|turn_aborted|user_shell_command|returncode|skill)[ >]"
)
_HOST_PROSE = (
    "This session is being continued from a previous",
    "[Request interrupted by user",
    "jevfold found these",
)
_TOOL_LOADED = "Tool loaded."
_COMMAND_WITH_WORDS = re.compile(r"<command-args>\s*[^<\s]")


def voice_of_user_text(text: str) -> Voice:
    """Unless a text is plainly the host's from end to end, a person typed it."""
    text = text.strip()
    if text.startswith("<system-reminder>") and TYPED_MID_TURN.search(text, 0, 200):
        return Voice.TYPED
    if _HOST_TAG.match(text):
        if text.startswith("<system-reminder>") and not text.endswith("</system-reminder>"):
            return Voice.TYPED
        if text.startswith("<command-") and _COMMAND_WITH_WORDS.search(text):
            return Voice.HOST if "<command-name>/compact<" in text else Voice.TYPED
        return Voice.INSTRUCTIONS if _are_instructions(text) else Voice.HOST
    if (
        text == _TOOL_LOADED
        or text.startswith(_HOST_PROSE)
        or (text.startswith(OPENING) and _is_one_note(text))
    ):
        return Voice.HOST
    return Voice.INSTRUCTIONS if _are_instructions(text) else Voice.TYPED


def _is_one_note(text: str) -> bool:
    return text.endswith("]") and "\n" not in text


def _are_instructions(text: str) -> bool:
    return _SKILL_OR_PLAN.match(text) is not None or is_project_rules(text)
