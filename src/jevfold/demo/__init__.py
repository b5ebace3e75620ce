"""A made-up conversation, in which an agent hunts a billing bug."""

from jevfold.demo.story import QUESTION, RULE, conversation

__all__ = ["QUESTION", "RULE", "conversation"]
