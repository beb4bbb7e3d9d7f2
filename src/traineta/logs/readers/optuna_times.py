"""The true times in Optuna's databases, whose stamps name no time zone.

Optuna 5 stamps in UTC, and earlier versions in local time. Either writes to the other's database,
which records only the version that made it.
"""

import statistics
from collections.abc import Sequence
from datetime import datetime, timezone

SLACK_S = 600  # between two machines' clocks; well under the least offset of a time zone

Stamp = str | datetime | None
Span = tuple[float | None, float | None]


def posix_time(stamp: Stamp, is_utc: bool) -> float | None:
    """A stored time in POSIX seconds."""
    if stamp is None:
        return None
    moment = datetime.fromisoformat(stamp) if isinstance(stamp, str) else stamp
    if is_utc:
        moment = moment.replace(tzinfo=timezone.utc)
    return moment.timestamp()


def true_spans(
    newest_first: Sequence[tuple[Stamp, Stamp]], was_made_in_utc: bool, written_by: float
) -> list[Span]:
    """When each trial began and ended, in a database that was last written by a known time."""
    is_utc = _is_latest_in_utc(newest_first, was_made_in_utc, written_by)
    spans: list[Span] = []
    next_began_at = None
    for began, ended in newest_first:
        # Trials begin in order. One that seems to begin after the next is of the other version.
        if _is_after(began, is_utc, next_began_at) and not _is_after(
            began, not is_utc, next_began_at
        ):
            is_utc = not is_utc
        began_at = posix_time(began, is_utc)
        spans.append((began_at, posix_time(ended, is_utc)))
        next_began_at = began_at or next_began_at
    return spans


def _is_after(stamp: Stamp, is_utc: bool, limit: float | None) -> bool:
    at = posix_time(stamp, is_utc)
    return at is not None and limit is not None and at > limit + SLACK_S


def _is_latest_in_utc(
    newest_first: Sequence[tuple[Stamp, Stamp]], was_made_in_utc: bool, written_by: float
) -> bool:
    """Whether the latest stamp is in UTC: as the maker's are, unless only the other way fits."""
    latest = next((ended or began for began, ended in newest_first if began), None)
    silence_s = written_by - (posix_time(latest, was_made_in_utc) or written_by)
    other_silence_s = written_by - (posix_time(latest, not was_made_in_utc) or written_by)
    if other_silence_s < -SLACK_S:
        return was_made_in_utc
    if silence_s < -SLACK_S:
        return not was_made_in_utc
    # While a trial runs, the database may be written for as long as one lasts.
    usual_s = _usual_duration_s(newest_first)
    fits = silence_s <= 2 * usual_s + SLACK_S
    other_fits = other_silence_s <= max(2 * usual_s + SLACK_S, silence_s / 4)
    if other_fits and not fits:
        return not was_made_in_utc
    return was_made_in_utc


def _usual_duration_s(stamps: Sequence[tuple[Stamp, Stamp]]) -> float:
    spans = ((posix_time(began, True), posix_time(ended, True)) for began, ended in stamps)
    return statistics.median([ended - began for began, ended in spans if began and ended] or [0])
