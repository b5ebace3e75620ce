"""The names of repairs that several readers make, and the notes that fill the gaps."""

NO_RESULT = "[jevfold: the transcript holds no result for this call.]"
NO_MESSAGE = "[jevfold: this call failed without a message.]"
NO_OPENING = "[jevfold: the transcript begins here.]"

UNANSWERED = "calls without a result, answered with a note"
ORPHANS = "results without a call, left out"
TRAILING_THINKING = "thinking that no answer follows, left out"
ASSISTANT_FIRST = "conversations that open with the assistant, given a first turn"
