"""A partial run that needs the job's nodes, as a short Slurm job of its own."""

import contextlib
import re
import shlex
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from pathlib import Path

from traineta.cluster import slurm
from traineta.cluster.directives import time_option
from traineta.cluster.job import JobSpec
from traineta.history.home import home, live_reports

SET_UP_S, LEAST_GAP_S, LONGEST_GAP_S = 60, 3.0, 60.0


def queued_partial_run(
    job: JobSpec, flags: Sequence[str], budget_s: float, on_state: Callable[[str], None]
) -> str:
    """Runs `traineta estimate` in a job with this job's directives. Returns its last line."""
    live_reports().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(
        dir=live_reports().absolute(), ignore_cleanup_errors=True
    ) as folder:
        output, done = Path(folder, "output"), Path(folder, "done")
        number = slurm.submit(
            _options(job, budget_s, output), _script(job, [*flags, f"--budget={budget_s}"], done)
        )
        try:
            _wait_for(number, done, on_state)
        finally:
            if not done.exists():
                with contextlib.suppress(slurm.SlurmError):
                    slurm.cancel(number)
        said = output.read_text(errors="replace").strip() if output.exists() else ""
    unseen = f"Slurm job {number} left nothing in {home()}; its nodes must share that folder"
    return said.splitlines()[-1].removeprefix("traineta: ") if said else unseen


def _options(job: JobSpec, budget_s: float, output: Path) -> list[str]:
    options = [f"--time={time_option(budget_s + SET_UP_S)}", f"--nodes={job.request.nodes}"]
    options += [f"--{stream}={str(output).replace('%', '%%')}" for stream in ("output", "error")]
    options += ["--job-name=traineta-partial", "--mail-type=NONE", "--no-requeue"]
    first_task = re.match(r"\d+", job.request.array or "")
    return options + ([f"--array={first_task[0]}"] if first_task else [])


def _script(job: JobSpec, flags: Sequence[str], done: Path) -> str:
    command = [sys.executable, "-m", "traineta", "estimate", "--fresh", "--yes", *flags]
    command += ["--", *job.batch_words]
    return "\n".join(
        [
            "#!/bin/sh",
            *job.request.directives,
            f"TRAINETA_HOME={shlex.quote(str(home().absolute()))} {shlex.join(command)}",
            f"touch {shlex.quote(str(done))}\n",
        ]
    )


def _wait_for(number: str, done: Path, on_state: Callable[[str], None]) -> None:
    """Waits until the job has made the file `done`, or has left the queue."""
    began = due = time.monotonic()
    while not done.exists():
        if (now := time.monotonic()) >= due:
            if not (state := slurm.job_state(number)):
                return
            on_state(f"Slurm job {number}, {state.lower()}")
            due = now + min(max((now - began) / 4, LEAST_GAP_S), LONGEST_GAP_S)
        time.sleep(0.2)
