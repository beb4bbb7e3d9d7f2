"""A long journal is read through its summaries, and tells what it would if it were read whole."""

import json
import random

import pytest

import traineta
from traineta.forecast.engine import Engine
from traineta.forecast.methods import method_named
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.forecast.timing.durations import Durations
from traineta.history import journal, stored
from traineta.history.home import journals
from traineta.history.indexer import JournalIndexer
from traineta.history.summary import summarise
from traineta.portable.guard import Guard
from traineta.portable.plan import Plan
from traineta.session.pipeline import Session
from traineta.session.sinks import journal as sink


@pytest.fixture(autouse=True)
def _frequent_summaries(monkeypatch):
    monkeypatch.setattr(sink, "EVENTS_TO_A_SUMMARY", 50)
    monkeypatch.setattr(sink, "CHECKS_TO_A_SUMMARY", 400)
    monkeypatch.setattr(journal, "RECENT_BYTES", 2000)


def tracked(seed, resumes=False):
    now, noise = 0.0, random.Random(seed)
    plan = {"max_epochs": 900, "stop": traineta.Patience(40), "name": str(seed)}
    eta = traineta.Tracker(**plan, display=False, clock=lambda: now)
    for epoch in range(1, 120):
        for _ in eta.train(range(noise.randint(6, 7))):
            now += noise.uniform(4, 8)
        for _ in eta.validate(range(2)):
            now += noise.uniform(2, 5)
        value = noise.choice([None, float("nan"), *[1 / epoch + noise.random() / 50] * 20])
        eta.report(value, lr=0.1, train_loss=noise.choice([None, 1 / epoch]))
        if resumes and epoch == 60:
            eta.load_state_dict(eta.state_dict())
    eta._run._session.close()  # as a kill leaves it
    [path] = journals().rglob("*.jsonl")
    return path


def written(tmp_path, record):
    started = events.Started("id", "name", 0.0, "auto", Plan())
    session = Session(started, method_named("auto"), Guard())
    session.add_sinks([sink.JournalSink(started, path := tmp_path / "id.jsonl", None)])
    session.apply_all(record)
    session.close()
    return path


def read(path, skims):
    reader = journal.JournalReader(path, skims)
    state, record = RunState(reader.started), list(reader.new_events())
    for event in record:
        state.apply(event)
    return state, record


def told(state):
    forecast = Engine(method_named("auto")).status(state, state.at).forecast.to_dict()
    assert forecast["remaining"]
    uses, times = state.time_use.seconds, list(state.checks.times)
    return repr((forecast, summarise(state), uses, times, state.fits, state.pauses.longest_s))


def assert_skimmed_alike(path):
    (skimmed, few), (whole, record) = read(path, skims=True), read(path, skims=False)
    assert len(few) < len(record) / 4
    assert not any(isinstance(event, events.Summarised) for event in record)
    assert told(skimmed) == told(whole)


@pytest.mark.parametrize("resumes", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_of_a_tracker(seed, resumes):
    assert_skimmed_alike(tracked(seed, resumes))


def test_of_epochs_with_a_profile(tmp_path):
    record, at = [events.Replanned(0.0, Plan(100))], 0.0
    for step in range(20 * 30 + 7):
        if step % 20 == 0:
            record += [events.EpochEnded(at)] * bool(step) + [events.EpochBegan(at, 20)]
        record.append(events.Trained(at := at + 1 + step % 20, 1))
    assert_skimmed_alike(written(tmp_path, record))


def test_of_rounds_of_boosting(tmp_path):
    rounds = [
        events.CheckedMany(at, [1 / (at + part / 20) for part in range(20)]) for at in range(1, 500)
    ]
    plan = Plan(100_000, stop=traineta.Patience(50), epoch_name="round")
    assert_skimmed_alike(written(tmp_path, [events.Replanned(0.0, plan), *rounds]))


def test_of_a_command_with_several_fits_and_a_late_rule(tmp_path):
    record, at = [events.Launched(0.0)], 0.0
    for _ in range(3):
        record.append(events.FitBegan(at, Plan(500, read_from="epoch")))
        for epoch in range(1, 150):
            at += 3
            record += [events.IoSampled(at, 0, 0, 0.0), events.Reached(at, epoch, True)]
            record.append(events.Checked(at, 1 / epoch))
            if epoch == 70:
                rule = traineta.Patience(9)
                record.append(events.Replanned(at, Plan(500, read_from="epoch", stop=rule)))
    assert_skimmed_alike(written(tmp_path, record))


def test_one_that_is_cut_anywhere_and_grows_on(tmp_path):
    text = tracked(0).read_bytes()
    expected = told(read(next(journals().rglob("*.jsonl")), skims=False)[0])
    for cut in random.Random(0).sample(range(1000, len(text)), 12):
        (path := tmp_path / "growing.jsonl").write_bytes(text[:cut])
        (indexer := JournalIndexer(path)).catch_up()
        path.write_bytes(text)
        assert told(indexer.catch_up()) == expected
        assert not indexer.is_damaged


def test_a_field_that_the_state_gains_changes_the_layout_of_summaries(monkeypatch):
    before = stored.summary_layout()
    monkeypatch.setitem(stored.KEYS, Durations, {"warm_up": "warm_up", "later": "later"})
    monkeypatch.setattr(stored, "_keys_of", stored._keys_of.__wrapped__)
    assert stored.summary_layout.__wrapped__() != before


@pytest.mark.parametrize(
    "change",
    [{"layout": "another"}, {"speed": [1, 2]}, {"marks": [{"when": 1}]}, {"fits": "one"}],
    ids=["other keys", "a list for a class", "a missing key", "another type"],
)
def test_summaries_that_do_not_fit_are_passed_over_and_the_events_replayed(change):
    path = tracked(0)
    expected, whole = read(path, skims=False)
    lines = [json.loads(line) for line in path.read_text().splitlines()]
    summaries = [line for line in lines if line.get("event") == "summarised"]
    assert len(summaries) > 4
    for summary in summaries:
        summary |= change
    path.write_text("".join(json.dumps(line, separators=(",", ":")) + "\n" for line in lines))
    state, record = read(path, skims=True)
    assert len(record) == len(whole)
    assert told(state) == told(expected)


@pytest.mark.parametrize(
    "damage", [lambda line: line[:90], lambda line: line.replace('"fits":', '"fist":')]
)
def test_a_damaged_summary_is_named_by_its_line(damage):
    lines = (path := tracked(0)).read_text().splitlines()
    number = [at for at, line in enumerate(lines) if json.loads(line).get("event") == "summarised"][
        4
    ]
    lines[number] = damage(lines[number])
    path.write_text("\n".join([*lines, ""]))
    with pytest.raises(journal.JournalError, match=f"at line {number + 1}$"):
        read(path, skims=True)
