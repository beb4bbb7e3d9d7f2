"""The trainings that a program's source holds after the one that runs."""

from __future__ import annotations

import _ast

from .sites import noun_of
from .syntax import FUNCTIONS, called, children, path_of, walk, words_in, words_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .sites import Line, Site
    from .syntax import Node

DEEPEST_CALL = 3
_OF_A_FIT = {"epochs", "eval_set", "validation_data", "callbacks", "num_boost_round", "valid_sets"}
_OF_A_PLOT = {"plot", "plt", "append", "writerow"}


def trainings_after(line: Line, site: Site | None) -> list[Node]:
    """The statements of the line's function that train: after a loop of it, or after the line."""
    if site not in line.later:
        around = line.around
        if site and site.loop in around:  # as a comprehension is not
            around = around[: around.index(site.loop) + 1]
        following = (one for pair in zip(around, around[1:]) for one in _following(*pair))
        # To call again what the training runs in is to train again.
        present = around[-1] if around and site is None else None
        finder = _Trainings(line.tree, _outer_call(present))
        line.later[site] = [one for one in following if finder.are_in([one], DEEPEST_CALL)]
    return line.later[site]


def _outer_call(statement: Node) -> str | None:
    call: Node = getattr(statement, "value", None)
    return path_of(call.func) if called(call) and called(call) != "print" else None


def _following(block: Node, statement: Node) -> list[Node]:
    """The statements that run after one, in the same block."""
    for name in ("body", "orelse", "finalbody"):
        statements = getattr(block, name, [])
        if statement in statements:
            return list(statements[statements.index(statement) + 1 :])
    return []


class _Trainings:
    """Finds trainings: loops over epochs, a framework's fit, and calls of what holds one."""

    def __init__(self, tree: Node, present: str | None) -> None:
        self._present = present
        self._functions = {node.name: node for node in _definitions(tree)} if tree else {}

    def are_in(self, statements: list[Node], depth: int) -> bool:
        return any(self._is_one(node, depth) for node in walk(statements))

    def _is_one(self, node: Node, depth: int) -> bool:
        if isinstance(node, _ast.For):
            is_of_epochs = noun_of(words_in([node.target]), words_in([node.iter])) == "epoch"
            calls = set(filter(None, map(called, walk(node.body))))
            return (
                is_of_epochs
                and called(node.iter) != "enumerate"
                and bool(calls - _OF_A_PLOT - {"print"})
            )
        name = called(node)
        if name is None:
            return False
        if self._present and path_of(node.func) == self._present:
            return True
        if name in self._functions and self._is_its_call(node):
            return bool(depth) and self.are_in(self._functions[name].body, depth - 1)
        is_a_trainer = "trainer" in words_of((path_of(node.func) or "").replace(".", "_"))
        has_keywords = _OF_A_FIT & {keyword.arg for keyword in node.keywords}
        return name in ("fit", "train") and bool(is_a_trainer or has_keywords)

    def _is_its_call(self, call: Node) -> bool:
        """`model.train()` is no call of the script's own `train`."""
        is_a_method = [one.arg for one in self._functions[called(call)].args.args[:1]] == ["self"]
        is_a_switch = called(call) == "train" and "model" in words_in([call.func])
        return is_a_method == isinstance(call.func, _ast.Attribute) and not is_a_switch


def _definitions(node: Node) -> list[Node]:
    found = [child for child in children(node) if isinstance(child, (*FUNCTIONS, _ast.ClassDef))]
    within = [inner for child in found for inner in _definitions(child)]
    return [child for child in (*found, *within) if isinstance(child, FUNCTIONS)]
