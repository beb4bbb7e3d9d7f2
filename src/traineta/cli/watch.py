"""`traineta watch`"""

import contextlib
import json
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from traineta.cli import options
from traineta.errors import TrainetaError, logger

if TYPE_CHECKING:
    from traineta.logs.owners import Owner
    from traineta.logs.watching import WatchedRun, WatchResult
    from traineta.views.notify.receivers import Receivers

POLL_S, LONGEST_JSON_GAP_S = 0.5, 5.0
LONGEST_WAIT_S = 3600  # for the first check, since the path last changed
SETTLED_S = 10  # a last line that has stood this long is not being written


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
    from traineta.cluster.arrays import query_array
    from traineta.logs.watching import latest_run
    from traineta.loops.overrides import Overrides
    from traineta.views.notify.receivers import or_the_environments, receivers_in

    given = Overrides(metric, mode, patience, min_delta, max_epochs, parts)
    due, named = times.deadline_at(deadline), receivers_in(notify, "--notify")
    if once and named:
        raise TrainetaError("--notify needs the run to be followed; leave out --once")
    receivers = None if once else or_the_environments(named)
    if sum(it is not None for it in (path, pid, slurm_job)) > 1:
        raise TrainetaError("name a log, --pid or --slurm-job, and only one of them")
    if path:
        run = _awaited(lambda: latest_run(path, given, once), lambda: not once and _is_recent(path))
    elif slurm_job and slurm_job.isdecimal() and (array := query_array(slurm_job)):
        from traineta.logs.slurm_array import array_run

        run = _awaited(lambda: array_run(slurm_job, array, given), lambda: not once)
    else:
        from traineta.logs import owners, running

        owner = (
            owners.ProcessOwner(pid)
            if pid
            else owners.SlurmOwner(slurm_job)
            if slurm_job is not None
            else _offer(as_json, once)
        )
        if owner is None:
            return
        run = _awaited(
            lambda: running.run_of(owner, given, once), lambda: not (once or owner.ending())
        )
    run.add_context()
    if due:
        run.set_deadline(due)
    results = _results(run, once)
    if receivers and receivers.urls and (named or not run.state.started.place.notifies):
        results = _with_messages(run, results, receivers)
    if as_json:
        _print_json(run, results)
    else:
        _show(run, results, once)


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
            time.sleep(pause_s := min(max(1.1 * pause_s, 2 * POLL_S), LONGEST_JSON_GAP_S))


def _is_recent(path: Path) -> bool:
    return not path.exists() or time.time() - path.stat().st_mtime <= LONGEST_WAIT_S


def _offer(as_json: bool, once: bool) -> "Owner | None":
    """Lists the user's trainings. On a terminal, it asks which one to follow."""
    from traineta.logs.running import trainings
    from traineta.views import wording

    runs = [(run.owner, run) for run in trainings() if run.owner]
    if not runs:
        raise TrainetaError("found no training of yours that writes a log; name a log or a folder")
    results = [run.result(time.time()) for _, run in runs]
    if as_json:
        found = zip(runs, results, strict=True)
        listed = [
            {"flag": owner.flag, "log": str(run.path), **run.to_dict(it)}
            for (owner, run), it in found
        ]
        print(json.dumps({"trainings": listed}))
        return None
    for number, ((owner, run), result) in enumerate(zip(runs, results, strict=True), start=1):
        print(f"{number}. traineta watch {owner.flag}  # {wording.printable(str(run.path))}")
        print(f"   {wording.one_line(result.status)}")
    if once or not (sys.stdin.isatty() and sys.stdout.isatty()):
        return None
    answer = input("Which one is to be followed? Its number, or Enter for none: ").strip()
    return {str(number): owner for number, (owner, _) in enumerate(runs, start=1)}.get(answer)


def _results(run: "WatchedRun", once: bool) -> Iterator["WatchResult"]:
    while True:
        try:
            run.poll(to_the_end=once or time.time() - run.liveness.heard > SETTLED_S)
        except (OSError, TrainetaError) as error:
            logger.debug("assumed that the log is being rewritten, since %s", error)
        yield (result := run.result(time.time()))
        if once or result.is_over:
            return
        time.sleep(POLL_S)


def _with_messages(
    run: "WatchedRun", results: Iterator["WatchResult"], receivers: "Receivers"
) -> Iterator["WatchResult"]:
    from traineta.views.notify.outbox import Outbox
    from traineta.views.notify.policy import Told

    outbox, told = Outbox(receivers), Told()
    with contextlib.closing(outbox):
        for result in results:
            told = outbox.tell_if_due(told, run.outlook(result, time.time()))
            yield result


def _print_json(run: "WatchedRun", results: Iterator["WatchResult"]) -> None:
    printed, printed_at = None, 0.0
    for result in results:
        news = run.state.at, run.state.progress.checks, run.state.job.ended, result.state
        if news != printed or time.time() - printed_at >= LONGEST_JSON_GAP_S:
            printed, printed_at = news, time.time()
            print(json.dumps(run.to_dict(result)), flush=True)


def _show(run: "WatchedRun", results: Iterator["WatchResult"], once: bool) -> None:
    from traineta.forecast.reasons import ENDINGS
    from traineta.session.sinks.display import DisplaySink
    from traineta.views import wording
    from traineta.views.choice import view_for_here
    from traineta.views.limit_warning import will_miss

    for line in run.assumptions():
        print(wording.printable(line), file=sys.stdout if once else sys.stderr)
    if view := None if once else view_for_here():
        run.session.add_sinks([DisplaySink(view)])
    try:
        for result in results:
            if not result.is_over:
                run.session.publish(time.time(), result.status)
    finally:
        run.session.close()
    status = result.status
    print(
        wording.closing(status, run.source.is_timed) if status.ended else wording.one_line(status)
    )
    if status.ended and run.owner and status.forecast.reason not in ENDINGS.values():
        print(status.forecast.reason)
    if will_miss(status):
        print(wording.limit_warning(status))
