"""What an unchanged script does, by its hooks and its output: fits, plain loops and parts."""

from collections.abc import Iterator
from dataclasses import replace

from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.loops.console.part_signs import part_sign
from traineta.loops.overrides import Overrides, overridden
from traineta.loops.plain_loop import Item, Loop, Printed, TentativeLoop
from traineta.loops.shown_parts import BarsOfParts, PrintedParts
from traineta.portable.events import part_state
from traineta.portable.observations import BarSeen, SettingsSeen
from traineta.portable.plan import Plan

SILENT_S = 10.0  # after which another process's loop may take over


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
        self._settings = SettingsSeen(0.0, {})
        self._observed: tuple[object, float] = None, 0.0  # whose loop it is, and when last
        self._fit_ended_at = -lag_s
        self._has_fitted_an_epoch = False  # as a whole fit

    def take(
        self, at: float, item: Item, process: object, state: RunState
    ) -> Iterator[events.Event]:
        """Takes a line of output, or what the hooks in a `process` have seen of a plain loop."""
        if isinstance(item, SettingsSeen):
            self._settings = SettingsSeen(0.0, self._settings.settings | item.settings)
            self._printed_parts.take_settings(item.settings)
        elif isinstance(item, BarSeen):
            is_of_parts = self._bars.claims(item, state.job)
            yield from self._bars.see(at, item, state.job)
            if is_of_parts:
                return
        elif isinstance(item, Printed) and (sign := part_sign(item.text, item.is_whole)):
            self._printed_parts.take_settings(self.loop.parser.settings)
            for event in self._printed_parts.see(at, sign, state.job):
                yield from () if self.fitting and isinstance(event, events.FitEnded) else [event]
            if sign.is_alone:
                return
        elif isinstance(item, Printed) and self._bars.is_drawn_in(item.text):
            return
        if isinstance(item, SettingsSeen) or self._is_of_the_loop(at, process):
            yield from self.loop.take(at, item, state)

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
        self._restart_loop(at)

    def _restart_loop(self, at: float) -> None:
        self.loop = TentativeLoop(self._stated, self._epochs, at)
        list(self.loop.take(0.0, self._settings))

    def _is_of_the_loop(self, at: float, process: object) -> bool:
        """What a fit prints is no loop of its own. Of loops side by side, one is followed."""
        if self.fitting or at < self._fit_ended_at + self._lag_s:
            return False
        observed, heard_at = self._observed
        is_taken = self.loop.parser.is_training and at < heard_at + SILENT_S
        if process and is_taken and process != observed:
            return False
        self._observed = (process, at) if process else self._observed
        return True

    def _is_whole(self, plan: Plan) -> bool:
        """Whether a fit is a whole training. A script may call `fit` for each of its epochs."""
        is_one_epoch = plan.max_epochs == plan.start_epoch + 1
        is_part = is_one_epoch and (self._has_fitted_an_epoch or self.loop.parser.has_position)
        self._has_fitted_an_epoch = is_one_epoch
        return not is_part
