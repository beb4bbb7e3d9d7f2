"""The sinks that a live run may have. Each opens only where it has something to do."""

from collections.abc import Callable, Sequence

from traineta.session.pipeline import Sink
from traineta.session.sinks import (
    callback,
    database,
    display,
    journal,
    json_file,
    kubeflow,
    notify,
    printed_json,
    slurm,
)
from traineta.session.sinks.context import RunContext

Opener = Callable[[RunContext], Sink | None]

# Sinks are shown a status, and closed, in this order.
RECORDS: list[Opener] = [journal.open_journal, database.open_database]
OUTPUTS: list[Opener] = [
    journal.open_report,
    callback.open_callback,
    display.open_display,
    slurm.open_slurm,
    kubeflow.open_kubeflow,
    notify.open_notify,
    json_file.open_json_file,
    printed_json.open_printed_json,
]


def open_sinks(context: RunContext, openers: Sequence[Opener]) -> list[Sink]:
    """Opens the sinks that apply to the run. One that cannot be opened costs a warning."""
    sinks = []
    for open_sink in openers:
        try:
            sink = open_sink(context)
        except Exception as error:
            context.guard.absorb(error, "open one of its outputs")
            continue
        if sink:
            sinks.append(sink)
    return sinks
