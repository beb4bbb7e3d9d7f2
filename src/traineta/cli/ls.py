"""`traineta ls`: the runs on record, and when their nodes come free."""

import json
import shutil
import sys
import time
from typing import Annotated

import typer

from traineta.cli import options

USUAL_COUNT = 20
SPARE_COLUMNS = ("nodes", "fits limit", "job", "limit")  # the first goes first


def ls(
    everything: Annotated[
        bool,
        typer.Option("--all", "-a", help=f"Not just the latest {USUAL_COUNT} that have ended."),
    ] = False,
    as_json: options.AsJson = False,
) -> None:
    """List runs: when each ends, and which will miss its limit."""
    from traineta.history import database, index
    from traineta.history.listing import list_runs
    from traineta.views.list_wording import brief_run_row, node_row, run_row
    from traineta.views.tables import fitted, print_rows, table_width

    most_ended = None if everything else USUAL_COUNT
    with database.connect() as connection:
        index.catch_up_on_all(connection)
        listing = list_runs(connection, time.time(), most_ended)
    if as_json:
        print(json.dumps(listing.to_dict()))
        return
    runs = sorted(listing.runs, key=lambda entry: not entry.needs_attention)
    rows = [run_row(entry) for entry in runs]
    room = shutil.get_terminal_size().columns
    if sys.stdout.isatty() and table_width(rows) > room:
        rows = fitted([brief_run_row(entry) for entry in runs], room, SPARE_COLUMNS)
    print_rows(rows)
    left_out = listing.total - len(listing.runs)
    if not listing.runs:
        print("No runs are on record. Start one with: traineta run -- python train.py")
    elif left_out:
        print(f"and {left_out:,} more (--all)")
    if listing.nodes:
        print()
        print_rows([node_row(node, listing.now) for node in listing.nodes])
