"""Which counter of a tree is the fit's, and which lies within it. A pure function decides."""

import bisect
import math
from dataclasses import dataclass

import numpy as np

from traineta.loops.counters import Counter
from traineta.loops.facts import Count, Facts
from traineta.loops.tree import Tree

SETTLED_MOVES = 3


@dataclass(frozen=True)
class Roles:
    """The counters that tell a fit's position: its `steps`, or else its `epochs` and `batches`.

    Where there are batches and no epochs, each of their passes is an epoch.
    """

    steps: Counter | None = None  # through the whole fit
    epochs: Counter | None = None
    batches: Counter | None = None


def roles_in(tree: Tree, epochs_cap: float | None) -> Roles:
    """The roles that explain best how the counters have behaved."""
    trained = [counter for counter in tree.counters.values() if _may_train(counter, tree)]
    if tree.loop:
        return _by_frames(tree, trained)
    if rounds := [counter for counter in trained if counter.latest.noun == "round"]:
        return Roles(epochs=rounds[0])
    named = [counter for counter in trained if counter.latest.noun == "epoch"]
    others = [counter for counter in trained if counter not in named]
    epochs = _of_epochs(named, others, epochs_cap)
    if epochs is None:
        return _without_epochs(tree, others, epochs_cap)
    others = [
        one for one in others if one is not epochs and not _is_in_step(one, epochs, epochs_cap)
    ]
    through = [counter for counter in others if _runs_through(counter, epochs, tree, epochs_cap)]
    steps = _leader(through, tree.caps.get("steps"))
    if steps and _tells_more(steps, epochs, tree, epochs_cap):
        return Roles(steps, epochs)
    if epochs.latest.is_exact and epochs.latest.noun == "epoch":
        return Roles(epochs=epochs)
    inner = [counter for counter in others if counter not in through or not counter.total]
    batches = _of_batches(inner, epochs, tree)
    if batches and _lag_behind(epochs, batches, tree):
        return Roles(batches=batches)
    if batches and _has_no_known_length(batches, epochs, tree):
        return Roles(batches)
    return Roles(epochs=epochs, batches=batches)


def _by_frames(tree: Tree, trained: list[Counter]) -> Roles:
    """The running program shows which loop is which. Bars may still show more of the batches."""
    sure = {counter.latest.name: counter for counter in tree.counters.values() if counter.is_sure}
    turns = sure["turn"]
    if "steps" in sure or turns.latest.noun == "step":
        return Roles(sure.get("steps", turns))
    others = [one for one in trained if one is not turns and one.latest.noun != "epoch"]
    inner = [one for one in others if one.is_sure or (one.restarts and one.total != turns.total)]
    inner = [one for one in inner if one.is_sure] or inner
    return Roles(epochs=turns, batches=_of_batches(inner, turns, tree))


def _may_train(counter: Counter, tree: Tree) -> bool:
    """Whether it may count a training's work. A bare number needs a metric, or to move."""
    count = counter.latest
    if count.work in ("validation", "chore"):
        return False
    if count.noun == "count":
        return counter.has_metrics or count.work == "training"
    if count.noun == "epoch" and count.name != "epoch":  # such as a round, which prose has too
        is_alone = not any(other.has_metrics for other in tree.counters.values())
        return bool(
            count.total or len(counter.trace) >= SETTLED_MOVES or is_alone or counter.has_metrics
        )
    is_lone = len(counter.trace) == 1 and not (count.total or counter.has_metrics)
    return not (count.noun == "step" and is_lone and not tree.shelf.has_checks)


def begins_a_fit(tree: Tree, facts: Facts, epochs_cap: float | None) -> bool:
    """Whether the fit's own counter goes back: for another fit, a relaunch or a resume."""
    if facts.loop:
        return facts.loop.fit != tree.loop.fit if tree.loop else tree.ending is not None
    if tree.loop and not tree.ending:
        return False
    if tree.loop:
        return any(count.noun == "epoch" and count.done <= 1 for count in facts.counts)
    return any(_begins_a_fit(count, facts, tree, epochs_cap) for count in facts.counts)


def _begins_a_fit(count: Count, facts: Facts, tree: Tree, cap: float | None) -> bool:
    counter = tree.counters.get(count.key)
    is_an_epoch = count.noun == "epoch"
    if counter is None:
        return is_an_epoch and count.done <= 1 and _is_at_its_cap(tree)
    if is_an_epoch and count.total != counter.total:
        return len(counter.trace) > 1 or tree.has_metrics
    if is_an_epoch and count.done == counter.done:
        sums_up = counter.is_named_after and counter.was_moved_by(facts)
        return sums_up and unclaimed_pass(tree, cap) is not None  # it was trained again
    if count.done >= counter.done or counter.was_a_setting(count, facts):
        return False
    return counter.heeds(count, facts.shape) and _ends_its_fit(counter, facts, tree, cap)


def unclaimed_pass(tree: Tree, epochs_cap: float | None) -> float | None:
    """The first tick of a whole pass that no line has yet summed up as its epoch."""
    roles = roles_in(tree, epochs_cap or tree.caps.get("epochs"))
    epochs, batches = roles.epochs, roles.batches
    if tree.loop or not (epochs and batches and batches.total and epochs.is_named_after):
        return None
    is_unclaimed = batches.starts[-1] > epochs.seen_at and batches.is_nearly_full
    return batches.starts[-1] if is_unclaimed and batches.starts[0] < epochs.first_tick else None


def _is_at_its_cap(tree: Tree) -> bool:
    roles = roles_in(tree, tree.caps.get("epochs"))
    return roles.epochs is not None and roles.epochs.is_full and len(roles.epochs.trace) > 1


def _ends_its_fit(counter: Counter, facts: Facts, tree: Tree, cap: float | None) -> bool:
    """Whether a counter that goes back ends the fit, and not just an epoch of it."""
    roles = roles_in(tree, cap or tree.caps.get("epochs"))
    epochs = roles.epochs
    if counter is epochs:
        goes_on = any(count.noun == "epoch" and count.done > 1 for count in facts.counts)
        is_a_bar = counter.latest.noun == "bar"
        return not goes_on if is_a_bar else roles.steps is None or not counter.latest.is_exact
    if counter not in (roles.steps, roles.batches):
        return False
    if tree.ending:
        return epochs is None or counter is roles.steps or tree.ending == "failed"
    is_whole = counter.total in (None, tree.caps.get("steps")) and not _is_of_batches(counter)
    if counter is roles.steps and (epochs or is_whole):
        return True
    numbers = [count.done for count in facts.counts if epochs and count.key == epochs.latest.key]
    has_turned = epochs and (epochs.moved_at > counter.moved_at or numbers > [epochs.done])
    return not (has_turned or counter.restarts or counter.is_nearly_full)


def _of_epochs(named: list[Counter], others: list[Counter], cap: float | None) -> Counter | None:
    """That which is called so, or else a bar that has as many turns or that holds the batches."""
    going = [counter for counter in named if len(counter.trace) > 1 or counter.has_metrics]
    latest = max((counter.moved_at for counter in going), default=0)
    best = max(named, key=lambda one: _rank_of_epochs(one, latest), default=None)
    for other in reversed(others):
        is_a_bar = other.latest.noun == "bar" and other.total
        is_outer = is_a_bar and (
            other.latest.work == "epochs" or (not best and _holds(other, others))
        )
        if is_outer or ((is_a_bar or best) and _is_in_step(other, best, cap)):
            # Lines may lag behind a bar, in a buffer.
            is_told_in_lines = best and best in going and best.done + 2 > other.done
            return best if best and best.total and is_told_in_lines else other
    return best


def _is_in_step(counter: Counter, epochs: Counter | None, cap: float | None) -> bool:
    """Whether it counts the epochs under another name: it has as many, or moves with them."""
    if counter.restarts or not counter.total or (epochs and epochs.holds_steps):
        return False
    if epochs and counter.first_tick > epochs.first_tick and counter.done > epochs.done:
        return False
    if epochs is None or counter.total in (cap, epochs.total):
        return counter.total in (cap, epochs and epochs.total)
    has_same_moves = len(epochs.trace) > 1 and abs(len(counter.trace) - len(epochs.trace)) <= 1
    return has_same_moves and abs(counter.done - epochs.done) <= 1 and not epochs.total


def _rank_of_epochs(counter: Counter, latest: float) -> tuple[bool, bool, float]:
    """One with a total is the surest, and of those the first is the outermost."""
    is_alive = len(counter.trace) > 1 or counter.has_metrics or counter.seen_at >= latest
    has_total = counter.total is not None
    return has_total, is_alive, -counter.first_tick if has_total else len(counter.trace)


def _holds(outer: Counter, others: list[Counter]) -> bool:
    """Whether another counter begins again with each of its moves."""
    if outer.restarts or (outer.is_full and len(outer.trace) < SETTLED_MOVES):
        return False
    for inner in others:
        began_at = next((tick for tick in inner.starts if tick > outer.first_tick), None)
        had_moved = bisect.bisect(inner.trace.ticks, outer.first_tick) > 1
        if began_at and not had_moved and inner.total not in (None, outer.total):
            moves = outer.done - outer.trace.values[0]
            has_passes = moves <= len(inner.starts) and (inner.restarts or inner.done or not moves)
            if has_passes and bisect.bisect(outer.trace.ticks, began_at) == 1:
                return True
    return False


def _runs_through(counter: Counter, epochs: Counter, tree: Tree, cap: float | None) -> bool:
    """Whether it counts the steps of the whole fit, and not those of one epoch."""
    is_going = counter.is_timed or counter.seen_at >= epochs.trace.ticks[-3:][0]
    is_too_short = (counter.total or math.inf) < (epochs.total or 0)
    if counter.restarts or is_too_short or not is_going:
        return False
    if epochs.latest.is_exact and epochs.latest.noun == "epoch":
        return True
    turns = epochs.trace.ticks[0 if epochs.summaries and not epochs.is_beside_steps else 1 :]
    first_turn = bisect.bisect(turns, counter.first_tick)
    if first_turn < len(turns) and turns[first_turn] <= counter.moved_at:
        return True
    is_round = (counter.total or 1) % 1000 == 0
    looks_whole = counter.latest.noun == "step" and (is_round or epochs.follows_steps)
    has_no_other_end = not (cap or epochs.total) and len(epochs.trace) == 1
    is_the_cap = "steps" in tree.caps and counter.total in (None, tree.caps["steps"])
    return is_the_cap or (looks_whole and has_no_other_end and not _is_of_batches(counter))


def _tells_more(steps: Counter, epochs: Counter, tree: Tree, cap: float | None) -> bool:
    """Whether the steps show the end more surely than the epochs do."""
    if steps.total:
        return not (steps.is_full and steps.moved_at < epochs.first_tick)
    steps_cap = tree.caps.get("steps", -1)
    if epochs.total or steps.done > steps_cap:
        return False
    # Of two caps that are only stated, the nearer ends the fit.
    has_nearer_cap = cap and len(epochs.trace) > 1
    return not (has_nearer_cap and cap and cap * steps.done / max(epochs.done, 1) < 0.9 * steps_cap)


def _of_batches(inner: list[Counter], epochs: Counter, tree: Tree) -> Counter | None:
    """The counter of the most training within the latest epochs."""
    since = epochs.trace.ticks[-3:][0]
    since -= SETTLED_MOVES * epochs.is_named_after  # then its batches come just before
    alive = [counter for counter in inner if counter.seen_at >= since]
    stated = tree.caps.get("batches", math.inf)

    def rank(counter: Counter) -> tuple[float, ...]:
        trains = counter.has_metrics or counter.latest.work == "training"
        is_learnt = counter.restarts or len(epochs.trace) >= SETTLED_MOVES
        is_dense = len(counter.trace) > SETTLED_MOVES * len(epochs.trace)
        size = _weight(counter) if counter.is_timed else 0
        done = counter.done * (counter.done <= stated)
        return bool(counter.total or is_learnt), trains, is_dense, size, counter.total or 0, done

    return max(alive, key=rank, default=None)


def _has_no_known_length(batches: Counter, epochs: Counter, tree: Tree) -> bool:
    """Whether checks fall within a first epoch whose end nothing shows."""
    is_first = len(epochs.trace) == 1 and not batches.restarts
    has_length = batches.total or "batches" in tree.caps
    return is_first and not has_length and _first_check(tree, batches) < batches.moved_at


def _first_check(tree: Tree, counter: Counter) -> float:
    """The tick of the first held-out value that came after the counter had moved."""
    ticks = (tick for one in tree.shelf if one.is_held_out for tick in one.ticks[:2])
    return min((tick for tick in ticks if tick >= counter.trace.ticks[:2][-1]), default=math.inf)


def _lag_behind(epochs: Counter, batches: Counter, tree: Tree) -> bool:
    """Whether the epochs are printed late or seldom, so that passes of the batches tell more."""
    if epochs.latest.noun != "epoch" or epochs.total or not batches.restarts:
        return False
    places = np.searchsorted(batches.starts, [*epochs.trace.ticks, math.inf])
    numbers = epochs.trace.values
    if numbers[0] > places[0] + 1:
        return False  # the passes before a resume are not shown
    if len(numbers) == 1 and batches.starts[0] > epochs.first_tick:
        return _first_check(tree, batches) < batches.moved_at or batches.restarts > 1
    return bool(np.diff(places).max() >= SETTLED_MOVES and places[-2] <= numbers[-1] + 2)


def _without_epochs(tree: Tree, counters: list[Counter], cap: float | None) -> Roles:
    """The leading loop is the whole fit, unless it shows itself to be one epoch of it."""
    steps_cap = tree.caps.get("steps")
    leader = _leader(counters, steps_cap)
    if leader is None or (leader.total in (None, steps_cap) and not leader.restarts):
        return Roles(leader)
    is_validated_after = leader.is_full and leader.moved_at <= _first_check(tree, leader) < math.inf
    is_too_short = cap is not None and leader.total is not None and leader.total % cap != 0
    if leader.restarts or is_too_short or (is_validated_after and leader.latest.noun == "bar"):
        return Roles(batches=leader)
    return Roles(leader)


def _is_of_batches(counter: Counter) -> bool:
    return "batch" in counter.latest.name


def _leader(counters: list[Counter], cap: float | None) -> Counter | None:
    """The loop that is the training's. Each that comes later has to outrank the one before."""
    leader = None
    for counter in sorted(counters, key=lambda one: one.first_tick):
        if leader is None or _outranks(counter, leader, cap):
            leader = counter
    return leader


def _outranks(later: Counter, earlier: Counter, cap: float | None) -> bool:
    if (later.total or cap) == (earlier.total or cap):  # one loop, seen twice
        lead = later.done - earlier.done
        if abs(lead) > 2 * max(later.stride, earlier.stride, 1):
            return lead > 0
        return (later.is_timed, len(later.trace)) > (earlier.is_timed, len(earlier.trace))
    if cap and cap in (later.total, earlier.total):
        return later.total == cap
    has_begun = len(earlier.trace) >= SETTLED_MOVES or earlier.is_timed
    if not later.total and earlier.total and has_begun and not earlier.is_full:
        return False
    if earlier.seen_at < later.first_tick and not has_begun:
        return True
    if later.is_timed and not later.done:
        return earlier.is_full and not earlier.has_metrics and later.total != 0
    return _weight(later) > _weight(earlier)


def _weight(counter: Counter) -> float:
    """The seconds that its passes take. Steps that have no time but a loss outweigh all."""
    if not (counter.is_timed and counter.done):
        return math.inf if counter.has_metrics else 0.0
    whole = (counter.total or counter.done) / counter.done
    return counter.spent_s + whole * (counter.latest.elapsed_s or 0.0)
