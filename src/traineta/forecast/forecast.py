"""The answer to "when will this training finish?"."""

from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any

from traineta.distribution import Distribution, chance_within, summary
from traineta.errors import WrongTypeError

LONGEST = timedelta(days=365_000)  # a cap set to "never" must not overflow the calendar


@dataclass(frozen=True)
class Forecast:
    """What is expected of a run, as of `made_at`. None stands for unknown, and `reason` says why.

    Attributes:
        reason: A sentence on what the forecast rests on, or what is missing.
        stop: The number of the run's last check, counted from one.
        remaining: Seconds until the run ends.
        fraction: The share of `cost` that is done, from 0 to 1.
        cost: The whole run in U: training samples, or steps where samples are not known.
            A validation sample counts a third.
        speed: U a second, over the last ten seconds of work.
    """

    made_at: datetime
    reason: str
    stop: Distribution | None = None
    remaining: Distribution | None = None
    fraction: float | None = None
    cost: float | None = None
    speed: float | None = None

    @property
    def finish(self) -> datetime | None:
        """The estimated end, in the local time zone."""
        return None if self.remaining is None else later(self.made_at, self.remaining.estimate)

    def chance_by(self, when: datetime | timedelta) -> float | None:
        """The chance that the run has ended by `when`. A naive `datetime` is local time."""
        if not isinstance(when, datetime | timedelta):
            raise WrongTypeError(f"when must be a datetime, or a timedelta from now; got {when!r}")
        if self.remaining is None:
            return None
        wait = when.astimezone() - self.made_at if isinstance(when, datetime) else when
        return chance_within(self.remaining, wait.total_seconds())

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON. A distribution becomes its estimate, 10th and 90th percentile."""
        finish = self.finish
        return {
            "made_at": self.made_at.isoformat(timespec="seconds"),
            "stop": self.stop and summary(self.stop),
            "remaining": self.remaining and summary(self.remaining),
            "finish": finish and finish.isoformat(timespec="seconds"),
            "fraction": self.fraction,
            "cost": self.cost,
            "speed": self.speed,
            "reason": self.reason,
        }


@dataclass(frozen=True)
class ForecastOfJob(Forecast):
    """The time left and the fraction are of the whole job, and the rest of its latest run.

    Attributes:
        parts: How many are `done`, and their `total`, which is None where nothing tells it.
    """

    parts: dict[str, int | None] = field(default_factory=dict, hash=False)

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"parts": dict(self.parts)}


def later(moment: datetime, seconds: float) -> datetime:
    """In the local time of that day, which may lie across a change to summer time."""
    longest_s = LONGEST.total_seconds()
    return (moment + timedelta(seconds=min(max(seconds, -longest_s), longest_s))).astimezone()
