"""The hooks in loops over a job's parts: scikit-learn's splitters and searches, and Optuna's."""

from __future__ import annotations

import inspect
import opcode
import os
import sys
import threading
from collections.abc import Callable, Iterator
from dataclasses import replace
from types import FrameType, GeneratorType
from typing import Any

from ..portable.events import PartBegan, PartEnded, PartsPlanned, ending, part_state
from ..portable.part_counter import PartCounter, new_number, plain_params, plain_value
from .allowance import Allowance
from .clock import now
from .seams import Hook
from .thinning import ThinnedLoop
from .wrappers import hidden, hide_our_frame

MOST_CANDIDATES = 2000  # of a larger search, an even sample is told
# Their loops over splits are the insides of one fit, or have a hook of their own.
_LIBRARIES = ("sklearn", "imblearn", "joblib", "lightgbm", "xgboost", "catboost", "optuna")

_listings = Allowance(burst=100, per_second=10)


def hook_splitters(module: Any, hook: Hook) -> None:
    """Follows the script's own loops over the `split` of any splitter."""

    def following(original: Callable[..., Any]) -> Callable[..., Any]:
        def split(*arguments: Any, **keywords: Any) -> Any:
            splits = original(*arguments, **keywords)
            package = sys._getframe(2).f_globals.get("__name__", "").partition(".")[0]
            if package in _LIBRARIES or not isinstance(splits, GeneratorType):
                return splits
            count = _count_splits(*arguments, **keywords)
            if count == 1 or hook.is_removed:
                return splits
            return _turns(hook, splits, count)

        return split

    for splitter in list(vars(module).values()):
        if isinstance(splitter, type) and "split" in vars(splitter):
            hook.wrap(splitter, "split", following)


def _count_splits(splitter: Any, *data: Any, **named: Any) -> int | None:
    try:
        return int(splitter.get_n_splits(*data, **named))
    except Exception:  # it needs groups, or is the user's own
        return None


def _thinned(hook: Hook) -> ThinnedLoop:
    return ThinnedLoop(lambda event: hook.listener.tell_parts(event))


@hidden
def _turns(hook: Hook, splits: Iterator[Any], count: int | None) -> Iterator[Any]:
    """Yields the splits, and reports each turn of a `for` loop over them as a part.

    `list` or `next` only shows how many there may be.
    """
    plan = PartsPlanned(now(), new_number(), "fold", count, "splitter")
    is_loop = hook.attempt(_is_in_a_for_loop, sys._getframe(1))
    loop = _thinned(hook)
    try:
        if not is_loop:
            yield from splits
            if _listings.spend():
                hook.attempt(loop.take, replace(plan, told_by="listed", is_over=True))
            return
        hook.attempt(loop.take, plan)
        for number, split in enumerate(splits, plan.loop):
            hook.attempt(loop.take, PartBegan(now(), number))
            was_left = True
            try:
                yield split
                was_left = False
            finally:
                hook.attempt(loop.take, PartEnded(now(), number, was_left=was_left))
    except BaseException as error:
        hide_our_frame(error)
        raise
    finally:
        if is_loop:
            hook.attempt(loop.take, replace(plan, at=now(), is_over=True))


def _is_in_a_for_loop(frame: FrameType) -> bool:
    """Whether a `for` statement asks for the next item. This needs no source, as frames do."""
    names = [opcode.opname[number] for number in frame.f_code.co_code[::2]]
    place = frame.f_lasti // 2
    while names[place] == "EXTENDED_ARG":  # a long body's jump takes two instructions
        place += 1
    while names[place] == "CACHE":  # from Python 3.12 on, once the loop has warmed up
        place -= 1
    return names[place] == "FOR_ITER"


class Searches:
    """The searches and cross-validations under way, by their `Parallel`. A refit has none."""

    def __init__(self, hook: Hook) -> None:
        self._hook = hook
        self._searches: dict[int, tuple[PartCounter, ThinnedLoop]] = {}

    def begin(self, parallel: Any, caller: FrameType) -> None:
        """Begins to follow the fits of a `Parallel`, if a search or a cross-validation calls it."""
        plan = _plan_of_search(caller)
        if plan is None:
            return
        workers = int(sys.modules["joblib"].effective_n_jobs(parallel.n_jobs))
        self._open(parallel, replace(plan, workers=workers))

    def _open(self, owner: object, plan: PartsPlanned) -> None:
        counter = PartCounter(plan)
        loop = _thinned(self._hook)
        self._searches[id(owner)] = counter, loop
        for event in counter.start():
            loop.take(event)

    def advance(self, _: None, /, parallel: Any) -> None:
        """Reports the fits that have ended. joblib calls this in the process that awaits them."""
        if id(parallel) not in self._searches:
            return
        counter, loop = self._searches[id(parallel)]
        for event in counter.advance(now(), parallel.n_completed_tasks):
            loop.take(event)

    def end(self, owner: object, has_failed: bool, caller: FrameType) -> None:
        """Ends the fits of a `Parallel`, or a search's refit, which follows the last of those."""
        if id(owner) not in self._searches:
            return
        counter, loop = self._searches.pop(id(owner))
        refits = 0 if has_failed else counter.plan.sequel
        counter.plan = replace(counter.plan, sequel=refits, has_later_rounds=False)
        for event in counter.close(now(), "failed" if has_failed else "finished"):
            loop.take(event)
        if refits:
            self._open(caller.f_locals["self"], PartsPlanned(now(), new_number(), "fit", refits))


def _plan_of_search(caller: FrameType) -> PartsPlanned | None:
    """The fits that a function of scikit-learn's is about to run, if it is one that is followed.

    Only its variables show what is to come, since the tasks are made one by one.
    """
    package = caller.f_globals.get("__name__", "")
    if not package.startswith("sklearn.model_selection."):
        return None
    plan = PartsPlanned(now(), new_number(), "fold")
    function = caller.f_code.co_name
    variables = caller.f_locals
    if function == "evaluate_candidates":
        candidates = variables["candidate_params"]
        sample = candidates[:: len(candidates) // MOST_CANDIDATES + 1]
        count = len(candidates) * variables["n_splits"]
        plan = replace(plan, unit="fit", count=count, params=list(map(plain_params, sample)))
        if _has_later_rounds(caller.f_back):
            return replace(plan, has_later_rounds=True)
        return replace(plan, sequel=int(bool(variables["self"].refit)))
    if function in ("cross_validate", "cross_val_predict"):
        return replace(plan, count=_count_splits(variables["cv"], variables["X"], variables["y"]))
    return None


def _has_later_rounds(rounds: FrameType | None) -> bool:
    """Whether the function that has chosen a search's candidates may go on to choose more."""
    if not (rounds and rounds.f_globals.get("__name__", "").startswith("sklearn.")):
        return True  # another library's search may ask for any number of rounds
    variables = rounds.f_locals
    return bool(variables.get("itr", 0) + 1 < variables.get("n_iterations", 1))


def hook_searches(module: Any, hook: Hook) -> None:
    """Follows scikit-learn's searches and cross-validations, with each fit as a part."""
    searches = Searches(hook)

    def following(original: Callable[..., Any]) -> Callable[..., Any]:
        def call(owner: Any, /, *arguments: Any, **keywords: Any) -> Any:
            if isinstance(owner, parallel):
                hook.attempt(searches.begin, owner, sys._getframe(2))
            has_failed = False
            try:
                return original(owner, *arguments, **keywords)
            except BaseException:
                has_failed = True
                raise
            finally:
                hook.attempt(searches.end, owner, has_failed, sys._getframe(2))

        return call

    parallel = module.Parallel
    hook.wrap(parallel, "__call__", following)
    hook.after(parallel, "print_progress", searches.advance)
    hook.wrap(module.BaseSearchCV, "fit", following)


def hook_optuna(module: Any, hook: Hook) -> None:
    """Follows `Study.optimize`, with each trial as a part."""

    def following(original: Callable[..., Any]) -> Callable[..., Any]:
        signature = inspect.signature(original)

        def optimize(*arguments: Any, **keywords: Any) -> Any:
            trials = None
            joined = hook.attempt(_join_study, hook, signature, arguments, keywords)
            if joined:
                trials, arguments, keywords = joined
            try:
                return original(*arguments, **keywords)
            finally:
                if trials:
                    hook.attempt(trials.close)

        return optimize

    hook.wrap(module.Study, "optimize", following)


class _Trials:
    """The trials of one call of `optimize`, which may run in several threads."""

    def __init__(self, hook: Hook, arguments: dict[str, Any]) -> None:
        from .adapters.study_limits import StudyLimits

        plan = _plan_of_study(arguments)
        self._limits = StudyLimits(arguments["self"], arguments.get("callbacks"), plan.count)
        self._plan = replace(plan, count=self._limits.count(0))
        self._lock = threading.Lock()
        self._begun = 0
        self._ended = 0
        self._loop = _thinned(hook)
        self._loop.take(self._plan)

    def begin(self) -> int:
        """Reports a trial's begin, and returns its part's number."""
        with self._lock:
            number = self._plan.loop + self._begun
            self._begun += 1
            self._recount()
            self._loop.take(PartBegan(now(), number))
        return number

    def end(self, number: int, trial: Any, value: object, error: BaseException | None) -> None:
        state = part_state(ending(0.0, error))
        params = plain_params(trial.params)
        with self._lock:
            self._ended += 1
            self._loop.take(PartEnded(now(), number, state, plain_value(value), params))

    def close(self) -> None:
        self._loop.take(replace(self._plan, at=now(), is_over=True))

    def _recount(self) -> None:
        count = self._limits.count(self._ended)
        if count is None:
            return
        count = max(count, self._begun)
        if count != self._plan.count:
            self._plan = replace(self._plan, count=count)
            self._loop.revise(replace(self._plan, at=now()))


def _join_study(
    hook: Hook, signature: inspect.Signature, arguments: tuple[Any, ...], keywords: dict[str, Any]
) -> tuple[_Trials, tuple[Any, ...], dict[str, Any]] | None:
    """The trials, and the arguments with an objective that tells of each."""
    try:
        call = signature.bind(*arguments, **keywords)
    except TypeError:  # which Optuna is to say
        return None
    trials = _Trials(hook, call.arguments)
    objective = call.arguments["func"]

    @hidden
    def timed(trial: Any) -> Any:
        number = hook.attempt(trials.begin) or 0
        try:
            value = objective(trial)
        except BaseException as error:
            hook.attempt(trials.end, number, trial, None, error)
            hide_our_frame(error)
            raise
        hook.attempt(trials.end, number, trial, value, None)
        return value

    call.arguments["func"] = timed
    return trials, call.args, call.kwargs


def _plan_of_study(arguments: dict[str, Any]) -> PartsPlanned:
    """The loop of trials that these arguments of `optimize` ask for."""
    count = arguments.get("n_trials")
    timeout_s = arguments.get("timeout")
    workers = arguments.get("n_jobs")
    if workers == -1:
        workers = os.cpu_count()
    return PartsPlanned(
        at=now(),
        loop=new_number(),
        unit="trial",
        count=None if count is None else int(count),
        workers=int(workers or 1),
        ends_at=None if timeout_s is None else now() + float(timeout_s),
    )
