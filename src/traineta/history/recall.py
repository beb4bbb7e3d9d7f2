"""What a live run asks of the history: the gist of its earlier runs, and a place for its own."""

from dataclasses import replace
from pathlib import Path
from statistics import median

from traineta.core import events
from traineta.history import database, index
from traineta.history.home import journal_folder
from traineta.stopping.prior_runs import MOST_PRIOR_RUNS, PriorRun

LATEST_JOURNALS = 24  # no more are read at the start of a run, even if the index has none
PACED_RUNS = 3


def recall(started: events.Started, project: str) -> events.HistoryFound | None:
    """Logs that were imported for the whole project stand in until the name has runs of its own."""
    rule = started.plan.stop
    with database.connect() as connection:
        for name in {started.name, project}:
            folder = journal_folder(name)
            files = sorted(it.name for it in folder.glob("*.jsonl") if it.stem != started.run_id)
            index.catch_up(connection, (folder / file for file in files[-LATEST_JOURNALS:]))
        curves = index.with_curves(connection, started.name, MOST_PRIOR_RUNS) if rule else []
        if rule and not curves:
            curves = index.with_curves(connection, project, MOST_PRIOR_RUNS)
        paced = index.with_paces(connection, started.name, PACED_RUNS)
        job = started.place.job if started.place.restarts else None
        cut = index.cut_short(connection, started.name, job, started.run_id) if job else None
    if not (curves or paced or cut):
        return None
    return events.HistoryFound(
        at=0.0,
        prior_runs=[
            PriorRun.of(run.values, replace(rule, mode=run.mode or rule.mode))
            for run in curves
            if rule and run.run_id not in (started.run_id, cut and cut.run_id)
        ],
        seconds_per_phase=_medians([run.seconds_per_phase for run in paced]),
        settling=_medians([run.settling for run in paced]),
        epoch_batches=paced[0].epoch_batches if paced else None,
        continues=cut.run_id if cut else None,
        values=cut.values if cut else [],
    )


def file(journal: Path) -> None:
    with database.connect() as connection:
        index.catch_up(connection, [journal])


def _medians(runs: list[dict[str, float]]) -> dict[str, float]:
    """For the legs that the latest run had."""
    return {
        phase: median(run[phase] for run in runs if phase in run) for phase in (runs or [{}])[0]
    }
