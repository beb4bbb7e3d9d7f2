import sys
from datetime import datetime

import pytest
from rig import answer, call, refusal

from traineta.cli.times import deadline_s

JOB = "--", sys.executable, "train.py", "--epochs", 9000, "--data", "./small"
FRIDAY_NOON = datetime(2027, 1, 8, 12)


def test_the_cheapest_choice_in_time_is_named(script):
    found = answer("plan", "--deadline", "45m", "--storage", "/dev", "--yes", *JOB)
    known = [it for it in found["choices"] if it["basis"]]
    assert [it["basis"] for it in known] == ["measured", "scaled", "scaled"]
    assert [it["chance"] > 0.5 for it in known] == [False, True, True]
    assert known[0]["node_hours"] == pytest.approx(1, 0.15)
    assert found["cheapest"]["chance"] >= 0.9
    assert "traineta storage --measure" in found["notes"][0]

    answer("storage", "/dev", "--peak", 500)
    shown = call("plan", "--deadline", "1m", "--storage", "/dev", "--nodes", 8, *JOB).stdout
    assert (shown.count("scaled"), "None of these ends by" in shown) == (3, True)
    assert "--nodes" in refusal("plan", "--deadline", "1h", "--nodes", "0", *JOB)


@pytest.mark.parametrize(
    ("text", "hours"),
    [
        ("8h", 8),
        ("1H 30M", 1.5),
        ("in 2 days", 48),
        ("1.5h", 1.5),
        ("17:30", 5.5),
        ("9:00", 21),
        ("5pm", 5),
        ("Tomorrow 9am", 21),
        ("midnight", 12),
        ("Monday 12:00", 72),
        ("fri 11:00", 167),
        ("2027-01-09T12:00", 24),
        ("9 Jan 2027 13:00", 25),
    ],
)
def test_a_deadline_is_a_duration_or_a_time(text, hours):
    assert deadline_s(text, FRIDAY_NOON) == hours * 3600


@pytest.mark.parametrize(
    "text",
    ["8", "01/02/2027", "1.2.2027 9:00", "1-12:00", "soon", "", "today 9:00", "2020-01-01", "0h"],
)
def test_an_unclear_or_past_deadline_is_refused(text):
    with pytest.raises(ValueError, match="write it like"):
        deadline_s(text, FRIDAY_NOON)
