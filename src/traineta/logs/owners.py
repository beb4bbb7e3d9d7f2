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
_LIVE_SLURM_STATES = {
    "PENDING",
    "CONFIGURING",
    "RUNNING",
    "COMPLETING",
    "SUSPENDED",
    "REQUEUED",
    "RESIZING",
}
# Matches "1234", and "1234_7" for a task of an array.
_JOB_ID = re.compile(r"\d{1,12}(_\d{1,12})?")
_STDIN = "0"
_STDOUT = "1"
_STDERR = "2"

# How a run ended, and a sentence that says so.
Ending = tuple[Outcome, str]


class Owner(Protocol):
    """The process or job that writes a watched log."""

    name: str  # for messages
    flag: str  # that names it to `traineta watch`
    began: float  # POSIX seconds
    job: str | None  # Slurm's
    command: list[str]  # which may state the cap and the patience; never shown

    def files(self) -> list[Path]:
        """Its output files, and any others that it is known to write."""

    def folders(self) -> list[Path]:
        """The folders in which it may have made logs."""

    def owns(self, place: Place) -> bool:
        """Whether a journal that was written at that place belongs to it."""

    def ending(self) -> Ending | None:
        """How it ended, or None while it lives."""


class ProcessOwner:
    """A process of this machine, with its descendants."""

    def __init__(self, pid: int) -> None:
        self.name = f"process {pid}"
        self.flag = f"--pid {pid}"
        try:
            self._process = psutil.Process(pid)
            self.began = self._process.create_time()
            self.command = self._process.cmdline()
            self.job = slurm.job_in(self._process.environ())
        except psutil.AccessDenied:
            raise TrainetaError(f"{self.name} is another user's; name its log") from None
        except psutil.Error:
            raise TrainetaError(f"there is no {self.name} on this machine") from None

    def files(self) -> list[Path]:
        family = self._family()
        paths = []
        for process in (*family, *_readers_of_output(family)):
            with contextlib.suppress(psutil.Error, OSError):
                paths += _files_open_for_writing(process)
        return list(dict.fromkeys(paths))

    def folders(self) -> list[Path]:
        folders = []
        for process in self._family():
            with contextlib.suppress(psutil.Error):
                folders.append(Path(process.cwd()))
        return list(dict.fromkeys(folders))

    def owns(self, place: Place) -> bool:
        pids = {process.pid for process in self._family()}
        # Under `traineta run` it is the parent that writes the journal.
        pids.add(self._process.ppid())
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


def _readers_of_output(writers: list[psutil.Process]) -> list[psutil.Process]:
    """The processes into which the output of these is piped, such as `tee`."""
    pipes = {
        target
        for writer in writers
        for target in _descriptor_targets(writer, _STDOUT, _STDERR)
        if target.startswith("pipe:")
    }
    if not pipes:
        return []
    return [
        process
        for process in psutil.process_iter()
        if pipes.intersection(_descriptor_targets(process, _STDIN))
    ]


def _files_open_for_writing(process: psutil.Process) -> list[Path]:
    """The files that a process may write. Where the system gives no modes, all that it has open."""
    return [Path(file.path) for file in process.open_files() if getattr(file, "mode", "w") != "r"]


def _descriptor_targets(process: psutil.Process, *descriptors: str) -> Iterator[str]:
    """What those file descriptors of a process are open on. Only Linux shows this."""
    for descriptor in descriptors:
        with contextlib.suppress(OSError):
            yield str(Path(f"/proc/{process.pid}/fd/{descriptor}").readlink())


class SlurmOwner:
    """A Slurm job, or one task of an array."""

    def __init__(self, job: str) -> None:
        if not _JOB_ID.fullmatch(job):
            raise TrainetaError(f"--slurm-job takes an id such as 1234 or 1234_7; got {job!r}")
        self.name = f"job {job}"
        self.flag = f"--slurm-job {job}"
        self.job: str | None = job
        self.command: list[str] = []
        self.began = 0.0  # while the job waits in the queue
        self._id = job
        self._ask_slurm()

    def files(self) -> list[Path]:
        self._refresh()
        if not self.began:
            return []
        paths = [self._facts.get("StdOut"), self._facts.get("StdErr")]
        return [Path(path) for path in dict.fromkeys(paths) if path]

    def folders(self) -> list[Path]:
        if not self.began:
            return []
        return [Path(self._facts["WorkDir"])]

    def owns(self, place: Place) -> bool:
        return place.slurm_job == self._id

    def ending(self) -> Ending | None:
        self._refresh()
        state = self._facts["JobState"]
        if state in _LIVE_SLURM_STATES:
            return None
        outcome: Outcome = "finished" if state == "COMPLETED" else "failed"
        return outcome, f"Slurm has ended the job as {state}."

    def _refresh(self) -> None:
        """Asks Slurm again if its last answer is old. On a failure that answer stands."""
        if time.monotonic() - self._asked_at < ASKED_EVERY_S:
            return
        try:
            self._ask_slurm()
        except slurm.SlurmError as error:
            logger.debug("assumed that the job is as it was, since %s", error)

    def _ask_slurm(self) -> None:
        self._asked_at = time.monotonic()
        facts = slurm.job_facts(self._id)
        self._facts = facts
        has_begun = facts["JobState"] != "PENDING" and facts["StartTime"].isdecimal()
        self.began = float(facts["StartTime"]) if has_begun else 0.0
        self.command = [facts["Command"]] if "Command" in facts else []
