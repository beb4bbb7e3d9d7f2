"""When will this training finish? A finish time with an honest range."""

from traineta.distribution import Distribution
from traineta.forecast.forecast import Forecast
from traineta.stopping.rules import Patience
from traineta.tracker import Tracker

__all__ = ["Distribution", "Forecast", "Patience", "Tracker"]
