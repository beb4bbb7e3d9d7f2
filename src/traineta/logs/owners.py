"""A process or a Slurm job that is already running: where it writes, and whether it lives."""

import contextlib
import platform
import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Protocol

import psutil

from traineta.cluster import slurm
from traineta.errors import TrainetaError, logger
from traineta.forecast.state.events import Outcome
from traineta.forecast.state.place import Place

ASKED_EVERY_S = 5.0
_SLURM_LIVES = {
    "PENDING",
    "CONFIGURING",
    "RUNNING",
    "COMPLETING",
    "SUSPENDED",
    "REQUEUED",
    "RESIZING",
}

Ending = tuple[Outcome, str]  # with a sentence on it


class Owner(Protocol):
    """What a watched log is written by."""

    name: str  # for messages
    flag: str  # that names it to `traineta watch`
    began: float  # POSIX seconds
    job: str | None  # Slurm's
    command: list[str]  # which may state the cap and the patience; never shown

    def files(self) -> list[Path]:
        """Its output, and what else it is known to write."""

    def folders(self) -> list[Path]:
        """Where it may have made logs."""

    def owns(self, place: Place) -> bool:
        """Whether a journal of that place is of it."""

    def ending(self) -> Ending | None:
        """None while it lives."""


class ProcessOwner:
    """A process of this machine, with its descendants."""

    def __init__(self, pid: int) -> None:
        self.name, self.flag = f"process {pid}", f"--pid {pid}"
        try:
            self._process = process = psutil.Process(pid)
            self.began, self.command = process.create_time(), process.cmdline()
            self.job = slurm.job_in(process.environ())
        except psutil.AccessDenied:
            raise TrainetaError(f"{self.name} is another user's; name its log") from None
        except psutil.Error:
            raise TrainetaError(f"there is no {self.name} on this machine") from None

    def files(self) -> list[Path]:
        family = self._family()
        pipes = {
            it for process in family for it in _links(process, "1", "2") if it.startswith("pipe:")
        }
        readers = (
            [it for it in psutil.process_iter() if pipes.intersection(_links(it, "0"))]
            if pipes
            else []
        )
        files = []
        for process in (*family, *readers):  # a reader may be `tee`
            with contextlib.suppress(psutil.Error, OSError):
                files += [
                    Path(it.path) for it in process.open_files() if getattr(it, "mode", "w") != "r"
                ]
        return list(dict.fromkeys(files))

    def folders(self) -> list[Path]:
        folders = []
        for process in self._family():
            with contextlib.suppress(psutil.Error):
                folders.append(Path(process.cwd()))
        return list(dict.fromkeys(folders))

    def owns(self, place: Place) -> bool:
        pids = {it.pid for it in self._family()} | {self._process.ppid()}  # `traineta run`
        return place.host == platform.node() and place.pid in pids

    def ending(self) -> Ending | None:
        with contextlib.suppress(psutil.Error):
            if self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE:
                return None
        return "failed", "The process has gone, and its log does not show the training's end."

    def _family(self) -> list[psutil.Process]:
        try:
            return [self._process, *self._process.children(recursive=True)]
        except psutil.Error:
            return []


def _links(process: psutil.Process, *descriptors: str) -> Iterator[str]:
    """What those file descriptors of a process are open on, where Linux tells."""
    for descriptor in descriptors:
        with contextlib.suppress(OSError):
            yield str(Path(f"/proc/{process.pid}/fd/{descriptor}").readlink())


class SlurmOwner:
    """A Slurm job, or one task of an array."""

    def __init__(self, job: str) -> None:
        if not re.fullmatch(r"\d{1,12}(_\d{1,12})?", job):
            raise TrainetaError(f"--slurm-job takes an id such as 1234 or 1234_7; got {job!r}")
        self.name, self.flag = f"job {job}", f"--slurm-job {job}"
        self.job: str | None = job
        self.command: list[str] = []
        self._id = job
        self._ask()

    def files(self) -> list[Path]:
        self._refresh()
        named = (self._facts.get(stream) for stream in ("StdOut", "StdErr"))
        return [Path(it) for it in dict.fromkeys(named) if it] if self.began else []

    def folders(self) -> list[Path]:
        return [Path(self._facts["WorkDir"])] if self.began else []

    def owns(self, place: Place) -> bool:
        return place.slurm_job == self._id

    def ending(self) -> Ending | None:
        self._refresh()
        if (state := self._facts["JobState"]) in _SLURM_LIVES:
            return None
        return (
            "finished" if state == "COMPLETED" else "failed",
            f"Slurm has ended the job as {state}.",
        )

    def _refresh(self) -> None:
        try:
            if time.monotonic() - self._asked_at >= ASKED_EVERY_S:
                self._ask()
        except slurm.SlurmError as error:
            logger.debug("assumed that the job is as it was, since %s", error)

    def _ask(self) -> None:
        self._asked_at = time.monotonic()
        self._facts = slurm.job_facts(self._id)
        has_begun = self._facts["JobState"] != "PENDING" and self._facts["StartTime"].isdecimal()
        self.began = float(self._facts["StartTime"]) if has_begun else 0.0
        self.command = [self._facts["Command"]] if "Command" in self._facts else []
