"""Fills the report's template."""

import math
from dataclasses import replace
from typing import Any

from traineta.views import list_wording, wording
from traineta.views.report import run_charts
from traineta.views.report.advice import advice
from traineta.views.report.data import ReportData
from traineta.views.report.parts_chart import best_part, timeline
from traineta.views.templates import TEMPLATES


def render_report(report: ReportData, template: str = "report.html") -> str:
    """The report as HTML. The dashboard has a `template` that extends it."""
    past, now = report.past, report.now
    has_finished = now.ended is not None and now.ended.outcome == "finished"
    score = None
    if now.ended and has_finished and report.is_timed:
        score = now.ended.score or past.score(now.elapsed_s)
    best = past.best_check(report.rule)
    return TEMPLATES.get_template(template).render(
        vars(report) | _charts(report, best, has_finished),
        summary=_summary(report),
        accuracy=score and wording.accuracy(score),
        advice=list(advice(report, best)),
        best_part=best_part(past.job),
        timeline=timeline(past.job, now.elapsed_s) if now.job else [],
        best=None if best is None else _best(report, best),
        uses=report.uses,
        alternatives=[] if best is None else _alternatives(report, best),
    )


def _summary(report: ReportData) -> str:
    """What became of the run, to follow "It"."""
    entry, now = report.entry, report.now
    attempts = len(entry.snapshot.earlier_s)
    resumed = f" It was {wording.resumes(attempts)}." if attempts else ""
    if now.ended and not (entry.snapshot.imported_from and now.ended.outcome == "abandoned"):
        return wording.ending(replace(now, elapsed_s=entry.whole_s), report.is_timed) + resumed
    verb = "is running," if entry.state == "running" else "was last heard from"
    return f"{verb} at {list_wording.position(entry)}.{resumed}"


def _charts(report: ReportData, best: int | None, has_finished: bool) -> dict[str, Any]:
    past, now, statuses = report.past, report.now, report.past.statuses
    since = past.times[0] if now.job and len(past.times) else 0.0
    of_last_fit = [it for it in statuses if it.elapsed_s >= since]
    then = of_last_fit[len(of_last_fit) // 2] if now.ended and of_last_fit else now
    stop, unit = then.position.end if report.has_rule else None, now.position.unit
    forecasts = None
    if report.is_timed and any(status.forecast.remaining for status in statuses):
        forecasts = run_charts.time_left(statuses, now.elapsed_s if has_finished else None)
    elif any(status.position.end for status in statuses):
        forecasts = run_charts.last_position(statuses, now.position.done if has_finished else None)
    return {
        "curve": None
        if best is None
        else run_charts.curve(past, unit, best, stop, bool(now.ended)),
        "forecasts": forecasts,
        "others": run_charts.dong_luo(statuses, report.is_timed)
        if statuses and not now.job
        else [],
    }


def _best(report: ReportData, best: int) -> dict[str, Any]:
    past = report.past
    return {
        "value": past.values[best],
        "position": past.positions[best],
        "seconds_since": past.times[-1] - past.times[best],
    }


def _alternatives(report: ReportData, best: int) -> list[dict[str, Any]]:
    """What other patience values would have given, each beside the run as it went."""
    past = report.past
    return [
        {
            "patience": other.patience,
            "is_own": report.has_rule and other.patience == report.rule.patience,
            "stop": other.stop and past.positions[other.stop - 1],
            "saved_s": other.stop and past.times[-1] - past.times[other.stop - 1],
            "best": other.best,
            "worse_by": abs(other.best - past.values[best]),
        }
        for other in past.alternatives(report.rule, report.has_rule)
        if math.isfinite(other.best)
    ]
