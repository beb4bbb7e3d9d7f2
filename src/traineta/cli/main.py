"""Gathers the subcommands. Each loads what is slow to load only once it runs."""

import sys
from typing import Any

import typer

from traineta.cli import (
    estimate,
    fit,
    import_,
    ls,
    plan,
    report,
    rm,
    run,
    serve,
    storage,
    submit,
    watch,
)

_UsageError: Any = typer.BadParameter.__base__  # typer does not export it

# Help is plain, since rich is slow to load.
app = typer.Typer(add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(watch.watch)
app.command()(estimate.estimate)
app.command(context_settings={"allow_interspersed_args": False})(run.run)
app.command()(submit.submit)
app.command()(plan.plan)
app.command()(ls.ls)
app.command()(serve.serve)
app.command()(report.report)
app.command()(rm.rm)
app.command("import")(import_.import_)
app.command()(storage.storage)
app.command()(fit.fit)


@app.callback()
def traineta() -> None:
    """When will this training finish?"""


def main() -> None:
    """Bad input exits 2, with one line."""
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], "traineta", standalone_mode=False))
    except _UsageError as error:
        cause = f"{error.format_message().rstrip('.')}; see --help"
    except (OSError, ValueError) as error:
        cause = str(error)
    print(f"traineta: {' '.join(cause.split())}", file=sys.stderr)
    sys.exit(2)
