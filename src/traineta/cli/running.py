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
from traineta.cluster.job import Job
from traineta.core.profile import Conditions
from traineta.estimate.basis import on_record, rung_for
from traineta.estimate.estimators import ESTIMATORS, NoEstimateError
from traineta.forecast import methods
from traineta.forecast.forecast import Forecast
from traineta.process import child
from traineta.process.monitor import Monitor
from traineta.process.node_role import Seat, seat_of
from traineta.runtime import environment
from traineta.runtime.guard import Guard
from traineta.runtime.options import Options, checked_options
from traineta.workload.identity import name_of


def run_job(
    job: Job, names_data: bool, method: jobs.Estimator, json_file: Path | None, quiet: bool
) -> None:
    child.require_program(job.launch[0])
    guard = Guard()
    seat = None if environment.is_disabled() else _seat(job, guard)
    if environment.is_disabled() or (environment.monitor_folder() and not seat):
        os.execvp(job.launch[0], job.launch)
    if names_data:
        jobs.require_data(job)
    if seat and not seat.leads:
        options = replace(
            checked_options(name=seat.node, record=False, display=False), speaks_for_job=False
        )
        _run(job, Conditions("", "", epochs=job.epochs), None, options, guard, seat)
    with json_file.open("w", buffering=1) if json_file else contextlib.nullcontext() as lines:

        def write(forecast: Forecast) -> None:
            print(json.dumps(forecast.to_dict()), file=lines)

        options = checked_options(
            name=name_of(job), display=not quiet, on_forecast=write if lines else None
        )
        if method == "io-etem":
            options = replace(options, method=methods.io_etem())
        job = replace(job, request=replace(job.request, nodes=seat.nodes)) if seat else job
        _run(job, *_outlook(job, name_of(job), method, guard), options, guard, seat)


def _seat(job: Job, guard: Guard) -> Seat | None:
    try:
        return seat_of(job)
    except OSError as error:
        guard.absorb(error, "reach the job's other nodes")
        return None


def _run(
    job: Job,
    conditions: Conditions,
    expected_s: list[float] | None,
    options: Options,
    guard: Guard,
    seat: Seat | None,
) -> NoReturn:
    with child.in_our_place(job.launch, seat) as running:
        monitor = Monitor(running, conditions, job.patience, expected_s, options, guard, seat)
        monitor.follow_to_the_end()
    _exit_as(running.process.returncode)


def _outlook(
    job: Job, name: str, method: jobs.Estimator, guard: Guard
) -> tuple[Conditions, list[float] | None]:
    """The job's conditions, and its time by earlier runs. It starts even if neither can be had."""
    conditions = Conditions("", "", epochs=job.epochs)
    try:
        conditions = jobs.counted_conditions(job, on_slurm=False)
        profiles, load = on_record(name, conditions)
        if alike := rung_for(conditions, profiles).profiles:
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
