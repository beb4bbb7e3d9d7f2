"""The report's charts."""

from collections.abc import Iterable

import numpy as np

from traineta.distribution import Distribution, Floats, summary
from traineta.forecast.analysis import plain_bar
from traineta.forecast.fit_past import FitPast
from traineta.forecast.status import Status
from traineta.views.report.chart import FORECAST, INK, RIVAL, Chart

_SECONDS_BY_UNIT = {"days": 86400, "hours": 3600, "minutes": 60}


def curve(past: FitPast, best: int, stop: Distribution | None, has_ended: bool) -> Chart:
    """The validation curve, with its best value and the forecast stop."""
    chart = Chart(past.unit)
    checks = past.positions
    chart.draw("line", checks, past.values, INK)
    chart.draw("dots", [checks[best]], [past.values[best]], RIVAL, "best value")
    if stop:
        label = "forecast stop, as of half-way" if has_ended else "forecast stop"
        chart.upright(stop.estimate, stop.quantile(0.1), stop.quantile(0.9), label)
    chart.y_limits = limits_without_outliers(past.values, past.values[best])
    return chart


def time_left(statuses: list[Status], launched_at: float, ended_at: float | None) -> Chart:
    """The forecasts of the time left over the run, beside the truth and a plain progress bar."""
    unit, unit_s = _time_unit(statuses[-1].elapsed_s - launched_at)
    times_s = np.array([status.elapsed_s for status in statuses])
    truth_s = np.full(len(times_s), np.nan) if ended_at is None else ended_at - times_s
    forecasts_s = _estimates_and_ranges(status.forecast.remaining for status in statuses)
    is_bound = np.array([bool(status.forecast.uncounted) for status in statuses])
    bounds_s = np.where(is_bound, forecasts_s[0], np.nan)
    forecasts_s[:, is_bound] = np.nan
    bar_s = plain_bar(statuses)
    chart = Chart(_time_title(unit, launched_at), f"{unit} left")
    x = (times_s - launched_at) / unit_s
    _draw_forecasts(chart, x, forecasts_s / unit_s, truth_s / unit_s, bar_s / unit_s)
    if is_bound.any():
        chart.draw("dashed", x, bounds_s / unit_s, FORECAST, "at least")
    return chart


def last_position(statuses: list[Status], ended_at: float | None) -> Chart:
    """The forecasts of the last epoch or the like, for a run with no times."""
    unit = statuses[-1].position.unit
    done = np.array([status.position.done for status in statuses], dtype=float)
    caps = np.array([status.position.cap for status in statuses], dtype=float)
    truth = np.full(len(done), ended_at, dtype=float)
    forecasts = _estimates_and_ranges(status.position.end for status in statuses)
    chart = Chart(f"{unit}s done", f"last {unit}")
    _draw_forecasts(chart, done, forecasts, truth, caps)
    return chart


def dong_luo(
    statuses: list[Status], launched_at: float, is_timed: bool
) -> list[tuple[str, str, Chart]]:
    """Charts of the paper's cost, speed and fraction done, each with its title and its meaning.

    A figure that was never known has none.
    """
    if is_timed:
        unit, unit_s = _time_unit(statuses[-1].elapsed_s - launched_at)
        x = [(status.elapsed_s - launched_at) / unit_s for status in statuses]
        x_title = _time_title(unit, launched_at)
    else:
        x = [status.position.done for status in statuses]
        x_title = f"{statuses[-1].position.unit}s done"
    work = f"{statuses[-1].speed_unit}s"
    charts = []
    for title, meaning, field, y_title, scale in (
        ("Total work", f"The {work} that the whole run was expected to need.", "cost", work, 1),
        ("Speed", "A dip is a slow stretch.", "speed", f"{work} a second", 1),
        ("Share done", "It falls back when more work is expected.", "fraction", "percent", 100),
    ):
        figures = np.array([getattr(status.forecast, field) for status in statuses], dtype=float)
        finite = figures[np.isfinite(figures)]
        if len(finite):
            chart = Chart(x_title, y_title, height=180)
            chart.draw("line", x, figures * scale, FORECAST)
            chart.y_limits = _from_zero_to(1.08 * scale * finite.max())
            charts.append((title, meaning, chart))
    return charts


def limits_without_outliers(values: Floats, best_value: float) -> tuple[float, float] | None:
    """Limits of y that leave out a wild start, which would flatten the rest. None if it is tame."""
    finite = values[np.isfinite(values)]
    low, high = np.quantile(finite, [0.05, 0.95])
    spread = high - low
    if not np.ptp(finite) > 5 * spread > 0:
        return None
    extremes = np.clip([finite.min(), finite.max()], 2 * low - high, 2 * high - low)
    in_view = [*extremes, best_value]
    return min(in_view) - spread / 10, max(in_view) + spread / 10


def _draw_forecasts(chart: Chart, x: Floats, forecasts: Floats, truth: Floats, bar: Floats) -> None:
    """Draws forecasts beside the truth and a progress bar, cutting off the wildest figures."""
    estimate, low, high = forecasts
    chart.draw("line", x, estimate, FORECAST, "forecast")
    chart.band(x, low, high, "its range")
    chart.draw("dashed", x, truth, INK, "truth")
    chart.draw("line", x, bar, RIVAL, "plain progress bar")
    settled_estimates = estimate[len(estimate) // 10 :]
    usual_top = np.fmax.reduce([*truth, *settled_estimates, 0])
    highest = np.fmax.reduce([*high, *bar, usual_top])
    chart.y_limits = _from_zero_to(1.05 * min(highest, 7 * usual_top))


def _from_zero_to(top: float) -> tuple[float, float]:
    """Limits of y that are never empty."""
    return 0, top or 1


def _estimates_and_ranges(distributions: Iterable[Distribution | None]) -> Floats:
    """Three rows: the estimates, and the low and high ends of their ranges."""
    columns = []
    for distribution in distributions:
        if distribution:
            columns.append(list(summary(distribution).values()))
        else:
            columns.append([np.nan] * 3)
    return np.array(columns).T


def _time_title(unit: str, launched_at: float) -> str:
    return f"{unit} since the last launch" if launched_at else f"{unit} since the start"


def _time_unit(seconds: float) -> tuple[str, int]:
    """The name and the seconds of the unit in which to draw that long a time."""
    for unit, unit_s in _SECONDS_BY_UNIT.items():
        if seconds >= 3 * unit_s:
            return unit, unit_s
    return "seconds", 1
