"""What the callbacks for sweeps have in common."""

from dataclasses import replace
from typing import TYPE_CHECKING, Any

from traineta.forecast.forecast import Forecast
from traineta.forecast.state import events
from traineta.portable.guard import Guard
from traineta.portable.part_counter import new_number
from traineta.session.options import Keywords, checked_options, plain_keywords
from traineta.session.tracking.tracked_job import TrackedJob
from traineta.session.tracking.tracked_run import unknown

if TYPE_CHECKING:
    from typing_extensions import Unpack


class SweepCallback:
    """Holds a job with one loop of trials, for each sweep that it is used in."""

    _loop: events.PartsPlanned

    def __init__(self, **keywords: "Unpack[Keywords]") -> None:
        self._keywords = plain_keywords(checked_options(**keywords))
        self._guard = Guard(defers=True)
        self._job: TrackedJob | None = None

    def forecast(self) -> Forecast:
        """The forecast for the sweep under way, or for the last one."""
        if not self._job:
            return unknown("The sweep has not begun.")
        return self._job.forecast()

    def __getstate__(self) -> dict[str, Any]:
        """The attributes without the sweep, which cannot follow a copy to another process."""
        return vars(self) | dict.fromkeys(("_job", "_guard", "_loop"))

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._guard = Guard(defers=True)

    def _open(self, count: int | None, workers: int, done_before: int = 0) -> TrackedJob:
        """Begins the job of a sweep. `max_time` is its timeout: no trial begins after that."""
        options = checked_options(**self._keywords)
        plan = events.JobPlanned(0.0, is_explicit=True)
        job = TrackedJob(replace(options, max_time_s=None), self._guard, plan)
        self._job = job
        self._loop = events.PartsPlanned(
            at=0.0,
            loop=new_number(),
            unit="trial",
            count=count,
            workers=workers,
            done_before=done_before,
            ends_at=options.max_time_s,
        )
        job.tell(self._loop)
        return job

    def _replan(self, job: TrackedJob, **changes: Any) -> None:
        """Records a change to the loop of trials, if it is one."""
        loop = replace(self._loop, **changes)
        if loop != self._loop:
            self._loop = loop
            job.tell(replace(loop, at=job.now()))

    def _close(self, job: TrackedJob) -> None:
        self._replan(job, is_over=True)
        job.close()
