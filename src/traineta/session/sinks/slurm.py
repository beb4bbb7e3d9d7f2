"""Keeps the forecast in a Slurm job's Comment, and lowers a limit that is far too long."""

import time
from functools import cached_property

from traineta.cluster import slurm
from traineta.cluster.allocation import LONGEST_AGE_S, recent_allocation
from traineta.cluster.lone_command import has_a_lone_command
from traineta.forecast.limit import time_to_ask
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.forecast.status import Status
from traineta.portable.background import PeriodicTask
from traineta.portable.guard import Guard
from traineta.session import environment
from traineta.session.pipeline import Sink
from traineta.session.sinks.context import RunContext
from traineta.views import wording

FIRST_GAP_S = 3.0
RETRY_GAP_S = 1.0  # while there is no forecast to act on
SHORTEST_COMMENT_GAP_S = 60.0
LONGEST_COMMENT_GAP_S = 600.0
LAST_COMMENT_TIMEOUT_S = 2.5
# A limit cannot be raised again. So it is lowered late, by much or not at all, and with room.
TIGHTEN_FROM = 0.25  # the share of the run that must be done
TIGHTEN_BELOW = 0.7  # the new limit must be under this share of the old
TIGHTEN_ROOM = 1.25  # times the longest that the run may yet take
_SIGNATURE = "traineta: "


class SlurmSink(Sink):
    """Holds the latest status for threads that talk to Slurm."""

    doing = "reach Slurm"
    gap_s = 0.25

    def __init__(self, job: str, guard: Guard, comments: bool, tightens: bool) -> None:
        self._job = job
        self._status: Status | None = None
        self._is_all_known = False
        self._tasks = []
        if comments:
            comment = self._comment
            self._tasks.append(PeriodicTask(self.doing, guard, comment, FIRST_GAP_S, comment))
        if tightens:
            self._tasks.append(PeriodicTask(self.doing, guard, self._tighten, FIRST_GAP_S))

    def record(self, event: events.Event, state: RunState) -> None:
        self._is_all_known = _is_all_known(state)

    def show(self, status: Status) -> None:
        self._status = status

    def finish(self, status: Status) -> None:
        self._status = status

    def close(self) -> None:
        for task in self._tasks:
            task.close(LAST_COMMENT_TIMEOUT_S)

    def _comment(self) -> float:
        """Sets the Comment, after the user's own, and returns the seconds until the next."""
        status = self._status
        if status is None or not (status.forecast.remaining or status.ended):
            return RETRY_GAP_S
        old_comment = recent_allocation(self._job).comment
        users_comment = old_comment.partition(_SIGNATURE)[0].rstrip()
        comment = f"{users_comment} {_SIGNATURE}{wording.comment(status)}"
        slurm.set_comment(self._job, comment.lstrip())
        return min(max(status.elapsed_s / 20, SHORTEST_COMMENT_GAP_S), LONGEST_COMMENT_GAP_S)

    def _tighten(self) -> float:
        """Lowers a limit that is far too long, and returns the seconds until the next try."""
        status = self._status
        if not (status and status.limit and status.forecast.remaining):
            return RETRY_GAP_S
        share_done = status.forecast.fraction or 0
        may_have_more = status.forecast.uncounted or not self._is_all_known
        if may_have_more or share_done < TIGHTEN_FROM:
            return RETRY_GAP_S
        if not self._is_alone_in_script:
            return LONGEST_AGE_S
        allocation = recent_allocation(self._job)
        used_s = time.time() - allocation.began
        ahead_s = TIGHTEN_ROOM * status.forecast.remaining.quantile(1)
        wanted_s = time_to_ask(used_s + ahead_s, allocation.signal_lead_s)
        if allocation.ends and wanted_s < TIGHTEN_BELOW * (allocation.ends - allocation.began):
            slurm.set_limit(self._job, wanted_s)
            # The answer that is kept still has the old limit.
            recent_allocation(self._job, longest_age_s=0)
        return LONGEST_AGE_S

    @cached_property
    def _is_alone_in_script(self) -> bool:
        """Whether the job's script starts nothing but this process."""
        return has_a_lone_command(slurm.batch_script(self._job))


def _is_all_known(state: RunState) -> bool:
    """Whether anything has said what follows. Nothing need, of a run in the user's own code."""
    job = state.job
    if job.planned_total or "frames" in job.foreseen:
        return True
    plan = state.plan
    return not (state.launched or plan.read_from or plan.hook)


def open_slurm(context: RunContext) -> Sink | None:
    """Opens the sink for the run's Slurm job, if comments or tightening are switched on."""
    job = context.started.place.slurm_job
    if not (job and context.speaks_for_job):
        return None
    comments = slurm.is_switched_on(environment.COMMENT)
    tightens = context.options.tightens
    if not (comments or tightens):
        return None
    return SlurmSink(job, context.guard, comments, tightens)
