"""What the boosting callbacks have in common."""

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from traineta import arguments
from traineta.core import events
from traineta.core.plan import Plan
from traineta.forecast.forecast import Forecast
from traineta.integrations._base import BaseCallback
from traineta.runtime.cadence import interval_at
from traineta.runtime.guard import guarded
from traineta.runtime.options import Keywords
from traineta.stopping.rules import Patience

if TYPE_CHECKING:
    from typing_extensions import Unpack


class BoostingCallback(BaseCallback):
    """A callback that passes rounds on in batches, since they may come thousands a second."""

    _max_rounds: int | None = None
    _passed = 0
    _due = -math.inf
    _first_is_timed = True
    _clock: Callable[[], float]

    def __init__(
        self, stopper: Any, max_rounds: int | None, **keywords: "Unpack[Keywords]"
    ) -> None:
        super().__init__(**keywords)
        self._given = stopper
        self._max_rounds = arguments.count_or_none("max_rounds", max_rounds)

    def forecast(self) -> Forecast:
        self._pass_on()
        return super().forecast()

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_clock": None}

    def _begin_rounds(self, rounds: int | None, rule: Patience | None) -> None:
        cap = min(filter(None, (rounds, self._max_rounds)), default=None)
        self._begin(Plan(max_epochs=cap, stop=rule, epoch_name="round"))
        self._passed, self._due, self._clock = 0, -math.inf, self._meter.clock

    def _new_rounds(self) -> tuple[list[float | None], int | None]:
        """The followed values from round `_passed` on, and the patience that is used."""
        raise NotImplementedError

    @guarded
    def _pass_on(self) -> None:
        if not self._is_training:
            return
        if self._passed:  # the first two come alone, for an early estimate
            self._due = self._clock() + interval_at(self._meter.now())
        values, wait = self._new_rounds()
        if values:
            is_timed = self._first_is_timed or self._passed > 0
            self._passed += len(values)
            self._mark(events.CheckedMany, values, wait=wait, is_timed=is_timed)
