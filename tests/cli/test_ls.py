import os
import platform
import signal
import time

import pytest
import sqlalchemy as sa
from rig import (
    Clock,
    answer,
    call,
    journal_paths,
    live_run,
    python,
    refusal,
    reports,
    tracker,
    wait_for,
    watched,
)

from traineta.history import database, index, journal
from traineta.history.listing import list_runs
from traineta.views.list_wording import node_row, run_row

pytestmark = pytest.mark.usefixtures("either_database")


def states():
    return {run["name"]: run["state"] for run in answer("ls")["runs"]}


def finished(clock, name, seconds=60):
    with tracker(clock, max_epochs=2, name=name, record=True) as eta:
        reports(eta, clock, [2, 1], seconds)


def test_it_tells_when_each_ends_which_will_miss_and_which_has_died(clock):
    finished(clock, "old\x1b[2J")
    with (
        live_run("long", 90_000, limit_s=600),
        live_run("short", 600, 600),
        live_run("dead", 600) as dead,
    ):
        dead.send_signal(signal.SIGKILL)
        os.waitid(os.P_PID, dead.pid, os.WEXITED | os.WNOWAIT)
        found, shown = answer("ls"), call("ls").stdout
    long, short, *others = found["runs"]
    assert (short["name"], short["fit_chance"], long["fit_chance"]) == ("short", 1, 0)
    assert long["remaining"]["estimate"] == pytest.approx(9000, 0.3)
    assert [(run["state"], run["remaining"]) for run in others] == [
        ("died", None),
        ("finished", None),
    ]
    [node] = found["nodes"]
    assert (node["name"], node["runs"]) == (platform.node(), 2)
    assert node["free_in"]["estimate"] == pytest.approx(590, abs=10)
    assert "will miss" in shown
    assert "\x1b" not in shown
    assert watched(journal_paths()[-1])["state"] == "failed"


def test_a_run_that_hangs_is_not_counted_down():
    with live_run("hung", 600), database.connect() as connection:
        answer("ls")
        [run] = list_runs(connection, time.time() + 4 * 3600, None).runs
    assert (run.state, run.remaining) == ("stalled", None)


def test_rm_forgets_a_run_for_good(clock):
    for name in ("a", "a", "b", "c"):
        finished(clock, name)
    assert "a" in states()
    assert len(answer("rm", "--name", "a")["removed"]) == 2
    short_id = call("ls").stdout.splitlines()[1].split()[0]
    assert answer("watch", short_id, "--once")["last"] == 1
    answer("rm", short_id)
    assert (states(), len(journal_paths())) == ({"b": "finished"}, 1)


def test_rm_takes_nothing_unless_it_can_take_all(clock):
    finished(clock, "kept")
    with live_run("alive", 600):
        alive, kept = (run["id"] for run in answer("ls")["runs"])
        assert "still alive" in refusal("rm", kept, alive)
    assert "no runs have the id %" in refusal("rm", kept, "%")
    assert "nothing was named" in refusal("rm")
    assert len(journal_paths()) == 2


def test_a_long_run_that_dies_last_is_at_the_top(clock):
    with live_run("long", 9000) as long:
        for _ in range(55):
            finished(Clock(), "short", seconds=0.001)
        heard = answer("ls")["runs"][0]["last_heard"]
        wait_for(lambda: answer("ls")["runs"][0]["last_heard"] != heard)
        long.kill()
    listing = answer("ls")
    assert (listing["runs"][0]["name"], listing["runs"][0]["state"]) == ("long", "died")
    assert (len(listing["runs"]), listing["total"]) == (20, 56)


def test_a_run_that_died_long_ago_is_settled_and_still_listed():
    with live_run("dead", 600):
        pass
    answer("ls")
    with database.connect() as connection:
        index.settle(connection, time.time() + 2 * 86400)
        assert connection.scalar(sa.select(database.RUNS.c.ending)) == "died"
    assert states() == {"dead": "died"}


def test_a_run_past_its_limit_or_its_end_keeps_its_node_busy(clock):
    with tracker(clock, max_epochs=3, time_limit=100, name="late", record=True) as eta:
        reports(eta, clock, [3, 2])
        began = journal.read(journal_paths()[0])[0].time
        os.utime(journal_paths()[0], (began + 120, began + 120))
        answer("ls")
        with database.connect() as connection:
            soon, late = (list_runs(connection, began + it, None) for it in (130, 200))
    assert [it.trouble for it in (*soon.runs, *late.runs)] == ["past its limit"] * 2
    assert soon.nodes[0].free_in.estimate == pytest.approx(50, 0.1)
    row = run_row(late.runs[0])
    assert (row["ends"], row["fits limit"], bool(row["limit"])) == ("overdue", "<1%", True)
    assert node_row(late.nodes[0], late.now)["free"].startswith("busy")


def test_a_tracker_is_listed_before_its_first_step_and_leaves_nothing_if_unused():
    with tracker(max_epochs=3, name="loading", record=True):
        assert wait_for(states) == {"loading": "running"}
    assert states() == {"loading": "finished"}
    python("import traineta; eta = traineta.Tracker(max_epochs=3)")
    assert len(journal_paths()) == 1


def test_a_resumed_run_has_its_whole_time(clock):
    with pytest.raises(OSError), tracker(clock, max_epochs=78, record=True) as eta:  # noqa: PT011, PT012
        reports(eta, clock, range(40))
        saved = eta.state_dict()
        raise OSError
    with tracker(clock, max_epochs=78, record=True) as eta:
        eta.load_state_dict(saved)
        reports(eta, clock, range(38))
    [_, row] = call("ls").stdout.splitlines()
    assert "after 1 h 18 min, resumed once" in row


def test_imported_logs_are_told_apart_and_get_no_made_up_time(tmp_path):
    for number, header in enumerate(["val_loss,time", "val_loss,time", "val_loss,x", "val_loss,x"]):
        (log := tmp_path / f"logs/try{number}/log.csv").parent.mkdir(parents=True)
        log.write_text(header + "".join(f"\n{number + 1 / it},{60 * it}" for it in range(1, 9)))
        os.utime(log, (1.7e9, 1.7e9))
    assert answer("import", tmp_path / "logs")["imported"] == 4
    rows = sorted(call("ls").stdout.splitlines()[1:], key=lambda row: row.split("try")[1])
    for number, row in enumerate(rows):
        assert f"(logs/try{number}/log.csv)" in row
        assert "imported" in row
        assert ("after 8 min" if number < 2 else "its log has no times") in row
