"""Fills the report's template."""

import math
from dataclasses import dataclass
from typing import Any

from traineta.forecast.hindsight import Hindsight
from traineta.forecast.status import Status
from traineta.stopping.rules import Patience
from traineta.views import wording
from traineta.views.report import chart, figures
from traineta.views.templates import TEMPLATES


@dataclass(frozen=True)
class Subject:
    past: Hindsight
    now: Status
    metric: str | None
    rule: Patience  # if the run has none, only its direction counts
    has_rule: bool
    is_timed: bool
    notes: list[str]


def page_of(subject: Subject, home: str | None = None) -> str:
    """`home` is an address to link back to."""
    past, now = subject.past, subject.now
    has_finished = now.ended is not None and now.ended.outcome == "finished"
    score = past.score(now.elapsed_s) if has_finished and subject.is_timed else None
    summary = wording.closing(now, score, subject.is_timed) if now.ended else wording.one_line(now)
    best = past.best_of(subject.rule)
    with chart.styled():  # type: ignore[attr-defined]
        charts = _charts(subject, best, has_finished)
    return TEMPLATES.get_template("report.html").render(
        vars(subject) | charts,
        summary=summary.removeprefix(f"{wording.printable(now.name)}: "),
        home=home,
        best=None if best is None else _best(subject, best),
        uses=_uses(past) if subject.is_timed else [],
        alternatives=[] if best is None else _alternatives(subject, best),
    )


def _charts(subject: Subject, best: int | None, has_finished: bool) -> dict[str, Any]:
    past, now, statuses = subject.past, subject.now, subject.past.statuses
    then = statuses[len(statuses) // 2] if now.ended and statuses else now
    stop = then.forecast.stop if subject.has_rule else None
    forecasts = None
    if subject.is_timed and any(status.forecast.remaining for status in statuses):
        forecasts = figures.time_left(statuses, now.elapsed_s if has_finished else None)
    elif any(status.forecast.stop for status in statuses):
        forecasts = figures.last_check(statuses, now.position.done if has_finished else None)
    return {
        "curve": None if best is None else figures.curve(past, best, stop, bool(now.ended)),
        "forecasts": forecasts,
        "others": figures.dong_luo(statuses, subject.is_timed) if statuses else {},
    }


def _best(subject: Subject, best: int) -> dict[str, Any]:
    past = subject.past
    return {
        "value": past.values[best],
        "check": past.checks_before + best + 1,
        "seconds_since": past.times[-1] - past.times[best],
    }


def _uses(past: Hindsight) -> list[tuple[str, float, float]]:
    whole = sum(past.seconds_by_use.values())
    uses = [(use, it, it / whole) for use, it in past.seconds_by_use.items() if it > whole / 200]
    return sorted(uses, key=lambda use: -use[1])


def _alternatives(subject: Subject, best: int) -> list[dict[str, Any]]:
    """Each beside the run as it went."""
    past = subject.past
    return [
        {
            "patience": other.patience,
            "is_own": subject.has_rule and other.patience == subject.rule.patience,
            "stop": other.stop and past.checks_before + other.stop,
            "saved_s": other.stop and past.times[-1] - past.times[other.stop - 1],
            "best": other.best,
            "worse_by": abs(other.best - past.values[best]),
        }
        for other in past.alternatives(subject.rule, subject.has_rule)
        if math.isfinite(other.best)
    ]
