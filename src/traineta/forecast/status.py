"""A forecast, with the facts of the run that displays show beside it."""

from dataclasses import dataclass

from traineta.core.events import Ended
from traineta.distribution import Distribution
from traineta.forecast.forecast import Forecast


@dataclass(frozen=True)
class Position:
    """In the unit in which the run's cap was given."""

    unit: str
    done: float
    end: Distribution | None
    cap: int | None


@dataclass(frozen=True)
class Limit:
    """On the run's time."""

    left_s: float
    chance: float  # of ending within it
    reach: float | None  # the position by then
    needed_s: int  # a limit that would do
    is_slurms: bool


@dataclass(frozen=True)
class Nodes:
    count: int
    bandwidth: float  # of all together
    slowest: str | None


@dataclass(frozen=True)
class Status:
    name: str
    elapsed_s: float
    forecast: Forecast
    position: Position
    speed_unit: str
    early_stop_chance: float | None = None
    limit: Limit | None = None
    nodes: Nodes | None = None  # if there are several
    data_wait_share: float | None = None
    ended: Ended | None = None
