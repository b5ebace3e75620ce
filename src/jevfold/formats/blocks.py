"""Formats whose messages are lists of blocks. Each block is read as Anthropic's, and edited so.

A `Dialect` says how one format spells them. Blocks that no edit touches stay the same objects.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, ClassVar

from jevfold.core.limits import MAX_MESSAGES, check_depth, check_limit
from jevfold.core.promises import Promise, upholds
from jevfold.core.view import Call, Edits
from jevfold.errors import InputError
from jevfold.formats.anthropic import AnthropicView
from jevfold.formats.fields import ORIGIN, Fields, as_mapping, extra_fields, objects_at

Block = dict[str, Any]
_PLACE = "place"


class Dialect:
    """One is made for each history, so it may note how that history spells things."""

    CONTENT: ClassVar[str] = "content"
    ROLES: ClassVar[Mapping[str, str]]
    """Its names for "user", "assistant" and "system". The first for each is the one written."""
    RESULTS_ROLE: ClassVar[str | None] = None
    """Set if results may not share a message with text."""

    def read(self, block: Fields) -> Block | None:
        """As Anthropic's block. None if it is unknown, and so must pass through."""
        raise NotImplementedError

    def write(self, new: Block, old: Fields | None) -> Block:
        """A text, a call or a result. `old` is the block that it is an edit of, if it is one."""
        raise NotImplementedError

    def settled(self, blocks: list[Any]) -> list[Any]:
        """The blocks of an edited reply, with what the provider needs of them as a whole."""
        return blocks

    def is_mark(self, block: Fields) -> bool:
        """Whether it only marks a place for the cache, and so goes with its message."""
        return False


class BlocksView:
    def __init__(self, messages: Sequence[Any], dialect: Dialect) -> None:
        check_limit(len(messages), MAX_MESSAGES, "messages")
        self._messages, self._dialect = messages, dialect
        self._fields = [as_mapping(message, f"message {at}") for at, message in enumerate(messages)]
        check_depth(self._fields, "the conversation")
        self._blocks = [self._blocks_of(at, fields) for at, fields in enumerate(self._fields)]
        self._originals: dict[int, Fields] = {}
        """By the identity of the block that each is read as."""
        self._given = [self._read(at) for at in range(len(messages))]
        self._inner = AnthropicView(self._given)
        # A block that passes through, such as a request for approval, may name a call.
        unknown = (b["block"] for m in self._given for b in m["content"] if b["type"] == "unknown")
        named = {str(block.get("toolCallId")) for block in unknown}
        self.parts = [
            part._replace(anchored=True) if isinstance(part, Call) and part.id in named else part
            for part in self._inner.parts
        ]

    def extra_fields(self, edits: Edits) -> str:
        losing = (self._fields[at] for at in self._inner.losing_messages(edits))
        return extra_fields(
            {k: v for k, v in f.items() if k != self._dialect.CONTENT} for f in losing
        )

    @upholds(Promise.VALID)
    def apply(self, edits: Edits) -> list[Any]:
        tools = {part.id: part.tool for part in self.parts if isinstance(part, Call)}
        tools |= {log.id: log.tool for log in edits.logs.values()}
        inserted, output = self._inner.insertions(edits), list[Any]()
        is_gap = False
        for at, new in enumerate(self._inner.rewrite(edits)):
            made = (
                [self._messages[at]] if new is self._given[at] else [*self._write(new, at, tools)]
            )
            made += (
                m for message in inserted.get(at, ()) for m in self._write(message, None, tools)
            )
            is_gap |= new is None
            if is_gap and made and output and (both := self._joined(output[-1], made[0])):
                output[-1], made[:1] = both, []
            output += made
            is_gap = new is None and at not in inserted
        return output

    def _blocks_of(self, at: int, fields: Fields) -> list[Fields]:
        content = fields.get(self._dialect.CONTENT)
        if isinstance(content, str):
            return [self._dialect.write({"type": "text", "text": content}, None)]
        return objects_at(fields, self._dialect.CONTENT, f"message {at}")

    def _read(self, at: int) -> Block:
        role = self._fields[at].get("role") or "user"
        if not isinstance(role, str) or role not in self._dialect.ROLES:
            raise InputError(f"message {at} has the unknown role {role!r}")
        content = []
        for place, block in enumerate(self._blocks[at]):
            if not self._dialect.is_mark(block):
                try:
                    read = self._dialect.read(block) or {"type": "unknown", "block": block}
                except (KeyError, TypeError, AttributeError) as error:
                    raise InputError(f"a block of message {at} is malformed ({error!r})") from error
                self._originals[id(read)] = block
                # An edited block is a copy, which keeps the tag. Media is archived, so has none.
                if read["type"] not in ("image", "document"):
                    read[_PLACE] = place
                content.append(read)
        return {"role": self._dialect.ROLES[role], "content": content}

    def _write(
        self, new: Block | None, at: int | None, tools: Mapping[str, str]
    ) -> Iterator[Block]:
        if new is None:
            return
        dialect, fields = self._dialect, {} if at is None else self._fields[at]
        olds = [] if at is None else self._blocks[at]
        apart = dialect.RESULTS_ROLE
        kinds = ["tool_result"] * bool(apart and new["role"] == "user")
        kinds += ["unknown"] * (fields.get("role") == "tool")
        runs = groupby(new["content"], lambda block: block["type"] in kinds)
        for are_results, run in runs:
            blocks: list[Any] = []
            for block in run:
                old = olds[block[_PLACE]] if _PLACE in block else None
                named = block | {"tool": tools.get(block.get("tool_use_id", ""), "")}
                blocks.append(self._originals.get(id(block)) or dialect.write(named, old))
            blocks += filter(dialect.is_mark, olds)
            role = next(own for own, name in dialect.ROLES.items() if name == new["role"])
            blocks = dialect.settled(blocks) if new["role"] == "assistant" else blocks
            yield {**fields, "role": apart if are_results else role, dialect.CONTENT: blocks}
            fields, olds = {}, [old for old in olds if not dialect.is_mark(old)] if apart else olds

    def _joined(self, earlier: Any, later: Any) -> Block | None:
        """These APIs want roles to alternate. No message is joined if it would lose a field."""
        key = self._dialect.CONTENT
        first, second = as_mapping(earlier, "a message"), as_mapping(later, "a message")
        role = first.get("role")
        if (
            role != second.get("role")
            or role in ("system", "tool")
            or first.keys() - {"role", key, ORIGIN}
        ):
            return None
        blocks = [*self._blocks_of(0, first), *self._blocks_of(0, second)]
        kinds = {(self._dialect.read(block) or {}).get("type") for block in blocks}
        is_mixed = self._dialect.RESULTS_ROLE and "tool_result" in kinds
        return None if is_mixed else {**second, key: blocks}
