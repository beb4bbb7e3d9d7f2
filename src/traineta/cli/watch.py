"""`traineta watch`: a forecast from the logs that a run writes anyway."""

import json
import sys
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from traineta.cli import options
from traineta.errors import TrainetaError

if TYPE_CHECKING:
    from traineta.logs.owners import Owner
    from traineta.logs.watching import WatchedRun, WatchResult
    from traineta.loops.overrides import Overrides

SHORTEST_PAUSE_S = 1.0  # between tries to open a log that has no progress yet
LONGEST_PAUSE_S = 5.0
LONGEST_WAIT_S = 3600  # for the first check, since the path last changed


def watch(
    path: Annotated[
        Path | None, typer.Argument(help=f"{options.LOG_HELP} With none, it lists your trainings.")
    ] = None,
    metric: options.Metric = None,
    mode: options.Direction = None,
    patience: options.Patience = None,
    min_delta: options.MinDelta = None,
    max_epochs: options.MaxEpochs = None,
    parts: options.Parts = None,
    pid: Annotated[
        int | None, typer.Option(min=1, max=2**31 - 1, help="Find the log of this process.")
    ] = None,
    slurm_job: Annotated[str | None, typer.Option(help="Find the log of this Slurm job.")] = None,
    once: Annotated[bool, typer.Option("--once", help="Answer once, and do not follow.")] = False,
    as_json: options.AsJson = False,
    deadline: options.Deadline = None,
    notify: options.Notify = None,
) -> None:
    """Forecast a run from the logs that it writes anyway."""
    from traineta.cli import times
    from traineta.logs.running import next_run
    from traineta.logs.watching import LogWatcher
    from traineta.loops.overrides import Overrides
    from traineta.session.options import checked_options
    from traineta.views.notify.receivers import or_the_environments, receivers_in

    given = Overrides(metric, mode, patience, min_delta, max_epochs, parts)
    due = times.deadline_at(deadline)
    named_receivers = receivers_in(notify, "--notify")
    if once and named_receivers:
        raise TrainetaError("--notify needs the run to be followed; leave out --once")
    receivers = None if once else or_the_environments(named_receivers)
    if sum(target is not None for target in (path, pid, slurm_job)) > 1:
        raise TrainetaError("name a log, --pid or --slurm-job, and only one of them")

    if path:
        run = _run_at(path, given, once)
    elif pid:
        run = _run_of_process(pid, given, once)
    elif slurm_job is not None:
        run = _run_of_slurm_job(slurm_job, given, once)
    else:
        owner = _choose_a_training(as_json, once)
        if owner is None:
            return
        run = _run_of(owner, given, once)

    # A run that sends its own messages to TRAINETA_NOTIFY needs no second sender.
    if run.state.started.place.notifies and not named_receivers:
        receivers = None
    settings = checked_options(record=False, display=not (once or as_json), notify=receivers)
    settings = replace(settings, deadline=due, speaks_for_job=False, prints_json=as_json)
    while True:
        watcher = LogWatcher(run, settings)
        if not as_json:
            _print_assumptions(run, once)
        result = watcher.follow(once, partial(next_run, run, given))
        if watcher.next_run is None:
            break
        run = watcher.next_run
    if not as_json:
        _print_answer(run, result)


def _run_at(path: Path, given: "Overrides", once: bool) -> "WatchedRun":
    from traineta.logs.watching import latest_run

    return _awaited(lambda: latest_run(path, given, once), lambda: not once and _is_recent(path))


def _run_of_process(pid: int, given: "Overrides", once: bool) -> "WatchedRun":
    from traineta.logs.owners import ProcessOwner

    return _run_of(ProcessOwner(pid), given, once)


def _run_of_slurm_job(job: str, given: "Overrides", once: bool) -> "WatchedRun":
    """The run of a Slurm job. A whole array is one run, whose parts are its tasks."""
    from traineta.cluster.arrays import Array
    from traineta.logs.owners import SlurmOwner
    from traineta.logs.slurm_array import array_run

    array = Array(job) if job.isdecimal() else None
    if array and array.size:
        return _awaited(lambda: array_run(array, given), lambda: not once and array.waiting > 0)
    return _run_of(SlurmOwner(job), given, once)


def _run_of(owner: "Owner", given: "Overrides", once: bool) -> "WatchedRun":
    from traineta.logs.running import run_of

    return _awaited(lambda: run_of(owner, given, once), lambda: not (once or owner.ending()))


def _awaited(open_run: Callable[[], "WatchedRun"], may_come: Callable[[], bool]) -> "WatchedRun":
    """Waits for the run's first progress, for as long as that may come."""
    from traineta.logs.readers.reader import NothingYetError

    pause_s = 0.0
    while True:
        try:
            return open_run()
        except NothingYetError as error:
            if not may_come():
                raise
            if not pause_s:
                print(f"traineta: waiting, since {error}", file=sys.stderr)
            pause_s = min(max(1.1 * pause_s, SHORTEST_PAUSE_S), LONGEST_PAUSE_S)
            time.sleep(pause_s)


def _is_recent(path: Path) -> bool:
    return not path.exists() or time.time() - path.stat().st_mtime <= LONGEST_WAIT_S


def _choose_a_training(as_json: bool, once: bool) -> "Owner | None":
    """Lists the user's trainings. On a terminal, it asks which one to follow."""
    from traineta.logs.running import trainings
    from traineta.views import wording

    owned_runs = [(run.owner, run) for run in trainings() if run.owner]
    if not owned_runs:
        raise TrainetaError("found no training of yours that writes a log; name a log or a folder")
    rows = [(owner, run, run.result(time.time())) for owner, run in owned_runs]
    if as_json:
        listing = [
            {"flag": owner.flag, "log": str(run.path), **run.to_dict(result)}
            for owner, run, result in rows
        ]
        print(json.dumps({"trainings": listing}))
        return None

    owners_by_number = {}
    for number, (owner, run, result) in enumerate(rows, start=1):
        owners_by_number[str(number)] = owner
        print(f"{number}. traineta watch {owner.flag}  # {wording.printable(str(run.path))}")
        print(f"   {wording.one_line(result.status)}")
    if once or not (sys.stdin.isatty() and sys.stdout.isatty()):
        return None
    answer = input("Which one is to be followed? Its number, or Enter for none: ")
    return owners_by_number.get(answer.strip())


def _print_assumptions(run: "WatchedRun", once: bool) -> None:
    """Prints what was assumed: with a single answer, or else beside the live display."""
    from traineta.views import wording

    stream = sys.stdout if once else sys.stderr
    for line in run.assumptions():
        print(wording.printable(line), file=stream)


def _print_answer(run: "WatchedRun", result: "WatchResult") -> None:
    """Prints how the run ended or stands, and a warning if it will miss its limit."""
    from traineta.forecast.reasons import ENDINGS
    from traineta.views import wording
    from traineta.views.limit_warning import will_miss

    status = result.status
    if status.ended:
        print(wording.closing(status, run.source.is_timed))
        if run.owner and status.forecast.reason not in ENDINGS.values():
            print(status.forecast.reason)
    elif result.state == "ended":
        print(f"{wording.printable(status.name)}: {status.forecast.reason}")
    else:
        print(wording.one_line(status))
    if will_miss(status):
        print(wording.limit_warning(status))
