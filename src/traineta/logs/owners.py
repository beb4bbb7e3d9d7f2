"""A process or a Slurm job that is already running: where it writes, and whether it lives."""

import contextlib
import platform
import re
import time
from abc import ABC, abstractmethod
from pathlib import Path
from typing import Protocol

import psutil

from traineta.cluster import slurm
from traineta.cluster.arrays import Array
from traineta.cluster.job_records import (
    ASKED_EVERY_S,
    JobRecord,
    accounted_records,
    is_forgotten,
    job_records,
)
from traineta.errors import TrainetaError, logger
from traineta.forecast.state.events import Outcome
from traineta.forecast.state.place import Place
from traineta.logs import processes

FIRST_GAP_S = 5.0  # between two questions about a job; it grows to ASKED_EVERY_S
# Matches "1234", and "1234_7" for a task of an array.
_JOB_ID = re.compile(r"\d{1,12}(_\d{1,12})?")
_DEFAULT_OUTPUT = re.compile(r"slurm-[\d_]+\.out")
_SHELL = re.compile(r"(ba|da|z|k|c|tc|fi)?sh|make|xargs")

# How a run ended, if that is known, and a sentence that says so.
Ending = tuple[Outcome | None, str]


class Owner(Protocol):
    """The process or job that writes a watched log."""

    name: str  # for messages
    flag: str  # that names it to `traineta watch`
    began: float  # POSIX seconds
    job: str | None  # Slurm's
    command: list[str]  # which may state the cap and the patience; never shown
    runs_commands: bool  # so that it may go on after a training that fails

    def files(self) -> list[Path]:
        """Its output files, and any others that it is known to write."""

    def folders(self) -> list[Path]:
        """The folders in which it may have made logs."""

    def own_among(self, logs: list[Path]) -> list[Path]:
        """Of logs in its folders, those that nothing else may have written."""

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
            self.runs_commands = bool(_SHELL.fullmatch(Path(self._process.exe()).name))
            self.job = slurm.job_in(self._process.environ())
        except psutil.AccessDenied:
            raise TrainetaError(f"{self.name} is another user's; name its log") from None
        except psutil.Error:
            raise TrainetaError(f"there is no {self.name} on this machine") from None

    def files(self) -> list[Path]:
        return processes.files_written_by(self._family())

    def folders(self) -> list[Path]:
        folders = []
        for process in self._family():
            with contextlib.suppress(psutil.Error):
                folders.append(Path(process.cwd()))
        return list(dict.fromkeys(folders))

    def own_among(self, logs: list[Path]) -> list[Path]:
        family = self._family()
        if not any(map(processes.has_written, family)):
            return []
        others_files = processes.files_written_by_any() - set(self.files())
        rivals = self._rivals(family)
        own = []
        for log in logs:
            if any(file.is_relative_to(log) for file in others_files):
                continue
            is_named = any(_names(process, log) for process in family)
            if not any(self._may_write(rival, log, is_named) for rival in rivals):
                own.append(log)
        return own

    def owns(self, place: Place) -> bool:
        pids = {process.pid for process in self._family()}
        # Under `traineta run` it is the parent that writes the journal.
        with contextlib.suppress(psutil.Error):
            pids.add(self._process.ppid())
        return place.host == platform.node() and place.pid in pids

    def ending(self) -> Ending | None:
        with contextlib.suppress(psutil.Error):
            if self._process.is_running() and self._process.status() != psutil.STATUS_ZOMBIE:
                return None
        return None, "The process has gone."

    def _family(self) -> list[psutil.Process]:
        try:
            return [self._process, *self._process.children(recursive=True)]
        except psutil.Error:
            return []

    def _rivals(self, family: list[psutil.Process]) -> list[psutil.Process]:
        """The other processes that may be trainings. What started it, or us, is none."""
        related = {*family, *psutil.Process().parents()}
        with contextlib.suppress(psutil.Error):
            related.update(self._process.parents())
        return [
            process
            for process in processes.possible_trainings()
            if process not in related and processes.has_written(process)
        ]

    def _may_write(self, rival: psutil.Process, log: Path, is_named_here: bool) -> bool:
        """Whether a rival has as good a claim to a log: by its command, or else by its folder."""
        if _names(rival, log):
            return True
        if is_named_here:
            return False
        try:
            folder = Path(rival.cwd())
        except psutil.Error:
            return False
        return log.is_relative_to(folder) and any(map(folder.is_relative_to, self.folders()))


def _names(process: psutil.Process, log: Path) -> bool:
    try:
        return processes.names(process.cmdline(), Path(process.cwd()), log)
    except psutil.Error:
        return False


class _RecordedOwner(ABC):
    """A job or a task, by the latest of Slurm's records of it."""

    runs_commands = True

    def __init__(self, job: str, record: JobRecord) -> None:
        self.name = f"job {job}"
        self.flag = f"--slurm-job {job}"
        self.job: str | None = job
        self.command = [record.facts["Command"]] if "Command" in record.facts else []
        self._others_folders: list[Path] | None = None
        self._take(record)

    def files(self) -> list[Path]:
        self._refresh()
        return self._record.output_files() if self.began else []

    def folders(self) -> list[Path]:
        folder = self._record.facts.get("WorkDir")
        return [Path(folder)] if folder and self.began else []

    def own_among(self, logs: list[Path]) -> list[Path]:
        # Matches its id within a path, as in Lightning's "version_1234".
        own_id = re.compile(rf"(?<![\d.])({self.job}|{self._record.facts['JobId']})(?![\d_])")
        [folder] = self.folders()
        own = []
        for log in logs:
            if _DEFAULT_OUTPUT.fullmatch(log.name):
                continue
            is_named = own_id.search(str(log.relative_to(folder)))
            if is_named or not self._is_in_another_jobs_folder(log, folder):
                own.append(log)
        return own

    def owns(self, place: Place) -> bool:
        return place.slurm_job == self.job

    def ending(self) -> Ending | None:
        self._refresh()
        record = self._record
        if record.lost_at:
            return None, "Slurm no longer lists the job."
        if record.has_ended:
            outcome: Outcome = "failed" if record.has_failed else "finished"
            return outcome, f"Slurm has ended the job as {record.state}."
        return None

    @abstractmethod
    def _refresh(self) -> None:
        """Takes a newer record, if one is due."""

    def _take(self, record: JobRecord) -> None:
        self._record = record
        self.began = record.began or 0.0  # 0 while the job waits in the queue

    def _is_in_another_jobs_folder(self, log: Path, own_folder: Path) -> bool:
        if self._others_folders is None:
            folders = slurm.working_folders()
            self._others_folders = [Path(folders[job]) for job in folders if job != self.job]
        return any(
            log.is_relative_to(folder) and folder.is_relative_to(own_folder)
            for folder in self._others_folders
        )


class SlurmOwner(_RecordedOwner):
    """A Slurm job, or one task of an array. Slurm is asked ever less often, up to once a minute."""

    def __init__(self, job: str) -> None:
        if not _JOB_ID.fullmatch(job):
            raise TrainetaError(f"--slurm-job takes an id such as 1234 or 1234_7; got {job!r}")
        self._id = job
        self._first_asked_at = time.monotonic()
        self._asked_at = self._first_asked_at
        # Of a heterogeneous job's parts, the first counts.
        super().__init__(job, job_records(job)[0])

    def _refresh(self) -> None:
        """Asks Slurm again if its last answer is old. On a failure that answer stands."""
        now = time.monotonic()
        watched_s = self._asked_at - self._first_asked_at
        gap_s = min(max(watched_s / 2, FIRST_GAP_S), ASKED_EVERY_S)
        if now - self._asked_at < gap_s or self._record.has_ended:
            return
        self._asked_at = now
        self._others_folders = None
        try:
            self._take(job_records(self._id)[0])
        except slurm.SlurmError as error:
            logger.debug("kept the job's last record, since %s", error)
            if is_forgotten(error):
                self._take(self._last_record())

    def _last_record(self) -> JobRecord:
        """The record of a job that the controller has forgotten, with its end if that is kept."""
        for record in accounted_records(self._id):
            if record.has_ended:
                return JobRecord(self._record.facts | {"JobState": record.state})
        return JobRecord(self._record.facts, lost_at=time.time())


class TaskOwner(_RecordedOwner):
    """A task of an array that is watched whole. It asks Slurm nothing of its own."""

    def __init__(self, array: Array, job: str) -> None:
        super().__init__(job, array.tasks[job])
        self._array = array
        self._id = job

    def _refresh(self) -> None:
        self._take(self._array.tasks.get(self._id, self._record))
