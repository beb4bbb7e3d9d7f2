"""What a run owes to the cluster around it: to Slurm, to Kubeflow and to a shared history."""

import contextlib
import functools
import os
import time
from pathlib import Path
from typing import TYPE_CHECKING

from traineta.cluster import slurm
from traineta.core import events
from traineta.forecast.limit import time_to_ask
from traineta.forecast.status import Status
from traineta.runtime import environment
from traineta.runtime.background import PeriodicTask
from traineta.runtime.guard import Guard
from traineta.views import wording

if TYPE_CHECKING:
    from traineta.history.indexer import JournalIndexer

LIMIT_GAP_S = 900.0  # an administrator may raise it
COMMENT_GAPS_S, KUBEFLOW_GAP_S, SHARING_GAPS_S = (60.0, 600.0), 5.0, (10.0, 60.0)
LONGEST_GOODBYE_S = 5.0
# A limit cannot be raised again. So it is lowered late, by much or not at all, and with room.
TIGHTEN_FROM, TIGHTEN_BELOW, TIGHTEN_ROOM = 0.25, 0.7, 1.25
_SIGNATURE = "traineta: "


class Duties:
    """The run's thread only leaves its latest status here, and picks up its allocation."""

    def __init__(
        self, started: events.Started, journal: Path | None, metrics: dict[str, float], guard: Guard
    ) -> None:
        self._started, self._metrics = started, metrics
        self._latest: tuple[Status, float] | None = None
        self._allocations: list[slurm.Allocation] = []
        self._periodics: list[PeriodicTask] = []
        self.needs_status = False
        if job := started.place.job:
            self._serve_slurm(job, guard)
        if environment.is_train_job():
            self.needs_status, post = True, self._post
            self._periodics.append(PeriodicTask("tell Kubeflow", guard, post, KUBEFLOW_GAP_S, post))
        if journal and os.environ.get("TRAINETA_DATABASE"):
            self._periodics.append(PeriodicTask("use its history", guard, _Sharer(journal), 2.0))

    def see(self, status: Status) -> None:
        self._latest = status, time.time()

    def allocated(self, at: float) -> events.Allocated | None:
        """If there is news of it."""
        if not self._allocations:
            return None
        job, zero = self._allocations.pop(0), self._started.time
        ends_at = job.ends and job.ends - zero
        return events.Allocated(at, job.began - zero, ends_at, job.hosts, job.signal_lead_s)

    def close(self) -> None:
        for periodic in self._periodics:
            periodic.close(LONGEST_GOODBYE_S / 2)

    def _serve_slurm(self, job: str, guard: Guard) -> None:
        def ask() -> float:
            self._allocations.append(_allocation(job))
            return LIMIT_GAP_S

        self._periodics.append(PeriodicTask("reach Slurm", guard, ask, 0.0))
        if slurm.is_switched_on(environment.COMMENT):
            self.needs_status, comment = True, functools.partial(self._comment, job)
            self._periodics.append(PeriodicTask("reach Slurm", guard, comment, 3.0, comment))
        if slurm.is_switched_on(environment.TIGHTEN):
            self.needs_status, tighten = True, functools.partial(self._tighten, job)
            self._periodics.append(PeriodicTask("reach Slurm", guard, tighten, 3.0))

    def _comment(self, job: str) -> float:
        """It follows the user's own."""
        status = self._latest[0] if self._latest else None
        if not (status and (status.forecast.remaining or status.ended)):
            return 1.0
        own = _allocation(job).comment.partition(_SIGNATURE)[0].rstrip()
        slurm.set_comment(job, f"{own} {_SIGNATURE}{wording.comment(status)}".lstrip())
        return _gap(status.elapsed_s, COMMENT_GAPS_S)

    def _tighten(self, job: str) -> float:
        status = self._latest[0] if self._latest else None
        if not (status and status.limit and status.forecast.remaining):
            return 1.0
        if (status.forecast.fraction or 0) < TIGHTEN_FROM:
            return 1.0
        held, ahead_s = _allocation(job), TIGHTEN_ROOM * status.forecast.remaining.quantile(1)
        wanted_s = time_to_ask(time.time() - held.began + ahead_s, held.signal_lead_s)
        if held.ends and wanted_s < TIGHTEN_BELOW * (held.ends - held.began):
            slurm.set_limit(job, wanted_s)
            _asked.cache_clear()
            self._allocations.append(_allocation(job))
        return LIMIT_GAP_S

    def _post(self) -> float:
        from traineta.cluster import kubeflow  # TLS is slow to load

        if self._latest:
            kubeflow.post(self._latest[0], time.time() - self._latest[1], self._metrics.copy())
        return KUBEFLOW_GAP_S


class _Sharer:
    """Keeps the run's row current, for those who cannot see its journal."""

    def __init__(self, journal: Path) -> None:
        self._journal, self._began = journal, time.time()

    @functools.cached_property
    def _indexer(self) -> "JournalIndexer":
        from traineta.history.indexer import JournalIndexer

        return JournalIndexer(self._journal)

    def __call__(self) -> float:
        from traineta.history import database, index  # SQLAlchemy is slow to load

        gap_s = _gap(time.time() - self._began, SHARING_GAPS_S)
        with database.connect() as connection, contextlib.suppress(FileNotFoundError):
            index.mark_alive(connection, self._indexer, time.time() + 3 * gap_s)
        return gap_s


def _allocation(job: str) -> slurm.Allocation:
    """A sweep in one process asks once for all its runs."""
    return _asked(job, time.monotonic() // LIMIT_GAP_S)


@functools.lru_cache(maxsize=1)
def _asked(job: str, period: float) -> slurm.Allocation:
    return slurm.query_allocation(job)


def _gap(age_s: float, bounds: tuple[float, float]) -> float:
    return min(max(age_s / 20, bounds[0]), bounds[1])
