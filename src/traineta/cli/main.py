"""Gathers the subcommands."""

import sys

import typer

from traineta.cli import fit

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(fit.fit)


@app.callback()
def traineta() -> None:
    """When will this training finish?"""


def main() -> None:
    """Bad input exits 2, with one line."""
    try:
        app()
    except (OSError, ValueError) as error:
        print(f"traineta: {' '.join(str(error).split())}", file=sys.stderr)
        sys.exit(2)
