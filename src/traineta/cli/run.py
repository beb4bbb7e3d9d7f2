"""`traineta run`"""

from pathlib import Path
from typing import Annotated

import typer

from traineta.cli import options


def run(
    words: options.Words,
    epochs: options.Epochs = None,
    data: options.Data = None,
    method: options.Method = "auto",
    json_file: Annotated[
        Path | None, typer.Option(help="Where forecasts go, one JSON object a line.")
    ] = None,
    quiet: Annotated[bool, typer.Option("--quiet", help="Add nothing to the output.")] = False,
) -> None:
    """Run a command with a live forecast, and keep its profile."""
    from traineta.cli import jobs
    from traineta.cli.running import run_job
    from traineta.process.node_role import nodes_here

    run_job(jobs.job_with(words, epochs, data, nodes_here()), bool(data), method, json_file, quiet)
