"""Finds the log of a training that is already running, and the trainings of this user."""

import contextlib
import itertools
import math
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import psutil

from traineta.cluster import slurm
from traineta.cluster.job_spec import read_job
from traineta.errors import TrainetaError, logger
from traineta.history.home import journals
from traineta.history.journal import JournalReader
from traineta.logs.find import Log, logs_at, logs_under, recognise
from traineta.logs.owners import Owner, ProcessOwner, SlurmOwner
from traineta.logs.processes import possible_trainings
from traineta.logs.readers.reader import Certainty, NothingYetError
from traineta.logs.watching import WatchedRun
from traineta.loops.overrides import Overrides

DEEPEST = 5
LATER_S = 2.0
MOST_TRIED = 8  # of the logs from one search, the newest first


def run_of(
    owner: Owner,
    given: Overrides,
    to_the_end: bool,
    searches_folders: bool = True,
    since: float = -math.inf,
) -> WatchedRun:
    """The run that a process or a job writes: by its journal, or else by its most telling log.

    What it is known to write comes first. A log in its folders may be another run's.
    Logs that were last written before `since` are passed over.
    """
    refusals: list[Exception] = []
    searches = [_journals_of, _logs_written_by]
    if searches_folders:
        searches.append(_logs_in_folders_of)
    for search in searches:
        logs = [log for log in search(owner) if log.modified_at >= since]
        newest_first = sorted(logs, key=lambda log: -log.modified_at)
        runs = []
        for log in newest_first[:MOST_TRIED]:
            try:
                runs.append(_open_run(log, owner, given, to_the_end))
            except (OSError, TrainetaError) as error:
                refusals.append(error)
        if runs:
            return max(_latest_training(runs), key=_usefulness)
    # The user can answer this refusal with --metric, so it is worth passing on.
    for refusal in refusals:
        if "several validation" in str(refusal):
            raise refusal
    raise NothingYetError(
        f"{owner.name} has no log that shows its progress and is surely its own; name its log, or "
        "if it prints to a terminal, start it under traineta run or send its output to a file"
    )


def next_run(run: WatchedRun, given: Overrides) -> WatchedRun | None:
    """The training that a run's owner has since begun in another log, as a shell does."""
    if run.owner is None:
        return None
    # Within a training's own logs, one may be written a little later than another.
    since = run.changed_at + LATER_S
    try:
        later = run_of(run.owner, given, to_the_end=False, since=since)
    except (OSError, TrainetaError):
        return None
    return later if later.path != run.path else None


def trainings() -> Iterator[WatchedRun]:
    """This user's running trainings, among Slurm's jobs and this machine's processes."""
    listed_paths: set[Path] = set()
    for owner in itertools.chain(_slurm_jobs(), _training_processes()):
        with contextlib.suppress(OSError, TrainetaError, psutil.Error):
            is_job = isinstance(owner, SlurmOwner)
            run = run_of(owner, Overrides(), to_the_end=True, searches_folders=is_job)
            if run.path not in listed_paths and run.source.outcome is None:
                listed_paths.add(run.path)
                yield run


def _slurm_jobs() -> Iterator[Owner]:
    if not shutil.which("squeue"):
        return
    try:
        yield from map(SlurmOwner, slurm.running_jobs())
    except slurm.SlurmError as error:
        logger.debug("left out Slurm's jobs, since %s", error)


def _training_processes() -> Iterator[Owner]:
    # The newest come first, since a process is taken to write all that its descendants do.
    for process in possible_trainings():
        with contextlib.suppress(TrainetaError):
            yield ProcessOwner(process.pid)


def _journals_of(owner: Owner) -> Iterator[Log]:
    since = owner.began - 1
    if since <= 0:
        # A job that waits in the queue has written nothing.
        return
    for folder in journals().glob("*"):
        if folder.stat().st_mtime < since:
            continue
        for path in folder.glob("*.jsonl"):
            with contextlib.suppress(OSError, TrainetaError):
                if path.stat().st_mtime >= since and owner.owns(JournalReader(path).started.place):
                    yield from logs_at(path)


def _logs_written_by(owner: Owner) -> Iterator[Log]:
    for path in owner.files():
        with contextlib.suppress(OSError, TrainetaError):
            if path.is_file():
                yield from recognise(path, Certainty.POSSIBLE) or ()


def _logs_in_folders_of(owner: Owner) -> Iterator[Log]:
    """The logs in its folders that only it can have written."""
    logs: list[Log] = []
    for folder in owner.folders():
        with contextlib.suppress(OSError, TrainetaError):
            logs += logs_under(folder, DEEPEST, since=owner.began - 1)
    if not logs:
        return
    own_paths = owner.own_among([log.path for log in logs])
    yield from (log for log in logs if log.path in own_paths)


def _open_run(log: Log, owner: Owner, given: Overrides, to_the_end: bool) -> WatchedRun:
    """The run in a log, which is read a second time if the owner's command adds to its plan."""
    run = WatchedRun(log, given, owner=owner)
    run.poll(to_the_end)
    completed = _with_command_flags(given, owner, run)
    if completed != given and not run.has_journal:
        run = WatchedRun(log, completed, owner=owner)
        run.poll(to_the_end)
    run.choice = f"the log of {owner.name} is {log.path} (name another)"
    return run


def _with_command_flags(given: Overrides, owner: Owner, run: WatchedRun) -> Overrides:
    """The overrides, with the command's rule or cap where neither user nor log states one."""
    try:
        job = read_job(owner.command)
    except (OSError, TrainetaError, IndexError):
        return given
    completed = given
    if given.patience is None and not run.source.patience:
        min_delta = given.min_delta or job.min_delta
        completed = replace(completed, patience=job.patience, min_delta=min_delta)
    if not given.max_epochs and not run.state.unit.cap:
        completed = replace(completed, max_epochs=job.epochs)
    return completed


def _latest_training(runs: list[WatchedRun]) -> list[WatchedRun]:
    """The runs, less those that had ended before the newest was written."""
    since = max(run.changed_at for run in runs) - LATER_S
    return [run for run in runs if run.source.outcome is None or run.changed_at >= since]


def _usefulness(run: WatchedRun) -> tuple[bool, ...]:
    """A sort key for how much a log gives a forecast: values, then a rule, a cap and times."""
    state = run.state
    return (
        bool(state.checks.values),
        bool(state.plan.stop),
        bool(state.unit.cap),
        run.source.is_timed,
    )
