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
    "torch._dynamo.trace_rules": ("compiler", "hook_compiler", "torch.compile"),
    "sklearn.model_selection._split": ("part_loops", "hook_splitters", "scikit-learn's splitters"),
    "sklearn.utils.parallel": ("part_loops", "hook_searches", "scikit-learn's searches"),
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

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in self._waiting:
            return None
        others = [
            it for it in sys.meta_path[sys.meta_path.index(self) + 1 :] if hasattr(it, "find_spec")
        ]
        spec = next(filter(None, (it.find_spec(name, path, target) for it in others)), None)
        loader: Any = spec and spec.loader
        if hasattr(loader, "exec_module") and hasattr(loader, "__dict__"):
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
        return spec

    def hook(self, name: str) -> None:
        """Hooks the module of that name, if it is loaded and is waiting for its hook."""
        if name not in self._waiting or sys.modules.get(name) is None:
            return
        self._waiting.remove(name)
        from .seams import Hook
        from .shadows import past_the_scripts_modules

        ours, function, library = HOOKS[name]
        hook = Hook(library, self.get_listener)
        try:
            module = past_the_scripts_modules(lambda: __import__(ours, globals(), level=1))
            getattr(module, function)(sys.modules[name], hook)
        except Exception as error:
            hook.fail(error)


def install(make_listener: Callable[[], Listener]) -> Installer:
    """Hooks the libraries that are loaded, and the others as they come."""
    sys.meta_path.insert(0, installer := Installer(make_listener))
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
    is_disabled = os.environ.get("TRAINETA_DISABLE", "").lower() not in (
        "",
        "0",
        "false",
        "no",
        "off",
    )

    if is_disabled or not os.path.isdir(folder):
        return
    wire = None
    if os.path.exists(pipe := os.environ.get(WIRE, "")):  # on the monitor's own machine
        from .wire import Wire

        wire = Wire(pipe)

    def make_reporter() -> Listener:
        from .reporter import Reporter

        return Reporter(folder, wire)

    install(make_reporter)
