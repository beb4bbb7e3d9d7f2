"""The state that travels in a user's checkpoint: plain data, so that any serialiser takes it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from typing import Any

from traineta.errors import TrainetaError
from traineta.forecast.state import events
from traineta.forecast.state.progress import Progress
from traineta.forecast.state.run_state import RunState
from traineta.forecast.time_left import seconds_per_phase
from traineta.history import stored

VERSION = 1


@dataclass
class ReportedChecks:
    """What was reported. Kept apart from the run's state, so that no fault there can touch it."""

    values: list[float | None] = field(default_factory=list)
    lrs: list[float | None] = field(default_factory=list)
    train_losses: list[float | None] = field(default_factory=list)

    def add(self, value: float | None, lr: float | None, train_loss: float | None) -> None:
        self.values.append(value)
        self.lrs.append(lr)
        self.train_losses.append(train_loss)


def save(checks: ReportedChecks, timing: dict[str, Any] | None) -> dict[str, Any]:
    """The keys are those of the event that resumes from it."""
    held = asdict(checks) | (timing or {})
    record = stored.to_record(events.Resumed(0.0, **held))
    keys = (stored.KEYS[events.Resumed][name] for name in held)
    return {stored.STATE_VERSION_KEY: VERSION, **{key: record[key] for key in keys}}


def saved_timing(state: RunState) -> dict[str, Any]:
    progress = asdict(state.progress)
    del progress["last_gap"], progress["equal_gaps"]  # a few checks show them again
    return {
        "run_id": state.started.run_id,
        "progress": progress if state.progress != Progress() else {},
        "seconds_per_phase": {phase.value: s for phase, s in seconds_per_phase(state).items()},
    }


def load(saved: Mapping[str, Any]) -> events.Resumed:
    held = stored.fields_in(saved, events.Resumed) if isinstance(saved, Mapping) else {}
    if "values" not in held or stored.STATE_VERSION_KEY not in saved:
        raise TrainetaError("load_state_dict takes what a traineta state_dict() gave")
    if saved[stored.STATE_VERSION_KEY] > VERSION:
        raise TrainetaError("this state was saved by a newer traineta; upgrade to load it")
    return events.Resumed(0.0, **held)


def restored_checks(resumed: events.Resumed) -> ReportedChecks:
    return ReportedChecks(list(resumed.values), list(resumed.lrs), list(resumed.train_losses))
