"""The events that a training tells of itself. `forecast.state.events` has these, and all others."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, Literal, Union

from .plan import Plan

Outcome = Literal["finished", "interrupted", "failed", "abandoned", "died"]
PartState = Literal["finished", "pruned", "failed"]
Params = dict[str, Union[float, str]]  # numbers, and hashes of all else
# What tells of a loop over parts: the loop itself, a splitter that is looped over or only listed,
# an outer bar, or the output, by a heading for each part or by a count of those that have ended.
# The running program's frames and a shell script tell of nested loops as one.
LoopTeller = Literal["loop", "splitter", "listed", "bar", "headings", "count", "frames", "shell"]
PRUNED = "TrialPruned"  # the exception by which Optuna ends a trial

# The work of training.


@dataclass(frozen=True)
class EpochBegan:
    """A pass over the training data has begun."""

    at: float
    batches: int | None = None
    batch_size: float | None = None
    skipped: int = 0  # batches of it that were done before a resume


@dataclass(frozen=True)
class Trained:
    """Batches done since the last event. The first step after any other event comes alone."""

    at: float
    batches: int
    data_wait_s: float | None = None


@dataclass(frozen=True)
class EpochEnded:
    """A pass over the training data has ended."""

    at: float


@dataclass(frozen=True)
class ValidationBegan:
    """A pass over the validation data has begun."""

    at: float
    batches: int | None = None
    batch_size: float | None = None


@dataclass(frozen=True)
class Validated:
    """Validation batches done since the last event."""

    at: float
    batches: int


@dataclass(frozen=True)
class Checked:
    """One validation point."""

    at: float
    value: float | None = None
    lr: float | None = None
    train_loss: float | None = None
    wait: int | None = None  # the framework's own patience counter


@dataclass(frozen=True)
class CheckedMany:
    """Checks with no counted work between them: rounds of boosting, or the rows of a log."""

    at: float
    values: list[float | None]
    lrs: list[float | None] = field(default_factory=list)
    train_losses: list[float | None] = field(default_factory=list)
    wait: int | None = None
    is_timed: bool = True
    places: list[float] | None = None  # as `Reached` counts; with none, they came evenly


# What is learnt of the run, and takes no time.


@dataclass(frozen=True)
class FitBegan:
    """The count starts anew: a command has begun another fit, or a log is read again."""

    at: float
    plan: Plan
    is_new: bool = False  # it is a training of its own, and not the last one in another light


@dataclass(frozen=True)
class FitEnded:
    """The training is over, and the command or the job goes on."""

    at: float
    state: PartState = "finished"


@dataclass(frozen=True)
class Replanned:
    """The plan has changed, or more of it is known."""

    at: float
    plan: Plan


@dataclass(frozen=True)
class Recounted:
    """The framework's own patience counter differs from ours, and it is the one that acts."""

    at: float
    wait: int


@dataclass(frozen=True)
class Resumed:
    """What an earlier process had done; a `state_dict` holds the same fields."""

    at: float
    run_id: str | None = None
    progress: dict[str, Any] = field(default_factory=dict)
    seconds_per_phase: dict[str, float] = field(default_factory=dict)
    values: list[float | None] = field(default_factory=list)
    lrs: list[float | None] = field(default_factory=list)
    train_losses: list[float | None] = field(default_factory=list)
    wait: int | None = None


@dataclass(frozen=True)
class EpochRepeated:
    """The framework has thrown the last epoch away, with its batches, and will begin it again."""

    at: float
    batches: int
    had_ended: bool
    wait: int | None = None


# The parts of a job.


@dataclass(frozen=True)
class PartsPlanned:
    """A loop over alike parts has begun. It comes again when more is known of it, or it is over."""

    at: float
    loop: int  # a number of its own
    unit: str = "part"  # as the user calls one
    count: int | None = None
    told_by: LoopTeller = "loop"
    workers: int = 1
    done_before: int = 0  # of the count, by an earlier process
    params: list[Params] = field(default_factory=list)  # each for an equal stretch of the parts
    runs_each: int | None = None  # as a loop within a part tells
    ends_at: float | None = None  # no part begins after that
    is_over: bool = False
    kinds: int = 1  # equal stretches of the parts that may differ in cost, as models do
    sequel: int = 0  # alike parts in a loop that follows it, as a search's refit does
    has_later_rounds: bool = False  # loops follow it whose parts are not like its own


@dataclass(frozen=True)
class PartBegan:
    """A part has begun. It may be told late, so `at` may lie before that of earlier events."""

    at: float
    part: int  # a number of its own
    name: str | None = None
    params: Params = field(default_factory=dict)
    own_number: int | None = None  # by which its own program knows it, as Optuna does a trial


@dataclass(frozen=True)
class PartEnded:
    """A part has ended."""

    at: float
    part: int
    state: PartState = "finished"
    value: float | None = None
    params: Params = field(default_factory=dict)  # that were chosen only as it ran
    was_left: bool = False  # by a `break` or an exception, which its loop cannot tell apart
    own_number: int | None = None  # where that is known only by its end


@dataclass(frozen=True)
class PartsPassed:
    """Parts have begun and finished too fast to be told one by one. The last ended at `at`."""

    at: float
    seconds: float  # since the first began
    count: int
    loop: int | None = None  # with none, they are fits


OfParts = Union[PartsPlanned, PartBegan, PartEnded, PartsPassed]

# The end.


@dataclass(frozen=True)
class Score:
    """How good the forecasts of a finished run were."""

    error: float  # Dong & Luo's: the area between forecast and truth, over the area under the truth
    range_held: float  # the share of the time for which the truth lay within the range


@dataclass(frozen=True)
class Ended:
    """The run's last event."""

    at: float
    outcome: Outcome
    error: str | None = None  # the exception's type; its message may hold secrets
    score: Score | None = None  # of the forecasts that were shown


NOTES = (FitBegan, Replanned, Recounted, Resumed, EpochRepeated)
Event = Union[
    EpochBegan,
    Trained,
    EpochEnded,
    ValidationBegan,
    Validated,
    Checked,
    CheckedMany,
    FitBegan,
    Replanned,
    Recounted,
    Resumed,
    EpochRepeated,
    PartsPlanned,
    PartBegan,
    PartEnded,
    PartsPassed,
    Ended,
]


def ending(at: float, error: BaseException | None) -> Ended:
    """The end of a run that has finished, or that this exception has left."""
    is_clean_exit = isinstance(error, SystemExit) and not error.code
    if error is None or is_clean_exit:
        return Ended(at, "finished")
    if any(base.__name__ == PRUNED for base in type(error).__mro__):
        return Ended(at, "interrupted", PRUNED)
    if isinstance(error, (KeyboardInterrupt, SystemExit)):
        return Ended(at, "interrupted", type(error).__name__)
    return Ended(at, "failed", type(error).__name__)


def part_state(ended: Ended) -> PartState:
    """How a part ends whose run ends so."""
    if ended.error == PRUNED:
        return "pruned"
    return "finished" if ended.outcome in ("finished", "abandoned") else "failed"
