"""The one pipeline of every live run: sources, events, state, engine, status, sinks."""

import contextlib
import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from traineta.forecast.engine import Engine
from traineta.forecast.methods import Method
from traineta.forecast.scorecard import Scorecard
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.forecast.status import Status
from traineta.portable.guard import Guard


class Source:
    """Where events come from. Each is applied to `state` before the next is asked for."""

    def poll(self, state: RunState) -> Iterable[events.Event]:
        """The events since the last call. It never waits."""
        return ()

    def finish(self, state: RunState, ended: events.Ended) -> Iterable[events.Event]:
        """The last events, which come just before `ended`."""
        return ()


class Sink:
    """Where events and statuses go. One that raises is closed and dropped, and the others go on."""

    doing = "show the forecast"  # completes the warning "could not ..."
    gap_s: float | None = None  # it has no use for a status more often; None for no status at all
    wants_checks = False  # a status at every check, however soon
    is_essential = False  # it is what a command is run for, so its fault is raised to the caller

    def record(self, event: events.Event, state: RunState) -> None:
        """Receives an event, which has been applied to `state`."""

    def show(self, status: Status) -> None:
        """Receives the status of a run that goes on."""

    def finish(self, status: Status) -> None:
        """Receives the status of a run that has ended."""

    def close(self) -> None:
        """Gives back what it holds."""

    def discard(self) -> None:
        """Closes the sink of a run that never began, and leaves no trace if it can."""
        self.close()


class Session:
    """Joins the sources and sinks of one run. Whoever has the clock calls `poll` and `publish`."""

    def __init__(
        self, started: events.Started, method: Method, guard: Guard, sources: Iterable[Source] = ()
    ) -> None:
        self.state = RunState(started)
        self.sources = list(sources)
        self.has_ended = False
        self._method = method
        self._engine = Engine(method)
        self._guard = guard
        self._shown_at: dict[Sink, float] = {}  # its keys are the open sinks, in order
        self._scorecard = Scorecard()
        self._is_at_check = False
        self._has_forecast = False

    def add_sinks(self, sinks: Sequence[Sink], past: Iterable[events.Event] = ()) -> None:
        """Adds sinks, and has them record the `past` events, which have been applied already."""
        self._shown_at |= dict.fromkeys(sinks, -math.inf)
        for event in past:
            self._record(sinks, event)

    def poll(self) -> None:
        """Applies all that the sources have.

        When one reports a new fit, those before it are asked again, since what the history has
        for that fit must come before its checks. Once is enough: a poll may bring hundreds.
        """
        for index, source in enumerate(self.sources):
            new_events = iter(source.poll(self.state))
            for event in new_events:
                self.apply_all([event])
                if isinstance(event, events.FitBegan):
                    for earlier_source in self.sources[:index]:
                        self.apply_all(earlier_source.poll(self.state))
                    break
            self.apply_all(new_events)
        self._guard.report_deferred()

    def apply_all(self, new_events: Iterable[events.Event]) -> None:
        """Applies events that have come together. A sink that wants checks is shown each."""
        for event in new_events:
            self.apply(event)
            if self._is_at_check:
                self._show([sink for sink in self._shown_at if sink.wants_checks], self.status)

    def apply(self, event: events.Event) -> None:
        """Applies one event to the state, and has each sink record it."""
        self._is_at_check = isinstance(event, events.Checking)
        self.state.apply(event)
        self._record(self._shown_at, event)

    def status(self, now: float | None = None, state: RunState | None = None) -> Status:
        """The run's status: by default as of the last event, as a replay of the journal gives."""
        if now is None:
            now = self.state.at
        return self._engine.status(state or self.state, now)

    def publish(self, now: float | None = None, status: Status | None = None) -> None:
        """Shows the status to each sink that is due one. It is worked out only if there is any."""
        if now is None:
            now = self.state.at
        due_sinks = [
            sink
            for sink, shown_at in self._shown_at.items()
            if (sink.gap_s is not None and abs(now - shown_at) >= sink.gap_s)
            or (sink.wants_checks and self._is_at_check)
        ]
        has_time_left = self._show(due_sinks, lambda: status or self.status(now))
        if not has_time_left:
            return
        # The first forecast rests on a warm-up, so no gap has to pass before the second.
        if self._has_forecast:
            self._shown_at |= {sink: now for sink in due_sinks if sink in self._shown_at}
        self._has_forecast = True

    def tick(self, now: float) -> None:
        """Notes that time has passed with no news. A thread calls it, so it runs no user's code."""
        self.apply(events.Waited(now))
        sinks = [sink for sink in self._status_sinks() if not sink.wants_checks]
        self._show(sinks, self.status)

    def end(self, ended: events.Ended) -> None:
        """Applies the last events, shows the sinks the end, and closes them."""
        self.has_ended = True
        try:
            self._finish_sources(ended)
            score = None
            if ended.outcome == "finished":
                score = self._scorecard.score(ended.at)
            self.apply(replace(ended, score=score))
            if self._status_sinks():
                self.publish_end(self.status())
        finally:
            self.close()

    def publish_end(self, status: Status) -> None:
        """Shows the sinks the last status of the run."""
        self._for_each(self._status_sinks(), lambda sink: sink.finish(status))

    def close(self) -> None:
        """Closes the sinks, with no word on how the run ended."""
        sinks = self._shown_at
        self._shown_at = {}
        self._for_each(sinks, lambda sink: sink.close())
        self._guard.report_deferred()

    def _status_sinks(self) -> list[Sink]:
        return [sink for sink in self._shown_at if sink.gap_s is not None]

    def _finish_sources(self, ended: events.Ended) -> None:
        for source in self.sources:
            try:
                self.apply_all(source.finish(self.state, ended))
            except Exception as error:
                self._guard.absorb(error, "follow the run")

    def _record(self, sinks: Iterable[Sink], event: events.Event) -> None:
        self._for_each(sinks, lambda sink: sink.record(event, self.state))

    def _show(self, sinks: list[Sink], status_now: Callable[[], Status]) -> bool:
        """Shows the sinks a status, and returns whether that had a time left."""
        self._is_at_check = False
        if not sinks:
            return False
        status = status_now()
        self._for_each(sinks, lambda sink: sink.show(status))
        remaining = status.forecast.remaining
        if remaining and not status.forecast.uncounted:
            self._scorecard.add(status.elapsed_s, remaining)
        return remaining is not None

    def _for_each(self, sinks: Iterable[Sink], call: Callable[[Sink], None]) -> None:
        for sink in list(sinks):
            try:
                call(sink)
            except Exception as error:
                if sink.is_essential:
                    raise
                self._guard.absorb(error, sink.doing)
                self._drop(sink)

    def _drop(self, sink: Sink) -> None:
        if self._shown_at.pop(sink, None) is None:
            return
        # Its first fault has been reported, and a second would add nothing.
        with contextlib.suppress(Exception):
            sink.close()
