"""A comprehension that may run trainings, as the `for` statements that it stands for."""

from __future__ import annotations

import _ast
import builtins
import sys

from .syntax import called, walk, words_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .syntax import Node

_OF_FRAMES: dict[str, type] = {
    "<listcomp>": _ast.ListComp,
    "<setcomp>": _ast.SetComp,
    "<dictcomp>": _ast.DictComp,
    "<genexpr>": _ast.GeneratorExp,
}
_INLINED = (_ast.ListComp, _ast.SetComp, _ast.DictComp) if sys.version_info >= (3, 12) else ()
_SUMMARIES = {"array", "asarray", "mean", "stack", "concat", "DataFrame", "sum", "max", "min"}
_OF_WORK = {"train", "fit", "run"}

_loops: dict[int, list[Node]] = {}


def loops_at(statement: Node, number: int, own_frame: str | None) -> list[Node]:
    """The loops of the comprehension that runs on a line, the outermost first.

    `own_frame` is the name of the frame, if that is not the statement's.
    """
    if own_frame is None:
        found = [_result_of(statement)]
        kinds: tuple[type, ...] = _INLINED
    else:
        found = [*walk([statement])] if own_frame in _OF_FRAMES and statement else []
        kinds = (*filter(None, [_OF_FRAMES.get(own_frame)]),)
    found = [one for one in found if type(one) in kinds and one.lineno <= number <= one.end_lineno]
    if len(found) != 1 or not any(map(_may_train, walk([_item_of(found[0])]))):
        return []
    if id(found[0]) not in _loops:
        _loops[id(found[0])] = _as_statements(found[0])
    return _loops[id(found[0])]


def _result_of(statement: Node) -> Node:
    """What a statement works out. In any other call, the training might be that call's own."""
    value = getattr(statement, "value", None)
    while value and called(value) in _SUMMARIES and value.args:
        value = value.args[0]
    return value


def _item_of(comprehension: Node) -> Node:
    return getattr(comprehension, "elt", None) or comprehension.value


def _may_train(node: Node) -> bool:
    """Whether it calls a function of the script's, or a method that is named for work."""
    name = called(node)
    if name and isinstance(node.func, _ast.Name):
        return name not in vars(builtins)
    return bool(_OF_WORK & {*words_of(name or "")})


def _as_statements(comprehension: Node) -> list[Node]:
    loops: list[Node] = []
    inner: Node = _ast.Expr(_item_of(comprehension))
    for clause in reversed(comprehension.generators):
        for test in reversed(clause.ifs):
            inner = _ast.If(test, [inner], [])
        inner = _ast.For(clause.target, clause.iter, [inner], [], lineno=comprehension.lineno)
        loops.insert(0, inner)
    loops[0].iter.is_handed_in = True
    return loops
