"""The value of a simple expression: names, attributes, constant keys, arithmetic and `len`."""

from __future__ import annotations

import _ast
import _operator

from . import loaders
from .syntax import called
from .variables import Scope, UnreadableError, attribute, entry, is_a, number, package_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .syntax import Node

_ARITHMETIC = {
    _ast.Add: _operator.add,
    _ast.Sub: _operator.sub,
    _ast.Mult: _operator.mul,
    _ast.Div: _operator.truediv,
    _ast.FloorDiv: _operator.floordiv,
    _ast.Mod: _operator.mod,
}
_COMPARISONS: dict[type, Any] = {
    _ast.Eq: _operator.eq,
    _ast.NotEq: _operator.ne,
    _ast.Lt: _operator.lt,
    _ast.LtE: _operator.le,
    _ast.Gt: _operator.gt,
    _ast.GtE: _operator.ge,
    _ast.Is: _operator.is_,
    _ast.IsNot: _operator.is_not,
    _ast.In: lambda item, items: item in items,
    _ast.NotIn: lambda item, items: item not in items,
}
_SIGNS: dict[type, Any] = {_ast.Not: _operator.not_, _ast.USub: _operator.neg}
_OF_NUMBERS: dict[str | None, Any] = {
    "int": int,
    "float": float,
    "min": min,
    "max": max,
    "round": round,
    "range": range,
    "ceil": lambda amount: int(-(-amount // 1)),
}
_CONTAINERS = (list, tuple, dict, set, range, str)


def value_of(node: Node, scope: Scope) -> Any:
    """Raises UnreadableError for all that is not so simple."""
    read = _READERS.get(type(node))
    if read is None:
        raise UnreadableError
    try:
        return read(node, scope)
    except (ArithmeticError, TypeError, ValueError, LookupError):
        raise UnreadableError from None


def number_of(node: Node, scope: Scope) -> float | None:
    """The value, if it is a number that can be read."""
    try:
        return number(value_of(node, scope))
    except UnreadableError:
        return None


def truth_of(node: Node, scope: Scope) -> bool | None:
    """Whether a condition holds, if that can be read."""
    try:
        return bool(plain(value_of(node, scope)))
    except UnreadableError:
        return None


def plain(value: Any) -> Any:
    """A value that can be compared and tested with no method of the script's."""
    if value is None or type(value) in (str, range):
        return value
    if type(value) in (list, tuple, set):
        return [plain(item) for item in value]
    return number(value)


def length_of(value: Any) -> int:
    for kind in _CONTAINERS:
        if is_a(value, kind):
            return kind.__len__(value)
    if package_of(value) == "numpy" and type(value).__name__ == "ndarray":
        return len(value)
    length = loaders.length_of(value)
    if length is None:
        raise UnreadableError
    return length


def _of_a_call(node: Node, scope: Scope) -> Any:
    name = called(node)
    arguments = [value_of(argument, scope) for argument in node.args]
    if name == "len":
        return length_of(arguments[0])
    if name in _OF_NUMBERS and not node.keywords:
        return _OF_NUMBERS[name](*map(plain, arguments))
    if name == "getattr":
        return attribute(arguments[0], plain(arguments[1]))
    if name == "get" and isinstance(node.func, _ast.Attribute):
        owner = value_of(node.func.value, scope)
        if is_a(owner, dict) and not dict.__contains__(owner, plain(arguments[0])):
            return [*arguments, None][1]
        return entry(owner, plain(arguments[0]))
    raise UnreadableError


def _of_a_comparison(node: Node, scope: Scope) -> bool:
    (operator,) = node.ops
    left = value_of(node.left, scope)
    right = value_of(node.comparators[0], scope)
    if not isinstance(operator, (_ast.Is, _ast.IsNot)):
        left, right = plain(left), plain(right)
    return bool(_COMPARISONS[type(operator)](left, right))


def _of_alternatives(node: Node, scope: Scope) -> Any:
    for operand in node.values:
        value = value_of(operand, scope)
        if bool(plain(value)) == isinstance(node.op, _ast.Or):
            break
    return value


def _of_a_sign(node: Node, scope: Scope) -> Any:
    operand = plain(value_of(node.operand, scope))
    return _SIGNS[type(node.op)](operand)


def _of_arithmetic(node: Node, scope: Scope) -> Any:
    left = number(value_of(node.left, scope))
    return _ARITHMETIC[type(node.op)](left, number(value_of(node.right, scope)))


def _of_a_choice(node: Node, scope: Scope) -> Any:
    return value_of(node.body if plain(value_of(node.test, scope)) else node.orelse, scope)


def _of_items(node: Node, scope: Scope) -> list[Any]:
    return [value_of(item, scope) for item in node.elts]


def _of_a_key(node: Node, scope: Scope) -> Any:
    owner = value_of(node.value, scope)
    key = node.slice
    if isinstance(key, _ast.Slice) and type(owner) in (list, tuple, range):
        bounds = (key.lower, key.upper, key.step)
        return owner[slice(*(bound and plain(value_of(bound, scope)) for bound in bounds))]
    return entry(owner, plain(value_of(key, scope)))


_READERS: dict[type, Any] = {
    _ast.Constant: lambda node, scope: node.value,
    _ast.Name: lambda node, scope: scope.value_of(node.id),
    _ast.Attribute: lambda node, scope: attribute(value_of(node.value, scope), node.attr),
    _ast.Subscript: _of_a_key,
    _ast.Call: _of_a_call,
    _ast.Compare: _of_a_comparison,
    _ast.BoolOp: _of_alternatives,
    _ast.UnaryOp: _of_a_sign,
    _ast.BinOp: _of_arithmetic,
    _ast.IfExp: _of_a_choice,
    _ast.List: _of_items,
    _ast.Tuple: _of_items,
    _ast.Set: _of_items,
}
