"""The hooks in tqdm and rich, which tell each bar's exact count, whether or not it is drawn."""

from __future__ import annotations

import re
from collections.abc import Callable, Generator, Iterator
from typing import Any

from .clock import now
from .passes import Pass, Passes
from .seams import Hook
from .wrappers import hidden, hide_our_frame

Items = Generator[Any, None, None]

# A name and its number in a bar's postfix, as in "val loss=0.25, acc: 9e-1".
_NAME = r"[^\W\d][\w /@-]{0,40}?"
_NUMBER = r"[-+\d.e]{1,30}"
_NAMED_NUMBER = rf"({_NAME}) ?[=:] ?({_NUMBER})"
_LONGEST_POSTFIX = 300
_MOST_DISABLED = 100
# A tag of rich's markup, as in "[bold red]Training[/]".
_MARKUP_TAG = r"\[/?[a-z #]*\]"


@hidden
def _counted(hook: Hook, items: Items, find_pass: Callable[[Any], Pass | None], bar: Any) -> Items:
    """The items of a loop under a bar, whose pass is moved as each is done."""
    current: Pass | None = None
    is_first = True
    handed: list[Any] = []  # a variable would keep the item alive after the script has dropped it
    try:
        for item in items:
            handed.append(item)
            del item
            if is_first:
                is_first = False
                current = hook.attempt(find_pass, bar)
                if current:
                    current.is_iterated = True
            yield handed.pop()
            if current:
                current.done += 1
                if now() >= current.due:
                    hook.attempt(current.report)
    except BaseException as error:
        hide_our_frame(error)
        items.close()
        raise
    finally:
        if current:
            hook.attempt(current.close)


class TqdmBars:
    """Follows tqdm's bars."""

    def __init__(self, hook: Hook) -> None:
        self._passes = Passes(hook, self._describe)
        self._by_id = self._passes.by_id
        self._dropped: dict[int, tuple[object, object]] = {}  # a disabled bar's label and unit

    def _describe(self, bar: Any) -> tuple[str, float | None]:
        label = getattr(bar, "desc", None) or self._dropped.get(id(bar), (None, None))[0]
        return str(label or "").rstrip(": "), getattr(bar, "total", None)

    def open_pass(self, bar: Any) -> Pass | None:
        """The pass that a bar is in, which may begin now."""
        latest = self._by_id.get(id(bar))
        if latest and latest.is_open:
            return latest
        unit = getattr(bar, "unit", None) or self._dropped.get(id(bar), (None, None))[1]
        if unit and str(unit).endswith("B"):  # a download
            return None
        return self._passes.begin(bar, float(bar.n), bar.disable)

    def made(self, _: None, /, bar: Any, *arguments: Any, **keywords: Any) -> None:
        """Opens the pass of a bar that is moved by hand. That of a loop opens at its first item."""
        if self._dropped:
            self._dropped.pop(id(bar), None)
        if bar.disable and (keywords.keys() & {"desc", "unit"} or len(arguments) > 1):
            label = arguments[1] if len(arguments) > 1 else keywords.get("desc")
            self._dropped[id(bar)] = (str(label or ""), str(keywords.get("unit")))
            if len(self._dropped) > _MOST_DISABLED:
                # The oldest may be that of the epochs, around a flood of others.
                unused = (key for key in self._dropped if key not in self._by_id)
                del self._dropped[next(unused, next(iter(self._dropped)))]
        if bar.iterable is None:
            self.open_pass(bar)

    def refreshed(self, _: Any, /, bar: Any, *__: Any, **___: Any) -> None:
        """Moves the pass of a bar whose count the script has set by hand."""
        current = self._by_id.get(id(bar))
        if current is None or current.is_iterated or not current.is_open or bar.n == current.done:
            return
        if bar.n > current.done:
            current.move(float(bar.n))
        elif not bar.disable:
            self.was_reset(None, bar)

    def updated(self, _: Any, /, bar: Any, n: float = 1) -> None:
        """Moves the pass of a bar, unless a loop counts its items."""
        current = self.open_pass(bar)
        if current is None or current.is_iterated:
            return
        # A bar that is disabled keeps no count of its own.
        if bar.disable:
            current.move(current.done + float(n))
        else:
            current.move(float(bar.n))

    def was_reset(self, _: None, /, bar: Any, *__: Any, **___: Any) -> None:
        self._passes.close(bar)
        self.open_pass(bar)

    def closed(self, _: None, /, bar: Any) -> None:
        if id(bar) in self._by_id:
            self._by_id[id(bar)].close()

    def given_values(
        self, _: None, bar: Any, ordered_dict: Any = None, refresh: bool = True, /, **named: Any
    ) -> None:
        if id(bar) in self._by_id:
            self._by_id[id(bar)].set_values(dict(ordered_dict or (), **named))

    def given_text(self, _: None, /, bar: Any, s: str = "", refresh: bool = True) -> None:
        pairs = re.findall(_NAMED_NUMBER, str(s)[:_LONGEST_POSTFIX])
        self.given_values(None, bar, dict(pairs))


def hook_tqdm(module: Any, hook: Hook) -> None:
    """Follows every bar of tqdm's, and of its subclasses."""
    bars = TqdmBars(hook)
    tqdm = module.tqdm

    def counting(original: Callable[[Any], Items]) -> Callable[[Any], Iterator[Any]]:
        return lambda bar: _counted(hook, original(bar), bars.open_pass, bar)

    hook.wrap(tqdm, "__iter__", counting)
    hook.after(tqdm, "__init__", bars.made)
    hook.after(tqdm, "update", bars.updated)
    hook.after(tqdm, "refresh", bars.refreshed)
    hook.after(tqdm, "reset", bars.was_reset)
    hook.after(tqdm, "close", bars.closed)
    hook.after(tqdm, "set_postfix", bars.given_values)
    hook.after(tqdm, "set_postfix_str", bars.given_text)


def _describe_task(task: Any) -> tuple[str, float | None]:
    return re.sub(_MARKUP_TAG, "", str(task.description)), task.total


class RichBars:
    """Follows the tasks of rich's `Progress`."""

    def __init__(self, hook: Hook) -> None:
        self._passes = Passes(hook, _describe_task)

    def added(self, task_id: int, progress: Any, /, *_: Any, **__: Any) -> None:
        task = _task(progress, task_id)
        if task is not None:
            self._passes.begin(task, float(task.completed), progress.disable)

    def changed(self, _: None, progress: Any, task_id: int, /, *__: Any, **named: Any) -> None:
        """Moves a task's pass, closes it, or begins another where the count has gone back."""
        task = _task(progress, task_id)
        current = self._passes.by_id.get(id(task))
        if task is not None and not (current and current.is_open) and not task.finished:
            # Its display was stopped meanwhile, or it was reset when it was full.
            current = self._passes.begin(task, float(task.completed), progress.disable)
        if current is None:
            return
        current.set_values({name: value for name, value in named.items() if name in task.fields})
        # `track` moves its task late, from a thread, so its loop is counted by the items.
        if current.is_iterated:
            return
        if task.completed < current.done:
            current.close()
            self.added(task_id, progress)
        elif task.finished:
            current.done = float(task.completed)
            current.close()
        else:
            current.move(float(task.completed))

    def stopped(self, _: None, /, progress: Any) -> None:
        """Closes the passes of its tasks, but for those that their loops will close."""
        for task in progress.tasks:
            current = self._passes.by_id.get(id(task))
            if current and not current.is_iterated:
                current.close()

    def remove(self, progress: Any, task_id: int) -> None:
        self._passes.close(_task(progress, task_id))

    def track(self, progress: Any, task_id: int | None) -> Pass | None:
        """The pass of the task that `track` loops over, which by default is the newest."""
        if task_id is None:
            task_id = next(reversed(progress._tasks))
        return self._passes.by_id.get(id(_task(progress, task_id)))


def _task(progress: Any, task_id: int) -> Any:
    # `Progress.tasks` would copy the list of all, at each call.
    return progress._tasks.get(task_id)


def hook_rich(module: Any, hook: Hook) -> None:
    """Follows every task of rich's `Progress`."""
    bars = RichBars(hook)
    progress = module.Progress

    def counting(original: Callable[..., Items]) -> Callable[..., Iterator[Any]]:
        import inspect  # rich has loaded it, which tqdm may not have

        signature = inspect.signature(original)

        def track(self: Any, *arguments: Any, **keywords: Any) -> Iterator[Any]:
            items = original(self, *arguments, **keywords)
            task_id = signature.bind(self, *arguments, **keywords).arguments.get("task_id")
            return _counted(hook, items, lambda bar: bars.track(bar, task_id), self)

        return track

    def removing(original: Callable[[Any, int], None]) -> Callable[[Any, int], None]:
        def remove_task(self: Any, task_id: int) -> None:
            hook.attempt(bars.remove, self, task_id)
            original(self, task_id)

        return remove_task

    hook.wrap(progress, "track", counting)
    hook.wrap(progress, "remove_task", removing)
    hook.after(progress, "add_task", bars.added)
    for name in ("update", "advance", "reset"):
        hook.after(progress, name, bars.changed)
    hook.after(progress, "stop", bars.stopped)
