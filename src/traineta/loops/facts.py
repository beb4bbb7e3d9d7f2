"""What a source can tell of a plain loop. Sources only report: `roles.py` makes sense of it."""

from dataclasses import dataclass, field
from typing import Literal

from traineta.forecast.state.events import PartState
from traineta.portable.observations import RuleSeen
from traineta.portable.plan import Mode

# What a counter is called. A "count" is any other number that stands before a total.
Noun = Literal["epoch", "round", "step", "bar", "count"]
# What the words beside a number say of its work. A chore is such as loading or saving.
Work = Literal["epochs", "training", "validation", "chore"]
# What a line's words say of the epoch that it names.
Cue = Literal["begins", "ends"]
# A "span" is a duration or a clock, which only its behaviour tells apart.
TimeKind = Literal["span", "step", "left"]
Outcome = Literal["finished", "failed"]
Mark = Literal["best", "saved"]  # that the last check was the best so far, or may have been
Quote = tuple[float, float]  # a number that is cited, and how far rounding may have moved it
Key = tuple[str, float | None, bool]  # a counter's name, its total, and whether it validates
STOPPERS_VALUE = "the stopper's value"  # the name of one that is read from the running program


@dataclass(slots=True)
class Count:
    """A counter is at `done`, of `total` if that is known."""

    name: str
    noun: Noun
    done: float
    total: float | None = None
    work: Work | None = None
    elapsed_s: float | None = None  # since this pass of its loop began
    left_s: float | None = None  # of this pass, by the source's own estimate
    is_exact: bool = False  # it tells the epochs that are done, and not the one under way
    cue: Cue | None = None

    @property
    def key(self) -> Key:
        """What tells its counter from others. The epochs keep theirs when the total changes."""
        if self.noun == "epoch":
            return self.name, float(self.total is not None), False
        return self.name, self.total, self.work == "validation"


@dataclass(slots=True)
class Time:
    """A named number of seconds."""

    name: str
    kind: TimeKind
    seconds: float
    work: Work | None = None


@dataclass(frozen=True)
class PartSign:
    """What is said of a job's parts. Of a "count", the `number` is how many have ended."""

    kind: Literal["heading", "result", "count", "total", "start", "workers", "other"]
    unit: str
    number: int | None = None
    total: int | None = None
    state: PartState = "finished"
    value: float | None = None
    seconds: float | None = None  # that this part took
    elapsed_s: float | None = None  # of its whole loop
    is_sure: bool = True  # else it may be a setting, and counts only if another follows
    is_alone: bool = False  # nothing else on the line is of the training
    counts_from: int | None = None


@dataclass(frozen=True)
class Remarks:
    """What is said of the run as a whole: its settings, its stopper, its best model, its end."""

    settings: dict[str, float] = field(default_factory=dict)  # as `known_settings` has them
    followed: str | None = None  # the metric that a setting names
    wait: int | None = None  # the patience that the stopper says it has used
    mark: Mark | None = None
    outcome: Outcome | None = None
    repeats_best: bool = False  # the next round that is printed is an earlier one
    is_early_stop: bool = False  # the outcome is that of one fit, and so not of a whole job


NO_REMARKS = Remarks()


@dataclass(frozen=True)
class FitLoop:
    """The fit's loop in the running program. What is read from there counts before all else."""

    fit: int  # a number of its own
    place: str
    before: int  # turns that an earlier process has done
    rule: RuleSeen | None
    is_in_batches: bool  # else a value that comes now is at its epoch's end
    steps_cap: int | None  # what its epochs come to, if its patience is in steps


@dataclass(slots=True)
class Facts:
    """All that one source tells at one moment: a line, a row, or a move of a bar."""

    shape: object = None  # the same for all that come from one statement of the program
    counts: list[Count] = field(default_factory=list)
    values: dict[str, float] = field(default_factory=dict)
    times: list[Time] = field(default_factory=list)
    stamp_s: float | None = None  # since the first stamp
    quotes: list[Quote] = field(default_factory=list)  # of a best value
    remarks: Remarks = NO_REMARKS
    part: PartSign | None = None
    followed: str | None = None  # the value that a stopper or a scheduler is known to follow
    mode: Mode | None = None  # of that value
    logger: object = None  # that the values were handed to, if they were not printed
    is_running: bool = False  # the values are those of a loop under way, and may yet change
    is_row: bool = False  # of a printed table
    is_set_up: bool = False  # such as is said before any training
    loop: FitLoop | None = None
