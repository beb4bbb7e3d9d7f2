"""One pass of a loop on the stack, from the look that first finds it to the last."""

from __future__ import annotations

import _ast

from .choices import chosen_turns
from .expressions import value_of
from .rules import cap_of, rule_of
from .updates import Updates
from .variables import UnreadableError
from .walks import Walk, mark_of, walk_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .sites import Site
    from .variables import Scope


class Turns:
    """Follows a loop's position. Its bound stays as first read, since bodies move `start_epoch`."""

    def __init__(self, number: int, site: Site, scope: Scope) -> None:
        self.number = number
        self.site = site
        self._updates: Updates | None = None
        loop = site.loop
        is_a_for = isinstance(loop, _ast.For)
        self._walk = walk_of(loop.iter, loop.target, scope) if is_a_for else Walk()
        self._chosen = chosen_turns(self._walk, site, scope)
        if site.body.given_to(self._walk.variable):  # as where an inner loop is over `i` too
            self._walk.variable = None
        self.turn = 0
        self._marks: list[Any] | None = None

    def follow(self, scope: Scope) -> dict[str, Any] | None:
        """The fields of a `LoopSeen`. None if the loop has begun again."""
        site = self.site
        walk = self._walk
        cap = cap_of(site, scope)
        turn = walk.turn(scope, self.turn)
        is_exact = turn is not None
        total = walk.length
        counts = walk.is_of_numbers or isinstance(site.loop, _ast.While)
        if cap and not (is_exact and total):  # as in a `while`, the cap is the loop's own bound
            (turn, total), cap, is_exact = map(int, cap), None, True
            counts = True
        elif turn is None:
            turn = self._counted(scope)
        if turn < self.turn:
            return None
        self.turn = turn
        if is_exact and not self.site.holds_a_pass:
            self._learn_from_updates()
        if self._chosen is not None:
            turn = sum(chosen < turn for chosen in self._chosen)
            total = len(self._chosen)
        return {
            "number": self.number,
            "place": site.place,
            "noun": site.noun,
            "done": turn + walk.before,
            "total": None if total is None else total + walk.before,
            "before": walk.before,
            "is_exact": is_exact,
            "counts": counts,
            "is_thinned": self._chosen is not None,
            "learns": site.learns,
            "fits": site.fits,
            "validates": site.validates,
            "cap": cap,
            "rule": rule_of(site, scope) if site.learns or site.noun == "epoch" else None,
        }

    def _learn_from_updates(self) -> None:
        if self._updates is None:
            self._updates = Updates(self.turn)
        if self._updates.are_in_each_turn(self.turn):
            self.site.see_training()
        elif self._walk.loader is not None and self._updates.have_paused(self.turn):
            self.site.see_no_training()

    def _counted(self, scope: Scope) -> int:
        """The turns that were seen, by the changes of the loop's variables."""
        try:
            kept = [name for name in self.site.targets if not self.site.body.given_to(name)]
            marks = [mark_of(value_of(name, scope)) for name in kept]
        except UnreadableError:
            return self.turn
        has_turned = self._marks not in (None, marks)
        self._marks = marks
        return self.turn + has_turned
