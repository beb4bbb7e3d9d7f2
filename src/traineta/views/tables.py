"""Rows of text as aligned columns."""

from collections.abc import Sequence

from rich.cells import cell_len, set_cell_size

from traineta.views.wording import printable

GAP = "  "
LEAST_CLIPPED_WIDTH = 8

Row = dict[str, str]


def print_rows(rows: list[Row]) -> None:
    """Prints rows as a table, each on one line, so that grep works.

    A column that is empty throughout is left out.
    """
    widths = _widths(rows)
    if not widths:
        return
    heading = {name: name.upper() for name in widths}
    for row in [heading, *rows]:
        cells = [set_cell_size(printable(row[name]), width) for name, width in widths.items()]
        print(GAP.join(cells).rstrip())


def table_width(rows: list[Row]) -> int:
    """How many cells of a terminal these rows take."""
    return _total(_widths(rows))


def fitted(rows: list[Row], room: int, spare_columns: Sequence[str]) -> list[Row]:
    """The rows within that width. Spare columns go in turn, and then the widest are clipped."""
    widths = _widths(rows)
    for name in spare_columns:
        if _total(widths) > room:
            widths.pop(name, None)
    while _total(widths) > room and max(widths.values()) > LEAST_CLIPPED_WIDTH:
        widths[max(widths, key=widths.__getitem__)] -= 1
    return [{name: _clipped(row[name], width) for name, width in widths.items()} for row in rows]


def _widths(rows: list[Row]) -> dict[str, int]:
    """The width of each column that is not empty throughout."""
    widths = {}
    for name in rows[0] if rows else ():
        width = max(cell_len(printable(row[name])) for row in rows)
        if width:
            widths[name] = max(width, len(name))
    return widths


def _total(widths: dict[str, int]) -> int:
    return sum(widths.values()) + len(GAP) * (len(widths) - 1)


def _clipped(text: str, width: int) -> str:
    """The text within that width. It loses its middle, since names often differ at their end."""
    text = printable(text)
    if cell_len(text) <= width:
        return text
    end = set_cell_size(text[::-1], width // 3)[::-1]
    return f"{set_cell_size(text, width - width // 3 - 2)}..{end}"
