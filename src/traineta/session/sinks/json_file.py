"""Writes forecasts to the `--json-file` of `traineta run`."""

import json
from pathlib import Path
from typing import TextIO

from traineta.forecast.status import Status
from traineta.session.pipeline import Sink


class JsonFileSink(Sink):
    """One JSON object a line, at each check, every few seconds and at the end."""

    doing, gap_s, wants_checks = "write its --json-file", 0.25, True

    def __init__(self, path: Path, has_deadline: bool) -> None:
        self._has_deadline = has_deadline
        self._file: TextIO = path.open("w", buffering=1)

    def show(self, status: Status) -> None:
        facts = status.forecast.to_dict()
        if self._has_deadline:
            facts["fit_chance"] = status.limit and status.limit.chance
        print(json.dumps(facts), file=self._file)

    def finish(self, status: Status) -> None:
        self.show(status)

    def close(self) -> None:
        self._file.close()
