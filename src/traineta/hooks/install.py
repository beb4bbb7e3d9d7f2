"""Which libraries have a hook, and how each is put in place once the script has imported it.

Every Python process of a job loads this as it starts, so it imports nothing that is not loaded yet.
"""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any

    from .listener import Listener

MONITOR = "TRAINETA_MONITOR"  # the variable that names the folder to report to
WIRE = "TRAINETA_WIRE"  # and the one that names the pipe for printed text
_OFF = ("", "0", "false", "no", "off")  # the values of a switch that is not on

# By the library's module: our module, the function in it that hooks, and the library's name.
HOOKS = {
    "keras": ("fits", "hook_keras", "Keras"),
    "tf_keras": ("fits", "hook_keras", "Keras"),
    "lightning.pytorch.trainer.trainer": ("fits", "hook_lightning", "Lightning"),
    "pytorch_lightning.trainer.trainer": ("fits", "hook_lightning", "Lightning"),
    "transformers.trainer": ("fits", "hook_transformers", "Transformers"),
    "transformers.integrations.integration_utils": ("fits", "hook_kubeflow", "KubeflowCallback"),
    "xgboost": ("fits", "hook_xgboost", "XGBoost"),
    "lightgbm": ("fits", "hook_lightgbm", "LightGBM"),
    "catboost.core": ("fits", "hook_catboost", "CatBoost"),
    "ultralytics.engine.trainer": ("fits", "hook_ultralytics", "Ultralytics"),
    "ultralytics.engine.validator": ("fits", "hook_validator", "Ultralytics' validator"),
    "tqdm.std": ("bars", "hook_tqdm", "tqdm"),
    "rich.progress": ("bars", "hook_rich", "rich"),
    "torch.utils.tensorboard.writer": ("values", "hook_tensorboard", "TensorBoard"),
    "tensorboardX.writer": ("values", "hook_tensorboard", "TensorBoard"),
    "wandb.sdk.wandb_run": ("values", "hook_wandb", "W&B"),
    "mlflow.tracking.client": ("values", "hook_mlflow", "MLflow"),
    "torch.optim.lr_scheduler": ("values", "hook_plateau", "ReduceLROnPlateau"),
    "torch.utils.data.dataloader": ("frames.loaders", "hook_loaders", "DataLoader"),
    "torch.utils.data": ("batches", "hook_batches", "DataLoader's iterators"),
    "torch.optim.optimizer": ("frames.updates", "hook_optimisers", "PyTorch's optimisers"),
    "torch._dynamo.trace_rules": ("compiler", "hook_compiler", "torch.compile"),
    "sklearn.model_selection._split": ("part_loops", "hook_splitters", "scikit-learn's splitters"),
    "sklearn.model_selection._search": ("part_loops", "hook_searches", "scikit-learn's searches"),
    "optuna.study.study": ("part_loops", "hook_optuna", "Optuna"),
    "argparse": ("parsed_flags", "hook_argparse", "argparse"),
    "wandb.sdk.wandb_init": ("offline", "hook_wandb", "W&B"),
    "mlflow.tracking._tracking_service.registry": ("offline", "hook_mlflow_runs", "MLflow"),
    "mlflow.tracking._model_registry.registry": ("offline", "hook_mlflow_models", "MLflow"),
    "transformers.training_args": ("offline", "hook_hub_pushes", "Transformers"),
}


class Installer:
    """A finder on `sys.meta_path` that finds nothing by itself, and hooks what the others load."""

    def __init__(self, make_listener: Callable[[], Listener]) -> None:
        self._make_listener = make_listener
        self._listener: Listener | None = None
        self._waiting = set(HOOKS)

    def get_listener(self) -> Listener:
        """The listener, which is made on first use: most processes have nothing to report."""
        if self._listener is None:
            from .shadows import past_the_scripts_modules

            self._listener = past_the_scripts_modules(self._make_listener)
        return self._listener

    def is_fitting(self) -> bool:
        """Whether a hook follows a framework's fit."""
        return self._listener is not None and self._listener.fitting.locked()

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """The spec that the later finders give, with a loader that hooks the module as well."""
        if name not in self._waiting:
            return None
        spec = self._spec_from_later_finders(name, path, target)
        if spec:
            self._hook_after_loading(spec.loader)
        return spec

    def _spec_from_later_finders(self, name: str, path: Any, target: Any) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(self) + 1 :]:
            if not hasattr(finder, "find_spec"):
                continue
            spec = finder.find_spec(name, path, target)
            if spec:
                return spec
        return None

    def _hook_after_loading(self, loader: Any) -> None:
        """Has the loader hook the next module that it executes, if the loader can be changed."""
        if not (hasattr(loader, "exec_module") and hasattr(loader, "__dict__")):
            return
        from .wrappers import hidden, hide_our_frame

        execute = loader.exec_module

        @hidden
        def execute_and_hook(module: ModuleType) -> None:
            loader.exec_module = execute
            try:
                execute(module)
            except BaseException as error:
                hide_our_frame(error)
                raise
            self.hook(module.__name__)

        loader.exec_module = execute_and_hook

    def hook(self, name: str) -> None:
        """Hooks the module of that name, if it is loaded and is waiting for its hook."""
        if name not in self._waiting or sys.modules.get(name) is None:
            return
        self._waiting.remove(name)
        from .seams import Hook
        from .shadows import past_the_scripts_modules

        our_module, function, library = HOOKS[name]
        hook = Hook(library, self.get_listener)
        try:
            module = past_the_scripts_modules(
                lambda: __import__(our_module, globals(), fromlist=[function], level=1)
            )
            getattr(module, function)(sys.modules[name], hook)
        except Exception as error:
            hook.fail(error)


def install(make_listener: Callable[[], Listener]) -> Installer:
    """Hooks the libraries that are loaded, and the others as they come."""
    installer = Installer(make_listener)
    sys.meta_path.insert(0, installer)
    for name in HOOKS:
        installer.hook(name)
    return installer


def is_installed() -> bool:
    """Whether this process has the hooks. `traineta run` loads a copy of them, so names decide."""
    modules = (type(finder).__module__ for finder in sys.meta_path)
    return any(module.endswith("traineta.hooks.install") for module in modules)


def install_in_child() -> None:
    """Hooks a process of a command, if it can reach the folder of the monitor."""
    folder = os.environ.get(MONITOR, "")
    is_disabled = os.environ.get("TRAINETA_DISABLE", "").lower() not in _OFF
    if is_disabled or not os.path.isdir(folder):
        return
    wire = None
    pipe = os.environ.get(WIRE, "")
    # The pipe exists only on the monitor's own machine. On Windows, a look would connect to it.
    if pipe and (sys.platform == "win32" or os.path.exists(pipe)):
        from .wire import Wire

        wire = Wire(pipe)

    def make_reporter() -> Listener:
        from .reporter import Reporter

        return Reporter(folder, wire)

    installer = install(make_reporter)
    if wire:
        from .frames.reports import report_looks

        report_looks(wire, installer.is_fitting)
    from .ending import note_termination
    from .inputs import note_inputs

    note_termination(folder)
    note_inputs(folder)
