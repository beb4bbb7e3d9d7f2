"""The hook in the iterators of PyTorch's `DataLoader`, which times a plain loop's batches."""

from __future__ import annotations

import sys
import threading
from _thread import get_ident
from collections.abc import Callable
from typing import Any

from ..portable.data_wait import DataWait
from ..portable.observations import BatchesSeen
from .clock import now
from .frames import updates
from .seams import Hook

SHORTEST_GAP_S = 0.2  # between two reports
LONGEST_GAP_S = 60.0
GAP_SHARE = 0.01  # of the time so far
MOST_LOADERS = 50


class PassTimes:
    """The seconds within passes of one kind, and the part of them that was lost to waiting."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.waited_s = 0.0


class Batches:
    """Sums up the time of the main thread's batches, and reports it now and then."""

    def __init__(self, data: Any, hook: Hook) -> None:
        self._data = data
        self._hook = hook
        self._has_gradients = sys.modules["torch"].is_grad_enabled
        self._wait = DataWait()
        self._training = PassTimes()
        self._validation = PassTimes()
        self._in_hand: PassTimes | None = None  # of the batch that the loop is working on
        self._trained_on: set[int] = set()  # the identities of those loaders' samplers
        self._updates_before = 0  # the latest pass
        self._is_followed = False
        self._first_at = 0.0
        self._reported_at = 0.0
        self._due = 0.0
        self._latest_at = 0.0

    def begin_wait(self, iterator: Any) -> None:
        if not iterator._num_yielded:
            self._updates_before = updates.count
        if not self._is_followed:
            return
        at = now()
        if self._in_hand:
            self._in_hand.seconds += at - self._latest_at
            self._in_hand = None  # and so it stays, if the pass is over
        self._latest_at = at
        self._wait.begin(at)

    def end_wait(self, iterator: Any) -> None:
        at = now()
        times = self._training if self._trains(iterator) else self._validation
        if self._is_followed:
            times.seconds += at - self._latest_at
            times.waited_s += self._wait.end(at)
        self._in_hand = times
        self._latest_at = at
        if not self._reported_at <= at < self._due:
            self._report(at)

    def _trains(self, iterator: Any) -> bool:
        """Whether a pass has gradients, and optimisers step in its loader's, if they do at all."""
        if not self._has_gradients():
            return False
        loader = id(iterator._index_sampler)
        if loader in self._trained_on:
            return True
        if updates.count == self._updates_before:
            return not updates.count
        if len(self._trained_on) >= MOST_LOADERS:
            self._trained_on.clear()
        self._trained_on.add(loader)
        return True

    def _report(self, at: float) -> None:
        """Tells of the time since the last report, unless a fit or a Tracker has timed it."""
        was_followed = self._is_followed
        is_a_worker = self._data.get_worker_info() is not None
        self._is_followed = not is_a_worker and self._hook.listener.follows_loops
        if not was_followed:
            self._first_at = at
        elif self._is_followed and at > self._reported_at:
            observation = BatchesSeen(
                at=at,
                seconds=at - self._reported_at,
                training_s=self._training.seconds,
                data_wait_s=self._training.waited_s,
                validation_s=self._validation.seconds,
                validation_wait_s=self._validation.waited_s,
            )
            self._hook.listener.observe(observation)
        for times in (self._training, self._validation):
            times.seconds = 0.0
            times.waited_s = 0.0
        gap_s = max(GAP_SHARE * (at - self._first_at), SHORTEST_GAP_S)
        self._reported_at = at
        self._due = at + min(gap_s, LONGEST_GAP_S)


def hook_batches(data: Any, hook: Hook) -> None:
    batches = Batches(data, hook)
    is_fetching = False  # a data set may draw on a loader of its own

    def timed(fetch: Callable[[Any], Any]) -> Callable[[Any], Any]:
        def next_batch(iterator: Any) -> Any:
            nonlocal is_fetching
            if is_fetching or get_ident() != threading.main_thread().ident:
                return fetch(iterator)
            hook.attempt(batches.begin_wait, iterator)
            is_fetching = True
            try:
                batch = fetch(iterator)
            finally:
                is_fetching = False
            hook.attempt(batches.end_wait, iterator)
            return batch

        return next_batch

    hook.wrap(data.dataloader._BaseDataLoaderIter, "__next__", timed)
