"""The many ways in which a script lists its trainings, or the turns of one."""

import textwrap

import pytest
from hooks.test_frames import run  # noqa: F401

from traineta.loops.stacks import FramedParts, fit_among

SETUP = """
import itertools
import numpy as np
GRID = {"lr": [0.1, 0.01, 0.001], "width": [32, 64]}
def fit(*_):
    for epoch in range(2): look()
def ParameterGrid(grid): return list(itertools.product(*grid.values()))
def make_folds(rows, n): return [rows] * n
def k_fold(rows, n): return [rows] * n, [rows] * n
def main(names, n_folds=3, fold=2):
    """


def parts_in(stacks):
    """How many parts were planned, how many were seen to end, and whether more may come."""
    parts = FramedParts()
    news = [event for stack in stacks for event in parts.see(0.0, stack, fit_among(stack))]
    ended = sum(type(event).__name__ == "PartEnded" for event in news)
    return news[0].count if news else None, ended, parts.may_go_on


@pytest.mark.parametrize(
    ("code", "total"),
    [
        ("for values in itertools.product(*GRID.values()): fit()", 6),
        ("for pair in itertools.product(names, repeat=2): fit()", 9),
        ("for params in ParameterGrid(GRID): fit()", 6),
        ("for name in sorted(names): fit()", 3),
        ("for name, axis in sorted(GRID.items()): fit()", 2),
        ("for name in reversed(names): fit()", 3),
        ("for name in names[1:]: fit()", 2),
        ("for rate in np.linspace(0.1, 0.5, 4): fit()", 4),
        ("for rate in np.arange(0.1, 0.4, 0.1): fit()", 4),
        ("for seed in np.arange(3): fit()", 3),
        ("for number, rows in enumerate(make_folds([1], n_folds)): fit()", 3),
        ("for number, rows in enumerate(zip(*k_fold([1], n_folds))): fit()", 3),
        ("scores = [fit(seed) for seed in range(n_folds)]", 3),
        ("scores = {name: fit() for name in names}", 3),
        ("scores = np.array([fit() for name in names for seed in range(2)])", 6),
        ("scores = [fit() for name in names if name != 'a']", 2),
        ("scores = list(fit() for name in names)", 3),
    ],
)
def test_the_trainings_are_counted(run, code, total):  # noqa: F811
    stacks = run(f"{SETUP}{code}\nmain(['b', 'a', 'c'])")
    assert len(stacks) == 2 * total
    assert parts_in(stacks) == (total, total - 1, False)


def test_a_comprehension_that_prepares_a_training_is_no_loop_around_it(run):  # noqa: F811
    stacks = run(f"{SETUP}fit([make_folds(name, 1) for name in names])\nmain(['b', 'a'])")
    assert parts_in(stacks) == (None, 0, False)


def test_the_number_of_one_fold_is_no_count_of_folds(run):  # noqa: F811
    stacks = run(f"{SETUP}for _, rows in enumerate(make_folds([1], fold)): fit()\nmain([])")
    assert parts_in(stacks)[2]


@pytest.mark.parametrize(
    ("header", "first"),
    [
        ("for state.epoch in range(state.epoch + 1, 73 + 1):", (70, 73)),
        ("for epoch in range(state.epoch + 1, 73 + 1):\n state.epoch = epoch", (70, 73)),
        ("for epoch in numpy.arange(3):", (0, 3)),
        ("for step, batch in enumerate(itertools.islice(itertools.cycle([0]), 3), 1):", (0, 3)),
    ],
)
def test_a_fits_position_and_bound(run, header, first):  # noqa: F811
    stacks = run(
        f"import itertools, numpy, types\nstate = types.SimpleNamespace(epoch=70)\n{header}\n"
        " loss = 0.5\n look()"
    )
    done, total = first
    positions = [(fit.done, fit.total) for fit in map(fit_among, stacks)]
    assert positions == [(done, total), (done + 1, total), (done + 2, total)]


@pytest.mark.parametrize(
    ("body", "total"),
    [
        ("fit(); break", 1),
        ("fit()\nif fold == 2: break", 1),
        ("fit()\nif fold == 0: break", 5),
        ("fit()\nif split == 1: return", 2),
        ("if split >= n_folds: print('enough'); break\nfit()", 3),
        ("print(split)\nif split != fold: continue\nfit()", 1),
        ("if split < fold: continue\nfit()\nif split == 3: break", 2),
        ("if split == fold: fit(); break", 1),
        ("fit(); n_folds -= split\nif split > 9 + n_folds: break", 5),
        ("fit(); fold += 9\nif fold == 2: break", 5),
    ],
)
def test_only_the_turns_that_train_are_counted(run, body, total):  # noqa: F811
    loop = "for split in range(5):\n" + textwrap.indent(body, " " * 8)
    stacks = run(f"{SETUP}{loop}\nmain([])")
    assert len(stacks) == 2 * total
    assert parts_in(stacks) == (total, total - 1, False)
