"""`traineta.Job`, on a clock that the tests move."""

import copy
import os
import threading
import time

import pytest
from rig import (
    answer,
    call,
    journal_paths,
    learning_curve,
    python,
    reports,
    stop_check,
    tracker,
)

from traineta import Job, Patience, Tracker, TrainetaError
from traineta.forecast.methods import method_named
from traineta.forecast.replay import replay
from traineta.history import journal


def job_on(clock, **keywords):
    return Job(**{"clock": clock, "display": False, "record": False} | keywords)


def left(job):
    return job.forecast().remaining.estimate


def parts(job):
    return tuple(job.forecast().to_dict()["parts"].values())


def timed(job, clock, seconds, name=None):
    with job.begin(name):
        clock.pass_(seconds)


def fit(clock, epochs, seconds=10, **keywords):
    with tracker(clock, max_epochs=epochs, **keywords) as eta:
        reports(eta, clock, [1 / epoch for epoch in range(1, epochs + 1)], seconds)


@pytest.mark.parametrize(
    "keywords",
    [
        *({"parts": it} for it in (0, -1, 2.5, "five", True, [], ["a", 2], 10**7)),
        *({"workers": 0}, {"mode": "low"}, {"max_time": -1}, {"time_limit": "1h"}, {"name": ""}),
    ],
    ids=str,
)
def test_a_wrong_argument_raises_and_is_named(keywords):
    with pytest.raises(TrainetaError, match=next(iter(keywords))):
        Job(**keywords)


def test_the_folds_to_come_count_from_within_the_first(clock):
    seen = []
    with job_on(clock, on_forecast=seen.append) as job:
        for fold in job.each(range(5)):
            with tracker(clock, max_epochs=10) as eta:
                reports(eta, clock, [3, 2, 1, 0.5], 10)
                assert left(job) == pytest.approx(460 - 100 * fold, rel=0.03)
                assert eta.forecast().remaining.estimate == pytest.approx(60)
                assert (parts(job), job.forecast().stop.estimate) == ((fold, 5), 10)
                reports(eta, clock, [0.4] * 6, 10)
    fractions = [it.fraction for it in seen]
    assert max(fractions[:-1]) < 1 == fractions[-1]
    assert (parts(job), left(job)) == ((5, 5), 0)


def test_with_neither_each_nor_begin_each_run_is_a_part(clock):
    with job_on(clock, parts=4) as job:
        for _ in range(2):
            fit(clock, 10)
            clock.pass_(20)
        eta = tracker(clock, max_epochs=10)
        reports(eta, clock, [3, 2], 10)
        copy.deepcopy(eta)  # as a checkpoint may, which is no run of its own
        assert parts(job) == (2, 4)
        assert left(job) == pytest.approx(80 + 20 + 100, rel=0.03)


def test_finished_folds_sharpen_the_stop_of_the_next(clock):
    rule, curves = (
        Patience(5),
        [learning_curve(200, seed, best_at=60, noise=0.0003) for seed in range(5)],
    )
    alone = tracker(clock, max_epochs=200, stop=rule)
    reports(alone, clock, curves[-1][:5])
    with job_on(clock) as job:
        for values in job.each(curves):
            with tracker(clock, max_epochs=200, stop=rule) as eta:
                reports(eta, clock, values[:5])
                stops = eta.forecast().stop.estimate, job.forecast().stop.estimate
                reports(eta, clock, values[5 : stop_check(rule, values)])
    truth = stop_check(rule, curves[-1])
    assert stops[0] == stops[1]
    assert abs(stops[0] - truth) < abs(alone.forecast().stop.estimate - truth) / 2


def test_each_fold_of_a_seeded_job_stops_where_it_did_last_time(clock):
    rule = Patience(5)
    curves = [learning_curve(200, seed, best_at=20 + 5 * seed) for seed in range(10)]
    truths = [stop_check(rule, values) for values in curves]
    for _ in range(2):
        stops = []
        with job_on(clock, name="seeded", record=True) as job:
            job.forecast()  # which waits for the history
            for values, truth in job.each(list(zip(curves, truths, strict=True))):
                with tracker(clock, max_epochs=200, stop=rule) as eta:
                    reports(eta, clock, values[:3])
                    stops.append(job.forecast().stop.estimate)
                    reports(eta, clock, values[3:truth])
    assert stops == truths


def stages(clock, slowdown=1):
    """The forecasts in the middle of the first stage, and as the test pass begins."""
    with job_on(clock, parts=["frozen", "fine-tune", "test"], name="stages", record=True) as job:
        job.forecast()  # which waits for the history
        with tracker(clock, max_epochs=10) as eta:
            reports(eta, clock, [3, 2, 1, 1, 1, 1], 10 * slowdown)
            early = job.forecast()
            reports(eta, clock, [1] * 4, 10 * slowdown)
        fit(clock, 20, 30 * slowdown)
        with job.begin("test"):
            late = job.forecast()
            clock.pass_(50 * slowdown)
        clock.pass_(25 * slowdown)
    return early, late


def test_stages_that_were_never_seen_are_not_counted_until_the_next_job(clock):
    early, late = stages(clock)
    assert (early.remaining.estimate, late.remaining) == (pytest.approx(40), None)
    assert "not counted: fine-tune, test" in early.reason
    early, late = stages(clock)
    assert early.remaining.estimate == pytest.approx(40 + 600 + 50 + 25, rel=0.02)
    assert late.remaining.estimate == pytest.approx(75, rel=0.05)
    assert stages(clock, slowdown=2)[0].remaining.estimate == pytest.approx(1430, rel=0.2)


def test_the_last_job_tells_the_number_of_parts(clock):
    for expected in (None, 3):
        with job_on(clock, name="seeds", record=True) as job:
            fit(clock, 10)
            forecast = job.forecast()
            fit(clock, 10)
            fit(clock, 10)
        assert forecast.parts == {"done": 1, "total": expected}
        assert ("parts=" in forecast.reason) == (expected is None)
    assert forecast.remaining.estimate == pytest.approx(200)


def test_more_parts_than_were_announced_or_fewer_are_no_fault(clock):
    with job_on(clock, parts=2) as job:
        timed(job, clock, 10)
        timed(job, clock, 10)
        with job.begin():
            assert (parts(job), left(job)) == ((2, 3), pytest.approx(10, rel=0.05))
            assert "more than the 2 that were announced" in job.forecast().reason
    with job_on(clock) as job:
        for _ in job.each(range(5)):
            clock.pass_(10)
            break
        assert "fewer than the 5 that were announced" in job.forecast().reason
    assert (parts(job), job.forecast().fraction) == ((1, 1), 1)


def test_workers_share_the_parts(clock):
    with job_on(clock, parts=40, workers=4) as job:
        for _ in range(5):
            running = [job.begin(params={"lr": 0.1, "optimiser": "adam"}) for _ in range(4)]
            clock.pass_(100)
            for part in running:
                part.end(value=0.5)
        assert (parts(job), left(job)) == ((20, 40), pytest.approx(500, rel=0.03))


def test_workers_that_stay_idle_do_not_shorten_the_time(clock):
    with job_on(clock, parts=40, workers=8) as job:
        for _ in range(3):
            running = [job.begin(params={"lr": 0.1}) for _ in range(2)]
            clock.pass_(100)
            for part in running:
                part.end()
        assert left(job) == pytest.approx(1700, rel=0.03)


def test_a_running_trial_is_timed_by_its_parameters(clock):
    def time_left_of(size):
        with job_on(clock, parts=31) as job:
            for earlier in [1, 2, 4, 8, 16, 32] * 5:
                with job.begin(params={"size": earlier, "seed": clock.now}):
                    clock.pass_(10 * earlier)
            job.begin(params={"size": size, "seed": clock.now})
            return left(job)

    assert time_left_of(32) > 5 * time_left_of(1)


def sweep_left(clock, durations, to_come):
    with job_on(clock, parts=len(durations) + to_come) as job:
        for trial, seconds in enumerate(durations):
            with job.begin(params={"seed": trial}):
                clock.pass_(seconds)
        return left(job)


def test_a_sweep_is_expected_to_avoid_its_few_long_trials(clock):
    assert 50 * 20 < sweep_left(clock, [20, 20, 420, 20, 20] * 4, 50) < 0.7 * 50 * 100


def test_a_few_trials_that_fail_at_once_barely_shorten_a_sweep(clock):
    durations = [*[100] * 4, 0.001, *[100] * 5] * 3
    assert sweep_left(clock, durations, 50) == pytest.approx(50 * 90, rel=0.2)


def test_trials_that_have_grown_longer_are_not_expected_to_grow_further(clock):
    assert sweep_left(clock, [10] * 10 + [100] * 10, 50) < 50 * 100


def test_max_time_ends_a_job_of_any_number_of_parts(clock):
    with job_on(clock, max_time=3600) as job:
        for _ in range(6):
            timed(job, clock, 100)
        assert (left(job), job.forecast().fraction) == (3000, pytest.approx(1 / 6))


def test_the_time_limit_is_of_the_whole_job(clock, capsys):
    with job_on(clock, parts=5, time_limit=250, display=True):
        fit(clock, 10, display=True)
        fit(clock, 10, display=True)
    said = capsys.readouterr().err
    assert said.count("will probably miss the time limit") == said.count("finished in") == 1
    assert "About 2 fits will fit" in said


def test_parts_may_be_begun_from_many_threads():
    def work():
        for _ in range(50):
            with job.begin(), Tracker(max_epochs=2, display=False, record=False) as eta:
                eta.report(1)
                job.forecast()

    with Job(parts=400, workers=8, display=False) as job:
        threads = [threading.Thread(target=work) for _ in range(8)]
        for step in (threading.Thread.start, threading.Thread.join):
            list(map(step, threads))
        assert parts(job) == (400, 400)
    assert answer("ls")["runs"][0]["parts"] == {"done": 400, "total": 400}


def test_runs_that_overlap_are_parts_too(clock):
    with job_on(clock, parts=4, workers=2) as job:
        first, second = (tracker(clock, max_epochs=1) for _ in range(2))
        clock.pass_(50)
        for eta in (first, second):
            eta.report(1)
        for eta in (first, second):
            eta.close()
        assert (parts(job), left(job)) == ((2, 4), pytest.approx(50, rel=0.05))


@pytest.mark.parametrize("way", ["skips", "shortens", "names"])
def test_a_restarted_job_counts_only_the_parts_that_are_left(clock, way):
    with pytest.raises(KeyboardInterrupt), job_on(clock, parts=5, name="cv", record=True) as job:  # noqa: PT012
        for fold in job.each(range(5)):
            if fold == 2:
                raise KeyboardInterrupt
            clock.pass_(100)
    with job_on(clock, parts=5, name="cv", record=True) as job:
        job.forecast()
        folds = {"skips": job.each(range(5)), "shortens": job.each([2, 3, 4]), "names": [2, 3, 4]}
        for fold in folds[way]:
            with job.begin(f"fold {fold}"):
                clock.pass_(100 if fold >= 2 else 0.01)
                if fold == 3:
                    assert (parts(job), left(job)) == ((3, 5), pytest.approx(100, rel=0.2))


def test_it_is_one_line_in_ls_and_replays_as_it_was_shown(clock, tmp_path):
    seen = []
    with job_on(clock, name="cv", record=True, on_forecast=seen.append) as job:
        for _ in job.each(range(3)):
            fit(clock, 5, record=True)
        with job.begin("<b>upload</b>", params={"token": "hunter2"}):
            clock.pass_(30)
    [listed], [path, *folds] = answer("ls")["runs"], journal_paths()
    assert (listed["name"], listed["state"], listed["parts"]["done"]) == ("cv", "finished", 4)
    assert [journal.read(it)[0].parent for it in folds] == [listed["id"]] * 3
    assert "hunter2" not in path.read_text()
    replayed = [it.forecast.remaining for it in replay(*journal.read(path), method_named("auto"))]
    assert all(it.remaining in replayed for it in seen)
    call("report", listed["id"], "--output", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text("utf-8")
    assert page.count('class="finished"') == 4
    assert "&lt;b&gt;upload" in page


def test_an_exception_passes_and_ends_the_run_that_it_left_open(clock):
    class TrialPruned(Exception):  # Optuna's is known by its name
        pass

    with job_on(clock, parts=2, record=True) as job:
        with pytest.raises(TrialPruned), job.begin():  # noqa: PT012
            reports(tracker(clock, max_epochs=9, record=True), clock, [1])
            raise TrialPruned
        assert parts(job) == (1, 2)
    assert [*journal.read(journal_paths()[1])[1]][-1].error == "TrialPruned"


def test_what_cannot_be_read_costs_a_warning(clock, guard_on):
    with job_on(clock, parts=2) as job, pytest.warns(RuntimeWarning) as warnings:
        job.begin(params=[1, 2]).end(state="done", value="high")
    assert (len(warnings), parts(job)) == (3, (1, 2))


def test_a_forked_child_leaves_the_job_alone():
    with Job(parts=2, display=False) as job:
        if not (child := os.fork()):
            job.begin().end()
            os._exit(0)
        os.waitpid(child, 0)
    assert answer("ls")["runs"][0]["parts"]["done"] == 0


def test_a_part_that_is_only_timed_is_forecast_anew_as_it_goes_on():
    with Job(parts=2, display=False) as job, job.begin():
        time.sleep(2.5)
        assert '"waited"' in journal_paths()[0].read_text()


def test_a_job_that_nobody_closes_ends_with_its_process():
    python("import traineta; job = traineta.Job(parts=2); [*job.each('ab')]")
    python("import traineta; traineta.Job(parts=2).begin().end()")
    assert [it["state"] for it in answer("ls")["runs"]] == ["abandoned", "finished"]
