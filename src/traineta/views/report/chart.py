"""A chart in the page's colours: as inline SVG, or as data that the dashboard makes interactive."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from traineta.distribution import Floats
from traineta.views.templates import TEMPLATES

INK, FORECAST, RIVAL = "ink", "forecast", "rival"  # CSS variables of the page
MOST_POINTS = 1500
WIDTH = 345  # in units of which the text is 11 high, so that it is legible on a phone
RIGHT, BOTTOM, LEGEND_ROW, DIGIT = 12, 38, 17, 7  # margins, and the width of a digit


@dataclass(frozen=True)
class ChartMark:
    """Something drawn: a "line", a "dashed" line, "dots", or an "area" within its points."""

    kind: str
    x: Floats
    y: Floats
    colour: str
    label: str


class Scale:
    """The range of an axis, which holds the finite `values` and a margin, and its round ticks."""

    def __init__(self, values: ArrayLike, margin: float = 0.05) -> None:
        values = np.asarray(values, dtype=float)
        finite = values[np.isfinite(values)].clip(-1e300, 1e300)
        low, high = (finite.min(), finite.max()) if len(finite) else (0, 0)
        is_spread = high - low > 1e-9 * abs(high) + 1e-300
        room = margin * (high - low) if is_spread else 0.05 * max(abs(high), 1)
        self.low, self.high = float(low - room), float(high + room)
        rough = (self.high - self.low) / 6
        power = 10.0 ** math.floor(math.log10(rough))
        step = min((power * it for it in (1, 2, 5) if power * it >= rough), default=power * 10)
        multiples = range(math.ceil(self.low / step), math.floor(self.high / step) + 1)
        self.ticks = [step * multiple for multiple in multiples]

    def place(self, values: ArrayLike, size: float) -> Floats:
        """How far along an axis of that size each lies. What is far outside is brought nearer."""
        span = self.high - self.low
        near: Floats = np.clip(values, self.low - 99 * span, self.high + 99 * span)
        return (near - self.low) / span * size


class Chart:
    """Marks on two linear axes, with a legend of those that have a label."""

    def __init__(self, x_title: str, y_title: str = "", height: int = 230) -> None:
        self._x_title, self._y_title, self._height = x_title, y_title, height
        self._marks: list[ChartMark] = []
        self.y_limits: tuple[float, float] | None = None  # by default, all is in view

    def draw(self, kind: str, x: ArrayLike, y: ArrayLike, colour: str, label: str = "") -> None:
        """Adds a `Mark`. A NaN leaves a gap, and a line of one point is a dot."""
        x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
        if known := np.isfinite(y).sum():
            kept = slice(None, None, math.ceil(len(x) / MOST_POINTS))
            y = np.where(np.isfinite(y), y, np.nan)
            self._marks.append(
                ChartMark(kind if known > 1 else "dots", x[kept], y[kept], colour, label)
            )

    def band(self, x: Floats, low: Floats, high: Floats, label: str) -> None:
        """Adds the area between two lines."""
        known = np.flatnonzero(np.isfinite(low + high))
        there, back = known, known[::-1]
        self.draw("area", [*x[there], *x[back]], [*low[there], *high[back]], FORECAST, label)

    def upright(self, x: float, low: float, high: float, label: str) -> None:
        """Adds a dashed line from the bottom to the top, in a band from `low` to `high`."""
        ends = np.array([-np.inf, np.inf, np.inf, -np.inf])
        self._marks.append(ChartMark("area", np.array([low, low, high, high]), ends, FORECAST, ""))
        self._marks.append(ChartMark("dashed", np.array([x, x]), ends[:2], FORECAST, label))

    def to_dict(self) -> dict[str, Any]:
        """For live.js. A gap is None, and an upright mark ends at the edges."""
        scale = self._y_scale()
        marks = [
            vars(mark)
            | {"is_upright": bool(np.isinf(mark.y).any()), "x": _listed(mark.x)}
            | {"y": _listed(np.nan_to_num(mark.y, nan=np.nan, posinf=scale.high, neginf=scale.low))}
            for mark in self._marks
        ]
        titles = {"x_title": self._x_title, "y_title": self._y_title}
        return titles | {"y_limits": [scale.low, scale.high], "marks": marks}

    def _y_scale(self) -> Scale:
        if self.y_limits:
            return Scale(self.y_limits, margin=0)
        return Scale([y for mark in self._marks for y in mark.y])

    def svg(self) -> Markup:
        x_scale, y_scale = Scale([x for mark in self._marks for x in mark.x]), self._y_scale()
        x_labels, y_labels = ([*map(_tick_label, it.ticks)] for it in (x_scale, y_scale))
        legend = [mark for mark in self._marks if mark.label]
        left = DIGIT * max(map(len, y_labels)) + (26 if self._y_title else 10)
        top = LEGEND_ROW * math.ceil(len(legend) / 2) + 8
        width, height = WIDTH - left - RIGHT, self._height - top - BOTTOM
        paths = [
            (mark, _path(x_scale.place(mark.x, width), height - y_scale.place(mark.y, height)))
            for mark in self._marks
        ]
        drawing = TEMPLATES.get_template("chart.svg").render(
            whole=(WIDTH, self._height),
            plot=(left, top, width, height),
            titles=(self._x_title, self._y_title),
            x_ticks=zip(x_scale.place(x_scale.ticks, width), x_labels, strict=True),
            y_ticks=zip(height - y_scale.place(y_scale.ticks, height), y_labels, strict=True),
            paths=paths,
            legend=legend,
            legend_row=LEGEND_ROW,
        )
        return Markup(drawing)


def _listed(numbers: Floats) -> list[float | None]:
    return [float(f"{it:.7g}") if math.isfinite(it) else None for it in numbers.tolist()]


def _path(xs: Floats, ys: Floats) -> str:
    """SVG's commands for a line through the points. Each piece begins with a dot."""
    commands, is_drawing = [], False
    for x, y in zip(xs, ys, strict=True):
        if is_known := math.isfinite(x + y):
            commands.append(f"L{x:.1f} {y:.1f}" if is_drawing else f"M{x:.1f} {y:.1f}h0")
        is_drawing = is_known
    return "".join(commands)


def _tick_label(value: float) -> str:
    for least, unit, suffix in ((1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if least <= abs(value) < 1e15:
            return f"{value / unit:.10g}{suffix}"
    return f"{value:.10g}"
