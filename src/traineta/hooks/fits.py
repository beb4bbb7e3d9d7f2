"""The hooks in frameworks. Each gives one `fit` an adapter, which the script cannot see."""

from __future__ import annotations

import contextlib
import functools
import inspect
import sys
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any

from ..portable.guard import Guard
from ..portable.plan import Plan
from .adapters.base import Adapter, Run
from .listener import has_open_tracker
from .seams import Hook

# Is given the call of a `fit`, and has an adapter in it meanwhile; or none, to stand aside.
Joining = Callable[[Hook, inspect.BoundArguments], AbstractContextManager["AttachedAdapter | None"]]

CALLBACKS_PACKAGE = "traineta.integrations"  # in which every `ETA` is defined
_LIGHTNING_TUNERS = {"LearningRateFinder", "BatchSizeFinder"}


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
        self._hook = hook
        self._guard = HookGuard(hook)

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


class Dispatch:
    """Hands the events of the trainer that is followed to its adapter.

    The framework's own dispatch calls this, so the adapter is in no list of callbacks.
    """

    def __init__(self) -> None:
        self.trainer: Any = None
        self._adapter: Any = None

    @contextlib.contextmanager
    def following(self, trainer: Any, adapter: Any) -> Iterator[None]:
        """Hands this trainer's events to this adapter, meanwhile."""
        self.trainer = trainer
        self._adapter = adapter
        try:
            yield
        finally:
            self.trainer = None
            self._adapter = None

    def call(self, method: str, /, *arguments: Any, **keywords: Any) -> None:
        """Calls the adapter's method of that name, if it has one."""
        if hasattr(self._adapter, method):
            getattr(self._adapter, method)(*arguments, **keywords)


_ultralytics = Dispatch()  # of its trainer and its validator, which load apart


def hook_keras(keras: Any, hook: Hook) -> None:
    """Follows `Model.fit`, with an adapter at the end of its callbacks."""

    @contextlib.contextmanager
    def join(hook: Hook, call: inspect.BoundArguments) -> Iterator[AttachedAdapter | None]:
        from .adapters.keras import KerasAdapter

        given = call.arguments.get("callbacks")
        adapter = _attached(KerasAdapter, keras.callbacks.Callback)(hook)
        if isinstance(given, keras.callbacks.CallbackList):  # `fit` then sets up none of them
            yield None
            return
        call.arguments["callbacks"] = [*_as_list(given), adapter]
        with _unless_eta_among(call.arguments["callbacks"], adapter) as joined:
            yield joined

    hook.wrap(keras.Model, "fit", _following(hook, join))


def _as_list(callbacks: Any) -> list[Any]:
    """Keras's `callbacks` as a list. It may be several, one, or None."""
    if isinstance(callbacks, (list, tuple)):
        return list(callbacks)
    return [callbacks] if callbacks else []


def hook_lightning(module: Any, hook: Hook) -> None:
    """Follows `Trainer._fit_impl`, which unlike `fit` runs in the workers that Lightning spawns."""
    dispatch = Dispatch()
    tuner_ids: set[int] = set()

    @contextlib.contextmanager
    def join(hook: Hook, call: inspect.BoundArguments) -> Iterator[AttachedAdapter | None]:
        from .adapters.lightning import LightningAdapter

        trainer = call.args[0]
        if any(map(_is_eta, trainer.callbacks)):
            yield None
            return
        tuner_ids.clear()
        tuner_ids.update(map(id, filter(_is_tuner, trainer.callbacks)))
        adapter = _attached(LightningAdapter)(hook)
        with dispatch.following(trainer, adapter):
            yield adapter
            error = sys.exc_info()[1]
            if error:  # Lightning tells its callbacks only after `_fit_impl`
                adapter.on_exception(trainer, trainer.lightning_module, error)

    def called(_: None, /, trainer: Any, hook_name: str, *arguments: Any, **keywords: Any) -> None:
        is_repeated = keywords.pop("monitoring_callbacks", None)  # for the stoppers alone
        if is_repeated or trainer is not dispatch.trainer:
            return
        # For its trial runs, a tuner takes all callbacks out, itself among them.
        if tuner_ids and tuner_ids.isdisjoint(map(id, trainer.callbacks)):
            return
        dispatch.call(hook_name, trainer, trainer.lightning_module, *arguments, **keywords)

    hook.wrap(module.Trainer, "_fit_impl", _following(hook, join))
    hook.after(module.call, "_call_callback_hooks", called)


def _is_tuner(callback: object) -> bool:
    return any(base.__name__ in _LIGHTNING_TUNERS for base in type(callback).__mro__)


def hook_transformers(module: Any, hook: Hook) -> None:
    """Follows `Trainer.train`, by the events that its callback handler is given."""
    dispatch = Dispatch()

    @contextlib.contextmanager
    def join(hook: Hook, call: inspect.BoundArguments) -> Iterator[AttachedAdapter | None]:
        from .adapters.transformers import TransformersAdapter

        trainer = call.args[0]
        if any(map(_is_eta, trainer.callback_handler.callbacks)):
            yield None
            return
        adapter = _attached(TransformersAdapter)(hook)
        with dispatch.following(trainer, adapter):
            yield adapter

    def called(_: Any, handler: Any, event: str, /, *arguments: Any, **keywords: Any) -> None:
        if handler is not getattr(dispatch.trainer, "callback_handler", None):
            return
        for name in ("optimizer", "train_dataloader", "eval_dataloader"):
            keywords[name] = getattr(handler, name)
        dispatch.call(event, *arguments, **keywords)

    hook.wrap(module.Trainer, "train", _following(hook, join))
    hook.after(module.CallbackHandler, "call_event", called)


def hook_kubeflow(module: Any, hook: Hook) -> None:
    """Silences Transformers' own reports to a TrainJob, which would overwrite ours."""

    def unsent(original: Callable[..., bool]) -> Callable[..., bool]:
        return lambda *_, **__: False

    if hasattr(module, "KubeflowCallback"):
        hook.wrap(module.KubeflowCallback, "_update_status", unsent)


def hook_xgboost(xgboost: Any, hook: Hook) -> None:
    def new_adapter() -> Any:
        from .adapters.xgboost import XGBoostAdapter

        return _attached(XGBoostAdapter, xgboost.callback.TrainingCallback)(hook)

    _hook_boosting(xgboost, hook, new_adapter)


def hook_lightgbm(lightgbm: Any, hook: Hook) -> None:
    def new_adapter() -> Any:
        from .adapters.lightgbm import LightGBMAdapter

        return _attached(LightGBMAdapter)(hook)

    _hook_boosting(lightgbm, hook, new_adapter)


def _hook_boosting(package: Any, hook: Hook, new_adapter: Callable[[], AttachedAdapter]) -> None:
    """Follows the package's `train` and `cv`, with an adapter at the end of their callbacks."""

    def join(hook: Hook, call: inspect.BoundArguments) -> AbstractContextManager[Any]:
        adapter = new_adapter()
        given = call.arguments.get("callbacks") or ()
        call.arguments["callbacks"] = [*given, adapter]
        return _unless_eta_among(call.arguments["callbacks"], adapter)

    for name in ("train", "cv"):
        hook.wrap_everywhere(package, name, _following(hook, join))


def hook_catboost(module: Any, hook: Hook) -> None:
    """Follows a training by the log that CatBoost writes."""

    @contextlib.contextmanager
    def join(hook: Hook, call: inspect.BoundArguments) -> Iterator[AttachedAdapter | None]:
        from .adapters.catboost import CatBoostAdapter

        adapter = _attached(CatBoostAdapter)(hook)
        params = call.arguments["params"]
        # With no log, only the output shows the rounds, and its reader needs the settings.
        if params.get("allow_writing_files") is False:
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
    """Follows `_do_train`, which unlike `train` runs in the workers of a multi-GPU training."""

    @contextlib.contextmanager
    def join(hook: Hook, call: inspect.BoundArguments) -> Iterator[AttachedAdapter | None]:
        from .adapters.ultralytics import UltralyticsAdapter

        trainer = call.args[0]
        at_start = trainer.callbacks["on_train_start"]
        if any(_is_eta(getattr(function, "__self__", None)) for function in at_start):
            yield None
            return
        adapter = _attached(UltralyticsAdapter)(hook)
        with _ultralytics.following(trainer, adapter):
            yield adapter

    def called(_: None, /, trainer: Any, event: str) -> None:
        if trainer is _ultralytics.trainer:
            _ultralytics.call(f"_{event}", trainer)

    hook.wrap(module.BaseTrainer, "_do_train", _following(hook, join))
    hook.after(module.BaseTrainer, "run_callbacks", called)


def hook_validator(module: Any, hook: Hook) -> None:
    """Follows the validator of the Ultralytics trainer that is followed."""

    def called(_: None, /, validator: Any, event: str) -> None:
        if validator is getattr(_ultralytics.trainer, "validator", None):
            _ultralytics.call(f"_{event}", validator)

    hook.after(module.BaseValidator, "run_callbacks", called)


@functools.cache
def _attached(adapter: type, *callback: type) -> Any:
    """The class that joins an adapter to the listener, and to the framework's own callbacks."""
    return type(f"Attached{adapter.__name__}", (AttachedAdapter, adapter, *callback), {})


@contextlib.contextmanager
def _unless_eta_among(callbacks: list[Any], adapter: Any) -> Iterator[AttachedAdapter | None]:
    """Gives the adapter, which is last in the list. Beside an `ETA`, it is taken out again."""
    if any(map(_is_eta, callbacks)):
        callbacks.pop()
        yield None
    else:
        yield adapter


def _is_eta(callback: object) -> bool:
    modules = (base.__module__ for base in type(callback).__mro__)
    return any(module.startswith(f"{CALLBACKS_PACKAGE}.") for module in modules)


def _following(hook: Hook, join: Joining) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Makes the wrapper of a `fit`. One that begins within another, or beside it, is left alone."""

    def make(original: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(original)

        def fit(*arguments: Any, **keywords: Any) -> Any:
            undo = contextlib.ExitStack()
            adapter = None
            error = None
            joined = hook.attempt(_join, hook, join, signature, arguments, keywords, undo)
            if joined:
                adapter, arguments, keywords = joined
            try:
                return original(*arguments, **keywords)
            except BaseException as raised:
                error = raised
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
    given_by_position = list(signature.parameters)[: len(arguments)]
    if "callbacks" in given_by_position:
        return adapter, call.args, call.kwargs
    return adapter, arguments, keywords | {"callbacks": call.arguments["callbacks"]}
