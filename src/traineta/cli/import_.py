"""`traineta import`"""

import json
import time
from pathlib import Path
from typing import Annotated

import typer

from traineta.cli import options
from traineta.errors import TrainetaError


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
    from traineta.forecast.stopping.prior_runs import LEAST_CHECKS
    from traineta.history import database, index
    from traineta.logs.find import logs_at
    from traineta.logs.importing import import_run
    from traineta.logs.watching import WatchedRun
    from traineta.loops.overrides import Overrides
    from traineta.session.environment import project_name
    from traineta.session.sinks.event_list import EventList
    from traineta.views.wording import printable

    name = name or project_name()
    added, known, skipped = [], 0, []
    for log in (logs := logs_at(tree)):
        try:
            run = WatchedRun(log, Overrides(metric, mode), (record := EventList(),))
            run.poll(to_the_end=True)
            if run.has_journal or run.state.progress.checks < LEAST_CHECKS:
                raise TrainetaError(f"{log.path} is a journal already, or has under three checks")
            if run.source.is_timed and run.result(time.time()).state == "running":
                raise TrainetaError(f"{log.path} is still being written; import it once it ends")
        except (OSError, TrainetaError) as error:
            if len(logs) == 1 and not tree.is_dir():
                raise
            skipped.append(str(error))
            continue
        if journal := import_run(run, record.events, name, tree):
            added.append(journal)
        else:
            known += 1
    with database.connect() as connection:
        index.catch_up(connection, added)
    facts = {"name": name, "imported": len(added), "already_imported": known, "skipped": skipped}
    lines = [f"Skipped: {cause}" for cause in skipped]
    lines.append(f"{name}: {len(added)} imported, {known} there already, {len(skipped)} skipped.")
    print(json.dumps(facts) if as_json else "\n".join(map(printable, lines)))
