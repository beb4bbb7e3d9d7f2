"""A run that is followed through its log: whether it lives, and its forecast."""

import contextlib
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from traineta.cluster import slurm
from traineta.cluster.allocation import recent_allocation
from traineta.errors import TrainetaError, logger
from traineta.forecast.methods import recorded_method
from traineta.forecast.reasons import KILLED, log_ends
from traineta.forecast.state import events
from traineta.forecast.state.run_state import if_finite
from traineta.forecast.status import Status
from traineta.history.liveness import LogFacts
from traineta.logs.find import Log, logs_at
from traineta.logs.owners import Ending, Owner
from traineta.logs.readers.optuna_storage import without_login
from traineta.logs.readers.reader import LogError
from traineta.logs.sources.part_table import PartTableSource
from traineta.logs.sources.recorded_run import JournalSource
from traineta.logs.sources.table import TableSource
from traineta.loops.overrides import Overrides
from traineta.portable.guard import Guard
from traineta.session import environment
from traineta.session.options import Options
from traineta.session.pipeline import Sink
from traineta.session.setup import LiveSession
from traineta.session.sinks.context import RunContext
from traineta.session.sources.earlier_runs import Recall
from traineta.views import wording
from traineta.views.facts import facts
from traineta.views.notify.outlook import Outlook, ended, killed, outlook_of, stalled

State = Literal["running", "finished", "stalled", "failed", "ended"]

POLL_S = 0.5
SEARCH_GAP_S = 10.0  # between searches for the next training of a run's owner
SETTLED_S = 10  # a last line that has stood this long is not being written


@dataclass(frozen=True)
class WatchResult:
    """How a watched run stands at one moment."""

    state: State
    status: Status
    is_over: bool  # nothing more is to be expected


class WatchedRun:
    """A session whose source is a log.

    The `owner`, where it is known, says whether the run lives, and in which Slurm job.
    """

    def __init__(
        self, log: Log, given: Overrides, sinks: tuple[Sink, ...] = (), owner: Owner | None = None
    ) -> None:
        self.path = log.path
        self.owner = owner
        self.source = log.open(log.path, given)
        self.guard = Guard()
        started = self.source.started
        method = recorded_method(started.method)
        self.session = LiveSession(started, method, self.guard, [self.source])
        self.session.add_sinks(sinks)
        self.session.plan_parts(given.parts)
        self.state = self.session.state
        self.choice: str | None = None  # why this run, of several
        self._owners_ending: Ending | None = None
        self._modified_at = log.modified_at

    @property
    def has_journal(self) -> bool:
        return isinstance(self.source, JournalSource)

    @property
    def changed_at(self) -> float:
        """When the log last changed. For a copy, that is later than its last stamp."""
        return max(self._modified_at, self.liveness.heard)

    def poll(self, to_the_end: bool) -> None:
        """Reads what is new."""
        # The owner is asked first, so that the last lines of one that has just ended are read.
        if self.owner:
            self._owners_ending = self.owner.ending()
        self.source.to_the_end = to_the_end or self._owners_ending is not None
        self.session.poll()
        # Only a table's rows show that it holds one fit, so this cannot be refused any sooner.
        if self.state.job.plan and isinstance(self.source, TableSource):
            raise LogError(
                f"{self.path} holds one fit, so --parts does not apply; watch the output"
            )
        self.liveness = self.source.liveness(self.state)
        began = self.liveness.began if math.isfinite(self.liveness.began) else 0.0
        self.state.started = replace(self.state.started, time=began)

    def result(self, now: float) -> WatchResult:
        """How the run stands at `now`, in POSIX seconds. A silent run is not counted down."""
        state = self._facts().state_at(now)
        _, owners_reason = self._owners_ending or (None, "")
        if state == "running" and self.owner and self.source.outcome:
            return self._between_trainings(self.owner)
        if state == "running":
            return self._running(now)
        if state == "stalled" or state == "died":
            return self._silent(now, has_died=state == "died")
        if state == "ended":
            return self._ended_unexplained(owners_reason)
        result = self._ended(now, state)
        if self.source.outcome == state:
            return result
        return replace(result, status=_with_reason(result.status, owners_reason))

    def outlook(self, result: WatchResult, now: float) -> Outlook:
        """The run as messages describe it."""
        outlook = outlook_of(result.status)
        if result.state == "ended":
            return ended(outlook, self.source.why_no_outcome)
        if result.is_over and not result.status.ended:
            return killed(outlook)
        if self._owners_ending and result.state == "failed":
            _, reason = self._owners_ending
            return replace(outlook, ending=f"{outlook.ending} {reason}")
        if result.state == "stalled":
            outlook = replace(outlook, is_sampled=self.liveness.pulse == "samples")
            return stalled(outlook, now - self.liveness.silent_since)
        return outlook

    def assumptions(self) -> list[str]:
        """What was assumed of the run: sentences, each with the flag that overrides it."""
        plan = replace(self.state.plan, metric=self.state.metric, mode=self.state.mode)
        if plan.stop and self.source.patience:
            # The rule counts only the checks that the log shows.
            plan = replace(plan, stop=replace(plan.stop, patience=self.source.patience))
        shows_a_fit = self.state.progress.batches or not self.state.job.groups
        sentences: list[str | None] = []
        if plan.metric or plan.found_at or (plan.read_from and shows_a_fit):
            sentences.append(wording.assumed(plan, "--max-epochs"))
        sentences.append(self.source.example)
        sentences += [f"Assumed: {note}." for note in (self.choice, *self.source.notes) if note]
        return [sentence for sentence in sentences if sentence]

    def to_dict(self, result: WatchResult) -> dict[str, Any]:
        """The JSON of `traineta watch`."""
        status = result.status
        # The log itself knows these better: a patience may be in rounds, and a value a part's.
        last = if_finite(self.source.last_value(self.state))
        checks = replace(status.checks, patience=self.source.patience, last=last)
        if status.job and not self.source.has_fit:
            checks = replace(checks, done=0, cap=None, best=self.state.job.best_value(checks.mode))
        return facts(replace(status, checks=checks), result.state, self.assumptions())

    def _facts(self) -> LogFacts:
        facts = LogFacts(self.liveness, self.changed_at, self.has_journal, self.source.outcome)
        if self.owner is None:
            return facts
        owners_outcome, _ = self._owners_ending or (None, "")
        return replace(
            facts,
            is_owner_alive=self._owners_ending is None,
            owners_outcome=owners_outcome,
            owner_runs_commands=self.owner.runs_commands,
        )

    def _age_s(self, now: float) -> float:
        return max(now - self.liveness.began, self.state.at)

    def _ended(self, now: float, outcome: events.Outcome) -> WatchResult:
        state = self.state
        if not state.ended:
            # A log may yet go on, so the session's own state stays open.
            state = state.after(events.Ended(state.at, outcome))
        status = self.session.status(self._age_s(now), state)
        return WatchResult("finished" if outcome == "finished" else "failed", status, is_over=True)

    def _ended_unexplained(self, cause: str = "") -> WatchResult:
        """The result of a log that is over, so that nothing is forecast of it."""
        status = self.session.status(self.state.at)
        forecast = replace(status.forecast, remaining=None, stop=None, fraction=None)
        position = replace(status.position, end=None)
        status = replace(status, forecast=forecast, position=position, limit=None)
        if status.job:
            parts = status.job.position
            # One open part is where the log ends. Several would be worded as still running.
            if parts.running > 1:
                parts = replace(parts, running=0)
            status = replace(status, job=replace(status.job, position=parts, part_left=None))
        explanation = self.source.why_no_outcome or log_ends(wording.position_of(status))
        reason = f"{cause} {explanation}".lstrip()
        return WatchResult("ended", _with_reason(status, reason), is_over=True)

    def _between_trainings(self, owner: Owner) -> WatchResult:
        """The result while an owner outlives the training in its log, and may begin another."""
        status = self.session.status(self.state.at)
        verbs: dict[object, str] = {"finished": "finished", "abandoned": "ended"}
        verb = verbs.get(self.source.outcome, "failed")
        reason = f"The last training has {verb}, but {owner.name} goes on."
        forecast = replace(status.forecast, remaining=None, fraction=None, reason=reason)
        status = replace(status, forecast=forecast, ended=None, limit=None)
        return WatchResult("running", status, is_over=False)

    def _silent(self, now: float, has_died: bool) -> WatchResult:
        status = self.session.status(self.state.at)
        status = replace(status, forecast=replace(status.forecast, remaining=None), ended=None)
        if has_died and self.liveness.place.pid:
            return WatchResult("failed", _with_reason(status, KILLED), is_over=True)
        silence = wording.duration(now - self.liveness.silent_since)
        reason = f"The run has written nothing for {silence}, so it has stalled or ended."
        return WatchResult("stalled", _with_reason(status, reason), is_over=has_died)

    def _running(self, now: float) -> WatchResult:
        status = self.session.status(self._age_s(now))
        if not (status.forecast.remaining or self.has_journal or status.job):
            status = _with_reason(status, _what_is_missing(status))
        return WatchResult("running", status, is_over=False)


class LogWatcher:
    """Looks at a watched run again and again, and passes each result to the standard sinks."""

    def __init__(self, run: WatchedRun, options: Options) -> None:
        self._run = run
        self._options = options
        self.slurm_job: str | None = None
        self.next_run: WatchedRun | None = None
        # A journal holds its own earlier runs and limit, and a table of parts has no use for them.
        if not (run.has_journal or isinstance(run.source, PartTableSource)):
            self._read_history()
            self._read_allocation()
        if options.deadline:
            run.state.started = replace(run.state.started, deadline=options.deadline)

    def follow(
        self, once: bool, find_next: Callable[[], WatchedRun | None] = lambda: None
    ) -> WatchResult:
        """Follows the run until it is over, or for one look, and returns the last result.

        While the log is at its end or silent, `find_next` is asked for a later training of the
        same owner. One that it finds becomes `next_run`, and this one is left.
        """
        run = self._run
        searched_at = -math.inf
        session = run.session
        session.go_live(RunContext(run.state.started, self._options, run.guard, watcher=self))
        try:
            while True:
                self._result = self._look(once)
                if once or self._result.is_over:
                    break
                is_idle = run.source.outcome or self._result.state == "stalled"
                if is_idle and time.monotonic() - searched_at > SEARCH_GAP_S:
                    self.next_run = find_next()
                    searched_at = time.monotonic()
                    if self.next_run:
                        return self._result
                session.publish(time.time(), self._result.status)
                time.sleep(POLL_S)
            session.publish_end(self._result.status)
        finally:
            session.close()
        return self._result

    def milestone(self) -> object:
        """A value that changes whenever the run has moved on, stalled or ended."""
        state = self._run.state
        return state.at, state.progress.checks, state.job.ended, self._result.state

    def facts(self) -> dict[str, Any]:
        """The run at the latest look, as `traineta watch --json` prints it."""
        return self._run.to_dict(self._result)

    def outlook(self) -> Outlook:
        """The run at the latest look, as messages describe it."""
        return self._run.outlook(self._result, time.time())

    def _read_history(self) -> None:
        """Waits for the curves of the logs that were imported, by name or by project."""
        logs_project = environment.project_folder(self._run.path.absolute()).name
        history = self._run.session.use_history(Recall(paces=False), [logs_project])
        history.wait()

    def _read_allocation(self) -> None:
        """Asks for the limit of the run's Slurm job, or of the one that this process is in."""
        owner = self._run.owner
        self.slurm_job = owner.job if owner else slurm.own_job()
        if self.slurm_job:
            # The session would ask from a thread, which is too late for a single answer.
            with contextlib.suppress(slurm.SlurmError):
                recent_allocation(self.slurm_job)

    def _look(self, once: bool) -> WatchResult:
        is_settled = time.time() - self._run.liveness.heard > SETTLED_S
        try:
            self._run.poll(to_the_end=once or is_settled)
        except (OSError, TrainetaError) as error:
            logger.debug("assumed that the log is being rewritten, since %s", error)
        return self._run.result(time.time())


def latest_run(
    path: Path, given: Overrides, to_the_end: bool, sinks: tuple[Sink, ...] = ()
) -> WatchedRun:
    """The run at a path, or the latest of those under it, as far as it has been written."""
    logs = logs_at(path)
    run = WatchedRun(logs[-1], given, sinks)
    run.poll(to_the_end)
    if len(logs) > 1:
        latest = logs[-1].path
        if latest.is_relative_to(path):
            latest = latest.relative_to(path)
        run.choice = f"of {len(logs)} runs, {latest} is the latest (name another)"
    logger.debug("reading %s. %s", without_login(run.path), " ".join(run.assumptions()))
    return run


def _with_reason(status: Status, reason: str) -> Status:
    return replace(status, forecast=replace(status.forecast, reason=reason))


def _what_is_missing(status: Status) -> str:
    if status.forecast.stop is None and status.position.cap is None:
        return "The log states no end: pass --max-epochs, --patience, or both."
    return "The log has no times, so the forecast is in checks until new lines show the pace."
