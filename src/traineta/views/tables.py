"""Rows of text as aligned columns."""

from rich.cells import cell_len, set_cell_size

from traineta.views.wording import printable


def print_rows(rows: list[dict[str, str]]) -> None:
    """Prints rows as a table, each on one line, so that grep works.

    A column that is empty throughout is left out.
    """
    if not rows:
        return
    names = [name for name in rows[0] if any(row[name] for row in rows)]
    lines = [[name.upper() for name in names]]
    for row in rows:
        lines.append([printable(row[name]) for name in names])
    widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
    for cells in lines:
        print("  ".join(map(set_cell_size, cells, widths)).rstrip())
