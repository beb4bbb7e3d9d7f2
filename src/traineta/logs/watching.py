"""A run that is followed through its log: whether it lives, and its forecast."""

import contextlib
import math
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from traineta.cluster import slurm
from traineta.cluster.allocation import recent_allocation
from traineta.errors import logger
from traineta.forecast.methods import recorded_method
from traineta.forecast.reasons import KILLED
from traineta.forecast.state import events
from traineta.forecast.state.schedule import schedule_ahead
from traineta.forecast.status import Status
from traineta.logs.find import Log, logs_at
from traineta.logs.owners import Owner
from traineta.logs.readers.optuna_storage import without_login
from traineta.logs.readers.reader import LogError
from traineta.logs.sources.part_table import PartTableSource
from traineta.logs.sources.recorded_run import JournalSource
from traineta.logs.sources.table import TableSource
from traineta.loops.overrides import Overrides
from traineta.portable.guard import Guard
from traineta.session import environment
from traineta.session.pipeline import Session, Sink
from traineta.session.sources.allocation import AllocationSource
from traineta.session.sources.earlier_runs import HistorySource
from traineta.views import wording
from traineta.views.notify.outlook import Outlook, killed, outlook_of, stalled

State = Literal["running", "finished", "stalled", "failed"]


@dataclass(frozen=True)
class WatchResult:
    """How a watched run stands at one moment."""

    state: State
    status: Status
    is_over: bool  # nothing more is to be expected


class WatchedRun:
    """A session whose source is a log."""

    def __init__(
        self, log: Log, given: Overrides, sinks: tuple[Sink, ...] = (), owner: Owner | None = None
    ) -> None:
        """The `owner`, where it is known, tells whether the run lives, and in which Slurm job."""
        self.path, self.owner = log.path, owner
        self.source, self._guard = log.open(log.path, given), Guard()
        started = self.source.started
        self.session = Session(started, recorded_method(started.method), self._guard, [self.source])
        self.session.add_sinks(sinks)
        self.state = self.session.state
        if given.parts:
            self.session.apply(events.JobPlanned(0.0, given.parts))
        self.choice: str | None = None  # why this run, of several

    @property
    def has_journal(self) -> bool:
        return isinstance(self.source, JournalSource)

    def add_context(self) -> None:
        """Adds earlier runs, and the limit of its Slurm job, or of the one that this process is in.

        A journal has its own. Other logs draw on those that were imported, by name or project.
        """
        if self.has_journal or isinstance(self.source, PartTableSource):
            return
        projects = [environment.project_folder(self.path.absolute()).name]
        projects.append(environment.project_name())
        started = self.state.started
        method = recorded_method(started.method)
        history = HistorySource(started, projects, self._guard, method, has_paces=False)
        history.wait()
        self.session.sources.append(history)
        if job := self.owner.job if self.owner else slurm.own_job():
            with contextlib.suppress(slurm.SlurmError):  # so that even one answer has the limit
                recent_allocation(job)
            self.session.sources.append(AllocationSource(job, self._guard))

    def set_deadline(self, due: float) -> None:
        self.state.started = replace(self.state.started, deadline=due)

    def poll(self, to_the_end: bool) -> None:
        """Reads what is new."""
        self._ending = self.owner.ending() if self.owner else None  # first, for its last lines
        self.source.to_the_end = to_the_end or self._ending is not None
        self.session.poll()
        if self.state.job.plan and isinstance(self.source, TableSource):  # now that it has rows
            raise LogError(
                f"{self.path} holds one fit, so --parts does not apply; watch the output"
            )
        self.liveness = self.source.liveness(self.state)
        began = self.liveness.began if math.isfinite(self.liveness.began) else 0.0
        self.state.started = replace(self.state.started, time=began)

    def result(self, now: float) -> WatchResult:
        """`now` is in POSIX seconds. A run that has gone silent is not counted down."""
        state, outcome = self.state, self.source.outcome
        ending = None if outcome else self._ending
        outcome = ending[0] if ending else outcome
        life = None if outcome else self.liveness.life_at(now)
        life = "stalled" if life == "died" and self.owner else life
        is_silent = life in ("stalled", "died")
        if outcome and not state.ended:  # a log may yet go on, so its own state stays open
            state = state.after(events.Ended(state.at, outcome))
        elapsed_s = state.at if is_silent else max(now - self.liveness.began, state.at)
        status = self.session.status(elapsed_s, state)
        forecast = status.forecast
        found: State = "stalled" if is_silent else "running"
        if outcome:
            found = "finished" if outcome == "finished" else "failed"
            forecast = replace(forecast, reason=ending[1]) if ending else forecast
        elif is_silent:
            silence = wording.duration(now - self.liveness.heard)
            reason = f"The run has written nothing for {silence}, so it has stalled or ended."
            if life == "died" and self.liveness.place.pid:
                found, reason = "failed", KILLED
            forecast = replace(forecast, reason=reason, remaining=None)
        elif not (forecast.remaining or self.has_journal or status.job):
            forecast = replace(forecast, reason=_what_is_missing(status))
        return WatchResult(found, replace(status, forecast=forecast), life in (None, "died"))

    def outlook(self, result: WatchResult, now: float) -> Outlook:
        """The run as messages tell of it."""
        last = outlook_of(result.status)
        if result.is_over and not result.status.ended:
            return killed(last)
        if self._ending and result.state == "failed":  # as Slurm gives it
            return replace(last, ending=f"{last.ending} {self._ending[1]}")
        return stalled(last, now - self.liveness.heard) if result.state == "stalled" else last

    def assumptions(self) -> list[str]:
        """Sentences, each with the flag that overrides it."""
        plan = replace(self.state.plan, metric=self.state.metric, mode=self.state.mode)
        notes = [f"Assumed: {text}." for text in (self.choice, *self.source.notes) if text]
        is_read = plan.metric or (
            plan.read_from and (self.state.progress.batches or not self.state.job.groups)
        )
        assumed = wording.assumed(plan, "--max-epochs") if is_read else None
        return [*filter(None, (assumed, self.source.example)), *notes]

    def to_dict(self, result: WatchResult) -> dict[str, Any]:
        """The JSON of `traineta watch`."""
        state, status, last = self.state, result.status, self.source.last_value(self.state)
        schedule = schedule_ahead(state.plan, state.progress)
        checks, max_checks = schedule.checks, schedule.max_checks
        if state.plan.read_from and not state.progress.validates:
            checks, max_checks = math.floor(status.position.done), status.position.cap
        if status.job and not self.source.has_fit:
            checks, max_checks = 0, None
        return {
            "state": result.state,
            "checks": checks,
            "max_checks": max_checks,
            "patience": self.source.patience,
            "metric": state.metric,
            "mode": state.mode or "min",
            "last": last if last is not None and math.isfinite(last) else None,
            **status.forecast.to_dict(),
            "fit_chance": status.limit and status.limit.chance,
            "assumptions": self.assumptions(),
        }


def latest_run(
    path: Path, given: Overrides, to_the_end: bool, sinks: tuple[Sink, ...] = ()
) -> WatchedRun:
    """The run at a path, or the latest of those under it, as far as it has been written."""
    logs = logs_at(path)
    run = WatchedRun(logs[-1], given, sinks)
    run.poll(to_the_end)
    if len(logs) > 1:
        latest = logs[-1].path
        latest = latest.relative_to(path) if latest.is_relative_to(path) else latest
        run.choice = f"of {len(logs)} runs, {latest} is the latest (name another)"
    logger.debug("reading %s. %s", without_login(run.path), " ".join(run.assumptions()))
    return run


def _what_is_missing(status: Status) -> str:
    if status.forecast.stop is None:
        return "The log states no end: pass --max-epochs, --patience, or both."
    return "The log has no times, so the forecast is in checks until new lines show the pace."
