"""The curves of a job's parts, on one chart for each metric."""

from collections import defaultdict

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.fit_past import FitPast
from traineta.views.report.chart import FORECAST, RIVAL, SERIES, Chart
from traineta.views.report.parts import Comparison, PartRow
from traineta.views.report.run_charts import limits_without_outliers

MOST_CHARTS = 4
LONGEST_LABEL = 40

Curves = dict[PartRow, list[FitPast]]


def part_charts(parts: Comparison) -> list[tuple[str, Chart]]:
    """The charts with their titles, the fullest first. A job with one curve so far needs none."""
    if sum(len(row.fits) for row in parts.rows) < 2:
        return []
    curves_by_kind: dict[tuple[str | None, str], Curves] = defaultdict(dict)
    for row in parts.rows:
        for fit in row.fits:
            curves_by_kind[fit.metric, fit.unit].setdefault(row, []).append(fit)
    kinds = sorted(curves_by_kind, key=lambda kind: -len(curves_by_kind[kind]))
    charts = []
    for metric, unit in kinds[:MOST_CHARTS]:
        title = f"{metric or 'Validation values'}, by {parts.label}"
        charts.append((title, _chart(parts, unit, curves_by_kind[metric, unit])))
    return charts


def _chart(parts: Comparison, unit: str, curves: Curves) -> Chart:
    """A colour for each of a few parts. Of many, the best and the latest stand out."""
    chart = Chart(unit, height=260)
    colours = dict(zip(curves, SERIES, strict=False))
    if len(curves) > len(SERIES):
        colours = {next(reversed(curves)): FORECAST}
        if parts.best and parts.best in curves:
            colours[parts.best] = RIVAL
        others = [_line(fits) for row, fits in curves.items() if row not in colours]
        chart.backdrop(others, f"{len(others):,} others")
    for row, colour in colours.items():
        label = row.name[:LONGEST_LABEL]
        if row is parts.best:
            label += " (best)"
        chart.draw("line", *_line(curves[row]), colour, label)

    values = np.concatenate([fit.values for fits in curves.values() for fit in fits])
    finite = values[np.isfinite(values)]
    is_higher_better = any(fit.mode == "max" for fits in curves.values() for fit in fits)
    best_value = finite.max() if is_higher_better or parts.mode == "max" else finite.min()
    chart.y_limits = limits_without_outliers(finite, best_value)
    return chart


def _line(fits: list[FitPast]) -> tuple[Floats, Floats]:
    """The points of the fits' curves, with a gap after each."""
    positions = [np.append(fit.positions, np.nan) for fit in fits]
    values = [np.append(fit.values, np.nan) for fit in fits]
    return np.concatenate(positions)[:-1], np.concatenate(values)[:-1]
