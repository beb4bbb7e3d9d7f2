import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow

HEAD = """
from concurrent.futures import ThreadPoolExecutor
from traineta.session.callers import may_be_called_again
def fit(seed):
    print(may_be_called_again())
    for epoch in range(3):
        pass
"""


@pytest.mark.parametrize(
    ("body", "answers"),
    [
        ("fit(int('1'))\nint('2')", "False"),
        ("for seed in (1, 2):\n    fit(seed)", "True True"),
        ("[fit(seed) for seed in (1, 2)]", "True True"),
        ("fit(1)\nfit(2)", "True False"),
        ("list(ThreadPoolExecutor(1).map(fit, (1, 2)))", "True True"),
        ("exec('fit(1)')", "True"),
    ],
)
def test_whether_a_training_may_be_started_again(tmp_path, body, answers):
    (tmp_path / "train.py").write_text(HEAD + body)
    done = subprocess.run([sys.executable, tmp_path / "train.py"], capture_output=True, text=True)
    assert done.stdout.split() == answers.split(), done.stderr
