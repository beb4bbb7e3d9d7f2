"""The monitors on a job's other nodes, whose journals the leading one follows."""

import contextlib
from collections import defaultdict, deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.state import events
from traineta.forecast.state.events import IoSampled
from traineta.forecast.timing.shifts import LEAST_BYTES
from traineta.forecast.timing.timeline import CPU, STALLED
from traineta.monitor.forwarded import ForwardedJournal

SCAN_GAP_S = 1.0
LONGEST_LAG_S = 3.0
SAMPLES_KEPT = 40
NOTABLE = 0.1
_OF_A_FIT = events.FitBegan | events.FitEnded | events.Replanned | events.Recounted
_PROGRESS = _OF_A_FIT | events.Rechecked | events.Training | events.OfParts


class NodeStats:
    """The latest samples of one node's I/O."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._samples: deque[IoSampled] = deque([IoSampled(0.0, 0, 0, 0.0)], SAMPLES_KEPT)

    def add(self, sample: IoSampled) -> None:
        if len(self._samples) > 2 and sample.at - self._samples[-2].at < SCAN_GAP_S:
            self._samples.pop()
        self._samples.append(sample)

    def rates(self) -> Floats:
        """Each counter a second, over the later half of its life, at most."""
        first = self._samples[len(self._samples) // 2 - 1]
        last = self._samples[-1]
        return (_counts(last) - _counts(first)) / max(last.at - first.at, 1e-3)

    def counts_at(self, now: float) -> Floats:
        """Its counters. Its news comes late, so they are carried forward a little."""
        last = self._samples[-1]
        return _counts(last) + self.rates() * min(max(now - last.at, 0), LONGEST_LAG_S)


class NodeAggregator:
    """Sums the I/O of a job's nodes, and passes on the progress of one that prints any."""

    def __init__(self, folder: Path, began: float, node: str) -> None:
        """`node` is empty for the monitor of a script, which runs no task itself."""
        self._folder = folder
        self._began = began
        self._this_node = NodeStats(node)
        self._others: dict[Path, tuple[ForwardedJournal, NodeStats]] = {}
        self._speaker: NodeStats | None = None
        self._scanned_at = -SCAN_GAP_S
        self._totals = np.zeros(4)

    def progress(self, now: float) -> Iterator[events.Event]:
        """The progress of the first node that prints any. The first rank may be on any node."""
        if now - self._scanned_at >= SCAN_GAP_S:
            self._scanned_at = now
            with contextlib.suppress(OSError):
                self._scan()
        for journal, node in self._others.values():
            for event in journal.new_events():
                if isinstance(event, IoSampled):
                    node.add(event)
                elif isinstance(event, _PROGRESS) and self._speaker in (None, node):
                    self._speaker = node
                    yield event

    def total(self, sample: IoSampled) -> IoSampled:
        """The whole job's sample. Reads are summed, as in I/O-ETEM; the longest stall counts."""
        self._this_node.add(sample)
        if not self._others:
            return sample
        nodes = [self._this_node, *(node for _, node in self._others.values())]
        counts = np.array([node.counts_at(sample.at) for node in nodes])
        totals = np.where(np.arange(4) == STALLED, counts.max(axis=0), counts.sum(axis=0))
        self._totals = np.maximum(self._totals, totals)
        rates: dict[str, Floats] = defaultdict(lambda: np.zeros(4))
        for node in nodes:
            if node.name:
                rates[node.name] += node.rates()
        logical, device, stalled_s, cpu_s = self._totals.tolist()
        return IoSampled(
            sample.at, int(logical), int(device), stalled_s, cpu_s, len(rates), _slowest(rates)
        )

    def _scan(self) -> None:
        self._folder.touch()
        for path in self._folder.glob("nodes/*.jsonl"):
            if path in self._others or path.stat().st_mtime < self._began - 1:
                continue
            journal = ForwardedJournal.open(path, self._began)
            if journal:
                self._others[path] = journal, NodeStats(journal.started.name)


def _slowest(by_node: dict[str, Floats]) -> str | None:
    """The node that lags. In lockstep all read alike, and it is the one that never waits."""
    names = list(by_node)
    rates = np.array(list(by_node.values()))
    bandwidths = rates[:, :STALLED].max(axis=1)
    reads_less = np.zeros(len(names))
    if bandwidths.max() > LEAST_BYTES:
        reads_less = 1 - bandwidths / bandwidths.max()
    computes_more = rates[:, CPU] / max(rates[:, CPU].max(), NOTABLE)
    for lag in (reads_less, rates[:, STALLED], computes_more):
        if np.ptp(lag) >= NOTABLE:
            return names[int(lag.argmax())]
    return None


def _counts(sample: IoSampled) -> Floats:
    return np.array([sample.logical_bytes, sample.device_bytes, sample.stalled_s, sample.cpu_s])
