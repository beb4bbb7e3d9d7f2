"""What later runs want to know of a run."""

from dataclasses import dataclass

from traineta.forecast.state import events
from traineta.forecast.state.parts_ahead import record_job
from traineta.forecast.state.phases import Phase
from traineta.forecast.state.profile import Profile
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


def summarise(state: RunState) -> Summary:
    """A command with a Tracker in it has no curve or paces: the Tracker's own journal has them."""
    started, is_own = state.started, not state.is_told_by_a_tracker
    values, lrs, train_losses = _whole_curve(state) if is_own else ([], [], [])
    paces = _paces(state) if is_own else {}
    warm_ups = {phase: it.warm_up for phase, it in state.phases.durations.items()}
    has_finished = bool(state.ended and state.ended.outcome == "finished")
    return Summary(
        run_id=started.run_id,
        name=started.name,
        started=started.time,
        outcome=state.ended.outcome if state.ended else None,
        resumes=state.resumes if is_own else None,
        rule=state.stated_plan.stop,
        mode=state.mode,
        max_checks=schedule_ahead(state.plan, state.progress).max_checks,
        epoch_batches=None if state.plan.read_from else state.progress.epoch_batches,
        seconds_per_phase={phase.value: seconds for phase, seconds in paces.items()},
        settling={
            phase.value: min(seconds / warm_up, 1)
            for phase, seconds in paces.items()
            if (warm_up := warm_ups.get(phase))
        },
        values=values,
        lrs=lrs,
        train_losses=train_losses,
        profile=state.profile,
        job=started.place.slurm_job,
        process=started.process,
        parts=record_job(state.job, state.at, has_finished),
    )


def _whole_curve(state: RunState) -> tuple[Figures, Figures, Figures]:
    """Its values, learning rates and training losses; none if its start is not on record."""
    checks = state.checks
    unseen = max(state.progress.checks - len(checks.values), 0) if state.has_a_past else 0
    earlier = state.earlier_values[:unseen]
    if len(earlier) < unseen or (state.has_a_past and state.plan.read_from):
        return [], [], []
    gap: Figures = [None] * unseen
    return earlier + checks.values, gap + known(checks.lrs), gap + known(checks.train_losses)


def _paces(state: RunState) -> dict[Phase, float]:
    """Of the phases that were timed beyond their warm-up."""
    if not state.plan.read_from:
        timed = {phase for phase, it in state.phases.durations.items() if it.counts}
        return {phase: it for phase, it in seconds_per_phase(state).items() if phase in timed}
    pace = settled_pace(state.timeline, state.shift, 1)[1]
    spacing = schedule_ahead(state.plan, state.progress).spacing
    is_settled = len(state.timeline.marks) > 2 and state.plan.read_from != "bytes"
    # From one check to the next, as a loop that only reports is timed.
    return {Phase.VALIDATION: pace.seconds * spacing} if pace and spacing and is_settled else {}
