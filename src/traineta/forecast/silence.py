"""How long a run has been without progress, and from when on that is a stall."""

from dataclasses import dataclass

from traineta.forecast.state.parts import JobState
from traineta.forecast.state.run_state import RunState
from traineta.forecast.timing.timeline import CPU, STALLED

SILENCES_TO_STALL = 4
LEAST_STALL_S = 20.0
UNTIMED_STALL_S = 3 * 3600.0

MOVES_TO_A_PACE = 3
PARTS_TO_A_PACE = 2
TRIALS_TO_A_PACE = 3  # their times differ far more
NEAR_AN_EPOCHS_END = 0.95

# A command that computes may be validating or saving, so it is allowed a longer silence.
BUSY_CORES = 0.1
BUSY_FACTOR = 2
BUSY_SHARE = 0.25  # of its time so far
LONGEST_BUSY_S = 600.0


@dataclass(frozen=True)
class Silence:
    """A run's present silence, on its own clock."""

    since: float
    usual_s: float | None  # None where nothing tells how long the present work may take

    def stalled_s(self, now: float) -> float | None:
        """How long it has lasted by `now`, if that is a stall."""
        silence_s = now - self.since
        return silence_s if silence_s > stall_after_s(self.usual_s) else None


def stall_after_s(usual_silence_s: float | None) -> float:
    """The silence from which on a run counts as stalled."""
    if not usual_silence_s:
        return UNTIMED_STALL_S
    return max(SILENCES_TO_STALL * usual_silence_s, LEAST_STALL_S)


def silence_of(state: RunState) -> Silence:
    """The silence of a run in that state."""
    pauses = state.pauses
    if state.has_lost_its_monitor:
        return Silence(state.at, None)
    usual_s = _usual_silence_s(state)
    if not _has_been_busy(state, stall_after_s(usual_s)):
        return Silence(pauses.progressed_at, usual_s)
    if not usual_s:
        return Silence(max(pauses.progressed_at, pauses.looked_at), None)

    busy_s = LONGEST_BUSY_S
    if state.progress.checks:
        busy_s = min(BUSY_SHARE * pauses.progressed_at, LONGEST_BUSY_S)
    allowed_s = max(BUSY_FACTOR * stall_after_s(usual_s), busy_s)
    return Silence(pauses.progressed_at, allowed_s / SILENCES_TO_STALL)


def longest_part_s(job: JobState, at_least_s: float | None) -> float | None:
    """How long a job may be silent, if its parts write nothing while they run."""
    if not job.groups:
        return at_least_s
    parts = job.groups[-1].parts[-100:]
    silences_s = [
        part.seconds(0.0) for part in parts if part.ended_at is not None and not part.runs
    ]
    if not any(silences_s):
        return at_least_s
    return max(*silences_s, at_least_s or 0.0)


def _usual_silence_s(state: RunState) -> float | None:
    """The longest pause so far, if work of the present kind has been seen before."""
    pauses = state.pauses
    if state.job.running and _has_timed_alike_parts(state.job):
        return longest_part_s(state.job, pauses.longest_s)
    is_training = state.fit_ended_at is None and not state.has_run_its_course
    if is_training and _has_a_pace(state) and not _may_be_in_a_first_pause(state):
        return pauses.longest_s or pauses.start_up_s
    return None


def _has_timed_alike_parts(job: JobState) -> bool:
    if not job.groups:
        return False
    group = job.groups[-1]
    ended_count = len(group.parts) - len(job.running)
    return ended_count >= (TRIALS_TO_A_PACE if group.label == "trial" else PARTS_TO_A_PACE)


def _has_a_pace(state: RunState) -> bool:
    if state.plan.read_from == "bytes":  # data that is cached is read no more
        return False
    if len(state.timeline.marks) > 2:
        return True
    if state.plan.read_from:
        return state.pauses.moves >= MOVES_TO_A_PACE
    return state.progress.counts_batches


def _may_be_in_a_first_pause(state: RunState) -> bool:
    """Whether the fit may be at its first validation or checkpoint, whose time is not known."""
    progress = state.progress
    if state.validates and not progress.checks:
        return True
    if len(state.checks.values) == 1 and progress.last_check == progress.batches:
        return True
    unit = state.unit
    epochs_done = unit.done - state.plan.start_epoch
    return unit.name == "epoch" and NEAR_AN_EPOCHS_END <= epochs_done <= 1


def _has_been_busy(state: RunState, within_s: float) -> bool:
    """Whether the command's processes have computed, or waited for storage, of late."""
    if state.io is None or state.io.at <= 0:
        return False
    since = max(state.io.at - within_s, 0.0)
    before, after = state.timeline.counts_at(since, state.io.at)
    busy_s = (after - before)[[CPU, STALLED]].sum()
    return bool(busy_s >= BUSY_CORES * (state.io.at - since))
