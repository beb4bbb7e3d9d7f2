"""Writes forecasts to the `--json-file` of `traineta run`."""

import json
from pathlib import Path
from typing import TextIO

from traineta.forecast.status import Status
from traineta.session.pipeline import Sink
from traineta.session.sinks.context import RunContext
from traineta.views import wording
from traineta.views.facts import facts


class JsonFileSink(Sink):
    """Writes one JSON object a line, at each check, every few seconds and at the end."""

    doing = "write its --json-file"
    gap_s = 0.25
    wants_checks = True

    def __init__(self, path: Path) -> None:
        self._file: TextIO = path.open("w", buffering=1)

    def show(self, status: Status) -> None:
        plan = status.plan
        assumptions = [wording.assumed(plan, "--epochs")] if plan.read_from or plan.found_at else []
        print(json.dumps(facts(status, status.state, assumptions)), file=self._file)

    def finish(self, status: Status) -> None:
        self.show(status)

    def close(self) -> None:
        self._file.close()


def open_json_file(context: RunContext) -> Sink | None:
    """Opens the `--json-file`, if one is named. One that cannot be written costs a warning."""
    options = context.options
    if options.json_file is None:
        return None
    try:
        return JsonFileSink(options.json_file)
    except OSError as error:
        context.guard.absorb(error, JsonFileSink.doing)
        return None
