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

    doing = "show the forecast"  # for the warning
    gap_s: float | None = None  # it has no use for a status more often; None for no status at all
    wants_checks = False  # a status at every check, however soon

    def record(self, event: events.Event, state: RunState) -> None:
        """Takes an event, which has been applied to `state`."""

    def show(self, status: Status) -> None:
        """Takes the status of a run that goes on."""

    def finish(self, status: Status) -> None:
        """Takes the status of a run that has ended."""

    def close(self) -> None:
        """Gives back what it holds."""

    def discard(self) -> None:
        """As `close`, for a run that never began. It leaves no trace if it can."""
        self.close()


class Session:
    """Joins the sources and sinks of one run. Whoever has the clock calls `poll` and `publish`."""

    def __init__(
        self, started: events.Started, method: Method, guard: Guard, sources: Iterable[Source] = ()
    ) -> None:
        self.state, self.sources = RunState(started), list(sources)
        self.has_ended = False
        self._engine, self._guard = Engine(method), guard
        self._shown_at: dict[Sink, float] = {}
        self._scorecard = Scorecard()
        self._is_at_check = self._has_forecast = False

    def add_sinks(self, sinks: Sequence[Sink], past: Iterable[events.Event] = ()) -> None:
        """`past` are events that have been applied already, and that the sinks are to record."""
        self._shown_at |= dict.fromkeys(sinks, -math.inf)
        for event in past:
            self._record(sinks, event)

    def poll(self) -> None:
        """Applies all that the sources have.

        When one tells of a new fit, those before it are asked again, since what the history has
        for that fit must come before its checks. Once is enough: a poll may bring hundreds.
        """
        for place, source in enumerate(self.sources):
            news = iter(source.poll(self.state))
            for event in news:
                self.apply_all([event])
                if isinstance(event, events.FitBegan):
                    for earlier in self.sources[:place]:
                        self.apply_all(earlier.poll(self.state))
                    break
            self.apply_all(news)
        self._guard.report_deferred()

    def apply_all(self, news: Iterable[events.Event]) -> None:
        """Applies events that have come together. A sink that wants checks is shown each."""
        for event in news:
            self.apply(event)
            if self._is_at_check:
                self._show([it for it in self._shown_at if it.wants_checks], self.status)

    def apply(self, event: events.Event) -> None:
        self._is_at_check = isinstance(event, events.Checking)
        self.state.apply(event)
        self._record(self._shown_at, event)

    def status(self, now: float | None = None, state: RunState | None = None) -> Status:
        """By default as of the last event, which is what a replay of the journal gives."""
        return self._engine.status(state or self.state, self.state.at if now is None else now)

    def publish(self, now: float | None = None, status: Status | None = None) -> None:
        """Shows the status to each sink that is due one. It is worked out only if there is any."""
        now = self.state.at if now is None else now
        due = [
            sink
            for sink, shown_at in self._shown_at.items()
            if (sink.gap_s is not None and abs(now - shown_at) >= sink.gap_s)
            or (sink.wants_checks and self._is_at_check)
        ]
        if self._show(due, lambda: status or self.status(now)):
            if self._has_forecast:  # the first rests on a warm-up, so the second follows at once
                self._shown_at |= {sink: now for sink in due if sink in self._shown_at}
            self._has_forecast = True

    def tick(self, now: float) -> None:
        """Notes that time has passed with no news. A thread calls it, so it runs no user's code."""
        self.apply(events.Waited(now))
        waiting = [it for it in self._shown_at if it.gap_s is not None and not it.wants_checks]
        self._show(waiting, self.status)

    def end(self, ended: events.Ended) -> None:
        """Applies the last events, tells the sinks of the end, and closes them."""
        self.has_ended = True
        try:
            for source in self.sources:
                try:
                    self.apply_all(source.finish(self.state, ended))
                except Exception as error:
                    self._guard.absorb(error, "follow the run")
            score = self._scorecard.score(ended.at) if ended.outcome == "finished" else None
            self.apply(replace(ended, score=score))
            if watching := [sink for sink in self._shown_at if sink.gap_s is not None]:
                status = self.status()
                self._for_each(watching, lambda sink: sink.finish(status))
        finally:
            self.close()

    def close(self) -> None:
        """Closes the sinks, with no word on how the run ended."""
        sinks, self._shown_at = self._shown_at, {}
        self._for_each(sinks, lambda sink: sink.close())
        self._guard.report_deferred()

    def _record(self, sinks: Iterable[Sink], event: events.Event) -> None:
        self._for_each(sinks, lambda sink: sink.record(event, self.state))

    def _show(self, sinks: list[Sink], status_now: Callable[[], Status]) -> bool:
        """Whether they were shown a time left."""
        self._is_at_check = False
        if not sinks:
            return False
        status = status_now()
        self._for_each(sinks, lambda sink: sink.show(status))
        if status.forecast.remaining:
            self._scorecard.add(status.elapsed_s, status.forecast.remaining)
        return status.forecast.remaining is not None

    def _for_each(self, sinks: Iterable[Sink], call: Callable[[Sink], None]) -> None:
        for sink in list(sinks):
            try:
                call(sink)
            except Exception as error:
                self._guard.absorb(error, sink.doing)
                if self._shown_at.pop(sink, None) is not None:
                    with contextlib.suppress(Exception):  # its first fault has been told
                        sink.close()
