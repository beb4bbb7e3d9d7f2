"""Runs as Prometheus reads them."""

from collections import Counter
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, Gauge, generate_latest

from traineta.distribution import summary
from traineta.history.entry import Entry
from traineta.history.listing import Listing
from traineta.views.wording import printable

_RUN = ("id", "name", "job_id")  # Prometheus has its own use for "job"
_GAUGES = {
    "runs": ("Live runs, and those of the latest that died.", ("state",)),
    "run_fraction": ("The share of a live run that is done.", _RUN),
    "run_remaining_seconds": ("Its time left, and the ends of its range.", (*_RUN, "bound")),
    "run_fit_chance": ("Its chance of ending within its time limit.", _RUN),
    "run_silence_seconds": ("The time since it last wrote.", _RUN),
    "node_free_seconds": ("The time until a node's last run has ended.", ("node",)),
}


def prometheus_metrics(listing: Listing) -> bytes:
    """The live runs and their nodes, in Prometheus's text format."""
    registry, states = CollectorRegistry(), Counter(entry.state for entry in listing.runs)
    gauges = {
        name: Gauge(f"traineta_{name}", *it, registry=registry) for name, it in _GAUGES.items()
    }
    for state in ("running", "stalled", "died"):
        gauges["runs"].labels(state).set(states[state])
    for entry in (entry for entry in listing.runs if entry.is_live):
        run = (
            entry.snapshot.run_id,
            entry.snapshot.name,
            entry.snapshot.liveness.place.slurm_job or "",
        )
        for name, labels, value in _figures(entry):
            if value is not None:
                gauges[name].labels(*map(_label, run), *labels).set(value)
    for node in listing.nodes:
        if node.free_in:
            gauges["node_free_seconds"].labels(_label(node.name)).set(node.free_in.estimate)
    return generate_latest(registry)


def _label(text: str) -> str:
    """The text without control characters, but for newlines, which the format escapes."""
    return "\n".join(map(printable, text.split("\n")))


def _figures(entry: Entry) -> Iterator[tuple[str, list[str], float | None]]:
    yield "run_fraction", [], entry.snapshot.fraction
    yield "run_fit_chance", [], entry.fit_chance
    yield "run_silence_seconds", [], entry.now - entry.snapshot.liveness.heard
    for bound, seconds in summary(entry.remaining).items() if entry.remaining else ():
        yield "run_remaining_seconds", [bound], seconds
