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
    """The reported checks, kept apart from the run's state so that no fault there touches them."""

    values: list[float | None] = field(default_factory=list)
    lrs: list[float | None] = field(default_factory=list)
    train_losses: list[float | None] = field(default_factory=list)

    def add(self, value: float | None, lr: float | None, train_loss: float | None) -> None:
        self.values.append(value)
        self.lrs.append(lr)
        self.train_losses.append(train_loss)


def save(checks: ReportedChecks, timing: dict[str, Any] | None) -> dict[str, Any]:
    """A `state_dict`. Its keys are those of the event that resumes from it."""
    fields = asdict(checks) | (timing or {})
    record = stored.to_record(events.Resumed(0.0, **fields))
    keys = [stored.KEYS[events.Resumed][name] for name in fields]
    return {stored.STATE_VERSION_KEY: VERSION, **{key: record[key] for key in keys}}


def saved_timing(state: RunState) -> dict[str, Any]:
    """The run's id, position and paces, as `save` takes them."""
    progress = {}
    if state.progress != Progress():
        progress = asdict(state.progress)
        # A few checks show these again.
        del progress["last_gap"]
        del progress["equal_gaps"]
    paces = seconds_per_phase(state)
    return {
        "run_id": state.started.run_id,
        "progress": progress,
        "seconds_per_phase": {phase.value: seconds for phase, seconds in paces.items()},
    }


def load(saved: Mapping[str, Any]) -> events.Resumed:
    """The event that resumes from a `state_dict`. Anything else, or a newer version, raises."""
    fields = stored.fields_in(saved, events.Resumed) if isinstance(saved, Mapping) else {}
    if "values" not in fields or stored.STATE_VERSION_KEY not in saved:
        raise TrainetaError("load_state_dict takes what a traineta state_dict() gave")
    if saved[stored.STATE_VERSION_KEY] > VERSION:
        raise TrainetaError("this state was saved by a newer traineta; upgrade to load it")
    return events.Resumed(0.0, **fields)


def restored_checks(resumed: events.Resumed) -> ReportedChecks:
    """A copy of the checks that a run resumes with."""
    return ReportedChecks(list(resumed.values), list(resumed.lrs), list(resumed.train_losses))
