"""`traineta rm`: forgets runs."""

import json
import time
from typing import Annotated

import typer

from traineta.cli import options
from traineta.errors import TrainetaError


def rm(
    runs: Annotated[list[str] | None, typer.Argument(help="Ids, as ls shows them.")] = None,
    name: Annotated[str | None, typer.Option(help="Every ended run of this name.")] = None,
    as_json: options.AsJson = False,
) -> None:
    """Forget runs: delete their journals and their history."""
    from traineta.history import database, index
    from traineta.history.removal import forget, named, one_with_id

    if not runs and name is None:
        raise TrainetaError("nothing was named; pass ids from traineta ls, or --name")
    with database.connect() as connection:
        index.catch_up_on_all(connection)
        snapshots = [one_with_id(connection, run, time.time()) for run in runs or ()]
        if name is not None:
            snapshots += named(connection, name, time.time())
        removed = forget(connection, snapshots)
    if as_json:
        print(json.dumps({"removed": removed}))
        return
    run_count = "1 run" if len(removed) == 1 else f"{len(removed):,} runs"
    print(f"Forgot {run_count}.")
