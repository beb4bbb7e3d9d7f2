"""Turns the work that is left into seconds."""

import math
from collections.abc import Callable

import numpy as np

from traineta.distribution import Distribution, Floats, certain, from_values, scaled
from traineta.forecast.job_forecast import has_a_tail, is_a_job
from traineta.forecast.state import events
from traineta.forecast.state.cost import VALIDATION_WEIGHT, unit_costs
from traineta.forecast.state.phases import Phase
from traineta.forecast.state.run_state import RunState
from traineta.forecast.state.schedule import Schedule, WorkLeft
from traineta.forecast.timing import io_etem
from traineta.forecast.timing.durations import Durations
from traineta.forecast.timing.pace import (
    LASTING_DURATIONS,
    Pace,
    RangeModel,
    estimate_pace,
    guessed,
    remembered,
)
from traineta.forecast.timing.shifts import Shift, settled_marks, settled_pace
from traineta.forecast.timing.timeline import LOGICAL, Timeline, exit_after

MOST_DOUBT = 1.0  # of what is left over from a shown stretch, which may be next to nothing
OWN_ETA_RANGE = RangeModel(below=np.array([0.1]), above=np.array([0.3]))

Timer = Callable[[RunState, Schedule, WorkLeft, float], Distribution | None]


def by_phases(
    range_model: RangeModel, state: RunState, schedule: Schedule, work: WorkLeft, now: float
) -> Distribution | None:
    """The default time left: each phase at its own pace, times how many of it are left."""
    counts = _phases_left(state, schedule, work)
    ahead = {phase: float(count[-1]) for phase, count in counts.items()}
    by_profile = None
    length = schedule.epoch_length
    if length:
        last_epoch = schedule.epochs + work.batches[-1] / length
        by_profile = state.phases.stretches.pace(last_epoch, ahead[Phase.BATCH] / length)
    paces = _paces(state, ahead, by_profile)
    if paces is None:
        return None
    spent_s = min(max(now - state.phases.began_at, 0.0), _longest_silence_s(state, schedule, paces))
    if after_shift := _since_shift(state, ahead[Phase.BATCH], now):
        batch, spent_s = after_shift
        paces = dict.fromkeys(Phase, guessed(0.0)) | {Phase.BATCH: batch}
    by_phase = np.array([counts[phase] * paces[phase].seconds for phase in Phase])
    seconds = np.maximum(by_phase.sum(axis=0) - spent_s, 0.0) + _exit_s(state, paces[Phase.BATCH])
    # Each phase counts for the range by its share of the time that is left.
    shares = by_phase[:, -1] + 1e-12
    doubts = np.array([paces[phase].pace_features for phase in Phase])
    doubts[1:] = np.minimum(doubts[1:], MOST_DOUBT) if state.plan.read_from else doubts[1:]
    return scaled(from_values(seconds), range_model.factors(shares @ doubts / shares.sum()))


def by_recent_speed(
    state: RunState, schedule: Schedule, work: WorkLeft, now: float
) -> Distribution | None:
    """Dong & Luo: the cost that is left, over the speed of the last ten seconds."""
    speed = state.speed_window.speed()
    if speed is None:
        return None
    cost_left = unit_costs(state.plan, state.progress).left(work, state.progress)
    return from_values(cost_left / speed)


def by_io_etem(
    state: RunState, schedule: Schedule, work: WorkLeft, now: float
) -> Distribution | None:
    """I/O-ETEM: Formula 1 on the data left to the cap, with the bandwidth since the last shift."""
    timeline = state.timeline
    shift = state.shift
    epochs = state.plan.max_epochs
    data_bytes = state.launched.data_bytes if state.launched else None
    intervals = timeline.intervals(settled_marks(timeline, shift) if shift else None)
    bandwidth = io_etem.io_bandwidth(intervals) if intervals else None
    if not bandwidth and shift and shift.of == "bandwidth":
        bandwidth = shift.after
    if not (bandwidth and data_bytes and epochs and timeline.latest):
        return None
    left = io_etem.execution_time(data_bytes, epochs - schedule.epochs, [bandwidth])
    return certain(max(left - (now - timeline.latest.at), 0.0))


def by_own_eta(shown: events.EtaShown, now: float) -> Distribution:
    """The time left that the run itself has shown, with a range as wide as such ETAs need."""
    left = max(shown.seconds - max(now - shown.at, 0.0), 0.0)
    return scaled(certain(left), OWN_ETA_RANGE.factors(np.ones(1)))


def _longest_silence_s(state: RunState, schedule: Schedule, paces: dict[Phase, Pace]) -> float:
    """How much of the time since the last event may count as work: that until the next is due."""
    if not state.plan.read_from:
        return paces[_phase_under_way(state, schedule)].seconds
    strides = state.phases.durations[Phase.BATCH].counts[-3:] or (math.inf,)
    return max(strides) * paces[Phase.BATCH].seconds + paces[Phase.VALIDATION].seconds


def _since_shift(state: RunState, ahead: float, now: float) -> tuple[Pace, float] | None:
    """The pace of whole intervals, and the time spent in this one, while a shift is too young.

    It is the reads that show a shift so early. Once it has lasted, the durations show it too.
    """
    timeline = state.timeline
    shift = state.shift
    if not (shift and state.plan.read_from and timeline.latest):
        return None
    marks = settled_marks(timeline, shift)
    if len(marks) > 2 * LASTING_DURATIONS:
        return None
    last = timeline.marks[-1]
    pace: Pace | None
    if shift.of == "bandwidth" and len(marks) < 2:
        pace, spent_s = _by_new_bandwidth(timeline, shift, now)
    else:
        pace, spent_s = settled_pace(timeline, shift, ahead)[1], now - last.at
    if pace is None:
        return None
    usual_s = (last.done - timeline.marks[-2:][0].done) * pace.seconds
    shown_s = (timeline.latest.done - last.done) * pace.seconds
    # Silence counts for one usual interval at most. Shown work counts even beyond that.
    return pace, min(spent_s, max(usual_s, shown_s)) - shown_s


def _exit_s(state: RunState, pace: Pace) -> float:
    """How long a command that shows its position takes to exit, by how long it took to start."""
    is_last = not (is_a_job(state.job) or has_a_tail(state.job))
    timeline = state.timeline
    if not (state.launched and state.plan.read_from and is_last and timeline.marks):
        return 0.0
    first = timeline.marks[0]
    start_up_s = first.at
    if not start_up_s and len(timeline.marks) > 1:
        # The start-up is hidden in the first interval.
        second = timeline.marks[1]
        start_up_s = second.at - (second.done - first.done) * pace.seconds
    return exit_after(start_up_s, timeline.computed_by(start_up_s))


def _by_new_bandwidth(timeline: Timeline, shift: Shift, now: float) -> tuple[Pace, float]:
    """The pace before a whole epoch has shown it, and the time that this one would have taken."""
    sampled_at = timeline.last_sampled_at
    counts = timeline.counts_at(shift.since, timeline.marks[-1].at, sampled_at)
    bytes_at_shift, bytes_at_mark, latest_bytes = counts[:, LOGICAL]
    bandwidth = (latest_bytes - bytes_at_shift) / (sampled_at - shift.since)
    spent_s = (latest_bytes - bytes_at_mark) / bandwidth + now - sampled_at
    return guessed(shift.earlier.logical_bytes / bandwidth), spent_s


def seconds_per_phase(state: RunState) -> dict[Phase, float]:
    """The pace of each phase that has been timed, for a later run to start from."""
    paces = {phase: _timed(state, phase, 1) for phase in Phase}
    return {phase: pace.seconds for phase, pace in paces.items() if pace}


def _timed(state: RunState, phase: Phase, ahead: float) -> Pace | None:
    """A phase's pace. An earlier run's stands in until more than a warm-up has been timed."""
    durations = state.phases.durations.get(phase, Durations())
    earlier = state.earlier_seconds_per_phase.get(phase)
    were_whole_epochs = Phase.BATCH not in state.earlier_seconds_per_phase
    if state.plan.read_from or (state.progress.counts_batches and were_whole_epochs):
        # Those runs counted other units than this one does.
        earlier = None
    if durations.counts or earlier is None:
        return estimate_pace(durations, ahead)
    if durations.warm_up is None:
        return remembered(earlier * _slowdown(state))
    if phase in state.settling:
        # This run may be larger or smaller than those, so it is scaled by its own warm-up.
        return remembered(durations.warm_up * state.settling[phase])
    return remembered(min(earlier, durations.warm_up))


def _slowdown(state: RunState) -> float:
    """How many times as long a batch takes today as in earlier runs; 1 until that is known."""
    batches = state.phases.durations.get(Phase.BATCH)
    earlier = state.earlier_seconds_per_phase.get(Phase.BATCH)
    if not earlier or batches is None or len(batches.counts) < LASTING_DURATIONS:
        return 1.0
    return batches.recent_s / earlier


def _paces(
    state: RunState, ahead: dict[Phase, float], batch: Pace | None
) -> dict[Phase, Pace] | None:
    """The pace of every phase. One that has not been timed is inferred from the others.

    `batch` is the pace by a profile within the epochs, if they have one.
    """
    if batch is None:
        batch = _timed(state, Phase.BATCH, ahead[Phase.BATCH])
    validation = _timed(state, Phase.VALIDATION, ahead[Phase.VALIDATION])
    if state.progress.only_reports(state.plan):
        # All of such a loop's time is in that phase. An earlier run's pace for it is of no use
        # if that run timed its batches apart.
        is_whole_epoch = batch is None or Phase.VALIDATION in state.phases.durations
        if validation is None or not is_whole_epoch:
            return None
        return dict.fromkeys(Phase, guessed(0.0)) | {Phase.VALIDATION: validation}
    if batch is None:
        return None
    restart = _timed(state, Phase.RESTART, ahead[Phase.RESTART])
    turnover = _timed(state, Phase.TURNOVER, ahead[Phase.TURNOVER])
    lead = Pace(batch.seconds * state.phases.lead_batches, batch.pace_features)
    return {
        Phase.BATCH: batch,
        Phase.VALIDATION: validation or _untimed_validation(state, batch),
        Phase.RESTART: restart or turnover or lead,
        Phase.TURNOVER: turnover or lead,
    }


def _untimed_validation(state: RunState, batch: Pace) -> Pace:
    """A guess at the first validation: by as much of it as is done, or else by its batches."""
    batches = state.progress.validation_batches or 0
    phases = state.phases
    if state.progress.validated and phases.validated_at is not None:
        share = state.progress.validated / max(batches, state.progress.validated)
        return guessed((phases.validated_at - phases.began_at) / share)
    return guessed(batches * batch.seconds * VALIDATION_WEIGHT)


def _phases_left(state: RunState, schedule: Schedule, work: WorkLeft) -> dict[Phase, Floats]:
    """How many of each phase are left, with that under way as whole."""
    restarting = _phase_under_way(state, schedule) in (Phase.RESTART, Phase.TURNOVER)
    # No restart follows the last check.
    restarts = np.maximum(work.checks - 1, 0) + restarting
    restarts = np.minimum(restarts, work.batches) if state.phases.lead_batches else restarts
    leading = (restarts + work.bare_epochs) * state.phases.lead_batches
    return {
        Phase.BATCH: np.maximum(work.batches - leading, 0),
        Phase.VALIDATION: work.checks,
        Phase.RESTART: restarts,
        Phase.TURNOVER: work.bare_epochs,
    }


def _phase_under_way(state: RunState, schedule: Schedule) -> Phase:
    """The phase that the run is in. A loop need not say that it has begun to validate."""
    if schedule.check_is_due or state.progress.only_reports(state.plan):
        return Phase.VALIDATION
    return state.phases.current
