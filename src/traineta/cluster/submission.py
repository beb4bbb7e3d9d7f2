"""Hands a job to sbatch, and follows it in the queue of the cluster that took it."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from traineta.cluster import slurm
from traineta.cluster.directives import Request, time_option

_JOB_ID = re.compile(r"(?:Submitted batch job )?(\d+)(?:(?:;| on cluster )(\S+))?")
# The request may have arrived although its answer did not.
_UNCONFIRMED = re.compile(r"timed out|zero bytes|receive|communication", re.IGNORECASE)


@dataclass(frozen=True)
class QueuedJob:
    """A job that Slurm has taken."""

    number: str
    cluster: str | None  # None for the local one
    sbatch: "subprocess.Popen[str]" = field(repr=False)

    def __str__(self) -> str:
        return f"Slurm job {self.number}" + (f" on {self.cluster}" if self.cluster else "")

    def state(self) -> str | None:
        """Such as "running", or "pending (Priority)". None once it has left the queue."""
        listing = slurm.ask("squeue", "--noheader", "--me", "--format=%F %T %r", on=self.cluster)
        if not (found := re.search(rf"^{self.number} (\S+) (.*)", listing, re.MULTILINE)):
            return None
        return found[1].lower() if found[2] == "None" else f"{found[1].lower()} ({found[2]})"

    def cancel(self) -> None:
        slurm.ask("scancel", self.number, on=self.cluster)

    def exit_status(self) -> int:
        """That of sbatch. Under --wait it comes when the job ends, and is the job's own."""
        assert self.sbatch.stdout
        self.sbatch.stdout.read()
        return self.sbatch.wait()


@dataclass(frozen=True)
class Placement:
    """Where and when Slurm would start a job, if every job ahead of it ran to its limit."""

    starts: float | None  # in POSIX seconds
    partition: str | None


def time_options(request: Request, seconds: float) -> list[str]:
    """The options that give a job this limit. Slurm refuses a --time-min above the limit."""
    names = ["time", "time-min"] if (request.time_min_s or 0) > seconds else ["time"]
    return [f"--{name}={time_option(seconds)}" for name in names]


def nodes_options(request: Request) -> list[str]:
    """The option for the request's count of nodes. It would apply to every part of a het job."""
    return [] if request.is_heterogeneous else [f"--nodes={request.nodes}"]


@contextlib.contextmanager
def submit(
    arguments: Sequence[str], script: str = "", variables: Mapping[str, str] | None = None
) -> Iterator[QueuedJob]:
    """Submits a job, and gives it as soon as it has an id. `variables` go on to the job.

    sbatch has timeouts of its own. One of ours would leave it unknown whether the job was taken.
    """
    try:
        sbatch = subprocess.Popen(
            ["sbatch", "--parsable", *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            env={**os.environ, **slurm.always_exported(variables or {})},
        )
    except FileNotFoundError:
        raise slurm.not_on_path("sbatch") from None
    with sbatch:
        try:
            yield _read_job_id(sbatch, script)
        finally:
            sbatch.kill()  # under --wait; the job goes on without it


def expected_placement(arguments: Sequence[str]) -> Placement:
    """Asks Slurm where the job would go, and submits nothing."""
    said = slurm.ask("sbatch", "--test-only", *arguments, with_errors=True)
    starts = re.search(r"to start at (\d+) ", said)
    partition = re.search(r" in partition (\S+)", said)
    return Placement(int(starts[1]) if starts else None, partition[1] if partition else None)


def _read_job_id(sbatch: "subprocess.Popen[str]", script: str) -> QueuedJob:
    assert sbatch.stdin
    assert sbatch.stdout
    with contextlib.suppress(BrokenPipeError), sbatch.stdin:
        sbatch.stdin.write(script)
    said = ""
    for line in sbatch.stdout:
        if found := _JOB_ID.fullmatch(line.strip()):
            return QueuedJob(found[1], found[2], sbatch)
        said += line
    cause = slurm.last_line("sbatch", said)
    if sbatch.wait() > 0 and not _UNCONFIRMED.search(cause):
        raise slurm.SlurmError(f"sbatch failed: {cause}")
    raise slurm.SlurmError(
        f"Slurm did not confirm the job ({cause}), but may have taken it; see squeue --me"
    )
