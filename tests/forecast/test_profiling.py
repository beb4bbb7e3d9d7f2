"""Profiles of jobs by their ended parts."""

from types import SimpleNamespace

import pytest

from traineta import Patience
from traineta.cluster.job_spec import read_job
from traineta.forecast.profiling import build_profile
from traineta.forecast.state import events
from traineta.forecast.state.profile import Conditions
from traineta.forecast.state.run_state import RunState
from traineta.forecast.timing.contention import Load
from traineta.portable.part_counter import new_number
from traineta.portable.plan import Plan
from traineta.session.sources.own_profile import OwnProfileSource, ThisProcess
from traineta.session.workload.inputs import InputRecord

JOB = Conditions("workload", "cpu", "disk", None, None, 1, None)


def profile_after(ended, part_s):
    """The profile of three folds, when so many have ended."""
    state = RunState(events.Started("id", "job", 0.0, "auto", Plan()))
    loop = new_number()
    state.apply(events.PartsPlanned(0.0, loop, "fold", 3, "frames"))
    for place in range(ended):
        state.apply(events.PartBegan(place * part_s, loop + place))
        state.apply(events.PartEnded((place + 1) * part_s, loop + place))
    return build_profile(state, JOB, Load(), None)


@pytest.mark.parametrize("ended", [1, 2, 3])
def test_ended_parts_time_the_whole_job(ended):
    profile = profile_after(ended, part_s=10.0)
    assert profile.steady.seconds == pytest.approx(30, rel=0.1)


@pytest.mark.parametrize("ended", [1, 2, 3])
def test_parts_that_took_no_time_give_no_profile(ended):
    assert profile_after(ended, part_s=0.0) is None


@pytest.mark.parametrize(("seconds", "profiles"), [(0.0, 0), (5.0, 1)])
def test_a_later_fit_has_a_profile_if_any_time_has_passed(seconds, profiles):
    conditions = SimpleNamespace(wait=lambda: JOB)
    process = ThisProcess(
        "workload", "token", 0.0, conditions, InputRecord(read_job(["train"])), fits=1
    )
    state = RunState(events.Started("id", "job", 0.0, "auto", Plan()))
    told = OwnProfileSource(process).finish(state, events.Ended(seconds, "finished"))
    assert len(list(told)) == profiles


@pytest.mark.parametrize(
    ("values", "profiles"),
    [([5, 4, 3], 0), ([5, 4, 4], 0), ([5, 4, 4, 4], 1), ([6, 5, 4, 3, 2, 1], 1)],
)
def test_a_tracked_run_has_a_profile_if_its_rule_or_its_cap_ended_it(values, profiles):
    conditions = SimpleNamespace(wait=lambda: JOB)
    process = ThisProcess("workload", "token", 0.0, conditions, InputRecord(read_job(["train"])))
    state = RunState(events.Started("id", "job", 0.0, "auto", Plan(max_epochs=6, stop=Patience(2))))
    for at, value in enumerate(values, 1):
        state.apply(events.Checked(at, value))
    told = OwnProfileSource(process).finish(state, events.Ended(len(values), "finished"))
    assert len(list(told)) == profiles
