"""Marks each test with what it needs, so that `make test` can take those that need nothing.

A mark is worked out from the test's file, its fixtures and its code. Where that misses one, as
for a script on disk that imports a framework, mark the test by hand.
"""

import ast
import functools
import inspect
import os
import re
from importlib.util import find_spec
from pathlib import Path

import pytest

TESTS = Path(__file__).parent
NEEDS = {"framework", "server", "browser", "slow"}
FRAMEWORKS = (
    *("catboost", "keras", "lightgbm", "lightning", "nbclient", "pytorch_lightning", "sklearn"),
    *("tensorboard", "tensorflow", "tf_keras", "torch", "transformers", "ultralytics", "xgboost"),
    *("mlflow", "wandb", "optuna", "ray"),
)
FIXTURES = {"postgres": "server", "cluster": "server", "clusters": "server", "browser": "browser"}
SLOW_FILES = {
    *("estimate", "faults", "fit", "run", "sharing", "attach", "unchanged_jobs", "notify"),
    "protection",
}
ON_REAL_CLOCKS = {
    *("estimate", "kubeflow", "ls", "plan", "run", "serve", "sharing", "slurm", "submit"),
    *("one_pipeline", "terminal", "threads", "torchrun", "transparency", "watch", "attach"),
    *("find_run", "unchanged_jobs", "sweeps", "notify", "pages", "protection", "traces"),
}

_IMPORT = re.compile(
    rf"\b(import ([\w., ]+, )?|from )(traineta\.integrations\.)?({'|'.join(FRAMEWORKS)})\b"
)


def missing(what):
    """A developer's machine may do without it, and CI may not."""
    give_up = pytest.fail if os.environ.get("TRAINETA_TEST_ALL") else pytest.skip
    give_up(f"needs {what}")


def pytest_ignore_collect(collection_path, config):
    """Collecting a file runs its imports, which fail without the frameworks, and are slow with."""
    is_wanted = config.option.markexpr != "quick" and (
        _has_frameworks() or os.environ.get("TRAINETA_TEST_ALL")
    )
    if not is_wanted and collection_path.match("test_*.py") and _is_of_a_framework(collection_path):
        return True
    return None


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        for need in set(_needs(item)):
            item.add_marker(need)
        if NEEDS.isdisjoint(mark.name for mark in item.iter_markers()):
            item.add_marker("quick")
        # Tests that time real processes take turns. The other files go to whichever worker is free.
        is_timed = item.path.stem.removeprefix("test_") in ON_REAL_CLOCKS
        item.add_marker(pytest.mark.xdist_group("timed" if is_timed else item.path.stem))


def pytest_runtest_setup(item):
    if item.get_closest_marker("framework") and not _has_frameworks():
        missing("the frameworks: pip install '.[test]'")


def _needs(item):
    yield from (FIXTURES[name] for name in item.fixturenames if name in FIXTURES)
    if item.path.stem.removeprefix("test_") in SLOW_FILES:
        yield "slow"
    fixtures = [found[-1].func for found in item._fixtureinfo.name2fixturedefs.values()]
    parameters = item.callspec.params.values() if hasattr(item, "callspec") else ()
    used = [item.function, *fixtures, *parameters]
    if _is_of_a_framework(item.path) or any(_imports_a_framework(it, set()) for it in used):
        yield "framework"


@functools.cache
def _has_frameworks():
    return any(map(find_spec, FRAMEWORKS))


@functools.cache
def _is_of_a_framework(path):
    """Whether a whole file of tests is: by its folder, or by the imports at its top."""
    statements = ast.parse(path.read_bytes()).body
    imports = (ast.unparse(it) for it in statements if isinstance(it, ast.Import | ast.ImportFrom))
    return path.parent == TESTS / "integrations" or any(map(_IMPORT.match, imports))


def _imports_a_framework(thing, seen):
    """Whether a script's text does, or a function of the tests, or whatever that names."""
    if isinstance(thing, str):
        return bool(_IMPORT.search(thing))
    thing = inspect.unwrap(thing) if inspect.isfunction(thing) else None
    if thing is None or thing in seen or not (source := _source(thing)):
        return False
    named = [thing.__globals__.get(word) for word in set(re.findall(r"\w+", source))]
    seen.add(thing)
    return any(_imports_a_framework(it, seen) for it in (source, *named))


@functools.cache
def _source(function):
    is_ours = Path(inspect.getfile(function)).is_relative_to(TESTS)
    return inspect.getsource(function) if is_ours else ""
