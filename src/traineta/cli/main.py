"""Gathers the subcommands. Each loads what is slow to load only once it runs."""

import atexit
import gc
import sys
from typing import Annotated, Any, NoReturn

import typer

from traineta.cli import (
    estimate,
    fit,
    import_,
    ls,
    notify,
    plan,
    report,
    rm,
    run,
    score,
    serve,
    storage,
    submit,
    watch,
)
from traineta.errors import TrainetaError, logger
from traineta.redaction import without_secrets

BAD_INPUT = 2
OWN_FAULT = 1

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
app.command()(notify.notify)
app.command()(report.report)
app.command()(rm.rm)
app.command("import")(import_.import_)
app.command()(storage.storage)
app.command()(fit.fit)
app.command()(score.score)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        from importlib.metadata import version

        print(f"traineta {version('traineta')}")
        raise typer.Exit


@app.callback()
def traineta(
    version: Annotated[
        bool,
        typer.Option(
            "--version", callback=_print_version, is_eager=True, help="Print the version."
        ),
    ] = False,
) -> None:
    """When will this training finish?"""


def main() -> None:
    """Runs the command. Bad input exits 2, and a fault of its own 1, each with one line."""
    # Collecting among the libraries' objects, as they load and at the exit, took a quarter of `ls`.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    words = sys.argv[1:] or ["--help"]
    try:
        sys.exit(app(words, "traineta", standalone_mode=False))
    except _UsageError as error:
        _fail(f"{error.format_message().rstrip('.')}; see --help", BAD_INPUT)
    except (OSError, TrainetaError) as error:
        logger.debug("the input was refused", exc_info=True)
        _fail(str(error), BAD_INPUT)
    except Exception as error:
        logger.debug("a fault ended the command", exc_info=True)
        fault = f"{type(error).__name__}: {error}"
        _fail(f"a fault in traineta itself ({fault}); TRAINETA_DEBUG=1 shows where", OWN_FAULT)


def _fail(cause: str, status: int) -> NoReturn:
    """Prints the cause on one line, without secrets, and exits."""
    one_line = " ".join(without_secrets(cause).split())
    print(f"traineta: {one_line}", file=sys.stderr)
    sys.exit(status)
