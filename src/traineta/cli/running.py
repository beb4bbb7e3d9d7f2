"""Runs a command under the monitor, for `traineta run`."""

import contextlib
import json
import os
import signal
from dataclasses import replace
from pathlib import Path
from typing import NoReturn

import typer

from traineta.cli import jobs
from traineta.cluster.job import JobSpec
from traineta.core.profile import Conditions
from traineta.estimate.basis import choose_basis, on_record
from traineta.estimate.estimators import ESTIMATORS, NoEstimateError
from traineta.forecast import methods
from traineta.forecast.forecast import Forecast
from traineta.process import child
from traineta.process.monitor import Monitor
from traineta.process.node_role import NodeRole, find_node_role
from traineta.runtime import environment
from traineta.runtime.guard import Guard
from traineta.runtime.options import Options, checked_options
from traineta.workload.identity import workload_name_for


def run_job(
    job: JobSpec, names_data: bool, method: jobs.Estimator, json_file: Path | None, quiet: bool
) -> None:
    child.require_program(job.launch[0])
    guard = Guard()
    role = None if environment.is_disabled() else _role(job, guard)
    if environment.is_disabled() or (environment.monitor_folder() and not role):
        os.execvp(job.launch[0], job.launch)
    if names_data:
        jobs.require_data(job)
    if role and not role.leads:
        options = replace(
            checked_options(name=role.node, record=False, display=False), speaks_for_job=False
        )
        _run(job, Conditions("", "", epochs=job.epochs), None, options, guard, role)
    with json_file.open("w", buffering=1) if json_file else contextlib.nullcontext() as lines:

        def write(forecast: Forecast) -> None:
            print(json.dumps(forecast.to_dict()), file=lines)

        options = checked_options(
            name=workload_name_for(job), display=not quiet, on_forecast=write if lines else None
        )
        if method == "io-etem":
            options = replace(options, method=methods.io_etem())
        job = replace(job, request=replace(job.request, nodes=role.nodes)) if role else job
        _run(job, *_outlook(job, workload_name_for(job), method, guard), options, guard, role)


def _role(job: JobSpec, guard: Guard) -> NodeRole | None:
    try:
        return find_node_role(job)
    except OSError as error:
        guard.absorb(error, "reach the job's other nodes")
        return None


def _run(
    job: JobSpec,
    conditions: Conditions,
    expected_s: list[float] | None,
    options: Options,
    guard: Guard,
    role: NodeRole | None,
) -> NoReturn:
    with child.in_our_place(job.launch, role) as running:
        monitor = Monitor(running, conditions, job.patience, expected_s, options, guard, role)
        monitor.follow_to_the_end()
    _exit_as(running.process.returncode)


def _outlook(
    job: JobSpec, name: str, method: jobs.Estimator, guard: Guard
) -> tuple[Conditions, list[float] | None]:
    """The job's conditions, and its time by earlier runs. It starts even if neither can be had."""
    conditions = Conditions("", "", epochs=job.epochs)
    try:
        conditions = jobs.counted_conditions(job, on_slurm=False)
        profiles, load = on_record(name, conditions)
        if alike := choose_basis(conditions, profiles).profiles:
            seconds = ESTIMATORS[method](alike, conditions, load).seconds
            return conditions, [seconds.quantile(0.1), seconds.estimate, seconds.quantile(0.9)]
    except NoEstimateError:
        pass
    except Exception as error:
        guard.absorb(error, "use its history")
    return conditions, None


def _exit_as(status: int) -> NoReturn:
    """A child that a signal has killed is followed in that too."""
    if status < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would overwrite the child's
        with contextlib.suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    raise typer.Exit(status)
