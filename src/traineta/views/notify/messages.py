"""What a message says."""

import re
from typing import Any

from traineta.forecast.forecast import later
from traineta.views import wording
from traineta.views.notify.outlook import Outlook
from traineta.views.notify.policy import Event, Told

_ZERO_WIDTH_SPACE = "\u200b"


def message(event: Event, now: Outlook, before: Told) -> dict[str, Any]:
    """The JSON that is posted."""
    text = _as_plain_text(f"{wording.printable(now.name)} {_news(event, now, before)}")
    return {"event": event, "name": now.name, "text": text, "forecast": now.forecast.to_dict()}


def _news(event: Event, now: Outlook, before: Told) -> str:
    remaining, made_at = now.forecast.remaining, now.forecast.made_at
    if event == "stalled":
        return f"has made no progress for {wording.duration(now.silence_s)}, at {now.position}."
    if remaining is None or event in ("finished", "failed"):
        return now.ending
    end = wording.finish(remaining, made_at, 0.0)
    where = f"It is at {now.position}. Times are in {later(made_at, remaining.estimate):%Z}."
    if event == "will_miss":
        left = f"in {wording.duration(now.limit_left_s)}" if now.limit_left_s else "which is past"
        return f"will probably miss its {now.limit}, {left}: it {end}. {where}"
    if now.fit_chance is not None:
        end += f"; its chance to make its {now.limit} is {wording.chance(now.fit_chance)}"
    if event == "moved" and before.end_s:
        by_s = now.elapsed_s + remaining.estimate - before.end_s.estimate
        way = f"{wording.duration(abs(by_s))} {'later' if by_s > 0 else 'sooner'}"
        return f"will end {way} than was forecast: it {end}. {where}"
    return f"{end}. {where}"


def _as_plain_text(text: str) -> str:
    """With no mention, tag or disguised link that a chat would act on."""
    text = re.sub(r"<(?!1%)", "\N{SINGLE LEFT-POINTING ANGLE QUOTATION MARK}", text)
    return re.sub(r"@|\](?=\()", rf"\g<0>{_ZERO_WIDTH_SPACE}", text)
