"""All that can happen in a run. `at` is in seconds since it started."""

from dataclasses import dataclass, field
from typing import Any, Literal

from traineta.core.place import Place
from traineta.core.plan import Mode, Plan
from traineta.core.profile import Profile
from traineta.stopping.prior_runs import PriorRun
from traineta.timing.durations import Durations
from traineta.timing.shifts import Shift
from traineta.timing.speed import WindowedSpeed
from traineta.timing.timeline import Mark

Outcome = Literal["finished", "interrupted", "failed", "abandoned"]


@dataclass(frozen=True)
class Started:
    """The header of a run, which comes before its events."""

    run_id: str
    name: str
    time: float  # POSIX seconds
    method: str
    plan: Plan
    place: Place = field(default_factory=Place)
    workload: str | None = None  # the hash of a tracked process's command and code
    process: str | None = None  # the same for all runs of one process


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
class Reached:
    """The run has shown its position, in the plan's unit. It stands in for counted batches.

    Work that is reached with no time passing was not timed, as are the old lines of a log.
    """

    at: float
    done: float
    ends_interval: bool = False  # from here to the next such position, all kinds of work come once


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


# What is learnt of the run, and takes no time.


@dataclass(frozen=True)
class FitBegan:
    """The count starts anew: a command has begun another fit, or a log is read again."""

    at: float
    plan: Plan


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
class HistoryFound:
    """What earlier runs of the workload tell. It is on record, so a replay needs no history."""

    at: float
    prior_runs: list[PriorRun] = field(default_factory=list)
    seconds_per_phase: dict[str, float] = field(default_factory=dict)
    settling: dict[str, float] = field(default_factory=dict)  # a phase's pace over its warm-up's
    epoch_batches: int | None = None
    continues: str | None = None  # the run that a requeued job was in, and then its values
    values: list[float | None] = field(default_factory=list)


@dataclass(frozen=True)
class Allocated:
    """The Slurm job that the run is in. It began before the run, so `began_at` is negative."""

    at: float
    began_at: float
    ends_at: float | None = None
    hosts: list[str] = field(default_factory=list)
    signal_lead_s: float = 0.0  # how long before its end a --signal may arrive


@dataclass(frozen=True)
class Imported:
    """The journal was made from another program's log."""

    at: float
    metric: str | None
    mode: Mode
    is_timed: bool


# A command that traineta has started.


@dataclass(frozen=True)
class Launched:
    """The run is a command. It comes again once the size of its data is known."""

    at: float
    epochs: int | None = None
    data_bytes: int | None = None


@dataclass(frozen=True)
class Estimated:
    """The command's whole time by its earlier runs, as `distribution.to_stored` gives it."""

    at: float
    seconds: list[float]


@dataclass(frozen=True)
class IoSampled:
    """Totals of the command's processes since the start, on all nodes."""

    at: float
    logical_bytes: int
    device_bytes: int
    stalled_s: float
    cpu_s: float = 0.0
    nodes: int = 1  # that have a monitor
    slowest: str | None = None


# A long journal.


@dataclass(frozen=True)
class Summarised:
    """A run's state, for a reader that skips the work and samples since the last summary."""

    at: float
    fits: int
    longest_silence_s: float
    progress: dict[str, Any]
    phases: dict[str, Any]  # a `PhaseTimes`, but for its durations, which follow by `Phase`
    speed: WindowedSpeed
    seconds_by_use: dict[str, float]
    worked_at: float
    marks: list[Mark]
    # The checks since the last summary.
    values: list[float | None]
    lrs: list[float | None]
    train_losses: list[float | None]
    times: list[float]
    wait: int | None = None
    batch: Durations | None = None
    validation: Durations | None = None
    restart: Durations | None = None
    turnover: Durations | None = None
    latest: Mark | None = None
    shift: Shift | None = None
    io: IoSampled | None = None


# The end.


@dataclass(frozen=True)
class Profiled:
    """What `traineta estimate` may learn from this run."""

    at: float
    profile: Profile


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


Work = Trained | Validated | Reached
Checking = Checked | CheckedMany
WithChecks = Checking | Resumed | Summarised
Training = EpochBegan | EpochEnded | ValidationBegan | Work | Checking
Note = FitBegan | Replanned | Recounted | Resumed | HistoryFound | Allocated | Imported
OfCommand = Launched | Estimated | IoSampled
Event = Training | Note | OfCommand | Summarised | Profiled | Ended

Skippable = Training | IoSampled  # a `Summarised` stands for these
Forecastable = Work | Checking | IoSampled  # a forecast is shown only after one of these
