"""Hooks that keep a partial run out of the user's trackers, whatever server its script names.

In any other run they do nothing.
"""

from __future__ import annotations

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .seams import Function, Hook

TRACKERS = "TRAINETA_TRACKERS"  # the variable that names the folder that takes their records


def offline_variables(folder: str) -> dict[str, str]:
    """The variables by which trackers write to that folder, or at least to no server."""
    return {
        TRACKERS: folder,
        "WANDB_MODE": "offline",
        "WANDB_DIR": folder,
        "MLFLOW_TRACKING_URI": _mlflow_store(folder),
        "MLFLOW_ALLOW_FILE_STORE": "true",
        "COMET_START_ONLINE": "0",
        "COMET_OFFLINE_DIRECTORY": folder,
        "NEPTUNE_MODE": "offline",
        "CLEARML_OFFLINE_MODE": "1",
        "SWANLAB_MODE": "offline",
    }


def hook_wandb(module: Any, hook: Hook) -> None:
    """Overrides the arguments of `wandb.init`, which count for more than its variables."""
    folder = os.environ.get(TRACKERS)
    if not folder:
        return
    import inspect

    def make(original: Function) -> Function:
        def init(*arguments: Any, **keywords: Any) -> Any:
            call = inspect.signature(original).bind(*arguments, **keywords)
            call.arguments["dir"] = folder
            mode = call.arguments.get("mode") or os.environ.get("WANDB_MODE")
            if mode != "disabled":
                call.arguments["mode"] = "offline"
            return original(*call.args, **call.kwargs)

        return init

    hook.wrap(module, "init", make)


def hook_mlflow_runs(module: Any, hook: Hook) -> None:
    """Sends MLflow's runs to the partial run's folder."""
    if not os.environ.get(TRACKERS):
        return
    # These would name what only the user's own store has.
    os.environ.pop("MLFLOW_RUN_ID", None)
    os.environ.pop("MLFLOW_EXPERIMENT_ID", None)
    _redirect(module.TrackingStoreRegistry, hook)


def hook_mlflow_models(module: Any, hook: Hook) -> None:
    """Sends MLflow's registered models to the partial run's folder."""
    if os.environ.get(TRACKERS):
        _redirect(module.ModelRegistryStoreRegistry, hook)


def hook_hub_pushes(module: Any, hook: Hook) -> None:
    """Keeps a Trainer from pushing checkpoints. HF_HUB_OFFLINE would stop its downloads as well."""

    def keep_local(_: None, /, arguments: Any) -> None:
        arguments.push_to_hub = False

    if os.environ.get(TRACKERS):
        hook.after(module.TrainingArguments, "__post_init__", keep_local)


def _redirect(registry: Any, hook: Hook) -> None:
    """Makes a registry, from which MLflow's clients get their stores, give ours for any address."""
    store = _mlflow_store(os.environ[TRACKERS])

    def make(original: Function) -> Function:
        def get_store(self: Any, /, *_: Any, **__: Any) -> Any:
            return original(self, store)

        return get_store

    hook.wrap(registry, "get_store", make)


def _mlflow_store(folder: str) -> str:
    from pathlib import Path

    return Path(folder, "mlruns").as_uri()
