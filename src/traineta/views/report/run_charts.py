"""The report's charts."""

from collections.abc import Iterable

import numpy as np

from traineta.distribution import Distribution, Floats, summary
from traineta.forecast.analysis import RunAnalysis, plain_bar
from traineta.forecast.status import Status
from traineta.views.report.chart import FORECAST, INK, RIVAL, Chart

_UNITS = {"days": 86400, "hours": 3600, "minutes": 60}


def curve(
    past: RunAnalysis, unit: str, best: int, stop: Distribution | None, has_ended: bool
) -> Chart:
    """The validation curve, with its best value and the forecast stop."""
    chart, checks = Chart(unit), past.positions
    chart.draw("line", checks, past.values, INK)
    chart.draw("dots", [checks[best]], [past.values[best]], RIVAL, "best value")
    if stop:
        label = "forecast stop, as of half-way" if has_ended else "forecast stop"
        chart.upright(stop.estimate, stop.quantile(0.1), stop.quantile(0.9), label)
    finite = past.values[np.isfinite(past.values)]
    low, high = np.quantile(finite, [0.05, 0.95])
    if np.ptp(finite) > 5 * (high - low) > 0:  # a wild start would flatten the rest
        ends = [
            *np.clip([finite.min(), finite.max()], 2 * low - high, 2 * high - low),
            past.values[best],
        ]
        chart.y_limits = min(ends) - (high - low) / 10, max(ends) + (high - low) / 10
    return chart


def time_left(statuses: list[Status], ended_at: float | None) -> Chart:
    """The forecasts of the time left over the run, beside the truth and a plain progress bar."""
    name, unit = _unit_for(statuses[-1].elapsed_s)
    at = np.array([status.elapsed_s for status in statuses])
    truth = np.full(len(at), np.nan) if ended_at is None else ended_at - at
    forecasts = _columns(status.forecast.remaining for status in statuses)
    chart = Chart(f"{name} since the start", f"{name} left")
    return _against(chart, at / unit, forecasts / unit, truth / unit, plain_bar(statuses) / unit)


def last_position(statuses: list[Status], ended_at: float | None) -> Chart:
    """As `time_left`, in epochs or the like, for a run with no times."""
    done, caps = np.array([(it.position.done, it.position.cap) for it in statuses], dtype=float).T
    truth, unit = np.full(len(done), ended_at, dtype=float), statuses[-1].position.unit
    forecasts = _columns(status.position.end for status in statuses)
    return _against(Chart(f"{unit}s done", f"last {unit}"), done, forecasts, truth, caps)


def dong_luo(statuses: list[Status], is_timed: bool) -> list[tuple[str, str, Chart]]:
    """The paper's cost, speed and fraction done, of those that are known, with their meanings."""
    name, unit = _unit_for(statuses[-1].elapsed_s)
    across = [it.elapsed_s / unit if is_timed else it.position.done for it in statuses]
    across_title = f"{name} since the start" if is_timed else f"{statuses[-1].position.unit}s done"
    work, charts = f"{statuses[-1].speed_unit}s", []
    for title, meaning, field, up, scale in (
        ("Total work", f"The {work} that the whole run was expected to need.", "cost", work, 1),
        ("Speed", "A dip is a slow stretch.", "speed", f"{work} a second", 1),
        ("Share done", "It falls back when more work is expected.", "fraction", "percent", 100),
    ):
        figures = np.array([getattr(it.forecast, field) for it in statuses], dtype=float)
        if np.isfinite(figures).any():
            chart = Chart(across_title, up, height=180)
            chart.draw("line", across, figures * scale, FORECAST)
            chart.y_limits = 0, 1.08 * scale * figures[np.isfinite(figures)].max() or 1
            charts.append((title, meaning, chart))
    return charts


def _against(chart: Chart, across: Floats, forecasts: Floats, truth: Floats, bar: Floats) -> Chart:
    """Draws forecasts beside the truth and a progress bar, cutting off the wildest figures."""
    estimate, low, high = forecasts
    chart.draw("line", across, estimate, FORECAST, "forecast")
    chart.band(across, low, high, "its range")
    chart.draw("dashed", across, truth, INK, "truth")
    chart.draw("line", across, bar, RIVAL, "plain progress bar")
    usual = np.fmax.reduce([*truth, *estimate[len(estimate) // 10 :], 0])
    widest = np.fmax.reduce([*high, *bar, usual])
    chart.y_limits = 0, 1.05 * min(widest, 7 * usual) or 1
    return chart


def _columns(distributions: Iterable[Distribution | None]) -> Floats:
    """Three rows: the estimates, and the low and high ends of their ranges."""
    return np.array([[*summary(it).values()] if it else [np.nan] * 3 for it in distributions]).T


def _unit_for(seconds: float) -> tuple[str, int]:
    """The name and the seconds of the unit in which to draw that long a time."""
    return next((unit for unit in _UNITS.items() if seconds >= 3 * unit[1]), ("seconds", 1))
