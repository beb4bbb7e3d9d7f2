"""What Slurm's controller shows of a job, or of all the tasks of an array, in one call."""

import contextlib
import glob
import re
from dataclasses import dataclass
from pathlib import Path

from traineta.cluster import slurm

ASKED_EVERY_S = 60.0  # Slurm's manual asks that programs spare the controller
_WAITING_STATES = (
    "PENDING",
    "REQUEUED",
    "REQUEUE_FED",
    "REQUEUE_HOLD",
    "RESV_DEL_HOLD",
    "SPECIAL_EXIT",
)
# A fact that takes the rest of its line, such as "   WorkDir=/home/me/my project".
_LONG_FACT = re.compile(r" (JobName|StdOut|StdErr|WorkDir|Command)=(.*)")
_SHORT_FACT = re.compile(
    r"\b(JobId|ArrayJobId|ArrayTaskId|ArrayTaskThrottle|JobState|StartTime|EndTime|BatchHost)=(\S+)"
)
# A field of a file's name that scontrol may leave as it is, such as "%N" or "%3a".
_NAME_FIELD = re.compile(r"%(?P<width>\d*)(?P<letter>[A-Za-z%])")


@dataclass(frozen=True)
class JobRecord:
    """A job, a task, or a group of tasks that wait. Times are in POSIX seconds."""

    facts: dict[str, str]  # by Slurm's own names
    lost_at: float | None = None  # when Slurm was found to have forgotten it, with its end

    @property
    def job(self) -> str:
        """Its id, such as "1234", or "1234_7" for a task."""
        if "ArrayJobId" in self.facts:
            return f"{self.facts['ArrayJobId']}_{self.facts['ArrayTaskId']}"
        return self.facts["JobId"]

    @property
    def state(self) -> str:
        return self.facts["JobState"]

    @property
    def is_waiting(self) -> bool:
        return self.state in _WAITING_STATES

    @property
    def has_ended(self) -> bool:
        return self.state in slurm.END_STATES or self.lost_at is not None

    @property
    def has_failed(self) -> bool:
        return self.state in slurm.END_STATES and self.state != "COMPLETED"

    @property
    def began(self) -> float | None:
        """When it began. For one that waits, Slurm shows a guess or an earlier attempt."""
        return None if self.is_waiting else self._time("StartTime")

    @property
    def ended(self) -> float | None:
        """When it ended. For one that runs, Slurm shows the end of its limit."""
        return self._time("EndTime") if self.state in slurm.END_STATES else self.lost_at

    def output_files(self) -> list[Path]:
        """The files of its output and its errors, as far as they exist."""
        names = [self.facts[fact] for fact in ("StdOut", "StdErr") if fact in self.facts]
        files = [self._file_named(name) for name in dict.fromkeys(names)]
        return [file for file in files if file]

    def _time(self, fact: str) -> float | None:
        text = self.facts.get(fact, "")
        return float(text) if text.isdecimal() else None

    def _file_named(self, name: str) -> Path | None:
        """The one file that a name with fields stands for. A node's host may have another name."""
        for host in (self.facts.get("BatchHost", "*"), "*"):
            files = []
            for match in glob.glob(self._as_glob(name, host)):  # noqa: PTH207
                with contextlib.suppress(OSError):
                    if Path(match).stat().st_mtime >= (self.began or 0) - ASKED_EVERY_S:
                        files.append(Path(match))
            if len(files) == 1:
                return files[0]
        return None

    def _as_glob(self, name: str, host: str) -> str:
        number = self.facts["JobId"]
        values = {
            "%": "%",
            "A": self.facts.get("ArrayJobId", number),
            "a": self.facts.get("ArrayTaskId", "*"),
            "j": number,
            "J": number,
            "N": host,
            "n": "0",
            "s": "batch",
            "t": "0",
        }

        def value_of(field: re.Match[str]) -> str:
            value = values.get(field["letter"], "*")
            width = min(int(field["width"] or 0), 10)  # Slurm pads no further
            return value.zfill(width) if value.isdecimal() else value

        return _NAME_FIELD.sub(value_of, glob.escape(name))


def job_records(job: str) -> list[JobRecord]:
    """The records of a job or an array. The controller keeps each until soon after its end."""
    listing = slurm.ask("scontrol", "show", "job", job)
    records = []
    for text in re.split(r"^(?=JobId=)", listing, flags=re.MULTILINE):
        short_facts = _SHORT_FACT.findall(_LONG_FACT.sub("", text))
        # Of a name that comes again, as within a comment, the first counts.
        facts = dict(reversed([*short_facts, *_LONG_FACT.findall(text)]))
        if "JobState" in facts:
            records.append(JobRecord(facts))
    if not records:
        raise slurm.SlurmError(f"Slurm does not list job {job}")
    return records


def accounted_records(job: str) -> list[JobRecord]:
    """What accounting keeps of a job or an array; nothing if there is no accounting."""
    try:
        listing = slurm.ask(
            "sacct", "-nPX", f"--jobs={job}", "--format=JobID,State,Start,End,JobName"
        )
    except slurm.SlurmError:
        return []
    names = ("JobId", "JobState", "StartTime", "EndTime", "JobName")
    records = []
    for line in listing.splitlines():
        facts = dict(zip(names, line.split("|", len(names) - 1), strict=False))
        if len(facts) == len(names):
            # A state may name its cause, as in "CANCELLED by 1000".
            facts["JobState"] = facts["JobState"].partition(" ")[0]
            records.append(JobRecord(facts))
    return records


def is_forgotten(error: slurm.SlurmError) -> bool:
    """Whether the controller has answered that it has no such job."""
    return "Invalid job id" in str(error)
