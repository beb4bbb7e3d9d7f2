"""For a terminal: live rows at its foot."""

import contextlib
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
BAR_WIDTHS = (6, 30)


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
        if self._latest is None:  # rich imports on first use, which the thread must not do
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
        with contextlib.suppress(OSError):  # the terminal has gone
            while not self._closing.wait(REDRAW_S):
                if self._latest:
                    status, shown_at = self._latest
                    width = self._footer.size.columns - 1
                    self._footer.draw(rows(self._console, status, time.time() - shown_at, width))


def rows(console: Console, status: Status, since_s: float, width: int) -> list[str]:
    """The rows, with their escape codes. A job has a third, for its present part."""
    name = Text(wording.printable(status.name), style="bold")
    name.truncate(max(width // 4, 8), overflow="ellipsis")
    facts = _fitted(wording.progress(status), "  ", width - name.cell_len - BAR_WIDTHS[0] - 2)
    bar_width = max(min(width - name.cell_len - facts.cell_len - 2, BAR_WIDTHS[1]), 1)
    bar = ProgressBar(1.0, status.forecast.fraction or 0.0, bar_width, complete_style="cyan")
    drawn = Text.assemble(*((part.text, part.style or "") for part in console.render(bar)))
    drawn.pad_right(bar_width - drawn.cell_len)
    separator = " · " if _is_unicode(console) else " | "
    outlook = _fitted(wording.outlook(status, since_s), separator, width)
    outlook.highlight_regex(r"(?<=ends about )[^(,]+", "bold cyan")
    texts = [Text(" ").join([name, drawn, facts]), outlook]
    if status.job:
        part = wording.present_part(status)
        label = f"this {status.job.position.unit}: " if part else ""
        texts.append(
            Text.assemble(label, _fitted(part, separator, width - len(label)), style="dim")
        )
    return [_styled(console, row, width) for row in texts]


def _is_unicode(console: Console) -> bool:
    return not console.options.ascii_only


def _fitted(parts: list[str], separator: str, width: int) -> Text:
    """Leaves out the last parts, which matter least, on a narrow terminal."""
    while len(parts) > 1 and len(separator.join(parts)) > width:
        parts = parts[:-1]
    return Text(separator.join(parts))


def _styled(console: Console, row: Text, width: int) -> str:
    row.truncate(width, overflow="ellipsis")
    with console.capture() as capture:
        console.print(row, end="", soft_wrap=True)
    return capture.get()
