"""The inputs of a command, as the hooks in its processes note them."""

import contextlib
import os
from pathlib import Path

from traineta.cluster.job_spec import JobSpec
from traineta.forecast.state.profile import Inputs
from traineta.hooks import inputs as notes
from traineta.session.workload.inputs import InputRecord, NamedInputs


class InputReports:
    """Reads what `hooks.inputs` writes. Where no hook tells, what the code names stands in."""

    def __init__(self, folder: Path | None, job: JobSpec, began: float) -> None:
        self._folder = folder
        self._named = NamedInputs(job, began)
        self._noted = InputRecord(job, began)
        self._bytes_read: dict[Path, int] = {}

    @property
    def has_hooks(self) -> bool:
        return bool(self._bytes_read)

    def look(self) -> None:
        for path in self._folder.glob(f"*{notes.SUFFIX}") if self._folder else ():
            start = self._bytes_read.setdefault(path, 0)
            with contextlib.suppress(OSError):
                if path.stat().st_size > start:
                    whole, end, _ = path.read_bytes()[start:].rpartition(b"\0")
                    self._bytes_read[path] += len(whole + end)
                    for note in os.fsdecode(whole).split("\0"):
                        self._take(note[:1], note[1:])

    def inputs(self) -> Inputs:
        self.look()
        return (self._noted if self.has_hooks else self._named).inputs()

    def _take(self, kind: str, name: str) -> None:
        if kind == notes.READ:
            self._noted.add_file(Path(name))
        elif kind == notes.WRITTEN:
            self._noted.add_output(Path(name))
        elif kind == notes.VARIABLE:
            self._noted.add_variable(name)
