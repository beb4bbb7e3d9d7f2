"""A run's line in a list of runs: where it stood when it was last heard from."""

from dataclasses import dataclass, field

import numpy as np

from traineta.distribution import Distribution, from_values, summary, to_stored
from traineta.forecast.state import events
from traineta.forecast.state.parts import JobState
from traineta.forecast.state.run_state import RunState
from traineta.forecast.status import PartsPosition, Status
from traineta.history.liveness import Liveness
from traineta.portable.events import PRUNED

MOST_PART_LINES = 12
MOST_UNENDED_LINES = 50


@dataclass(frozen=True)
class PartLine:
    """One of a job's parts, as a list of runs shows it."""

    name: str
    state: events.PartState | None  # None until it has ended
    seconds: float
    value: float | None


@dataclass(frozen=True)
class RunSnapshot:
    """All that a list of runs shows of one, so that listing opens no journal."""

    run_id: str
    name: str
    journal: str
    hosts: list[str]
    liveness: Liveness
    outcome: events.Outcome | None
    elapsed_s: float
    unit: str
    done: float
    end: float | None  # the likely one
    cap: int | None
    fraction: float | None
    stop: dict[str, float] | None
    remaining_s: list[float]  # equally likely outcomes, and then the estimate
    slowest: str | None
    reason: str
    is_damaged: bool = False  # some lines of its journal cannot be read
    is_pruned: bool = False
    parts: PartsPosition | None = None
    latest_parts: list[PartLine] = field(default_factory=list)
    is_partial: bool = False  # the time left leaves some parts out
    left_out: str | None = None  # those parts, which older releases did not name
    deadline: float | None = None
    error: str | None = None
    has_stopped_early: bool = False
    value: float | None = None  # the latest that was reported
    earlier_s: list[float] = field(default_factory=list)  # of each run that this one resumes
    imported_from: str | None = None  # the log of a run that was imported
    is_timed: bool = True
    divergence: str | None = None  # such as "its loss turned NaN at epoch 7"
    read_bytes: int | None = None  # of its journal

    @property
    def uncounted(self) -> str | None:
        """In a few words, what the time left leaves out; None if it is of the whole."""
        if not self.is_partial:
            return None
        return self.left_out or "later parts"

    def remaining_at(self, now: float) -> Distribution | None:
        """The time left, counted down since the run was last heard from."""
        if not self.remaining_s:
            return None
        silence_s = max(now - self.liveness.heard, 0)
        return from_values(np.maximum(np.array(self.remaining_s) - silence_s, 0))


def take_snapshot(journal: str, state: RunState, status: Status, liveness: Liveness) -> RunSnapshot:
    """The snapshot of a run in that state, whose journal has that path."""
    forecast = status.forecast
    remaining = None if state.ended else forecast.remaining
    error = state.ended.error if state.ended else None
    return RunSnapshot(
        run_id=state.started.run_id,
        name=status.name,
        journal=journal,
        hosts=_hosts(state, liveness),
        liveness=liveness,
        outcome=state.ended.outcome if state.ended else None,
        elapsed_s=status.elapsed_s,
        unit=status.position.unit,
        done=status.position.done,
        end=status.position.end.estimate if status.position.end else None,
        cap=status.position.cap,
        fraction=forecast.fraction,
        stop=summary(forecast.stop) if forecast.stop else None,
        remaining_s=to_stored(remaining) if remaining else [],
        slowest=status.nodes.slowest if status.nodes else None,
        reason=forecast.reason,
        is_pruned=error == PRUNED,
        parts=status.job.position if status.job else None,
        latest_parts=_latest_parts(state.job, status.elapsed_s) if status.job else [],
        is_partial=bool(forecast.uncounted),
        left_out=forecast.uncounted,
        deadline=state.started.deadline,
        error=error,
        has_stopped_early=status.has_stopped_early,
        value=None if status.job else status.checks.last,
        imported_from=_imported_from(state),
        is_timed=state.imported.is_timed if state.imported else True,
        divergence=status.divergence.cause if status.divergence else None,
    )


def _hosts(state: RunState, liveness: Liveness) -> list[str]:
    """The nodes of the run's Slurm job, or else the host of its process."""
    if state.allocation and state.allocation.hosts:
        return state.allocation.hosts
    host = liveness.place.host
    return [host] if host else []


def _imported_from(state: RunState) -> str | None:
    if not state.imported:
        return None
    return state.imported.path or "a log"


def _latest_parts(job: JobState, now: float) -> list[PartLine]:
    """The latest parts, after the longest of the earlier ones that have not ended."""
    places = [(group, place) for group in job.groups for place in range(len(group.parts))]
    earlier = places[:-MOST_PART_LINES]
    unended = [(group, place) for group, place in earlier if group.parts[place].ended_at is None]
    lines = []
    for group, place in unended[:MOST_UNENDED_LINES] + places[-MOST_PART_LINES:]:
        part = group.parts[place]
        lines.append(PartLine(group.name_at(place), part.state, part.seconds(now), part.value))
    return lines
