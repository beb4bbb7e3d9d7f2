"""The one parser of console output: lines go in, with or without times, and events come out."""

import bisect
import math
from array import array
from collections.abc import Iterator
from dataclasses import replace

from traineta.core import events
from traineta.core.state import RunState
from traineta.errors import logger
from traineta.portable.cadence import interval_at
from traineta.portable.patience import Patience
from traineta.portable.plan import Plan
from traineta.readers import names
from traineta.readers.inference import Overrides
from traineta.sources.console.lines import Line, parse_lines
from traineta.sources.console.positions import Position, PositionReader
from traineta.stopping.curve import Check

SINGLE_CHECKS = (
    1000  # later ones are passed on in batches, as boosting may print thousands a second
)
EPOCHS_WITHOUT_VALUES = 2  # after which a stop rule has nothing to go on
MOST_NAMES = 200


class ConsoleParser:
    """Reads the position and the validation values of a training from what it prints.

    Each event must be applied to `state` before the next is asked for.
    """

    def __init__(self, given: Overrides, epochs: int | None = None) -> None:
        """`epochs` is the cap where none is printed. What is `given` overrides what is."""
        self._given, self._epochs = given, epochs
        self._positions = PositionReader(epochs)
        self._position: Position | None = None
        self._sent: Position | None = None
        self._start = 0
        self._metric: str | None = None
        self._printed_patience: int | None = None
        self._is_outlasted = self._skips_round = self._has_moved = False
        self._checked_at = array("d")  # the position of each check of this fit
        self._widest_gap = 1.0
        self._last_value: float | None = None
        self._unsent: list[Check] = []
        self._running: Check | None = None  # on a bar, where it counts once its epoch has ended
        self._running_changes = 0  # within this epoch
        self._lr = self._train_loss = math.nan
        self.now = 0.0
        self.has_durations = False
        self.outcome: events.Outcome | None = None  # as the output says
        self.names: dict[str, None] = {}  # of all figures so far

    @property
    def has_position(self) -> bool:
        return self._position is not None

    @property
    def patience(self) -> int | None:
        """As it was given or printed: in rounds for boosting, and else in checks."""
        given = self._given.patience
        return (self._printed_patience if given is None else given) or None

    @property
    def plan(self) -> Plan:
        """All that is known of the fit under way."""
        position, given = self._position or Position(0, 0, "epochs"), self._given
        cap = given.max_epochs or position.cap or self._epochs
        mode = given.mode or (names.implied_mode(self._metric) or "min" if self._metric else None)
        plan = Plan(
            max_epochs=None if position.unit == "step" else cap,
            max_steps=round(position.cap or 0) or None if position.unit == "step" else None,
            start_step=self._start,
            epoch_name=position.unit,
            source=position.source,
            metric=self._metric,
            mode=mode,
        )
        if not self.patience:
            return plan
        if self._is_outlasted:
            return replace(plan, rule_dropped="outlasted")
        if not self._metric and position.done - self._start >= EPOCHS_WITHOUT_VALUES:
            return replace(plan, rule_dropped="no values")
        checks = self.patience / self._widest_gap if position.unit == "round" else self.patience
        return replace(plan, stop=Patience(math.ceil(checks), given.min_delta or 0, mode or "min"))

    def feed(
        self, at: float | None, text: str, state: RunState, is_whole: bool = True
    ) -> Iterator[events.Event]:
        """Reads one line. With no time, it has the last line's, and any duration that it states."""
        for line in parse_lines(text, is_whole):
            yield from self._read(at, line, state)

    def flush(self, state: RunState, is_all: bool = False) -> Iterator[events.Event]:
        """Passes on what was held back: a position within an epoch only now and then, or if all."""
        position, sent = self._position, self._sent
        if position and sent:
            is_due = position.at - sent.at >= interval_at(position.at) / 2
            if is_due or is_all or self._unsent or self.plan != state.plan:
                yield from self._send(state)

    def finish(self, state: RunState, at: float) -> Iterator[events.Event]:
        """The output has come to a good end, and so has the epoch that it was in."""
        self.now = max(at, self.now)
        if self._position and self._position.source != "bar":
            for position in self._positions.end_epoch(self.now):
                yield from self._move(replace(position, ends_interval=False), state)
        yield from self._check_running(state)
        yield from self.flush(state, is_all=True)

    def _read(self, at: float | None, line: Line, state: RunState) -> Iterator[events.Event]:
        if line.rounds_done is not None and self._skips_round:
            self._skips_round = False
            return
        self._skips_round = line.repeats_best
        self.has_durations |= line.seconds is not None
        self.now = self.now + (line.seconds or 0) if at is None else max(at, self.now)
        self._printed_patience = line.patience or self._printed_patience
        if line.epoch and line.epoch.total:
            self.outcome = None
        if line.epoch or line.bar or line.rounds_done or self._positions.has_begun:
            self._choose_metric(line)
        within = line.epoch.within if line.epoch and line.is_running else None
        if within and not within.done and self._metric in line.figures:
            return  # a bar that was just reset may still show an older value
        for position in self._positions.see(self.now, line, state.timeline):
            self._take_kept_value(line, position)
            yield from self._move(position, state)
        self._has_moved |= bool(line.epoch and line.epoch.cue == "begins" and not line.is_running)
        if line.figures:
            yield from self._read_figures(line, state)
        if line.outcome == "failed" or (line.outcome and self.has_position):
            self.outcome = self.outcome or line.outcome

    def _choose_metric(self, line: Line) -> None:
        """It is settled by the second check. Until then a loss may yet follow an accuracy."""
        if len(self.names) < MOST_NAMES:
            self.names |= dict.fromkeys(line.figures)
        if not line.figures or (self._metric and len(self._checked_at) > 1 and not line.followed):
            return
        if self._given.metric:
            wanted = names.split_words(self._given.metric)
            found = [name for name in line.figures if names.split_words(name) == wanted]
        elif line.followed:
            found = [line.followed]
        else:
            found = names.candidates([*filter(None, [self._metric]), *line.figures])
        if found and found[0] != self._metric:
            logger.debug("assumed that %r is the value to follow", found[0])
            self._metric, self._running = found[0], None

    def _take_kept_value(self, line: Line, position: Position) -> None:
        """A bar that keeps the last validation's value may first be drawn with it an epoch later.

        A value that changed again and again within the epoch was a running mean, and is not kept.
        """
        before = self._position
        if before is None or position.unit != "epoch" or position.done // 1 <= before.done // 1:
            return
        is_kept = line.is_running and not line.is_full and self._running_changes <= 1
        if is_kept and self._metric in line.figures:
            self._running = line.figures[self._metric], self._lr, self._train_loss
        self._running_changes = 0

    def _read_figures(self, line: Line, state: RunState) -> Iterator[events.Event]:
        figures = line.figures
        self._lr = figures.get(names.lr_column([*figures]) or "", self._lr)
        self._train_loss = figures.get(names.train_loss_column([*figures]) or "", self._train_loss)
        if self._metric not in figures or (self.outcome == "finished" and not line.outcome):
            return
        check = figures[self._metric], self._lr, self._train_loss
        is_in_steps = self._position is not None and self._position.source == "bar"
        if line.is_running and is_in_steps and not line.is_full:
            if check[0] != self._last_value:
                yield from self._check(check, state)
        elif line.is_running and not (line.is_full and self._running is None and line.seconds):
            self._running_changes += self._running is not None and self._running[0] != check[0]
            self._running = check
        else:
            self._running = None
            if not (line.epoch and line.epoch.within):
                for position in self._positions.end_epoch(self.now):
                    yield from self._move(position, state)
            yield from self._check(check, state)

    def _move(self, position: Position, state: RunState) -> Iterator[events.Event]:
        before = self._position
        if before is None or position.source != before.source or position.done < before.done:
            yield from self._begin_fit(position, state)
            return
        if position.done > before.done:
            self._has_moved, self.outcome = True, None
        ends_epoch = position.unit != "step" and position.done // 1 > before.done // 1
        if ends_epoch and self._running:
            self._position = replace(position, done=position.done // 1)
            yield from self._check_running(state)
        self._position = position
        if position.ends_interval and len(self._checked_at) < SINGLE_CHECKS:
            yield from self._send(state)

    def _begin_fit(self, position: Position, state: RunState) -> Iterator[events.Event]:
        """A run that resumes keeps its checks up to there."""
        yield from self.flush(state, is_all=True)
        is_alike = self._position is not None and self._position.source == position.source
        kept = bisect.bisect_right(self._checked_at, position.done) if is_alike else 0
        checks, places = list(state.checks)[:kept], self._checked_at[:kept]
        if not kept:
            self._start = 0 if position.unit == "step" else math.floor(position.done)
            self._start = 0 if self._start <= 1 or position.unit == "round" else self._start
        self._position = self._sent = position
        self._checked_at, self._running, self._widest_gap = array("d"), None, 1.0
        self._is_outlasted, self._has_moved, self.outcome = False, True, None
        yield events.FitBegan(position.at, self.plan)
        for place, check in zip(places, checks, strict=True):
            self._position, self._has_moved = replace(position, done=place), True
            yield from self._check(check, state)
        self._position, self._sent = position, replace(position, done=-1)
        yield from self._send(state)

    def _check_running(self, state: RunState) -> Iterator[events.Event]:
        """A bar's value may be left over from an earlier epoch, if not all are validated."""
        check, self._running, places = self._running, None, self._checked_at
        if check and self._position:
            is_due = not places or self._position.done - places[-1] >= places[0] - self._start
            if is_due or check[0] != self._last_value:
                yield from self._check(check, state)

    def _check(self, check: Check, state: RunState) -> Iterator[events.Event]:
        """A value with no training before it is the last one again, or another rank's."""
        position, places = self._position, self._checked_at
        if position is None or not position.done > 0:
            return
        if len(places) == 1 and state.plan.metric != self._metric and places[0] == position.done:
            del places[0]
            yield events.FitBegan(position.at, self.plan)
            self._sent = replace(position, done=-1)
        elif not self._has_moved:
            return
        self._widest_gap = max(self._widest_gap, position.done - (places[-1] if places else 0))
        places.append(position.done)
        self._unsent.append(check)
        self._position, self._has_moved = replace(position, ends_interval=True), False
        self._last_value, self._train_loss = check[0], math.nan
        if len(self._unsent) > len(places) // SINGLE_CHECKS * (len(places) // 250):
            yield from self._send(state)

    def _send(self, state: RunState) -> Iterator[events.Event]:
        position, sent, unsent = self._position, self._sent, self._unsent
        assert position
        self._sent, self._unsent = position, []
        if self.plan != state.plan:
            yield events.Replanned(position.at, self.plan)
        if position != sent:
            yield events.Reached(position.at, position.done, position.ends_interval)
        if unsent:
            values = [value for value, _, _ in unsent]
            lrs = [_or_none(lr) for _, lr, _ in unsent]
            losses = [_or_none(loss) for _, _, loss in unsent]
            if len(unsent) == 1:
                yield events.Checked(self.now, values[0], lrs[0], losses[0])
            else:
                yield events.CheckedMany(self.now, values, lrs, losses)
            yield from self._heed_outlasting(state)

    def _heed_outlasting(self, state: RunState) -> Iterator[events.Event]:
        """A run that goes on past its patience had a gain that rounding hid, or has another rule.

        One more check than the patience is allowed for, since some scripts count that way.
        """
        curve = state.curve
        if curve is None or curve.wait <= curve.rule.patience:
            return
        latest = curve.losses[::-1][: curve.wait].tolist()
        if curve.bests[-1] in latest:
            yield events.Recounted(self.now, latest.index(curve.bests[-1]))
        elif curve.wait > curve.rule.patience + 1:
            self._is_outlasted = True
            yield events.Replanned(self.now, self.plan)


def _or_none(figure: float | None) -> float | None:
    return None if figure is None or math.isnan(figure) else figure
