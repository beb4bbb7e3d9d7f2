"""The hooks in frameworks. Each adds its adapter to one `fit`, and takes it out again after."""

from __future__ import annotations

import contextlib
import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from ..adapters.base import Adapter, Run
from ..guard import Guard
from ..plan import Plan
from .listener import has_open_tracker
from .seams import Hook, hide_our_frame

# Is given the call of a `fit`, and has an adapter in it meanwhile; or none, to stand aside.
Joining = Callable[[Hook, inspect.BoundArguments], AbstractContextManager["AttachedAdapter | None"]]

_lightning_hooks: dict[str, Hook] = {}


class HookGuard(Guard):
    """A guard under which a fault in an adapter removes its hook."""

    def __init__(self, hook: Hook) -> None:
        super().__init__()
        self._hook = hook

    def absorb(self, error: Exception, doing: str) -> None:
        self._hook.fail(error)
        self.has_given_up = True


class AttachedAdapter(Adapter):
    """An adapter whose events go to the listener of the hooks."""

    def __init__(self, hook: Hook) -> None:
        super().__init__()
        self._hook, self._guard = hook, HookGuard(hook)

    def leave(self, error: BaseException | None) -> None:
        """Ends the run, if the framework has not told of its end."""
        if self._guard.has_given_up and self._latest:
            self._latest.end_unclosed()
        else:
            self._end(error)

    def _begin(self, plan: Plan, leads: bool = True) -> None:
        super()._begin(replace(plan, hook=self._hook.library), leads)

    def _open_run(self, plan: Plan, leads: bool) -> Run:
        return self._hook.listener.open_run(plan, self._guard, leads)


def hook_keras(keras: Any, hook: Hook) -> None:
    @contextlib.contextmanager
    def join(hook: Hook, call: inspect.BoundArguments) -> Iterator[AttachedAdapter | None]:
        from ..adapters.keras import KerasAdapter

        given = call.arguments.get("callbacks")
        adapter = _attached(KerasAdapter, keras.callbacks.Callback)(hook)
        if isinstance(given, keras.callbacks.CallbackList):  # `fit` then sets up none of them
            yield None
            return
        listed = list(given) if isinstance(given, (list, tuple)) else [given] if given else []
        call.arguments["callbacks"] = [*listed, adapter]
        with _unless_eta_among(call.arguments["callbacks"], adapter) as joined:
            yield joined

    hook.wrap(keras.Model, "fit", _following(hook, join))


def hook_lightning(module: Any, hook: Hook) -> None:
    package = module.__name__.removesuffix(".trainer.trainer")
    _lightning_hooks[package] = hook

    @contextlib.contextmanager
    def join(hook: Hook, call: inspect.BoundArguments) -> Iterator[AttachedAdapter | None]:
        trainer, adapter = call.args[0], _lightning_adapter(package)
        trainer.callbacks = [*trainer.callbacks, adapter]
        try:
            with _unless_eta_among(trainer.callbacks, adapter) as joined:
                yield joined
        finally:
            trainer.callbacks = [it for it in trainer.callbacks if it is not adapter]

    hook.wrap(module.Trainer, "fit", _following(hook, join))


def _lightning_adapter(package: str) -> Any:
    """Lightning pickles its callbacks for the workers that it spawns, which may have no hooks."""
    from ..adapters.lightning import LightningAdapter

    base = __import__(package, fromlist=["Callback"]).Callback
    if package not in _lightning_hooks:
        return base()
    adapter = _attached(LightningAdapter, base)(_lightning_hooks[package])
    adapter.__reduce_ex__ = lambda _: (_lightning_adapter, (package,))
    return adapter


def hook_transformers(module: Any, hook: Hook) -> None:
    @contextlib.contextmanager
    def join(hook: Hook, call: inspect.BoundArguments) -> Iterator[AttachedAdapter | None]:
        from ..adapters.transformers import TransformersAdapter

        handler = call.args[0].callback_handler
        adapter = _attached(TransformersAdapter, module.TrainerCallback)(hook)
        handler.callbacks.append(adapter)
        try:
            with _unless_eta_among(handler.callbacks, adapter) as joined:
                yield joined
        finally:
            handler.callbacks[:] = [it for it in handler.callbacks if it is not adapter]

    hook.wrap(module.Trainer, "train", _following(hook, join))


def hook_xgboost(xgboost: Any, hook: Hook) -> None:
    def new_adapter() -> Any:
        from ..adapters.xgboost import XGBoostAdapter

        return _attached(XGBoostAdapter, xgboost.callback.TrainingCallback)(hook)

    _hook_boosting(xgboost, hook, new_adapter)


def hook_lightgbm(lightgbm: Any, hook: Hook) -> None:
    def new_adapter() -> Any:
        from ..adapters.lightgbm import LightGBMAdapter

        return _attached(LightGBMAdapter)(hook)

    _hook_boosting(lightgbm, hook, new_adapter)


def _hook_boosting(package: Any, hook: Hook, new_adapter: Callable[[], AttachedAdapter]) -> None:
    def join(hook: Hook, call: inspect.BoundArguments) -> AbstractContextManager[Any]:
        adapter = new_adapter()
        call.arguments["callbacks"] = [*(call.arguments.get("callbacks") or ()), adapter]
        return _unless_eta_among(call.arguments["callbacks"], adapter)

    for name in ("train", "cv"):
        hook.wrap_everywhere(package, name, _following(hook, join))


def hook_catboost(module: Any, hook: Hook) -> None:
    @contextlib.contextmanager
    def join(hook: Hook, call: inspect.BoundArguments) -> Iterator[AttachedAdapter | None]:
        from ..adapters.catboost import CatBoostAdapter

        adapter, params = _attached(CatBoostAdapter)(hook), call.arguments["params"]
        if params.get("allow_writing_files") is False:  # so only its output tells of its rounds
            stated = {
                "epochs": params.get("iterations", 1000),
                "patience": params.get("od_wait", 0),
            }
            hook.listener.tell_settings(stated)
            yield None
            return
        with adapter.reading(params):
            yield adapter

    hook.wrap(module._CatBoostBase, "_train", _following(hook, join))


def hook_ultralytics(module: Any, hook: Hook) -> None:
    """`_do_train` is what runs in the workers of a training on several GPUs, and not `train`."""

    @contextlib.contextmanager
    def join(hook: Hook, call: inspect.BoundArguments) -> Iterator[AttachedAdapter | None]:
        from ..adapters.ultralytics import UltralyticsAdapter

        callbacks, adapter = call.args[0].callbacks, _attached(UltralyticsAdapter)(hook)
        if any(_is_eta(getattr(it, "__self__", None)) for it in callbacks["on_train_start"]):
            yield None
            return
        functions = adapter._by_event()
        for event, function in functions.items():
            callbacks[event].append(function)
        try:
            yield adapter
        finally:
            for event, function in functions.items():
                callbacks[event][:] = [it for it in callbacks[event] if it is not function]

    hook.wrap(module.BaseTrainer, "_do_train", _following(hook, join))


@functools.cache
def _attached(adapter: type, *callback: type) -> Any:
    """The class that joins an adapter to the listener, and to the framework's own callbacks."""
    return type(f"Attached{adapter.__name__}", (AttachedAdapter, adapter, *callback), {})


@contextlib.contextmanager
def _unless_eta_among(callbacks: list[Any], adapter: Any) -> Iterator[AttachedAdapter | None]:
    """The adapter, which is last in the list. Beside an `ETA`, it is taken out again."""
    has_eta = any(map(_is_eta, callbacks))
    if has_eta:
        callbacks.pop()
    yield None if has_eta else adapter


def _is_eta(callback: object) -> bool:
    return any(it.__module__.startswith("traineta.integrations.") for it in type(callback).__mro__)


def _following(hook: Hook, join: Joining) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes the wrapper of a `fit`. One that begins within another, or beside it, is left alone."""

    def make(original: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(original)

        def fit(*arguments: Any, **keywords: Any) -> Any:
            undo, error = contextlib.ExitStack(), None
            joined = hook.attempt(_join, hook, join, signature, arguments, keywords, undo)
            adapter, arguments, keywords = joined or (None, arguments, keywords)
            try:
                return original(*arguments, **keywords)
            except BaseException as raised:
                hide_our_frame(error := raised)
                raise
            finally:
                try:
                    undo.close()
                    if adapter:
                        adapter.leave(error)
                except Exception as fault:
                    hook.fail(fault)
                error = None  # it holds this frame, and so the model

        return fit

    return make


def _join(
    hook: Hook,
    join: Joining,
    signature: inspect.Signature,
    arguments: tuple[Any, ...],
    keywords: dict[str, Any],
    undo: contextlib.ExitStack,
) -> tuple[AttachedAdapter | None, tuple[Any, ...], dict[str, Any]] | None:
    """The adapter, and the arguments to go on with. None to leave the call as it is."""
    try:
        call = signature.bind(*arguments, **keywords)
    except TypeError:  # which the framework is to say
        return None
    if has_open_tracker() or not hook.listener.fitting.acquire(blocking=False):
        return None
    undo.callback(hook.listener.fitting.release)
    adapter = undo.enter_context(join(hook, call))
    if "callbacks" not in call.arguments:
        return adapter, arguments, keywords
    names = list(signature.parameters)[: len(arguments)]
    if "callbacks" in names:
        return adapter, call.args, call.kwargs
    return adapter, arguments, keywords | {"callbacks": call.arguments["callbacks"]}
