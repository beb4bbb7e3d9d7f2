"""`traineta watch`"""

from typing import Annotated

import typer

from traineta.cli import options


def watch(
    path: options.LogPath,
    metric: options.Metric = None,
    mode: options.Direction = None,
    patience: options.Patience = None,
    min_delta: options.MinDelta = None,
    max_epochs: options.MaxEpochs = None,
    once: Annotated[bool, typer.Option("--once", help="Answer once, and do not follow.")] = False,
    as_json: options.AsJson = False,
) -> None:
    """Forecast a run from the logs that it writes anyway."""
    from traineta.cli.following import follow
    from traineta.logs.run import Overrides

    follow(path, Overrides(metric, mode, patience, min_delta, max_epochs), once, as_json)
