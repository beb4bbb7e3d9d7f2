"""Sends the messages of a live run."""

import math
import threading
import time
from functools import partial

from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.forecast.status import Status
from traineta.history.liveness import longest_part_s, stall_after_s
from traineta.portable.background import PeriodicTask
from traineta.portable.events import PRUNED
from traineta.portable.guard import Guard
from traineta.session.pipeline import Sink
from traineta.session.sinks.context import RunContext
from traineta.views.notify.messages import message
from traineta.views.notify.outbox import Outbox
from traineta.views.notify.outlook import Outlook, killed, outlook_of, stalled
from traineta.views.notify.policy import Told
from traineta.views.notify.receivers import Receivers, or_the_environments

SILENCE_CHECK_GAP_S = 1.0
PARTS_TO_A_PACE = 3
_PROGRESS = events.Training | events.FitBegan | events.FitEnded | events.OfParts


class NotifySink(Sink):
    """Shows each status to the policy. A thread notices when progress has ceased."""

    doing, gap_s = "send a message", 1.0

    def __init__(self, receivers: Receivers, guard: Guard) -> None:
        self._outbox = Outbox(receivers, partial(guard.absorb, doing=self.doing))
        self._told, self._lock = Told(), threading.Lock()
        self._latest: Outlook | None = None
        self._progressed_at, self._longest_silence_s = time.monotonic(), 0.0
        self._stall_after_s = math.inf
        self._task = PeriodicTask(self.doing, guard, self._check_silence, SILENCE_CHECK_GAP_S)

    def record(self, event: events.Event, state: RunState) -> None:
        if isinstance(event, _PROGRESS):
            now = time.monotonic()
            silences_s = self._longest_silence_s, state.longest_silence_s, now - self._progressed_at
            self._longest_silence_s, self._progressed_at = max(silences_s), now
            self._stall_after_s = stall_after_s(_usual_silence_s(state, self._longest_silence_s))

    def show(self, status: Status) -> None:
        self._latest = now = outlook_of(status)
        if not self._is_silent():
            self._tell_if_due(now)
        self._outbox.send_if_killed(message("failed", killed(now), self._told))

    def finish(self, status: Status) -> None:
        if status.ended and status.ended.error != PRUNED:
            self._tell_if_due(outlook_of(status))
        self._latest = None

    def close(self) -> None:
        """With no word of the end, the command that was followed has been killed."""
        self._task.close()
        if self._latest:
            self._tell_if_due(killed(self._latest))
        self._outbox.close()

    def _tell_if_due(self, now: Outlook) -> None:
        with self._lock:
            self._told = self._outbox.tell_if_due(self._told, now)

    def _is_silent(self) -> bool:
        return time.monotonic() - self._progressed_at > self._stall_after_s

    def _check_silence(self) -> float:
        if (latest := self._latest) and self._is_silent():
            silence_s = time.monotonic() - self._progressed_at
            self._tell_if_due(stalled(latest, silence_s))
        return SILENCE_CHECK_GAP_S


def _usual_silence_s(state: RunState, longest_s: float) -> float | None:
    """None where nothing tells how long the present work takes, as of a first epoch or a stage."""
    job, progress = state.job, state.progress
    if any(part.name is None and not part.runs for part in job.running.values()):
        return longest_part_s(job, longest_s) if job.ended >= PARTS_TO_A_PACE else None
    is_training = state.fit_ended_at is None and not state.has_run_its_course
    has_a_pace = progress.counts_batches or len(state.timeline.marks) > 2
    has_validated = progress.checks or not state.validates
    return longest_s if is_training and has_a_pace and has_validated else None


def open_notify(context: RunContext) -> Sink | None:
    """TRAINETA_NOTIFY is for whatever speaks for the job, so that nothing is sent twice."""
    given = context.options.notify
    if context.speaks_for_job:
        receivers = or_the_environments(given)
    else:
        is_asked = given and context.options.speaks_for_job  # under `traineta run`
        receivers = given.but_for_the_environments() if given and is_asked else Receivers()
    return NotifySink(receivers, context.guard) if receivers.urls else None
