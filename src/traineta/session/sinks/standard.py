"""The sinks that a live run may have. Each opens only where it has something to do."""

from collections.abc import Callable, Sequence

from traineta.session.pipeline import Sink
from traineta.session.sinks import callback, database, display, journal, kubeflow, notify, slurm
from traineta.session.sinks.context import RunContext

Opener = Callable[[RunContext], Sink | None]

# In the order in which they are shown a status, and closed.
RECORDS: list[Opener] = [journal.open_journal, database.open_database]
OUTPUTS: list[Opener] = [
    journal.open_report,
    callback.open_callback,
    display.open_display,
    slurm.open_slurm,
    kubeflow.open_kubeflow,
    notify.open_notify,
]


def open_sinks(context: RunContext, openers: Sequence[Opener] = (*RECORDS, *OUTPUTS)) -> list[Sink]:
    """All that apply to the run. One that cannot be opened costs a warning."""
    sinks = []
    for open_sink in openers:
        try:
            if sink := open_sink(context):
                sinks.append(sink)
        except Exception as error:
            context.guard.absorb(error, "open one of its outputs")
    return sinks
