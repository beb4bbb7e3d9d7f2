"""Flags that several commands have."""

from pathlib import Path
from typing import Annotated, Literal

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON alone.")]

LogPath = Annotated[Path, typer.Argument(help="A log, a run's folder, or a journal.")]
Metric = Annotated[str | None, typer.Option(help="The column to follow.")]
Direction = Annotated[
    Literal["min", "max"] | None, typer.Option(help="Whether lower or higher is better.")
]
Patience = Annotated[
    int | None, typer.Option(min=0, max=10**9, help="The stopper's, in checks; 0 for none.")
]
MinDelta = Annotated[float | None, typer.Option(min=0, help="The stopper's least gain.")]
MaxEpochs = Annotated[int | None, typer.Option(min=1, max=10**12, help="The cap.")]
