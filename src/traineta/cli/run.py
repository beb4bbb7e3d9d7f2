"""`traineta run`: a command, run with a live forecast."""

import os
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from traineta.cli import options

if TYPE_CHECKING:
    from traineta.cluster.job_spec import JobSpec
    from traineta.monitor.command.feed import ChildFeed
    from traineta.monitor.node_role import NodeRole
    from traineta.portable.guard import Guard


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
    from traineta.monitor.command.execution import become, exit_as, given_environment
    from traineta.portable.guard import Guard
    from traineta.session import environment
    from traineta.views.notify.receivers import receivers_in

    if sys.platform == "win32":
        from traineta.monitor.command.windows_waiter import WindowsWaiter as Waiter
    else:
        from traineta.monitor.command.waiter import Waiter

    due = times.deadline_at(deadline)
    receivers = receivers_in(notify, "--notify")
    job = job_to_run(words).with_flags(epochs, data, environment.node_count())
    _require_program(job.launch[0])
    if environment.is_disabled():
        become(job.launch, given_environment())
    guard = Guard()
    role = _node_role(job, guard)
    is_followed_already = environment.monitor_folder() and not role
    if is_followed_already:
        become(job.launch, given_environment())
    if data:
        jobs.require_data(job)
    if role:
        job = replace(job, request=replace(job.request, nodes=role.nodes))

    def follow(feed: "ChildFeed") -> None:
        """Follows the command, once that has started. Only this loads NumPy."""
        from traineta.estimate.live import EstimateSource
        from traineta.forecast.methods import recorded_method
        from traineta.loops.overrides import Overrides
        from traineta.monitor.monitor import Monitor
        from traineta.portable.background import BackgroundTask
        from traineta.session.options import checked_options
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
        settings = replace(
            settings,
            method=recorded_method(method),
            notify=receivers,
            deadline=due,
            json_file=json_file,
        )
        monitor = Monitor(feed, job, given, conditions, settings, guard, role)
        monitor.session.sources.append(EstimateSource(job, conditions, method, guard))
        monitor.follow()

    waiter = Waiter(role, not no_attach, guard)
    exit_as(waiter.run(job.launch, follow))


def _require_program(program: str) -> None:
    """Exits with the status that a shell would give, if the program cannot be run."""
    from traineta.monitor.command.execution import (
        MISSING_PROGRAM,
        UNUSABLE_PROGRAM,
        MissingProgramError,
        require_program,
    )

    try:
        require_program(program)
    except MissingProgramError as error:
        print(f"traineta: {error}", file=sys.stderr)
        exists = ("/" in program or os.sep in program) and os.access(program, os.F_OK)
        raise typer.Exit(UNUSABLE_PROGRAM if exists else MISSING_PROGRAM) from None


def _node_role(job: "JobSpec", guard: "Guard") -> "NodeRole | None":
    """This node's role among those of the job; None if it is alone, or cannot reach the others."""
    from traineta.monitor.node_role import find_node_role

    try:
        return find_node_role(job)
    except OSError as error:
        guard.absorb(error, "reach the job's other nodes")
        return None
