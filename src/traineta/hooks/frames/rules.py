"""A loop's step cap and its stop rule, as its variables stand."""

from __future__ import annotations

from .bodies import has_a_stride
from .expressions import number_of, truth_of, value_of
from .stoppers import passed_switches, patience_of, scope_of
from .syntax import path_of, walk
from .variables import Scope, UnreadableError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from .bodies import Conditions
    from .exits import Patience
    from .sites import Site
    from .syntax import Node

LARGEST_CAP = 1e12


def cap_of(site: Site, scope: Scope) -> tuple[float, float] | None:
    """The count and the limit of the cap that is nearest to being reached."""
    caps = []
    for cap in site.exits.caps:
        done = number_of(cap.counter, scope)
        limit = number_of(cap.limit, scope)
        if done is None or not limit or _is_switched_off(cap.switches, site, scope):
            continue
        if 0 <= done <= limit + 1 < LARGEST_CAP:
            caps.append((done, limit + cap.is_strict))
    return max(caps, key=lambda cap: cap[0] / cap[1], default=None)


def rule_of(site: Site, scope: Scope) -> dict[str, Any] | None:
    """The fields of a `RuleSeen`. None if the loop has an exit that cannot be read."""
    exits = site.exits
    unread = exits.others
    for patience in exits.patiences:
        if not _is_switched_off(patience.switches, site, scope):
            return _read(patience, scope, site)
    for owner, conditions in exits.stoppers:
        try:
            stopper = value_of(owner, scope)
        except UnreadableError:
            continue
        held = patience_of(stopper)
        if not held:
            continue
        own = scope_of(stopper)
        switches = (*passed_switches(held, conditions[-1][0]), *conditions)
        is_disabled = any(truth_of(flag, own) == (not holds) for flag, holds in held.switches)
        if not (is_disabled or _is_switched_off(switches, site, scope)):
            rule = _read(held, own, None)
            return rule and rule | {"is_each_turn": not has_a_stride(conditions)}
        unread = [other for other in unread if other is not conditions]
    is_understood = all(_is_switched_off(conditions, site, scope) for conditions in unread)
    return {"patience": 0} if is_understood else None


def _read(patience: Patience, scope: Scope, site: Site | None) -> dict[str, Any] | None:
    limit = number_of(patience.limit, scope)
    if limit is None:
        return None
    if not 0 < limit + patience.is_strict < LARGEST_CAP:
        return {"patience": 0}
    is_asked_each_step = patience.is_in_steps and not has_a_stride(patience.switches)
    count = number_of(patience.counter, scope)
    # A variable that the batches use too does not keep the check's value.
    given = site.body.given_to(patience.value) if site else []
    is_kept = len(given) == 1 and not given[0].depth
    return {
        "patience": int(limit) + (patience.is_strict and not is_asked_each_step),
        "is_a_span": patience.is_a_span,
        "is_each_turn": patience.is_each_turn,
        "steps": count if patience.is_in_steps else None,
        "wait": None if patience.is_a_span else count,
        "value": _finite(number_of(patience.value, scope)) if is_kept else None,
        "best": _finite(number_of(patience.best, scope)),
        "min_delta": abs(_finite(number_of(patience.min_delta, scope)) or 0),
        "mode": patience.mode,
    }


def _finite(amount: float | None) -> float | None:
    return amount if amount is not None and abs(amount) < float("inf") else None


def _is_switched_off(conditions: Conditions, site: Site, scope: Scope) -> bool:
    """Whether a setting, which the loop does not change, keeps the others from being asked."""
    for test, holds in conditions[:-1]:
        paths = {path_of(node) for node in walk([test])}
        is_a_setting = not (paths & site.changing or _is_of_a_stopper(test, scope))
        if is_a_setting and truth_of(test, scope) == (not holds):
            return True
    return False


def _is_of_a_stopper(test: Node, scope: Scope) -> bool:
    """Whether it is a flag of an object that may set it, as `stopper.is_over` is."""
    try:
        return hasattr(test, "attr") and patience_of(value_of(test.value, scope)) is not None
    except UnreadableError:
        return False
