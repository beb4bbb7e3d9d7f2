"""Climbs the ladder for `estimate`, `submit` and `plan`, with the user's consent to any run."""

import sys
from dataclasses import dataclass
from typing import Any

from rich.console import Console

from traineta.cli import jobs
from traineta.cluster.directives import time_option
from traineta.cluster.job import JobSpec
from traineta.core.outside import Outside
from traineta.core.profile import Conditions, Profile
from traineta.distribution import Distribution, chance_within, summary
from traineta.errors import TrainetaError
from traineta.estimate.basis import Basis, choose_basis, on_record
from traineta.estimate.estimators import ESTIMATORS, Estimate, NoEstimateError
from traineta.forecast.limit import CONFIDENCE, time_to_ask
from traineta.views.wording import chance, duration, printable
from traineta.workload.identity import workload_name_for

_OPENINGS = {"history": "From history", "scaling": "Scaled", "partial-run": "From a partial run"}


@dataclass(frozen=True)
class EstimateOptions:
    """On which a job is estimated."""

    on_slurm: bool
    budget_s: float
    has_consent: bool
    method: jobs.Estimator = "auto"
    is_fresh: bool = False
    is_dry: bool = False


@dataclass(frozen=True)
class Answer:
    job: JobSpec
    conditions: Conditions
    basis: Basis
    found: Estimate | None
    reason: str

    def time_s(self, confidence: float = CONFIDENCE) -> int | None:
        return time_to_ask(self.found.seconds.quantile(confidence)) if self.found else None

    def to_dict(self, confidence: float = CONFIDENCE) -> dict[str, Any]:
        found, job = self.found, self.job
        return {
            "seconds": found and summary(found.seconds),
            "seconds_to_cap": found and summary(found.seconds_to_cap),
            "suggested_time_s": self.time_s(confidence),
            "basis": found and self.basis.kind,
            "reason": self.reason,
            "bound_by": found and found.bound_by,
            "storage_wait_s": found and found.storage_wait_s,
            "interference_factor": found and found.interference_factor,
            "job": {
                "time_limit_s": job.request.time_limit_s,
                "nodes": job.request.nodes,
                "gpus_per_node": job.request.gpus_per_node,
                "epochs": job.epochs,
                "data": job.data,
            },
        }

    def text(self, confidence: float = CONFIDENCE, **more: str) -> str:
        rows = {"job": _job_in_words(self.job)}
        if found := self.found:
            rows["time"] = span(found.seconds)
            if found.seconds != found.seconds_to_cap:
                rows["to the cap"] = f"{span(found.seconds_to_cap)}, if it does not stop early"
            rows["ask for"] = f"--time={time_option(self.time_s(confidence) or 0)}"
            if limit_s := self.job.request.time_limit_s:
                fits = chance(chance_within(found.seconds, limit_s))
                rows["ask for"] += f" (fits its own limit: {fits})"
            if found.bound_by:
                saved = duration(found.storage_wait_s or 0)
                saving = f"up to {saved}" if saved != "0 s" else "nothing"
                rows["bound by"] = f"{found.bound_by}; faster storage would save {saving}"
        rows |= {"basis": self.reason} | more
        return "\n".join(f"{label:12}{text}" for label, text in rows.items())


def answer_for(job: JobSpec, terms: EstimateOptions) -> Answer:
    if not terms.is_dry:
        jobs.require_data(job)
    name, conditions = workload_name_for(job), jobs.counted_conditions(job, terms.on_slurm)
    profiles, load = on_record(name, conditions)
    basis = choose_basis(conditions, profiles)
    if terms.is_fresh:
        basis = Basis("partial-run", "--fresh asks for one", [])
    if not (basis.profiles or terms.is_dry):
        _require_consent(name, basis, terms)
        with Console(stderr=True).status("Partial run", refresh_per_second=2) as status:
            run = _queued if terms.on_slurm else _here
            basis.profiles.append(run(job, conditions, terms, status))
        load = on_record(name, conditions)[1]
    if not basis.profiles:
        return Answer(job, conditions, basis, None, f"A partial run is needed, since {basis.why}.")
    try:
        found = ESTIMATORS[terms.method](basis.profiles, conditions, load)
    except NoEstimateError as error:
        if not terms.is_dry:
            raise
        return Answer(job, conditions, basis, None, f"No answer: {error}.")
    reason = " ".join([f"{_OPENINGS[basis.kind]}, since {basis.why}.", *found.notes])
    return Answer(job, conditions, basis, found, reason)


def span(seconds: Distribution) -> str:
    likely, low, high = map(duration, summary(seconds).values())
    return f"about {likely}" + f" ({low} to {high})" * (low != high)


def _require_consent(name: str, basis: Basis, terms: EstimateOptions) -> None:
    where = "as a short Slurm job" if terms.on_slurm else "here"
    need = (
        f"{printable(name)} needs a partial run, since {basis.why}. That starts the real job "
        f"{where}, for three epochs or {duration(terms.budget_s)}, and it may overwrite its "
        "checkpoints"
    )
    if terms.has_consent:
        return
    if not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise TrainetaError(f"{need}; pass --yes to allow it")
    print(f"{need}. Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise TrainetaError(
            "nothing was run; estimate --dry-run shows what can be read from the job"
        )


def _here(job: JobSpec, conditions: Conditions, terms: EstimateOptions, status: Any) -> Profile:
    from traineta.estimate.partial_run import partial_run  # it needs a POSIX terminal

    def show(outside: Outside, age_s: float) -> None:
        done = outside.timeline.latest.done if outside.timeline.latest else 0
        text = f"Partial run: {done:,.1f} {outside.unit}s in {duration(age_s)}"
        if text != status.status:
            status.update(text)

    may_end_early = terms.method == "auto"
    return partial_run(job, workload_name_for(job), conditions, terms.budget_s, may_end_early, show)


def _queued(job: JobSpec, conditions: Conditions, terms: EstimateOptions, status: Any) -> Profile:
    from traineta.estimate.queued_run import queued_partial_run

    data = job.data_path.absolute() if job.data_path else None
    given = {"method": terms.method, "budget": terms.budget_s, "epochs": job.epochs, "data": data}
    flags = ["--fresh", "--yes", *(f"--{name}={it}" for name, it in given.items() if it)]
    known = on_record(workload_name_for(job), conditions)[0]
    said = queued_partial_run(
        job, flags, terms.budget_s, lambda it: status.update(f"Partial run: {it}")
    )
    if new := [it for it in on_record(workload_name_for(job), conditions)[0] if it not in known]:
        return new[0]
    raise TrainetaError(f"the partial run gave no profile: {said}")


def _job_in_words(job: JobSpec) -> str:
    request = job.request
    stated = {
        f"{job.epochs} epochs": job.epochs,
        f"data in {printable(job.data or '')}": job.data,
        f"{request.nodes} nodes": request.nodes > 1,
        f"GPUs a node: {request.gpus_per_node}": request.gpus_per_node,
        f"a limit of {duration(request.time_limit_s or 0)}": request.time_limit_s,
    }
    return ", ".join(
        [printable(workload_name_for(job)), *(text for text, it in stated.items() if it)]
    )
