"""Sends the messages of a live run."""

import threading
import time
from dataclasses import replace
from functools import partial

from traineta.forecast.silence import Silence, silence_of
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.forecast.status import Status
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
_TELLS_OF_SILENCE = events.SignOfProgress | events.IoSampled | events.MonitorLost | events.Waited


class NotifySink(Sink):
    """Shows each status to the policy. A thread notices when progress has ceased."""

    doing = "send a message"
    gap_s = 1.0

    def __init__(self, receivers: Receivers, guard: Guard) -> None:
        self._outbox = Outbox(receivers, partial(guard.absorb, doing=self.doing))
        self._sent_so_far = Told()
        self._lock = threading.Lock()
        self._latest: Outlook | None = None
        # The silence at the last event, with its start on the monotonic clock.
        self._silence = Silence(time.monotonic(), None)
        self._waiter: int | None = None  # the process that waits for a monitored command
        self._task = PeriodicTask(self.doing, guard, self._check_silence, SILENCE_CHECK_GAP_S)

    def record(self, event: events.Event, state: RunState) -> None:
        if state.launched:
            self._waiter = state.started.place.pid
        if isinstance(event, _TELLS_OF_SILENCE):
            silence = silence_of(state)
            lasted_s = max(event.at - silence.since, 0.0)
            self._silence = Silence(time.monotonic() - lasted_s, silence.usual_s)

    def show(self, status: Status) -> None:
        outlook = replace(outlook_of(status), is_sampled=self._waiter is not None)
        self._latest = outlook
        if not self._silence.stalled_s(time.monotonic()):
            self._send_if_due(outlook)
        last_word = message("failed", killed(outlook), self._sent_so_far)
        self._outbox.send_if_killed(last_word, unless_alive=self._waiter)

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

    def _check_silence(self) -> float:
        latest = self._latest
        stalled_s = self._silence.stalled_s(time.monotonic())
        if latest and stalled_s:
            self._send_if_due(stalled(latest, stalled_s))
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
