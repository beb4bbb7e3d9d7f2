"""The estimate of a whole job, as `estimate`, `submit` and `plan` ask for it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

from traineta.cluster.job_spec import JobSpec
from traineta.cluster.limits import TimeLimit, allowed_limit
from traineta.cluster.unrolling import queuer_in
from traineta.distribution import Distribution, chance_within, summary
from traineta.estimate.array_time import array_seconds
from traineta.estimate.basis import Basis, as_it_reads_now, choose_basis, on_record
from traineta.estimate.estimators import ESTIMATORS, Estimate, NoEstimateError
from traineta.estimate.queued_run import partial_job_limit
from traineta.forecast.limit import CONFIDENCE, time_to_ask
from traineta.forecast.state.profile import Conditions, Profile, uncounted_in
from traineta.redaction import without_secrets
from traineta.views.wording import chance, duration

_OPENINGS = {"history": "From history", "scaling": "Scaled", "partial-run": "From a partial run"}


@dataclass(frozen=True)
class EstimateOptions:
    """How a job is to be estimated, as the command's flags say."""

    on_slurm: bool  # for the nodes that its script asks for, and not for this machine
    budget_s: float  # the longest that a partial run may take
    method: str = "auto"
    is_fresh: bool = False
    is_dry: bool = False
    confidence: float = CONFIDENCE  # that the job fits the suggested time


@dataclass(frozen=True)
class JobEstimate:
    """A job, its estimate and the reason for it. Only a dry run may have no estimate.

    That of an array is of one task, as its time limit is.
    """

    job: JobSpec
    conditions: Conditions
    basis: Basis
    estimate: Estimate | None
    reason: str
    limit: TimeLimit | None = None  # to ask for; None leaves the script its own

    @property
    def uncounted(self) -> str | None:
        """What follows and is not in the time, which is then a lower bound."""
        return uncounted_in(self.basis.profiles)

    def to_dict(self) -> dict[str, Any]:
        """What `estimate --json` prints. An array also has `parts` and `task_seconds`."""
        estimate = self.estimate
        job = self.job
        fields: dict[str, Any] = {"seconds": None, "seconds_to_cap": None}
        if estimate:
            fields["seconds"] = summary(array_seconds(job, estimate.seconds))
            fields["seconds_to_cap"] = summary(array_seconds(job, estimate.seconds_to_cap))
        if job.array:
            fields["parts"] = {"done": 0, "total": job.array.tasks}
            fields["task_seconds"] = summary(estimate.seconds) if estimate else None
        return fields | {
            "suggested_time_s": self.limit.seconds if self.limit else None,
            "uncounted": self.uncounted,
            "basis": self.basis.kind if estimate else None,
            "reason": self.reason,
            "bound_by": estimate.bound_by if estimate else None,
            "loader_wait_s": estimate.loader_wait_s if estimate else None,
            "storage_wait_s": estimate.storage_wait_s if estimate else None,
            "interference_factor": estimate.interference_factor if estimate else None,
            "job": {
                "time_limit_s": job.request.time_limit_s,
                "nodes": job.request.nodes,
                "gpus_per_node": job.request.gpus_per_node,
                "epochs": job.epochs,
                "data": None if job.data is None else without_secrets(job.data),
            },
        }


def estimate_job(
    job: JobSpec,
    conditions: Conditions,
    options: EstimateOptions,
    measure: Callable[[str, EstimateOptions], Profile],
) -> JobEstimate:
    """Estimates from history or by scaling, or else calls `measure` with why it must."""
    recorded, load = on_record(conditions)
    as_stated = conditions
    conditions, profiles = as_it_reads_now(job, conditions, recorded)
    basis = choose_basis(conditions, profiles)
    if recorded and not profiles:
        basis = Basis("partial-run", "a file or variable that it reads has changed", [])
    if options.is_fresh:
        basis = Basis("partial-run", "--fresh asks for one", [])
    notes: list[str] = []
    if not (basis.profiles or options.is_dry):
        conditions = as_stated
        if options.on_slurm:
            options, notes = _within_slurms_limit(job, options)
        basis.profiles.append(measure(basis.why, options))
        # Other runs may have begun or ended meanwhile.
        _, load = on_record(conditions)
    if not basis.profiles:
        reason = f"A partial run is needed, since {basis.why}."
        return JobEstimate(job, conditions, basis, None, reason)
    try:
        is_fresh = basis.kind == "partial-run"
        estimate = ESTIMATORS[options.method](basis.profiles, conditions, load, is_fresh)
    except NoEstimateError as error:
        if not options.is_dry:
            raise
        return JobEstimate(job, conditions, basis, None, f"No answer: {error}.")
    notes += estimate.notes
    queuer = queuer_in(job.launch)
    if queuer:
        notes.append(f"What it hands to {queuer} is not counted: estimate that by itself.")
    limit = None
    if not uncounted_in(basis.profiles):
        limit, limit_notes = _suggest_limit(job, estimate.seconds, options)
        notes += limit_notes
    reason = " ".join([f"{_OPENINGS[basis.kind]}, since {basis.why}.", *notes])
    return JobEstimate(job, conditions, basis, estimate, reason, limit)


def _within_slurms_limit(
    job: JobSpec, options: EstimateOptions
) -> tuple[EstimateOptions, list[str]]:
    """The options with a budget that Slurm would start a job for, and a note if that is less."""
    limit, budget_s = partial_job_limit(job, options.budget_s)
    if budget_s == options.budget_s:
        return options, []
    note = f"The partial run had {duration(budget_s)}, within the limit of {limit.bound.set_by}."
    return replace(options, budget_s=budget_s), [note]


def _suggest_limit(
    job: JobSpec, seconds: Distribution, options: EstimateOptions
) -> tuple[TimeLimit, list[str]]:
    """The time limit to ask for, and notes on what has raised or lowered it."""
    lead_s = job.request.signal_lead_s
    wanted_s = time_to_ask(seconds.quantile(options.confidence), lead_s)
    limit = TimeLimit(wanted_s)
    if options.on_slurm:
        limit = allowed_limit(job.request, job.batch_words, wanted_s)
    if limit.seconds == wanted_s:
        if not lead_s:
            return limit, []
        return limit, [f"The --time allows {duration(lead_s)} for its --signal."]
    fits = chance(chance_within(seconds, limit.seconds - lead_s))
    return limit, [
        f"It should have {duration(wanted_s)}, but {limit.bound.set_by} allows at most "
        f"{duration(limit.seconds)}, and its chance of fitting that is {fits}: choose another "
        "partition or QOS, or let it resume from a checkpoint."
    ]
