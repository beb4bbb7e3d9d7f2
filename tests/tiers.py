"""Sorts the tests by what they need, so that `make test` can take those that need nothing.

A test says so by its marks. Only a fixture that starts a server or a browser marks it unasked.
"""

import os
from importlib.util import find_spec
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
NEEDS = {"framework", "server", "browser", "slow"}
FIXTURES = {"postgres": "server", "cluster": "server", "clusters": "server", "browser": "browser"}
# These import a framework as they are collected, which fails without it and is slow with it.
IMPORTING = {
    TESTS / "hooks" / "test_batches.py",
    TESTS / "integrations",
    TESTS / "logs" / "test_frameworks.py",
    TESTS / "logs" / "test_tensorboard.py",
    TESTS / "logs" / "test_trackers.py",
    TESTS / "views" / "test_notebook.py",
}


def missing(what):
    """A developer's machine may do without it, and CI may not."""
    give_up = pytest.fail if os.environ.get("TRAINETA_TEST_ALL") else pytest.skip
    give_up(f"needs {what}")


def pytest_ignore_collect(collection_path, config):
    can_import = _has_frameworks() or os.environ.get("TRAINETA_TEST_ALL")
    if collection_path in IMPORTING and (config.option.markexpr == "quick" or not can_import):
        return True
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for name in FIXTURES.keys() & item.fixturenames:
            item.add_marker(FIXTURES[name])
        if NEEDS.isdisjoint(mark.name for mark in item.iter_markers()):
            item.add_marker("quick")
        # Tests run side by side, so a neighbour may hold one up.
        if item.get_closest_marker("timed"):
            item.add_marker(pytest.mark.flaky(reruns=2))


def pytest_runtest_setup(item):
    if item.get_closest_marker("framework") and not _has_frameworks():
        missing("the frameworks: pip install '.[test]'")


def _has_frameworks():
    return find_spec("torch") is not None
