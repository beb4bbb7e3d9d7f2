"""The hook in PyTorch's optimisers, whose steps show which loop trains and which validates."""

from __future__ import annotations

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from ..seams import Hook

MOST_IN_A_TURN = 8  # as where a critic learns five times for each step of a generator
LEAST_TURNS = 2

count = 0


def hook_optimisers(module: Any, hook: Hook) -> None:
    """Counts steps by `zero_grad`, at which `torch.compile` breaks its graph in any case."""
    hook.after(module.Optimizer, "zero_grad", _count_one)


def _count_one(*_: object, **__: object) -> None:
    global count
    count += 1


class Updates:
    """The optimisers' steps within a loop, since one of its turns."""

    def __init__(self, turn: int) -> None:
        self._first_turn = turn
        self._count_before = count

    def are_in_each_turn(self, turn: int) -> bool:
        """Whether the turns are training steps, and not epochs or whole fits."""
        turns = turn - self._first_turn
        made = count - self._count_before
        return turns >= LEAST_TURNS and 0 < made <= MOST_IN_A_TURN * turns

    def have_paused(self, turn: int) -> bool:
        """Whether there were steps before these turns, and none in them."""
        turns = turn - self._first_turn
        return turns >= LEAST_TURNS and 0 < count == self._count_before
