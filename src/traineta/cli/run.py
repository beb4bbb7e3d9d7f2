"""`traineta run`"""

import contextlib
import json
import os
import signal
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from traineta.cli import jobs
from traineta.cluster.job import Job
from traineta.forecast import methods
from traineta.forecast.forecast import Forecast
from traineta.live import surroundings
from traineta.live.guard import Guard
from traineta.live.options import checked_options
from traineta.run.profile import Conditions


def run(
    words: jobs.Words,
    epochs: jobs.Epochs = None,
    data: jobs.Data = None,
    method: jobs.MethodName = "auto",
    json_file: Annotated[
        Path | None, typer.Option(help="Where forecasts go, one JSON object a line.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Add nothing to the output.")] = False,
) -> None:
    """Run a command with a live forecast, and keep its profile for later estimates."""
    from traineta.monitor import child
    from traineta.monitor.monitor import Monitor
    from traineta.planning.workload import name_of

    job = jobs.job_with(words, epochs, data, _nodes_here())
    child.require_program(job.launch[0])
    if surroundings.is_disabled() or surroundings.monitor_folder():
        os.execvp(job.launch[0], job.launch)
    if data:
        jobs.require_data(job)
    with json_file.open("w", buffering=1) if json_file else contextlib.nullcontext() as lines:

        def write(forecast: Forecast) -> None:
            print(json.dumps(forecast.to_dict()), file=lines)

        name, guard = name_of(job), Guard()
        options = checked_options(
            name=name, display=not quiet, on_forecast=write if lines else None
        )
        if method == "io-etem":
            options = replace(options, method=methods.io_etem())
        conditions, expected_s = _outlook(job, name, method, guard)
        with child.in_our_place(job.launch) as running:
            monitor = Monitor(running, conditions, job.patience, expected_s, options, guard)
            monitor.follow_to_the_end()
    _exit_as(running.process.returncode)


def _nodes_here() -> int:
    nodes = os.environ.get("SLURM_JOB_NUM_NODES", "")
    return int(nodes) if nodes.isdecimal() else 1


def _outlook(
    job: Job, name: str, method: jobs.Estimator, guard: Guard
) -> tuple[Conditions, list[float] | None]:
    """The job's conditions, and its time by earlier runs. It starts even if neither can be had."""
    from traineta.planning.estimate import ESTIMATORS, NoEstimateError
    from traineta.planning.ladder import on_record, rung_for

    conditions = Conditions("", "", epochs=job.epochs)
    try:
        conditions = jobs.counted_conditions(job)
        profiles, load = on_record(name, conditions)
        if alike := rung_for(conditions, profiles).profiles:
            seconds = ESTIMATORS[method](alike, conditions, load).seconds
            return conditions, [seconds.quantile(0.1), seconds.estimate, seconds.quantile(0.9)]
    except NoEstimateError:
        pass
    except Exception as error:
        guard.absorb(error, "use its history")
    return conditions, None


def _exit_as(status: int) -> None:
    """A child that a signal has killed is followed in that too."""
    if status < 0:
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # ours would overwrite the child's
        with contextlib.suppress(OSError):
            signal.signal(-status, signal.SIG_DFL)
        signal.raise_signal(-status)
    raise typer.Exit(status)
