"""What the earlier runs of a workload tell of this one."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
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
from traineta.session.workload.inputs import InputsNow

LATEST_RUNS = 24
LATEST_RUNS_IF_REQUEUED = 200
PACED_RUNS = 3


@dataclass(frozen=True)
class Recall:
    """What a run draws from the history, beside curves."""

    paces: bool = True  # without these, curves are all that it draws of its earlier runs
    rule: bool = True  # the rule by which earlier runs ended, for a run that states none
    last_job: bool = False  # the parts that the last job had


class HistorySource(Source):
    """Reads the history in a thread, and replays its curves under each rule that the run has.

    The curves of `other_names`, such as a project's imported logs, stand in until the run's own
    name has any.
    """

    def __init__(
        self,
        started: events.Started,
        other_names: Sequence[str],
        guard: Guard,
        method: Method,
        recall: Recall | None = None,
    ) -> None:
        self._started = started
        self._recall = recall or Recall()
        self._forecaster = method.stop
        self._answered: object = None
        self._same_runs: list[Summary] = []  # only these tell of counts, parts and a patience
        self._awaits_last_job = self._recall.last_job

        read_summaries = earlier_runs.read_summaries
        if environment.names_a_database():
            from traineta.history import shared  # it loads SQLAlchemy

            read_summaries = shared.read_summaries
        most_runs = LATEST_RUNS_IF_REQUEUED if started.place.restarts else LATEST_RUNS
        names = dict.fromkeys([started.name, *other_names])

        def read_each_name() -> list[list[Summary]]:
            runs_by_name = [read_summaries(name, most_runs, started.run_id) for name in names]
            self._same_runs = _of_the_same_workload(runs_by_name[0], started)
            return runs_by_name

        self._task = BackgroundTask("use its history", guard, read_each_name)

    def wait(self, timeout_s: float | None = None) -> None:
        """Waits until the history has been read, but only once and not for long."""
        self._task.wait(timeout_s)

    def poll(self, state: RunState) -> Iterator[events.Event]:
        runs_by_name = self._task.result
        if runs_by_name is None:
            return
        rule = state.stated_plan.stop
        fit = state.fits_begun
        if self._awaits_last_job:
            self._awaits_last_job = False
            yield from _last_job(runs_by_name[0], self._same_runs, state)
        if state.is_told_by_a_tracker:
            return
        if self._answered == (rule, fit, state.resumes):
            return
        history = self._history_under(rule, runs_by_name, state.resumes)
        self._answered = (rule, fit, state.resumes or history.continues)
        is_empty = history == events.HistoryFound(0.0)
        if not is_empty or state.found_runs:
            yield replace(history, at=state.at)

    def _history_under(
        self, rule: Patience | None, runs_by_name: list[list[Summary]], resumes: str | None
    ) -> events.HistoryFound:
        """What the earlier runs say of a run with this rule.

        The run that this one `resumes` is its own beginning, and so no earlier run.
        """
        namesakes = runs_by_name[0] if self._recall.paces else []
        cut_short = _cut_short(namesakes, self._started)
        beginning_id = cut_short.run_id if cut_short else resumes
        curves = _first_curves(runs_by_name, beginning_id)
        paced_runs = _alike_in_pace(namesakes)

        learnt_rule = None
        if self._recall.rule and self._recall.paces and not rule:
            learnt_rule = infer_rule(_without_a_rule(self._same_runs))
            rule = learnt_rule
        prior_runs = []
        if rule:
            for run in curves:
                its_rule = replace(rule, mode=run.mode or rule.mode)
                prior_runs.append(
                    completed_run(run.values, run.rule, its_rule, run.max_checks, self._forecaster)
                )
        return events.HistoryFound(
            at=0.0,
            prior_runs=prior_runs,
            seconds_per_phase=_medians([run.seconds_per_phase for run in paced_runs]),
            settling=_medians([run.settling for run in paced_runs]),
            epoch_batches=paced_runs[0].epoch_batches if paced_runs else None,
            continues=cut_short.run_id if cut_short else None,
            values=cut_short.values if cut_short else [],
            rule=learnt_rule,
        )


def _of_the_same_workload(runs: list[Summary], started: events.Started) -> list[Summary]:
    """The runs that are not known to have had another command, other code or other inputs."""
    now = InputsNow()

    def is_same(run: Summary) -> bool:
        if run.workload and started.workload and run.workload != started.workload:
            return False
        return run.inputs is None or now.of(run.inputs).digest == run.inputs.digest

    return list(filter(is_same, runs))


def _last_job(
    runs: list[Summary], same_runs: list[Summary], state: RunState
) -> Iterator[events.JobRecalled]:
    """The parts of the workload's last job that was whole, or else of its last job.

    A job that was cut short counts whatever its command, since a flag may be what resumes it.
    """
    last_run = next((run for run in runs if run.parts), None)
    if not (last_run and last_run.parts):
        return
    records = [run.parts for run in same_runs if run.parts]
    if last_run.parts.cut_short_at:
        records.append(last_run.parts)
    if not records:
        return
    place = state.started.place
    is_same_slurm_job = last_run.job == place.slurm_job
    is_in_an_array = "_" in (place.slurm_job or "")
    # Another task of an array is no job that was cut short.
    is_sibling = is_in_an_array and not is_same_slurm_job
    yield events.JobRecalled(
        at=state.at,
        record=next((record for record in records if record.is_whole), records[0]),
        cut_short_at=0 if is_sibling else last_run.parts.cut_short_at,
        is_requeued=bool(place.restarts and is_same_slurm_job),
    )


def _not_resumed(runs: list[Summary]) -> list[Summary]:
    """The runs that no other has resumed. A run that resumed another holds all of it."""
    resumed_ids = {run.resumes for run in runs}
    return [run for run in runs if run.run_id not in resumed_ids]


def _cut_short(runs: list[Summary], started: events.Started) -> Summary | None:
    """The run that a requeued job was in."""
    place = started.place
    if not (place.restarts and place.slurm_job):
        return None
    for run in _not_resumed(runs):
        if run.job == place.slurm_job and run.values:
            return run
    return None


def _first_curves(runs_by_name: list[list[Summary]], left_out_id: str | None) -> list[Summary]:
    """The runs with curves, of the first name that has any."""
    for runs in runs_by_name:
        if curves := _with_curves(runs, left_out_id):
            return curves
    return []


def _with_curves(runs: list[Summary], left_out_id: str | None) -> list[Summary]:
    """The latest runs that have enough values to learn from."""
    curves = []
    for run in _not_resumed(runs):
        value_count = len(run.values) - run.values.count(None)
        if run.run_id != left_out_id and value_count >= LEAST_CHECKS:
            curves.append(run)
    return curves[:MOST_PRIOR_RUNS]


def _without_a_rule(runs: list[Summary]) -> list[FinishedRun]:
    """The finished runs that stated no rule. A stated stopper may have been taken out since."""
    return [
        FinishedRun(run.values, run.max_checks, run.mode)
        for run in _with_curves(runs, None)
        if run.outcome == "finished" and not run.rule
    ]


def _alike_in_pace(runs: list[Summary]) -> list[Summary]:
    """The latest timed runs that counted batches if the last one did, and else that did not."""
    timed = [run for run in runs if run.seconds_per_phase]
    alike = [run for run in timed if _counts_batches(run) == _counts_batches(timed[0])]
    return alike[:PACED_RUNS]


def _counts_batches(run: Summary) -> bool:
    return Phase.BATCH.value in run.seconds_per_phase


def _medians(runs: list[dict[str, float]]) -> dict[str, float]:
    """The median over the runs, for each phase that the latest run had."""
    if not runs:
        return {}
    return {phase: median(run[phase] for run in runs if phase in run) for phase in runs[0]}
