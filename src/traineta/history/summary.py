"""What later runs want to know of a journal."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from traineta.forecast.time_left import seconds_per_leg
from traineta.history import journal
from traineta.run import events
from traineta.run.profile import Profile
from traineta.run.route import route_of
from traineta.run.state import RunState
from traineta.stopping.curve import Check


@dataclass(frozen=True)
class Summary:
    run_id: str
    name: str
    started: float
    outcome: events.Outcome | None  # None while it runs, and for good once it is killed
    resumes: str | None
    mode: Literal["min", "max"] | None
    max_checks: int | None
    epoch_batches: int | None
    seconds_per_leg: dict[str, float]
    settling: dict[str, float]
    # One entry to a check, from the very first; empty if the start of the curve is not on record.
    values: list[float | None]
    lrs: list[float | None]
    train_losses: list[float | None]
    profile: Profile | None


def summarise(path: Path) -> Summary:
    started, record = journal.read(path)
    state, resumed = RunState(started), events.Resumed(0.0)
    checks: list[Check] = []
    profile = mode = None
    for event in record:
        if not isinstance(event, events.Monitored):
            state.apply(event)
        if isinstance(event, events.Profiled):
            profile = event.profile
        elif isinstance(event, events.Imported):
            mode = event.mode
        elif isinstance(event, events.Resumed):
            resumed, checks = event, []
        checks += events.checks_in(event)
    is_fresh = not (started.plan.start_epoch or started.plan.start_step or resumed.progress)
    if not is_fresh and len(checks) < state.progress.checks:
        checks = []
    laps = {leg: laps for leg, laps in state.legs.laps.items() if laps.counts}
    paces = {leg: seconds for leg, seconds in seconds_per_leg(state).items() if leg in laps}
    return Summary(
        run_id=started.run_id,
        name=started.name,
        started=started.time,
        outcome=state.ended.outcome if state.ended else None,
        resumes=resumed.run_id,
        mode=state.plan.stop.mode if state.plan.stop else mode,
        max_checks=route_of(state.plan, state.progress).max_checks,
        epoch_batches=state.progress.epoch_batches,
        seconds_per_leg={leg.value: seconds for leg, seconds in paces.items()},
        settling={
            leg.value: min(paces[leg] / first, 1) for leg in laps if (first := laps[leg].warm_up)
        },
        values=[check[0] for check in checks],
        lrs=[check[1] for check in checks],
        train_losses=[check[2] for check in checks],
        profile=profile,
    )
