"""What a `for` loop walks over: how many turns it has, and which of them is under way."""

from __future__ import annotations

import _ast

from . import loaders
from .expressions import length_of, number_of, plain, value_of
from .syntax import called, walk, words_in, words_of
from .variables import Scope, UnreadableError, attribute, is_a, package_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .syntax import Node

MOST_ITEMS = 1000
_WRAPPERS = ("tqdm", "tqdm_notebook", "track", "progress_bar", "list", "tuple", "iter")
_COUNTS_OF_FOLDS = {"folds", "fold", "nfolds", "nfold", "kfold", "kfolds", "splits", "k"}
_OF_A_PLACE = {"id", "idx", "index", "i", "size", "seed"}
_ITERATORS: tuple[type, ...] = (type(iter([])), type(iter(())), type(iter(range(0))))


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
    try:
        return _of_a_comprehension(over, target, scope) or _of_an_expression(over, target, scope)
    except (UnreadableError, AttributeError, IndexError, TypeError, ValueError):
        return Walk()


def _of_an_expression(over: Node, target: Node, scope: Scope) -> Walk:
    name = called(over)
    if name in _OF_CALLS:
        return _OF_CALLS[name](over, target, scope)
    if name in _WRAPPERS and over.args:
        inner = walk_of(over.args[0], target, scope)
        inner.length = inner.length or _stated(over, "total", scope)
        return inner
    if name and _COUNTS_OF_FOLDS & words_in([over.func]):
        return _of_a_maker_of_folds(over, scope)
    if isinstance(over, (_ast.List, _ast.Tuple)):
        return _of_a_display(over.elts, target, scope)
    return _of_a_value(_within_bars(value_of(over, scope)), over, target)


def _of_a_comprehension(over: Node, target: Node, scope: Scope) -> Walk | None:
    """One that has its own frame cannot see the names in its header, but is handed the iterator."""
    if not (getattr(over, "is_handed_in", False) and ".0" in scope.names):
        return None
    iterator = scope.names[".0"]
    if type(iterator) not in _ITERATORS:
        return None
    _, (items,), index = iterator.__reduce__()
    return None if index is None else _of_a_value(items, over, target)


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
        if package_of(value) == "numpy" and value.ndim == 1 and value.dtype.kind in "iuf":
            found.items = value.tolist()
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
    if len(over.args) != 2 or isinstance(over.args[0], _ast.Constant):
        return _of_a_value(items, over, target)
    if number_of(target, scope) == items.start - 1:  # the body has moved `last` in `last + 1`
        items = range(items.start - 1, items.stop)
    found = _of_a_value(items, over, target)
    end = over.args[1]
    is_from_one = isinstance(end, _ast.BinOp) and getattr(end.right, "value", None) == 1
    found.before = max(items.start - is_from_one, 0)
    return found


def _of_an_arange(over: Node, target: Node, scope: Scope) -> Walk:
    bounds = [plain(value_of(argument, scope)) for argument in over.args]
    if all(type(bound) is int for bound in bounds):
        return _of_a_range(over, target, scope)
    start, stop, step = bounds
    return Walk(int(-((start - stop) / (step or 1) // 1)))


def _of_a_space(over: Node, target: Node, scope: Scope) -> Walk:
    """Of NumPy's `linspace` and its like."""
    if len(over.args) > 2:
        return Walk(plain(value_of(over.args[2], scope)).__index__())
    return Walk(_stated(over, "num", scope))


def _of_a_reversal(over: Node, target: Node, scope: Scope) -> Walk:
    found = walk_of(over.args[0], target, scope)
    found.items = found.items and found.items[::-1]
    found.before = 0
    return found


def _of_a_sorting(over: Node, target: Node, scope: Scope) -> Walk:
    inner = walk_of(over.args[0], target, scope)
    found = Walk(inner.length, target)
    is_plain = type(inner.items) is list and tuple not in map(type, inner.items)
    if is_plain and inner.variable is target and not over.keywords:
        found.items = sorted(inner.items)
    return found


def _of_a_slice(over: Node, target: Node, scope: Scope) -> Walk:
    """Of `islice(batches, n)`. Batches of unknown length are taken to suffice."""
    batches, most = over.args
    found = walk_of(batches, target, scope)
    lengths = (found.length, plain(value_of(most, scope)))
    found.length = min(filter(None, lengths), default=None)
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
    if isinstance(over.args[0], _ast.Starred) and called(over.args[0].value):
        return _of_a_maker_of_folds(over.args[0].value, scope)  # which gives a list for each role
    targets = getattr(target, "elts", [None] * len(over.args))
    walks = [walk_of(*pair, scope) for pair in zip(over.args, targets)]
    found = max(walks, key=lambda one: one.items is not None or one.loader is not None)
    found.length = min((one.length for one in walks if one.length), default=None)
    return found


def _of_a_product(over: Node, target: Node, scope: Scope) -> Walk:
    length = 1
    for argument in over.args:
        if isinstance(argument, _ast.Starred):
            length *= _points_of(_axes_in(argument.value, scope))
        else:
            length *= walk_of(argument, None, scope).length or 0
    repeats = _stated(over, "repeat", scope) if over.keywords else 1
    return Walk(length**repeats or None) if repeats else Walk()


def _of_a_grid(over: Node, target: Node, scope: Scope) -> Walk:
    """Of scikit-learn's `ParameterGrid`, which takes one grid or a list of them."""
    given = value_of(over.args[0], scope)
    grids = given if type(given) is list else [given]
    return Walk(sum(_points_of(dict.values(grid)) for grid in grids))


def _axes_in(node: Node, scope: Scope) -> Any:
    """The lists in `*grid.values()` or `*axes`."""
    if called(node) == "values":
        return dict.values(value_of(node.func.value, scope))
    axes = value_of(node, scope)
    if type(axes) not in (list, tuple, type({}.values())):
        raise UnreadableError
    return axes


def _points_of(axes: Any) -> int:
    points = 1
    for axis in axes:
        points *= length_of(axis)
    return points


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


def _of_a_maker_of_folds(over: Node, scope: Scope) -> Walk:
    """Of a script's own `make_folds(rows, n_folds)`, if just one argument is such a count."""
    named = [(words_in([given]), given) for given in over.args]
    named += [({*words_of(given.arg or "")}, given.value) for given in over.keywords]
    counts = [
        number_of(given, scope)
        for words, given in named
        if _COUNTS_OF_FOLDS & words and words != {"fold"} and not _OF_A_PLACE & words
    ]
    (count,) = (int(count) for count in counts if count and count > 1)
    return Walk(count)


def names_in(target: Node) -> list[Node]:
    return [node for node in walk([target]) if isinstance(node, _ast.Name)]


_OF_CALLS = {
    "range": _of_a_range,
    "trange": _of_a_range,
    "arange": _of_an_arange,
    "linspace": _of_a_space,
    "logspace": _of_a_space,
    "geomspace": _of_a_space,
    "reversed": _of_a_reversal,
    "sorted": _of_a_sorting,
    "islice": _of_a_slice,
    "ParameterGrid": _of_a_grid,
    "enumerate": _of_an_enumeration,
    "zip": _of_a_zip,
    "product": _of_a_product,
    "items": _of_a_dict,
    "keys": _of_a_dict,
    "values": _of_a_dict,
    "split": _of_a_splitter,
}
