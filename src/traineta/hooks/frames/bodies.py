"""What a block of statements assigns and how it can be left, each with the conditions around it."""

from __future__ import annotations

import _ast

from .syntax import LOOPS, SCOPES, called, children, path_of, walk

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .syntax import Node

    Condition = tuple[Node, bool]  # a test, and whether it holds
    Conditions = tuple[Condition, ...]

_EXITS = ("exit", "_exit", "quit")


class Assignment:
    """A value that is given to a variable. An increase has the variable itself in its value."""

    def __init__(self, value: Node, conditions: Conditions, is_increase: bool, depth: int) -> None:
        self.value = value
        self.conditions = conditions
        self.is_increase = is_increase
        self.depth = depth  # in loops within the block


class Body:
    """The statements of a loop, or of all methods of a class."""

    def __init__(self, statements: list[Node]) -> None:
        self.assignments: dict[str | None, list[Assignment]] = {}
        self.exits: list[Conditions] = []
        self.inner_breaks: list[Conditions] = []
        for statement in statements:
            self._read(statement, (), 0)

    def given_to(self, node: Node) -> list[Assignment]:
        path = path_of(node)
        return self.assignments.get(path, []) if path else []

    def increases(self, node: Node) -> list[Assignment]:
        return [assignment for assignment in self.given_to(node) if assignment.is_increase]

    def resets(self, node: Node) -> list[Assignment]:
        """The assignments that set a counter back."""
        given = self.given_to(node)
        return [
            one for one in given if getattr(one.value, "value", None) == 0 and not one.is_increase
        ]

    def _read(self, node: Node, conditions: Conditions, depth: int) -> None:
        if isinstance(node, _ast.If):
            for named in walk([node.test]):
                if isinstance(named, _ast.NamedExpr):
                    self._assign(named.target, named.value, conditions, depth)
            for block, holds in (node.body, True), (node.orelse, False):
                for statement in block:
                    self._read(statement, (*conditions, *atoms(node.test, holds)), depth)
        elif isinstance(node, _ast.Assign):
            for target in node.targets:
                self._assign(target, node.value, conditions, depth)
        elif isinstance(node, _ast.AugAssign):
            assignment = Assignment(node.value, conditions, isinstance(node.op, _ast.Add), depth)
            self.assignments.setdefault(path_of(node.target), []).append(assignment)
        elif isinstance(node, _ast.Break):
            (self.inner_breaks if depth else self.exits).append(conditions)
        elif isinstance(node, (_ast.Return, _ast.Raise)) or called(node) in _EXITS:
            self.exits.append(conditions)
        elif not isinstance(node, (*SCOPES, _ast.ExceptHandler)):
            if isinstance(node, _ast.For):
                self._assign(node.target, node.iter, conditions, depth + 1)
            for child in children(node):
                self._read(child, conditions, depth + isinstance(node, LOOPS))

    def _assign(self, target: Node, value: Node, conditions: Conditions, depth: int) -> None:
        if isinstance(value, _ast.IfExp):
            self._assign(target, value.body, (*conditions, *atoms(value.test, True)), depth)
            self._assign(target, value.orelse, (*conditions, *atoms(value.test, False)), depth)
        elif isinstance(target, _ast.Tuple):
            values = value.elts if isinstance(value, _ast.Tuple) else [value] * len(target.elts)
            for pair in zip(target.elts, values):
                self._assign(*pair, conditions, depth)
        elif path_of(target) and path_of(value) != path_of(target):
            is_sum = isinstance(value, _ast.BinOp) and isinstance(value.op, _ast.Add)
            is_increase = is_sum and path_of(value.left) == path_of(target)
            assignment = Assignment(value, conditions, is_increase, depth)
            self.assignments.setdefault(path_of(target), []).append(assignment)


def atoms(test: Node, holds: bool) -> Iterator[Condition]:
    """The conditions that all hold where a test does, or where it does not."""
    if isinstance(test, _ast.UnaryOp) and isinstance(test.op, _ast.Not):
        yield from atoms(test.operand, not holds)
    elif isinstance(test, _ast.BoolOp) and isinstance(test.op, _ast.And) == holds:
        for operand in test.values:
            yield from atoms(operand, holds)
    else:
        yield test, holds


def has_a_stride(conditions: Conditions) -> bool:
    """Whether they hold only now and then, as `step % 100 == 0` does."""
    return any(isinstance(node, _ast.Mod) for node in walk(test for test, _ in conditions))


def ordered(test: Node, holds: bool) -> tuple[Node, Node, bool] | None:
    """A comparison as its greater side, its lesser side, and whether they may not be equal."""
    if not (isinstance(test, _ast.Compare) and len(test.ops) == 1):
        return None
    left, right, operator = test.left, test.comparators[0], type(test.ops[0])
    left = left.target if isinstance(left, _ast.NamedExpr) else left
    if operator in (_ast.Eq, _ast.NotEq):
        return (left, right, False) if holds == (operator is _ast.Eq) else None
    if operator not in (_ast.Gt, _ast.GtE, _ast.Lt, _ast.LtE):
        return None
    is_strict = (operator in (_ast.Gt, _ast.Lt)) == holds
    is_left_greater = (operator in (_ast.Gt, _ast.GtE)) == holds
    return (left, right, is_strict) if is_left_greater else (right, left, is_strict)
