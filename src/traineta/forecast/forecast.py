"""The answer to "when will this training finish?"."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from traineta.distribution import Distribution, chance_within, summary
from traineta.errors import WrongTypeError

LONGEST = timedelta(days=365_000)  # a cap set to "never" must not overflow the calendar


@dataclass(frozen=True)
class Forecast:
    """When a run will end. None stands for unknown, and `reason` says why.

    Attributes:
        made_at: When the forecast was made, as an aware `datetime`.
        reason: What the forecast rests on, or what is missing and how to supply it.
        stop: A `Distribution` of the last check's number, counted from one.
        remaining: A `Distribution` of the seconds left.
        fraction: The share of `cost` that is done, from 0 to 1.
        cost: The whole run's work in training samples, or in steps where samples are not known.
            A validation sample counts a third. For a run that is read from its output or log,
            the unit is the epoch, round or step.
        speed: The recent speed, in those units per second.
        uncounted: None, or in a few words what follows and is not in the time, such as
            "1 later fit". `remaining` and `finish` are then lower bounds, and `fraction` is None.
    """

    made_at: datetime
    reason: str
    stop: Distribution | None = None
    remaining: Distribution | None = None
    fraction: float | None = None
    cost: float | None = None
    speed: float | None = None
    # It is a keyword, so that the fields of a subclass keep their places.
    uncounted: str | None = field(default=None, kw_only=True)

    @property
    def finish(self) -> datetime | None:
        """The estimated end, as a `datetime` in the local time zone."""
        if self.remaining is None:
            return None
        return later(self.made_at, self.remaining.estimate)

    def chance_by(self, when: datetime | timedelta) -> float | None:
        """The chance of ending within a `timedelta`, or by a `datetime` (local time if naive)."""
        if not isinstance(when, datetime | timedelta):
            raise WrongTypeError(f"when must be a datetime, or a timedelta from now; got {when!r}")
        if self.remaining is None:
            return None
        wait = when.astimezone() - self.made_at if isinstance(when, datetime) else when
        return chance_within(self.remaining, wait.total_seconds())

    def to_dict(self) -> dict[str, Any]:
        """The forecast for JSON. A distribution becomes `estimate`, `low` and `high`."""
        finish = self.finish
        return {
            "made_at": _to_the_second(self.made_at),
            "stop": summary(self.stop) if self.stop else None,
            "remaining": summary(self.remaining) if self.remaining else None,
            "finish": _to_the_second(finish) if finish else None,
            "fraction": self.fraction,
            "cost": self.cost,
            "speed": self.speed,
            "uncounted": self.uncounted,
            "reason": self.reason,
        }


@dataclass(frozen=True)
class ForecastOfJob(Forecast):
    """When a job will end.

    The time left and the fraction are of the whole job, and the rest of its latest run.

    Attributes:
        parts: How many are `done`, and their `total`, which is None where nothing tells it.
    """

    parts: dict[str, int | None] = field(default_factory=dict, hash=False)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"parts": dict(self.parts)}


def later(moment: datetime, seconds: float) -> datetime:
    """So many seconds after a moment, in that day's local time, which may be summer time."""
    longest_s = LONGEST.total_seconds()
    bounded_s = min(max(seconds, -longest_s), longest_s)
    return (moment + timedelta(seconds=bounded_s)).astimezone()


def _to_the_second(moment: datetime) -> str:
    """The nearest second, so that `made_at` plus the time left is not early on average."""
    return later(moment, 0.5).isoformat(timespec="seconds")
