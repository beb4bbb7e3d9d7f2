"""What a `for` loop walks over: how many turns it has, and which of them is under way."""

from __future__ import annotations

import _ast

from . import loaders
from .expressions import length_of, number_of, plain, truth_of, value_of
from .syntax import called, walk
from .variables import Scope, UnreadableError, attribute, is_a, package_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .syntax import Node

MOST_ITEMS = 1000
_WRAPPERS = ("tqdm", "tqdm_notebook", "track", "progress_bar", "list", "tuple", "iter")


class Walk:
    """The turns of a loop, as they were when it was first read. It keeps none of their objects."""

    def __init__(self, length: int | None = None, variable: Node = None) -> None:
        self.length = length
        self.variable = variable  # whose value tells the turn
        self.items: Any = None  # which that takes in turn: a range, or marks of them
        self.loader: Node = None  # or else the expression of a loader that does
        self.is_of_numbers = False
        self.before = 0  # turns that an earlier process has done

    def turn(self, scope: Scope, least: int) -> int | None:
        """The index of the turn under way. Of items that are alike, the first from `least` on."""
        try:
            if self.loader is not None and self.items is None:
                return loaders.done_by(_within_bars(value_of(self.loader, scope)))
            if self.items is None or self.variable is None:
                return None
            mark = mark_of(value_of(self.variable, scope))
            if type(self.items) is range:
                return self.items.index(mark) if type(mark) is int else None
            return int(self.items.index(mark, least if mark in self.items[least:] else 0))
        except (UnreadableError, ValueError):
            return None


def mark_of(value: Any) -> Any:
    """What stands for an item: a number or a text itself, and else its identity."""
    try:
        is_large = type(value) in (list, set) or (type(value) is tuple and len(value) > 9)
        return (id(value),) if is_large else plain(value)
    except UnreadableError:
        return (id(value),)


def walk_of(over: Node, target: Node, scope: Scope) -> Walk:
    """The walk of `for target in over`."""
    name = called(over)
    try:
        if name in _OF_CALLS:
            return _OF_CALLS[name](over, target, scope)
        if name in _WRAPPERS and over.args:
            inner = walk_of(over.args[0], target, scope)
            inner.length = inner.length or _stated(over, "total", scope)
            return inner
        if isinstance(over, (_ast.List, _ast.Tuple)):
            return _of_a_display(over.elts, target, scope)
        return _of_a_value(_within_bars(value_of(over, scope)), over, target)
    except (UnreadableError, IndexError, TypeError, ValueError):
        return Walk()


def chosen_turns(found: Walk, body: list[Node], scope: Scope) -> list[int] | None:
    """The turns that do anything, if the loop's body begins by leaving some out."""
    first = body[0]
    is_listed = found.items is not None and len(found.items) <= MOST_ITEMS
    if not (is_listed and isinstance(first, _ast.If) and isinstance(found.variable, _ast.Name)):
        return None
    skips = isinstance(first.body[-1], _ast.Continue)
    if first.orelse or not (skips or len(body) == 1):
        return None
    truths = [truth_of(first.test, scope.having(found.variable.id, item)) for item in found.items]
    return None if None in truths else [turn for turn, truth in enumerate(truths) if truth != skips]


def _within_bars(value: Any) -> Any:
    while package_of(value) == "tqdm":
        value = attribute(value, "iterable")
    return value


def _stated(call: Node, keyword: str, scope: Scope) -> int | None:
    found = (number_of(given.value, scope) for given in call.keywords if given.arg == keyword)
    return int(next(found, None) or 0) or None


def _first_of(target: Node) -> Node:
    return target.elts[0] if isinstance(target, _ast.Tuple) else None


def _of_a_value(value: Any, over: Node, target: Node) -> Walk:
    found = Walk(length_of(value), target)
    if type(value) is range:
        found.items = value
        found.is_of_numbers = True
    elif loaders.length_of(value):
        found.loader = over
    elif found.length and found.length <= MOST_ITEMS and not isinstance(target, _ast.Tuple):
        kinds = [kind for kind in (list, tuple, dict) if is_a(value, kind)]
        found.items = [*map(mark_of, kinds[0].__iter__(value))] if kinds else None
    return found


def _of_a_display(items: list[Node], target: Node, scope: Scope) -> Walk:
    """Of `[("small", Small()), ("wide", Wide())]`, the first of each pair tells the turn."""
    if any(isinstance(item, _ast.Starred) for item in items):
        return Walk()
    if _first_of(target) and all(map(_first_of, items)):
        return _of_a_display([*map(_first_of, items)], _first_of(target), scope)
    found = Walk(len(items), target)
    try:
        found.items = [mark_of(value_of(item, scope)) for item in items]
    except UnreadableError:
        found.items = None
    return found


def _of_a_range(over: Node, target: Node, scope: Scope) -> Walk:
    """One that starts at a variable has been resumed. It counts from 1 if its end is `n + 1`."""
    items = range(*(plain(value_of(argument, scope)) for argument in over.args))
    found = _of_a_value(items, over, target)
    if len(over.args) == 2 and not isinstance(over.args[0], _ast.Constant):
        end = over.args[1]
        is_from_one = isinstance(end, _ast.BinOp) and getattr(end.right, "value", None) == 1
        found.before = max(items.start - is_from_one, 0)
    return found


def _of_an_enumeration(over: Node, target: Node, scope: Scope) -> Walk:
    if not isinstance(target, _ast.Tuple):
        return Walk()
    found = walk_of(over.args[0], target.elts[1], scope)
    if type(found.items) is not range and found.loader is None:
        given = [*over.args[1:], *(keyword.value for keyword in over.keywords)]
        start = plain(value_of(given[0], scope)) if given else 0
        found.variable = target.elts[0]
        found.items = range(start, start + (found.length or 2**62))
    return found


def _of_a_zip(over: Node, target: Node, scope: Scope) -> Walk:
    targets = getattr(target, "elts", [None] * len(over.args))
    walks = [walk_of(*pair, scope) for pair in zip(over.args, targets)]
    found = max(walks, key=lambda one: one.items is not None or one.loader is not None)
    found.length = min((one.length for one in walks if one.length), default=None)
    return found


def _of_a_product(over: Node, target: Node, scope: Scope) -> Walk:
    length = 0 if over.keywords else 1
    for argument in over.args:
        length *= walk_of(argument, None, scope).length or 0
    return Walk(length or None)


def _of_a_dict(over: Node, target: Node, scope: Scope) -> Walk:
    owner = over.func.value
    keys = _first_of(target) if called(over) == "items" else target
    found = walk_of(owner, keys, scope)
    if isinstance(owner, _ast.Dict) and None not in owner.keys:
        found = _of_a_display(owner.keys, keys, scope)
    return Walk(found.length) if called(over) == "values" else found


def _of_a_splitter(over: Node, target: Node, scope: Scope) -> Walk:
    splitter = over.func.value
    if "KFold" in (called(splitter) or "") and "Repeated" not in (called(splitter) or ""):
        given = splitter.args and number_of(splitter.args[0], scope)
        return Walk(int(given or _stated(splitter, "n_splits", scope) or 5))
    return Walk(int(plain(attribute(value_of(splitter, scope), "n_splits"))))


def names_in(target: Node) -> list[Node]:
    return [node for node in walk([target]) if isinstance(node, _ast.Name)]


_OF_CALLS = {
    "range": _of_a_range,
    "trange": _of_a_range,
    "enumerate": _of_an_enumeration,
    "zip": _of_a_zip,
    "product": _of_a_product,
    "items": _of_a_dict,
    "keys": _of_a_dict,
    "values": _of_a_dict,
    "split": _of_a_splitter,
}
