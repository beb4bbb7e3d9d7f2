"""The loops in a program's source, and what their words say of them."""

from __future__ import annotations

import _ast

from .bodies import Body
from .comprehensions import loops_at
from .exits import Exits
from .syntax import (
    FUNCTIONS,
    LOOPS,
    called,
    path_of,
    statements_around,
    tree_of,
    walk,
    words_in,
    words_of,
)
from .walks import names_in

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .syntax import Node

_EPOCHS = {"epoch", "epochs", "epoches", "ep", "epo", "nepoch", "nepochs", "epoca", "epoche"}
_ROUNDS = {"episode", "episodes", "round", "rounds", "generation", "generations"}
_STEPS = {"step", "steps", "iter", "iters", "iteration", "iterations", "it", "update", "updates"}
_PARTS = ("fold", "seed", "trial", "repeat", "run", "split", "model", "config", "dataset", "itr")
COUNTED_PARTS = 6  # of those, the first may name a header; "config.n" does not
_LEARNING = {"loss", "backward", "optimizer", "optim", "replay"}
_OPTIMISERS = {"adam", "adamw", "sgd", "rmsprop", "adagrad", "optimizer", "build", "create"}
_OF_A_BUDGET = {"timesteps", "global"}
_TRAINING = {"train", "learn"}  # in the name of what is called
_HELD_OUT = {"val", "vali", "valid", "validate", "validation", "dev", "test", "testing", "predict"}
_HELD_OUT |= {"eval", "evaluate", "evaluation", "inference", "infer", "sample", "generate", "plot"}


class Site:
    """A `for` or `while` statement."""

    def __init__(self, loop: Node, function: str, filename: str) -> None:
        self.loop = loop
        self.place = f"{filename.replace(chr(92), '/').rpartition('/')[2]}:{loop.lineno}"
        self.body = Body(loop.body)
        self.exits = Exits(loop, self.body)
        header = words_in([loop.iter] if isinstance(loop, _ast.For) else [loop.test])
        own = words_in([loop.target]) if isinstance(loop, _ast.For) else set()
        if isinstance(getattr(loop, "test", None), _ast.Constant):
            header = words_in(cap.counter for cap in self.exits.caps[:1])
        inside = words_in(loop.body)
        trains = "train" in header or bool({"backward", "optimizer"} & inside)
        self.validates = bool(_HELD_OUT & {*header, *words_of(function)}) and not trains
        calls = {word for node in walk(loop.body) for word in words_of(called(node) or "")}
        self.learns = bool(_LEARNING & inside or _OF_A_BUDGET & (header | own) or _TRAINING & calls)
        self.targets = names_in(loop.target) if isinstance(loop, _ast.For) else []
        self.changing = {*self.body.assignments, *map(path_of, self.targets)} - {None}
        self.changing |= {path_of(cap.counter) for cap in self.exits.caps}
        is_of_splits = "split" in map(called, walk([getattr(loop, "iter", None) or loop.test]))
        self.fits = is_of_splits or bool({"fit", "train"} & calls)
        self.noun = noun_of(own, header) or ("step" if "backward" in calls else None)
        if self.noun in ("step", "round") and _holds_epochs(loop) and not _OPTIMISERS & calls:
            self.noun = "epoch"  # as in PPO, each turn has a few epochs of the same model
        self.is_of_parts = is_of_splits or self.noun in _PARTS
        self.holds_updates = "backward" in calls
        self.holds_a_pass = False

    def see_a_pass(self) -> None:
        """A loop within it trains, so its own turns are no steps, however short they are."""
        self.holds_a_pass = True
        self.learns = True

    def see_training(self) -> None:
        """An optimiser steps in its turns, which counts before all that its words say."""
        self.holds_updates = True
        self.learns = True
        self.validates = False
        self.noun = self.noun or "step"

    def see_no_training(self) -> None:
        """It takes a loader's batches, and the optimiser rests."""
        self.validates = not self.holds_updates


def _holds_epochs(loop: Node) -> bool:
    inner = (node for node in walk(loop.body) if isinstance(node, _ast.For))
    return any(noun_of(words_in([one.target]), words_in([one.iter])) == "epoch" for one in inner)


def noun_of(own: set[str], header: set[str]) -> str | None:
    """What a loop counts, by the name of its variable, or else by those in its header."""
    for words in own - {"epochs"}, header:
        if words & _EPOCHS and "per" not in words and not words & _STEPS:
            return "epoch"
        if words & _ROUNDS and "per" not in words and not words & _STEPS:
            return "round"
        if words & _STEPS or "timesteps" in words:
            return "step"
        units = _PARTS if words is not header else _PARTS[:COUNTED_PARTS]
        for unit in units if own and not {"batch", "loader"} & (own | header) else ():
            if {unit, f"{unit}s"} & words:
                return unit
    return None


class Line:
    """A line of a function, with the statements and the loops around it, the outermost first."""

    def __init__(self, filename: str, function: str, number: int) -> None:
        self.tree = tree_of(filename)
        around = statements_around(self.tree, number) if self.tree else []
        statement = around[-1] if around else None
        scopes = [depth for depth, node in enumerate(around) if isinstance(node, FUNCTIONS)]
        around = around[scopes[-1] :] if scopes else around
        is_its_source = around and getattr(around[0], "name", "<module>") == function
        self.around = around if is_its_source else []
        self.uses_locals = bool(scopes) and _uses_locals(self.around[:1])
        self.later: dict[Site | None, list[Node]] = {}  # a cache of `trainings_after`
        loops = [
            node
            for node in self.around
            if isinstance(node, LOOPS) and number <= (node.body[-1].end_lineno or 0)
        ]
        loops += loops_at(statement, number, None if is_its_source else function)
        self.sites = [_site_of(loop, function, filename) for loop in loops]


_sites: dict[int, Site] = {}
_users_of_locals: dict[int, bool] = {}


def _uses_locals(functions: list[Node]) -> bool:
    """Whether a function calls what reads or writes its own `locals()`. `model.eval()` does not."""
    for function in functions:
        if id(function) not in _users_of_locals:
            calls = [node for node in walk(function.body) if called(node)]
            names = [(getattr(call.func, "id", None), bool(call.args)) for call in calls]
            found = {("locals", False), ("vars", False), ("eval", True), ("exec", True)} & {*names}
            _users_of_locals[id(function)] = bool(found)
        return _users_of_locals[id(function)]
    return False


def _site_of(loop: Node, function: str, filename: str) -> Site:
    if id(loop) not in _sites:
        _sites[id(loop)] = Site(loop, function, filename)
    return _sites[id(loop)]
