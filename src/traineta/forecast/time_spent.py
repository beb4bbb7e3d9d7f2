"""Where a recorded run's time went, as far as its way in has measured that."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass

from traineta.forecast.bottleneck import (
    START_UP_AND_EXIT,
    WAITING_FOR_STORAGE,
    seconds_by_use,
    stalls_while_training,
)
from traineta.forecast.silence import stall_after_s
from traineta.forecast.state.events import FitBegan
from traineta.forecast.state.run_state import RunState
from traineta.forecast.state.time_use import Use

Span = tuple[float, float]

LEAST_IDLE_S = 3600.0  # of a log that shows no training for so long, before one begins
WITHIN_PARTS = "within its parts"
OUTSIDE_PARTS = "outside its parts"
NOT_MEASURED = "not measured"
PARTS_WITHOUT_FIT = "parts that show no epochs"
NOTABLE_SHARE = 0.02


@dataclass(frozen=True)
class TimeSpent:
    """The seconds of each use, and the uses that were not timed apart."""

    seconds: dict[str, float]
    unmeasured: list[str]


def merged(spans: Iterable[Span]) -> list[Span]:
    """The spans in order, with those that overlap joined."""
    joined: list[Span] = []
    for began, ended in sorted(spans):
        if joined and began <= joined[-1][1]:
            joined[-1] = joined[-1][0], max(joined[-1][1], ended)
        else:
            joined.append((began, ended))
    return joined


def overlap_s(spans: Iterable[Span], began: float, ended: float) -> float:
    """How much of the time from `began` to `ended` lies in the spans, which do not overlap."""
    return sum(max(min(ended, until) - max(began, since), 0.0) for since, until in spans)


def idle_spans(state: RunState, fits: list[Span]) -> list[Span]:
    """The long gaps between the launches that share a log."""
    if not _is_a_log(state):
        return []
    busy = merged([(0.0, 0.0), *fits, *_told_parts(state)])
    gaps = [(before[1], after[0]) for before, after in itertools.pairwise(busy)]
    return [gap for gap in gaps if gap[1] - gap[0] > LEAST_IDLE_S]


def is_a_relaunch(began: FitBegan, state: RunState, times: list[float]) -> bool:
    """Whether a log's unfinished fit, which moved at those `times`, starts over after a silence."""
    is_alike = began.plan.read_from == state.plan.read_from != "bar"  # a bar may be over files
    if began.is_new or began.plan.start_step or not (is_alike and _is_a_log(state)):
        return False
    # The new launch's first batches may have been taken for the old one's.
    times = [at for at in times if at < began.at]
    pauses_s = [later - earlier for earlier, later in itertools.pairwise(times)]
    return any(pauses_s) and began.at - times[-1] > stall_after_s(max(pauses_s))


def _is_a_log(state: RunState) -> bool:
    return bool(state.plan.read_from) and not (state.launched or state.started.place.pid)


def _told_parts(state: RunState) -> list[Span]:
    """The spans of the parts that the job itself has told of."""
    return [
        (part.began_at, part.began_at + part.seconds(state.at))
        for group in state.job.groups
        for part in group.parts
        if not part.is_implied
    ]


def time_spent(state: RunState, fits: list[Span], idle: list[Span]) -> TimeSpent:
    """The uses of the run's time. `fits` are the spans in which a plain loop showed its work."""
    whole_s = state.at - overlap_s(idle, 0, state.at)
    job = state.job
    has_no_fit = state.fits_begun < 2 and not state.progress.checks
    if job.planned_workers > 1 or (job.begun and has_no_fit):
        seconds = _by_parts(state)
    else:
        seconds = seconds_by_use(state) or _by_positions(state, fits, idle)
    rest_s = whole_s - sum(seconds.values())
    if state.ended and rest_s > NOTABLE_SHARE * whole_s:
        seconds[NOT_MEASURED] = rest_s
    return TimeSpent(seconds, _unmeasured(state, seconds))


def _by_parts(state: RunState) -> dict[str, float]:
    """The time of a job whose parts hold no fit that was followed, or run side by side."""
    parts = (part for group in state.job.groups for part in group.parts)
    spans = merged((part.began_at, part.began_at + part.seconds(state.at)) for part in parts)
    within_s = overlap_s(spans, 0, state.at)
    return {WITHIN_PARTS: within_s, OUTSIDE_PARTS: state.at - within_s}


def _by_positions(state: RunState, fits: list[Span], idle: list[Span]) -> dict[str, float]:
    """The time of a plain loop that has only shown how far it has come."""
    if not fits:
        return {}
    began_at = fits[0][0]
    unseen = merged(span for span in _told_parts(state) if not overlap_s(fits, *span))
    elsewhere = merged([*idle, *unseen])
    start_up_s = began_at - overlap_s(elsewhere, 0, began_at)
    fitting_s = overlap_s(fits, 0, state.at)
    stalled_s = min(stalls_while_training(state)[1], fitting_s)
    outside_s = state.at - began_at - fitting_s - overlap_s(elsewhere, began_at, state.at)
    work = Use.EPOCHS if state.progress.validates else Use.TRAINING
    return {
        Use.START_UP.value: start_up_s,
        work.value: fitting_s - stalled_s,
        WAITING_FOR_STORAGE: stalled_s,
        PARTS_WITHOUT_FIT: overlap_s(unseen, 0, state.at),
        Use.OUTSIDE.value: max(outside_s, 0.0),
    }


def _unmeasured(state: RunState, seconds: dict[str, float]) -> list[str]:
    """The uses whose time lies within that of others."""
    is_by_parts = WITHIN_PARTS in seconds or not any(seconds.values())
    uses = []
    if not (seconds.get(Use.START_UP.value) or seconds.get(START_UP_AND_EXIT)):
        uses.append(Use.START_UP.value)
    if is_by_parts:
        uses.append(Use.TRAINING.value)
    if is_by_parts or (state.data_wait_share is None and not seconds.get(Use.WAITING.value)):
        uses.append(Use.WAITING.value)
    if is_by_parts or seconds.get(Use.EPOCHS.value):
        uses.append(Use.VALIDATION.value)
    return uses
