"""The ways out of a loop. Each guard compares a counter with a bound: a step cap, or a patience."""

from __future__ import annotations

import _ast

from .bodies import Body, atoms, has_a_stride, ordered
from .syntax import called, path_of, walk, words_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .bodies import Assignment, Condition, Conditions
    from .syntax import Node

DEEPEST_FLAG = 3
_STEP_WORDS = {"step", "steps", "iter", "iters", "iteration", "timestep", "timesteps", "updates"}
_OF_A_FAULT = {"isnan", "isfinite", "isinf", "debug", "dry"}


class Bound:
    """A counter, and the `limit` at which it ends the loop."""

    def __init__(self, counter: Node, limit: Node, is_strict: bool) -> None:
        self.counter = counter
        self.limit = limit
        self.is_strict = is_strict  # the counter has to pass the limit
        self.switches: Conditions = ()  # all else that must hold


class Patience(Bound):
    """A bound on the checks, or on the span of turns or steps, since the best value."""

    is_a_span = False
    is_in_steps = False  # of an inner loop
    is_each_turn = True
    value: Node = None
    best: Node = None
    min_delta: Node = None
    mode: str | None = None
    parameters: Node = None  # of the stopper's function that compares it

    def learn_gain(self, gain: Assignment, body: Body) -> None:
        """Reads the comparison under which the counter is set back."""
        self.is_each_turn = not (has_a_stride(gain.conditions) or gain.depth)
        for condition in reversed([*expanded(gain.conditions, body)]):
            sides = ordered(*condition)
            if sides and self._learn_sides(sides[0], sides[1], body):
                return

    def _learn_sides(self, greater: Node, lesser: Node, body: Body) -> bool:
        for best, value, mode in (greater, lesser, "min"), (lesser, greater, "max"):
            best, best_delta = _without_delta(best)
            value, value_delta = _without_delta(value)
            kept = [one.value for one in body.given_to(best) if one.conditions]
            if any(_is_same(one, value) for one in kept):
                sources = [value, *(one.value for one in body.given_to(value))]
                signs = {isinstance(source, _ast.UnaryOp) for source in sources[-2:] if source}
                self.best, self.value, self.min_delta = best, value, best_delta or value_delta
                self.mode = None if True in signs else mode
                return True
        return False


class Exits:
    """What can be told of a loop's exits from its source alone."""

    def __init__(self, loop: Node, body: Body) -> None:
        self.caps: list[Bound] = []
        self.patiences: list[Patience] = []
        self.stoppers: list[tuple[Node, Conditions]] = []  # objects that may hold a patience
        self.others: list[Conditions] = []  # exits that are not understood
        self._body = body
        self._turn = getattr(loop, "target", None)
        if isinstance(loop, _ast.While):
            for test, holds in _alternatives(loop.test):
                self._read(((test, not holds),), is_header=True)
        for conditions in body.exits:
            self._read(conditions)
        for conditions in body.inner_breaks:
            bounds = (self._bound(*condition, False) for condition in conditions)
            self.caps += [
                cap for cap in bounds if type(cap) is Bound and body.increases(cap.counter)
            ]

    def _read(self, conditions: Conditions, is_header: bool = False) -> None:
        is_known = _OF_A_FAULT & words_in(test for test, _ in conditions)
        is_understood = bool(is_known) or (
            is_header and isinstance(conditions[0][0], _ast.Constant)
        )
        for test, holds in expanded(conditions, self._body):
            bound = self._bound(test, holds, is_header)
            if bound:
                bound.switches = conditions
                (self.patiences if isinstance(bound, Patience) else self.caps).append(bound)  # type: ignore[arg-type]
                is_understood = True
            elif isinstance(test, (_ast.Attribute, _ast.Call)):
                self.stoppers += [(owner, conditions) for owner in _owners(test)]
        if not is_understood:
            self.others.append(conditions)

    def _bound(self, test: Node, holds: bool, is_header: bool) -> Bound | None:
        sides = ordered(test, holds)
        if sides is None:
            return None
        patience = patience_in(*sides, self._body)
        if patience:
            return patience
        counter, limit, is_strict = sides
        body = self._body
        if not path_of(counter) or body.resets(counter) or body.given_to(limit):
            return None
        counts = body.increases(counter) or _STEP_WORDS & words_in([counter])
        is_the_turn = self._turn is not None and path_of(counter) == path_of(self._turn)
        is_a_stride = isinstance(limit, _ast.Constant) and not is_header and limit.value in (0, 1)
        is_a_cap = (counts or is_header or is_the_turn) and not is_a_stride
        return Bound(counter, limit, is_strict) if is_a_cap else None


def patience_in(greater: Node, lesser: Node, is_strict: bool, body: Body) -> Patience | None:
    """The patience, if the comparison is of a counter that is set back, or of a span."""
    if body.increases(greater) and any(one.conditions for one in body.resets(greater)):
        patience = Patience(greater, lesser, is_strict)
        patience.learn_gain([one for one in body.resets(greater) if one.conditions][-1], body)
        return patience
    if isinstance(greater, _ast.BinOp) and isinstance(greater.op, _ast.Sub):
        counter, since, limit = greater.left, greater.right, lesser
    elif isinstance(lesser, _ast.BinOp) and isinstance(lesser.op, _ast.Add):
        counter, since, limit = greater, lesser.left, lesser.right
    else:
        return None
    gains = [one for one in body.given_to(since) if _is_same(one.value, counter) and one.conditions]
    if not gains:
        return None
    patience = Patience(counter, limit, is_strict)
    patience.is_a_span = True
    patience.is_in_steps = any(one.depth for one in body.increases(counter))
    patience.learn_gain(gains[-1], body)
    return patience


def expanded(conditions: Conditions, body: Body, depth: int = DEEPEST_FLAG) -> Iterator[Condition]:
    """The conditions, each alternative within them, and those under which their flags are set."""
    for test, holds in conditions:
        yield test, holds
        if isinstance(test, _ast.BoolOp):
            for operand in test.values:
                yield from expanded((*atoms(operand, holds),), body, depth)
        for assignment in body.given_to(test) if depth else ():
            value = assignment.value
            if not isinstance(value, _ast.Constant):
                yield from expanded((*atoms(value, holds),), body, depth - 1)
            elif bool(value.value) == holds:
                yield from expanded(assignment.conditions, body, depth - 1)


def _alternatives(test: Node) -> Iterator[Condition]:
    """Each condition of a `while`, also where it is as `cap is None or step < cap`."""
    for operand, holds in atoms(test, True):
        is_a_choice = isinstance(operand, _ast.BoolOp)
        yield from atoms(operand.values[-1], holds) if is_a_choice else [(operand, holds)]


def _owners(test: Node) -> list[Node]:
    """The objects that a guard asks: `stopper` in `stopper.is_over` and `stopper(loss)`."""
    asked = test.func if called(test) is not None else test
    return [asked, asked.value] if isinstance(asked, _ast.Attribute) else [asked]


def _without_delta(node: Node) -> tuple[Node, Node]:
    if isinstance(node, _ast.BinOp) and isinstance(node.op, (_ast.Add, _ast.Sub)):
        return node.left, node.right
    return node, None


def _is_same(kept: Node, value: Node) -> bool:
    """Whether what is kept is that value, perhaps as `float(value)` or `value + 1`."""
    if isinstance(value, _ast.UnaryOp):
        value = value.operand
    return path_of(value) is not None and path_of(value) in map(path_of, walk([kept]))
