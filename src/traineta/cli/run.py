"""`traineta run`"""

import contextlib
import os
import signal
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from traineta.cli import options

if TYPE_CHECKING:
    from traineta.monitor.command.feed import ChildFeed


def run(
    words: options.Words,
    epochs: options.Epochs = None,
    patience: options.Patience = None,
    min_delta: options.MinDelta = None,
    metric: Annotated[str | None, typer.Option(help="The printed value to follow.")] = None,
    mode: options.Direction = None,
    parts: options.Parts = None,
    data: options.Data = None,
    name: Annotated[str | None, typer.Option(help="The workload's name in the history.")] = None,
    method: options.Method = "auto",
    json_file: Annotated[
        Path | None, typer.Option(help="Where forecasts go, one JSON object a line.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Add nothing to the output.")] = False,
    no_attach: Annotated[
        bool, typer.Option("--no-attach", help="Put no hooks in the command's Python.")
    ] = False,
    deadline: options.Deadline = None,
    notify: options.Notify = None,
) -> None:
    """Run a command with a live forecast, and keep its profile."""
    from traineta.cli import jobs, times
    from traineta.cluster.job_to_run import job_to_run
    from traineta.monitor.command.apart import MissingProgramError, require_program
    from traineta.monitor.command.execution import (
        MISSING_PROGRAM,
        UNUSABLE_PROGRAM,
        become,
        given_environment,
    )
    from traineta.monitor.command.waiter import Waiter
    from traineta.monitor.node_role import find_node_role
    from traineta.portable.guard import Guard
    from traineta.session import environment
    from traineta.views.notify.receivers import receivers_in

    due, receivers = times.deadline_at(deadline), receivers_in(notify, "--notify")
    job = job_to_run(words).with_flags(epochs, data, environment.node_count())
    guard, role = Guard(), None
    try:
        require_program(job.launch[0])
    except MissingProgramError as error:
        print(f"traineta: {error}", file=sys.stderr)
        is_there = "/" in job.launch[0] and os.access(job.launch[0], os.F_OK)
        raise typer.Exit(UNUSABLE_PROGRAM if is_there else MISSING_PROGRAM) from None
    try:
        role = None if environment.is_disabled() else find_node_role(job)
    except OSError as error:
        guard.absorb(error, "reach the job's other nodes")
    if environment.is_disabled() or (environment.monitor_folder() and not role):
        become(job.launch, given_environment())
    if data:
        jobs.require_data(job)
    if role:
        job = replace(job, request=replace(job.request, nodes=role.nodes))

    def follow(feed: "ChildFeed") -> None:
        """This runs in the monitor's own process, which alone loads NumPy and the rest."""
        from traineta.estimate.live import EstimateSource
        from traineta.forecast.methods import recorded_method
        from traineta.loops.overrides import Overrides
        from traineta.monitor.monitor import Monitor
        from traineta.portable.background import BackgroundTask
        from traineta.session.options import checked_options
        from traineta.session.sinks.json_file import JsonFileSink
        from traineta.session.workload.conditions import job_conditions
        from traineta.session.workload.identity import workload_hash, workload_name_for

        given = Overrides(metric, mode, patience, min_delta, parts=parts)
        if role and not role.leads:
            settings = checked_options(name=role.node, record=False, display=False)
            Monitor(feed, job, given, None, settings, guard, role).follow()
            return
        conditions = BackgroundTask(
            "size its data", guard, lambda: job_conditions(job, workload_hash(job), on_slurm=False)
        )
        settings = checked_options(name=name or workload_name_for(job), display=not quiet)
        settings = replace(settings, method=recorded_method(method), notify=receivers, deadline=due)
        monitor = Monitor(feed, job, given, conditions, settings, guard, role)
        monitor.session.sources.append(EstimateSource(conditions, method, guard))
        if json_file:
            try:
                monitor.session.add_sinks([JsonFileSink(json_file, due is not None)])
            except OSError as error:
                guard.absorb(error, JsonFileSink.doing)
        monitor.follow()

    _exit_as(Waiter(role, not no_attach, guard).run(job.launch, follow))


def _exit_as(status: int) -> NoReturn:
    """A child that a signal has killed is followed in that too."""
    if status < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would overwrite the child's
        with contextlib.suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
        signal.pthread_sigmask(signal.SIG_UNBLOCK, [-status])
    raise typer.Exit(status)
