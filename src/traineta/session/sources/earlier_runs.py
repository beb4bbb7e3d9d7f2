"""What the earlier runs of a workload tell of this one."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from statistics import median

from traineta.forecast.methods import Method
from traineta.forecast.state import events
from traineta.forecast.state.phases import Phase
from traineta.forecast.state.run_state import RunState
from traineta.forecast.stopping.censored import completed_run
from traineta.forecast.stopping.prior_runs import LEAST_CHECKS, MOST_PRIOR_RUNS
from traineta.forecast.stopping.unstated import FinishedRun, infer_rule
from traineta.history import earlier_runs
from traineta.history.summary import Summary
from traineta.portable.background import BackgroundTask
from traineta.portable.guard import Guard
from traineta.portable.patience import Patience
from traineta.session import environment
from traineta.session.pipeline import Source

LATEST_RUNS, LATEST_RUNS_IF_REQUEUED = 24, 200
PACED_RUNS = 3


class HistorySource(Source):
    """Reads the history in a thread, and replays its curves under each rule that the run has."""

    def __init__(
        self,
        started: events.Started,
        others: Sequence[str],
        guard: Guard,
        method: Method,
        has_paces: bool = True,
        learns_rule: bool = True,
        recalls_jobs: bool = False,
    ) -> None:
        """The curves of the `others` names, such as a project's imported logs, stand in until the
        run's own name has any. Without `has_paces`, only curves are taken. With `learns_rule`, so
        is the rule by which earlier runs ended, for a run that states none. With
        `recalls_jobs`, so are the parts of the last job.
        """
        self._started, self._has_paces = started, has_paces
        self._learns_rule, self._forecaster = learns_rule, method.stop
        self._answered: object = None
        self._awaits_jobs = recalls_jobs
        read, most = earlier_runs.read_summaries, LATEST_RUNS
        if environment.names_a_database():
            from traineta.history import shared  # it loads SQLAlchemy

            read = shared.read_summaries
        if started.place.restarts:
            most = LATEST_RUNS_IF_REQUEUED
        names = dict.fromkeys([started.name, *others])
        self._task = BackgroundTask(
            "use its history", guard, lambda: [read(name, most, started.run_id) for name in names]
        )

    def wait(self, timeout_s: float | None = None) -> None:
        """Until the history has been read, but only once and not for long."""
        self._task.wait(timeout_s)

    def poll(self, state: RunState) -> Iterator[events.Event]:
        rule, fit = state.stated_plan.stop, state.fits_begun
        if self._task.result is None:
            return
        if self._awaits_jobs:
            self._awaits_jobs = False
            yield from _last_job(self._task.result[0], state)
        if state.is_told_by_a_tracker:
            return
        if self._answered == (rule, fit, state.resumes):
            return
        found = self._found(self._task.result, rule, state.resumes)
        self._answered = rule, fit, state.resumes or found.continues
        if found != events.HistoryFound(0.0) or state.found_runs:
            yield replace(found, at=state.at)

    def _found(
        self, by_name: list[list[Summary]], rule: Patience | None, resumes: str | None
    ) -> events.HistoryFound:
        """The run that this one `resumes` is its own beginning, and so no earlier run."""
        own = by_name[0] if self._has_paces else []
        cut_short = _cut_short(own, self._started)
        but = cut_short.run_id if cut_short else resumes
        curves = next(filter(None, (_with_curves(runs, but) for runs in by_name)), [])
        paced = _alike_in_pace(own)
        learnt = infer_rule(_without_a_rule(own)) if self._learns_rule and not rule else None
        rule = rule or learnt
        return events.HistoryFound(
            at=0.0,
            prior_runs=[
                completed_run(
                    run.values,
                    run.rule,
                    replace(rule, mode=run.mode or rule.mode),
                    run.max_checks,
                    self._forecaster,
                )
                for run in curves
                if rule
            ],
            seconds_per_phase=_medians([run.seconds_per_phase for run in paced]),
            settling=_medians([run.settling for run in paced]),
            epoch_batches=paced[0].epoch_batches if paced else None,
            continues=cut_short.run_id if cut_short else None,
            values=cut_short.values if cut_short else [],
            rule=learnt,
        )


def _last_job(runs: list[Summary], state: RunState) -> Iterator[events.JobRecalled]:
    """Another task of an array is no job that was cut short."""
    place = state.started.place
    records = [run.parts for run in runs if run.parts]
    if not records:
        return
    last = next(run for run in runs if run.parts)
    is_sibling = last.job != place.slurm_job and "_" in (place.slurm_job or "")
    yield events.JobRecalled(
        at=state.at,
        record=next((it for it in records if it.is_whole), records[0]),
        cut_short_at=0 if is_sibling else records[0].cut_short_at,
        is_requeued=bool(place.restarts and last.job == place.slurm_job),
    )


def _not_resumed(runs: list[Summary]) -> list[Summary]:
    """A run that resumed another holds all of it."""
    resumed = {run.resumes for run in runs}
    return [run for run in runs if run.run_id not in resumed]


def _cut_short(runs: list[Summary], started: events.Started) -> Summary | None:
    """The run that a requeued job was in."""
    job = started.place.slurm_job if started.place.restarts else None
    return next((run for run in _not_resumed(runs) if job and run.job == job and run.values), None)


def _with_curves(runs: list[Summary], but: str | None) -> list[Summary]:
    return [
        run
        for run in _not_resumed(runs)
        if run.run_id != but and len(run.values) - run.values.count(None) >= LEAST_CHECKS
    ][:MOST_PRIOR_RUNS]


def _without_a_rule(runs: list[Summary]) -> list[FinishedRun]:
    """One that stated its rule tells nothing: the stopper may have been taken out since."""
    return [
        FinishedRun(run.values, run.max_checks, run.mode)
        for run in _with_curves(runs, None)
        if run.outcome == "finished" and not run.rule
    ]


def _alike_in_pace(runs: list[Summary]) -> list[Summary]:
    """The latest timed runs, of those that counted batches or of those that did not."""
    timed = [run for run in runs if run.seconds_per_phase]
    counts_batches = [Phase.BATCH.value in run.seconds_per_phase for run in timed]
    alike = (run for run, it in zip(timed, counts_batches, strict=True) if it == counts_batches[0])
    return list(alike)[:PACED_RUNS]


def _medians(runs: list[dict[str, float]]) -> dict[str, float]:
    """For each phase that the latest run had."""
    latest = runs[0] if runs else {}
    return {phase: median(run[phase] for run in runs if phase in run) for phase in latest}
