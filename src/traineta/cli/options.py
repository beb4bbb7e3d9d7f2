"""Flags that several commands have."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

AsJson = Annotated[bool, Option("--json", help="Print JSON alone.")]

LOG_HELP = (
    "A log, a run's folder, the URL of an MLflow server or an Optuna storage, or an id from ls."
)
LogPath = Annotated[Path, Argument(help=LOG_HELP)]
Metric = Annotated[str | None, Option(help="The column to follow.")]
Direction = Annotated[Literal["min", "max"] | None, Option(help="Which way is better.")]
Patience = Annotated[int | None, Option(min=0, max=10**9, help="In checks; 0 for no stopper.")]
MinDelta = Annotated[float | None, Option(min=0, help="The stopper's least gain.")]
Parts = Annotated[int | None, Option(min=1, max=10**6, help="How many folds, stages or trials.")]
MaxEpochs = Annotated[int | None, Option(min=1, max=10**12, help="The cap.")]
Notify = Annotated[
    list[str] | None,
    Option(metavar="URL", help="Where messages go; by default TRAINETA_NOTIFY. Repeatable."),
]
DEADLINE_HELP = "When it should be done, such as 8h, 17:30 or 'tomorrow 9am'."
Deadline = Annotated[str | None, Option(help=DEADLINE_HELP)]

Words = Annotated[
    list[str], Argument(metavar="SCRIPT | -- COMMAND", help="A job script, or a command.")
]
Epochs = Annotated[int | None, Option(min=1, max=10**12, help="The cap, if the job has none.")]
Data = Annotated[str | None, Option(help="The dataset's file or folder.")]
Nodes = Annotated[int | None, Option(min=1, max=10**6, help="In place of the script's.")]
Method = Annotated[Literal["auto", "io-etem"], Option(help="io-etem is the paper's, as printed.")]
Budget = Annotated[str, Option(help="The longest that a partial run may take: 90 (s), 10m, 1h.")]
Yes = Annotated[bool, Option("--yes", "-y", help="Allow a partial run.")]
Fresh = Annotated[bool, Option("--fresh", help="Do not answer from history.")]
DryRun = Annotated[bool, Option("--dry-run", help="Run nothing.")]
Confidence = Annotated[float, Option(min=0.5, max=0.999, help="The chance to insist on.")]
