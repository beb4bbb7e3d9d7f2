"""The hooks name some of our modules in strings, where a move would fail without a word."""

import importlib
import os
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import traineta
from traineta import hooks
from traineta.hooks import fits, install, listener


@pytest.mark.parametrize("library", install.HOOKS)
def test_each_hook_is_a_function_of_ours(library):
    module_name, function_name, _ = install.HOOKS[library]
    module = importlib.import_module(f"{hooks.__name__}.{module_name}")
    assert callable(getattr(module, function_name))


def test_an_open_tracker_is_noticed():
    with traineta.Tracker(max_epochs=1, display=False):
        assert listener.has_open_tracker()


def test_an_open_job_is_noticed():
    with traineta.Job(1, display=False):
        assert listener.has_open_job()


def test_the_package_of_the_callbacks_has_one_for_each_hooked_framework():
    package = importlib.import_module(fits.CALLBACKS_PACKAGE)
    modules = {module.name for module in pkgutil.iter_modules(package.__path__)}
    assert modules >= {"keras", "lightgbm", "lightning", "transformers", "ultralytics", "xgboost"}


def test_sitecustomize_installs_hooks_that_the_scripts_own_traineta_recognises(tmp_path):
    site = Path(hooks.__file__).with_name("site")
    source = Path(traineta.__file__).parents[1]
    variables = {install.MONITOR: str(tmp_path), "PYTHONPATH": f"{site}{os.pathsep}{source}"}
    script = "from traineta.hooks import install; print(install.is_installed())"
    output = subprocess.check_output(
        [sys.executable, "-c", script], env=os.environ | variables, text=True
    )
    assert output == "True\n"
