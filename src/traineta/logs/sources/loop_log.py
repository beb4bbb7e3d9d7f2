"""A log that is read as a plain loop: by the facts in its lines or rows."""

import shlex
from abc import abstractmethod
from collections.abc import Iterator
from pathlib import Path

from traineta.forecast.job_forecast import is_a_job
from traineta.forecast.silence import longest_part_s
from traineta.forecast.state import events
from traineta.forecast.state.parts_ahead import parts_ahead
from traineta.forecast.state.run_state import RunState
from traineta.history.liveness import Liveness
from traineta.logs.readers.reader import LogError, NothingYetError
from traineta.logs.settings_beside import settings_beside
from traineta.logs.sources.base import LogSource, header_for
from traineta.loops import names
from traineta.loops.facts import Facts, PartSign, Remarks
from traineta.loops.overrides import Overrides
from traineta.loops.plain_loop import Loop
from traineta.loops.shown_parts import PrintedParts
from traineta.loops.text.thinning import Moment

BUFFERED_S = 20.0  # output to a file comes late
LONG_BAR_S = 60.0
ONE_WORKER = "one fit at a time, so divide the time by any n_jobs (traineta run sees that)"


class LoopLog(LogSource):
    """A log of facts. Its old ones have only the times that they state; new ones, their arrival."""

    _heard: float | None  # when it was last written, in POSIX seconds
    _heard_at: float  # the same on the run's own clock

    def __init__(self, path: Path, given: Overrides) -> None:
        super().__init__(header_for(path), given)
        self.is_dated_by_file = True
        self._path = path
        self._read_anew()

    def poll(self, state: RunState) -> Iterator[events.Event]:
        if self._was_replaced:
            self._read_anew()
            yield events.JobPlanned(0.0, self._given.parts, is_anew=True)
        loop = self._loop
        modified_at = self._modified_at
        at = None
        has_own_times = loop.reading.clock not in (None, "arrivals") if loop.reading else loop.now
        is_timed_by_arrival = loop.tree.arrivals or not has_own_times
        if self._heard is not None and (loop.reading or state.job.groups) and is_timed_by_arrival:
            at = self._heard_at + modified_at - self._heard
        for moment in self._moments(at):
            yield from self._take(*moment, state)
        yield from loop.flush(state, is_all=True)
        self._heard = modified_at
        self._heard_at = loop.now if at is None else at
        self._require_understanding(state)
        self.patience = loop.patience
        self.outcome = loop.tree.ending
        if self.outcome is None and self.has_run_its_course(state):
            self.outcome = "finished"
        if self.outcome != "failed" and is_a_job(state.job):
            self.outcome = "finished" if self._has_job_ended(state) else None
        self.is_timed = bool(state.phases.durations) or (is_a_job(state.job) and state.at > 0)
        self.example = self._example(state)
        self.notes = self._beside.notes(state.plan, self._given)
        if self._sums_durations and state.job.planned_workers == 1:
            self.notes.append(ONE_WORKER)

    def last_value(self, state: RunState) -> float | None:
        return super().last_value(state) if state.checks.values else self._result

    def liveness(self, state: RunState) -> Liveness:
        assert self._heard is not None
        intervals = state.timeline.intervals(state.timeline.marks[-20:])
        usual_s = max(it.seconds for it in intervals) + BUFFERED_S if intervals else None
        usual_s = longest_part_s(state.job, usual_s)
        return Liveness(self._heard - self._heard_at, self._heard, usual_s)

    def _read_anew(self) -> None:
        self._open()
        self._beside = settings_beside(self._path)
        self._loop = Loop(self._given, self._given.max_epochs)
        self._loop.tree.add(None, Facts(remarks=Remarks(self._beside.settings)))
        self._sign: PartSign | None = None  # the last
        self._parts = PrintedParts(self._given.parts)
        self._heard, self._heard_at = None, 0.0
        self._result: float | None = None  # of the latest part, where no fit shows any value
        self._awaits_result = False
        self._sums_durations = False  # of a search's fits, since nothing else tells the time

    @abstractmethod
    def _open(self) -> None:
        """Goes to the start of the log."""

    @abstractmethod
    def _moments(self, at: float | None) -> Iterator[Moment]:
        """The new facts."""

    @property
    @abstractmethod
    def _was_replaced(self) -> bool:
        """Whether what was read has changed."""

    @property
    def _modified_at(self) -> float:
        return self._path.stat().st_mtime

    def _take(self, at: float | None, facts: Facts, state: RunState) -> Iterator[events.Event]:
        loop = self._loop
        sign = facts.part
        if sign and (sign != self._sign or sign.kind != "heading"):
            self._sign = sign
            yield from loop.flush(state, is_all=True)
            stated_at = self._parts.own_time(sign) if facts.stamp_s is None else facts.stamp_s
            loop.now = max(loop.now, at or stated_at or 0.0)
            if sign.unit == "fit" and sign.seconds is not None:
                self._sums_durations = at is None and facts.stamp_s is None
            self._parts.take_settings(loop.tree.settings)
            yield from self._parts.see(loop.now, sign, state.job)
        yield from loop.take(at, facts, state)
        if state.job.ended and not loop.has_position:
            self._take_result(facts)

    def _take_result(self, facts: Facts) -> None:
        """A trial's value stands on the line of its end, or on the next."""
        sign = facts.part
        if sign and sign.kind == "result":
            self._result = sign.value or self._result
            self._awaits_result = sign.value is None
        elif self._awaits_result:
            self._awaits_result = False
            found = (facts.values[name] for name in names.candidates(facts.values))
            self._result = next(found, self._result)

    def _has_job_ended(self, state: RunState) -> bool:
        """The end of a fit is that of the job only if it was the last, or if more is said of it."""
        job, has_fit_ended = state.job, self.outcome == "finished"
        total, loop = parts_ahead(job, state.at).total, job.groups[-1].loop if job.groups else None
        if total is not None:
            is_last = parts_ahead(job, state.at).done_before + job.begun >= total
            return is_last and (has_fit_ended or job.begun == job.ended or bool(state.fit_ended_at))
        if loop is None:
            return has_fit_ended
        return self._loop.has_closed_job and loop.done_before + job.begun > 1

    def _require_understanding(self, state: RunState) -> None:
        loop = self._loop
        wanted = self._given.metric
        # Without a stop rule, a run that has times ends alike whichever value is followed.
        it_matters = loop.patience or not state.phases.durations
        if rivals := it_matters and loop.reading and loop.reading.rivals:
            flags = " or ".join(f"--metric {shlex.quote(name)}" for name in rivals[:10])
            raise LogError(
                f"{self._path} has several validation values, and no sign of which one counts; "
                f"pass {flags}"
            )
        if wanted and not state.plan.metric and loop.tree.shelf.names:
            shown = map(names.shown_name, [*loop.tree.shelf.names][:25])
            found = ", ".join(map(shlex.quote, shown))
            raise NothingYetError(
                f"{self._path} has no value {wanted!r}; it has {found}; name one with --metric"
            )
        has_parts = state.job.ended > 1 or any(
            it.loop and it.loop.told_by == "count" for it in state.job.groups
        )
        self.has_fit = loop.is_training or bool(state.plan.metric) or _is_a_long_bar(state)
        if not (self.has_fit or has_parts or loop.tree.ending == "failed"):
            raise NothingYetError(f"{self._path} is no training log, or shows no epoch or step yet")

    def _example(self, state: RunState) -> str | None:
        if not state.checks.values:
            return None
        read = f"{state.plan.metric} = {state.checks.values[-1]:g}"
        return f"Check {state.progress.checks:,} was read as {read}."


def _is_a_long_bar(state: RunState) -> bool:
    """Whether a loop that shows no loss takes long enough for someone to ask when it will end."""
    unit = state.unit
    return unit.done > 0 and state.at * (unit.cap or unit.done) / unit.done >= LONG_BAR_S
