"""What the scorers of real logs have in common."""

import contextlib
import json
import os
import sys
import tempfile
from unittest import mock

from typer.testing import CliRunner

from traineta import TrainetaError
from traineta.cli.main import app


def cases_in(corpus):
    """Each folder of a corpus, with what its about.json holds."""
    paths = sorted(corpus.glob("*/about.json"))
    if not paths:
        sys.exit(f"{corpus} has no folder with an about.json")
    return [(path.parent, json.loads(path.read_text("utf-8"))) for path in paths]


@contextlib.contextmanager
def empty_history():
    """A folder that stands for the user's history meanwhile."""
    with tempfile.TemporaryDirectory() as home, mock.patch.dict(os.environ, TRAINETA_HOME=home):
        os.environ.pop("TRAINETA_DATABASE", None)
        yield home


def watched(path, flags=()):
    """What `traineta watch --once --json` prints, or else its `refusal`."""
    words = ["watch", str(path), "--once", "--json", *flags]
    try:
        with empty_history():
            result = CliRunner().invoke(app, words, catch_exceptions=False, standalone_mode=False)
    except TrainetaError as error:
        return {"refusal": str(error).replace(str(path), path.name)}
    return json.loads(result.stdout)
