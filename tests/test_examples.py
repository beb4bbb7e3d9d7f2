import subprocess
import sys
from pathlib import Path

import pytest
from rig import answer, journal_paths, watched

pytestmark = pytest.mark.framework

EXAMPLES = Path(__file__).parents[1] / "examples"
TRACKED = [EXAMPLES / "plain_loop.py", *sorted(EXAMPLES.glob("with_*.py"))]


@pytest.mark.parametrize("example", TRACKED, ids=lambda path: path.stem)
def test_an_example_trains_until_it_stops_early(example, tmp_path):
    done = subprocess.run([sys.executable, example], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert ": finished in" in done.stderr
    assert "RuntimeWarning: traineta" not in done.stderr
    facts = watched(journal_paths()[0])
    assert 5 < facts["checks"] < facts["max_checks"]


def test_the_unchanged_example_is_estimated():
    command = sys.executable, EXAMPLES / "unchanged.py", "--epochs", 5000
    found = answer("estimate", "--yes", "--", *command)
    assert (found["basis"], found["bound_by"]) == ("partial-run", "compute")
