"""Profiles of a job with 5 s of start-up, carried over to other conditions."""

from dataclasses import replace

import pytest

from traineta.estimate import estimators
from traineta.estimate.basis import choose_basis
from traineta.estimate.choices import evaluate_choice
from traineta.forecast.profiling import build_profile
from traineta.forecast.state import events
from traineta.forecast.state.profile import Conditions, StopRecord
from traineta.forecast.state.run_state import RunState
from traineta.forecast.timing import timeline
from traineta.forecast.timing.contention import Load
from traineta.portable.patience import Patience
from traineta.portable.plan import Plan

GB = 10**9
JOB = Conditions("workload", "cpu", "disk", ".jpg", GB, 1, 20)
COLD, WARMING, COMPUTING = [(100, GB)] * 3, [(100, GB), (10, 0), (10, 0)], [(100, 0)] * 3


@pytest.fixture(autouse=True)
def _memory_and_no_time_to_exit(monkeypatch):
    monkeypatch.setattr(timeline, "EXIT_SHARE", 0)
    monkeypatch.setattr(estimators, "cache_bytes", lambda: 4 * GB)


def profiled(epochs, load=None, stopping=None, is_whole=False, start_up_cpu_s=0.0):
    """Each epoch is its seconds, and its bytes from the device. It computes for 10 s of them."""
    state = RunState(events.Started("id", "job", 0.0, "auto", Plan(JOB.epochs, read_from="epochs")))
    at, totals = 5.0, [0, 0, 0]
    state.apply(events.IoSampled(at, *totals, start_up_cpu_s))
    state.apply(events.Reached(at, 0))
    for done, (seconds, device) in enumerate(epochs, start=1):
        at += seconds
        totals = [totals[0] + GB, totals[1] + device, totals[2] + (seconds - 10) * bool(device)]
        state.apply(events.Reached(at, done, True))
        state.apply(events.IoSampled(at, *totals, start_up_cpu_s))
    return replace(
        build_profile(state, JOB, load or Load(), at if is_whole else None), stopping=stopping
    )


def estimated(profile, load=None, method="auto", **changes):
    return estimators.ESTIMATORS[method]([profile], replace(JOB, **changes), load or Load())


@pytest.mark.parametrize(
    ("epochs", "changes", "seconds"),
    [
        (COLD, {}, 5 + 20 * 100),
        (COLD, {"data_bytes": 2.4 * GB}, 5 + 20 * 240),
        (COLD, {"epochs": 7}, 5 + 7 * 100),
        (COLD, {"nodes": 2}, 5 + 20 * 50),
        (WARMING, {}, 5 + 100 + 19 * 10),
        (WARMING, {"data_bytes": 2 * GB}, 5 + 200 + 19 * 20),
        ([(100, GB), (40, GB / 3), (10, 0)], {}, 5 + 140 + 18 * 10),
        ([(130, 0), *COMPUTING[1:]], {"data_bytes": 2 * GB}, 35 + 20 * 200),  # it compiles once
    ],
)
def test_the_default_gets_start_up_and_warming_right(epochs, changes, seconds):
    found = estimated(profiled(epochs), **changes).seconds
    assert found.estimate == pytest.approx(seconds, 0.005)
    assert found.quantile(0.1) < seconds < found.quantile(0.9)


def test_a_slow_last_epoch_is_not_taken_for_the_pace():
    profile = profiled([*COLD[:2], (130, GB)])
    assert profile.steady.seconds == pytest.approx(115)


def test_a_pause_counts_once():
    found = estimated(profiled([*COLD, (160, GB), *COLD[:1]])).seconds
    assert found.estimate == pytest.approx(5 + 20 * 100 + 60)


@pytest.mark.parametrize(
    "warm_s",
    [
        [10, 12, 11, 14],  # the slowest is no pause
        [15, 11, 9, 14, 10, 12],  # two quick ones in a row are no shift
        [10, 12, 15, 11, 13, 12],
    ],
)
def test_epochs_that_wander_all_count(warm_s):
    profile = profiled([(100, GB), *[(seconds, 0) for seconds in warm_s]])
    assert profile.steady.seconds == pytest.approx(sum(warm_s) / len(warm_s))


def test_a_pause_or_a_shift_stands_out_from_epochs_that_wander():
    wandering = [(100, GB), (10, 0), (12, 0), (11, 0)]
    assert profiled([*wandering, (40, 0)]).steady.seconds == pytest.approx(11)
    shifted = profiled([*wandering, (30, 0), (33, 0), (27, 0), (30, 0)])
    assert shifted.steady.seconds == pytest.approx(30, rel=0.02)


def test_slow_epochs_count_if_they_recur_or_last():
    assert profiled([(100, GB), (160, GB)] * 3 + COLD[:1]).steady.seconds == pytest.approx(130)
    assert profiled(COLD + [(200, GB)] * 4).steady.seconds == pytest.approx(200)


def test_data_that_outgrows_the_cache_is_read_cold_in_every_epoch():
    found = estimated(profiled(WARMING), data_bytes=40 * GB)
    assert found.seconds.estimate == pytest.approx(5 + 20 * 4000, 0.01)
    assert found.bound_by == "storage"


def test_the_papers_method_is_its_formula():
    mean_bandwidth = (GB / 100 + GB / 10 + GB / 10) / 3
    found = estimated(profiled(WARMING), method="io-etem", data_bytes=3 * GB, nodes=2)
    assert found.seconds.estimate == pytest.approx(3 * GB * 20 / (2 * mean_bandwidth))


def test_it_says_what_bounds_the_job_and_what_faster_storage_would_save():
    answers = [estimated(profiled(epochs)) for epochs in (COLD, WARMING, COMPUTING)]
    assert [found.bound_by for found in answers] == ["storage", "compute", "compute"]
    assert [found.storage_wait_s for found in answers] == pytest.approx([1800, 90, 0], abs=1)


@pytest.mark.parametrize("method", estimators.ESTIMATORS)
@pytest.mark.parametrize(
    ("load", "epoch_s"),
    [
        (Load(20e6, 5e6, 1), 100),
        (Load(20e6, 15e6, 1), 200),
        (Load(10e6, 10e6, 1), 200),
        (Load(10e6, 12e6, 3), 400),
    ],
)
def test_contention(method, load, epoch_s):
    found = estimated(profiled(COLD), load, method)
    assert found.seconds.estimate == pytest.approx(20 * epoch_s, abs=6)


def test_other_runs_slow_only_the_first_epoch_of_a_cached_job():
    found = estimated(profiled(WARMING), Load(10e6, 5e6, 1))
    assert found.seconds.estimate == pytest.approx(5 + 200 + 19 * 10, 0.01)


def test_a_profile_made_beside_other_runs_is_faster_once_they_have_gone():
    profile = profiled(COLD, Load(20e6, 10e6, 1))
    assert estimated(profile, Load(20e6)).seconds.estimate == pytest.approx(5 + 20 * 50)


def test_more_nodes_get_no_more_than_the_peak():
    assert estimated(profiled(COLD), Load(20e6), nodes=8).seconds.estimate == pytest.approx(1005)


def test_with_a_stopper_there_is_a_likely_time_and_a_time_to_the_cap():
    stopping = StopRecord(Patience(5), 1.0, [0.9, 0.7, 0.71])
    found = estimated(profiled(COLD, stopping=stopping), epochs=500)
    assert found.seconds_to_cap.estimate == pytest.approx(50_005)
    assert 700 <= found.seconds.estimate < found.seconds.quantile(0.9) < 25_000


def test_a_run_that_stopped_early_gives_its_own_time():
    profile = profiled(COLD * 3, stopping=StopRecord(Patience(3), 1.0, []), is_whole=True)
    found = estimated(profile)
    assert (found.seconds.estimate, found.seconds_to_cap.estimate) == pytest.approx((905, 2005))
    assert estimated(profile, epochs=6).seconds.estimate == pytest.approx(605)


@pytest.mark.parametrize(
    ("changes", "kind", "why"),
    [
        ({}, "history", "same"),
        ({"data_bytes": 2 * GB, "nodes": 2}, "scaling", "2 times the size) and its nodes"),
        ({"epochs": 3}, "scaling", "epochs"),
        ({"hardware": "gpu"}, "partial-run", "other hardware"),
        ({"storage": "nfs", "data_kind": ".tar"}, "partial-run", "kind of data and storage"),
    ],
)
def test_the_basis_of_an_estimate(changes, kind, why):
    basis = choose_basis(replace(JOB, **changes), [profiled(COLD)])
    assert basis.kind == kind
    assert why in basis.why


def test_only_a_partial_run_has_its_exit_guessed(monkeypatch):
    monkeypatch.setattr(timeline, "EXIT_SHARE", 0.2)
    partial, whole = (estimated(profiled(COLD, is_whole=it), epochs=3) for it in (False, True))
    assert (partial.seconds.estimate, whole.seconds.estimate) == pytest.approx((306, 305))


def test_a_start_up_that_waited_has_less_to_unload_at_the_exit(monkeypatch):
    monkeypatch.setattr(timeline, "EXIT_SHARE", 0.2)
    found = estimated(profiled(COLD, start_up_cpu_s=2), epochs=3)
    assert found.seconds.estimate == pytest.approx(305.4)


@pytest.mark.parametrize(("peak", "epoch_s"), [(5e6, 200), (50e6, 20), (1e9, 10)])
def test_on_another_storage_an_epoch_is_its_reads_or_its_computing(peak, epoch_s):
    choice = evaluate_choice(replace(JOB, storage="nfs"), [profiled(COLD)], Load(peak))
    assert (choice.seconds.estimate, choice.is_measured) == (
        pytest.approx(5 + 20 * epoch_s, 0.01),
        False,
    )


def test_a_job_that_counts_steps_has_more_of_them_with_more_epochs():
    profile = replace(profiled(COMPUTING), unit="step")
    assert estimated(profile, epochs=40).seconds.estimate == pytest.approx(5 + 40 * 100)
    assert choose_basis(replace(JOB, epochs=40), [profile]).kind == "scaling"
    assert choose_basis(JOB, [profile]).kind == "history"
