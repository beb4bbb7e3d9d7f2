"""The report's charts."""

from collections.abc import Iterable

import numpy as np
from markupsafe import Markup

from traineta.distribution import Distribution, Floats, summary
from traineta.forecast.analysis import RunAnalysis, plain_bar
from traineta.forecast.status import Status
from traineta.views.report.chart import FORECAST, INK, RIVAL, Chart

_UNITS = {"days": 86400, "hours": 3600, "minutes": 60}


def curve(past: RunAnalysis, best: int, stop: Distribution | None, has_ended: bool) -> Markup:
    """The validation curve, with its best check and the forecast stop."""
    chart, checks = Chart("check"), past.checks_before + np.arange(1, len(past.values) + 1)
    chart.draw("line", checks, past.values, INK)
    chart.draw("dots", [checks[best]], [past.values[best]], RIVAL, "best check")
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
    return chart.svg()


def time_left(statuses: list[Status], ended_at: float | None) -> Markup:
    """The forecasts of the time left over the run, beside the truth and a plain progress bar."""
    name, unit = _unit_for(statuses[-1].elapsed_s)
    at = np.array([status.elapsed_s for status in statuses])
    truth = np.full(len(at), np.nan) if ended_at is None else ended_at - at
    forecasts = _columns(status.forecast.remaining for status in statuses)
    chart = Chart(f"{name} in", f"{name} left")
    return _against(chart, at / unit, forecasts / unit, truth / unit, plain_bar(statuses) / unit)


def last_check(statuses: list[Status], ended_at: float | None) -> Markup:
    """As `time_left`, in checks, for a run with no times."""
    done, caps = np.array([(it.position.done, it.position.cap) for it in statuses], dtype=float).T
    truth = np.full(len(done), ended_at, dtype=float)
    forecasts = _columns(status.forecast.stop for status in statuses)
    return _against(Chart("checks done", "last check"), done, forecasts, truth, caps)


def dong_luo(statuses: list[Status], is_timed: bool) -> dict[str, Markup]:
    """Cost, speed and fraction done, of those that are known."""
    name, unit = _unit_for(statuses[-1].elapsed_s)
    across = [it.elapsed_s / unit if is_timed else it.position.done for it in statuses]
    work, charts = f"{statuses[-1].speed_unit}s", {}
    for title, field, up, scale in (
        ("Cost", "cost", f"{work} in the whole run", 1),
        ("Speed", "speed", f"{work} a second", 1),
        ("Fraction done", "fraction", "percent", 100),
    ):
        figures = np.array([getattr(it.forecast, field) for it in statuses], dtype=float)
        if np.isfinite(figures).any():
            chart = Chart(f"{name} in" if is_timed else "checks done", up, height=180)
            chart.draw("line", across, figures * scale, FORECAST)
            chart.y_limits = 0, 1.08 * scale * figures[np.isfinite(figures)].max() or 1
            charts[title] = chart.svg()
    return charts


def _against(chart: Chart, across: Floats, forecasts: Floats, truth: Floats, bar: Floats) -> Markup:
    """Draws forecasts beside the truth and a progress bar, cutting off the wildest figures."""
    estimate, low, high = forecasts
    chart.draw("line", across, estimate, FORECAST, "forecast")
    chart.band(across, low, high, "its range")
    chart.draw("dashed", across, truth, INK, "truth")
    chart.draw("line", across, bar, RIVAL, "plain progress bar")
    usual = np.fmax.reduce([*truth, *estimate[len(estimate) // 10 :], 0])
    widest = np.fmax.reduce([*high, *bar, usual])
    chart.y_limits = 0, 1.05 * min(widest, 7 * usual) or 1
    return chart.svg()


def _columns(distributions: Iterable[Distribution | None]) -> Floats:
    """Three rows: the estimates, and the low and high ends of their ranges."""
    return np.array([[*summary(it).values()] if it else [np.nan] * 3 for it in distributions]).T


def _unit_for(seconds: float) -> tuple[str, int]:
    """The name and the seconds of the unit in which to draw that long a time."""
    return next((unit for unit in _UNITS.items() if seconds >= 3 * unit[1]), ("seconds", 1))
