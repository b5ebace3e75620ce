"""OpenAI's two formats: Chat Completions messages, and Responses items."""

from jevfold.formats.openai.chat import ChatView
from jevfold.formats.openai.responses import ResponsesView

__all__ = ["ChatView", "ResponsesView"]
