"""What later runs want to know of a run."""

from dataclasses import dataclass
from typing import NamedTuple

from traineta.forecast.state import events
from traineta.forecast.state.parts_ahead import record_job
from traineta.forecast.state.phases import Phase
from traineta.forecast.state.profile import Inputs, Profile
from traineta.forecast.state.run_state import RunState, known
from traineta.forecast.state.schedule import schedule_ahead
from traineta.forecast.time_left import seconds_per_phase
from traineta.forecast.timing.shifts import settled_pace
from traineta.portable.patience import Patience
from traineta.portable.plan import Mode

Figures = list[float | None]


@dataclass(frozen=True)
class Summary:
    """A run's curve, paces and profile."""

    run_id: str
    name: str
    started: float
    outcome: events.Outcome | None  # None while it runs, and for good once it is killed
    resumes: str | None
    rule: Patience | None
    mode: Mode | None
    max_checks: int | None
    epoch_batches: int | None
    seconds_per_phase: dict[str, float]
    settling: dict[str, float]
    # One entry to a check, from the very first; empty if the start of the curve is not on record.
    values: list[float | None]
    lrs: list[float | None]
    train_losses: list[float | None]
    profile: Profile | None
    job: str | None = None  # Slurm's
    process: str | None = None
    parts: events.JobRecord | None = None
    workload: str | None = None  # the hash of its command and code
    inputs: Inputs | None = None


def summarise(state: RunState) -> Summary:
    """The summary of a run in that state.

    A command with a Tracker in it has no curve or paces: the Tracker's own journal has them.
    """
    started = state.started
    if state.is_told_by_a_tracker:
        curve = _Curve([], [], [])
        paces = {}
        resumes = None
    else:
        curve = _whole_curve(state)
        paces = _paces(state)
        resumes = state.resumes
    outcome = state.ended.outcome if state.ended else None
    return Summary(
        run_id=started.run_id,
        name=started.name,
        started=started.time,
        outcome=outcome,
        resumes=resumes,
        rule=state.stated_plan.stop,
        mode=state.mode,
        max_checks=schedule_ahead(state.plan, state.progress).max_checks,
        epoch_batches=None if state.plan.read_from else state.progress.epoch_batches,
        seconds_per_phase={phase.value: seconds for phase, seconds in paces.items()},
        settling=_settling(state, paces),
        values=curve.values,
        lrs=curve.lrs,
        train_losses=curve.train_losses,
        profile=state.profile,
        job=started.place.slurm_job,
        process=started.process,
        parts=record_job(state.job, state.at, outcome == "finished"),
        workload=state.profile.conditions.workload if state.profile else started.workload,
        inputs=state.profile.inputs if state.profile else None,
    )


class _Curve(NamedTuple):
    values: Figures
    lrs: Figures
    train_losses: Figures


def _whole_curve(state: RunState) -> _Curve:
    """The run's checks from the very first; none if its start is not on record."""
    checks = state.checks
    unseen = 0
    if state.has_a_past:
        unseen = max(state.progress.checks - len(checks.values), 0)
        if state.plan.read_from or len(state.earlier_values) < unseen:
            return _Curve([], [], [])
    gap: Figures = [None] * unseen
    return _Curve(
        values=state.earlier_values[:unseen] + checks.values,
        lrs=gap + known(checks.lrs),
        train_losses=gap + known(checks.train_losses),
    )


def _paces(state: RunState) -> dict[Phase, float]:
    """The seconds of each phase that was timed beyond its warm-up."""
    if state.plan.read_from:
        return _pace_of_shown_positions(state)
    timed = {phase for phase, durations in state.phases.durations.items() if durations.counts}
    return {phase: pace for phase, pace in seconds_per_phase(state).items() if phase in timed}


def _pace_of_shown_positions(state: RunState) -> dict[Phase, float]:
    """The seconds from one check to the next, as a loop that only reports is timed."""
    pace = settled_pace(state.timeline, state.shift, 1)[1]
    spacing = schedule_ahead(state.plan, state.progress).spacing
    is_settled = len(state.timeline.marks) > 2 and state.plan.read_from != "bytes"
    if not (pace and spacing and is_settled):
        return {}
    return {Phase.VALIDATION: pace.seconds * spacing}


def _settling(state: RunState, paces: dict[Phase, float]) -> dict[str, float]:
    """Each phase's pace over that of its warm-up, and at most 1."""
    settling = {}
    for phase, seconds in paces.items():
        durations = state.phases.durations.get(phase)
        if durations and durations.warm_up:
            settling[phase.value] = min(seconds / durations.warm_up, 1)
    return settling
