"""What the hooks see of bars and loggers, as facts."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from traineta.loops import names
from traineta.loops.facts import Count, Facts, Remarks
from traineta.loops.text.bars import labelled
from traineta.loops.text.templates import facts_in
from traineta.portable.observations import PLATEAU, BarSeen, Observation, SettingsSeen, ValuesLogged

DRAWN_FOR_S = 1.0  # after the hooks last told of a bar
_DRAWING = re.compile(r".{0,300}?(?:\d%\||\dit \[)[^\]]{0,600}\]?|.{0,300}━━━(?!.{0,300}/step).*")


@dataclass
class _Bar:
    """An open bar."""

    seen: BarSeen
    began_at: float
    first_done: float
    is_validation: bool = False
    values: dict[str, float] = field(default_factory=dict)  # of a validation: they count at its end


class HookedBars:
    """Keeps the open bars, since only its first move shows whether one has gradients."""

    def __init__(self) -> None:
        self._open: dict[int, _Bar] = {}
        self._heard_at = -DRAWN_FOR_S

    def without_drawing(self, at: float, text: str) -> str:
        """A line of output, without a bar that the hooks tell of more exactly."""
        if not (self._open or at - self._heard_at < DRAWN_FOR_S):
            return text
        drawing = _DRAWING.match(text)
        return text[drawing.end() :] if drawing else text

    def facts_in(self, at: float, seen: Observation) -> Iterator[Facts]:
        match seen:
            case SettingsSeen():
                yield Facts(remarks=Remarks(seen.settings))
            case ValuesLogged(mode="min" | "max" as mode):
                yield Facts(values=seen.values, followed=PLATEAU, mode=mode, logger=seen.logger)
            case ValuesLogged() if not self._is_validating:  # else they are a batch's
                yield Facts(values=seen.values, logger=seen.logger)
            case BarSeen():
                yield from self._of_a_bar(at, seen)

    @property
    def _is_validating(self) -> bool:
        bars = self._open.values()
        return any(bar.is_validation and bar.seen.done != bar.seen.total for bar in bars)

    def _of_a_bar(self, at: float, seen: BarSeen) -> Iterator[Facts]:
        self._heard_at = at
        bar = self._open.setdefault(seen.bar, _Bar(seen, at, seen.done))
        bar.seen = seen
        if seen.is_closed:
            del self._open[seen.bar]
        facts = facts_in(seen.label, is_on_a_bar=True)
        assert facts
        count = Count("bar", "bar", seen.done, seen.total, elapsed_s=at - bar.began_at)
        facts.counts.append(labelled(count, seen.label, facts.counts))
        has_moved = seen.done > bar.first_done
        has_no_gradients = has_moved and not (seen.has_gradients or seen.is_closed)
        bar.is_validation |= count.work == "validation" or has_no_gradients
        if not bar.is_validation:
            facts.values |= seen.values
            facts.logger = "bar"
            facts.shape = "bar"
            outer = self._open.get(seen.outer or -1)
            may_validate = outer and outer.seen.done > outer.first_done and len(facts.counts) == 1
            if has_moved or not may_validate:
                yield facts
            return
        count.work = "validation"
        bar.values |= {_held_out(name): value for name, value in seen.values.items()}
        if seen.is_closed and bar.values:
            count.done = count.total or count.done
            yield Facts(counts=[count], values=bar.values, logger="bar", is_running=True)


def _held_out(name: str) -> str:
    return name if names.held_out_rank(name) or not names.implied_mode(name) else f"val {name}"
