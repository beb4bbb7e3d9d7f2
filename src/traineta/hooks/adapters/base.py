"""What the adapters of all frameworks have in common."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any, ClassVar, Protocol

from ...portable import events
from ...portable.guard import Guard
from ...portable.meter import Meter
from ...portable.plan import Plan


class Run(Protocol):
    """Where the events of one fit go: to a session in this process, or to `traineta run`."""

    meter: Meter

    def close(self, error: BaseException | None = None) -> None:
        """Ends the run, as finished or by that exception."""

    def end_unclosed(self) -> None:
        """Ends a run of whose end nothing has told."""


class Adapter:
    """Turns a framework's hooks into the events of a run. It reads, and changes nothing.

    A subclass says where the events go, and mixes in the framework's own class of callbacks.
    """

    _packages: ClassVar[tuple[str, ...]] = ()  # the framework's import names
    _guard: Guard
    _plan: Plan
    _given: Any = None  # a stopper that the user has passed in
    _latest: Run | None = None
    _is_training = False
    _is_between_batches = False
    _reported_wait: int | None = None  # since the last check

    def _open_run(self, plan: Plan, leads: bool) -> Run:
        raise NotImplementedError

    @property
    def _meter(self) -> Meter:
        assert self._latest
        return self._latest.meter

    def _begin(self, plan: Plan, leads: bool = True) -> None:
        """Opens a run. `leads` is False where the framework says that this is not rank zero."""
        if self._latest:
            self._latest.end_unclosed()  # most frameworks call no hook on an exception
        self._plan = Plan(**{name: _plain(value) for name, value in vars(plan).items()})
        self._latest = self._open_run(self._plan, leads)
        self._is_training = True
        self._is_between_batches = False
        self._reported_wait = None

    def _end(self, error: BaseException | None = None) -> None:
        if not (self._is_training and self._latest):
            return
        self._is_training = False
        if isinstance(error, SystemExit):  # from within a fit, even an exit with 0 cuts it short
            self._mark(events.Ended, "interrupted", type(error).__name__)
        else:
            self._latest.close(error)

    def _batch_begins(self) -> None:
        """Counts the time since the last batch as a wait for the loader, which most of it is."""
        if self._is_between_batches:
            meter = self._meter
            meter.times_loading = True
            meter.data_wait_s += meter.data_wait.end(meter.clock())

    def _batch_ends(self) -> None:
        meter = self._meter
        meter.count(1)
        self._is_between_batches = True
        meter.data_wait.begin(meter.clock())

    def _mark(self, kind: Callable[..., events.Event], *fields: Any, **named: Any) -> None:
        """Emits an event of that kind, with the time and these fields."""
        self._is_between_batches = False
        if kind is events.Checked:
            self._reported_wait = None
        self._meter.mark(lambda at: kind(at, *map(_plain, fields), **named))

    def _agree_with(self, wait: int) -> None:
        """Reports the stopper's count of patience, if it has changed.

        A stopper may run after this callback, so its counter is read at a later hook.
        """
        if wait != self._reported_wait:
            self._reported_wait = wait
            self._meter.mark(lambda at: events.Recounted(at, int(wait)))

    def _replan(self, **changes: Any) -> None:
        """Records a change of plan, if it is one."""
        plan = replace(self._plan, **changes)
        if plan != self._plan:
            self._plan = plan
            self._mark(events.Replanned, plan)


def followed_stopper(given: Any, stoppers: list[Any], patience: Callable[[Any], float]) -> Any:
    """The stopper to follow: the one that was given, or else the run's least patient.

    A clone or a resume may leave the given one out of the run. One that is in it then comes first.
    """
    if given in stoppers:
        return given
    return min(stoppers, key=patience, default=given)


def _plain(value: Any) -> Any:
    """A NumPy number as Python's own. Frameworks pass such on, and a journal takes none."""
    return value.item() if hasattr(value, "item") else value
