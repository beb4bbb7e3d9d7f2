"""Fills the report's template."""

import math
from dataclasses import replace
from typing import Any

from traineta.forecast.status import Status
from traineta.views import list_wording, wording
from traineta.views.report import run_charts
from traineta.views.report.advice import advice, can_judge
from traineta.views.report.chart import Chart
from traineta.views.report.data import ReportData
from traineta.views.report.parts import Comparison, compare_parts
from traineta.views.report.parts_chart import part_charts
from traineta.views.templates import TEMPLATES


def render_report(report: ReportData, template: str = "report.html") -> str:
    """The report as HTML. The dashboard has a `template` that extends it."""
    parts = compare_parts(report) if report.now.job else None
    charts_of_parts = part_charts(parts) if parts else []
    best = report.past.latest.best_check(report.rule.mode)
    if charts_of_parts and not report.entry.is_live:
        best = None  # its last part is one among the others
    return TEMPLATES.get_template(template).render(
        vars(report),
        title=_title(report),
        taken=_time_taken(report),
        left_out=_time_left_out(report, parts),
        has_later_lines=report.has_later_lines,
        is_between_parts=report.is_between_parts,
        curve=None if best is None else _curve_chart(report, best),
        forecasts=_forecasts_chart(report),
        others=_other_charts(report),
        summary=_summary(report),
        accuracy=_accuracy(report),
        advice=list(advice(report, parts)),
        can_judge=can_judge(report),
        parts=parts,
        charts_of_parts=charts_of_parts,
        best=None if best is None else _best(report, best),
        uses=report.uses,
        unmeasured=report.past.spent.unmeasured,
        alternatives=[] if best is None else _alternatives(report, best),
    )


def _title(report: ReportData) -> str:
    """The run's name, with the log of one that was imported, since those share their name."""
    log = report.entry.snapshot.imported_from
    return f"{report.now.name} ({log})" if log else report.now.name


def _time_taken(report: ReportData) -> str:
    """Such as "1 h 18 min, resumed once"."""
    resume_count = len(report.entry.snapshot.earlier_s)
    resumed = f", {wording.resumes(resume_count)}" if resume_count else ""
    return wording.duration(report.taken_s) + resumed


def _time_left_out(report: ReportData, parts: Comparison | None) -> str:
    """What the time taken leaves out, such as "4 earlier trials"."""
    left_out = []
    if report.past.idle_s:
        when = "in and after broken-off launches" if report.past.broken_off else "between launches"
        left_out.append(f"{wording.duration(report.past.idle_s)} {when}")
    if parts and report.unseen_parts:
        left_out.append(wording.counted(report.unseen_parts, f"earlier {parts.label}"))
    return " and ".join(left_out)


def _has_finished(report: ReportData) -> bool:
    ended = report.now.ended
    return ended is not None and ended.outcome == "finished"


def _summary(report: ReportData) -> str:
    """What became of the run, to follow "This training"."""
    entry = report.entry
    now = report.now
    resume_count = len(entry.snapshot.earlier_s)
    resumed = f" It was {wording.resumes(resume_count)}." if resume_count else ""
    # Most logs do not say how their run ended, so an imported one only seems abandoned.
    if now.ended and not (entry.snapshot.imported_from and now.ended.outcome == "abandoned"):
        is_wholly_timed = report.is_timed and not report.unseen_parts
        return wording.ending(replace(now, elapsed_s=report.taken_s), is_wholly_timed) + resumed
    verb = "is running," if entry.state == "running" else "was last heard from"
    if now.job and report.is_between_parts:
        done = wording.job_position(replace(now.job.position, running=0))
        return f"{verb} with {done}.{resumed}"
    return f"{verb} at {list_wording.position(entry)}.{resumed}"


def _accuracy(report: ReportData) -> str:
    """A sentence on how good the forecasts were. It is empty where the truth is not known."""
    now = report.now
    if not (now.ended and _has_finished(report) and report.is_timed):
        return ""
    score = now.ended.score or report.past.score(now.elapsed_s)
    return wording.accuracy(score) if score else ""


def _curve_chart(report: ReportData, best: int) -> Chart:
    """The validation curve. An ended run's has the stop that was forecast half-way through."""
    now = report.now
    has_ended = bool(now.ended)
    stop = None
    if report.has_rule:
        status = _half_way_status(report) if has_ended else now
        stop = status.position.end
    return run_charts.curve(report.past.latest, best, stop, has_ended)


def _half_way_status(report: ReportData) -> Status:
    """How the run, or a job's last run, stood half-way. With no such status, how it stands now."""
    past = report.past
    began_s = 0.0
    if report.now.job and len(past.latest.times):
        began_s = past.latest.times[0]
    statuses = [status for status in past.statuses if status.elapsed_s >= began_s]
    return statuses[len(statuses) // 2] if statuses else report.now


def _forecasts_chart(report: ReportData) -> Chart | None:
    """The forecasts of the time left, or else those of the last position, if there were any."""
    now = report.now
    statuses = report.past.statuses
    has_finished = _has_finished(report)
    forecasts = [status.forecast for status in statuses if status.forecast.remaining]
    if report.is_timed and forecasts:
        if all(forecast.uncounted for forecast in forecasts):
            return None
        ended_at = now.elapsed_s if has_finished else None
        return run_charts.time_left(statuses, report.past.launched_at, ended_at)
    if any(status.position.end for status in statuses):
        return run_charts.last_position(statuses, now.position.done if has_finished else None)
    return None


def _other_charts(report: ReportData) -> list[tuple[str, str, Chart]]:
    statuses = report.past.statuses
    if not statuses or report.now.job:
        return []
    return run_charts.dong_luo(statuses, report.past.launched_at, report.is_timed)


def _best(report: ReportData, best: int) -> dict[str, Any]:
    past = report.past.latest
    return {
        "value": past.values[best],
        "position": past.positions[best],
        "seconds_since": past.times[-1] - past.times[best],
    }


def _alternatives(report: ReportData, best: int) -> list[dict[str, Any]]:
    """What other patience values would have given, each beside the run as it went."""
    past = report.past.latest
    if not report.shows_every_check:
        return []
    rows = []
    for alternative in past.alternatives(report.rule, report.has_rule):
        if not math.isfinite(alternative.best):
            continue
        row: dict[str, Any] = {
            "patience": alternative.patience,
            "is_own": report.has_rule and alternative.patience == report.rule.patience,
            "stop": None,
            "best": alternative.best,
            "worse_by": abs(alternative.best - past.values[best]),
        }
        if alternative.stop:
            row["stop"] = past.positions[alternative.stop - 1]
            row["saved_s"] = past.times[-1] - past.times[alternative.stop - 1]
        rows.append(row)
    return rows
