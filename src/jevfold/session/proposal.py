"""A compaction that is planned but not yet applied, and how to tell the user of it."""

import re
from dataclasses import dataclass

from jevfold.core.options import pin_names
from jevfold.core.plan import Plan
from jevfold.core.view import View
from jevfold.session.triggers import Verdict
from jevfold.settings import Settings

_PREVIEWED_CUTS = 12
_LEAST_LINES_OF_A_FILE = 20  # fewer are likely the answer to an edit


@dataclass(frozen=True)
class Proposal:
    view: View
    plan: Plan
    before: int
    """This and `after` are sizes of the whole context, if the host gave its usage."""
    after: int
    verdict: Verdict = "folded"
    """Advice for a host that can also do nothing, or run a summary of its own."""
    focus: str = ""
    """What the user typed for this compaction."""
    pins: tuple[str, ...] = ()

    @property
    def line(self) -> str:
        if self.verdict == "skipped":
            return f"Nothing is worth folding in {self.before:,} tokens."
        if self.verdict == "summary":
            freed = max(0, 1 - self.after / max(self.before, 1))
            pinned = sum(
                d.tokens_after
                for d in self.plan.decisions
                if any(pin_names(pin, d.unit, d.call_id, d.tool, d.target) for pin in self.pins)
            )
            why = f" Pins keep {pinned:,} of them." if pinned else ""
            return f"Folding can free only {freed:.0%} of {self.before:,} tokens.{why}"
        stats = self.plan.stats
        judge = [f"judge: {stats.judge}"] if stats.judge != Settings.judge else []
        sizes = f"{self.before:,} → {self.after:,} tokens"
        return "; ".join([sizes, stats.what_left(), *judge, *self._cuts_in_focus()])

    def _cuts_in_focus(self) -> list[str]:
        """A user who names a file may expect all of it to stay, which only a pin ensures."""
        words = {word.rstrip(".") for word in re.findall(r"[\w.+-]+", self.focus)}
        newest = {
            name: (decision, excerpt)
            for decision in self.plan.decisions
            if "." in (name := re.split(r"[\\/ ]", decision.target)[-1]) and name in words
            for excerpt in decision.excerpts
            if excerpt.name == "result" and excerpt.original.count("\n") >= _LEAST_LINES_OF_A_FILE
        }
        return [
            f"{name} keeps {sum(last - first + 1 for first, last in excerpt.kept):,} of "
            f"{len(excerpt.original.splitlines()):,} lines (to keep it whole: /jevfold undo, "
            f"then /jevfold keep {name})"
            for name, (decision, excerpt) in newest.items()
            if decision.action != "keep" and excerpt.shown != excerpt.original
        ]

    @property
    def preview(self) -> list[str]:
        if self.verdict != "folded":
            return [self.line + " The built-in summary would run." * (self.verdict == "summary")]
        changed = (d for d in self.plan.decisions if d.action != "keep" and d.kind != "thinking")
        largest = sorted(changed, key=lambda d: d.tokens_after - d.tokens_before)[:_PREVIEWED_CUTS]
        cuts = (
            f"  {d.tokens_before:>7,} → {d.tokens_after:<6,} {d.tool or d.kind} {d.target}".rstrip()
            for d in largest
        )
        return [f"A compaction now would give: {self.line}.", "Largest cuts:", *cuts]
