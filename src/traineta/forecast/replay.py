"""The forecasts that a recorded run had, or would have had under another method."""

from collections.abc import Iterable, Iterator

from traineta.forecast.engine import Engine
from traineta.forecast.methods import Method
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.forecast.status import Status


def replay(
    started: events.Started, record: Iterable[events.Event], method: Method, every: int = 1
) -> Iterator[Status]:
    """A status after each piece of work, check or sample, but `every` events apart; and a last."""
    return statuses_of(RunState(started), record, method, every)


def statuses_of(
    state: RunState, record: Iterable[events.Event], method: Method, every: int
) -> Iterator[Status]:
    """The statuses of `replay`, from a state that is left at the end of the record."""
    engine = Engine(method)
    due = 0
    for number, event in enumerate(record):
        state.apply(event)
        is_due = number >= due and isinstance(event, events.Forecastable)
        if is_due or isinstance(event, events.Summarised | events.Ended):
            due = number + every
            yield engine.status(state, state.at)
