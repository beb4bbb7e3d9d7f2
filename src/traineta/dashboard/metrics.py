"""Runs as Prometheus reads them."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from traineta.distribution import summary
from traineta.history.entry import Entry
from traineta.history.listing import Listing
from traineta.views.wording import printable

# Prometheus has its own use for the label "job".
_RUN_LABELS = ("id", "name", "job_id")
_GAUGES = {
    "runs": ("Live runs, and those of the latest that died.", ("state",)),
    "run_fraction": ("The share of a live run that is done.", _RUN_LABELS),
    "run_remaining_seconds": ("Its time left, and the ends of its range.", (*_RUN_LABELS, "bound")),
    "run_fit_chance": ("Its chance of ending within its time limit.", _RUN_LABELS),
    "run_silence_seconds": ("The time since its last progress.", _RUN_LABELS),
    "node_free_seconds": ("The time until a node's last run has ended.", ("node",)),
}


def prometheus_metrics(listing: Listing) -> bytes:
    """The live runs and their nodes, in Prometheus's text format."""
    registry = CollectorRegistry()
    gauges = {
        name: Gauge(f"traineta_{name}", meaning, labels, registry=registry)
        for name, (meaning, labels) in _GAUGES.items()
    }
    count_by_state = Counter(entry.state for entry in listing.runs)
    for state in ("running", "stalled", "died"):
        gauges["runs"].labels(state).set(count_by_state[state])
    for entry in listing.runs:
        if not entry.is_live:
            continue
        for name, more_labels, value in _figures(entry):
            if value is not None:
                gauges[name].labels(*_run_labels(entry), *more_labels).set(value)
    for node in listing.nodes:
        if node.free_in:
            gauges["node_free_seconds"].labels(_label(node.name)).set(node.free_in.estimate)
    return generate_latest(registry)


def _run_labels(entry: Entry) -> list[str]:
    snapshot = entry.snapshot
    slurm_job = snapshot.liveness.place.slurm_job or ""
    return [_label(text) for text in (snapshot.run_id, snapshot.name, slurm_job)]


def _label(text: str) -> str:
    """The text without control characters, but for newlines, which the format escapes."""
    return "\n".join(map(printable, text.split("\n")))


def _figures(entry: Entry) -> Iterator[tuple[str, list[str], float | None]]:
    """A live run's gauges: the name of each, its labels beside the run's, and its value."""
    yield "run_fraction", [], entry.snapshot.fraction
    yield "run_fit_chance", [], entry.fit_chance
    yield "run_silence_seconds", [], entry.silence_s
    if entry.remaining and entry.snapshot.uncounted:
        yield "run_remaining_seconds", ["at_least"], entry.remaining.estimate
    elif entry.remaining:
        for bound, seconds in summary(entry.remaining).items():
            yield "run_remaining_seconds", [bound], seconds
