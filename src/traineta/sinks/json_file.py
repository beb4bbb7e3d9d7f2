"""Writes forecasts to the `--json-file` of `traineta run`."""

import json
from pathlib import Path
from typing import TextIO

from traineta.forecast.status import Status
from traineta.runtime.session import Sink


class JsonFileSink(Sink):
    """One JSON object a line, at each check, every few seconds and at the end."""

    doing, gap_s, wants_checks = "write its --json-file", 0.25, True

    def __init__(self, path: Path) -> None:
        self._file: TextIO = path.open("w", buffering=1)

    def show(self, status: Status) -> None:
        print(json.dumps(status.forecast.to_dict()), file=self._file)

    def finish(self, status: Status) -> None:
        self.show(status)

    def close(self) -> None:
        self._file.close()
