"""Keeps a run's events in memory."""

from traineta.core import events
from traineta.core.state import RunState
from traineta.runtime.session import Sink


class EventList(Sink):
    """The events so far. Of a log, which is read anew when it changes, those of its latest fit."""

    def __init__(self) -> None:
        self.events: list[events.Event] = []

    def record(self, event: events.Event, state: RunState) -> None:
        if isinstance(event, events.FitBegan) and not state.launched:
            self.events = []
        self.events.append(event)
