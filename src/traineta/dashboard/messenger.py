"""Sends messages of all runs in the history, for `traineta serve --notify`."""

from dataclasses import replace
from datetime import datetime

from traineta.forecast.forecast import Forecast, ForecastOfJob
from traineta.history.array_entries import job_key
from traineta.history.entry import Entry
from traineta.history.listing import Listing
from traineta.views import list_wording as words
from traineta.views import wording
from traineta.views.notify.outbox import Outbox
from traineta.views.notify.outlook import Outlook, State, killed, stalled
from traineta.views.notify.policy import Told, with_end_told


class Messenger:
    """Sends the messages that are due for listed runs, from the moment of its first listing.

    Of a run that sends its own it reports only the death, unless it `speaks_for_all`.
    """

    def __init__(self, outbox: Outbox, speaks_for_all: bool) -> None:
        self._outbox = outbox
        self._speaks_for_all = speaks_for_all
        self._records: dict[str, Told] = {}  # by `job_key`
        self._began: float | None = None

    def send_due_messages(self, listing: Listing) -> None:
        """Compares each run with what has been said of it, and sends what the policy asks for."""
        is_first_listing = self._began is None
        if self._began is None:
            self._began = listing.now
        for entry in listing.runs:
            if entry.snapshot.imported_from:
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

    def _speaks_for(self, entry: Entry) -> bool:
        if entry.state == "pruned":
            return False
        if self._speaks_for_all or entry.state == "died":
            return True
        return not entry.snapshot.liveness.place.notifies


def _outlook(entry: Entry) -> Outlook:
    snapshot = entry.snapshot
    silence_s = entry.now - snapshot.liveness.heard
    elapsed_s = snapshot.elapsed_s
    if entry.state == "running":
        elapsed_s += silence_s
    outlook = Outlook(
        name=snapshot.name,
        state=_state(entry),
        elapsed_s=elapsed_s,
        forecast=_forecast(entry),
        position=words.position(entry),
        fit_chance=entry.fit_chance,
        ending=_ending(entry),
    )
    if entry.limit:
        limit_at, limit_name = entry.limit
        outlook = replace(outlook, limit=limit_name, limit_left_s=max(limit_at - entry.now, 0))
    if entry.state == "stalled":
        return stalled(outlook, silence_s)
    if entry.state == "died":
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
