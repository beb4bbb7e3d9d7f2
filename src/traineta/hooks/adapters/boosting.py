"""What the adapters of boosting libraries have in common."""

from __future__ import annotations

import math
from collections.abc import Callable

from ...portable import events
from ...portable.cadence import interval_at
from ...portable.guard import guarded
from ...portable.patience import Patience
from ...portable.plan import Plan
from .base import Adapter


class BoostingAdapter(Adapter):
    """An adapter that passes rounds on in batches, since they may come thousands a second."""

    _max_rounds: int | None = None
    _passed = 0
    _due = -math.inf
    _first_is_timed = True
    _clock: Callable[[], float]

    def _begin_rounds(
        self, rounds: int | None, rule: Patience | None, metric: str | None = None
    ) -> None:
        cap = min(filter(None, (rounds, self._max_rounds)), default=None)
        self._begin(Plan(max_epochs=cap, stop=rule, epoch_name="round", metric=metric))
        self._passed = 0
        self._due = -math.inf
        self._clock = self._meter.clock

    def _new_rounds(self) -> tuple[list[float | None], int | None]:
        """The followed values from round `_passed` on, and the patience that is used."""
        raise NotImplementedError

    @guarded
    def _pass_on(self) -> None:
        """Reports the rounds since the last call, and sets when the next call is due."""
        if not self._is_training:
            return
        # The first two rounds come alone, for an early estimate.
        if self._passed:
            self._due = self._clock() + interval_at(self._meter.now())
        values, wait = self._new_rounds()
        if values:
            is_timed = self._first_is_timed or self._passed > 0
            self._passed += len(values)
            self._mark(events.CheckedMany, values, wait=wait, is_timed=is_timed)
