"""How a run stands, as far as messages are concerned: from a live run, or from a list of runs."""

from dataclasses import dataclass, replace
from typing import Literal

from traineta.forecast.forecast import Forecast
from traineta.forecast.reasons import KILLED, STALLED, log_ends
from traineta.forecast.status import Status
from traineta.views import wording

State = Literal["running", "stalled", "failed", "finished", "ended"]


@dataclass(frozen=True)
class Outlook:
    """All that the policy and the messages need to know of a run or a job."""

    name: str
    state: State
    elapsed_s: float
    forecast: Forecast
    position: str  # such as "epoch 12 of ~31"
    limit: str = ""  # what the nearest time limit or deadline is called
    limit_left_s: float = 0.0
    fit_chance: float | None = None
    silence_s: float = 0.0  # of a run that has stalled
    is_sampled: bool = False  # so its stall has allowed for any work that it is busy with
    ending: str = ""  # such as "failed (OSError) after 5 min, at epoch 3 of 50."
    divergence: str | None = None  # such as "its loss turned NaN at epoch 7"


def outlook_of(status: Status) -> Outlook:
    """The outlook of a run that is being followed."""
    limit = status.limit
    return Outlook(
        name=status.name,
        state=status.state,
        elapsed_s=status.elapsed_s,
        forecast=status.forecast,
        position=wording.position_of(status),
        limit=limit.kind if limit else "",
        limit_left_s=limit.left_s if limit else 0.0,
        fit_chance=limit.chance if limit else None,
        ending=wording.ending(status) if status.ended else "",
        silence_s=status.stalled_s or 0.0,
        divergence=status.divergence.cause if status.divergence else None,
    )


def stalled(last: Outlook, silence_s: float) -> Outlook:
    """The outlook of a run that has been silent for that long since its `last`."""
    forecast = _with_no_end(last.forecast, STALLED)
    return replace(last, state="stalled", silence_s=silence_s, forecast=forecast)


def killed(last: Outlook) -> Outlook:
    """The outlook of a run that has gone with no word of its end."""
    time_taken = wording.duration(last.elapsed_s)
    ending = f"has died or was killed, after about {time_taken}, at {last.position}."
    forecast = _with_no_end(last.forecast, KILLED)
    return replace(last, state="failed", ending=ending, forecast=forecast)


def ended(last: Outlook, reason: str | None = None) -> Outlook:
    """The outlook of a watched log that is over, with nothing to say how it went."""
    ending = f"has ended at {last.position}, and its log does not say why."
    if reason:
        ending = f"has ended. {reason}"
    forecast = _with_no_end(last.forecast, reason or log_ends(last.position))
    return replace(last, state="ended", ending=ending, forecast=forecast)


def _with_no_end(forecast: Forecast, reason: str) -> Forecast:
    return replace(forecast, remaining=None, reason=reason)
