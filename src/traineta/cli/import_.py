"""`traineta import`: finished logs, brought into the history."""

import json
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from traineta.cli import options
from traineta.errors import TrainetaError

if TYPE_CHECKING:
    from traineta.logs.watching import WatchedRun


def import_(
    tree: Annotated[Path, typer.Argument(help="A folder with logs anywhere under it, or one log.")],
    name: Annotated[
        str | None, typer.Option(help="The workload that they are runs of; else, this project.")
    ] = None,
    metric: options.Metric = None,
    mode: options.Direction = None,
    as_json: options.AsJson = False,
) -> None:
    """Bring finished logs into the history, for the next run."""
    from traineta.history import database, index
    from traineta.logs.find import logs_at
    from traineta.logs.importing import import_run
    from traineta.logs.watching import WatchedRun
    from traineta.loops.overrides import Overrides
    from traineta.session.environment import project_name
    from traineta.session.sinks.event_list import EventList
    from traineta.views.wording import printable

    name = name or project_name()
    logs = logs_at(tree)
    is_one_named_log = len(logs) == 1 and not tree.is_dir()
    journals = []
    already_imported = 0
    skipped = []
    for log in logs:
        record = EventList()
        try:
            run = WatchedRun(log, Overrides(metric, mode), (record,))
            run.poll(to_the_end=True)
            _require_importable(run)
        except (OSError, TrainetaError) as error:
            if is_one_named_log:
                raise
            skipped.append(str(error))
            continue
        journal = import_run(run, record.events, name, tree)
        if journal:
            journals.append(journal)
        else:
            already_imported += 1
    with database.connect() as connection:
        index.catch_up(connection, journals)

    if as_json:
        facts = {
            "name": name,
            "imported": len(journals),
            "already_imported": already_imported,
            "skipped": skipped,
        }
        print(json.dumps(facts))
        return
    for cause in skipped:
        print(printable(f"Skipped: {cause}"))
    counts = f"{len(journals)} imported, {already_imported} there already, {len(skipped)} skipped"
    print(printable(f"{name}: {counts}."))


def _require_importable(run: "WatchedRun") -> None:
    """Refuses a journal, a log that is too short to learn from, and one that still grows."""
    from traineta.forecast.stopping.prior_runs import LEAST_CHECKS

    if run.has_journal or run.state.progress.checks < LEAST_CHECKS:
        raise TrainetaError(f"{run.path} is a journal already, or has under three checks")
    # A fresh copy of an old run is not being written.
    now = time.time() + run.source.lag_of_stamps_s
    if run.source.is_timed and run.result(now).state == "running":
        raise TrainetaError(f"{run.path} is still being written; import it once it ends")
