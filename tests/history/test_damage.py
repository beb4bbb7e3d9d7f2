"""A journal with a line in its middle that cannot be read."""

import pytest
from rig import answer, call, journal_paths, live_run, reports, tracker, wait_for

from traineta import Patience
from traineta.dashboard.run_page import run_page
from traineta.history import database
from traineta.history.earlier_runs import read_summaries
from traineta.history.listing import list_runs

DAMAGE = [b"\0" * 300, b'{"event":"checked","at":', b'{"event":"checked","at":"x"}', b"\xff", b"7"]
DAMAGE += [b'{"event":"checked","at":NaN}', b'{"event":"trained","at":5,"batches":-9}']


def a_run(clock):
    with tracker(clock, max_epochs=30, stop=Patience(9), name="cnn", record=True) as eta:
        reason = eta.forecast().reason
        reports(eta, clock, [1 / epoch for epoch in range(1, 11)])
    return reason


def damage(path, text):
    lines = path.read_bytes().splitlines()
    lines[len(lines) // 2] = text
    path.write_bytes(b"\n".join([*lines, b""]))


@pytest.mark.parametrize("text", DAMAGE, ids=range(len(DAMAGE)))
def test_it_is_listed_as_damaged_and_teaches_nothing(clock, text):
    a_run(clock)
    damage(journal_paths()[0], text)
    [run] = answer("ls")["runs"]
    assert (run["name"], run["state"], run["done"] >= 9) == ("cnn", "damaged", True)
    assert "earlier run" not in a_run(clock)


def test_one_that_was_listed_whole_is_marked_has_a_page_and_can_be_removed():
    with live_run("cnn", 9000):
        wait_for(lambda: len(journal_paths()[0].read_bytes().splitlines()) > 3)
    [path], [run] = journal_paths(), answer("ls")["runs"]
    damage(path, b"x")
    assert "damaged" in call("ls").stdout
    with database.connect() as connection:
        [entry] = list_runs(connection, 0, None).runs
    assert "Its journal is damaged" in run_page(entry)
    read_summaries("cnn", 1, but="")  # as a later run would, which leaves a file beside it
    assert (answer("rm", run["id"])["removed"], list(path.parent.iterdir())) == ([run["id"]], [])


def test_a_live_run_is_still_running():
    with live_run("cnn", 9000):
        [path] = wait_for(journal_paths)
        wait_for(lambda: len(path.read_bytes().splitlines()) > 3)
        with path.open("r+b") as file:
            file.seek(len(file.readline()))
            file.write(b"\0\0")
        assert "running, damaged" in call("ls").stdout
