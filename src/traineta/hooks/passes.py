"""The passes of progress bars: how they nest, and when each is worth a report."""

from __future__ import annotations

import itertools
import math
import os
import re
import sys
import threading
import weakref
from collections.abc import Callable
from typing import Any

from ..portable.cadence import interval_at
from ..portable.observations import HELD_OUT, BarSeen
from .allowance import NOTABLE_S, Allowance
from .clock import now
from .seams import Hook
from .values import numbers_among

MOST_OPEN = 20
PAUSE_S = 0.02  # between two bars, which ends a flood of them
# A word of a label, as in "Epoch 3/10". A longer one may be a path or a secret.
_WORD = re.compile(
    r"""
    (?<!\S)  # after a space, or at the start
    \S{1,30}
    (?!\S)   # before a space, or at the end
    """,
    re.VERBOSE,
)

Describe = Callable[[Any], "tuple[str, float | None]"]  # gives a bar's label and its total

_main_thread_id = threading.main_thread().ident
_numbers = itertools.count()
_open: list[Pass] = []  # of all libraries, the outermost first
_early_moves = Allowance(burst=1000, per_second=10)
_young_moves = Allowance(burst=300, per_second=1)
_late_values = Allowance(burst=1000, per_second=100)


class Pass:
    """One pass of a progress bar. It reports a move only now and then, unless that matters.

    It is silent until its first report, and nearly free until then. It never holds its bar.
    """

    _label = ""
    _total: float | None = None

    def __init__(self, passes: Passes, bar: Any, done: float, began: float) -> None:
        self.done = done
        self.due = began + NOTABLE_S
        self.is_open = True
        self.is_iterated = False  # so it is counted by its items, and not by the bar's updates
        self.is_followed = True
        self.number: int | None = None  # once it has been told of
        self._passes = passes
        self._key = id(bar)
        self._bar: Callable[[], Any] = weakref.ref(bar, self._end_with_bar)
        self._began = began
        self._values: dict[str, float] = {}

    def set_values(self, values: dict[Any, Any]) -> None:
        """Notes a bar's values, which go out with its next move, or at once if it has closed."""
        if not self.is_followed:
            return
        numbers = numbers_among(values.items())
        self._values.update(numbers)
        if self.number is None or not any(map(HELD_OUT.search, numbers)):
            return
        if not self.is_open:
            if _late_values.spend():
                self.report()
        elif _has_gradients() and _early_moves.spend():
            self.due = 0.0

    def move(self, done: float) -> None:
        """Sets the count, and reports it if that is due."""
        self.done = done
        if now() >= self.due or (done == self._total and self.is_open):
            self.report()

    def close(self) -> None:
        """Ends the pass. One that was never reported is forgotten without a word."""
        if not self.is_open:
            return
        self.is_open = False
        self.due = math.inf
        if self.number is not None:
            outer = self._outer()
            _open.remove(self)
            self.report(outer)
            return
        if self.is_followed:
            _open.remove(self)
        self._passes.by_id.pop(self._key, None)
        self._bar = _gone  # the reference held this pass

    def report(self, outer: Pass | None = None) -> None:
        """Sends the bar's position to the listener. A closed pass must be given its `outer`."""
        at = now()
        if self.is_open:
            # A value may come with each move of a slow bar, and is placed by that.
            is_young = _young_moves.spend()
            self.due = at + (PAUSE_S if is_young else interval_at(at - self._began) / 2)
        if not self._passes.hook.listener.follows_loops:
            return
        if self.number is None:
            self.number = os.getpid() << 32 | next(_numbers)
            self.due = 0.0  # only its first move shows whether it has gradients
        outer = outer or self._outer()
        if outer:
            outer.due = 0.0  # each move of a bar that holds others is reported
        self._look_at_bar()
        observation = BarSeen(
            at=at,
            bar=self.number,
            outer=outer.number if outer else None,
            label=" ".join(_WORD.findall(self._label)),
            done=float(self.done),
            total=self._total,
            has_gradients=_has_gradients(),
            is_closed=not self.is_open,
            values=self._values,
        )
        self._values = {}
        self._passes.hook.listener.observe(observation)

    def _end_with_bar(self, _: object) -> None:
        self._passes.hook.attempt(self.close)
        self._passes.by_id.pop(self._key, None)

    def _look_at_bar(self) -> None:
        """Reads the bar's label and total. Once the bar is gone, the last ones stand."""
        bar = self._bar()
        if bar is None:
            return
        label, total = self._passes.describe(bar)
        self._label = label[:200]
        self._total = float(total) if total else None

    def _outer(self) -> Pass | None:
        """The nearest pass before it that has been told of, and has yet to fill."""
        if self not in _open:
            return None
        for earlier in reversed(_open[: _open.index(self)]):
            earlier._look_at_bar()
            if earlier.number is not None and earlier.done != earlier._total:
                return earlier
        return None


class Passes:
    """The latest pass of each bar of a library, for as long as the bar lives.

    They go by the bars' identity, since tqdm compares bars by their row.
    """

    def __init__(self, hook: Hook, describe: Describe) -> None:
        self.hook = hook
        self.describe = describe
        self.by_id: dict[int, Pass] = {}
        self._drawn = Allowance(burst=200, per_second=100)
        self._hidden = Allowance(burst=50, per_second=100)
        self._flooded_until: dict[Allowance, float] = {}

    def begin(self, bar: Any, done: float, is_hidden: bool) -> Pass:
        """Opens a bar's pass. One that opens in a flood is reported only once it has lasted.

        A flood ends with a pause, since a sample of its bars would be read as epochs.
        """
        at = now()
        begun = Pass(self, bar, done, at)
        self.by_id[id(bar)] = begun
        allowance = self._hidden if is_hidden else self._drawn
        is_reported = at >= self._flooded_until.get(allowance, 0.0) and allowance.spend()
        if is_reported:
            is_followed = self.hook.listener.follows_loops
        else:  # that is slow to ask, so it waits for the first report
            is_followed = threading.get_ident() == _main_thread_id
            self._flooded_until[allowance] = at + PAUSE_S
        if is_followed and len(_open) >= MOST_OPEN:
            _close_one_left_open()
        if not is_followed or len(_open) >= MOST_OPEN:
            begun.is_followed = False
            begun.due = math.inf
            return begun
        for outer in _open:
            if outer.number is None and (is_reported or at >= outer.due):
                outer.report()
        _open.append(begun)
        if is_reported:
            begun.report()
        return begun

    def close(self, bar: Any) -> None:
        if id(bar) in self.by_id:
            self.by_id[id(bar)].close()


def _close_one_left_open() -> None:
    """Makes room. Scripts leave bars open, and a notebook's disabled bar never closes."""
    by_hand = [earlier for earlier in _open if not earlier.is_iterated]
    if by_hand:
        by_hand[len(by_hand) // 2].close()  # the first may be the outer one, and the last in use


def _gone() -> None:
    """Stands for the reference to a bar that is no longer looked at."""


def _has_gradients() -> bool:
    """Whether the caller is outside `torch.no_grad`, as it is without PyTorch."""
    is_enabled = getattr(sys.modules.get("torch"), "is_grad_enabled", None)
    return is_enabled is None or bool(is_enabled())
