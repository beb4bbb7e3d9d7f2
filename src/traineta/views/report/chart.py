"""A chart as inline SVG, in the page's colours, with the values that a pointer over it shows."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from markupsafe import Markup
from numpy.typing import ArrayLike

from traineta.distribution import Floats
from traineta.views.templates import TEMPLATES

# The colours are CSS variables of the page.
INK = "ink"
FORECAST = "forecast"
RIVAL = "rival"
CROWD = "crowd"
SERIES = (FORECAST, RIVAL, "good", "violet", "pink", "teal", "olive", INK)

MOST_POINTS = 1500
MOST_BACKDROP_POINTS = 20_000

# Sizes are in units of which the text is 11 high, so that a chart is legible on a phone.
WIDTH = 345
RIGHT_MARGIN = 12
BOTTOM_MARGIN = 38
LEGEND_ROW_HEIGHT = 17
DIGIT_WIDTH = 7
LETTER_WIDTH = 6
KEY_WIDTH = 42  # of a legend's sample, with the gaps beside it


@dataclass(frozen=True)
class ChartMark:
    """Something drawn: a "line", a "thin" or "dashed" one, "dots", or an "area"."""

    kind: str
    x: Floats
    y: Floats
    colour: str
    label: str


class Scale:
    """The range of an axis, which holds the finite `values` and a margin, and its round ticks."""

    def __init__(self, values: ArrayLike, margin: float = 0.05) -> None:
        self.low, self.high = _range_around(values, margin)
        self.ticks = _round_ticks(self.low, self.high)

    def place(self, values: ArrayLike, size: float) -> Floats:
        """How far along an axis of that size each lies. What is far outside is brought nearer."""
        span = self.high - self.low
        near: Floats = np.clip(values, self.low - 99 * span, self.high + 99 * span)
        return (near - self.low) / span * size


class Chart:
    """Marks on two linear axes, with a legend of those that have a label."""

    def __init__(self, x_title: str, y_title: str = "", height: int = 230) -> None:
        self._x_title = x_title
        self._y_title = y_title
        self._height = height
        self._marks: list[ChartMark] = []
        self._values_at: dict[float, dict[str, str]] = {}  # by x, and then by label
        self.y_limits: tuple[float, float] | None = None  # by default, all is in view

    def draw(self, kind: str, x: ArrayLike, y: ArrayLike, colour: str, label: str = "") -> None:
        """Adds a line or dots. A NaN leaves a gap, and a line of one point is a dot."""
        mark = self._add_mark(kind, x, y, colour, label)
        if mark is None:
            return
        name = label or self._y_title or "value"
        for point_x, point_y in zip(mark.x, mark.y, strict=True):
            if math.isfinite(point_y):
                self._add_value(point_x, name, _value_label(point_y))

    def backdrop(self, lines: Sequence[tuple[Floats, Floats]], label: str) -> None:
        """Adds many thin lines under one label. A pointer shows no value of theirs."""
        most_points = max(MOST_BACKDROP_POINTS // max(len(lines), 1), 10)
        for x, y in lines:
            kept = np.unique(np.linspace(0, len(x) - 1, min(len(x), most_points)).astype(int))
            if self._add_mark("thin", x[kept], y[kept], CROWD, label):
                label = ""

    def band(self, x: Floats, low: Floats, high: Floats, label: str) -> None:
        """Adds the area between two lines."""
        is_known = np.isfinite(low + high)
        there = np.flatnonzero(is_known)
        back = there[::-1]
        self._add_mark("area", [*x[there], *x[back]], [*low[there], *high[back]], FORECAST, label)
        for point in range(0, len(x), _stride(len(x))):
            if is_known[point]:
                ends = f"{_value_label(low[point])} to {_value_label(high[point])}"
                self._add_value(x[point], label, ends)

    def upright(self, x: float, low: float, high: float, label: str) -> None:
        """Adds a dashed line from the bottom to the top, in a band from `low` to `high`."""
        ends = np.array([-np.inf, np.inf, np.inf, -np.inf])
        self._marks.append(ChartMark("dashed", np.array([x, x]), ends[:2], FORECAST, label))
        if high > low:
            corners = np.array([low, low, high, high])
            self._marks.append(ChartMark("area", corners, ends, FORECAST, "its range"))
        self._add_value(x, label, f"range {_value_label(low)} to {_value_label(high)}")

    def svg(self) -> Markup:
        """The chart as an element of a page. hover.js shows its `data-readouts`."""
        x_scale = Scale([x for mark in self._marks for x in mark.x])
        y_scale = self._y_scale()
        x_labels = [_tick_label(tick) for tick in x_scale.ticks]
        y_labels = [_tick_label(tick) for tick in y_scale.ticks]
        legend = [mark for mark in self._marks if mark.label]

        title_room = 26 if self._y_title else 10
        left = DIGIT_WIDTH * max(map(len, y_labels)) + title_room
        legend_places = _legend_places([mark.label for mark in legend])
        top = max((y + LEGEND_ROW_HEIGHT for _, y in legend_places), default=0) + 8
        width = WIDTH - left - RIGHT_MARGIN
        height = self._height - top - BOTTOM_MARGIN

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
            legend=zip(legend, legend_places, strict=True),
            readouts=self._readouts(x_scale, width),
        )
        return Markup(drawing)

    def _add_mark(
        self, kind: str, x: ArrayLike, y: ArrayLike, colour: str, label: str
    ) -> ChartMark | None:
        """Adds a mark of at most `MOST_POINTS`, and returns it. With no finite y there is none."""
        x = np.asarray(x, dtype=float)
        y = np.asarray(y, dtype=float)
        is_known = np.isfinite(y)
        if not is_known.any():
            return None
        if is_known.sum() == 1:
            kind = "dots"
        y = np.where(is_known, y, np.nan)
        stride = _stride(len(x))
        mark = ChartMark(kind, x[::stride], y[::stride], colour, label)
        self._marks.append(mark)
        return mark

    def _add_value(self, x: float, name: str, text: str) -> None:
        if math.isfinite(x):
            self._values_at.setdefault(float(x), {})[name] = text

    def _y_scale(self) -> Scale:
        if self.y_limits:
            return Scale(self.y_limits, margin=0)
        return Scale([y for mark in self._marks for y in mark.y])

    def _readouts(self, x_scale: Scale, width: float) -> list[tuple[float, list[str]]]:
        """Places along the x axis, each with the lines of text that a pointer near it shows.

        A pointer cannot tell apart the points within one unit of width, so one stands for them
        all: that with the rarest label, such as the best value, and else the last.
        """
        counts = Counter(name for values in self._values_at.values() for name in values)

        def commonness(x: float) -> int:
            return min(counts[name] for name in self._values_at[x])

        xs = sorted(self._values_at)
        places = dict(zip(xs, x_scale.place(xs, width).tolist(), strict=True))
        x_by_column: dict[int, float] = {}
        for x in sorted(xs, key=commonness, reverse=True):
            x_by_column[round(places[x])] = x

        readouts = []
        for x in sorted(x_by_column.values()):
            lines = [f"{self._x_title}: {_value_label(x)}"]
            lines += [f"{name}: {text}" for name, text in self._values_at[x].items()]
            readouts.append((round(places[x], 1), lines))
        return readouts


def _legend_places(labels: list[str]) -> list[tuple[int, int]]:
    """The top left corner of each key. A row takes as many as fit."""
    places = []
    x = 0
    y = 0
    for label in labels:
        width = KEY_WIDTH + LETTER_WIDTH * len(label)
        if x and x + width > WIDTH:
            x = 0
            y += LEGEND_ROW_HEIGHT
        places.append((x, y))
        x += width
    return places


def _range_around(values: ArrayLike, margin: float) -> tuple[float, float]:
    """The ends of a range that holds the finite values. It is never empty."""
    values = np.asarray(values, dtype=float)
    finite = values[np.isfinite(values)].clip(-1e300, 1e300)
    low = finite.min() if len(finite) else 0
    high = finite.max() if len(finite) else 0
    is_spread = high - low > 1e-9 * abs(high) + 1e-300
    room = margin * (high - low) if is_spread else 0.05 * max(abs(high), 1)
    return float(low - room), float(high + room)


def _round_ticks(low: float, high: float) -> list[float]:
    """About six ticks, whose step is 1, 2 or 5 times a power of ten."""
    least_step = (high - low) / 6
    power = 10.0 ** math.floor(math.log10(least_step))
    steps = [power * factor for factor in (1, 2, 5)]
    step = min((step for step in steps if step >= least_step), default=power * 10)
    multiples = range(math.ceil(low / step), math.floor(high / step) + 1)
    return [step * multiple for multiple in multiples]


def _stride(point_count: int) -> int:
    """The step through that many points which leaves at most `MOST_POINTS`."""
    return max(math.ceil(point_count / MOST_POINTS), 1)


def _path(xs: Floats, ys: Floats) -> str:
    """SVG's commands for a line through the points. Each piece begins with a dot."""
    commands = []
    is_drawing = False
    for x, y in zip(xs, ys, strict=True):
        if not math.isfinite(x + y):
            is_drawing = False
        elif is_drawing:
            commands.append(f"L{x:.1f} {y:.1f}")
        else:
            commands.append(f"M{x:.1f} {y:.1f}h0")
            is_drawing = True
    return "".join(commands)


def _tick_label(value: float) -> str:
    """Such as "0.35", "2000" or "1.5M"."""
    for least, unit, suffix in ((1e9, 1e9, "G"), (1e6, 1e6, "M"), (1e4, 1e3, "k")):
        if least <= abs(value) < 1e15:
            return f"{value / unit:.10g}{suffix}"
    return f"{value:.10g}"


def _value_label(value: float) -> str:
    """A number to five digits, or with all its whole ones: "0.31416", "1,250,000"."""
    if 1e4 <= abs(value) < 1e15:
        return f"{value:,.0f}"
    return f"{value:,.5g}"
