"""Fills the report's template."""

import math
from dataclasses import dataclass, replace
from typing import Any

from traineta.forecast.analysis import RunAnalysis
from traineta.forecast.status import Status
from traineta.portable.patience import Patience
from traineta.views import wording
from traineta.views.report import figures
from traineta.views.report.timeline import best_part, timeline
from traineta.views.templates import TEMPLATES


@dataclass(frozen=True)
class ReportData:
    """All that a report shows: a run's past, how it stands now, and what was assumed."""

    past: RunAnalysis
    now: Status
    metric: str | None
    rule: Patience  # if the run has none, only its direction counts
    has_rule: bool
    is_timed: bool
    notes: list[str]


def render_report(report: ReportData, home: str | None = None) -> str:
    """The report as HTML. `home` is an address to link back to."""
    past, now = report.past, report.now
    has_finished = now.ended is not None and now.ended.outcome == "finished"
    if now.ended and has_finished and report.is_timed and not now.ended.score:
        now = replace(now, ended=replace(now.ended, score=past.score(now.elapsed_s)))
    summary = wording.closing(now, report.is_timed) if now.ended else wording.one_line(now)
    best = past.best_check(report.rule)
    return TEMPLATES.get_template("report.html").render(
        vars(report) | _charts(report, best, has_finished),
        summary=summary.removeprefix(f"{wording.printable(now.name)}: "),
        home=home,
        best_part=best_part(past.job),
        timeline=timeline(past.job, now.elapsed_s) if now.job else [],
        best=None if best is None else _best(report, best),
        uses=_uses(past) if report.is_timed and not now.job else [],
        alternatives=[] if best is None else _alternatives(report, best),
    )


def _charts(report: ReportData, best: int | None, has_finished: bool) -> dict[str, Any]:
    past, now, statuses = report.past, report.now, report.past.statuses
    since = past.times[0] if now.job and len(past.times) else 0.0
    of_last_fit = [it for it in statuses if it.elapsed_s >= since]
    then = of_last_fit[len(of_last_fit) // 2] if now.ended and of_last_fit else now
    stop = then.forecast.stop if report.has_rule else None
    forecasts = None
    if report.is_timed and any(status.forecast.remaining for status in statuses):
        forecasts = figures.time_left(statuses, now.elapsed_s if has_finished else None)
    elif any(status.forecast.stop for status in statuses):
        forecasts = figures.last_check(statuses, now.position.done if has_finished else None)
    return {
        "curve": None if best is None else figures.curve(past, best, stop, bool(now.ended)),
        "forecasts": forecasts,
        "others": figures.dong_luo(statuses, report.is_timed) if statuses and not now.job else {},
    }


def _best(report: ReportData, best: int) -> dict[str, Any]:
    past = report.past
    return {
        "value": past.values[best],
        "check": past.checks_before + best + 1,
        "seconds_since": past.times[-1] - past.times[best],
    }


def _uses(past: RunAnalysis) -> list[tuple[str, float, float]]:
    """Where the time went: each use with its seconds and its share, the largest first."""
    whole = sum(past.seconds_by_use.values())
    uses = [(use, it, it / whole) for use, it in past.seconds_by_use.items() if it > whole / 200]
    return sorted(uses, key=lambda use: -use[1])


def _alternatives(report: ReportData, best: int) -> list[dict[str, Any]]:
    """What other patience values would have given, each beside the run as it went."""
    past = report.past
    return [
        {
            "patience": other.patience,
            "is_own": report.has_rule and other.patience == report.rule.patience,
            "stop": other.stop and past.checks_before + other.stop,
            "saved_s": other.stop and past.times[-1] - past.times[other.stop - 1],
            "best": other.best,
            "worse_by": abs(other.best - past.values[best]),
        }
        for other in past.alternatives(report.rule, report.has_rule)
        if math.isfinite(other.best)
    ]
