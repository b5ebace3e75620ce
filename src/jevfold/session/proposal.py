"""A compaction that is planned but not yet applied, and how to tell the user of it."""

from dataclasses import dataclass

from jevfold.core.plan import Plan
from jevfold.core.view import View
from jevfold.session.triggers import Verdict
from jevfold.settings import Settings

_PREVIEWED_CUTS = 12


@dataclass(frozen=True)
class Proposal:
    view: View
    plan: Plan
    before: int
    """This and `after` are sizes of the whole context, if the host gave its usage."""
    after: int
    verdict: Verdict = "folded"
    """Advice for a host that can also do nothing, or run a summary of its own."""

    @property
    def line(self) -> str:
        if self.verdict == "skipped":
            return f"Nothing is worth folding in {self.before:,} tokens."
        if self.verdict == "summary":
            freed = max(0, 1 - self.after / max(self.before, 1))
            return f"Folding can free only {freed:.0%} of {self.before:,} tokens."
        stats = self.plan.stats
        return f"{self.before:,} → {self.after:,} tokens; {stats.what_left()}" + (
            "" if stats.judge == Settings.judge else f"; judge: {stats.judge}"
        )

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
