"""All that the callbacks read of a framework's private parts, and the least versions.

Any release may take one of these away. The forecast then does without it, and a debug line says so.
"""

from __future__ import annotations

import inspect
import operator
import re
import sys
from dataclasses import dataclass
from typing import Any, TypeVar

from ...errors import logger

LEAST_VERSIONS = {
    "keras": "3.4",
    "lightning": "2.4",
    "pytorch_lightning": "2.4",
    "transformers": "4.47",
    "xgboost": "2.1",
    "lightgbm": "4.5",
    "ultralytics": "8.3.40",
}
_FRAMES_SEARCHED = 10

Value = TypeVar("Value")


@dataclass(frozen=True)
class PrivateAttribute:
    """An attribute that a framework does not promise, and what follows if it is gone."""

    path: str
    otherwise: str

    def read(self, owner: object, default: Any) -> Any:
        """The owner's attribute, or the default if it has none."""
        try:
            return operator.attrgetter(self.path)(owner)
        except AttributeError:
            logger.debug("found no %s in %s, so %s", self.path, type(owner), self.otherwise)
            return default


@dataclass(frozen=True)
class CallersVariable:
    """A local variable of the framework's function that calls a hook, for what no hook is told."""

    name: str
    otherwise: str

    def read(self, kind: type[Value] | tuple[type[Value], ...]) -> Value | None:
        """The nearest caller's variable that has this name and is of that kind."""
        frame = inspect.currentframe()
        for _ in range(_FRAMES_SEARCHED):
            frame = frame.f_back if frame else None
            if frame is None:
                break
            value = frame.f_locals.get(self.name)
            if isinstance(value, kind):
                return value
        logger.debug("found no %s of %s among the callers, so %s", self.name, kind, self.otherwise)
        return None


_GIVEN_ONLY = "only a stopper that is passed in is followed"

KERAS_CALLBACKS = CallersVariable("self", _GIVEN_ONLY)
KERAS_SETTLE_MODE = PrivateAttribute("_set_monitor_op", "the first check takes lower as better")
LIGHTNING_CHECKS_AT_EPOCH_END = PrivateAttribute(
    "_check_on_train_epoch_end", "the stopper is taken to check after each validation"
)
LIGHTNING_LOGGING_STEP = PrivateAttribute(
    "fit_loop.epoch_loop._batches_that_stepped", "loggers get the figures at the global step"
)
TRANSFORMERS_CALLBACKS = CallersVariable("self", f"{_GIVEN_ONLY}, and loggers get no figures")
XGBOOST_CALLBACKS = CallersVariable("self", _GIVEN_ONLY)
XGBOOST_ROUNDS = CallersVariable("num_boost_round", "only max_rounds tells the cap")
XGBOOST_MIN_DELTA = PrivateAttribute("_min_delta", "any improvement is taken as a gain")
LIGHTGBM_CALLBACKS = CallersVariable("callbacks_after_iter", _GIVEN_ONLY)
LIGHTGBM_TRAINING_SET = PrivateAttribute("_train_data_name", 'that set is taken to be "training"')
# The class of LightGBM's stopper is itself private.
LIGHTGBM_IS_ENABLED = PrivateAttribute("enabled", "the stopper is taken to be on")
LIGHTGBM_PATIENCE = PrivateAttribute("stopping_rounds", "the early stop is not foreseen")
LIGHTGBM_MIN_DELTA = PrivateAttribute("min_delta", "any improvement is taken as a gain")
LIGHTGBM_FIRST_METRIC_ONLY = PrivateAttribute("first_metric_only", "every metric is watched")
OPTUNA_IS_STOPPED = PrivateAttribute("_stop_flag", "a study that is stopped ends with its process")
_BY_N_TRIALS = "only n_trials tells the count"
OPTUNA_CALLBACKS = CallersVariable("callbacks", _BY_N_TRIALS)
OPTUNA_MOST_TRIALS = PrivateAttribute("_n_trials", _BY_N_TRIALS)
OPTUNA_COUNTED_STATES = PrivateAttribute("_states", "trials count however they end")
OPTUNA_GRID = PrivateAttribute("_search_space", _BY_N_TRIALS)
_NO_HALVING = "trials are taken to reach their stop, until one has ended sooner"
RAY_SCHEDULER = CallersVariable("scheduler", _NO_HALVING)
RAY_BRACKETS = PrivateAttribute("_trial_info", _NO_HALVING)
RAY_RUNGS = [
    PrivateAttribute(path, _NO_HALVING)
    for path in ("_time_attr", "_cumul_r", "_max_t_attr", "_halves", "_eta", "_n")
]


def version_complaint(*packages: str) -> str | None:
    """Names the least version of the first of these that is loaded and older."""
    for package in packages:
        version = getattr(sys.modules.get(package), "__version__", None)
        if not version:
            continue
        least = LEAST_VERSIONS[package]
        if _numbers(version) < _numbers(least):
            return f"needs {package} {least} or later, and this is {version}"
    return None


def _numbers(version: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"\d+", version)[:3]]
