"""Records `make demo` in a terminal, and writes it to docs/demo.svg as an animation.

It needs the `demo` and `test-quick` extras. The run is real, and starts with an empty history.
"""

import contextlib
import fcntl
import itertools
import os
import pty
import select
import string
import struct
import subprocess
import sys
import tempfile
import termios
import time
from html import escape
from pathlib import Path

import pyte

ROOT = Path(__file__).parents[1]
PICTURE = ROOT / "docs" / "demo.svg"
COMMAND = "traineta run -- python examples/three_seeds.py"
COLUMNS = 102
ROWS = 8
FRAME_GAP_S = 1.0
SPEED_UP = 3
LAST_FRAME_S = 5
CELL_WIDTH = 8.4
CELL_HEIGHT = 19
MARGIN = 14
INK = "#d8dee9"
COLOURS = {"red": "#f7768e", "green": "#9ece6a", "brown": "#e0af68", "cyan": "#7dcfff"}


def record():
    """The screen's rows of cells, once a second, and at the end."""
    screen = pyte.Screen(COLUMNS, ROWS)
    stream = pyte.ByteStream(screen)
    stream.feed(f"$ {COMMAND}\r\n".encode())
    reader, terminal = pty.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", ROWS, COLUMNS, 0, 0))
    frames = [rows_of(screen)]
    with tempfile.TemporaryDirectory() as home:
        variables = {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "TERM": "xterm-256color",
            "TRAINETA_HOME": home,
        }
        streams = {"stdin": terminal, "stdout": terminal, "stderr": terminal}
        with subprocess.Popen(COMMAND.split(), cwd=ROOT, env=os.environ | variables, **streams):
            os.close(terminal)
            began = time.monotonic()
            # Reading fails once the command has closed the terminal.
            with contextlib.suppress(OSError):
                while True:
                    if select.select([reader], [], [], 0.05)[0]:
                        stream.feed(os.read(reader, 65536))
                    elif time.monotonic() - began > len(frames) * FRAME_GAP_S:
                        frames.append(rows_of(screen))
    return [*frames, rows_of(screen)]


def rows_of(screen):
    return [[screen.buffer[row][column] for column in range(COLUMNS)] for row in range(ROWS)]


def colour_of(cell):
    """pyte gives a name for the first colours, and hex digits for the others."""
    if set(cell.fg) <= set(string.hexdigits):
        return f"#{cell.fg}"
    return COLOURS.get(cell.fg.removeprefix("bright"), INK)


def texts_of(frame):
    """An SVG element for each stretch of cells in one colour."""
    for row, cells in enumerate(frame, start=1):
        column = 0
        for colour, stretch in itertools.groupby(cells, colour_of):
            text = "".join(cell.data for cell in stretch)
            shown = text.rstrip()
            if shown:
                yield (
                    f'<text x="{column * CELL_WIDTH:.1f}" y="{row * CELL_HEIGHT}" fill="{colour}" '
                    f'textLength="{len(shown) * CELL_WIDTH:.1f}">{escape(shown)}</text>'
                )
            column += len(text)


def animation(frames):
    """An SVG picture that shows the frames in turn, for ever."""
    frame_s = FRAME_GAP_S / SPEED_UP
    whole_s = (len(frames) - 1) * frame_s + LAST_FRAME_S
    moments = [number * frame_s / whole_s for number in range(len(frames))]
    groups = [
        f'<g visibility="hidden">{"".join(texts_of(frame))}'
        f'<animate attributeName="visibility" values="hidden;visible;hidden" calcMode="discrete" '
        f'keyTimes="0;{start:.4f};{end:.4f}" dur="{whole_s:.1f}s" repeatCount="indefinite"/></g>'
        for frame, (start, end) in zip(frames, itertools.pairwise([*moments, 1]), strict=True)
    ]
    width = COLUMNS * CELL_WIDTH + 2 * MARGIN
    height = ROWS * CELL_HEIGHT + 2 * MARGIN
    lines = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width:.0f} {height}" '
        'font-family="Menlo, Consolas, DejaVu Sans Mono, monospace" font-size="14">',
        "<style>text { white-space: pre }</style>",
        '<rect width="100%" height="100%" rx="8" fill="#1a1b26"/>',
        f'<g transform="translate({MARGIN} {MARGIN - 5})">',
        *groups,
        "</g></svg>\n",
    ]
    return "\n".join(lines)


if __name__ == "__main__":
    PICTURE.write_text(animation(record()), "utf-8")
