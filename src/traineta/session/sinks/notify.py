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
from traineta.session.sinks.context import RunContext, Watcher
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

    doing = "send a message"
    gap_s = 1.0

    def __init__(self, receivers: Receivers, guard: Guard) -> None:
        self._outbox = Outbox(receivers, partial(guard.absorb, doing=self.doing))
        self._sent_so_far = Told()
        self._lock = threading.Lock()
        self._latest: Outlook | None = None
        self._progressed_at = time.monotonic()
        self._longest_silence_s = 0.0
        self._stall_after_s = math.inf
        self._task = PeriodicTask(self.doing, guard, self._check_silence, SILENCE_CHECK_GAP_S)

    def record(self, event: events.Event, state: RunState) -> None:
        if not isinstance(event, _PROGRESS):
            return
        now = time.monotonic()
        silence_s = now - self._progressed_at
        self._longest_silence_s = max(self._longest_silence_s, state.longest_silence_s, silence_s)
        self._progressed_at = now
        self._stall_after_s = stall_after_s(_usual_silence_s(state, self._longest_silence_s))

    def show(self, status: Status) -> None:
        outlook = outlook_of(status)
        self._latest = outlook
        if not self._is_silent():
            self._send_if_due(outlook)
        self._outbox.send_if_killed(message("failed", killed(outlook), self._sent_so_far))

    def finish(self, status: Status) -> None:
        if status.ended and status.ended.error != PRUNED:
            self._send_if_due(outlook_of(status))
        self._latest = None

    def close(self) -> None:
        """Closes the outbox. If no end has been shown, the command was killed, and it says so."""
        self._task.close()
        if self._latest:
            self._send_if_due(killed(self._latest))
        self._outbox.close()

    def _send_if_due(self, outlook: Outlook) -> None:
        with self._lock:
            self._sent_so_far = self._outbox.tell_if_due(self._sent_so_far, outlook)

    def _is_silent(self) -> bool:
        return time.monotonic() - self._progressed_at > self._stall_after_s

    def _check_silence(self) -> float:
        latest = self._latest
        if latest and self._is_silent():
            silence_s = time.monotonic() - self._progressed_at
            self._send_if_due(stalled(latest, silence_s))
        return SILENCE_CHECK_GAP_S


class WatchedNotifySink(Sink):
    """Sends the messages of a watched run, whose log shows by itself a stall or a kill.

    The run outlives its watcher, so no message goes out if this process is killed.
    """

    doing = "send a message"
    gap_s = 0.0
    is_essential = True

    def __init__(self, receivers: Receivers, watcher: Watcher) -> None:
        self._outbox = Outbox(receivers)
        self._watcher = watcher
        self._sent_so_far = Told()

    def show(self, status: Status) -> None:
        self._sent_so_far = self._outbox.tell_if_due(self._sent_so_far, self._watcher.outlook())

    def finish(self, status: Status) -> None:
        self.show(status)

    def close(self) -> None:
        self._outbox.close()


def _usual_silence_s(state: RunState, longest_s: float) -> float | None:
    """How long the present work may be silent; None if unknown, as of a first epoch or a stage."""
    job = state.job
    is_in_an_opaque_part = any(part.name is None and not part.runs for part in job.running.values())
    if is_in_an_opaque_part:
        if job.ended < PARTS_TO_A_PACE:
            return None
        return longest_part_s(job, longest_s)
    is_training = state.fit_ended_at is None and not state.has_run_its_course
    has_a_pace = state.progress.counts_batches or len(state.timeline.marks) > 2
    has_validated = state.progress.checks or not state.validates
    if is_training and has_a_pace and has_validated:
        return longest_s
    return None


def open_notify(context: RunContext) -> Sink | None:
    """Opens the messages, if they have a receiver."""
    receivers = _receivers(context)
    if not (receivers and receivers.urls):
        return None
    if context.watcher:
        return WatchedNotifySink(receivers, context.watcher)
    return NotifySink(receivers, context.guard)


def _receivers(context: RunContext) -> Receivers | None:
    """Where the messages go. TRAINETA_NOTIFY is for whatever speaks for the job, to send once."""
    given = context.options.notify
    if context.watcher:
        return given
    if context.speaks_for_job:
        return or_the_environments(given)
    # Under `traineta run`, the monitor sends to TRAINETA_NOTIFY, and the script to the rest.
    if given and context.options.speaks_for_job:
        return given.but_for_the_environments()
    return None
