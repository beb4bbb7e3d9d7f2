"""What later runs want to know of a run."""

from dataclasses import dataclass
from typing import Literal

from traineta.core import events
from traineta.core.profile import Profile
from traineta.core.schedule import schedule_ahead
from traineta.core.state import RunState
from traineta.forecast.time_left import seconds_per_phase
from traineta.stopping.curve import Check
from traineta.stopping.rules import Patience


@dataclass(frozen=True)
class Summary:
    run_id: str
    name: str
    started: float
    outcome: events.Outcome | None  # None while it runs, and for good once it is killed
    resumes: str | None
    rule: Patience | None
    mode: Literal["min", "max"] | None
    max_checks: int | None
    epoch_batches: int | None
    seconds_per_phase: dict[str, float]
    settling: dict[str, float]
    # One entry to a check, from the very first; empty if the start of the curve is not on record.
    values: list[float | None]
    lrs: list[float | None]
    train_losses: list[float | None]
    profile: Profile | None


def summarise(
    state: RunState,
    checks: list[Check],
    mode: Literal["min", "max"] | None,
    profile: Profile | None,
) -> Summary:
    started, rule = state.started, state.plan.stop
    if state.has_a_past and (unseen := state.progress.checks - len(checks)) > 0:
        earlier = [(value, None, None) for value in state.earlier_values[:unseen]]
        checks = [*earlier, *checks] if len(earlier) == unseen else []
    durations = {
        phase: durations for phase, durations in state.phases.durations.items() if durations.counts
    }
    paces = {
        phase: seconds for phase, seconds in seconds_per_phase(state).items() if phase in durations
    }
    return Summary(
        run_id=started.run_id,
        name=started.name,
        started=started.time,
        outcome=state.ended.outcome if state.ended else None,
        resumes=state.resumes,
        rule=rule,
        mode=rule.mode if rule else mode,
        max_checks=schedule_ahead(state.plan, state.progress).max_checks,
        epoch_batches=state.progress.epoch_batches,
        seconds_per_phase={phase.value: seconds for phase, seconds in paces.items()},
        settling={
            phase.value: min(paces[phase] / first, 1)
            for phase in durations
            if (first := durations[phase].warm_up)
        },
        values=[check[0] for check in checks],
        lrs=[check[1] for check in checks],
        train_losses=[check[2] for check in checks],
        profile=profile,
    )
