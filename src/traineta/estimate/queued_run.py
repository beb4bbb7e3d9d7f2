"""A partial run that needs the job's nodes, as a short Slurm job of its own."""

import contextlib
import re
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from traineta.cluster import submission
from traineta.cluster.job_spec import JobSpec
from traineta.cluster.limits import TimeLimit, allowed_limit
from traineta.cluster.slurm import SlurmError
from traineta.history.home import home, live_reports, make_folder

NOTICE = "[traineta] "  # begins each line about the job's files
SET_UP_S = 60  # that the Slurm job has beyond the budget
# The gap between two questions to the controller grows with the wait, within these bounds.
LEAST_GAP_S = 3.0
LONGEST_GAP_S = 60.0
LONGEST_SILENCE_S = 120.0  # of the controller, while the job waits or runs
LONGEST_ENDING_S = 60.0  # of a cancelled job; Slurm kills it after 30 s by default
_OPTIONS = (
    "--job-name=traineta-partial",
    "--mail-type=NONE",
    "--no-requeue",
    "--begin=now",
    "--signal=CONT@0",  # takes the place of the script's, and is never sent
)


def partial_job_limit(job: JobSpec, budget_s: float) -> tuple[TimeLimit, float]:
    """The limit of the partial run's Slurm job, and as much of the budget as fits within it."""
    limit = allowed_limit(job.request, job.batch_words, budget_s + SET_UP_S)
    usable_s = max(limit.seconds - SET_UP_S, limit.seconds / 2)
    return limit, min(budget_s, usable_s)


def queued_partial_run(
    job: JobSpec,
    flags: Sequence[str],
    budget_s: float,
    on_state: Callable[[str], None],
    on_notice: Callable[[str], None],
) -> str:
    """Runs `traineta estimate` in a job with this job's directives. Returns its last line.

    `on_notice` is given what that says of the job's files, however it ends.
    """
    limit, budget_s = partial_job_limit(job, budget_s)
    make_folder(live_reports())
    with tempfile.TemporaryDirectory(
        dir=live_reports().absolute(), ignore_cleanup_errors=True
    ) as folder:
        output = Path(folder, "output")
        done = Path(folder, "done")
        options = [*limit.options, *_options(job, output)]
        script = _script(job, [*flags, f"--budget={budget_s}"], done)
        with submission.submit(options, script) as queued:
            try:
                _wait_for(queued, done, on_state)
            finally:
                if not done.exists():
                    _cancel(queued, done)
                lines = _lines_of(output)
                for line in lines:
                    if line.startswith(NOTICE):
                        on_notice(line.removeprefix(NOTICE))
    if not lines:
        return f"{queued} left nothing in {home()}; its nodes must share that folder"
    return lines[-1].removeprefix("traineta: ")


def _lines_of(output: Path) -> list[str]:
    if not output.exists():
        return []
    return output.read_text(errors="replace").strip().splitlines()


def _cancel(queued: submission.QueuedJob, done: Path) -> None:
    """Cancels the job, and gives it the time to name the files that have changed."""
    deadline = time.monotonic() + LONGEST_ENDING_S
    with contextlib.suppress(SlurmError, SystemExit):  # a second signal ends only the wait
        queued.cancel()
        while not done.exists() and time.monotonic() < deadline and queued.state():
            time.sleep(1)


def _options(job: JobSpec, output: Path) -> list[str]:
    """The options of sbatch for the partial run. Of an array, it is the first task alone."""
    options = [*_OPTIONS, *submission.nodes_options(job.request)]
    output_pattern = str(output).replace("%", "%%")
    options += [f"--output={output_pattern}", f"--error={output_pattern}"]
    first_task = re.match(r"\d+", job.request.array or "")
    if first_task:
        options.append(f"--array={first_task[0]}")
    return options


def _script(job: JobSpec, flags: Sequence[str], done: Path) -> str:
    """The batch script, which runs `traineta estimate` and then makes the file `done`."""
    command = [sys.executable, "-m", "traineta", "estimate", "--fresh", "--yes", *flags]
    command += ["--", *job.batch_words]
    return "\n".join(
        [
            "#!/bin/sh",
            *job.request.directives,
            "trap : TERM",  # once this shell has gone, Slurm kills the rest with no grace
            f"TRAINETA_HOME={shlex.quote(str(home().absolute()))} {shlex.join(command)}",
            f"touch {shlex.quote(str(done))}\n",
        ]
    )


def _wait_for(queued: submission.QueuedJob, done: Path, on_state: Callable[[str], None]) -> None:
    """Waits until the job has made the file `done`, or has left the queue."""
    began_at = time.monotonic()
    due_at = began_at
    answered_at = began_at
    while not done.exists():
        now = time.monotonic()
        if now >= due_at:
            try:
                state = queued.state()
                if not state:
                    return
                answered_at = now
                on_state(f"{queued}, {state}")
            except SlurmError:
                if now - answered_at > LONGEST_SILENCE_S:
                    raise
            gap_s = min(max((now - began_at) / 4, LEAST_GAP_S), LONGEST_GAP_S)
            due_at = now + gap_s
        time.sleep(0.2)
