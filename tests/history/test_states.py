"""A run's state on a fake clock: by its progress, its process and its journal's end."""

import math
import os
import platform
import subprocess
import sys
import time
from dataclasses import replace

import pytest
from rig import answer, journal_paths, reports, tracker

from traineta.dashboard.messenger import Messenger
from traineta.forecast.methods import method_named
from traineta.forecast.state import events
from traineta.forecast.state.place import Place
from traineta.history import database, index, journal
from traineta.history.array_entries import array_entry
from traineta.history.entry import entry_at
from traineta.history.indexer import JournalIndexer
from traineta.history.listing import Listing
from traineta.history.liveness import VOUCHED_S
from traineta.history.removal import forget, named
from traineta.monitor.exits import outcome_of_exit
from traineta.portable.guard import Guard
from traineta.portable.plan import Plan
from traineta.session.pipeline import Session
from traineta.views import list_wording
from traineta.views.notify.outbox import Outbox
from traineta.views.notify.receivers import Receivers

HERE = Place(platform.node(), pid=os.getpid())
ELSEWHERE = Place("elsewhere", pid=1)
PLAN = Plan(50, read_from="epochs")


def epochs(count, seconds=1.0, after=0.0):
    """Epochs that are printed as they end, each with its check."""
    record = [events.Reached(after, 0)]
    for epoch in range(1, count + 1):
        at = after + epoch * seconds
        record += [events.Reached(at, epoch, True), events.Checked(at, 1 / epoch)]
    return record


def first_epoch(until):
    """A bar's positions within a first epoch of 100 s."""
    return [events.Reached(at, at / 100) for at in range(until + 1)]


def sampled(record, silence_s, cpu_share=0.0):
    """The record as a monitor writes it, up to the end of a silence."""
    seconds = range(1, round((record[-1].at if record else 0) + silence_s) + 1)
    gap = max(len(seconds) // 200, 1)
    samples = [events.IoSampled(at, 0, 0, 0.0, cpu_share * at) for at in seconds[::-gap]]
    return [events.Launched(0.0), *sorted([*record, *samples], key=lambda event: event.at)]


@pytest.fixture
def written(tmp_path):
    """Writes a journal whose last event is of now, and gives its indexer."""

    def write(record, place=HERE, run_id="run"):
        started = events.Started(run_id, "net", time.time() - record[-1].at, "auto", PLAN, place)
        path = tmp_path / f"{run_id}.jsonl"
        path.write_bytes(b"".join(map(journal.encode, [started, *record])))
        indexer = JournalIndexer(path)
        indexer.catch_up()
        return indexer

    return write


def entry_of(indexer, later_s=0.0):
    return entry_at(indexer.snapshot(), time.time() + later_s)


def append(indexer, event):
    with indexer.path.open("ab") as file:
        file.write(journal.encode(event))


@pytest.mark.parametrize(
    ("record", "silence_s", "cpu_share", "state"),
    [
        pytest.param(epochs(5), 15, 0, "running", id="a short pause"),
        pytest.param(epochs(5), 25, 0, "stalled", id="a hang"),
        pytest.param(epochs(5), 45, 1, "stalled", id="a hang that spins"),
        pytest.param(epochs(5, after=300), 25, 0, "stalled", id="a hang after a slow start"),
        pytest.param(first_epoch(40), 25, 0, "stalled", id="a hang in the first epoch"),
        pytest.param(first_epoch(99), 900, 0, "running", id="a first validation"),
        pytest.param(epochs(1), 900, 0, "running", id="a first checkpoint"),
        pytest.param(epochs(40, 30), 280, 1, "running", id="a later checkpoint"),
        pytest.param(epochs(5, 100), 300, 0, "running", id="long epochs"),
        pytest.param(epochs(50), 900, 0, "running", id="a test after the last epoch"),
        pytest.param([], 900, 0, "running", id="a start-up"),
        pytest.param([], 20_000, 1, "running", id="work that shows no progress"),
        pytest.param([], 20_000, 0, "stalled", id="hours with no work"),
    ],
)
def test_our_own_samples_are_no_sign_of_life(written, record, silence_s, cpu_share, state):
    record = sampled(record, silence_s, cpu_share)
    indexer = written(record)
    entry = entry_of(indexer)
    assert entry.state == state

    session = Session(indexer.state.started, method_named("auto"), Guard())
    session.apply_all(record)
    status = session.status()
    assert bool(status.stalled_s) == (state == "stalled")
    if state == "stalled":
        assert (entry.remaining, status.forecast.remaining) == (None, None)
        assert entry.silence_s == pytest.approx(silence_s, abs=10)


def test_a_jobs_ticks_are_no_sign_of_life(written):
    ticks = [events.Waited(at) for at in range(7, 40, 2)]
    assert entry_of(written([*epochs(5), *ticks])).state == "stalled"


@pytest.mark.parametrize(("label", "state"), [("fold", "stalled"), ("trial", "running")])
def test_a_job_hangs_in_a_part_that_shows_no_progress(written, label, state):
    record = [events.PartsPlanned(0.0, 0, label, 5)]
    for part in range(2):
        record += [events.PartBegan(part, part), events.PartEnded(part + 1, part, "finished")]
    record += [events.PartBegan(2.0, 2), events.Waited(30.0)]
    assert entry_of(written(record)).state == state


def test_an_idle_command_is_told_of_at_once_however_long_it_has_run(written, receiver):
    entry = entry_of(written(sampled(epochs(5, after=9000), 50)))
    outbox = Outbox(Receivers((receiver.url,)))
    Messenger(outbox, speaks_for_all=True).send_due_messages(Listing([entry], 1, [], entry.now))
    assert outbox.close(30)
    assert receiver.events == ["stalled"]


def test_an_outage_of_the_shared_history_is_no_death(written, receiver):
    snapshot = written(epochs(5, 600), ELSEWHERE).snapshot()
    began = snapshot.liveness.heard
    liveness = replace(snapshot.liveness, alive_until=began + VOUCHED_S)
    outbox = Outbox(Receivers((receiver.url,)))
    messenger = Messenger(outbox, speaks_for_all=True)

    def look(later_s):
        entry = entry_at(replace(snapshot, liveness=liveness), began + later_s)
        messenger.send_due_messages(Listing([entry], 1, [], entry.now))

    look(0)
    messenger.note_outage(began + 100)
    look(102)
    outbox.send({"event": "back"})
    look(300)
    assert outbox.close(30)
    assert receiver.events == ["back", "failed"]


def test_a_run_whose_end_is_not_indexed_yet_has_not_died(written):
    with subprocess.Popen([sys.executable, "-c", ""]) as gone:
        indexer = written(epochs(5), replace(HERE, pid=gone.pid))
    assert entry_of(indexer).state == "died"
    append(indexer, events.Ended(5.0, "finished"))
    assert entry_of(indexer).state == "running"
    indexer.catch_up()
    assert entry_of(indexer).state == "finished"


def test_unread_progress_is_no_stall_but_unread_samples_do_not_hide_one(written):
    indexer = written(sampled(epochs(5), 1))
    append(indexer, events.IoSampled(30.0, 0, 0, 0.0))
    assert entry_of(indexer, 30).state == "stalled"
    append(indexer, events.Reached(31.0, 6))
    assert entry_of(indexer, 30).state == "running"


def test_a_shared_row_tells_nothing_of_the_time_since_it_was_written(written):
    snapshot = written(epochs(5), ELSEWHERE).snapshot()
    now = snapshot.liveness.heard

    def life(written_at, seen_at):
        liveness = replace(snapshot.liveness, alive_until=now + written_at + VOUCHED_S)
        return liveness.life_at(now + seen_at)

    assert [life(0, 40), life(30, 31), life(0, 50)] == ["running", "stalled", "died"]


def test_a_command_elsewhere_has_died_once_its_samples_cease(written):
    indexer = written(sampled(epochs(5, 600), 1), ELSEWHERE)
    assert [entry_of(indexer, later_s).state for later_s in (60, 120)] == ["running", "died"]


def test_a_run_whose_monitor_was_lost_has_no_forecast_and_teaches_nothing(written):
    indexer = written([*sampled(epochs(5), 1), events.MonitorLost(6.0), events.Waited(50_000.0)])
    entry = entry_of(indexer)
    assert (entry.state, entry.remaining) == ("running", None)
    assert indexer.summary().values == []


@pytest.mark.parametrize(
    ("status", "outcome", "error"),
    [
        (-9, "died", "signal 9, SIGKILL"),
        (-11, "died", "signal 11, SIGSEGV"),
        (137, "died", "exit status 137, SIGKILL"),
        (-15, "interrupted", "signal 15"),
        (9, "failed", "exit status 9"),
    ],
)
def test_the_outcome_of_an_exit(status, outcome, error):
    assert outcome_of_exit(status) == (outcome, error)


@pytest.mark.parametrize(
    ("last_events", "trouble", "event"),
    [
        ([events.Ended(5.0, "died", "signal 9, SIGKILL")], "task failed", "failed"),
        ([events.Waited(40.0)], "task stalled", "stalled"),
        (
            [events.Reached(6.0, 6, True), events.Checked(6.0, math.nan)],
            "task diverged",
            "diverged",
        ),
    ],
)
def test_tasks_in_trouble_show_in_their_array_and_in_one_message(
    written, receiver, last_events, trouble, event
):
    def task(number, record):
        place = replace(HERE, slurm_job=f"7_{number}", array_tasks=5)
        return entry_of(written(record, place, f"task{number}"))

    outbox = Outbox(Receivers((receiver.url,)))
    messenger = Messenger(outbox, speaks_for_all=True)
    messenger.send_due_messages(Listing([], 0, [], time.time() - 60))
    troubled = [task(number, [*epochs(5), *last_events]) for number in (1, 2)]
    array = array_entry([task(0, epochs(5)), *troubled])
    for _ in range(2):
        messenger.send_due_messages(Listing([array], 1, [], time.time()))
    assert outbox.close(30)
    assert (array.needs_attention, list_wording.state(array)) == (True, trouble)
    assert receiver.events == [event]
    assert receiver.messages[0]["name"] == "net (task 7_1)"


def test_a_run_that_is_removed_while_it_is_indexed_is_not_listed(clock, monkeypatch):
    with tracker(clock, max_epochs=2, name="old", record=True) as eta:
        reports(eta, clock, [2, 1])
    store = index._store

    def store_after_a_removal(connection, rows):
        store(connection, rows)
        forget(connection, named(connection, "old", time.time()))
        store(connection, rows)

    with monkeypatch.context() as patch, database.connect() as connection:
        patch.setattr(index, "_store", store_after_a_removal)
        index.catch_up(connection, journal_paths())
    assert answer("ls")["runs"] == []
