"""A forecast, with the facts of the run that displays show beside it."""

from dataclasses import dataclass, field
from typing import Literal

from traineta.distribution import Distribution
from traineta.forecast.bottleneck import Waits
from traineta.forecast.divergence import Divergence
from traineta.forecast.forecast import Forecast
from traineta.forecast.state.events import CardSeen, Ended
from traineta.forecast.timing.shifts import Shift
from traineta.portable.plan import Mode, Plan

LimitKind = Literal["time limit", "Slurm limit", "deadline"]


@dataclass(frozen=True)
class Position:
    """How far a run has come, and where it will end, in the unit in which its cap was given."""

    unit: str
    done: float
    end: Distribution | None
    cap: int | None


@dataclass(frozen=True)
class Checks:
    """What a fit's checks have shown. A value that is not known, or not finite, is None."""

    done: float
    cap: float | None
    patience: int | None
    wait: int | None  # the patience that is used
    metric: str | None
    mode: Mode
    last: float | None
    best: float | None


@dataclass(frozen=True)
class Limit:
    """The nearest limit on the run's time, and whether the run fits it."""

    left_s: float
    chance: float  # of ending within it; at most that, if some parts are not counted
    reach: float | None  # the position by then
    needed_s: int  # a limit that would do
    kind: LimitKind  # a deadline kills nothing


@dataclass(frozen=True)
class Nodes:
    """The nodes of a job that runs on several."""

    count: int
    bandwidth: float  # of all together
    slowest: str | None


@dataclass(frozen=True)
class PartsPosition:
    """How far a job has come through its parts."""

    done: int
    total: int | None
    unit: str  # what the user calls a part
    running: int
    part_name: str | None
    has_run: bool  # the position of the latest run is of that part


@dataclass(frozen=True)
class JobStatus:
    """The position of a job, and what its time left rests on."""

    position: PartsPosition
    part_left: Distribution | None  # of the one part that runs, by its run
    done_before: int  # by an earlier process
    untimed: list[str]  # later parts, of whose time nothing tells
    is_open_ended: bool  # more may follow
    has_unknown_sequel: bool  # and those are fits that are no part of the present loops
    announced: int | None
    has_record: bool  # the last job has left times to go by
    pace_s: float | None  # from the end of one part to that of the next

    @property
    def uncounted(self) -> str | None:
        """In a few words, the parts that its time left leaves out; None if there are none."""
        if self.has_unknown_sequel:
            return "later fits"
        if self.is_open_ended:
            return f"later {self.position.unit}s"
        return ", ".join(self.untimed) or None


@dataclass(frozen=True)
class Status:
    """A forecast with the facts of its run: all that a display, or any other sink, is given.

    In a job, the time left and the fraction are the whole job's, and the rest is its latest run's.
    """

    name: str
    elapsed_s: float
    forecast: Forecast
    position: Position
    speed_unit: str
    checks: Checks
    plan: Plan
    early_stop_chance: float | None = None
    assumes_no_stop: bool = False  # the run may have a stop rule that nothing has told of
    limit: Limit | None = None
    nodes: Nodes | None = None  # if there are several
    card: CardSeen | None = None
    shift: Shift | None = None  # the latest
    data_wait_share: float | None = None
    waits: Waits = field(default_factory=Waits)
    ended: Ended | None = None
    job: JobStatus | None = None
    has_stopped_early: bool = False  # by its rule, short of its cap
    divergence: Divergence | None = None
    stalled_s: float | None = None  # since its last progress, if a sample or a tick shows a stall

    @property
    def state(self) -> Literal["running", "stalled", "finished", "failed"]:
        """The run's state, in the words of `traineta watch`."""
        if self.ended is None:
            return "stalled" if self.stalled_s else "running"
        return "finished" if self.ended.outcome == "finished" else "failed"
