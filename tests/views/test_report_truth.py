"""What a report says is true, whichever way its run came in."""

import html
import json
import math
import os
import re
from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from rig import (
    answer,
    journal_paths,
    learning_curve,
    loop,
    monitored,
    reports,
    tracker,
)

from traineta import Job, Patience
from traineta.dashboard.run_page import run_page
from traineta.history import journal
from traineta.history.entry import entry_at
from traineta.logs.reporting import report_data
from traineta.logs.watching import latest_run
from traineta.loops.overrides import Overrides
from traineta.session.sinks import journal as sink

EPOCHS = np.arange(1, 101)
NOISE = np.random.default_rng(0).normal(0, 0.002, 100)


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def text_of(page):
    page = re.sub(r"(?s)<(style|script|figure)\b.*?</\1>", "", page)
    return " ".join(html.unescape(re.sub("<[^>]+>", " ", page)).split())


def page_on(path=None, *flags):
    output = answer("report", path or journal_paths()[0], *flags)["output"]
    return Path(output).read_text(encoding="utf-8")


def report_on(path=None, *flags):
    return text_of(page_on(path, *flags))


def log_of(lines, name="train.log"):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_text("".join(f"{line}\n" for line in lines))
    return path


def stamped(began, epochs, cap=20, seconds=60):
    for epoch in epochs:
        at = began + timedelta(seconds=seconds * epoch)
        yield f"{at:%Y-%m-%d %H:%M:%S} INFO Epoch {epoch}/{cap} val_loss: {1 + 1 / epoch:.4f}"


def job_of(clock, parts, **keywords):
    return Job(parts, clock=clock, display=False, **keywords)


# The place of a check.


def test_a_crash_within_an_epoch_leaves_each_check_in_its_place(clock):
    with pytest.raises(RuntimeError), tracker(clock, max_epochs=50, record=True) as eta:  # noqa: PT012
        for epoch in range(1, 25):
            loop(eta.train(range(10)), clock, 1)
            eta.report(1 + abs(epoch - 3))
        for batch in eta.train(range(10)):
            clock.pass_(1)
            if batch == 6:
                raise RuntimeError
    assert "The best was 1, at epoch 3." in report_on()


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize("best", [7, 70])
@pytest.mark.parametrize("way", ["tracker", "log"])
def test_checks_that_thin_out_keep_their_places(clock, monkeypatch, way, best, is_long):
    cap = 1000 if is_long and way == "log" else 100
    checked = [*range(1, 21), *range(25, cap + 1, 5)]
    values = {epoch: 1 + abs(epoch - best) / 1000 for epoch in checked}
    path = None
    if way == "log":
        ends = {epoch: f" val_loss: {value}" for epoch, value in values.items()}
        epochs = range(1, cap + 1)
        path = log_of(f"Epoch {epoch}/{cap} loss: 0.5{ends.get(epoch, '')}" for epoch in epochs)
    else:
        if is_long:
            monkeypatch.setattr(journal, "RECENT_BYTES", 2000)
            monkeypatch.setattr(sink, "EVENTS_TO_A_SUMMARY", 50)
        with tracker(clock, max_epochs=cap, record=True) as eta:
            for epoch in range(1, cap + 1):
                loop(eta.train(range(4)), clock, 1)
                if epoch in values:
                    eta.report(values[epoch])
    assert f"The best was 1, at epoch {best}." in report_on(path, "--mode=min")


# A job's parts.


@pytest.mark.parametrize("is_long", [False, True])
@pytest.mark.parametrize("gives_results", [False, True])
def test_five_folds_are_compared_by_their_accuracy(clock, monkeypatch, gives_results, is_long):
    if is_long:
        monkeypatch.setattr(journal, "RECENT_BYTES", 1000)
        monkeypatch.setattr(sink, "EVENTS_TO_A_SUMMARY", 10)
    with job_of(clock, 5) as job:
        for fold, top in enumerate([0.8, 0.93, 0.7, 0.85, 0.9], start=1):
            part = job.begin(f"fold {fold}")
            with tracker(clock, max_epochs=9, stop=Patience(5, mode="max")) as eta:
                reports(eta, clock, top - np.abs(np.arange(1, 7) - fold) / 100, 10 * fold)
            part.end(value=top if gives_results else None)
    page = page_on()
    text = text_of(page)
    assert "The best value was 0.93, in fold 2. The mean of 5 folds is 0.836" in text
    assert "fold 1 1 min 0.8 1 6 fold 2 2 min 0.93 2 6 fold 3 3 min 0.7 3 6" in text
    chart = page.partition('class="curves"')[2].partition("</figure>")[0]
    keys = re.findall(r">(fold [^<]+)</text>", chart)
    assert keys == ["fold 1", "fold 2 (best)", "fold 3", "fold 4", "fold 5"]


def test_results_of_no_known_direction_have_no_best(clock):
    with job_of(clock, 3) as job:
        for value in (0.8, 0.9, 0.7):
            part = job.begin()
            clock.pass_(60)
            part.end(value=value)
    text = report_on()
    assert "The lowest value was 0.7, in part 3, and the highest 0.9, in part 2." in text
    assert "The best" not in text


def test_printed_trials_keep_optunas_numbers():
    line = "[I 2024-03-01 10:0{0}:00,000] Trial {0} finished with value: 0.{1} and parameters: {{}}"
    text = report_on(log_of(line.format(*trial) for trial in enumerate([5, 3, 8, 6])))
    assert "0.3, in trial 1, and the highest 0.8, in trial 2" in text


# Where the time went.


def test_a_jobs_time_is_split_over_all_its_fits(clock):
    with job_of(clock, 2) as job:
        clock.pass_(100)
        for _ in job.each(range(2)):
            with tracker(clock, max_epochs=5) as eta:
                for value in learning_curve(5):
                    loop(eta.train(range(6)), clock, 10)
                    loop(eta.validate(range(2)), clock, 10)
                    eta.report(value)
            clock.pass_(50)
    text = report_on()
    # The first batch of each fit counts as start-up.
    for use in ("training 9 min 40 s 58%", "validation 3 min 20 s 20%", "start-up 2 min 12%"):
        assert use in text
    assert "between and after the fits 1 min 40 s 10%" in text


def test_a_commands_time_says_what_was_not_measured():
    lines = [(60 + 30 * epoch, f"Epoch {epoch}/10 val_loss: {1 / epoch}") for epoch in range(1, 11)]
    text = report_on(monitored([(60, "Starting training"), *lines], 400))
    assert "training and validation 5 min 75% start-up 1 min 15%" in text
    assert "Not measured apart: waiting for data, validation." in text


def test_a_logs_time_says_what_was_not_measured():
    text = report_on(log_of(stamped(datetime(2024, 3, 1), range(1, 21))))
    assert "training and validation 19 min 100%" in text
    assert "Not measured apart: start-up, waiting for data, validation." in text


# Advice.


@pytest.mark.parametrize(
    ("values", "stop", "words"),
    [
        (1 / EPOCHS + EPOCHS / 50, None, "got worse after its best, from 0.2829 at epoch 7"),
        (np.where(EPOCHS < 30, 1 / EPOCHS, EPOCHS), None, "its loss leapt at epoch 30"),
        (np.where(EPOCHS < 30, 1 / EPOCHS, math.nan), None, "its loss turned NaN at epoch 30"),
        (1.1**EPOCHS, None, "It only got worse"),
        (0.3 + 0.5**EPOCHS + NOISE, Patience(50), "Early stopping with a patience of 5 would"),
        (0.3 + 0.5**EPOCHS - EPOCHS / 1e6, Patience(50), "A lower cap, or a min_delta"),
    ],
)
def test_advice_names_what_is_wrong_with_a_curve(clock, values, stop, words):
    with tracker(clock, max_epochs=100, stop=stop, record=True) as eta:
        reports(eta, clock, values)
    text = report_on()
    assert words in text
    assert "still improving" not in text


def test_a_saving_of_moments_is_no_advice(clock):
    with tracker(clock, max_epochs=100, stop=Patience(50), record=True) as eta:
        reports(eta, clock, 0.3 + 0.5**EPOCHS + NOISE, seconds=0.004)
    assert "What to change Nothing stands out." in report_on()


# What a log says of itself.


def test_a_copied_log_keeps_its_own_dates():
    text = report_on(log_of(stamped(datetime(2024, 3, 1, 9), range(1, 21))))
    assert "Started 2024-03-01 09:01 by the log's own clock Ended 2024-03-01 09:20" in text


def test_a_table_with_no_dates_claims_none():
    rows = [f"{epoch},{60 * epoch},{1 / epoch}" for epoch in range(1, 6)]
    text = report_on(log_of(["epoch,time,val_loss", *rows], "results.csv"), "--max-epochs=5")
    assert "File last changed" in text
    assert "Started" not in text


def test_a_patience_is_as_stated_where_only_some_checks_are_printed():
    lines = stamped(datetime(2024, 3, 1), range(10, 90, 10), cap=1000)
    text = report_on(log_of(["patience: 10", *lines]))
    assert re.findall(r"patience (\d+)", text) == ["10", "10"]


def test_no_fold_is_named_that_has_not_begun():
    lines = []
    for fold in (1, 2, 3):
        lines += [f"Fold {fold}", *stamped(datetime(2024, 3, 1, fold), range(1, 21))]
    path = log_of(lines)
    os.utime(path, (0, path.stat().st_mtime - 200))
    text = report_on(path)
    assert re.findall(r"fold [23] (1 h.*?) 1.05", text) == ["1 h", "1 h"]
    assert "at least 0 s" not in text
    assert "with 3 folds done" in text
    assert "fold 4" not in text


def test_the_days_between_launches_are_no_training():
    lines = [line for day in (1, 5, 9) for line in stamped(datetime(2024, 3, day), range(1, 21))]
    page = page_on(log_of(lines))
    text = text_of(page)
    assert "days since" not in page
    assert "Took 57 min without 7 d 23 h between launches" in text
    assert re.findall(r"fit \d (\d+ \w+)", text) == ["19 min"] * 3


def test_a_launch_that_broke_off_and_its_gap_are_no_training():
    first = stamped(datetime(2024, 3, 1, 9), range(1, 3))
    second = stamped(datetime(2024, 3, 1, 9, 30), range(1, 21))
    text = report_on(log_of([*first, *second]))
    assert "Took 19 min without 30 min in and after broken-off launches" in text


def test_a_copied_table_keeps_its_own_dates_in_a_report_and_when_imported():
    began_at = datetime(2024, 3, 1, 9).timestamp()
    rows = [f"{epoch},{began_at + 60 * epoch},{1 / epoch}" for epoch in range(1, 21)]
    path = log_of(["epoch,timestamp,val_loss", *rows], "logs/log.csv")
    text = report_on(path, "--max-epochs=20")
    assert re.search(r"Started 2024-03-01 09:0[01] .* Ended 2024-03-01 09:20", text)
    answer("import", "logs", "--name", "old")
    started, _ = journal.read(journal_paths()[0])
    assert started.time == pytest.approx(began_at, abs=60)


# Telling runs apart.


def test_logs_in_folders_of_one_name_get_a_report_each():
    paths = []
    for project in ("a", "b"):
        Path(project).mkdir()
        paths.append(log_of(stamped(datetime(2024, 3, 1), range(1, 21)), f"{project}/run/x.log"))
    outputs = [answer("report", path)["output"] for path in (*paths, *paths)]
    assert outputs == ["run-report.html", "run-2-report.html"] * 2


def test_imported_logs_have_a_title_each():
    for number in (1, 2):
        log_of(["val_loss", *learning_curve(30, seed=number)], f"logs/{number}.csv")
    answer("import", "logs", "--name", "old")
    titles = {re.findall("<h1>(.*)</h1>", page_on(path))[0] for path in journal_paths()}
    assert titles == {"old (logs/1.csv)", "old (logs/2.csv)"}


def test_a_live_runs_time_so_far_goes_on_between_its_checks(clock):
    with tracker(clock, max_epochs=30, record=True) as eta:
        reports(eta, clock, [0.5], seconds=0)
        eta.forecast()
        run = latest_run(journal_paths()[0], Overrides(), to_the_end=True)
        began = run.liveness.began
        snapshot = report_data(run, [], began).entry.snapshot
        assert "Has run for 30 s" in text_of(run_page(entry_at(snapshot, began + 30)))


def test_the_band_around_a_stop_is_in_the_legend(clock):
    with tracker(clock, max_epochs=300, stop=Patience(20), record=True) as eta:
        reports(eta, clock, learning_curve(60))
    assert ">its range<" in page_on().partition('id="curve"')[2].partition("</figure>")[0]


# Logs that end oddly.


def test_a_validation_before_any_training_is_no_epoch():
    lines = ["num_train_epochs: 4", "Evaluating, Epoch 0/4"]
    for epoch in range(1, 5):
        lines += [f"Beginning of Epoch {epoch}/4", "loss: 0.5", f"Evaluating, Epoch {epoch}/4"]
    assert "at epoch 4 of 4" in report_on(log_of(lines))


def test_json_lines_that_end_with_their_own_history_are_read():
    rows = [{"epoch": epoch, "eval_loss": 1 / epoch} for epoch in (1, 2, 4)]
    path = log_of(map(json.dumps, [*rows, {"log_history": rows}]), "logging.jsonl")
    assert "The best was 0.25," in report_on(path)


def test_a_cap_in_steps_is_an_end():
    text = report_on(log_of(f"Iteration {step}/1000, Loss: 8.2" for step in (100, 200, 300)))
    assert "The log has no times" in text
    assert "states no end" not in text


def test_an_error_hours_after_the_last_epoch_is_told_apart():
    later = ["2024-03-01 15:00:00 INFO Loading", "Traceback (most recent call last):", "OSError: x"]
    text = report_on(log_of([*stamped(datetime(2024, 3, 1, 9), range(1, 21)), *later]))
    assert "Last line 2024-03-01 15:00" in text
    assert "The training reached its cap, and an error came after." in text


def test_one_trials_time_is_not_the_whole_jobs():
    lines = ["Trial 5 Complete [00h 00m 24s]", "val_accuracy: 0.87", "Oracle triggered exit"]
    text = report_on(log_of(lines))
    assert "This job finished with 5 trials done." in text
    assert "Took 24 s without 4 earlier trials" in text


def test_a_part_that_shows_no_epochs_is_no_start_up():
    lines = ["2024-03-01 09:00:00 INFO Fold 1/2", "2024-03-01 09:20:00 INFO Fold 2/2"]
    text = report_on(log_of([*lines, *stamped(datetime(2024, 3, 1, 9, 20), range(1, 21))]))
    assert "parts that show no epochs 20 min 50%" in text


def test_a_value_that_never_moves_stands_out():
    text = report_on(log_of(f"Epoch {epoch}/9 val_loss: 3.35" for epoch in range(1, 10)))
    assert "It never did better than its first value, 3.35." in text


def test_a_models_samples_are_neither_checks_nor_times():
    lines = []
    for step in range(1, 101):
        checked = ""
        if step % 5 == 0:
            lines.append("validation generation end")
            checked = f" - val/test_score:{step / 200}"
        if step == 50:
            lines += ["Total time: 900 hours", "Her score was 10.", "The best score is 10."]
        lines.append(f"step:{step} - timing/gen:60.0{checked}")
    text = report_on(log_of(["total_training_steps: 100", *lines]))
    assert "The best was 0.5, at step 100." in text
    assert "Took 1 h 40 min" in text


def test_times_that_are_only_bounds_get_no_chart_of_forecasts():
    lines = []
    for fold in (1, 2):
        lines += [f"Fold {fold}", *stamped(datetime(2024, 3, 1, fold), range(1, 21))]
    text = report_on(log_of(lines[:-5]))
    assert "later folds not counted" in text
    assert "Forecasts over time" not in text
