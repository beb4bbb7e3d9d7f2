"""The object that a job of several parts talks to."""

import os
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import timedelta
from types import TracebackType
from typing import Any, Literal, SupportsFloat, TypeVar, get_args

from traineta import arguments
from traineta.errors import TrainetaError
from traineta.forecast.forecast import Forecast
from traineta.forecast.state import events
from traineta.portable.events import ending, part_state
from traineta.portable.guard import Guard, guarded
from traineta.portable.numbers import length_of, number_at_hand
from traineta.portable.part_counter import new_number, plain_params, plain_value
from traineta.session.options import checked_options
from traineta.session.tracking.tracked_job import TrackedJob

Item = TypeVar("Item")

MOST_PARTS = 10**6


class Job:
    """Forecasts several trainings as one, such as five folds and a test. Use it in a `with` block.

    A `Tracker` or an `ETA` that starts within the block joins it. With neither `each` nor `begin`,
    each such run is a part.

    Args:
        parts: How many parts there are, or their names in order.
        workers: How many parts run at once.
        mode: Whether a lower or a higher `value` of a part is better, for the report.
        max_time: Seconds, or a `timedelta`, from now until your code stops by itself.

    The other keywords are those of `Tracker`.
    """

    def __init__(
        self,
        parts: int | Sequence[str] | None = None,
        *,
        workers: int = 1,
        mode: Literal["min", "max"] = "min",
        max_time: float | timedelta | None = None,
        time_limit: float | timedelta | None = None,
        method: str | os.PathLike[str] = "auto",
        name: str | None = None,
        record: bool = True,
        display: bool = True,
        on_forecast: Callable[[Forecast], object] | None = None,
        clock: Callable[[], float] | None = None,
        notify: str | Sequence[str] | None = None,
    ) -> None:
        arguments.one_of("mode", mode, ("min", "max"))
        total, names = _checked_parts(parts)
        plan = events.JobPlanned(
            at=0.0,
            total=total,
            names=names,
            workers=arguments.whole_number("workers", workers, 1),
            mode=mode,
            max_time_s=None if max_time is None else arguments.duration("max_time", max_time),
            is_explicit=True,
        )
        options = checked_options(
            time_limit=time_limit,
            method=method,
            name=name,
            record=record,
            display=display,
            on_forecast=on_forecast,
            clock=clock,
            notify=notify,
        )
        self._guard = Guard(defers=True)
        self._job = TrackedJob(options, self._guard, plan)
        self._turns: dict[int, events.PartsPlanned] = {}  # the loop of `each` that a thread is in

    def each(self, items: Iterable[Item]) -> Iterator[Item]:
        """Yields the items, and makes each iteration a part. Their `len` gives `parts`."""
        job, thread, count = self._job, threading.get_ident(), length_of(items)
        if outer := self._turns.get(thread):
            job.tell_now(lambda at: replace(outer, at=at, runs_each=count))
            yield from items
            return
        loop = events.PartsPlanned(job.now(), new_number(), count=count)
        job.tell(loop)
        part = 0
        try:
            for item in items:
                part, self._turns[thread] = job.begin_part(None, {}), loop
                yield item
                del self._turns[thread]
                job.end_part(part, "finished", None)
        finally:
            if self._turns.pop(thread, None):
                job.tell_now(lambda at: events.PartEnded(at, part, was_left=True))
            job.tell_now(lambda at: replace(loop, at=at, is_over=True))

    def begin(self, name: str | None = None, *, params: Mapping[str, Any] | None = None) -> "Part":
        """Begins a `Part`. Parts may overlap, and be begun from several threads.

        Inside an iteration of `each`, which is a part already, it does nothing.

        Args:
            name: The stage's name; by default the next in `parts`.
            params: A trial's hyperparameters, which help to forecast its time.
        """
        if threading.get_ident() in self._turns:
            return Part(self, None)
        name = None if name is None else str(name)
        return Part(self, self._job.begin_part(name, (params and self._plain(params)) or {}))

    def forecast(self) -> Forecast:
        """The latest `Forecast` of the whole job. Its `stop` and `cost` are the latest run's."""
        return self._job.forecast()

    def close(self) -> None:
        """Ends the job as finished, as leaving the `with` block does."""
        self._job.close()

    def __enter__(self) -> "Job":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self._job.close(error)

    @guarded
    def _plain(self, params: Mapping[str, Any]) -> events.Params:
        return plain_params(params)

    @guarded
    def _value(self, value: SupportsFloat | None) -> float | None:
        return plain_value(value if type(value) is float else number_at_hand(value))


class Part:
    """What `Job.begin` returns. End it with `end`, or use it in a `with` block."""

    def __init__(self, job: Job, number: int | None) -> None:
        self._job, self._number = job, number

    def end(
        self,
        state: Literal["finished", "pruned", "failed"] = "finished",
        value: SupportsFloat | None = None,
    ) -> None:
        """Ends the part. A second call does nothing.

        Args:
            state: `"finished"`, `"pruned"` or `"failed"`.
            value: Its result, such as a trial's score.
        """
        if state not in _STATES:
            self._job._guard.warn(f"takes the state {state!r} as 'finished'; it knows {_STATES}")
            state = "finished"
        number, self._number = self._number, None
        if number is not None:
            self._job._job.end_part(number, state, self._job._value(value))

    def __enter__(self) -> "Part":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.end(part_state(ending(0.0, error)))


_STATES = get_args(events.PartState)


def _checked_parts(parts: object) -> tuple[int | None, list[str]]:
    """Their number and their names."""
    if isinstance(parts, str) or not isinstance(parts, Iterable):
        total, names = arguments.count_or_none("parts", parts), []
    else:
        names = list(parts)
        if not (names and all(isinstance(it, str) and it for it in names)):
            raise TrainetaError(f"parts must be a number, or a list of names; got {parts!r}")
        total = len(names)
    if total and total > MOST_PARTS:
        raise TrainetaError(f"parts must be at most {MOST_PARTS:,}; got {total:,}")
    return total, names
