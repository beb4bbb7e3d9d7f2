"""What a message says."""

import re
from typing import Any

from traineta.forecast.forecast import later
from traineta.views import wording
from traineta.views.notify.outlook import Outlook
from traineta.views.notify.policy import Event, Told

_ZERO_WIDTH_SPACE = "\u200b"
# The bracket of "<!channel>" or "<b>", but not that of the chance "<1%".
_TAG_START = re.compile(r"<(?!1%)")
_MENTION_OR_LINK = re.compile(
    r"""
    @              # as in "@everyone"
    | \] (?= \( )  # the joint of "[words](https://example.com)"
    """,
    re.VERBOSE,
)


def message(event: Event, now: Outlook, before: Told) -> dict[str, Any]:
    """The JSON that is posted for an event."""
    text = _as_plain_text(f"{wording.printable(now.name)} {_report(event, now, before)}")
    return {"event": event, "name": now.name, "text": text, "forecast": now.forecast.to_dict()}


def _report(event: Event, now: Outlook, before: Told) -> str:
    """The message's text, to follow the run's name."""
    remaining = now.forecast.remaining
    if event == "stalled":
        return f"has made no progress for {wording.duration(now.silence_s)}, at {now.position}."
    if event == "diverged":
        return f"has diverged: {now.divergence}. It is at {now.position}."
    if remaining is None or event in ("finished", "failed", "ended"):
        return now.ending

    made_at = now.forecast.made_at
    end = wording.finish(remaining, made_at, 0.0)
    where = f"It is at {now.position}. Times are in {later(made_at, remaining.estimate):%Z}."
    if now.forecast.uncounted:
        end = (
            f"has {wording.at_least(remaining)}, with {wording.not_counted(now.forecast.uncounted)}"
        )
        where = f"It is at {now.position}."
    if event == "will_miss":
        when = f"in {wording.duration(now.limit_left_s)}" if now.limit_left_s else "which is past"
        return f"will probably miss its {now.limit}, {when}: it {end}. {where}"
    if now.fit_chance is not None:
        end += f"; its chance to make its {now.limit} is {wording.chance(now.fit_chance)}"
    if event == "moved" and before.end_s:
        delay_s = now.elapsed_s + remaining.estimate - before.end_s.estimate
        direction = "later" if delay_s > 0 else "sooner"
        move = f"{wording.duration(abs(delay_s))} {direction}"
        return f"will end {move} than was forecast: it {end}. {where}"
    return f"{end}. {where}"


def _as_plain_text(text: str) -> str:
    """The text with no mention, tag or disguised link that a chat would act on."""
    text = _TAG_START.sub("\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}", text)
    return _MENTION_OR_LINK.sub(rf"\g<0>{_ZERO_WIDTH_SPACE}", text)
