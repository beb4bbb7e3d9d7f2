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
from traineta.session.options import checked_options, seconds_or_none
from traineta.session.tracking.tracked_job import TrackedJob

Item = TypeVar("Item")

MOST_PARTS = 10**6
_STATES = get_args(events.PartState)


class Job:
    """Forecasts several trainings as one, such as five folds and a test. Use it in a `with` block.

    A `Tracker` or an `ETA` that starts within the block joins it. With neither `each` nor `begin`,
    each such run is a part.

    Args:
        parts: How many parts there are, or their names in order.
        workers: How many parts run at once.
        mode: Whether a lower or a higher `value` of a part is better, for the report.
            By default, as for the values of its runs.
        max_time: Seconds, or a `timedelta`, from now until your code stops by itself.

    The other keywords are those of `Tracker`.
    """

    def __init__(
        self,
        parts: int | Sequence[str] | None = None,
        *,
        workers: int = 1,
        mode: Literal["min", "max"] | None = None,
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
        if mode is not None:
            arguments.one_of("mode", mode, ("min", "max"))
        total, names = _checked_parts(parts)
        plan = events.JobPlanned(
            at=0.0,
            total=total,
            names=names,
            workers=arguments.whole_number("workers", workers, 1),
            mode=mode,
            max_time_s=seconds_or_none("max_time", max_time),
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
        job = self._job
        thread = threading.get_ident()
        count = length_of(items)
        # Within another `each`, the items are the runs of one part, and no parts themselves.
        outer_loop = self._turns.get(thread)
        if outer_loop:
            job.tell_now(lambda at: replace(outer_loop, at=at, runs_each=count))
            yield from items
            return

        loop = events.PartsPlanned(job.now(), new_number(), count=count)
        job.tell(loop)
        part = 0
        try:
            for item in items:
                part = job.begin_part(None, {})
                self._turns[thread] = loop
                yield item
                del self._turns[thread]
                job.end_part(part, "finished", None)
        finally:
            was_left_midway = self._turns.pop(thread, None) is not None
            if was_left_midway:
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
        if name is not None:
            name = str(name)
        plain = self._plain_params(params) if params else None
        return Part(self, self._job.begin_part(name, plain or {}))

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
    def _plain_params(self, params: Mapping[str, Any]) -> events.Params:
        return plain_params(params)

    @guarded
    def _plain_value(self, value: SupportsFloat | None) -> float | None:
        if type(value) is float:
            return plain_value(value)
        return plain_value(number_at_hand(value))


class Part:
    """What `Job.begin` returns. End it with `end`, or use it in a `with` block."""

    def __init__(self, job: Job, number: int | None) -> None:
        self._job = job
        self._number = number  # None once it has ended, or if it never was a part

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
        number = self._number
        self._number = None
        if number is not None:
            self._job._job.end_part(number, state, self._job._plain_value(value))

    def __enter__(self) -> "Part":
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        self.end(part_state(ending(0.0, error)))


def _checked_parts(parts: object) -> tuple[int | None, list[str]]:
    """The number and the names of the parts that the user gave. Wrong ones raise."""
    names = []
    if isinstance(parts, str) or not isinstance(parts, Iterable):
        total = arguments.count_or_none("parts", parts)
    else:
        names = list(parts)
        are_names = all(isinstance(name, str) and name for name in names)
        if not (names and are_names):
            raise TrainetaError(f"parts must be a number, or a list of names; got {parts!r}")
        total = len(names)
    if total and total > MOST_PARTS:
        raise TrainetaError(f"parts must be at most {MOST_PARTS:,}; got {total:,}")
    return total, names
