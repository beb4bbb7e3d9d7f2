"""The sentence that says what a forecast rests on, or what is missing."""

from traineta.core.phases import Phase
from traineta.core.schedule import Schedule, WorkLeft
from traineta.core.state import RunState
from traineta.distribution import Distribution

ENDINGS = {
    "finished": "The run has finished.",
    "interrupted": "The run was interrupted.",
    "failed": "The run failed.",
    "abandoned": "The run was left before its end.",
}


def what_is_missing(state: RunState, work: WorkLeft | None, stop: Distribution | None) -> str:
    plan = state.plan
    if work is not None:
        return "Nothing has been timed yet."
    if plan.max_epochs is None and plan.max_steps is None and stop is None:
        return "The run has no known end: pass max_epochs or max_steps."
    if not state.progress.counts_batches:
        return "The steps between checks are not known: pass validate_every, or call step()."
    if state.progress.marks_epochs:
        return (
            "The loader has no length, so an epoch's is not known until the first one ends; "
            "max_steps would tell it sooner."
        )
    return (
        "An epoch's length is not known until the first report(); "
        "max_steps, or a loader wrapped in train(), would tell it sooner."
    )


def what_it_rests_on(state: RunState, schedule: Schedule, stop: Distribution | None) -> str:
    curve = state.curve
    if curve is None:
        basis = "The run goes to its cap"
    elif curve.has_fired:
        basis = "Patience has run out"
    elif stop is None or schedule.spacing is None:
        basis = "The time is that to the cap until a check shows how often they come"
    else:
        checks = f"{len(curve)} check{'s' * (len(curve) != 1)}"
        basis = f"The stop is forecast from {checks}, with {curve.wait} of "
        basis += f"{curve.rule.patience} patience used"
        if earlier := len(state.prior_runs):
            basis += f", and from {earlier} earlier run{'s' * (earlier > 1)}"
    timed = state.phases.durations.keys() | state.earlier_seconds_per_phase.keys()
    if state.validates and Phase.VALIDATION not in timed:
        return f"{basis}; validation has not been timed yet."
    if not state.phases.durations:
        return f"{basis}, at the pace of an earlier run."
    return f"{basis}, at the pace measured so far."
