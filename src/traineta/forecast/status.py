"""A forecast, with the facts of the run that displays show beside it."""

from dataclasses import dataclass

from traineta.distribution import Distribution
from traineta.forecast.forecast import Forecast
from traineta.run.events import Ended


@dataclass(frozen=True)
class Position:
    """In the unit in which the run's cap was given."""

    unit: str
    done: float
    end: Distribution | None
    cap: int | None


@dataclass(frozen=True)
class Status:
    name: str
    elapsed_s: float
    forecast: Forecast
    position: Position
    speed_unit: str
    early_stop_chance: float | None = None
    fit_chance: float | None = None  # of ending within the time limit
    data_wait_share: float | None = None
    ended: Ended | None = None
