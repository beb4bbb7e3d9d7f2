"""A chart as inline SVG, whose colours are the page's. It holds no text of the user's."""

import io
import math

import matplotlib
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator
from numpy.typing import ArrayLike

# Matplotlib takes no CSS variable, so each is drawn in a stand-in that is swapped afterwards.
INK, GRID, FORECAST, RIVAL = _STAND_INS = "#010101", "#020202", "#030303", "#040404"
_VARIABLES = "ink", "grid", "forecast", "rival"
_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "traineta",
    "font.family": "sans-serif",
    "font.size": 11,
    "axes.axisbelow": True,
    "text.color": INK,
    "axes.labelcolor": INK,
    "axes.edgecolor": GRID,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.color": GRID,
    "xtick.color": INK,
    "ytick.color": INK,
}
MOST_POINTS = 1500


def styled() -> "matplotlib.rc_context":  # type: ignore[valid-type]
    """Charts are made within this."""
    return matplotlib.rc_context(matplotlib.rcParamsDefault | _STYLE)  # type: ignore[arg-type]


class Chart:
    def __init__(self, across: str, up: str = "", height: float = 3.2) -> None:
        self._figure = Figure((4.8, height), layout="constrained")  # legible on a phone
        self.axes = self._figure.subplots()
        self.axes.set(xlabel=across, ylabel=up)
        self.axes.xaxis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        for axis in (self.axes.xaxis, self.axes.yaxis):
            axis.set_major_formatter(FuncFormatter(lambda value, _: _tick(value)))

    def line(
        self, x: ArrayLike, y: ArrayLike, colour: str, label: str = "", style: str = "-"
    ) -> None:
        x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
        if np.isfinite(y).any():
            kept = slice(None, None, math.ceil(len(x) / MOST_POINTS))
            style = style if np.isfinite(y).sum() > 1 else "."
            self.axes.plot(x[kept], y[kept], style, color=colour, label=label, linewidth=1.6)

    def band(self, x: ArrayLike, low: ArrayLike, high: ArrayLike, label: str) -> None:
        self.axes.fill_between(x, low, high, color=FORECAST, alpha=0.2, linewidth=0, label=label)

    def svg(self) -> Markup:
        if self.axes.get_legend_handles_labels()[1]:
            self._figure.legend(loc="outside upper left", ncols=2, frameon=False)
        drawn = io.StringIO()
        nothing = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        self._figure.savefig(drawn, format="svg", transparent=True, metadata=nothing)
        text = drawn.getvalue()
        for stand_in, variable in zip(_STAND_INS, _VARIABLES, strict=True):
            text = text.replace(stand_in, f"var(--{variable})")
        return Markup(text[text.index("<svg") :])


def _tick(value: float) -> str:
    for size, suffix in ((1e15, None), (1e9, "G"), (1e6, "M"), (1e4, "k")):
        if abs(value) >= size:
            return (
                f"{value / 1000 ** (math.log10(size) // 3):g}{suffix}" if suffix else f"{value:g}"
            )
    return f"{value:g}"
