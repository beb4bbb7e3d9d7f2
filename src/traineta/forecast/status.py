"""A forecast, with the facts of the run that displays show beside it."""

from dataclasses import dataclass

from traineta.core.events import Ended
from traineta.distribution import Distribution
from traineta.forecast.forecast import Forecast
from traineta.timing.shifts import Shift


@dataclass(frozen=True)
class Position:
    """How far a run has come, and where it will end, in the unit in which its cap was given."""

    unit: str
    done: float
    end: Distribution | None
    cap: int | None


@dataclass(frozen=True)
class Limit:
    """A limit on the run's time, and whether the run fits it."""

    left_s: float
    chance: float  # of ending within it
    reach: float | None  # the position by then
    needed_s: int  # a limit that would do
    is_slurms: bool


@dataclass(frozen=True)
class Nodes:
    """The nodes of a job that runs on several."""

    count: int
    bandwidth: float  # of all together
    slowest: str | None


@dataclass(frozen=True)
class Status:
    """A forecast with the facts of its run: all that a display, or any other sink, is given."""

    name: str
    elapsed_s: float
    forecast: Forecast
    position: Position
    speed_unit: str
    early_stop_chance: float | None = None
    assumes_no_stop: bool = False  # the run may have a stop rule that nothing has told of
    limit: Limit | None = None
    nodes: Nodes | None = None  # if there are several
    shift: Shift | None = None  # the latest
    data_wait_share: float | None = None
    ended: Ended | None = None
