"""Finds the log of a training that is already running, and the trainings of this user."""

import contextlib
import os
import re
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
from traineta.logs.readers.reader import Certainty, NothingYetError
from traineta.logs.watching import WatchedRun
from traineta.loops.overrides import Overrides

DEEPEST, MOST_TRIED = 5, 8
_TRAINS = re.compile(
    r"python[\d.]*|torchrun|accelerate|deepspeed|yolo|Rscript|julia|pt_main_thread"
)


def run_of(
    owner: Owner, given: Overrides, to_the_end: bool, searches_folders: bool = True
) -> WatchedRun:
    """The run that a process or a job writes: by its journal, or else by its most telling log.

    What it is known to write comes first. A log in its folders may be another run's.
    """
    refusals: list[Exception] = []
    searches = [_journals, _own_logs, *([_logs_in_folders] if searches_folders else [])]
    for search in searches:
        runs = []
        for log in sorted(search(owner), key=lambda it: -it.modified_at)[:MOST_TRIED]:
            try:
                runs.append(_opened(log, owner, given, to_the_end))
            except (OSError, TrainetaError) as error:
                refusals.append(error)
        if runs:
            return max(runs, key=_how_telling)
    if several := [it for it in refusals if "several validation" in str(it)]:
        raise several[0]
    raise NothingYetError(
        f"{owner.name} has written no log that shows its progress; if it prints to a terminal, "
        "start it under traineta run, or send its output to a file"
    )


def trainings() -> Iterator[WatchedRun]:
    """Those of this user that can be seen from here: Slurm's jobs, and this machine's processes."""
    seen: set[Path] = set()
    for owner in _owners():
        with contextlib.suppress(OSError, TrainetaError, psutil.Error):
            run = run_of(owner, Overrides(), True, searches_folders=isinstance(owner, SlurmOwner))
            if run.path not in seen and run.source.outcome is None:
                seen.add(run.path)
                yield run


def _owners() -> Iterator[Owner]:
    try:
        yield from map(SlurmOwner, slurm.running_jobs() if shutil.which("squeue") else ())
    except slurm.SlurmError as error:
        logger.debug("left out Slurm's jobs, since %s", error)
    user = psutil.Process().username()
    found = {
        it.pid: it.info
        for it in psutil.process_iter(["name", "username", "ppid", "cmdline", "create_time"])
    }
    # The newest come first, since a process is taken to write all that its descendants do.
    for pid, facts in sorted(found.items(), key=lambda it: -(it[1]["create_time"] or 0)):
        command = facts["cmdline"] or []
        is_worker = command == found.get(facts["ppid"], {}).get(
            "cmdline"
        ) or "multiprocessing" in " ".join(command)
        is_users = facts["username"] == user and pid != os.getpid()
        if is_users and not is_worker and _TRAINS.fullmatch(facts["name"] or ""):
            with contextlib.suppress(TrainetaError):
                yield ProcessOwner(pid)


def _journals(owner: Owner) -> Iterator[Log]:
    for folder in journals().glob("*"):
        for path in folder.glob("*.jsonl") if folder.stat().st_mtime >= owner.began - 1 > 0 else ():
            with contextlib.suppress(OSError, TrainetaError):
                if path.stat().st_mtime >= owner.began - 1 and owner.owns(
                    JournalReader(path).started.place
                ):
                    yield from logs_at(path)


def _own_logs(owner: Owner) -> Iterator[Log]:
    for path in owner.files():
        with contextlib.suppress(OSError, TrainetaError):
            yield from (path.is_file() and recognise(path, Certainty.POSSIBLE)) or ()


def _logs_in_folders(owner: Owner) -> Iterator[Log]:
    for folder in owner.folders():
        with contextlib.suppress(OSError, TrainetaError):
            yield from logs_under(folder, DEEPEST, since=owner.began - 1)


def _opened(log: Log, owner: Owner, given: Overrides, to_the_end: bool) -> WatchedRun:
    """The command's own flags stand in where neither the user nor the log states a rule or cap."""
    run = WatchedRun(log, given, owner=owner)
    run.poll(to_the_end)
    stated = given
    with contextlib.suppress(OSError, TrainetaError, IndexError):
        job = read_job(owner.command)
        if given.patience is None and not run.source.patience:
            stated = replace(
                stated, patience=job.patience, min_delta=given.min_delta or job.min_delta
            )
        if not (given.max_epochs or run.state.unit.cap):
            stated = replace(stated, max_epochs=job.epochs)
    if stated != given and not run.has_journal:
        run = WatchedRun(log, stated, owner=owner)
        run.poll(to_the_end)
    run.choice = f"the log of {owner.name} is {log.path} (name another)"
    return run


def _how_telling(run: WatchedRun) -> tuple[bool, ...]:
    state = run.state
    return (
        bool(state.checks.values),
        bool(state.plan.stop),
        bool(state.unit.cap),
        run.source.is_timed,
    )
