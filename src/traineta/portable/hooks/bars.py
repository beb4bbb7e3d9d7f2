"""The hooks in tqdm and rich, which tell each bar's exact count, whether or not it is drawn."""

from __future__ import annotations

import itertools
import os
import re
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ..cadence import interval_at
from ..observations import HELD_OUT, BarSeen
from .seams import Hook, hide_our_frame
from .values import numbers_among

MOST_OPEN = 20
MOST_EXTRA_REPORTS = 1000  # of one bar, for its values and beyond those that its age allows
_WORD = re.compile(r"(?<!\S)\S{1,30}(?!\S)")  # a longer one may be a path or a secret

_numbers = itertools.count()
_open: list[Bar] = []  # of all libraries, the outermost first


class Bar:
    """One pass of a progress bar. It tells of a move only now and then, but for news."""

    def __init__(
        self, hook: Hook, describe: Callable[[], tuple[str, float | None]], done: float
    ) -> None:
        """`describe` gives its label and its total, as they are by then."""
        self.done, self.due = done, 0.0
        self._hook, self._describe = hook, describe
        self._number = os.getpid() << 32 | next(_numbers)
        self._began, self._extra_reports = time.time(), 0
        self._values: dict[Any, Any] = {}
        self._is_followed = hook.listener.follows_loops and len(_open) < MOST_OPEN
        if self._is_followed:
            _open.append(self)
            self.report()
            self.due = 0.0  # only its first move shows whether it has gradients
        else:
            self.due = float("inf")

    def set_values(self, values: dict[Any, Any]) -> None:
        """They are told with the next move, or at once if the bar has closed."""
        self._values.update(values)
        if not self._is_followed or not any(HELD_OUT.search(str(name)) for name in values):
            return
        if self not in _open:
            self.report()
        elif self._extra_reports < MOST_EXTRA_REPORTS and _has_gradients():
            self._extra_reports, self.due = self._extra_reports + 1, 0.0

    def move(self, done: float) -> None:
        self.done = done
        if time.time() >= self.due:
            self.report()

    def close(self, done: float) -> None:
        if self in _open:
            self.done, outer = done, self._outer()
            _open.remove(self)
            self.report(outer)

    def report(self, outer: Bar | None = None) -> None:
        now, (label, total) = time.time(), self._describe()
        self.due = now + interval_at(now - self._began) / 2
        if not self._hook.listener.follows_loops:
            return
        if outer := outer or self._outer():
            outer.due = 0.0  # each move of a bar that holds others is news
        values, self._values = numbers_among(self._values.items()), {}
        words = " ".join(_WORD.findall(label[:200]))
        seen = BarSeen(
            now,
            self._number,
            outer._number if outer else None,
            words,
            float(self.done),
            float(total) if total else None,
            _has_gradients(),
            self not in _open,
            values,
        )
        self._hook.listener.observe(seen)

    def _outer(self) -> Bar | None:
        """The nearest bar before it that has yet to fill."""
        earlier = _open[: _open.index(self)] if self in _open else []
        return next((it for it in earlier[::-1] if it.done != it._describe()[1]), None)


def _has_gradients() -> bool:
    is_enabled = getattr(sys.modules.get("torch"), "is_grad_enabled", None)
    return bool(is_enabled()) if is_enabled else True


def _counted(hook: Hook, items: Iterator[Any], find_bar: Callable[[], Bar | None]) -> Iterator[Any]:
    """The items of a loop under a bar, which is moved as each is done."""
    bar: Bar | None = None
    done, now = 0.0, time.time
    try:
        for item in items:
            if bar is None:
                bar = hook.attempt(find_bar)
                done = bar.done if bar else 0.0
            yield item
            if bar:
                bar.done = done = done + 1
                if now() >= bar.due:
                    hook.attempt(bar.report)
    except BaseException as error:
        hide_our_frame(error)
        raise
    finally:
        items.close()  # type: ignore[attr-defined]  # both libraries give a generator
        if bar:
            hook.attempt(bar.close, done)


class TqdmBars:
    """The passes of tqdm's bars, by the bars' identity: tqdm compares them by their row."""

    def __init__(self, hook: Hook) -> None:
        self._hook = hook
        self._passes: dict[int, Bar] = {}
        self._iterated: set[int] = set()
        self._last_closed: tuple[int, Bar] | None = None

    def made(self, _: None, /, bar: Any, *__: Any, **___: Any) -> None:
        if bar.iterable is None:
            self.begin(bar)

    def begin(self, bar: Any) -> Bar | None:
        if str(getattr(bar, "unit", "")).endswith("B"):  # a download
            return None
        state = vars(bar)  # and not the bar, which closes only once nothing holds it

        def describe() -> tuple[str, float | None]:
            return str(state.get("desc") or "").rstrip(": "), state.get("total")

        found = self._passes[id(bar)] = Bar(self._hook, describe, bar.n)
        return found

    def iterate(self, bar: Any) -> Bar | None:
        self._iterated.add(id(bar))
        return self._passes.get(id(bar)) or self.begin(bar)

    def updated(self, _: Any, /, bar: Any, n: float = 1) -> None:
        """A loop calls this too, and a bar that is disabled does not count."""
        if id(bar) not in self._iterated and (
            found := self._passes.get(id(bar)) or self.begin(bar)
        ):
            found.move(found.done + n if bar.disable else bar.n)

    def was_reset(self, _: None, /, bar: Any, *__: Any, **___: Any) -> None:
        self.closed(None, bar)
        self.begin(bar)

    def closed(self, _: None, /, bar: Any) -> None:
        self._iterated.discard(id(bar))
        if found := self._passes.pop(id(bar), None):
            found.close(found.done)
            self._last_closed = id(bar), found

    def given_values(
        self, _: None, /, bar: Any, ordered_dict: Any = None, refresh: bool = True, **named: Any
    ) -> None:
        found = self._passes.get(id(bar))
        if found is None and self._last_closed and self._last_closed[0] == id(bar):
            found = self._last_closed[1]
        if found:
            found.set_values(dict(ordered_dict or (), **named))

    def given_text(self, _: None, /, bar: Any, s: str = "", refresh: bool = True) -> None:
        pairs = re.findall(r"([^\W\d][\w /@-]{0,40}?) ?[=:] ?([-+\d.e]{1,30})", str(s)[:300])
        self.given_values(None, bar, dict(pairs))


def hook_tqdm(module: Any, hook: Hook) -> None:
    bars, tqdm = TqdmBars(hook), module.tqdm

    def counting(original: Callable[[Any], Iterator[Any]]) -> Callable[[Any], Iterator[Any]]:
        return lambda bar: _counted(hook, original(bar), lambda: bars.iterate(bar))

    hook.wrap(tqdm, "__iter__", counting)
    hook.after(tqdm, "__init__", bars.made)
    hook.after(tqdm, "update", bars.updated)
    hook.after(tqdm, "reset", bars.was_reset)
    hook.after(tqdm, "close", bars.closed)
    hook.after(tqdm, "set_postfix", bars.given_values)
    hook.after(tqdm, "set_postfix_str", bars.given_text)


class RichBars:
    """The passes of rich's tasks, by their `Progress` and their id in it."""

    def __init__(self, hook: Hook) -> None:
        self._hook = hook
        self._passes: dict[tuple[int, int], Bar] = {}
        self._tracked: set[Bar] = set()

    def added(self, task_id: int, /, progress: Any, *_: Any, **__: Any) -> None:
        task = _task(progress, task_id)

        def describe() -> tuple[str, float | None]:
            return re.sub(r"\[/?[a-z #]*\]", "", str(task.description)), task.total

        self._passes[id(progress), task_id] = Bar(self._hook, describe, task.completed)

    def changed(self, _: None, /, progress: Any, task_id: int, *__: Any, **named: Any) -> None:
        """`track` moves its task from a thread, late; that loop is counted by itself."""
        bar, task = self._passes.get((id(progress), task_id)), _task(progress, task_id)
        if bar is None or task is None:
            return
        bar.set_values({name: value for name, value in named.items() if name in task.fields})
        if bar in self._tracked:
            return
        if task.completed < bar.done:
            bar.close(bar.done)
            self.added(task_id, progress)
        elif task.finished:
            bar.close(task.completed)
        else:
            bar.move(task.completed)

    def removed(self, _: None, /, progress: Any, task_id: int | None = None) -> None:
        for key in [
            it for it in self._passes if it[0] == id(progress) and task_id in (None, it[1])
        ]:
            self._tracked.discard(bar := self._passes.pop(key))
            bar.close(bar.done)

    def track(self, progress: Any, task_id: int | None) -> Bar | None:
        bar = self._passes.get(
            (id(progress), progress.task_ids[-1] if task_id is None else task_id)
        )
        if bar:
            self._tracked.add(bar)
        return bar


def _task(progress: Any, task_id: int) -> Any:
    return next((task for task in reversed(progress.tasks) if task.id == task_id), None)


def hook_rich(module: Any, hook: Hook) -> None:
    bars, progress = RichBars(hook), module.Progress

    def counting(original: Callable[..., Iterator[Any]]) -> Callable[..., Iterable[Any]]:
        def track(self: Any, *arguments: Any, **named: Any) -> Iterable[Any]:
            items = original(self, *arguments, **named)
            return _counted(hook, items, lambda: bars.track(self, named.get("task_id")))

        return track

    hook.wrap(progress, "track", counting)
    hook.after(progress, "add_task", bars.added)
    for name in ("update", "advance", "reset"):
        hook.after(progress, name, bars.changed)
    hook.after(progress, "remove_task", bars.removed)
    hook.after(progress, "stop", bars.removed)
