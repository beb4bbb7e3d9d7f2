"""The turns of a loop that do any work, where its body skips some or leaves before the last."""

from __future__ import annotations

import _ast

from .expressions import truth_of
from .syntax import called, path_of, walk
from .walks import MOST_ITEMS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .sites import Site
    from .syntax import Node
    from .variables import Scope
    from .walks import Walk

_REMARKS = (None, "print", "info", "debug", "warning", "format")  # calls that do no work


def chosen_turns(found: Walk, site: Site, scope: Scope) -> list[int] | None:
    """The turns that do anything; None where the loop is not known to leave any out."""
    chosen = _not_skipped(found, site.loop.body, scope)
    if not (site.is_of_parts and found.length and found.length <= MOST_ITEMS):
        return chosen
    turns = list(range(found.length)) if chosen is None else chosen
    body = site.loop.body
    for place, statement in enumerate(body):
        if chosen is None and _ends_in(statement, _ast.Continue):
            break  # which turns come as far as an exit is not known
        last = _first_to_leave(turns, statement, found, site, scope)
        if last is not None:
            return turns[: last + _does_work(body[: place + 1])] or None
    return chosen


def _not_skipped(found: Walk, body: list[Node], scope: Scope) -> list[int] | None:
    """The turns that pass the test with which the loop's body begins, if it has one."""
    while len(body) > 1 and isinstance(body[0], _ast.Expr) and not _does_work(body[:1]):
        body = body[1:]
    first = body[0]
    if not (_is_listed(found) and isinstance(first, _ast.If)):
        return None
    skips = _ends_in(first, _ast.Continue)
    if first.orelse or not (skips or len(body) == 1):
        return None
    truths = [truth_of(first.test, scope.having(found.variable.id, item)) for item in found.items]
    return None if None in truths else [turn for turn, truth in enumerate(truths) if truth != skips]


def _first_to_leave(
    turns: list[int], statement: Node, found: Walk, site: Site, scope: Scope
) -> int | None:
    """Which of the turns leaves the loop at that statement, as by `if debug: break`."""
    if isinstance(statement, (_ast.Break, _ast.Return)):
        return 0
    if not _ends_in(statement, (_ast.Break, _ast.Return)):
        return None
    variable = found.variable.id if _is_listed(found) else None
    if (site.changing - {variable}) & set(map(path_of, walk([statement.test]))):
        return None
    for place, turn in enumerate(turns):
        in_turn = scope.having(variable, found.items[turn]) if variable else scope
        if truth_of(statement.test, in_turn):
            return place
    return None


def _is_listed(found: Walk) -> bool:
    """Whether the value of the loop's variable is known for each turn."""
    has_items = found.items is not None and len(found.items) <= MOST_ITEMS
    return has_items and isinstance(found.variable, _ast.Name)


def _ends_in(statement: Node, jumps: type | tuple[type, ...]) -> bool:
    return isinstance(statement, _ast.If) and isinstance(statement.body[-1], jumps)


def _does_work(statements: list[Node]) -> bool:
    return any(called(node) not in _REMARKS for node in walk(statements))
