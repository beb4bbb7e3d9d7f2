"""The hooks in loops over a job's parts: scikit-learn's splitters and searches, and Optuna's."""

from __future__ import annotations

import functools
import inspect
import itertools
import opcode
import os
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import replace
from types import FrameType, GeneratorType
from typing import Any

from ..events import PartBegan, PartEnded, PartsPlanned, ending, part_state
from ..parts import PartCounter, new_number, plain_params, plain_value
from .seams import Hook, hide_our_frame

MOST_CANDIDATES = 2000  # of a larger search, an even sample is told
# Their loops over splits are the insides of one fit, or have a hook of their own.
_LIBRARIES = ("sklearn", "imblearn", "joblib", "lightgbm", "xgboost", "catboost", "optuna")


def hook_splitters(module: Any, hook: Hook) -> None:
    def following(original: Callable[..., Any]) -> Callable[..., Any]:
        def split(*arguments: Any, **keywords: Any) -> Any:
            try:
                splits = original(*arguments, **keywords)
            except BaseException as error:
                hide_our_frame(error)
                raise
            package = sys._getframe(1).f_globals.get("__name__", "").partition(".")[0]
            if package in _LIBRARIES or not isinstance(splits, GeneratorType):
                return splits
            count = _count_splits(*arguments, **keywords)
            return splits if count == 1 or hook.is_removed else _turns(hook, splits, count)

        return split

    for splitter in list(vars(module).values()):
        if isinstance(splitter, type) and "split" in vars(splitter):
            hook.wrap(splitter, "split", following)


def _count_splits(splitter: Any, *data: Any, **named: Any) -> int | None:
    try:
        return int(splitter.get_n_splits(*data, **named))
    except Exception:  # it needs groups, or is the user's own
        return None


def _turns(hook: Hook, splits: Iterator[Any], count: int | None) -> Iterator[Any]:
    """Each turn of a `for` loop is a part. `list` or `next` only shows how many there may be."""
    plan = PartsPlanned(time.time(), new_number(), "fold", count, "splitter")
    is_loop = hook.attempt(_is_in_a_for_loop, sys._getframe(1))
    tell = functools.partial(hook.attempt, lambda event: hook.listener.tell_parts(event))
    try:
        if not is_loop:
            yield from splits
            tell(replace(plan, source="listed", is_over=True))
            return
        tell(plan)
        for number, split in enumerate(splits, plan.loop):
            tell(PartBegan(time.time(), number))
            was_left = True
            try:
                yield split
                was_left = False
            finally:
                tell(PartEnded(time.time(), number, was_left=was_left))
    except BaseException as error:
        hide_our_frame(error)
        raise
    finally:
        if is_loop:
            tell(replace(plan, at=time.time(), is_over=True))


def _is_in_a_for_loop(frame: FrameType) -> bool:
    return opcode.opname[frame.f_code.co_code[frame.f_lasti]] == "FOR_ITER"


class Searches:
    """The searches and cross-validations under way, by the `Parallel` that runs their fits."""

    def __init__(self, hook: Hook) -> None:
        self._hook = hook
        self._counters: dict[int, PartCounter] = {}

    def begin(self, parallel: Any, caller: FrameType) -> None:
        """Only the caller's variables tell what is to come: the tasks are made one by one."""
        function, package = caller.f_code.co_name, caller.f_globals.get("__name__", "")
        if not package.startswith("sklearn.model_selection."):
            return
        plan, held = PartsPlanned(time.time(), new_number(), "fold"), caller.f_locals
        if function == "evaluate_candidates":
            candidates = held["candidate_params"]
            sample = candidates[:: len(candidates) // MOST_CANDIDATES + 1]
            count, params = len(candidates) * held["n_splits"], list(map(plain_params, sample))
            plan = replace(plan, unit="fit", count=count, params=params)
        elif function in ("cross_validate", "cross_val_predict"):
            plan = replace(plan, count=_count_splits(held["cv"], held["X"], held["y"]))
        else:
            return
        workers = int(sys.modules["joblib"].effective_n_jobs(parallel.n_jobs))
        self._counters[id(parallel)] = counter = PartCounter(replace(plan, workers=workers))
        for event in counter.start():
            self._hook.listener.tell_parts(event)

    def advance(self, _: None, /, parallel: Any) -> None:
        """joblib calls this as fits end, in the process that waits for them."""
        if counter := self._counters.get(id(parallel)):
            for event in counter.advance(time.time(), parallel.n_completed_tasks):
                self._hook.listener.tell_parts(event)

    def end(self, parallel: Any, has_failed: bool) -> None:
        if counter := self._counters.pop(id(parallel), None):
            for event in counter.close(time.time(), "failed" if has_failed else "finished"):
                self._hook.listener.tell_parts(event)


def hook_searches(module: Any, hook: Hook) -> None:
    searches = Searches(hook)

    def following(original: Callable[..., Any]) -> Callable[..., Any]:
        def call(parallel: Any, *arguments: Any, **keywords: Any) -> Any:
            hook.attempt(searches.begin, parallel, sys._getframe(1))
            has_failed = False
            try:
                return original(parallel, *arguments, **keywords)
            except BaseException as error:
                has_failed = True
                hide_our_frame(error)
                raise
            finally:
                hook.attempt(searches.end, parallel, has_failed)

        return call

    hook.wrap(module.Parallel, "__call__", following)
    hook.after(module.Parallel, "print_progress", searches.advance)


def hook_optuna(module: Any, hook: Hook) -> None:
    def following(original: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(original)

        def optimize(*arguments: Any, **keywords: Any) -> Any:
            joined = hook.attempt(_join_study, hook, signature, arguments, keywords)
            plan, arguments, keywords = joined or (None, arguments, keywords)
            try:
                return original(*arguments, **keywords)
            except BaseException as error:
                hide_our_frame(error)
                raise
            finally:
                if plan:
                    over = replace(plan, at=time.time(), is_over=True)
                    hook.attempt(hook.listener.tell_parts, over)

        return optimize

    hook.wrap(module.Study, "optimize", following)


def _join_study(
    hook: Hook, signature: inspect.Signature, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[PartsPlanned, tuple[Any, ...], dict[str, Any]] | None:
    """The loop, and the arguments with an objective that tells of each trial."""
    try:
        call = signature.bind(*arguments, **keywords)
    except TypeError:  # which Optuna is to say
        return None
    count, timeout, workers = map(call.arguments.get, ("n_trials", "timeout", "n_jobs"))
    plan = PartsPlanned(
        at=time.time(),
        loop=new_number(),
        unit="trial",
        count=None if count is None else int(count),
        workers=(os.cpu_count() or 1) if workers == -1 else int(workers or 1),
        ends_at=None if timeout is None else time.time() + float(timeout),
    )
    objective, numbers = call.arguments["func"], itertools.count(plan.loop)

    def end(number: int, trial: Any, value: object, error: BaseException | None) -> None:
        state, params = part_state(ending(0.0, error)), plain_params(trial.params)
        hook.listener.tell_parts(PartEnded(time.time(), number, state, plain_value(value), params))

    def timed(trial: Any) -> Any:
        hook.attempt(hook.listener.tell_parts, PartBegan(time.time(), number := next(numbers)))
        try:
            value = objective(trial)
        except BaseException as error:
            hook.attempt(end, number, trial, None, error)
            hide_our_frame(error)
            raise
        hook.attempt(end, number, trial, value, None)
        return value

    call.arguments["func"] = timed
    hook.listener.tell_parts(plan)
    return plan, call.args, call.kwargs
