"""Keeps the forecast in a Slurm job's Comment, and lowers a limit that is far too long."""

import time

from traineta.cluster import slurm
from traineta.cluster.allocation import LONGEST_AGE_S, recent_allocation
from traineta.forecast.limit import time_to_ask
from traineta.forecast.status import Status
from traineta.portable.background import PeriodicTask
from traineta.portable.guard import Guard
from traineta.session import environment
from traineta.session.pipeline import Sink
from traineta.session.sinks.context import RunContext
from traineta.views import wording

FIRST_GAP_S, SHORTEST_COMMENT_GAP_S, LONGEST_COMMENT_GAP_S = 3.0, 60.0, 600.0
LAST_COMMENT_TIMEOUT_S = 2.5
# A limit cannot be raised again. So it is lowered late, by much or not at all, and with room.
TIGHTEN_FROM, TIGHTEN_BELOW, TIGHTEN_ROOM = 0.25, 0.7, 1.25
_SIGNATURE = "traineta: "


class SlurmSink(Sink):
    """Holds the latest status for threads that talk to Slurm."""

    doing, gap_s = "reach Slurm", 0.25

    def __init__(self, job: str, guard: Guard, comments: bool, tightens: bool) -> None:
        self._job = job
        self._status: Status | None = None
        self._tasks = []
        if comments:
            comment = self._comment
            self._tasks.append(PeriodicTask(self.doing, guard, comment, FIRST_GAP_S, comment))
        if tightens:
            self._tasks.append(PeriodicTask(self.doing, guard, self._tighten, FIRST_GAP_S))

    def show(self, status: Status) -> None:
        self._status = status

    def finish(self, status: Status) -> None:
        self._status = status

    def close(self) -> None:
        for task in self._tasks:
            task.close(LAST_COMMENT_TIMEOUT_S)

    def _comment(self) -> float:
        """Sets the Comment, after the user's own."""
        status = self._status
        if not (status and (status.forecast.remaining or status.ended)):
            return 1.0
        own = recent_allocation(self._job).comment.partition(_SIGNATURE)[0].rstrip()
        slurm.set_comment(self._job, f"{own} {_SIGNATURE}{wording.comment(status)}".lstrip())
        return min(max(status.elapsed_s / 20, SHORTEST_COMMENT_GAP_S), LONGEST_COMMENT_GAP_S)

    def _tighten(self) -> float:
        status = self._status
        if not (status and status.limit and status.forecast.remaining):
            return 1.0
        is_unsure = status.job and status.job.is_partial
        if is_unsure or (status.forecast.fraction or 0) < TIGHTEN_FROM:
            return 1.0
        held = recent_allocation(self._job)
        ahead_s = TIGHTEN_ROOM * status.forecast.remaining.quantile(1)
        wanted_s = time_to_ask(time.time() - held.began + ahead_s, held.signal_lead_s)
        if held.ends and wanted_s < TIGHTEN_BELOW * (held.ends - held.began):
            slurm.set_limit(self._job, wanted_s)
            recent_allocation(self._job, longest_age_s=0)
        return LONGEST_AGE_S


def open_slurm(context: RunContext) -> Sink | None:
    job = context.started.place.slurm_job
    comments, tightens = map(slurm.is_switched_on, (environment.COMMENT, environment.TIGHTEN))
    if job and context.speaks_for_job and (comments or tightens):
        return SlurmSink(job, context.guard, comments, tightens)
    return None
