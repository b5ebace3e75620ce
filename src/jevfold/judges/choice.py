"""From settings to a judge. Each judge is imported only when it is chosen."""

import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from jevfold.core.ranking import Judge
from jevfold.errors import UsageError
from jevfold.judges.local import LocalJudge
from jevfold.judges.local.model import Model, OtherReleaseError
from jevfold.settings import Settings, override
from jevfold.settings.schema import RulesSettings, Weights

if TYPE_CHECKING:
    from jevfold.judges.rules import RulesJudge


def judge_for(
    settings: Settings,
    named: str | Judge | None = None,
    *,
    looks_only: bool = False,
    environ: Mapping[str, str] | None = None,
    show: Callable[[dict[str, Any]], object] | None = None,
) -> Judge:
    """`named` is the judge that this very call asks for, by name or as an object.

    A call that `looks_only` uses the network only if it names a judge. A remote judge reads its
    key from `environ`. With `show`, it hands each request to that function and sends nothing.
    """
    if isinstance(named, str):
        settings = override(settings, {"judge": named})
    elif named is not None:
        if isinstance(named, type) or not (hasattr(named, "rank") and hasattr(named, "name")):
            raise UsageError(
                f"judge must be a name, or an object with name and rank, not {named!r}"
            )
        return named
    judge = _rules(settings) if settings.judge == "rules" else _local(settings)
    if looks_only and named is None:
        return judge
    environ = os.environ if environ is None else environ
    if settings.judge == "jev":
        from jevfold.judges.remote import JevJudge

        return JevJudge(settings.jev, fallback=judge, environ=environ, show=show)
    if settings.second_opinion.base_url:
        from jevfold.judges.remote import SecondOpinion

        return SecondOpinion(settings.second_opinion, first=judge, environ=environ, show=show)
    return judge


def _rules(settings: Settings) -> "RulesJudge":
    from jevfold.judges.rules import RulesJudge

    return RulesJudge(
        settings.rules,
        settings.weights,
        settings.tools,
        settings.scores_assistant_text,
        settings.recent_turns,
    )


def _local(settings: Settings) -> Judge:
    local = _local_from(Path(settings.local.model)) if settings.local.model else LocalJudge()
    numbers = settings.weights, settings.rules, settings.tools, settings.scores_assistant_text
    if numbers == (Weights(), RulesSettings(), {}, False):
        return local
    from jevfold.judges.profiled import ProfiledJudge

    return ProfiledJudge(local, _rules(settings))


def _local_from(path: Path) -> LocalJudge:
    try:
        return LocalJudge(Model.from_json(path.read_bytes()))
    except OtherReleaseError as error:  # an upgrade must not stop an agent, or cost it a summary
        return LocalJudge(warnings=(f"local.model: {path}: {error}. The shipped ones are used",))
    except OSError as error:
        raise UsageError(f"local.model: {path} cannot be read: {error.strerror}") from error
    except UsageError as error:
        raise UsageError(f"local.model: {path}: {error}") from error
