"""The forecasts that a recorded run had, or would have had under another method."""

from collections.abc import Iterable, Iterator

from traineta.forecast.engine import Engine
from traineta.forecast.methods import Method
from traineta.forecast.status import Status
from traineta.run import events
from traineta.run.state import RunState


def replay(
    started: events.Started, record: Iterable[events.Event], method: Method
) -> Iterator[Status]:
    """A status after each piece of work, after each check or reading, and at the end."""
    state, engine = RunState(started), Engine(method)
    for event in record:
        state.apply(event)
        if isinstance(event, events.Work | events.Checked | events.Read | events.Ended):
            yield engine.status(state, event.at)
