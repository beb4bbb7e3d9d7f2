"""What holds a run back: its compute, its loader or its storage."""

from dataclasses import dataclass
from typing import Literal

from traineta.forecast.state.run_state import RunState
from traineta.forecast.state.time_use import Use
from traineta.forecast.timing.timeline import STALLED

BoundBy = Literal["compute", "loader", "storage"]

BOUND_SHARE = 0.15  # of the time, from which on a wait is what holds a run back
WAITING_FOR_STORAGE = "waiting for storage"
START_UP_AND_EXIT = "start-up and exit"


@dataclass(frozen=True)
class Waits:
    """The shares of a run's time that are lost to waiting. Each is the most that a remedy saves."""

    loader: float | None = None  # with the storage's part of it; None where it was not timed
    storage: float = 0.0

    @property
    def bound_by(self) -> BoundBy:
        """The storage is to blame where it accounts for most of the wait for the loader."""
        loader = self.loader or 0.0
        if self.storage > max(BOUND_SHARE, loader / 2):
            return "storage"
        return "loader" if loader > BOUND_SHARE else "compute"


def waits_of(state: RunState) -> Waits:
    """The waits since the start-up."""
    seconds, stalled_s = stalls_while_training(state)
    return Waits(loader_share(state), min(stalled_s / seconds, 1.0) if seconds else 0.0)


def loader_share(state: RunState) -> float | None:
    """The share of the time since the start-up that went on waiting for data, if that was timed."""
    if state.data_wait_share is None:
        return None
    uses = _timed_uses(state)
    seconds = sum(uses.values()) - uses.get(Use.START_UP.value, 0.0)
    return min(uses.get(Use.WAITING.value, 0.0) / seconds, 1.0) if seconds > 0 else None


def seconds_by_use(state: RunState) -> dict[str, float]:
    """Where the run's time has gone, with the wait for storage apart from that for the loader."""
    uses = _timed_uses(state)
    if not uses:
        return {}
    waited_s = uses.get(Use.WAITING.value, 0.0)
    stalled_s = min(stalls_while_training(state)[1], waited_s)
    if stalled_s:
        uses[Use.WAITING.value] = waited_s - stalled_s
        uses[WAITING_FOR_STORAGE] = stalled_s
    if state.plan.read_from:
        uses[START_UP_AND_EXIT] = max(state.at - sum(uses.values()), 0.0)
    return uses


def _timed_uses(state: RunState) -> dict[str, float]:
    """The seconds of each use; none for a plain loop whose batches were not timed."""
    if not state.plan.read_from:
        return dict(state.time_use.seconds)
    return state.batch_times.seconds_by_use if state.batch_times.seconds else {}


def stalls_while_training(state: RunState) -> tuple[float, float]:
    """The sampled seconds since the fit's first position, and those of them that were stalled."""
    timeline = state.timeline
    # A position at the very start was assumed, and imports come after it.
    began_at = next((mark.at for mark in timeline.marks if mark.at > 0), None)
    if began_at is None or timeline.last_sampled_at <= began_at:
        return 0.0, 0.0
    before, by_now = timeline.counts_at(began_at, timeline.last_sampled_at)[:, STALLED]
    return timeline.last_sampled_at - began_at, float(by_now - before)
