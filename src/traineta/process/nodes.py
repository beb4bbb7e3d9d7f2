"""The monitors on a job's other nodes, whose journals the leading one follows."""

import contextlib
from collections import defaultdict, deque
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from traineta.core.events import Advanced, IoSampled
from traineta.distribution import Floats
from traineta.history.journal import JournalError, JournalReader
from traineta.timing.shifts import LEAST_BYTES

SCAN_GAP_S, LONGEST_LAG_S, READINGS_KEPT = 1.0, 3.0, 40
NOTABLE = 0.1
LOGICAL, DEVICE, STALLED, CPU = range(4)


class NodeStats:
    def __init__(self, node: str) -> None:
        self.node = node
        self._reads: deque[IoSampled] = deque([IoSampled(0.0, 0, 0, 0.0)], READINGS_KEPT)

    def add(self, read: IoSampled) -> None:
        if len(self._reads) > 2 and read.at - self._reads[-2].at < SCAN_GAP_S:
            self._reads.pop()
        self._reads.append(read)

    def rates(self) -> Floats:
        """Over the later half of its life, at most."""
        first, last = self._reads[len(self._reads) // 2 - 1], self._reads[-1]
        return (_counts(last) - _counts(first)) / max(last.at - first.at, 1e-3)

    def counts_at(self, now: float) -> Floats:
        """Its news comes late, so it is carried forward a little."""
        last = self._reads[-1]
        return _counts(last) + self.rates() * min(max(now - last.at, 0), LONGEST_LAG_S)


class NodeAggregator:
    def __init__(self, folder: Path, began: float, node: str) -> None:
        """`node` is empty for the monitor of a script, which runs no task itself."""
        self._folder, self._began = folder, began
        self._own = NodeStats(node)
        self._others: dict[Path, tuple[JournalReader, NodeStats]] = {}
        self._speaker: NodeStats | None = None
        self._scanned_at, self._totals = -SCAN_GAP_S, np.zeros(4)

    def news(self, now: float) -> Iterator[Advanced]:
        """The progress of the first that prints any, since the first rank may be on any node."""
        if now - self._scanned_at >= SCAN_GAP_S:
            self._scanned_at = now
            with contextlib.suppress(OSError):
                self._scan()
        for reader, member in self._others.values():
            with contextlib.suppress(OSError, JournalError):  # it has ended, and cleared up
                for event in reader.new_events():
                    at = event.at + reader.started.time - self._began
                    if isinstance(event, IoSampled):
                        member.add(replace(event, at=at))
                    elif isinstance(event, Advanced) and self._speaker in (None, member):
                        self._speaker = member
                        yield replace(event, at=at)

    def total(self, own: IoSampled) -> IoSampled:
        """Bandwidth is summed, as in I/O-ETEM. The job stalls as long as its most stalled node."""
        self._own.add(own)
        if not self._others:
            return own
        members = [self._own, *(member for _, member in self._others.values())]
        counts = np.array([member.counts_at(own.at) for member in members])
        totals = np.where(np.arange(4) == STALLED, counts.max(axis=0), counts.sum(axis=0))
        self._totals = np.maximum(self._totals, totals)
        rates: dict[str, Floats] = defaultdict(lambda: np.zeros(4))
        for member in (member for member in members if member.node):
            rates[member.node] += member.rates()
        logical, device, stalled_s, cpu_s = self._totals.tolist()
        return IoSampled(
            own.at, int(logical), int(device), stalled_s, cpu_s, len(rates), _slowest(rates)
        )

    def _scan(self) -> None:
        self._folder.touch()
        for path in self._folder.glob("nodes/*.jsonl"):
            if path not in self._others and path.stat().st_mtime >= self._began - 1:
                with contextlib.suppress(JournalError):  # its header is yet to be written
                    self._others[path] = (
                        (reader := JournalReader(path)),
                        NodeStats(reader.started.name),
                    )


def _slowest(by_node: dict[str, Floats]) -> str | None:
    """In lockstep all read alike, and the slowest is the one that never waits for the others."""
    names, rates = list(by_node), np.array(list(by_node.values()))
    bandwidths = rates[:, :STALLED].max(axis=1)
    reads_less = (
        1 - bandwidths / bandwidths.max() if bandwidths.max() > LEAST_BYTES else 0 * bandwidths
    )
    for lag in (reads_less, rates[:, STALLED], rates[:, CPU] / max(rates[:, CPU].max(), NOTABLE)):
        if np.ptp(lag) >= NOTABLE:
            return names[int(lag.argmax())]
    return None


def _counts(read: IoSampled) -> Floats:
    return np.array([read.logical_bytes, read.device_bytes, read.stalled_s, read.cpu_s])
