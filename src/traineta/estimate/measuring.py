"""A job's partial run from the question to its profile, on this machine or as a Slurm job."""

import re
import sys
from collections.abc import Callable

from traineta.cluster.job_spec import JobSpec
from traineta.errors import TrainetaError
from traineta.estimate.basis import on_record
from traineta.estimate.job_estimate import EstimateOptions
from traineta.estimate.partial_run import PartialRunError, partial_run
from traineta.estimate.protection import (
    NO_LAYER,
    Protection,
    describe_protection,
    describe_queued_protection,
    plan_protection,
    protected,
)
from traineta.estimate.queued_run import queued_partial_run
from traineta.forecast.state.profile import Conditions, Profile
from traineta.monitor.command import apart
from traineta.monitor.command.execution import require_program
from traineta.views.wording import duration, printable

Say = Callable[[str], None]

# How a job fails where the layer is full, or cannot rename a folder or copy a file up.
_LAYER_FAULT = re.compile(
    "No space left|failed writing|unexpected pos|cross-device|Value too large"
)


class Measurement:
    """A partial run that is planned, and has not begun."""

    def __init__(self, job: JobSpec, conditions: Conditions, options: EstimateOptions) -> None:
        self._job = job
        self._conditions = conditions
        self._options = options
        self._protection: Protection | None = None  # a Slurm job plans its own, on its node
        if not options.on_slurm:
            require_program(job.launch[0])
            self._protection = plan_protection(job)

    def describe(self) -> str:
        """What the user is asked to allow."""
        if self._protection:
            where = "here"
            files = describe_protection(self._protection)
        else:
            where = "as a short Slurm job"
            files = describe_queued_protection(self._job)
        return (
            f"That starts the real job {where}, for up to eight epochs "
            f"(more if they are very short; in a sweep, twelve trials or three for each worker), "
            f"and {duration(self._options.budget_s)} at most. {printable(files)} "
            "W&B and MLflow stay offline. What it writes elsewhere is not protected"
        )

    def take(self, show: Say, notify: Say) -> Profile:
        """Runs the job. `show` is given its progress in words, and `notify` lines on its files."""
        # A signal must unwind the stack, so that the files that have changed are still named.
        with apart.handling(apart.ENDING_SIGNALS, lambda number, _: sys.exit(128 + number)):
            if self._protection:
                return self._run_here(self._protection, show, notify)
            return self._run_queued(show, notify)

    def _run_here(self, protection: Protection, show: Say, notify: Say) -> Profile:
        job = self._job
        budget_s = self._options.budget_s
        may_end_early = self._options.method == "auto"
        try:
            with protected(protection, notify) as (prefix, variables):
                launch = [*prefix, *job.launch]
                return partial_run(
                    job, launch, variables, self._conditions, budget_s, may_end_early, show
                )
        except PartialRunError as error:
            if not (protection.layer and _LAYER_FAULT.search(str(error))):
                raise
            raise PartialRunError(
                f"{error}. Its scratch layer in {protection.layer.store} may be the cause: "
                f"TMPDIR moves that, and {NO_LAYER}=1 keeps copies in its place"
            ) from error

    def _run_queued(self, show: Say, notify: Say) -> Profile:
        job = self._job
        data = job.data_path.absolute() if job.data_path else None
        given = {"method": self._options.method, "epochs": job.epochs, "data": data}
        flags = [f"--{flag}={value}" for flag, value in given.items() if value]
        earlier_profiles, _ = on_record(self._conditions)
        last_line = queued_partial_run(job, flags, self._options.budget_s, show, notify)
        profiles, _ = on_record(self._conditions)
        for profile in profiles:
            if profile not in earlier_profiles:
                return profile
        raise TrainetaError(f"the partial run gave no profile: {last_line}")
