"""Gathers the choices of `traineta plan`, and shows them."""

import time
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any

from traineta.cli.answers import Answer, span
from traineta.cluster import slurm
from traineta.cluster.directives import time_option
from traineta.distribution import summary
from traineta.estimate.basis import back_end, on_record
from traineta.estimate.choices import Choice, cheapest, evaluate_choice
from traineta.forecast.forecast import later
from traineta.forecast.limit import CONFIDENCE, time_to_ask
from traineta.views.tables import print_rows
from traineta.views.wording import chance, clock_time, duration, printable
from traineta.workload.identity import workload_name_for
from traineta.workload.machine import storage_name


@dataclass(frozen=True)
class Comparison:
    choices: list[Choice]
    now: datetime
    deadline: datetime
    notes: list[str]

    @property
    def left_s(self) -> float:
        return (self.deadline - self.now).total_seconds()


def compared(
    answer: Answer,
    on_slurm: bool,
    counts: set[int],
    paths: list[Path],
    began: datetime,
    due_s: float,
) -> Comparison:
    """The storages are the job's own, those that it has run on, and those of `paths`."""
    name, own, choices, notes = workload_name_for(answer.job), answer.conditions, [], []
    recorded = [it.conditions.storage for it in on_record(name, own)[0] if own.storage]
    storages = [own.storage, *map(storage_name, paths), *filter(None, recorded)]
    for storage in {back_end(it): it for it in reversed(storages)}.values():
        profiles, load = on_record(name, replace(own, storage=storage))
        for nodes in sorted({*counts, own.nodes}):
            choice = evaluate_choice(replace(own, storage=storage, nodes=nodes), profiles, load)
            try:
                choices.append(_queued(choice, answer) if on_slurm else choice)
            except slurm.SlurmError as error:
                notes.append(f"On {nodes} nodes, {error}.")
            if choice.seconds is None:
                notes.append(f"The peak of {storage} is not known: run traineta storage --measure.")
    choices.sort(key=lambda it: (it.storage != own.storage, it.storage or "", it.nodes))
    now = datetime.now().astimezone()
    return Comparison(choices, now, later(began, due_s), list(dict.fromkeys(notes)))


def _queued(choice: Choice, answer: Answer) -> Choice:
    if choice.seconds is None:
        return choice
    limit = time_option(time_to_ask(choice.seconds.quantile(CONFIDENCE)))
    start = slurm.expected_start(
        [f"--nodes={choice.nodes}", f"--time={limit}", *answer.job.batch_words]
    )
    return replace(choice, wait_s=start and max(start - time.time(), 0))


def plan_json(comparison: Comparison, confidence: float) -> dict[str, Any]:
    def facts(choice: Choice) -> dict[str, Any]:
        until = choice.until_finish
        return {
            "nodes": choice.nodes,
            "storage": choice.storage,
            "basis": _basis(choice),
            "seconds": choice.seconds and summary(choice.seconds),
            "wait_s": choice.wait_s,
            "finish": until and later(comparison.now, until.estimate).isoformat(timespec="seconds"),
            "node_hours": choice.node_hours,
            "chance": choice.chance_within(comparison.left_s),
        }

    best = cheapest(comparison.choices, comparison.left_s, confidence)
    return {
        "deadline": comparison.deadline.isoformat(timespec="seconds"),
        "choices": [facts(choice) for choice in comparison.choices],
        "cheapest": best and facts(best),
        "notes": comparison.notes,
    }


def print_table(comparison: Comparison, confidence: float) -> None:
    now, left_s = comparison.now, comparison.left_s
    rows = [
        {
            "nodes": str(it.nodes),
            "storage": it.storage or "",
            "time": span(it.seconds).removeprefix("about ") if it.seconds else "not known",
            "queue": "" if it.wait_s is None else duration(it.wait_s),
            "ends": clock_time(later(now, end.estimate), now) if (end := it.until_finish) else "",
            "node-hours": f"{it.node_hours:.3g}" if it.seconds else "",
            "in time": chance(it.chance_within(left_s) or 0) if it.seconds else "",
            "basis": _basis(it) or "",
        }
        for it in comparison.choices
    ]
    print_rows(rows)
    goal = f"by {clock_time(comparison.deadline, now)} with a chance of {confidence:.0%} or more"
    verdict = f"None of these ends {goal}."
    if best := cheapest(comparison.choices, left_s, confidence):
        where = f", on {best.storage}" if best.storage else ""
        verdict = (
            f"The cheapest that ends {goal}: {best.nodes} node{'s' * (best.nodes > 1)}{where}."
        )
    print("", *map(printable, [verdict, *comparison.notes]), sep="\n")


def _basis(choice: Choice) -> str | None:
    return None if choice.seconds is None else "measured" if choice.is_measured else "scaled"
