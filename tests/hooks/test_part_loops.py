"""A splitter's hook knows a `for` statement from a listing, in each Python's bytecode."""

import subprocess
from pathlib import Path

import pytest
from rig import other_python

import traineta

LONG_BODY = "        total += len(str([total, fold]))\n" * 40
SCRIPT = f"""
import sys, types
package = sys.modules["_traineta"] = types.ModuleType("_traineta")
package.__path__ = [{str(Path(traineta.__file__).parent)!r}]
from _traineta.hooks.part_loops import _is_in_a_for_loop

answers = []
def splits():
    answers.append(_is_in_a_for_loop(sys._getframe(1)))
    yield from range(5)

def cross_validate():
    total = 0
    for fold in splits():
{LONG_BODY}
for _ in range(20):  # the loop warms up
    cross_validate()
list(splits())
print(answers == [True] * 20 + [False])
"""


@pytest.mark.slow
@pytest.mark.parametrize("version", ["3.9", "3.14"])
def test_a_loop_with_a_long_body_is_one_on_each_call(version):
    assert subprocess.check_output([other_python(version), "-c", SCRIPT]) == b"True\n"
