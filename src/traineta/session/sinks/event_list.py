"""Keeps a run's events in memory."""

from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.session.pipeline import Sink


class EventList(Sink):
    """Lists the events so far. Of a log that is read anew, it keeps the last reading."""

    def __init__(self) -> None:
        self.events: list[events.Event] = []

    def record(self, event: events.Event, state: RunState) -> None:
        if _begins_a_reading(event, state):
            self.events = []
        self.events.append(event)


def _begins_a_reading(event: events.Event, state: RunState) -> bool:
    if isinstance(event, events.FitBegan):
        return not (state.launched or state.job.begun)
    return isinstance(event, events.JobPlanned) and event.is_anew
