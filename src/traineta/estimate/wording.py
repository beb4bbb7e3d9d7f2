"""A job's estimate, and a comparison of choices, in words."""

from traineta.cluster.directives import time_option
from traineta.cluster.job_spec import JobSpec
from traineta.cluster.limits import TimeLimit
from traineta.distribution import Distribution, chance_within, summary
from traineta.estimate.array_time import array_seconds
from traineta.estimate.choices import Choice, Comparison
from traineta.estimate.estimators import Estimate
from traineta.estimate.job_estimate import JobEstimate
from traineta.forecast.forecast import later
from traineta.redaction import without_secrets
from traineta.session.workload.identity import workload_name_for
from traineta.views.wording import chance, clock_time, duration, not_counted, printable


def describe_estimate(job_estimate: JobEstimate, **more: str) -> str:
    """The labelled lines that `estimate` prints. `more` adds lines at the end."""
    job = job_estimate.job
    estimate = job_estimate.estimate
    rows = {"job": _describe_job(job)}
    if estimate and job_estimate.uncounted:
        least = duration(array_seconds(job, estimate.seconds).estimate)
        rows["time"] = f"at least {least}, with {not_counted(job_estimate.uncounted)}"
        rows["ask for"] = "the script's own --time, since the whole is not known"
    elif estimate and job_estimate.limit:
        rows |= _time_rows(job, estimate)
        rows["ask for"] = _describe_limit(job, estimate, job_estimate.limit)
        if estimate.bound_by:
            rows["bound by"] = _describe_bottleneck(estimate)
    rows["basis"] = job_estimate.reason
    rows |= more
    return "\n".join(f"{label:12}{text}" for label, text in rows.items())


def _time_rows(job: JobSpec, estimate: Estimate) -> dict[str, str]:
    rows = {"time": f"about {_with_range(array_seconds(job, estimate.seconds))}"}
    if job.array:
        rows["each task"] = f"about {_with_range(estimate.seconds)}"
    if estimate.seconds != estimate.seconds_to_cap:
        to_cap = _with_range(array_seconds(job, estimate.seconds_to_cap))
        rows["to the cap"] = f"about {to_cap}, if it does not stop early"
    return rows


def _describe_limit(job: JobSpec, estimate: Estimate, limit: TimeLimit) -> str:
    """The limit to ask for, and the chance of fitting the one that the job asks for now."""
    option = f"--time={time_option(limit.seconds)}"
    if not job.request.time_limit_s:
        return option
    usable_s = job.request.time_limit_s - job.request.signal_lead_s
    fits = chance(chance_within(estimate.seconds, usable_s))
    return f"{option} (fits its own limit: {fits})"


def _describe_bottleneck(estimate: Estimate) -> str:
    of_storage = _saving(estimate.storage_wait_s or 0)
    if estimate.loader_wait_s is None or estimate.bound_by == "storage":
        return f"{estimate.bound_by}; faster storage would save {of_storage}"
    of_loader = _saving(estimate.loader_wait_s)
    return (
        f"{estimate.bound_by}; a faster loader would save {of_loader}, "
        f"and faster storage {of_storage}"
    )


def _saving(seconds: float) -> str:
    saved = duration(seconds)
    return "nothing" if saved == "0 s" else f"up to {saved}"


def choice_row(choice: Choice, comparison: Comparison) -> dict[str, str]:
    """One row of the table that `plan` prints, by column."""
    now = comparison.now
    seconds = choice.seconds
    end = choice.until_finish
    fit_chance = choice.chance_within(comparison.left_s)
    row = {
        "nodes": str(choice.nodes),
        "storage": choice.storage or "",
        "time": _with_range(seconds) if seconds else "not known",
        "queue": "" if choice.wait_s is None else duration(choice.wait_s),
        "ends": clock_time(later(now, end.estimate), now) if end else "",
        "node-hours": f"{choice.node_hours:.3g}" if seconds else "",
        "in time": "" if fit_chance is None else chance(fit_chance),
        "basis": choice.basis or "",
    }
    if seconds and choice.uncounted:
        row["time"] = f"at least {duration(seconds.estimate)}"
        row["ends"] = f"after {row['ends']}"
    return row


def describe_cheapest(comparison: Comparison, confidence: float) -> str:
    """The sentence under `plan`'s table, which names the cheapest choice that is in time."""
    deadline = clock_time(comparison.deadline, comparison.now)
    goal = f"by {deadline} with a chance of {confidence:.0%} or more"
    best = comparison.cheapest(confidence)
    uncounted = next((choice.uncounted for choice in comparison.choices if choice.uncounted), None)
    if best is None and uncounted:
        return f"None is known to end by {deadline}, with {not_counted(uncounted)}."
    if best is None:
        return f"None of these ends {goal}."
    nodes = "1 node" if best.nodes == 1 else f"{best.nodes} nodes"
    where = f", on {best.storage}" if best.storage else ""
    return f"The cheapest that ends {goal}: {nodes}{where}."


def _with_range(seconds: Distribution) -> str:
    likely, low, high = map(duration, summary(seconds).values())
    return likely if low == high else f"{likely} ({low} to {high})"


def _describe_job(job: JobSpec) -> str:
    request = job.request
    array = job.array
    parts = [workload_name_for(job)]
    if array:
        at_once = f"{array.throttle:,} at once" if array.throttle else "all at once"
        parts.append(f"{array.tasks:,} tasks, {at_once}")
    if job.trainings > 1:
        parts.append(f"{job.trainings:,} trainings")
    if job.epochs:
        parts.append(f"{job.epochs} epochs")
    if job.data:
        parts.append(f"data in {without_secrets(job.data)}")
    if request.nodes > 1:
        parts.append(f"{request.nodes} nodes")
    if request.gpus_per_node:
        parts.append(f"GPUs a node: {request.gpus_per_node}")
    if request.time_limit_s:
        parts.append(f"a limit of {duration(request.time_limit_s)}")
    return printable(", ".join(parts))
