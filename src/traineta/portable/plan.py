"""What is known of a run before it starts."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal

from .patience import Patience

Mode = Literal["min", "max"]


@dataclass(frozen=True)
class Numbering:
    """A log's numbers for checks that are not epochs. The nth is `start + n * spacing`."""

    unit: str
    start: float
    spacing: float
    cap: int | None


@dataclass(frozen=True)
class Plan:
    """The caps, the stop rule and the spacing of checks. A step is `accumulate` batches."""

    max_epochs: float | None = None
    max_steps: int | None = None
    validate_every: float | None = None  # these two are means, where an epoch's end cuts them short
    accumulate: float = 1
    validate_from: int = 0  # a check that is due before this step is left out
    checks_at_cap: bool = False  # there is a last check at the cap, whether or not one is due
    samples_per_step: float | None = None
    stop: Patience | None = None
    start_epoch: int = 0
    start_step: int = 0
    lr_plan: tuple[float, ...] | None = None
    time_limit_s: float | None = None  # the run is killed then
    max_time_s: float | None = None  # the framework ends the run in good order then
    min_epochs: int = 0  # the rule cannot end the run before these
    min_steps: int = 0
    epoch_name: str = "epoch"  # as the user calls it; "step" where there are no epochs
    is_rule_learnt: bool = False  # from earlier runs, since nothing states one
    hook: str | None = None  # the framework whose attached hook tells of the run
    # The rest is for a run that is read from its output or its log.
    read_from: str | None = None  # what shows its position, if no batches or rows are counted
    metric: str | None = None
    mode: Mode | None = None
    rule_dropped: Literal["no values", "outlasted"] | None = None  # why a stated rule is not used
    numbering: Numbering | None = None
    found_at: str | None = None  # the loop that the cap and the rule were read from: "train.py:88"
    unforeseen_stop: str | None = None  # the setting of a further rule, which is not forecast

    @property
    def has_no_early_stop(self) -> bool:
        """Whether the loop itself has been read, and holds no stop rule."""
        return bool(self.found_at) and not (self.stop or self.rule_dropped)
