"""The one parser of a plain loop: lines go in, with or without times, and events come out."""

import functools
import math
from collections.abc import Iterator
from dataclasses import replace

from traineta.errors import logger
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState, known
from traineta.loops import names
from traineta.loops.console.context import ContextReader
from traineta.loops.console.line_clock import LogClock
from traineta.loops.console.lines import NOTHING, EpochMatch, Line
from traineta.loops.console.positions import LoopPosition, PositionReader
from traineta.loops.console.prefix import split_prefix
from traineta.loops.console.series import Series, SeriesTable
from traineta.loops.overrides import Overrides
from traineta.portable.cadence import interval_at
from traineta.portable.patience import Patience
from traineta.portable.plan import Plan
from traineta.views.wording import without_escapes

SINGLE_CHECKS = 1000  # later ones go in batches, as boosting may print thousands a second
EPOCHS_WITHOUT_VALUES = 2  # after which a stop rule has nothing to go on
MOST_NAMES = 200

Figures = list[float | None]


class ConsoleParser:
    """Reads the position and the validation values of a training from what it prints or logs.

    Each event must be applied to `state` before the next is asked for.
    """

    def __init__(self, given: Overrides, epochs: int | None = None, began_at: float = 0.0) -> None:
        """`epochs` is the cap where none is printed. What is `given` overrides what is."""
        self._given, self._epochs = given, epochs
        self._reader, self._positions = ContextReader(), PositionReader(epochs, began_at)
        self._settings: dict[str, float] = {}
        self._named_metric: str | None = None  # by a setting
        self._position: LoopPosition | None = None
        self._sent: LoopPosition | None = None
        self._skips_round = False
        self._lr = self._train_loss = math.nan
        self._moves = 0  # of the position
        self._first_logged_at = 0.0
        self.clock = LogClock()
        self.series = SeriesTable(given.metric)
        self.outcome: events.Outcome | None = None  # as the output says
        self.names: dict[str, None] = {}  # of all figures so far
        self._closings = self._usual_closings = 0  # lines such as "Done", in this fit and the last
        self._reset_fit()

    def _reset_fit(self) -> None:
        self._start = 0
        self._caps = {name: self._settings.get(name) for name in ("epochs", "steps")}
        self._sent_series: Series | None = None
        self._sent_checks = self._earlier_checks = 0
        self._widest_gap = 1.0  # between two positions that were shown
        self._is_outlasted = self._validates_within_epochs = self._has_metric = False
        self._has_new_value = False  # since the series was last chosen
        self._has_validated = False  # a loop of validation is at its end
        self._awaits_values = (
            False  # that loop showed none, as Lightning's, so the epoch's bar will
        )
        self._validated_batches: int | None = None  # as such a loop last showed them
        self._epochs_by_values = 0  # where nothing else tells of them

    @property
    def has_position(self) -> bool:
        return self._position is not None

    @property
    def is_training(self) -> bool:
        """Whether the fit under way has the looks of one, as a mere loop over files has not."""
        followed, position = self.series.followed, self._position
        if position is None or (followed and len(followed.values) > 1):
            return position is not None
        least = {"passes": 2, "bar": 5}.get(position.source, 0)
        return (self._has_metric or bool(position.cap and not least)) and position.done > least

    @property
    def settings(self) -> dict[str, float]:
        """As `known_settings` has them."""
        return self._settings

    @property
    def has_closed_job(self) -> bool:
        """Whether more has been said of an end than after the fit before."""
        return self._closings > self._usual_closings

    def time_of(self, text: str, stated: float | None) -> float:
        """When a line that is read elsewhere was printed: by its stamp, or else as it states."""
        self._reader.stamp = (stamp := split_prefix(without_escapes(text))[0]) or self._reader.stamp
        self.clock.read(NOTHING, self._reader.stamp, is_training=True)
        if stated is not None and not stamp:
            self.clock.has_times = True
            self.clock.arrived(stated)
        return self.clock.now

    @property
    def patience(self) -> int | None:
        """As it was given or shown: in rounds for boosting, and else in checks."""
        settings, patience = self._settings, self._given.patience
        if patience is None and settings.get("any_patience") != settings.get("scheduler_patience"):
            return int(settings.get("patience", settings.get("any_patience", 0))) or None
        return int(settings.get("patience", 0) if patience is None else patience) or None

    @property
    def plan(self) -> Plan:
        """All that is known of the fit under way."""
        position, given = self._position or LoopPosition(0, 0, "epochs"), self._given
        followed, in_steps = self.series.followed, position.unit == "step"
        mode = given.mode or self.series.mode
        stated = self._caps["steps"] if in_steps else self._epochs or self._caps["epochs"]
        cap = position.cap or (stated if stated and position.done <= stated else None)
        plan = Plan(
            max_epochs=None if in_steps else given.max_epochs or cap or self._epochs,
            max_steps=round(cap or 0) or None if in_steps else None,
            start_step=self._start,
            epoch_name=position.unit,
            read_from=position.source,
            metric=followed.name if followed else None,
            mode=mode,
        )
        if not self.patience:
            return plan
        if self._is_outlasted:
            return replace(plan, rule_dropped="outlasted")
        if not followed and position.done - self._start >= EPOCHS_WITHOUT_VALUES and not in_steps:
            return replace(plan, rule_dropped="no values")
        min_delta = (
            self._settings.get("min_delta", 0) if given.min_delta is None else given.min_delta
        )
        checks = math.ceil(self.patience / (1 if in_steps else self._widest_gap))
        return replace(plan, stop=Patience(checks, min_delta, mode or "min"))

    def feed(
        self, at: float | None, text: str, state: RunState, is_whole: bool = True
    ) -> Iterator[events.Event]:
        """Reads one line. With no time, it has the one that the output's own times give it."""
        for line in self._reader.read(text, is_whole):
            yield from self.take(at, line, state)

    def take(self, at: float | None, line: Line, state: RunState) -> Iterator[events.Event]:
        """Takes what a line says, or what a hook has seen."""
        remarks = line.remarks
        if line.rounds_done is not None and self._skips_round:
            self._skips_round = False
            return
        self._skips_round = remarks.repeats_best
        if at is None:
            is_training = self._positions.has_begun or bool(
                line.epoch or line.rounds_done or line.step is not None
            )
            self.clock.read(line, self._reader.stamp, is_training)
        else:
            self.clock.arrived(at)
        if not self._positions.has_begun:
            self._positions.begin_after(min(state.job.announced_at, self.clock.now))
        if remarks.settings or remarks.followed:
            self._take_settings(line)
        if self._has_validated and not line.is_validation:
            for series, _ in () if line.is_running else self._series_in(line):
                series.pending = None  # the loop's summary has the last word
            yield from self._end_validation(state)
        within = line.epoch.within if line.epoch and line.is_running else None
        if within and not within.done and any(map(names.held_out_rank, line.figures)):
            return  # a bar that was just reset may still show an older value
        yield from self._follow(
            self._positions.see(self.clock.now, line, state.timeline), state, line
        )
        if line.epoch and line.epoch.total and not remarks.outcome and not line.has_metric:
            self.outcome = None
        if line.figures and not self._positions.is_stale:
            yield from self._take_figures(line, state)
        if line.is_validation and line.count:
            self._validated_batches = line.count.done
            self._awaits_values = line.count.share == 1 and not line.figures
        elif line.is_running and line.count and not (line.is_full or line.is_validation):
            self._awaits_values = False
        elif line.is_full and self._never_validates:
            yield from self._follow(self._positions.end_epoch(self.clock.now), state)
        is_news = self._has_new_value or line.quotes or remarks.mark or remarks.wait
        if self._position and is_news:
            yield from self._choose(line, state)
        self._closings += remarks.outcome == "finished" and not remarks.is_early_stop
        if remarks.outcome == "failed" or (remarks.outcome and self._positions.has_begun):
            yield from self._end(remarks.outcome, state)

    def flush(self, state: RunState, is_all: bool = False) -> Iterator[events.Event]:
        """Passes on what was held back: a position within an epoch only now and then, or if all."""
        position, sent = self._position, self._sent
        if position and sent:
            is_due = position.at - sent.at >= interval_at(position.at) / 2
            if is_due or is_all or self._unsent_checks or self.plan != state.stated_plan:
                yield from self._send(state)

    def finish(self, state: RunState, at: float) -> Iterator[events.Event]:
        """The output has come to a good end, and so has its epoch, unless batches were left."""
        self.clock.arrived(at)
        if self._position and self._position.source != "bar" and not self.series.followed:
            if not self._positions.is_within_epoch:
                ends = self._positions.end_epoch(self.clock.now)
                yield from self._follow((replace(it, ends_interval=False) for it in ends), state)
        elif any(series.pending is not None for series in self.series):
            yield from self._follow(self._positions.end_epoch(self.clock.now), state)
        yield from self._check_pending(state)
        yield from self.flush(state, is_all=True)

    @property
    def _work(self) -> int:
        """A value with no work since the last is that one again, or another rank's."""
        return self._positions.work + self._moves

    @property
    def _never_validates(self) -> bool:
        """Whether an epoch has passed with no sign of it, so that each ends with its last batch."""
        position = self._position
        has_sign = self._validated_batches is not None or any(it.is_held_out for it in self.series)
        return (
            not has_sign
            and position is not None
            and position.source == "epochs"
            and position.done - self._start > 1
        )

    @property
    def _unsent_checks(self) -> int:
        followed = self.series.followed
        return len(followed.values) - self._sent_checks if followed else 0

    def _take_settings(self, line: Line) -> None:
        """A cap that comes after a fit has begun is the next one's, unless this has none."""
        remarks, settings = line.remarks, line.remarks.settings
        is_in_rounds = self._position is not None and self._position.unit == "round"
        is_under_way = self.series.followed and not (self.outcome or is_in_rounds)
        says_more = remarks.followed or remarks.outcome or remarks.wait is not None
        is_lone = settings.keys() <= {"patience", "any_patience"} and len({*settings.values()}) == 1
        if is_under_way and is_lone and not says_more:
            return  # such as "Patience: 2", which counts the checks with no gain
        self._settings |= settings
        self._named_metric = line.remarks.followed or self._named_metric
        if epochs := int(settings.get("epochs", 0)):
            self._positions.state_cap(self._epochs or epochs)
        if self._position is None or self._position.done - self._start <= 1:
            self._caps = {name: settings.get(name, cap) for name, cap in self._caps.items()}

    def _end(self, outcome: events.Outcome, state: RunState) -> Iterator[events.Event]:
        if outcome == "finished" and self.outcome is None:
            yield from self.finish(state, self.clock.now)
            yield events.FitEnded(self.clock.now)
        self.outcome = "failed" if "failed" in (outcome, self.outcome) else outcome

    def _take_figures(self, line: Line, state: RunState) -> Iterator[events.Event]:
        figures = line.figures
        if len(self.names) < MOST_NAMES:
            self.names |= dict.fromkeys(figures)
        lr, train_loss = _lr_and_train_loss(tuple(figures))
        self._lr, self._train_loss = (
            figures.get(lr, self._lr),
            figures.get(train_loss, self._train_loss),
        )
        if not (self._positions.has_begun or line.is_logged):
            return
        is_final = not line.is_running or (line.is_full and line.seconds is not None)
        if is_final and (held_out := [it for it, _ in self._series_in(line) if it.is_held_out]):
            yield from self._end_epoch_by_value(line, held_out, state)
        found = self._series_in(line)  # anew, since that may have begun a fit
        is_bare_bar = self._position is not None and self._position.source == "bar" and not line.bar
        self._has_metric |= line.has_metric and not is_bare_bar
        is_in_steps = self._position is not None and self._position.source == "bar"
        for series, value in found:
            if is_final or (
                is_in_steps and not line.is_validation and value not in series.values[-1:]
            ):
                series.pending = None
                if (
                    not self._check(series, value, line.step)
                    and line.is_logged
                    and value not in series.values[-1:]
                ):
                    series.pending = value  # the line of its epoch may be yet to come
            elif series.is_from_a_loop or not series.values:  # else it repeats a printed value
                series.changes += series.pending not in (None, value)
                series.pending = value
        if line.is_validation and line.count and found:
            done, is_bar = line.count.done, "%|" in line.text
            gap = 1 if is_bar else max(done - (self._validated_batches or 0), 1)
            self._has_validated = done + gap >= line.count.total  # it may count from 0
            if line.count.share == 1 and not is_bar:  # a bar may be drawn once more
                yield from self._end_validation(state)
        elif line.is_full and self._awaits_values and any(map(_is_a_new_check, found)):
            yield from self._end_validation(state)

    def _end_validation(self, state: RunState) -> Iterator[events.Event]:
        """The values that a validation's own loop has come to are those of the check."""
        self._has_validated = self._awaits_values = False
        yield from self._follow(self._positions.end_epoch(self.clock.now), state)
        yield from self._check_pending(state)

    def _series_in(self, line: Line) -> list[tuple[Series, float]]:
        """Those that the line has a value of. None begins after the training's end."""
        named = (
            (self.series.named(name, line, not self.outcome), it)
            for name, it in line.figures.items()
        )
        return [(series, value) for series, value in named if series]

    def _end_epoch_by_value(
        self, line: Line, found: list[Series], state: RunState
    ) -> Iterator[events.Event]:
        """A validation ends its epoch, unless the run has shown that it has several to an epoch."""
        position, now = self._position, self.clock.now
        if line.is_logged and (self._epochs_by_values or not self._positions.has_begun):
            yield from self._count_epoch_by_value(found, state)
            return
        if position and position.unit == "epoch" and not self._positions.has_open_epoch:
            is_again = (
                it.places[-1] == position.done and it.work != self._work
                for it in found
                if it.places
            )
            self._validates_within_epochs |= line.step is not None and any(is_again)
        is_within = self._positions.is_within_epoch or (
            self._validates_within_epochs and line.step is not None
        )
        if not is_within and not (
            line.epoch and line.epoch.within and line.epoch.within.share < 0.85
        ):
            yield from self._follow(self._positions.end_epoch(now), state)

    def _count_epoch_by_value(self, found: list[Series], state: RunState) -> Iterator[events.Event]:
        """In a loop that shows nothing but its values, each is taken for an epoch."""
        if not self._epochs_by_values and all(it.pending is None for it in found):
            self._first_logged_at = self.clock.now
            return
        if self._epochs_by_values and not any(it.work == self._work for it in found):
            return  # another value of the same epoch
        count = self._epochs_by_values
        moments = [self.clock.now] if count else [self._first_logged_at, self.clock.now]
        for number, at in enumerate(moments, count + 1):
            line = Line(epoch=EpochMatch(number, cue="ends"))
            yield from self._follow(self._positions.see(at, line, state.timeline), state)
        self._epochs_by_values = count + len(moments)

    def _follow(
        self, positions: Iterator[LoopPosition], state: RunState, line: Line | None = None
    ) -> Iterator[events.Event]:
        for position in positions:
            before = self._position
            if before is None or position.source != before.source or position.done < before.done:
                yield from self._begin_fit(position, state)
                continue
            if line and line.epoch:
                self._epochs_by_values = 0
            if position.done > before.done:
                self._moves, self.outcome = self._moves + 1, None
            if position.unit != "step" and position.done // 1 > before.done // 1:
                if before.done > self._start or position.unit == "round":
                    self._widest_gap = max(self._widest_gap, position.done // 1 - before.done // 1)
                self._position = replace(position, done=position.done // 1)
                yield from self._check_pending(state, line)
            elif position.unit == "step" and position.done > before.done:
                yield from self._check_pending(state)
            self._position = position
            if position.ends_interval and self._sent_checks < SINGLE_CHECKS:
                yield from self._send(state)

    def _begin_fit(self, position: LoopPosition, state: RunState) -> Iterator[events.Event]:
        """A run that resumes keeps its checks up to there."""
        yield from self.flush(state, is_all=True)
        earlier, start = self.series, self._start
        is_alike = self._position is not None and self._position.source == position.source
        is_resumed = is_alike and any(it.places and it.places[0] <= position.done for it in earlier)
        is_new = self._position is None or (not is_resumed and self._was_a_whole_fit(is_alike))
        if is_new and self._position:
            self._closings, self._usual_closings = 0, self._closings
        self._reset_fit()
        self.series, self.outcome = earlier.until(position.done if is_alike else -1), None
        if is_resumed:
            self._start = start
        elif position.unit == "epoch" and position.done >= 2:
            self._start = math.floor(position.done)
        self._position, self._sent, self._moves = (
            position,
            replace(position, done=-1),
            self._moves + 1,
        )
        self.series.choose(self._named_metric, False, bool(self.patience))
        yield events.FitBegan(position.at, self.plan, is_new)
        yield from self._send(state)

    def _was_a_whole_fit(self, is_alike: bool) -> bool:
        """Whether what went before was a training, and no false start or crash."""
        assert self._position
        if self.outcome or not self.is_training:
            return self.outcome == "finished"
        is_counted = self._position.source in ("epochs", "rounds")
        return (is_alike or is_counted) and self._position.done - self._start >= 1

    def _check_pending(self, state: RunState, line: Line | None = None) -> Iterator[events.Event]:
        """Values that a bar has shown, or that were logged, count as their epoch ends.

        A bar that keeps the last validation's value may first be drawn with it an epoch later, in
        `line`. A value that changed again and again within the epoch was a running mean.
        """
        shown = line.figures if line and line.is_running and not line.is_full else {}
        for name in filter(names.held_out_rank, shown):
            series = self.series.named(name, line, True) if line else None
            if series and series.changes <= 1:
                series.pending = shown[name]
        position, has_checked = self._position, False
        for series in self.series:
            value, series.pending, series.changes = series.pending, None, 0
            if value is None or position is None:
                continue
            places = series.places  # a bar's may be left over, if not all epochs are validated
            is_due = not places or position.done - places[-1] >= places[0] - self._start
            if value not in series.values[-1:] or (is_due and position.unit != "step"):
                has_checked |= self._check(series, value, None)
        if has_checked:
            yield from self._choose(Line(), state)

    def _check(self, series: Series, value: float, step: int | None) -> bool:
        """Whether the value is a new check. One before any training is none."""
        position, is_at_step = self._position, step is not None
        has_trained = position and (position.done > self._start or step or self._positions.step)
        is_after_steps = series.is_at_step and not is_at_step and value not in series.values[-1:]
        if not (position and has_trained) or (series.work == self._work and not is_after_steps):
            return False
        series.work, series.is_at_step, self._has_new_value = self._work, is_at_step, True
        series.add(value, position.done, self._lr, self._train_loss)
        return True

    def _choose(self, line: Line, state: RunState) -> Iterator[events.Event]:
        """Settles which series is followed, and passes on its new checks."""
        table, position = self.series, self._position
        assert position
        self._has_new_value = False
        if not table.is_settled:
            newest = max((it.work for it in table if it.values), default=None)
            table.weigh(line, [it for it in table if it.work == newest and not self.outcome])
            cap = self.plan.max_epochs or self.plan.max_steps
            is_over = bool(self.outcome or (cap and position.done >= cap > 1))
            table.choose(self._named_metric, is_over, bool(self.patience))
        checks = self._sent_checks + self._unsent_checks
        is_due = self._unsent_checks > checks // SINGLE_CHECKS * (checks // 250)
        if is_due or table.followed is not self._sent_series:
            yield from self._send(state)
        wait, followed = line.remarks.wait, table.followed
        if wait is not None and followed and followed.work == self._work and wait < checks:
            count = events.Recounted(self.clock.now, wait)
            yield from () if state.agrees_with(count) or self._widest_gap > 1 else [count]

    def _send(self, state: RunState) -> Iterator[events.Event]:
        position, sent, followed = self._position, self._sent, self.series.followed
        assert position
        if self._unsent_checks > 0 and followed and followed.places[-1] == position.done:
            position = self._position = replace(position, ends_interval=True)
        self._sent = position
        if (plan := self.plan) != state.stated_plan:
            yield events.Replanned(position.at, plan)
        if position != sent:
            yield events.Reached(position.at, position.done, position.ends_interval)
        if news := self._new_checks(followed, position):
            yield news
            self._train_loss = math.nan
            yield from self._heed_outlasting(state)

    def _new_checks(self, series: Series | None, position: LoopPosition) -> events.Event | None:
        """The checks that are yet to be sent; all of them, if another series is followed now."""
        now, first, before = self.clock.now, self._sent_checks, self._sent_series
        self._sent_series, self._sent_checks = series, len(series.values) if series else 0
        if series is None:
            return events.Rechecked(now) if before else None
        places, earlier = series.places, self._earlier_checks
        if len(places) <= 2:  # a log that begins late has had checks as far apart before
            spacing = places[-1] - (places[0] if len(places) > 1 else self._start)
            self._earlier_checks = round(self._start / spacing) if spacing else 0
        is_next = series is before or (before is None and list(places) == [position.done])
        if not is_next or earlier != self._earlier_checks:
            logger.debug("assumed that %r is the value to follow", series.name)
            self._is_outlasted = False
            figures = _listed(series, 0)
            return events.Rechecked(now, *figures, places[0], places[-1], self._earlier_checks)
        if first == len(places):
            return None
        values, lrs, losses = _listed(series, first)
        if len(values) == 1:
            return events.Checked(now, values[0], lrs[0], losses[0])
        return events.CheckedMany(now, values, lrs, losses)

    def _heed_outlasting(self, state: RunState) -> Iterator[events.Event]:
        """A run that goes on past its patience had a gain that rounding hid, or has another rule.

        One more check than the patience is allowed for, since some scripts count that way.
        """
        curve = state.curve
        if curve is None or curve.wait <= curve.rule.patience or state.plan.is_rule_learnt:
            return
        latest = curve.losses[::-1][: curve.wait].tolist()
        if curve.bests[-1] in latest:
            yield events.Recounted(self.clock.now, latest.index(curve.bests[-1]))
        elif curve.wait > curve.rule.patience + 1:
            self._is_outlasted = True
            yield events.Replanned(self.clock.now, self.plan)


def _is_a_new_check(shown: tuple[Series, float]) -> bool:
    series, value = shown
    return series.is_held_out and value not in series.values[-1:]


def _listed(series: Series, first: int) -> tuple[Figures, Figures, Figures]:
    """Its values from that one on, with their learning rates and training losses."""
    return [*series.values[first:]], known(series.lrs[first:]), known(series.train_losses[first:])


@functools.lru_cache(maxsize=256)
def _lr_and_train_loss(figures: tuple[str, ...]) -> tuple[str, str]:
    """The names of those two among the figures of a line; empty where it has none."""
    return names.lr_column([*figures]) or "", names.train_loss_column([*figures]) or ""
