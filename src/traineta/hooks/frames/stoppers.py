"""Stoppers: the objects and closures that count a patience for a loop."""

from __future__ import annotations

import _ast

from .bodies import Body, ordered
from .exits import patience_in
from .syntax import FUNCTIONS, path_of, statements_around, tree_of, walk
from .variables import Scope, classes_of, members_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from types import CodeType
    from typing import Any

    from .bodies import Condition, Conditions
    from .exits import Patience
    from .syntax import Node

_FUNCTION = type(lambda: None)

_patiences: dict[tuple[str, int], Patience | None] = {}  # by the file and line of a function


def patience_of(stopper: Any) -> Patience | None:
    """The patience that a stopper counts, in terms of its `scope_of`."""
    for code in _codes_of(stopper):
        key = code.co_filename, code.co_firstlineno
        if key not in _patiences:
            _patiences[key] = _read(code, is_a_closure=type(stopper) is _FUNCTION)
        if _patiences[key]:
            return _patiences[key]
    return None


def scope_of(stopper: Any) -> Scope:
    """What a stopper keeps from one call to the next."""
    if type(stopper) is not _FUNCTION:
        return Scope({"self": stopper})
    names = {}
    for name, cell in zip(stopper.__code__.co_freevars, stopper.__closure__ or ()):
        try:
            names[name] = cell.cell_contents
        except ValueError:  # it has no value yet
            continue
    return Scope(names)


def passed_switches(patience: Patience, guard: Node) -> Iterator[Condition]:
    """The switches that are a stopper's parameters, as a loop's guard passes them."""
    if not isinstance(guard, _ast.Call):
        return
    names = [one.arg for one in patience.parameters.args if one.arg != "self"]
    passed = dict(zip(names[::-1], patience.parameters.defaults[::-1]))
    passed |= zip(names, guard.args)
    passed |= {keyword.arg: keyword.value for keyword in guard.keywords}
    for flag, holds in patience.switches:
        if path_of(flag) in passed:
            yield passed[path_of(flag)], holds


def _codes_of(stopper: Any) -> Iterator[CodeType]:
    """That of a closure, or of one method in each of an object's classes."""
    if type(stopper) is _FUNCTION and stopper.__closure__:
        yield stopper.__code__
    for kind in classes_of(stopper):
        methods = [one for one in members_of(kind).values() if type(one) is _FUNCTION]
        if methods:
            yield methods[0].__code__


def _read(code: CodeType, is_a_closure: bool) -> Patience | None:
    tree = tree_of(code.co_filename)
    around = statements_around(tree, code.co_firstlineno) if tree else []
    if is_a_closure:
        functions = [node for node in around if isinstance(node, FUNCTIONS)]
        return _counted_in(functions[-1:], code.co_freevars)
    classes = [node for node in around if isinstance(node, _ast.ClassDef)]
    members = classes[-1].body if classes else []
    methods = [node for node in members if isinstance(node, FUNCTIONS) and node.name != "__init__"]
    return _counted_in(methods, ("self",))


def _counted_in(functions: list[Node], keepers: tuple[str, ...]) -> Patience | None:
    """The patience whose counter is one of those variables, or is held by one."""
    body = Body([statement for function in functions for statement in function.body])
    patiences = (
        patience
        for function in functions
        for patience in _patiences_in(function, body)
        if (path_of(patience.counter) or "").partition(".")[0] in keepers
    )
    # A literal limit beside a setting is one for a message, or for a lower learning rate.
    return min(patiences, key=lambda one: isinstance(one.limit, _ast.Constant), default=None)


def _patiences_in(function: Node, body: Body) -> Iterator[Patience]:
    for test in walk(function.body):
        for holds in True, False:
            sides = ordered(test, holds)
            patience = patience_in(*sides, body) if sides else None
            if patience:
                patience.switches = _flags_beside((test, holds), body)
                patience.parameters = function.args
                yield patience


def _flags_beside(comparison: Condition, body: Body) -> Conditions:
    """The settings without which nothing follows from a comparison."""
    assigned = (one.conditions for given in body.assignments.values() for one in given)
    guards = [guard for guard in (*body.exits, *assigned) if comparison in guard]
    shared = (one for guard in guards[:1] for one in guard if all(one in it for it in guards))
    return tuple(one for one in shared if path_of(one[0]) and not body.given_to(one[0]))
