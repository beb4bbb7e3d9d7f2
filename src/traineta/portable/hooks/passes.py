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

from ..cadence import interval_at
from ..clock import now
from ..observations import HELD_OUT, BarSeen
from .allowance import NOTABLE_S, Allowance
from .seams import Hook
from .values import numbers_among

MOST_OPEN = 20
_WORD = re.compile(r"(?<!\S)\S{1,30}(?!\S)")  # a longer one may be a path or a secret

Describe = Callable[[Any], "tuple[str, float | None]"]  # gives a bar's label and its total

_numbers = itertools.count()
_open: list[Pass] = []  # of all libraries, the outermost first
_drawn_bars = Allowance(burst=500, per_second=100)
_hidden_bars = Allowance(burst=500, per_second=100)
_early_moves = Allowance(burst=1000, per_second=10)
_late_values = Allowance(burst=1000, per_second=100)


class Pass:
    """One pass of a progress bar. It tells of a move only now and then, but for news.

    One that opens beyond the allowance is silent until it has lasted. It never holds its bar.
    """

    is_iterated = False  # so it is counted by its items, and not by the bar's updates
    _number: int | None = None  # once it has been told of
    _label = ""
    _total: float | None = None

    def __init__(
        self, hook: Hook, bar: weakref.ref[Any], describe: Describe, done: float, is_hidden: bool
    ) -> None:
        self.done = done
        self.due = math.inf
        self.is_open = True
        self._hook = hook
        self._bar = bar
        self._describe = describe
        self._began = now()
        self._values: dict[str, float] = {}
        allowance = _hidden_bars if is_hidden else _drawn_bars
        has_token = allowance.spend()
        if has_token:
            self._is_followed = hook.listener.follows_loops
        else:  # that is slow to ask, so it waits for the first report
            self._is_followed = threading.get_ident() == threading.main_thread().ident
        if not self._is_followed or len(_open) >= MOST_OPEN:
            self._is_followed = False
            return
        self.due = self._began + NOTABLE_S
        for outer in _open:
            if outer._number is None and (has_token or self._began >= outer.due):
                outer.report()
        _open.append(self)
        if has_token:
            self.report()

    def set_values(self, values: dict[Any, Any]) -> None:
        """They are told with the next move, or at once if the bar has closed."""
        if not self._is_followed:
            return
        numbers = numbers_among(values.items())
        self._values.update(numbers)
        if self._number is None or not any(map(HELD_OUT.search, numbers)):
            return
        if not self.is_open:
            if _late_values.spend():
                self.report()
        elif _has_gradients() and _early_moves.spend():
            self.due = 0.0

    def move(self, done: float) -> None:
        self.done = done
        if now() >= self.due:
            self.report()

    def close(self) -> None:
        if not self.is_open:
            return
        self.is_open = False
        self.due = math.inf
        if not self._is_followed:
            return
        outer = None if self._number is None else self._outer()
        _open.remove(self)
        if self._number is not None:
            self.report(outer)

    def report(self, outer: Pass | None = None) -> None:
        at = now()
        if self.is_open:
            self.due = at + interval_at(at - self._began) / 2
        if not self._hook.listener.follows_loops:
            return
        if self._number is None:
            self._number = os.getpid() << 32 | next(_numbers)
            self.due = 0.0  # only its first move shows whether it has gradients
        outer = outer or self._outer()
        if outer:
            outer.due = 0.0  # each move of a bar that holds others is news
        self._look_at_bar()
        seen = BarSeen(
            at=at,
            bar=self._number,
            outer=outer._number if outer else None,
            label=" ".join(_WORD.findall(self._label)),
            done=float(self.done),
            total=self._total,
            has_gradients=_has_gradients(),
            is_closed=not self.is_open,
            values=self._values,
        )
        self._values = {}
        self._hook.listener.observe(seen)

    def _look_at_bar(self) -> None:
        """Once the bar is gone, its last label and total stand."""
        bar = self._bar()
        if bar is None:
            return
        label, total = self._describe(bar)
        self._label = label[:200]
        self._total = float(total) if total else None

    def _outer(self) -> Pass | None:
        """The nearest pass before it that has been told of, and has yet to fill."""
        if self not in _open:
            return None
        for earlier in reversed(_open[: _open.index(self)]):
            earlier._look_at_bar()
            if earlier._number is not None and earlier.done != earlier._total:
                return earlier
        return None


class Passes:
    """The latest pass of each bar of a library, for as long as the bar lives.

    They go by the bars' identity, since tqdm compares bars by their row.
    """

    def __init__(self, hook: Hook, describe: Describe) -> None:
        self._hook = hook
        self._describe = describe
        self.by_id: dict[int, Pass] = {}

    def begin(self, bar: Any, done: float, is_hidden: bool) -> Pass:
        self.close(bar)
        key = id(bar)
        reference = weakref.ref(bar, lambda _: self._forget(key))
        begun = Pass(self._hook, reference, self._describe, done, is_hidden)
        self.by_id[key] = begun
        return begun

    def close(self, bar: Any) -> None:
        latest = self.by_id.get(id(bar))
        if latest and latest.is_open:
            latest.close()

    def _forget(self, key: int) -> None:
        last = self.by_id.pop(key, None)
        if last and last.is_open:
            self._hook.attempt(last.close)


def _has_gradients() -> bool:
    is_enabled = getattr(sys.modules.get("torch"), "is_grad_enabled", None)
    return bool(is_enabled()) if is_enabled else True
