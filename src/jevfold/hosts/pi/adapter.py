"""Read the extension's requests for the worker."""

from collections.abc import Iterator

from jevfold.core.providers import provider_of
from jevfold.core.view import Part, View
from jevfold.hosts import worker
from jevfold.hosts.claude_code import adapter as anthropic
from jevfold.hosts.pi import messages
from jevfold.hosts.worker import Answer, Fields
from jevfold.session import Usage


def history(request: Fields) -> View:
    from jevfold.hosts.pi.view import EntriesView

    is_bound = provider_of(request["model"]).binds_thinking
    return EntriesView(request["entries"], is_bound and request.get("getsNote", False))


def usage(request: Fields) -> Usage:
    return Usage(limit=request["usage"]["limit"], tokens=request["usage"]["tokens"])


def in_view(request: Fields) -> Iterator[Part]:
    sent = messages.read(list(filter(messages.is_sent, request["view"])))
    return anthropic.in_view({"view": [block for message in sent for block in message["content"]]})


class Operations(worker.Operations):
    def op_undo(self) -> Answer:
        """Whether the extension may take back a compaction that `freed` so many tokens."""
        usage = self._usage()
        now = usage.tokens or usage.tokens_left
        size = now + self.request["freed"]
        if size > usage.limit:
            return {"text": f"Not undone: {size:,} tokens would pass the limit of {usage.limit:,}."}
        self._save(self._tally.after_compaction(now, size))
        is_bound = provider_of(self.request["model"]).binds_thinking
        return {
            "isUndone": True,
            "dropsThinking": is_bound and not self.settings.keep_thinking,
            "text": f"The last compaction is undone: about {size:,} tokens are in view.",
        }
