import os
import platform
import signal
import time

import pytest
from rig import answer, journal_paths, live_run, refusal, reports, tracker, traineta, watched

from traineta.history import database
from traineta.history.listing import list_runs

pytestmark = pytest.mark.usefixtures("either_database")


def states():
    return {run["name"]: run["state"] for run in answer("ls")["runs"]}


def finished(clock, name):
    with tracker(clock, max_epochs=2, name=name, record=True) as eta:
        reports(eta, clock, [2, 1])


def test_it_tells_when_each_ends_which_will_miss_and_which_has_died(clock):
    finished(clock, "old\x1b[2J")
    with (
        live_run("long", 90_000, limit_s=600),
        live_run("short", 600, 600),
        live_run("dead", 600) as dead,
    ):
        dead.send_signal(signal.SIGKILL)
        os.waitid(os.P_PID, dead.pid, os.WEXITED | os.WNOWAIT)
        found, shown = answer("ls"), traineta("ls").stdout
    short, long, *others = found["runs"]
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
    short_id = traineta("ls").stdout.splitlines()[1].split()[0]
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
