"""What every reader does while its log is being written. A new one adds a case."""

import itertools
import json
import os
import struct

import pytest
from rig import framed_event

from traineta.logs import find
from traineta.logs.sources.saved_console import SavedConsole
from traineta.logs.watching import latest_run
from traineta.loops.overrides import Overrides

# Each function gives a whole log, from the epoch, value and time of each check.


def as_csv(checks):
    return "epoch,time,val_loss\n" + "".join(f"{n},{at},{value}\n" for n, value, at in checks)


def as_console(checks):
    return "".join(f"Epoch {n + 1} ({at}s) val_loss={value}\n" for n, value, at in checks)


def as_yolo(checks):
    rows = "".join(f"{n + 1},{at},{value}\n" for n, value, at in checks)
    return f"epoch,time,metrics/mAP50-95(B)\n{rows}"


def as_json_lines(checks):
    return "".join(json.dumps({"epoch": n, "val_loss": value}) + "\n" for n, value, _ in checks)


def as_json_table(checks):
    return json.dumps([{"epoch": n, "val_loss": value} for n, value, _ in checks])


def as_transformers(checks):
    entries = [{"step": 10 * (n + 1), "eval_loss": value} for n, value, _ in checks]
    return json.dumps({"log_history": entries}, indent=2)


def as_catboost(checks):
    meta = {"iteration_count": 99, "learn_sets": [], "learn_metrics": [], "test_sets": ["test"]}
    meta["test_metrics"] = [{"name": "Logloss", "best_value": "Min"}]
    rounds = ",\n".join(
        json.dumps({"iteration": n, "passed_time": at, "test": [value]}) for n, value, at in checks
    )
    return f'{{\n"meta":{json.dumps(meta)},\n"iterations":[\n{rounds}\n]}}'


def as_tensorboard(checks):
    framed = b""
    for epoch, value, at in checks:
        step = 100 * (epoch + 2)
        time_and_step = struct.pack("<BdBBB", 9, at, 16, step & 127 | 128, step >> 7)
        event = time_and_step + b"\x2a\x11\x0a\x0f\x0a\x08val/loss\x15" + struct.pack("<f", value)
        framed += framed_event(event)
    return framed


CASES = {
    "CatBoost": ("catboost_training.json", as_catboost),
    "CsvTable": ("log.csv", as_csv),
    "JsonLines": ("log.jsonl", as_json_lines),
    "JsonTable": ("history.json", as_json_table),
    "SavedConsole": ("train.log", as_console),
    "TensorBoard": ("events.out.tfevents.1", as_tensorboard),
    "Transformers": ("trainer_state.json", as_transformers),
    "Yolo": ("results.csv", as_yolo),
}
TESTED_ON_THEIR_WRITERS = {"Mlflow", "Wandb"}  # in test_trackers.py
READERS = {"SavedConsole": SavedConsole} | {
    opener.reader.__name__: opener
    for _, opener in find.FORMATS
    if isinstance(opener, find.Table) and opener.reader.__name__ not in TESTED_ON_THEIR_WRITERS
}


class WrittenLog:
    """A log of one format, and a watcher that has followed it since its first check."""

    def __init__(self, folder, reader):
        name, self._format = CASES[reader]
        self.path, self.checks, self._clock = folder / name, [], itertools.count(60, 60)
        self.add(0, 0.875)
        self.run = latest_run(folder, Overrides(), to_the_end=False)

    def add(self, epoch, value):
        self.checks.append((epoch, value, next(self._clock)))
        self.write(self.content())

    def content(self):
        content = self._format(self.checks)
        return content if isinstance(content, bytes) else content.encode()

    def write(self, content):
        self.path.write_bytes(content)
        os.utime(self.path, (1.8e9 + next(self._clock),) * 2)

    def seen(self):
        """How many checks the watcher has, and the last one's value."""
        self.run.poll(to_the_end=False)
        return self.run.state.progress.checks, self.run.source.last_value(self.run.state)


@pytest.fixture(params=READERS)
def reader(request):
    return request.param


@pytest.fixture
def log(tmp_path, reader):
    return WrittenLog(tmp_path, reader)


def test_every_reader_has_a_case():
    assert READERS.keys() == CASES.keys()


def test_its_file_and_its_folder_are_its_own(log, reader):
    for path in (log.path, log.path.parent):
        assert [found.open for found in find.logs_at(path)] == [READERS[reader]]


def test_it_grows(log):
    for epoch, value in enumerate([0.75, 0.625, 0.6875], start=1):
        log.add(epoch, value)
        assert log.seen() == log.seen() == (epoch + 1, value)


def test_a_check_that_is_cut_at_any_byte_is_taken_whole_or_not_at_all(log):
    before = log.content()
    log.add(1, 0.6875)
    after = log.content()
    unchanged = max(size for size in range(len(after)) if before.startswith(after[:size]))
    for size in range(unchanged, len(after)):
        log.write(after[:size])
        assert log.seen() in [(1, 0.875), (2, 0.6875)]
    log.write(after)
    assert log.seen() == (2, 0.6875)


@pytest.mark.parametrize("count", [1, 3, 9])
def test_a_replaced_log_is_read_anew(log, count):
    for epoch in (1, 2):
        log.add(epoch, 0.625)
    assert log.seen() == (3, 0.625)
    log.checks.clear()
    for epoch in range(count):
        log.add(epoch, 0.125)
    assert log.seen() == (count, 0.125)


@pytest.mark.parametrize(("again_from", "count"), [(0, 1), (3, 4), (5, 6)])
def test_a_resume_drops_the_checks_that_it_repeats(log, reader, again_from, count):
    for epoch in range(1, 6):
        log.add(epoch, 0.625)
    assert log.seen() == (6, 0.625)
    log.add(again_from, 0.5)
    is_another_ranks = reader == "SavedConsole" and again_from == 5
    assert log.seen() == (count, 0.625 if is_another_ranks else 0.5)
    log.add(again_from + 1, 0.25)
    assert log.seen() == (count + 1, 0.25)


@pytest.mark.parametrize(
    ("values", "state", "stop"),
    [
        ([0.75, 0.625, 0.6875, 0.6875], "running", None),
        ([0.75, 0.625, 0.6875, 0.6875, 0.6875], "finished", 6),
        ([0.75, 0.625, 0.6875, 0.6875, 0.6875, 0.6875], "finished", 7),
        ([0.75, 0.625, 0.6875, 0.6875, 0.6875, 0.6875, 0.6875], "outlasted", None),
    ],
)
def test_the_same_values_meet_a_patience_alike(log, values, state, stop):
    for epoch, value in enumerate(values, start=1):
        log.add(epoch, value)
    run = latest_run(log.path, Overrides(patience=3, mode="min"), to_the_end=True)
    assert (run.state.plan.rule_dropped or run.source.outcome or "running") == state
    assert stop in (None, run.state.progress.checks)
