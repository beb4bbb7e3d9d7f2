"""What an unchanged script does, by its hooks and its output: fits, plain loops and parts."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.loops.facts import Facts, PartSign, Remarks
from traineta.loops.hooked_bars import HookedBars
from traineta.loops.overrides import Overrides, overridden
from traineta.loops.plain_loop import Loop
from traineta.loops.shown_parts import BarsOfParts, PrintedParts
from traineta.loops.stacks import FramedFit, FramedParts, fit_among
from traineta.loops.text.thinning import Moment, ThinnedText
from traineta.portable.events import part_state
from traineta.portable.observations import (
    BarSeen,
    BatchesSeen,
    Observation,
    SettingsSeen,
    StackSeen,
)
from traineta.portable.plan import Plan

SILENT_S = 10.0  # after which another process's loop may take over


@dataclass(frozen=True)
class Printed:
    """A line of output. A bar's is not whole until it is drawn again."""

    text: str
    is_whole: bool = True


Item = Printed | Observation


class ScriptProgress:
    """Follows one fit at a time, and between fits a plain loop, for `run` and for `attach`.

    Each event must be applied to `state` before the next is asked for.
    """

    def __init__(
        self,
        given: Overrides,
        stated: Overrides,
        epochs: int | None,
        loop: Loop,
        lag_s: float = 0.0,
        is_one_task: bool = False,
    ) -> None:
        """`given` is what traineta's own flags say, and `stated` that with the command's.

        A fit's output may come `lag_s` after its end.
        """
        self._given, self._stated, self._epochs, self._lag_s = given, stated, epochs, lag_s
        self.loop = loop
        self.fitting: object = None  # what tells of the fit that is followed
        self.fit_outcome: events.Outcome | None = None
        self._printed_parts, self._bars = PrintedParts(given.parts, is_one_task), BarsOfParts()
        self._framed: FramedFit | None = None
        self._framed_parts = FramedParts()
        self._framed_process: object = None
        self._looked_at = 0.0
        self._foreseen: tuple[int | None] | None = None
        self._text = ThinnedText()
        self._hooked = HookedBars()
        self._settings: dict[str, float] = {}  # that the hooks have seen
        self._observed: tuple[object, float] = None, 0.0  # whose loop it is, and when last
        self._fit_ended_at = -lag_s
        self._has_fitted_an_epoch = False  # as a whole fit

    def take(
        self, at: float, item: Item, process: object, state: RunState
    ) -> Iterator[events.Event]:
        """Takes a line of output, or what the hooks in a `process` have seen of a plain loop."""
        if isinstance(item, Printed):
            if not self._bars.is_drawn_in(item.text):
                text = item.text if self.fitting else self._hooked.without_drawing(at, item.text)
                yield from self._take_text(self._text.read(at, text, item.is_whole), state)
            return
        if isinstance(item, BatchesSeen):
            if self.loop.is_told and self._is_of_the_loop(at, process):
                yield events.BatchesTimed(**vars(item) | {"at": at})
            return
        yield from self._take_text(self._text.flush(), state)
        if isinstance(item, StackSeen):
            yield from self._take_stack(at, item, process, state)
            return
        if isinstance(item, SettingsSeen):
            self._printed_parts.take_settings(item.settings)
        elif isinstance(item, BarSeen):
            is_of_parts = self._bars.claims(item, state.job)
            yield from self._after_loop(self._bars.see(at, item, state.job), state)
            if is_of_parts:
                return
        if isinstance(item, SettingsSeen) or self._is_of_the_loop(at, process):
            for facts in self._hooked.facts_in(at, item):
                self._settings |= facts.remarks.settings
                yield from self.loop.take(at, facts, state)

    def flush(self, state: RunState) -> Iterator[events.Event]:
        """Tells what the loop has shown since the last time, if that is due."""
        yield from self._take_text(self._text.flush(), state)
        yield from self.loop.flush(state)

    def finish(self, state: RunState, at: float) -> Iterator[events.Event]:
        """Tells all that is left, once the script has come to a good end."""
        yield from self._take_text(self._text.flush(), state)
        yield from self._take_stack(at, StackSeen(at, []), self._framed_process, state)
        yield from self.loop.finish(state, at)

    def _take_stack(
        self, at: float, stack: StackSeen, process: object, state: RunState
    ) -> Iterator[events.Event]:
        """Takes a look at a program. Of programs side by side, one is followed."""
        is_busy = (self._framed or self._framed_parts.is_open) and at < self._looked_at + SILENT_S
        if process != self._framed_process and (is_busy or not (stack.loops or stack.is_fitting)):
            return
        self._framed_process = process
        self._looked_at = at
        framed = self._framed
        others = [loop for loop in stack.loops if not self._framed_parts.holds(loop)]
        fit = fit_among(replace(stack, loops=others), framed.latest.number if framed else None)
        if framed and not (fit and fit.number == framed.latest.number):
            self._framed = None
            is_over = all(loop.number != framed.latest.number for loop in stack.loops)
            for facts in framed.last_facts() if is_over else ():
                yield from self.loop.take(at, facts, state)
            yield from self.loop.flush(state, is_all=True)
        yield from self._after_loop(self._framed_parts.see(at, stack, fit), state)
        if fit and not self.fitting:
            if self._framed is None:
                self._framed = FramedFit(fit)
            if fit.rule:  # which counts before the command's flags
                self.loop.given = self._given
            within = stack.loops[stack.loops.index(fit) + 1 :]
            for facts in self._framed.facts_in(at, fit, within):
                yield from self.loop.take(at, facts, state)
        later = None if self._framed_parts.may_go_on else stack.later
        if (fit or stack.is_fitting) and (later,) != self._foreseen:
            self._foreseen = (later,)
            yield from self.loop.flush(state, is_all=True)
            yield events.Foreseen(at, later)

    def _take_text(self, moments: Iterable[Moment], state: RunState) -> Iterator[events.Event]:
        for at, facts in moments:
            assert at is not None
            if facts.part:
                yield from self._take_sign(at, facts.part, state)
            if self._is_of_the_loop(at, None):
                yield from self.loop.take(at, facts, state)

    def _take_sign(self, at: float, sign: PartSign, state: RunState) -> Iterator[events.Event]:
        self._printed_parts.take_settings(self.loop.tree.settings)
        for event in self._after_loop(self._printed_parts.see(at, sign, state.job), state):
            if not (self.fitting and isinstance(event, events.FitEnded)):
                yield event

    def _after_loop(self, news: Iterator[events.Event], state: RunState) -> Iterator[events.Event]:
        """The events of parts, each after all that the loop has shown until then."""
        for event in news:
            yield from self.loop.flush(state, is_all=True)
            yield event

    def take_of_hook(
        self, event: events.Event, process: object, state: RunState
    ) -> Iterator[events.Event]:
        """One fit is followed at a time. The next that begins after its end is followed next."""
        if isinstance(event, events.OfParts):
            yield event
            return
        is_free = self.fitting in (None, process)
        if isinstance(event, events.FitBegan) and is_free and self._is_whole(event.plan):
            yield from self.begin_fit(process, event.plan)
        if self.fitting == process:
            if isinstance(event, events.FitBegan | events.Replanned) and not event.plan.stop:
                event = replace(event, plan=overridden(event.plan, self._given))
            yield from self.take_of_fit(event, state)

    def begin_fit(self, teller: object, plan: Plan) -> Iterator[events.Event]:
        self.fitting, self.fit_outcome = teller, None
        self._restart_loop(self._fit_ended_at)
        if plan.max_epochs != plan.start_epoch + 1:
            yield from self._bars.holds_a_fit()

    def take_of_fit(self, event: events.Event, state: RunState) -> Iterator[events.Event]:
        if isinstance(event, events.Ended):  # the script goes on, but no training does
            self.fitting, self.fit_outcome, self._fit_ended_at = None, event.outcome, event.at
            self._restart_loop(event.at)
            if event.outcome != "abandoned" or not state.plan.hook:  # else its hook has failed
                yield events.FitEnded(event.at, part_state(event))
        elif not state.agrees_with(event):
            yield event

    def restart(self, at: float) -> None:
        """Forgets all but the settings, as for a notebook's next cell."""
        self._printed_parts, self._bars = PrintedParts(self._given.parts), BarsOfParts()
        self._framed_parts = FramedParts()
        self._foreseen = None
        self._restart_loop(at)

    def begin_command(self, at: float, stated: Overrides, epochs: int | None, trains: bool) -> None:
        """Forgets all, for what a shell script does next, which has flags of its own."""
        self._stated = stated
        self._epochs = epochs
        self._settings = {}
        self._observed = None, 0.0
        self.restart(at)
        self.loop.is_doubted = not trains

    def _restart_loop(self, at: float) -> None:
        self._hooked = HookedBars()
        self._framed = None
        self.loop = Loop(self._stated, self._epochs, at, is_doubted=True)
        self.loop.tree.add(None, Facts(remarks=Remarks(self._settings)))

    def _is_of_the_loop(self, at: float, process: object) -> bool:
        """What a fit prints is no loop of its own. Of loops side by side, one is followed."""
        if self.fitting or at < self._fit_ended_at + self._lag_s:
            return False
        observed, heard_at = self._observed
        is_taken = self.loop.is_training and at < heard_at + SILENT_S
        if process and is_taken and process != observed:
            return False
        self._observed = (process, at) if process else self._observed
        return True

    def _is_whole(self, plan: Plan) -> bool:
        """Whether a fit is a whole training. A script may call `fit` for each of its epochs."""
        is_one_epoch = plan.max_epochs == plan.start_epoch + 1
        is_part = is_one_epoch and (self._has_fitted_an_epoch or self.loop.has_position)
        self._has_fitted_an_epoch = is_one_epoch
        return not is_part
