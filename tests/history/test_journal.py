import json
import math
import signal

import pytest
from rig import journal_paths, learning_curve, loop, python, recorded_events, steps, tracker

from traineta import Patience
from traineta.forecast.methods import method_named
from traineta.forecast.replay import replay
from traineta.forecast.state.events import Checked
from traineta.history import journal


def record(clock, values, **keywords):
    with tracker(clock, max_epochs=60, stop=Patience(8), record=True, **keywords) as eta:
        for value in values:
            loop(eta.train(range(20)), clock, 0.7)
            loop(eta.validate(range(4)), clock, 0.4)
            eta.report(value, lr=0.1, train_loss=0.2)
    return journal_paths()[-1]


@pytest.mark.parametrize("method", ["auto", "dong-luo"])
def test_a_replay_gives_the_forecasts_that_were_seen(clock, method):
    record(clock, learning_curve(30, seed=1), method=method)  # an earlier run is part of it too
    seen = []
    path = record(clock, learning_curve(12), method=method, on_forecast=seen.append)
    started, events = journal.read(path)
    replayed = [status.forecast for status in replay(started, events, method_named(started.method))]
    assert len(seen) > 100
    assert all(forecast in replayed for forecast in seen)


def test_its_size_does_not_grow_with_steps(clock):
    for count in (1000, 100_000):
        with tracker(clock, max_steps=count, record=True) as eta:
            steps(eta, clock, count, 100 / count)
    few, many = (len(path.read_text().splitlines()) for path in journal_paths())
    assert many < 1.2 * few < 300


def test_it_is_strict_json_whatever_was_reported(clock):
    path = record(clock, [math.nan, math.inf, -math.inf, None])
    for line in path.read_text().splitlines():
        json.loads(line, parse_constant=pytest.fail)
    values = [event.value for event in recorded_events() if isinstance(event, Checked)]
    assert list(map(str, values)) == ["nan", "inf", "-inf", "None"]


def test_it_is_readable_after_a_kill():
    killed = python("import os, traineta; traineta.Tracker().report(0.5); os.kill(os.getpid(), 9)")
    assert killed.returncode == -signal.SIGKILL
    assert recorded_events()[-1].value == 0.5


def test_a_torn_last_line_is_passed_over_but_earlier_damage_is_not(clock):
    path = record(clock, [1.0])
    whole = recorded_events()
    path.write_bytes(path.read_bytes()[:-9])
    assert recorded_events() == whole[:-1]
    path.write_bytes(path.read_bytes() + b"\n")
    with pytest.raises(journal.JournalError, match=f"line {len(whole) + 1}"):
        recorded_events()


@pytest.mark.parametrize(
    ("text", "cause"), [("", "not a"), ("[1]\n", "not a"), ('{"traineta_journal":2}\n', "newer")]
)
def test_other_files_are_refused(tmp_path, text, cause):
    (tmp_path / "file").write_text(text)
    with pytest.raises(journal.JournalError, match=cause):
        journal.read(tmp_path / "file")


def test_a_name_cannot_lead_out_of_the_home(clock, home):
    assert record(clock, [1.0], name="../../etc/\0 ü").parent.parent == home / "runs"
