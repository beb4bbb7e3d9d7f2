"""What the user says of a run, which counts before all that is read."""

from dataclasses import dataclass, replace
from typing import Literal

from traineta.portable.patience import Patience
from traineta.portable.plan import Plan


@dataclass(frozen=True)
class Overrides:
    """What the user says in place of a run's files or output."""

    metric: str | None = None
    mode: Literal["min", "max"] | None = None
    patience: int | None = None  # 0 turns the stopper off
    min_delta: float | None = None
    max_epochs: int | None = None
    parts: int | None = None


def overridden(plan: Plan, given: Overrides) -> Plan:
    """The plan with what the user says in its place."""
    rule = plan.stop
    if given.patience is not None:
        rule = rule or Patience(1, mode=plan.mode or "min")
        rule = replace(rule, patience=given.patience) if given.patience else None
    if rule:
        min_delta = rule.min_delta if given.min_delta is None else given.min_delta
        rule = replace(rule, min_delta=min_delta, mode=given.mode or rule.mode)
    if given.max_epochs:
        plan = replace(plan, max_epochs=given.max_epochs, max_steps=None, numbering=None)
    return replace(plan, stop=rule, mode=given.mode or plan.mode)
