"""What the commands that take a job share."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Literal

import typer
from rich.console import Console

from traineta.cluster.job import Job, job_of
from traineta.run.profile import Conditions

Estimator = Literal["auto", "io-etem"]
Words = Annotated[
    list[str], typer.Argument(metavar="SCRIPT | -- COMMAND", help="A job script, or a command.")
]
Epochs = Annotated[int | None, typer.Option(min=1, help="The cap, if the job does not state it.")]
Data = Annotated[str | None, typer.Option(help="The dataset's file or folder.")]
MethodName = Annotated[Estimator, typer.Option(help="io-etem is the paper's method, as printed.")]


def job_with(words: list[str], epochs: int | None, data: str | None, nodes: int | None) -> Job:
    job = job_of(words)
    request = replace(job.request, nodes=nodes or job.request.nodes)
    job = replace(job, epochs=epochs or job.epochs, request=request)
    return replace(job, data=data, data_path=Path(data).expanduser()) if data else job


def require_data(job: Job) -> None:
    from traineta.planning.conditions import names_absent_data

    if names_absent_data(job):
        raise ValueError(f"the dataset {job.data_path} does not exist; name it with --data")


def counted_conditions(job: Job) -> Conditions:
    """Shows the count of a large dataset's files as it grows."""
    from traineta.planning.conditions import conditions_of

    console = Console(stderr=True)
    with console.status("") as status:

        def show(files: int) -> None:
            status.update(f"Sizing the dataset: {files:,} files")
            if files % 100_000 == 0 and not console.is_terminal:
                console.print(f"Sizing the dataset: {files:,} files")

        return conditions_of(job, show)
