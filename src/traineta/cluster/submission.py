"""Hands a job to sbatch, and follows it in the queue of the cluster that took it."""

import contextlib
import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from traineta.cluster import slurm
from traineta.cluster.directives import Request, time_option

# sbatch's answer: "1234;alpha" under --parsable, or "Submitted batch job 1234 on cluster alpha".
_JOB_ID = re.compile(
    r"(?:Submitted batch job )?(?P<number>\d+)(?:(?:;| on cluster )(?P<cluster>\S+))?"
)
# The request may have arrived although its answer did not.
_UNCONFIRMED = re.compile(r"timed out|zero bytes|receive|communication", re.IGNORECASE)


@dataclass(frozen=True)
class QueuedJob:
    """A job that Slurm has taken."""

    number: str
    cluster: str | None  # None for the local one
    sbatch: "subprocess.Popen[str]" = field(repr=False)

    def __str__(self) -> str:
        if self.cluster:
            return f"Slurm job {self.number} on {self.cluster}"
        return f"Slurm job {self.number}"

    def state(self) -> str | None:
        """Its state, such as "running" or "pending (Priority)". None once it has left the queue."""
        listing = slurm.ask("squeue", "--noheader", "--me", "--format=%F %T %r", on=self.cluster)
        match = re.search(rf"^{self.number} (?P<state>\S+) (?P<reason>.*)", listing, re.MULTILINE)
        if not match:
            return None
        state = match["state"].lower()
        if match["reason"] == "None":
            return state
        return f"{state} ({match['reason']})"

    def cancel(self) -> None:
        slurm.ask("scancel", self.number, on=self.cluster)

    def exit_status(self) -> int:
        """sbatch's exit status. Under --wait it comes when the job ends, and is the job's own."""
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
    names = ["time"]
    if (request.time_min_s or 0) > seconds:
        names.append("time-min")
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
            # Under --wait it is still running. The job goes on without it.
            sbatch.kill()


def expected_placement(arguments: Sequence[str]) -> Placement:
    """Asks Slurm where the job would go, and submits nothing."""
    output = slurm.ask("sbatch", "--test-only", *arguments, with_errors=True)
    starts = re.search(r"to start at (\d+) ", output)
    partition = re.search(r" in partition (\S+)", output)
    return Placement(int(starts[1]) if starts else None, partition[1] if partition else None)


def _read_job_id(sbatch: "subprocess.Popen[str]", script: str) -> QueuedJob:
    """Gives sbatch the script, and reads its output up to the job's id."""
    assert sbatch.stdin
    assert sbatch.stdout
    with contextlib.suppress(BrokenPipeError), sbatch.stdin:
        sbatch.stdin.write(script)
    output = ""
    for line in sbatch.stdout:
        match = _JOB_ID.fullmatch(line.strip())
        if match:
            return QueuedJob(match["number"], match["cluster"], sbatch)
        output += line
    cause = slurm.last_line("sbatch", output)
    if sbatch.wait() > 0 and not _UNCONFIRMED.search(cause):
        raise slurm.SlurmError(f"sbatch failed: {cause}")
    raise slurm.SlurmError(
        f"Slurm did not confirm the job ({cause}), but may have taken it; see squeue --me"
    )
