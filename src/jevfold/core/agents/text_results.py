"""Find tool output that an agent sends as text in the user's role, as Cline and SWE-agent do.

When in doubt, a text is a person's: the opening task and short texts always are.
"""

import re
from collections.abc import Iterator, Sequence

from jevfold.core.agents.results import holds_users_words
from jevfold.core.agents.tools import ToolKind
from jevfold.core.view import Call

_LABELLED = re.compile(r"\[(\w+)(?: (?:for|to) '(.{0,500}?)'[^\n]{0,500})?\] Result:")
_TAGGED = re.compile(
    r"EXECUTION RESULT of \[\w+\]:"
    r"|<(?:tool_response|tool_results?|function_results|observation|returncode)[ >]"
)
_OBSERVATION = ("OBSERVATION:", "Observation:")
_WORDS_INSIDE = re.compile(r"<(?:feedback|user_message|answer|user_response)>")
_ENDS_IN_ACTION = re.compile(r"(?:```|</\w+>)\s*\Z")
_SHELL_PROMPT = re.compile(r"\n\S{0,80}\$ ?\Z")
_SHORTEST_CHARS = 300
_FEWEST_ACTIONS, _SHARE_OF_ACTIONS = 5, 0.8


def results_among(turns: Sequence[tuple[str, Sequence[str]]]) -> Iterator[tuple[int, int, Call]]:
    """Each turn is the assistant's last text and the user's texts after it.

    Yields the turn and the place of each result, and the call as far as the text names it.
    """
    actions = sum(_ENDS_IN_ACTION.search(said[-100:]) is not None for said, _ in turns)
    # A person also answers a block of code, but not in nearly every turn with a shell's prompt.
    is_protocol = actions >= max(_FEWEST_ACTIONS, _SHARE_OF_ACTIONS * len(turns))
    observations = sum(bool(texts) and texts[0].startswith(_OBSERVATION) for _, texts in turns)
    observes = observations >= max(_FEWEST_ACTIONS, len(turns) / 2)
    for number, (_, texts) in enumerate(turns):
        label = None
        for place, text in enumerate(texts):
            named, label = _LABELLED.match(text) or label, _LABELLED.fullmatch(text.strip())
            prompts = is_protocol and _SHELL_PROMPT.search(text[-100:])
            is_result = (
                named
                or prompts
                or _TAGGED.match(text)
                or (observes and text.startswith(_OBSERVATION))
            )
            if is_result and len(text) >= _SHORTEST_CHARS and not _has_words(text, named):
                arguments = {"path": named[2]} if named and named[2] else {}
                yield number, place, Call(0, "", named[1] if named else "output", arguments)


def _has_words(text: str, label: re.Match[str] | None) -> bool:
    is_question = bool(label and re.search("ask|question|completion|respon", label[1]))
    return (
        is_question
        or bool(_WORDS_INSIDE.search(text))
        or holds_users_words(ToolKind.OTHER, False, text)
    )
