"""`traineta estimate`"""

from __future__ import annotations

import json
import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer
from pytimeparse2 import parse
from rich.console import Console

from traineta.cli import jobs
from traineta.cli.options import AsJson
from traineta.cluster.directives import time_option
from traineta.cluster.job import Job
from traineta.distribution import Distribution, chance_within, summary
from traineta.run.outside import Outside
from traineta.run.profile import Conditions, Profile
from traineta.views.wording import chance, duration, printable

if TYPE_CHECKING:
    from traineta.planning.estimate import Estimate
    from traineta.planning.ladder import Rung

_OPENINGS = {"history": "From history", "scaling": "Scaled", "partial-run": "From a partial run"}


def estimate(
    words: jobs.Words,
    epochs: jobs.Epochs = None,
    data: jobs.Data = None,
    nodes: Annotated[int | None, typer.Option(min=1, help="In place of the script's.")] = None,
    method: jobs.MethodName = "auto",
    budget: Annotated[
        str, typer.Option(help="The longest that a partial run may take: 90 (seconds), 10m, 1h.")
    ] = "15m",
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Allow a partial run.")] = False,
    fresh: Annotated[bool, typer.Option("--fresh", help="Do not answer from history.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Run nothing.")] = False,
    as_json: AsJson = False,
) -> None:
    """How long a job will take, before it runs, and the --time to ask for."""
    from traineta.planning.estimate import ESTIMATORS, NoEstimateError
    from traineta.planning.ladder import Rung, on_record, rung_for
    from traineta.planning.workload import name_of

    job, budget_s = jobs.job_with(words, epochs, data, nodes), _seconds(budget)
    if not dry_run:
        jobs.require_data(job)
    name, conditions = name_of(job), jobs.counted_conditions(job)
    profiles, load = on_record(name, conditions)
    rung = (
        Rung("partial-run", "--fresh asks for one", []) if fresh else rung_for(conditions, profiles)
    )
    if not (rung.profiles or dry_run):
        _require_consent(name, rung, budget_s, yes)
        rung.profiles.append(_partial_run(job, name, conditions, budget_s, method))
        load = on_record(name, conditions)[1]
    found, reason = None, f"A partial run is needed, since {rung.why}."
    try:
        if rung.profiles:
            found = ESTIMATORS[method](rung.profiles, conditions, load)
            reason = " ".join([f"{_OPENINGS[rung.basis]}, since {rung.why}.", *found.notes])
    except NoEstimateError as error:
        if not dry_run:
            raise
        reason = f"No answer: {error}."
    facts = _facts(job, rung, found, reason)
    print(json.dumps(facts) if as_json else "\n".join(_lines(name, job, found, reason)))


def _seconds(budget: str) -> float:
    seconds = parse(budget)
    if not isinstance(seconds, int | float) or not seconds > 0:
        raise ValueError(f"--budget {budget} is no duration; write it like 90, 10m or 1h30m")
    return seconds


def _require_consent(name: str, rung: Rung, budget_s: float, yes: bool) -> None:
    need = (
        f"{printable(name)} needs a partial run, since {rung.why}. That starts the real job here, "
        f"for three epochs or {duration(budget_s)}, and it may overwrite its checkpoints"
    )
    if not yes and not (sys.stdin.isatty() and sys.stderr.isatty()):
        raise ValueError(f"{need}; pass --yes to allow it")
    if not yes:
        print(f"{need}. Go ahead? [y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise ValueError("nothing was run; --dry-run shows what can be read from the job")


def _partial_run(
    job: Job, name: str, conditions: Conditions, budget_s: float, method: jobs.Estimator
) -> Profile:
    from traineta.planning.partial import partial_run

    with Console(stderr=True).status("Partial run", refresh_per_second=2) as status:
        shown = ""

        def show(outside: Outside, age_s: float) -> None:
            nonlocal shown
            done = outside.trace.latest.done if outside.trace.latest else 0
            text = f"Partial run: {done:,.1f} {outside.unit}s in {duration(age_s)}"
            if text != shown:
                status.update(shown := text)

        return partial_run(job, name, conditions, budget_s, method == "auto", show)


def _facts(job: Job, rung: Rung, found: Estimate | None, reason: str) -> dict[str, Any]:
    return {
        "seconds": found and summary(found.seconds),
        "seconds_to_cap": found and summary(found.seconds_to_cap),
        "suggested_time_s": found and found.suggested_time_s,
        "basis": found and rung.basis,
        "reason": reason,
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


def _lines(name: str, job: Job, found: Estimate | None, reason: str) -> list[str]:
    limit_s, nodes = job.request.time_limit_s, job.request.nodes
    stated = {
        f"{job.epochs} epochs": job.epochs,
        f"data in {printable(job.data or '')}": job.data,
        f"{nodes} nodes": nodes > 1,
        f"GPUs a node: {job.request.gpus_per_node}": job.request.gpus_per_node,
        f"a limit of {duration(limit_s or 0)}": limit_s,
    }
    rows = {"job": ", ".join([printable(name), *(text for text, it in stated.items() if it)])}
    if found:
        rows["time"] = _span(found.seconds)
        if found.seconds != found.seconds_to_cap:
            rows["to the cap"] = f"{_span(found.seconds_to_cap)}, if it does not stop early"
        rows["ask for"] = f"--time={time_option(found.suggested_time_s)}"
        if limit_s:
            rows["ask for"] += (
                f" (fits its own limit: {chance(chance_within(found.seconds, limit_s))})"
            )
        if found.bound_by:
            saving = f"faster storage would save up to {duration(found.storage_wait_s or 0)}"
            rows["bound by"] = f"{found.bound_by}; {saving}"
    return [f"{label:12}{text}" for label, text in (rows | {"basis": reason}).items()]


def _span(seconds: Distribution) -> str:
    likely, low, high = map(duration, summary(seconds).values())
    return f"about {likely}" + f" ({low} to {high})" * (low != high)
