import contextlib
import os
import time

import pytest
from rig import Clock, journal_paths, reports, tracker, watched

from traineta import Patience
from traineta.logs.watching import latest_run
from traineta.loops.overrides import Overrides

BEGAN = 1.8e9


def last(run):
    return run.source.last_value(run.state)


class Followed:
    """A log that is written at given times, and a watcher of it."""

    def __init__(self, path):
        self.path = path
        self.write("epoch,val_loss\n1,0.90\n", at=0)
        self.run = latest_run(path, Overrides(max_epochs=20), to_the_end=False)

    def write(self, text, at, mode="a"):
        with self.path.open(mode) as file:
            file.write(text)
        os.utime(self.path, (BEGAN + at, BEGAN + at))

    def look(self, at):
        self.run.poll(to_the_end=False)
        return self.run.result(BEGAN + at)

    def rows(self, epochs):
        for epoch in epochs:
            self.write(f"{epoch},0.50\n", at=60 * (epoch - 1))
            self.look(60 * (epoch - 1))


@pytest.fixture
def followed(tmp_path):
    return Followed(tmp_path / "log.csv")


def test_the_pace_is_learnt_as_rows_arrive(followed):
    assert followed.look(1).status.forecast.remaining is None
    followed.rows(range(2, 6))
    assert followed.look(250).status.forecast.remaining.estimate == pytest.approx(15 * 60 - 10)


def test_only_what_is_new_is_read(followed):
    followed.write("".join(f"{n},0.50\n" for n in range(2, 5000)), at=1)
    followed.look(1)
    with followed.path.open("r+b") as file:
        file.seek(20_000)
        file.write(b"\n9,broken\n")
    followed.write("5000,0.25\n", at=2)
    followed.look(2)
    assert (last(followed.run), followed.run.state.progress.checks) == (0.25, 5000)


def test_a_silent_run_is_not_counted_down_and_may_come_back(followed):
    followed.rows(range(2, 6))
    assert followed.look(240 + 100).state == "running"
    stalled = followed.look(240 + 600)
    assert (stalled.state, stalled.status.forecast.remaining) == ("stalled", None)
    followed.write("6,0.4\n", at=900)
    assert followed.look(901).state == "running"


def test_a_log_that_is_long_unchanged_has_ended_and_gets_no_forecast(followed):
    followed.rows(range(2, 6))
    assert followed.look(240 + 1800).state == "stalled"
    end = followed.look(90 * 86400)
    forecast = end.status.forecast
    assert (end.state, end.is_over, forecast.remaining, forecast.stop) == (
        "ended",
        True,
        None,
        None,
    )
    assert forecast.reason == "The log ends at epoch 5 of 20, and does not say why."
    assert followed.run.outlook(end, BEGAN + 90 * 86400).state == "ended"


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("train.log", "", "2020-03-01 10:{0:02}:00 Epoch {0}/50 val_loss=0.5\n"),
        ("log.csv", "epoch,timestamp,val_loss\n", "{0},2020-03-01 10:{0:02}:00,0.5\n"),
        ("log.csv", "epoch,timestamp,val_loss\n", "{0},{1},0.5\n"),
        ("log.jsonl", "", '{{"epoch": {0}, "timestamp": {1}, "val_loss": 0.5}}\n'),
    ],
)
def test_a_logs_age_is_its_files_and_not_its_stamps(tmp_path, name, header, row):
    path = tmp_path / name
    rows = [row.format(epoch, 1_600_000_000 + 60 * epoch) for epoch in range(1, 9)]
    path.write_text(header + "".join(rows))
    facts = watched(path, max_epochs=50)
    assert facts["state"] == "running"
    assert facts["remaining"]["estimate"] == pytest.approx(42 * 60, rel=0.03)
    os.utime(path, (time.time() - 90 * 86400,) * 2)
    assert watched(path)["state"] == "ended"


def test_an_old_log_of_a_job_ends_at_its_open_part(tmp_path):
    path = tmp_path / "train.log"
    epochs = "".join(f"Epoch {n}/9 val_loss={1 / n:.3f}\n" for n in range(1, 10))
    path.write_text(f"Fold 1/5\n{epochs}Fold 2/5\n{epochs}Fold 3/5\nEpoch 1/9 val_loss=1.0\n")
    os.utime(path, (time.time() - 90 * 86400,) * 2)
    facts = watched(path)
    assert (facts["state"], facts["remaining"]) == ("ended", None)
    assert facts["reason"] == "The log ends at fold 3 of 5, and does not say why."


def test_a_run_at_its_cap_has_finished(followed):
    followed.rows(range(2, 21))
    end = followed.look(10**6)
    assert (end.state, end.status.forecast.fraction, end.is_over) == ("finished", 1, True)


def test_the_latest_run_in_a_folder_is_taken_and_named(tmp_path):
    for age, name in enumerate(["train2", "train10", "train"]):
        path = tmp_path / "runs" / name / "log.csv"
        path.parent.mkdir(parents=True)
        path.write_text(f"epoch,val_loss\n1,{age}\n")
        os.utime(path, (time.time() - 100 * age,) * 2)
    facts = watched(tmp_path / "runs")
    assert facts["last"] == 0
    assert "of 3 runs, train2/log.csv is the latest" in facts["assumptions"][-1]


def test_a_journal_gives_its_own_forecast_and_its_end():
    clock = Clock()
    eta = tracker(clock, max_epochs=90, stop=Patience(9), record=True)
    with contextlib.suppress(MemoryError), eta:
        reports(eta, clock, [3, 2, 2.5])
        facts = watched(journal_paths()[0])
        assert facts["stop"] == eta.forecast().to_dict()["stop"]
        assert (facts["state"], facts["checks"], facts["last"]) == ("running", 3, 2.5)
        raise MemoryError
    assert watched(journal_paths()[0])["state"] == "failed"
