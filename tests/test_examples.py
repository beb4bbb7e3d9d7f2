import subprocess
import sys
from pathlib import Path

import pytest
from rig import recorded_events

from traineta.run.events import Checked

EXAMPLES = sorted((Path(__file__).parents[1] / "examples").glob("*.py"))


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.stem)
def test_an_example_trains_until_it_stops_early(example, tmp_path):
    done = subprocess.run([sys.executable, example], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert ": finished in" in done.stderr
    assert "RuntimeWarning: traineta" not in done.stderr
    assert 5 < sum(isinstance(event, Checked) for event in recorded_events()) < 100
