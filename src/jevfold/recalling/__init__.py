"""Getting back what was folded: exactly by id, or by words."""

from jevfold.recalling.hits import Excerpt, Hit, find, label
from jevfold.recalling.lookup import original_named, recall
from jevfold.recalling.tool import (
    TOOL_DESCRIPTION,
    TOOL_NAME,
    TOOL_SCHEMA,
    recall_media,
    recall_page,
)

__all__ = [
    "TOOL_DESCRIPTION",
    "TOOL_NAME",
    "TOOL_SCHEMA",
    "Excerpt",
    "Hit",
    "find",
    "label",
    "original_named",
    "recall",
    "recall_media",
    "recall_page",
]
