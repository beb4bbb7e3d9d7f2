"""The display, the report and `estimate` tell compute, the loader and storage apart."""

import pytest

from traineta.estimate.estimators import by_default
from traineta.forecast.bottleneck import seconds_by_use
from traineta.forecast.engine import Engine
from traineta.forecast.methods import method_named
from traineta.forecast.profiling import build_profile
from traineta.forecast.state import events
from traineta.forecast.state.profile import Conditions
from traineta.forecast.state.run_state import RunState
from traineta.forecast.timing.contention import Load
from traineta.portable.plan import Plan
from traineta.views import wording


def half_a_run(waited_s, stalled_s):
    """Ten of twenty epochs of a minute, ten seconds of which are validation."""
    plan = Plan(max_epochs=20, read_from="epochs")
    state = RunState(events.Started("id", "name", 0.0, "auto", plan))
    state.apply(events.IoSampled(5, 0, 0, 4))  # the imports
    state.apply(events.Reached(5, 0))
    for epoch in range(1, 11):
        at = 5 + 60 * epoch
        state.apply(events.BatchesTimed(at, 60, 50, waited_s, 10, 0))
        state.apply(events.IoSampled(at, 0, 0, 4 + stalled_s * epoch))
        state.apply(events.Reached(at, epoch, ends_interval=True))
    return state


@pytest.mark.parametrize(
    ("waited_s", "stalled_s", "cause", "facts"),
    [
        (1, 0, "compute", ["data wait 2%"]),
        (30, 0, "loader", ["data wait 60%", "a faster loader saves up to 5 min"]),
        (30, 12, "loader", ["data wait 60%", "a faster loader saves up to 5 min"]),
        (30, 24, "storage", ["storage wait 40%", "faster storage saves up to 4 min"]),
    ],
)
def test_each_cause_is_named_with_what_mending_it_saves(waited_s, stalled_s, cause, facts):
    state = half_a_run(waited_s, stalled_s)
    status = Engine(method_named("auto")).status(state, state.at)
    assert wording._wait_facts(status) == facts

    uses = seconds_by_use(state)
    assert uses["waiting for data"] == pytest.approx(10 * (waited_s - stalled_s))
    assert uses.get("waiting for storage", 0) == pytest.approx(10 * stalled_s)
    assert (uses["validation"], sum(uses.values())) == pytest.approx((100, 605))

    conditions = Conditions("workload", "hardware")
    estimate = by_default([build_profile(state, conditions, Load(), None)], conditions, Load())
    assert estimate.bound_by == cause
    assert estimate.loader_wait_s == pytest.approx(20 * waited_s)
