"""Finds the log of a training that is already running, and the trainings of this user."""

import contextlib
import itertools
import os
import re
import shutil
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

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

DEEPEST = 5
MOST_TRIED = 8  # of the logs from one search, the newest first
# Matches the name of a process that may be a training, such as "python3.12".
_TRAINING_PROGRAM = re.compile(
    r"python[\d.]*|torchrun|accelerate|deepspeed|yolo|Rscript|julia|pt_main_thread"
)


def run_of(
    owner: Owner, given: Overrides, to_the_end: bool, searches_folders: bool = True
) -> WatchedRun:
    """The run that a process or a job writes: by its journal, or else by its most telling log.

    What it is known to write comes first. A log in its folders may be another run's.
    """
    refusals: list[Exception] = []
    searches = [_journals_of, _logs_written_by]
    if searches_folders:
        searches.append(_logs_in_folders_of)
    for search in searches:
        newest_first = sorted(search(owner), key=lambda log: -log.modified_at)
        runs = []
        for log in newest_first[:MOST_TRIED]:
            try:
                runs.append(_open_run(log, owner, given, to_the_end))
            except (OSError, TrainetaError) as error:
                refusals.append(error)
        if runs:
            return max(runs, key=_usefulness)
    # The user can answer this refusal with --metric, so it is worth passing on.
    for refusal in refusals:
        if "several validation" in str(refusal):
            raise refusal
    raise NothingYetError(
        f"{owner.name} has written no log that shows its progress; if it prints to a terminal, "
        "start it under traineta run, or send its output to a file"
    )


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
    """This user's processes that may be trainings, without their workers."""
    user = psutil.Process().username()
    wanted = ["name", "username", "ppid", "cmdline", "create_time"]
    facts_by_pid = {process.pid: process.info for process in psutil.process_iter(wanted)}
    # The newest come first, since a process is taken to write all that its descendants do.
    for pid in sorted(facts_by_pid, key=lambda pid: -(facts_by_pid[pid]["create_time"] or 0)):
        facts = facts_by_pid[pid]
        if facts["username"] != user or pid == os.getpid():
            continue
        if _is_worker(facts, parent_facts=facts_by_pid.get(facts["ppid"], {})):
            continue
        if _TRAINING_PROGRAM.fullmatch(facts["name"] or ""):
            with contextlib.suppress(TrainetaError):
                yield ProcessOwner(pid)


def _is_worker(facts: dict[str, Any], parent_facts: dict[str, Any]) -> bool:
    """Whether a process is a fork of its parent, or was spawned by `multiprocessing`."""
    command = facts["cmdline"] or []
    return command == parent_facts.get("cmdline") or "multiprocessing" in " ".join(command)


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
    for folder in owner.folders():
        with contextlib.suppress(OSError, TrainetaError):
            yield from logs_under(folder, DEEPEST, since=owner.began - 1)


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


def _usefulness(run: WatchedRun) -> tuple[bool, ...]:
    """A sort key for how much a log gives a forecast: values, then a rule, a cap and times."""
    state = run.state
    return (
        bool(state.checks.values),
        bool(state.plan.stop),
        bool(state.unit.cap),
        run.source.is_timed,
    )
