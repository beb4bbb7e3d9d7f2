"""Keeps a run's events in memory."""

from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.session.pipeline import Sink


class EventList(Sink):
    """The events so far. Of a log that is read anew when it changes, those of the last reading."""

    def __init__(self) -> None:
        self.events: list[events.Event] = []

    def record(self, event: events.Event, state: RunState) -> None:
        is_anew = isinstance(event, events.FitBegan) and not (state.launched or state.job.begun)
        if is_anew or (isinstance(event, events.JobPlanned) and event.is_anew):
            self.events = []
        self.events.append(event)
