"""The sinks that a live run may have. Each opens only where it has something to do."""

from collections.abc import Callable

from traineta.runtime.session import Sink
from traineta.sinks import callback, database, display, journal, kubeflow, notify, slurm
from traineta.sinks.context import RunContext

# In the order in which they are shown a status, and closed.
SINKS: list[Callable[[RunContext], Sink | None]] = [
    journal.open_journal,
    journal.open_report,
    database.open_database,
    callback.open_callback,
    display.open_display,
    slurm.open_slurm,
    kubeflow.open_kubeflow,
    notify.open_notify,
]


def open_sinks(context: RunContext) -> list[Sink]:
    """All that apply to the run. One that cannot be opened costs a warning."""
    sinks = []
    for open_sink in SINKS:
        try:
            if sink := open_sink(context):
                sinks.append(sink)
        except Exception as error:
            context.guard.absorb(error, "open one of its outputs")
    return sinks
