"""What the boosting callbacks have in common."""

import math
from collections.abc import Callable

from traineta.core import events
from traineta.core.plan import Plan
from traineta.forecast.forecast import Forecast
from traineta.integrations._base import BaseCallback
from traineta.runtime.guard import guarded
from traineta.runtime.meter import interval_at
from traineta.stopping.rules import Patience


class BoostingCallback(BaseCallback):
    """Rounds may come thousands a second, so they are passed on in batches."""

    _passed = 0
    _due = -math.inf
    _first_is_timed = True
    _clock: Callable[[], float]

    def forecast(self) -> Forecast:
        self._pass_on()
        return super().forecast()

    def _begin_rounds(self, rounds: int | None, rule: Patience | None) -> None:
        self._begin(Plan(max_epochs=rounds, stop=rule, epoch_name="round"))
        self._passed, self._due, self._clock = 0, -math.inf, self._meter.clock

    def _news(self) -> tuple[list[float | None], int | None]:
        """The followed values from round `_passed` on, and the patience that is used."""
        raise NotImplementedError

    @guarded
    def _pass_on(self) -> None:
        if self._is_training and (news := self._news())[0]:
            is_timed = self._first_is_timed or self._passed > 0
            self._passed += len(news[0])
            if self._passed > 1:  # the first two come alone, for an early estimate
                self._due = self._clock() + interval_at(self._meter.now())
            self._mark(events.CheckedMany, news[0], wait=news[1], is_timed=is_timed)
