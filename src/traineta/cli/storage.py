"""`traineta storage`: shows, measures or sets a storage's peak bandwidth."""

import json
import math
from pathlib import Path
from typing import Annotated

import typer

from traineta.cli.options import AsJson
from traineta.errors import TrainetaError

MEASURING_S = 8.0


def storage(
    path: Annotated[Path, typer.Argument(help="Some data on that storage.")],
    peak: Annotated[float | None, typer.Option(help="Declare its peak, in MB/s.")] = None,
    measure: Annotated[
        bool, typer.Option("--measure", help="Find its peak by reading PATH for some seconds.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """A storage's peak bandwidth, and what live runs take of it."""
    from rich.console import Console

    from traineta.estimate.peak_bandwidth import measure_peak
    from traineta.history import database, ledger
    from traineta.session.workload.machine import storage_name
    from traineta.views.wording import printable, size

    if not path.exists():
        raise TrainetaError(f"{path} does not exist; name some data on the storage")
    is_peak_wrong = peak is not None and (measure or not 0 < peak < math.inf)
    if is_peak_wrong:
        raise TrainetaError("pass either --measure, or --peak with a number of MB/s above 0")
    name = storage_name(path)
    with database.connect() as connection:
        if measure:
            with Console(stderr=True).status("Reading"):
                our_rate = measure_peak(path, MEASURING_S)
            others_rate = ledger.load_on(connection, name).taken
            ledger.set_peak(connection, name, our_rate + others_rate)
        elif peak:
            ledger.set_peak(connection, name, peak * 1e6)
        load = ledger.load_on(connection, name)

    if as_json:
        facts = {
            "storage": name,
            "peak_bytes_per_s": load.peak,
            "taken_bytes_per_s": load.taken,
            "runs": load.other_runs,
        }
        print(json.dumps(facts))
        return
    peak_text = f"{size(load.peak)}/s" if load.peak else "not known (pass --measure or --peak)"
    runs = "1 live run" if load.other_runs == 1 else f"{load.other_runs} live runs"
    print(f"{printable(name)}: peak {peak_text}; {size(load.taken)}/s taken by {runs}")
