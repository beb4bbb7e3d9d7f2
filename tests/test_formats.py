"""What each released version has stored must still open. Add samples, and never change one."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import get_args

import pytest
from rig import answer, refusal, reports, tracker

from traineta import Patience
from traineta.history import database, index, journal, ledger
from traineta.run import events

SAMPLES = Path(__file__).with_name("formats")
JOURNALS = SAMPLES / "journal-1"


def test_the_sample_journals_hold_every_kind_of_event():
    kinds = {type(event) for path in JOURNALS.iterdir() for event in journal.read(path)[1]}
    assert kinds == set(get_args(events.Event))


@pytest.mark.parametrize(
    ("name", "checks", "last"),
    [("tracked", 6, 0.55), ("monitored", 4, None), ("imported", 3, 0.75)],
)
def test_a_journal_of_version_1(name, checks, last, tmp_path):
    facts = answer("watch", JOURNALS / f"{name}.jsonl", "--once")
    assert (facts["state"], facts["checks"], facts["last"]) == ("finished", checks, last)
    answer("report", JOURNALS / f"{name}.jsonl", "--output", tmp_path / "report.html")
    assert "<svg" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_a_database_of_revision_0001(home):
    home.mkdir()
    with closing(sqlite3.connect(home / "history.sqlite")) as connection:
        connection.executescript((SAMPLES / "database-0001.sql").read_text())
    assert {run["id"]: run["done"] for run in answer("ls")["runs"]} == {
        "tracked": 6,
        "monitored": 4,
        "imported": 3,
    }
    with database.connect() as connection:
        assert index.summary(connection, "tracked").values == [0.9, 0.7, 0.6, 0.5, 0.52, 0.55]
        assert index.summary(connection, "monitored").profile.steady.seconds == 10
        assert ledger.load_on(connection, "nfs server:/data").peak == 1e9


def test_a_model_of_version_1(clock):
    eta = tracker(clock, max_epochs=500, stop=Patience(10), method=SAMPLES / "model-1.npz")
    reports(eta, clock, [1 / check for check in range(1, 31)])
    assert eta.forecast().to_dict()["stop"] == pytest.approx(
        {"estimate": 100.0, "low": 53.0, "high": 315.0}, abs=1
    )


def test_a_state_dict_of_version_1(clock):
    eta = tracker(clock, max_epochs=9, stop=Patience(2))
    eta.load_state_dict(json.loads((SAMPLES / "state-1.json").read_text()))
    assert (eta.should_stop, eta.forecast().stop.estimate) == (True, 6)


def test_a_newer_journal_or_database_is_refused_by_name(home, tmp_path):
    text = (JOURNALS / "tracked.jsonl").read_text()
    (tmp_path / "next.jsonl").write_text(
        text.replace('"traineta_journal":1', '"traineta_journal":2')
    )
    assert "next.jsonl was written by a newer traineta" in refusal("watch", tmp_path / "next.jsonl")
    with database.connect() as connection:
        connection.exec_driver_sql("UPDATE traineta_version SET version_num = '0002'")
        connection.commit()
    assert "history.sqlite is from a newer traineta" in refusal("ls")
