"""Picks the display that suits where the output goes."""

import os
import sys
from typing import Protocol

from traineta.forecast.status import Status
from traineta.views.status_lines import Lines


class View(Protocol):
    """A way to show a live forecast."""

    gap_s: float  # it has no use for forecasts that come more often

    def show(self, status: Status) -> None:
        """Shows the latest forecast."""

    def finish(self, status: Status) -> None:
        """Says how the run ended."""

    def close(self) -> None:
        """Gives the screen back."""


def view_for_here() -> View | None:
    """The view for a notebook, a terminal or a log. With no standard error there is none."""
    ipython = sys.modules.get("IPython")
    if ipython and hasattr(ipython.get_ipython(), "kernel"):
        from traineta.views.notebook import Notebook

        return Notebook()
    if sys.stderr is None:
        return None
    if os.name == "posix" and sys.stderr.isatty() and os.environ.get("TERM", "dumb") != "dumb":
        # Only a terminal needs rich, which is slow to load.
        from traineta.views.terminal import Terminal

        return Terminal(sys.stderr)
    return Lines(sys.stderr)
