"""Sends messages of all runs in the history, for `traineta serve --notify`."""

from datetime import datetime

from traineta.forecast.forecast import Forecast, ForecastOfJob
from traineta.history.array_entries import job_key
from traineta.history.entry import Entry
from traineta.history.listing import Listing
from traineta.views import list_wording as words
from traineta.views import wording
from traineta.views.notify.outbox import Outbox
from traineta.views.notify.outlook import Outlook, killed, stalled
from traineta.views.notify.policy import Told, with_end_told


class Messenger:
    """Keeps what has been told of each run. What happened before it began is no news."""

    def __init__(self, outbox: Outbox, speaks_for_all: bool) -> None:
        """Unless it `speaks_for_all`, it tells only the death of a run that sends its own."""
        self._outbox, self._speaks_for_all = outbox, speaks_for_all
        self._told: dict[str, Told] = {}
        self._began: float | None = None

    def see(self, listing: Listing) -> None:
        is_first, self._began = self._began is None, self._began or listing.now
        told = self._told
        for entry in listing.runs:
            key, liveness = job_key(entry), entry.snapshot.liveness
            is_new = not is_first and liveness.heard >= self._began
            if entry.snapshot.imported_from or not (entry.is_live or is_new or key in told):
                continue
            now = _outlook(entry)
            told[key] = told.get(key) or (with_end_told(Told(), now) if is_first else Told())
            is_ours = self._speaks_for_all or not liveness.place.notifies or entry.state == "died"
            if is_ours and entry.state != "pruned":
                told[key] = self._outbox.tell_if_due(told[key], now)


def _outlook(entry: Entry) -> Outlook:
    snapshot, limit = entry.snapshot, entry.limit
    silence_s = entry.now - snapshot.liveness.heard
    where, took = words.position(entry), words.time_taken(entry) or wording.duration(0)
    cause = f" ({snapshot.error})" if snapshot.error else ""
    now = Outlook(
        name=snapshot.name,
        state="running" if entry.is_live else "finished" if entry.state == "finished" else "failed",
        elapsed_s=snapshot.elapsed_s + (silence_s if entry.state == "running" else 0),
        forecast=_forecast(entry),
        position=where,
        is_partial=snapshot.is_partial,
        limit=limit[1] if limit else "",
        limit_left_s=max(limit[0] - entry.now, 0) if limit else 0.0,
        fit_chance=entry.fit_chance,
        ending=f"{words.state(entry)}{cause} after {took}, at {where}.",
    )
    if entry.state == "stalled":
        return stalled(now, silence_s)
    return killed(now) if entry.state == "died" else now


def _forecast(entry: Entry) -> Forecast:
    snapshot, made_at = entry.snapshot, datetime.fromtimestamp(entry.now).astimezone()
    known = made_at, snapshot.reason, None, entry.remaining, snapshot.fraction
    if parts := snapshot.parts:
        return ForecastOfJob(*known, parts={"done": parts.done, "total": parts.total})
    return Forecast(*known)
