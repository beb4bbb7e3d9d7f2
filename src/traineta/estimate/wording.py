"""A job's estimate, and a comparison of choices, in words."""

from traineta.cluster.directives import time_option
from traineta.cluster.job_spec import JobSpec
from traineta.distribution import Distribution, chance_within, summary
from traineta.estimate.array_time import array_seconds
from traineta.estimate.choices import Choice, Comparison
from traineta.estimate.job_estimate import JobEstimate
from traineta.forecast.forecast import later
from traineta.redaction import without_secrets
from traineta.session.workload.identity import workload_name_for
from traineta.views.wording import chance, clock_time, duration, printable


def describe_estimate(found: JobEstimate, **more: str) -> str:
    """The labelled lines that `estimate` prints. `more` adds lines at the end."""
    rows = {"job": _describe_job(found.job)}
    if (estimate := found.estimate) and found.limit:
        rows["time"] = f"about {_with_range(array_seconds(found.job, estimate.seconds))}"
        if found.job.array:
            rows["each task"] = f"about {_with_range(estimate.seconds)}"
        if estimate.seconds != estimate.seconds_to_cap:
            to_cap = _with_range(array_seconds(found.job, estimate.seconds_to_cap))
            rows["to the cap"] = f"about {to_cap}, if it does not stop early"
        rows["ask for"] = f"--time={time_option(found.limit.seconds)}"
        if limit_s := found.job.request.time_limit_s:
            fits = chance(
                chance_within(estimate.seconds, limit_s - found.job.request.signal_lead_s)
            )
            rows["ask for"] += f" (fits its own limit: {fits})"
        if estimate.bound_by:
            saved = duration(estimate.storage_wait_s or 0)
            saving = f"up to {saved}" if saved != "0 s" else "nothing"
            rows["bound by"] = f"{estimate.bound_by}; faster storage would save {saving}"
    rows |= {"basis": found.reason} | more
    return "\n".join(f"{label:12}{text}" for label, text in rows.items())


def choice_row(choice: Choice, comparison: Comparison) -> dict[str, str]:
    """One row of the table that `plan` prints, by column."""
    now, seconds, end = comparison.now, choice.seconds, choice.until_finish
    return {
        "nodes": str(choice.nodes),
        "storage": choice.storage or "",
        "time": _with_range(seconds) if seconds else "not known",
        "queue": "" if choice.wait_s is None else duration(choice.wait_s),
        "ends": clock_time(later(now, end.estimate), now) if end else "",
        "node-hours": f"{choice.node_hours:.3g}" if seconds else "",
        "in time": chance(choice.chance_within(comparison.left_s) or 0) if seconds else "",
        "basis": choice.basis or "",
    }


def describe_cheapest(comparison: Comparison, confidence: float) -> str:
    """The sentence under that table."""
    deadline = clock_time(comparison.deadline, comparison.now)
    goal = f"by {deadline} with a chance of {confidence:.0%} or more"
    if not (best := comparison.cheapest(confidence)):
        return f"None of these ends {goal}."
    nodes = "1 node" if best.nodes == 1 else f"{best.nodes} nodes"
    where = f", on {best.storage}" if best.storage else ""
    return f"The cheapest that ends {goal}: {nodes}{where}."


def _with_range(seconds: Distribution) -> str:
    likely, low, high = map(duration, summary(seconds).values())
    return likely if low == high else f"{likely} ({low} to {high})"


def _describe_job(job: JobSpec) -> str:
    request, parts = job.request, [workload_name_for(job)]
    if array := job.array:
        at_once = f"{array.throttle:,} at once" if array.throttle else "all at once"
        parts.append(f"{array.tasks:,} tasks, {at_once}")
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
