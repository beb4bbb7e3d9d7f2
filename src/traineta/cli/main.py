"""Gathers the subcommands. Each loads what is slow to load only once it runs."""

import sys

import typer

from traineta.cli import estimate, fit, import_, report, run, storage, watch

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
app.command()(watch.watch)
app.command()(estimate.estimate)
app.command(context_settings={"allow_interspersed_args": False})(run.run)
app.command()(report.report)
app.command("import")(import_.import_)
app.command()(storage.storage)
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
