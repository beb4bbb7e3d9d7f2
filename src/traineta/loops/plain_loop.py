"""A plain loop: what it prints and what the hooks see of it, as one stream of events."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.loops import names
from traineta.loops.console.lines import Count, Line, parse_line
from traineta.loops.console.parser import ConsoleParser
from traineta.loops.console.remarks import Remarks
from traineta.loops.overrides import Overrides
from traineta.portable.observations import (
    PLATEAU,
    BarSeen,
    Observation,
    SettingsSeen,
    ValuesLogged,
)
from traineta.portable.plan import Plan

LEAST_AGE_S = 0.25  # of a training; a log that is printed at once is none
DRAWN_FOR_S = 1.0  # after the hooks last told of a bar
_DRAWING = re.compile(r".{0,300}?(?:\d%\||\dit \[)[^\]]{0,600}\]?|.{0,300}━━━(?!.{0,300}/step).*")


@dataclass(frozen=True)
class Printed:
    """A line of output. A bar's is not whole until it is drawn again."""

    text: str
    is_whole: bool = True


Item = Printed | Observation


class Loop:
    """Feeds one parser with both, so that a check of which several tell is counted once."""

    def __init__(self, given: Overrides, epochs: int | None, began_at: float = 0.0) -> None:
        self.parser, self._began_at = ConsoleParser(given, epochs, began_at), began_at
        self._bars = HookedBars()

    def take(self, at: float, item: Item, state: RunState) -> Iterator[events.Event]:
        """Each event must be applied to `state` before the next is asked for."""
        if isinstance(item, Printed):
            text = self._bars.without_drawing(at, item.text)
            yield from self.parser.feed(at, text, state, item.is_whole)
            return
        for line in self._lines(at, item):
            yield from self.parser.take(at, line, state)

    def flush(self, state: RunState) -> Iterator[events.Event]:
        return self.parser.flush(state)

    def finish(self, state: RunState, at: float) -> Iterator[events.Event]:
        return self.parser.finish(state, at)

    def _lines(self, at: float, seen: Observation) -> Iterator[Line]:
        match seen:
            case SettingsSeen():
                yield Line(remarks=Remarks(seen.settings))
            case ValuesLogged() if not self._bars.is_validating:  # else they are a batch's
                line = _logged(seen.values)
                is_max = seen.mode == "max"
                yield (
                    replace(line, followed=PLATEAU, mode="max" if is_max else "min")
                    if seen.mode
                    else line
                )
            case BarSeen():
                yield from self._bars.lines(at, seen)


class TentativeLoop(Loop):
    """A loop that may be no training, such as one that follows a fit. It is silent until it is.

    It folds its events into a state of its own, so the `state` that it is given is left alone.
    """

    def __init__(self, given: Overrides, epochs: int | None, began_at: float = 0.0) -> None:
        super().__init__(given, epochs, began_at)
        self._state = RunState(events.Started("", "", 0.0, "auto", Plan()))
        self._held: list[events.Event] = []
        self.is_training = False

    def take(self, at: float, item: Item, state: RunState | None = None) -> Iterator[events.Event]:
        return self._passed_on(super().take(at, item, self._state))

    def flush(self, state: RunState | None = None) -> Iterator[events.Event]:
        return self._passed_on(super().flush(self._state))

    def finish(self, state: RunState | None, at: float) -> Iterator[events.Event]:
        return self._passed_on(super().finish(self._state, at))

    def _passed_on(self, news: Iterator[events.Event]) -> Iterator[events.Event]:
        for event in news:
            self._state.apply(event)
            if isinstance(event, events.FitBegan):
                self._held, self.is_training = [], False
            if self.is_training:
                yield event
            else:
                self._held.append(event)
        is_lone_bar = self._state.plan.read_from == "bar" and self._state.progress.checks < 2
        age_s = self.parser.clock.now - self._began_at
        is_sure = self.parser.is_training and age_s >= LEAST_AGE_S
        if self._held and is_sure and not is_lone_bar:  # which may be a test's
            held, self._held, self.is_training = self._held, [], True
            yield from held


@dataclass
class _Bar:
    """An open bar, and what it has turned out to be."""

    seen: BarSeen
    began_at: float
    first_done: float
    counts_epochs: bool = False
    is_validation: bool = False
    values: dict[str, float] | None = None  # of a validation, which count as it closes


class HookedBars:
    """Turns what the hooks see of bars into the lines that a bar would say if it said it all."""

    def __init__(self) -> None:
        self._open: dict[int, _Bar] = {}
        self._heard_at = -DRAWN_FOR_S

    @property
    def is_validating(self) -> bool:
        return any(it.is_validation and it.seen.done != it.seen.total for it in self._open.values())

    def without_drawing(self, at: float, text: str) -> str:
        """A line of output, without a bar that the hooks tell of more exactly."""
        if not (self._open or at - self._heard_at < DRAWN_FOR_S):
            return text
        return text[found.end() :] if (found := _DRAWING.match(text)) else text

    def lines(self, at: float, seen: BarSeen) -> Iterator[Line]:
        self._heard_at = at
        bar = self._open.setdefault(seen.bar, _Bar(seen, at, seen.done))
        bar.seen = seen
        if seen.is_closed:
            del self._open[seen.bar]
        line = self._as_drawn(bar, seen.done, at)
        is_other_work = bool(line.count) and not (line.bar or (line.epoch and line.epoch.within))
        bar.is_validation |= line.is_validation or self._is_unnamed_validation(bar)
        if bar.is_validation:
            bar.values = (bar.values or {}) | {
                _held_out(name): it for name, it in seen.values.items()
            }
            if seen.is_closed and bar.values:
                yield replace(_logged(bar.values), is_of_a_batch=True)
        elif not is_other_work and seen.done > bar.first_done:
            yield from self._outer_as_epochs(bar, line, at)
            yield from self._moved(bar, line)
        elif not is_other_work and (line.counts_epochs or line.epoch or seen.outer is None):
            yield line

    def _moved(self, bar: _Bar, line: Line) -> Iterator[Line]:
        """Values are set within a step, so they come before the move that ends it."""
        values = _logged(bar.seen.values)
        if bar.counts_epochs or line.counts_epochs:
            yield replace(values, figures=line.figures | values.figures)
            yield replace(line, counts_epochs=True, epoch=None, bar=line.count)
        else:
            yield replace(
                line,
                figures=line.figures | values.figures,
                is_logged=True,
                has_metric=line.has_metric or values.has_metric,
            )

    def _outer_as_epochs(self, bar: _Bar, line: Line, at: float) -> Iterator[Line]:
        """A bar whose very first step holds a bar of batches counts the epochs."""
        outer = self._open.get(bar.seen.outer) if bar.seen.outer is not None else None
        is_of_batches = not (bar.counts_epochs or line.counts_epochs)
        if (
            outer
            and is_of_batches
            and not outer.counts_epochs
            and outer.seen.done == outer.first_done
        ):
            outer.counts_epochs = True
            drawn = self._as_drawn(outer, outer.seen.done, at)
            yield replace(drawn, counts_epochs=True, epoch=None, bar=drawn.count)

    def _is_unnamed_validation(self, bar: _Bar) -> bool:
        """It has no gradients, or it has begun in the midst of a bar of steps."""
        seen = bar.seen
        if seen.done > bar.first_done and not (seen.has_gradients or seen.is_closed):
            return True
        outer = self._open.get(seen.outer) if seen.outer is not None else None
        return bool(outer and not outer.counts_epochs and outer.seen.done > outer.first_done + 1)

    def _as_drawn(self, bar: _Bar, done: float, at: float) -> Line:
        label, total = bar.seen.label, round(bar.seen.total or 0)
        if not total:
            return replace(parse_line(f"{label}: 1it [00:01]"), seconds=None)
        count = Count(min(round(done), total), total, at - bar.began_at)
        line = parse_line(f"{label}: 50%|| {count.done}/{total} [00:00<00:00]")
        within = count if line.epoch and line.epoch.within else None
        epoch = line.epoch and replace(line.epoch, within=within)
        return replace(line, count=count, bar=line.bar and count, epoch=epoch)


def _logged(values: dict[str, float]) -> Line:
    text = ", ".join(f"{name}={value:g}" for name, value in values.items())
    has_metric = any(map(names.implied_mode, values))
    return Line(figures=values, has_metric=has_metric, is_logged=True, text=text)


def _held_out(name: str) -> str:
    return name if names.held_out_rank(name) or not names.implied_mode(name) else f"val {name}"
