"""All that can happen in a run. `at` is in seconds since it started."""

from dataclasses import dataclass, field
from typing import Any, Literal

from traineta.forecast.state.place import Place
from traineta.forecast.state.profile import Profile
from traineta.forecast.stopping.prior_runs import PriorRun
from traineta.forecast.timing.durations import Durations
from traineta.forecast.timing.shifts import Shift
from traineta.forecast.timing.speed import WindowedSpeed
from traineta.forecast.timing.stretches import Stretches
from traineta.forecast.timing.timeline import Mark
from traineta.portable.events import Checked as Checked
from traineta.portable.events import CheckedMany as CheckedMany
from traineta.portable.events import Ended as Ended
from traineta.portable.events import EpochBegan as EpochBegan
from traineta.portable.events import EpochEnded as EpochEnded
from traineta.portable.events import EpochRepeated as EpochRepeated
from traineta.portable.events import FitBegan as FitBegan
from traineta.portable.events import FitEnded as FitEnded
from traineta.portable.events import Outcome as Outcome
from traineta.portable.events import Params as Params
from traineta.portable.events import PartBegan as PartBegan
from traineta.portable.events import PartEnded as PartEnded
from traineta.portable.events import PartsPassed as PartsPassed
from traineta.portable.events import PartsPlanned as PartsPlanned
from traineta.portable.events import PartState as PartState
from traineta.portable.events import Recounted as Recounted
from traineta.portable.events import Replanned as Replanned
from traineta.portable.events import Resumed as Resumed
from traineta.portable.events import Score as Score
from traineta.portable.events import Trained as Trained
from traineta.portable.events import Validated as Validated
from traineta.portable.events import ValidationBegan as ValidationBegan
from traineta.portable.patience import Patience
from traineta.portable.plan import Mode, Plan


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
    parent: str | None = None  # the id of the job that the run is a part of
    is_job: bool = False  # its runs have journals of their own
    deadline: float | None = None  # by when the user wants it done, in POSIX seconds


# The work of a run that counts no batches.


@dataclass(frozen=True)
class Reached:
    """The run has shown its position, in the plan's unit. It stands in for counted batches.

    Work that is reached with no time passing was not timed, as are the old lines of a log.
    """

    at: float
    done: float
    ends_interval: bool = False  # from here to the next such position, all kinds of work come once


@dataclass(frozen=True)
class BatchesTimed:
    """How much of the last `seconds` went on passes over loaders. Each kind includes its wait."""

    at: float
    seconds: float
    training_s: float
    data_wait_s: float
    validation_s: float
    validation_wait_s: float


# What is learnt of the run, and takes no time.


@dataclass(frozen=True)
class Rechecked:
    """All checks of another series, which is followed from now on in place of the last."""

    at: float
    values: list[float | None] = field(default_factory=list)
    lrs: list[float | None] = field(default_factory=list)
    train_losses: list[float | None] = field(default_factory=list)
    first: float | None = None  # the positions of the first and the last
    last: float = 0
    earlier: int = 0  # checks before the first, which the output does not show
    places: list[float] | None = None  # the positions of all


@dataclass(frozen=True)
class EtaShown:
    """The time left of the whole fit, as the run itself has shown it."""

    at: float
    seconds: float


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
    rule: Patience | None = None  # the rule that they ended by, where nothing states one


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
    path: str | None = None  # the log's path within what was imported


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
    nodes: int = 1  # those that have a monitor
    slowest: str | None = None


@dataclass(frozen=True)
class CardSeen:
    """The use of the command's GPUs on this node: of late, or at its end over all of it."""

    at: float
    name: str
    busy: float | None = None  # the share of the time, whoever computed
    rivals: int = 0  # other processes that are known to compute on them


@dataclass(frozen=True)
class MonitorLost:
    """The command's monitor has gone, so nothing more is known of it than its end."""

    at: float


# A job.


@dataclass(frozen=True)
class JobPlanned:
    """What the user has said of the job's parts."""

    at: float
    total: int | None = None
    names: list[str] = field(default_factory=list)
    workers: int = 1
    mode: Mode | None = None  # of the parts' values
    max_time_s: float | None = None
    is_explicit: bool = False  # a `Job`, which is one even if it has a single part
    is_anew: bool = False  # all parts are told again, as when a log is replaced


@dataclass(frozen=True)
class Foreseen:
    """Fits that follow those of the present loops. They can be counted, and not timed.

    It takes the place of the last from its `teller`. A `count` of None says that some follow.
    """

    at: float
    count: int | None
    teller: Literal["frames", "shell"] = "frames"


@dataclass(frozen=True)
class PartPaused:
    """A part has given up its worker for a while, or has got one again."""

    at: float
    part: int
    is_paused: bool = True


@dataclass(frozen=True)
class PartEstimated:
    """The time that a part has left by its own forecast, as `distribution.to_stored` has it."""

    at: float
    part: int
    seconds: list[float]


@dataclass(frozen=True)
class Waited:
    """The job is alive, and nothing has happened in it for a while."""

    at: float


@dataclass(frozen=True)
class GroupRecord:
    """The alike parts of an earlier job."""

    label: str
    planned: int | None  # their number, as it was announced
    seconds: list[float]
    spans: list[float]  # by how much each put off the job's end, with the gap before it
    stops_early: bool = False
    rule: Patience | None = None
    prior_runs: list[PriorRun] = field(default_factory=list)


@dataclass(frozen=True)
class JobRecord:
    """What a job leaves for the next of its name."""

    groups: list[GroupRecord]
    tail_s: float  # after its last part
    is_whole: bool
    cut_short_at: int = 0  # the parts that were done, if it did not finish


@dataclass(frozen=True)
class JobRecalled:
    """The last whole job of this name, or else the last of any kind."""

    at: float
    record: JobRecord
    cut_short_at: int = 0  # the parts that the very last job had done, if it did not finish
    is_requeued: bool = False  # this is the Slurm job of that one, started again


# A long journal.


@dataclass(frozen=True)
class Summarised:
    """A run's state, for a reader that skips the work and samples since the last summary."""

    at: float
    fits: int
    longest_silence_s: float
    progress: dict[str, Any]
    phases: dict[str, Any]  # a `PhaseTimes`, but for its durations and stretches, which follow
    speed: WindowedSpeed
    seconds_by_use: dict[str, float]
    worked_at: float
    marks: list[Mark]
    # The checks since the last summary.
    values: list[float | None]
    lrs: list[float | None]
    train_losses: list[float | None]
    times: list[float]
    places: list[float | None] = field(default_factory=list)
    wait: int | None = None
    batch: Durations | None = None
    validation: Durations | None = None
    restart: Durations | None = None
    turnover: Durations | None = None
    stretches: Stretches | None = None
    latest: Mark | None = None
    shift: Shift | None = None
    io: IoSampled | None = None


# The end.


@dataclass(frozen=True)
class Profiled:
    """What `traineta estimate` may learn from this run."""

    at: float
    profile: Profile


Work = Trained | Validated | Reached
Checking = Checked | CheckedMany
WithChecks = Checking | Resumed | Rechecked | Summarised
Training = EpochBegan | EpochEnded | ValidationBegan | Work | Checking
Found = HistoryFound | Allocated | Imported | EtaShown
Note = FitBegan | FitEnded | Replanned | Recounted | Resumed | Rechecked | EpochRepeated | Found
OfParts = PartsPlanned | PartBegan | PartEnded | PartsPassed
OfCommand = Launched | Estimated | IoSampled | CardSeen | MonitorLost
OfJob = JobPlanned | JobRecalled | Foreseen | PartEstimated | PartPaused | OfParts
Event = Training | Note | OfJob | OfCommand | BatchesTimed | Waited | Summarised | Profiled | Ended

SignOfProgress = Training | FitBegan | FitEnded | Rechecked | OfParts | PartPaused | BatchesTimed
Skippable = Training | IoSampled | Waited  # a `Summarised` stands for these
# A forecast is shown only after one of these.
Forecastable = Work | Checking | Rechecked | IoSampled | PartBegan | PartEnded | Waited
