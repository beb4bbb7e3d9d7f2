"""Sends messages of all runs in the history, for `traineta serve --notify`."""

import math
from dataclasses import replace
from datetime import datetime

from traineta.forecast.forecast import Forecast, ForecastOfJob
from traineta.history.array_entries import job_key
from traineta.history.entry import Entry, Mishap
from traineta.history.listing import Listing
from traineta.history.liveness import VOUCHED_S
from traineta.views import list_wording as words
from traineta.views import wording
from traineta.views.notify.messages import message
from traineta.views.notify.outbox import Outbox
from traineta.views.notify.outlook import Outlook, State, killed, stalled
from traineta.views.notify.policy import Told, is_worth_telling_of_a_stall, with_end_told


class Messenger:
    """Sends the messages that are due for listed runs, from the moment of its first listing.

    Of a run that sends its own it reports only the death, unless it `speaks_for_all`.
    """

    def __init__(self, outbox: Outbox, speaks_for_all: bool) -> None:
        self._outbox = outbox
        self._speaks_for_all = speaks_for_all
        self._records: dict[str, Told] = {}  # by `job_key`
        self._mishaps_told: set[tuple[str, Mishap]] = set()  # of arrays, by `job_key`
        self._began: float | None = None
        self._listed_at = -math.inf
        self._doubts_deaths_until = -math.inf

    def note_outage(self, now: float) -> None:
        """Notes that the history cannot be read. Runs cannot update their rows then either."""
        # They try again ever more rarely, so the longer it lasts, the later they are back.
        self._doubts_deaths_until = now + VOUCHED_S + (now - self._listed_at)

    def send_due_messages(self, listing: Listing) -> None:
        """Compares each run with what has been said of it, and sends what the policy asks for."""
        is_first_listing = self._began is None
        if self._began is None:
            self._began = listing.now
        self._listed_at = listing.now
        for entry in listing.runs:
            if entry.snapshot.imported_from or self._is_doubted(entry):
                continue
            is_recent = not is_first_listing and entry.snapshot.liveness.heard >= self._began
            if entry.is_live or is_recent or job_key(entry) in self._records:
                self._follow(entry, is_first_listing)

    def _follow(self, entry: Entry, is_first_listing: bool) -> None:
        key = job_key(entry)
        outlook = _outlook(entry)
        if key not in self._records:
            # The forecast of a run that was already under way is not worth a message.
            self._records[key] = with_end_told(Told(), outlook) if is_first_listing else Told()
        if self._speaks_for(entry):
            self._records[key] = self._outbox.tell_if_due(self._records[key], outlook)
        if entry.is_live:
            self._follow_tasks(entry, is_first_listing)

    def _follow_tasks(self, array: Entry, is_first_listing: bool) -> None:
        """Tells of an array's first task with each mishap, since hundreds may have the same."""
        for task in array.tasks:
            mishap = task.mishap
            if mishap is None or self._is_doubted(task) or not self._speaks_for(task):
                continue
            key = (job_key(array), mishap)
            if key in self._mishaps_told:
                continue
            name = f"{task.snapshot.name} (task {task.snapshot.liveness.place.slurm_job})"
            outlook = replace(_outlook(task), name=name)
            if mishap == "stalled" and not is_worth_telling_of_a_stall(outlook):
                continue
            self._mishaps_told.add(key)
            if task.is_live or not is_first_listing:
                self._outbox.send(message(mishap, outlook, Told()))

    def _is_doubted(self, entry: Entry) -> bool:
        """Whether it may seem dead only since the shared history was down."""
        has_lapsed = _has_vanished(entry) and entry.snapshot.liveness.alive_until is not None
        return has_lapsed and entry.now < self._doubts_deaths_until

    def _speaks_for(self, entry: Entry) -> bool:
        if entry.state == "pruned":
            return False
        if self._speaks_for_all or _has_vanished(entry):
            return True
        return not entry.snapshot.liveness.place.notifies


def _has_vanished(entry: Entry) -> bool:
    """Whether it has died with nothing left of it to record or report that."""
    return entry.state == "died" and not entry.snapshot.outcome


def _outlook(entry: Entry) -> Outlook:
    snapshot = entry.snapshot
    elapsed_s = snapshot.elapsed_s
    if entry.state == "running":
        elapsed_s += entry.now - snapshot.liveness.heard
    outlook = Outlook(
        name=snapshot.name,
        state=_state(entry),
        elapsed_s=elapsed_s,
        forecast=_forecast(entry),
        position=words.position(entry),
        fit_chance=entry.fit_chance,
        ending=_ending(entry),
        divergence=snapshot.divergence,
        is_sampled=snapshot.liveness.pulse == "samples",
    )
    if entry.limit:
        limit_at, limit_name = entry.limit
        outlook = replace(outlook, limit=limit_name, limit_left_s=max(limit_at - entry.now, 0))
    # An array's stall is that of its tasks, which are told of by themselves.
    if entry.state == "stalled" and not entry.tasks:
        return stalled(outlook, entry.silence_s)
    if _has_vanished(entry):
        return killed(outlook)
    return outlook


def _state(entry: Entry) -> State:
    if entry.is_live:
        return "running"
    return "finished" if entry.state == "finished" else "failed"


def _ending(entry: Entry) -> str:
    error = entry.snapshot.error
    cause = f" ({error})" if error else ""
    time_taken = words.time_taken(entry) or wording.duration(0)
    return f"{words.state(entry)}{cause} after {time_taken}, at {words.position(entry)}."


def _forecast(entry: Entry) -> Forecast:
    snapshot = entry.snapshot
    made_at = datetime.fromtimestamp(entry.now).astimezone()
    fields = (made_at, snapshot.reason, None, entry.remaining, snapshot.fraction)
    if not snapshot.parts:
        return Forecast(*fields, uncounted=snapshot.uncounted)
    parts = {"done": snapshot.parts.done, "total": snapshot.parts.total}
    return ForecastOfJob(*fields, uncounted=snapshot.uncounted, parts=parts)
