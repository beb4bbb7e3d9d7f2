"""For a terminal: live rows at its foot."""

import contextlib
import textwrap
import threading
import time
from dataclasses import replace
from typing import TextIO

from rich.console import Console
from rich.progress_bar import ProgressBar
from rich.text import Text

from traineta.forecast.status import Status
from traineta.views import wording
from traineta.views.footer import Footer
from traineta.views.status_lines import write_line

REDRAW_S = 0.25
LEAST_BAR_WIDTH = 6
MOST_BAR_WIDTH = 30
MOST_OUTLOOK_ROWS = 4
# The "14:05 " of "ends about 14:05 (13:50 to 14:30), 2 h left".
_END_TIME = r"(?<=ends about )[^(,]+"


class Terminal:
    """The view for a terminal. A thread draws, so a slow terminal costs the training nothing."""

    gap_s = REDRAW_S

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self._console = Console(file=stream)
        self._footer = Footer(stream.fileno())
        self._latest: tuple[Status, float] | None = None
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._redraw, name="traineta", daemon=True)
        self._thread.start()

    def show(self, status: Status) -> None:
        if self._latest is None:
            # rich imports modules on first use, which the thread must not do.
            rows(self._console, replace(status, name="\N{HORIZONTAL ELLIPSIS}"), 0.0, 80)
        self._latest = status, time.time()

    def finish(self, status: Status) -> None:
        self.close()
        write_line(self._stream, wording.closing(status))

    def close(self) -> None:
        self._closing.set()
        self._thread.join(timeout=1)
        self._footer.close()

    def _redraw(self) -> None:
        # An OSError means that the terminal has gone.
        with contextlib.suppress(OSError):
            while not self._closing.wait(REDRAW_S):
                if self._latest:
                    status, shown_at = self._latest
                    width = self._footer.size.columns - 1
                    self._footer.draw(rows(self._console, status, time.time() - shown_at, width))


def rows(console: Console, status: Status, since_s: float, width: int) -> list[str]:
    """The rows, with their escape codes. A job has one more, for its present part."""
    separator = " | " if console.options.ascii_only else " · "
    texts = [_progress_row(console, status, width)]
    texts += _outlook_rows(status, since_s, separator, width)
    if status.job:
        part = wording.present_part(status)
        label = f"this {status.job.position.unit}: " if part else ""
        facts = _fitted(part, separator, width - len(label))
        texts.append(Text.assemble(label, facts, style="dim"))
    return [_styled(console, row, width) for row in texts]


def _outlook_rows(status: Status, since_s: float, separator: str, width: int) -> list[Text]:
    """The outlook on one row, or else the end and all the advice on as many as they need."""
    lines = [separator.join(wording.outlook(status, since_s))]
    if len(lines[0]) > width:
        lines = _wrapped(wording.end_and_advice(status, since_s), separator, width)
    texts = [Text(line) for line in lines]
    texts[0].highlight_regex(_END_TIME, "bold cyan")
    return texts


def _wrapped(parts: list[str], separator: str, width: int) -> list[str]:
    """The parts in lines of that width. Only one that is longer than a line is broken."""
    lines: list[str] = []
    for part in parts:
        if lines and len(lines[-1] + separator + part) <= width:
            lines[-1] += separator + part
        else:
            lines += textwrap.wrap(part, max(width, 1), break_on_hyphens=False)
    if len(lines) <= MOST_OUTLOOK_ROWS:
        return lines
    # The rest is cut off, with an ellipsis.
    return [*lines[: MOST_OUTLOOK_ROWS - 1], " ".join(lines[MOST_OUTLOOK_ROWS - 1 :])]


def _progress_row(console: Console, status: Status, width: int) -> Text:
    """The run's name, a bar, and as many facts as leave room for the bar."""
    name = Text(wording.printable(status.name), style="bold")
    name.truncate(max(width // 4, 8), overflow="ellipsis")
    room = width - name.cell_len - 2
    if status.forecast.uncounted:
        # A bar would claim a share of the whole.
        return Text(" ").join([name, _fitted(wording.progress(status), "  ", room)])
    facts = _fitted(wording.progress(status), "  ", room - LEAST_BAR_WIDTH)
    bar_width = max(min(room - facts.cell_len, MOST_BAR_WIDTH), 1)
    bar = _bar(console, status.forecast.fraction or 0.0, bar_width)
    return Text(" ").join([name, bar, facts])


def _bar(console: Console, fraction: float, width: int) -> Text:
    segments = console.render(ProgressBar(1.0, fraction, width, complete_style="cyan"))
    bar = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
    bar.pad_right(width - bar.cell_len)
    return bar


def _fitted(parts: list[str], separator: str, width: int) -> Text:
    """The parts that fit in that width, joined. The last matter least, so they go first."""
    while len(parts) > 1 and len(separator.join(parts)) > width:
        parts = parts[:-1]
    return Text(separator.join(parts))


def _styled(console: Console, row: Text, width: int) -> str:
    """The row as a string with its escape codes, cut to that width."""
    row.truncate(width, overflow="ellipsis")
    with console.capture() as capture:
        console.print(row, end="", soft_wrap=True)
    return capture.get()
