"""Keeps a run's entry in the bandwidth ledger current, from a thread."""

from statistics import fmean

from traineta.forecast.timing.contention import Load
from traineta.forecast.timing.timeline import DEVICE, Timeline
from traineta.history import database, ledger
from traineta.portable.background import PeriodicTask
from traineta.portable.guard import Guard
from traineta.session.pipeline import Sink

FIRST_GAP_S = 2.0
LONGEST_GAP_S = 20.0
GAPS_TO_EXPIRY = 3


class BandwidthReporter(Sink):
    """Tells the ledger what the run reads from its storage, and learns what others do."""

    doing = "use its history"

    def __init__(self, run_id: str, storage: str, timeline: Timeline, guard: Guard) -> None:
        self._run_id = run_id
        self._storage = storage
        self._timeline = timeline
        self._loads: list[Load] = []
        self._task = PeriodicTask(self.doing, guard, self._renew, FIRST_GAP_S, self._end)

    @property
    def load(self) -> Load:
        """What others took meanwhile, on average."""
        loads = self._loads or [Load()]
        taken = fmean(load.taken for load in loads)
        other_runs = max(load.other_runs for load in loads)
        return Load(loads[-1].peak, taken, other_runs)

    def close(self) -> None:
        self._task.close(timeout_s=2)

    def _renew(self) -> float:
        now = self._timeline.last_sampled_at
        gap = min(max(now / 10, FIRST_GAP_S), LONGEST_GAP_S)
        window = min(max(now / 2, 1e-3), GAPS_TO_EXPIRY * gap)
        before, after = self._timeline.counts_at(now - window, now)[:, DEVICE]
        self._claim(float(after - before) / window, GAPS_TO_EXPIRY * gap)
        return gap

    def _end(self) -> None:
        if self._loads:
            self._claim(0.0, 0.0)

    def _claim(self, bandwidth: float, lasts_s: float) -> None:
        with database.connect() as connection:
            ledger.claim(connection, self._run_id, self._storage, bandwidth, lasts_s)
            self._loads.append(ledger.load_on(connection, self._storage, but=self._run_id))
