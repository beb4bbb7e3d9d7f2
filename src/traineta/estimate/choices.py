"""The node counts and storages that `traineta plan` compares against a deadline."""

import math
import time
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path
from typing import Any, Literal

from traineta.cluster import slurm, submission
from traineta.cluster.job_spec import JobSpec
from traineta.cluster.limits import allowed_limit
from traineta.distribution import Distribution, chance_within, summary
from traineta.estimate.array_time import array_seconds
from traineta.estimate.basis import back_end, choose_basis, on_record
from traineta.estimate.estimators import by_default
from traineta.estimate.job_estimate import JobEstimate
from traineta.forecast.forecast import later
from traineta.forecast.limit import CONFIDENCE, time_to_ask
from traineta.forecast.state.profile import Conditions, Profile
from traineta.forecast.timing.contention import Load
from traineta.session.workload.machine import storage_name


@dataclass(frozen=True)
class Choice:
    """One way to run a job: on so many nodes, with its data on one storage."""

    nodes: int
    storage: str | None
    is_measured: bool = False  # on that many nodes and that storage, with this much data
    seconds: Distribution | None = None  # None on a storage of which nothing is known
    wait_s: float | None = None  # in Slurm's queue
    longest_s: float = math.inf  # that Slurm would let it run
    at_once: float = 1  # tasks of an array, on average

    @property
    def basis(self) -> Literal["measured", "scaled"] | None:
        if self.seconds is None:
            return None
        return "measured" if self.is_measured else "scaled"

    @property
    def until_finish(self) -> Distribution | None:
        return self.seconds and self.seconds + (self.wait_s or 0)

    @property
    def node_hours(self) -> float | None:
        return self.nodes * self.at_once * self.seconds.estimate / 3600 if self.seconds else None

    def chance_within(self, seconds: float) -> float | None:
        """The chance that it has finished by then, and was not killed by Slurm before."""
        if self.seconds is None:
            return None
        return chance_within(self.seconds, min(seconds - (self.wait_s or 0), self.longest_s))


@dataclass(frozen=True)
class Comparison:
    """All the choices for a job, the deadline, and notes on those that were left out."""

    choices: list[Choice]
    now: datetime
    deadline: datetime
    notes: list[str]

    @property
    def left_s(self) -> float:
        return (self.deadline - self.now).total_seconds()

    def cheapest(self, confidence: float) -> Choice | None:
        """The choice of the fewest node-hours that meets the deadline with that chance."""
        in_time = (it for it in self.choices if (it.chance_within(self.left_s) or 0) >= confidence)
        return min(in_time, key=lambda it: it.node_hours or 0, default=None)

    def to_dict(self, confidence: float) -> dict[str, Any]:
        best = self.cheapest(confidence)
        return {
            "deadline": self.deadline.isoformat(timespec="seconds"),
            "choices": [self._choice_to_dict(choice) for choice in self.choices],
            "cheapest": best and self._choice_to_dict(best),
            "notes": self.notes,
        }

    def _choice_to_dict(self, choice: Choice) -> dict[str, Any]:
        until = choice.until_finish
        return {
            "nodes": choice.nodes,
            "storage": choice.storage,
            "basis": choice.basis,
            "seconds": choice.seconds and summary(choice.seconds),
            "wait_s": choice.wait_s,
            "finish": until and later(self.now, until.estimate).isoformat(timespec="seconds"),
            "node_hours": choice.node_hours,
            "chance": choice.chance_within(self.left_s),
        }


def compare_choices(
    found: JobEstimate, on_slurm: bool, counts: set[int], paths: list[Path], deadline: datetime
) -> Comparison:
    """Each node count on the job's own storage, those that it has run on, and those of `paths`."""
    own, choices, notes = found.conditions, [], []
    if found.job.request.is_heterogeneous and counts - {own.nodes}:
        counts, notes = set(), ["The nodes of a heterogeneous job are taken as they are."]
    recorded = [it.conditions.storage for it in on_record(own)[0] if own.storage]
    storages = [own.storage, *map(storage_name, paths), *filter(None, recorded)]
    for storage in {back_end(it): it for it in reversed(storages)}.values():
        profiles, load = on_record(replace(own, storage=storage))
        for nodes in sorted({*counts, own.nodes}):
            choice = evaluate_choice(replace(own, storage=storage, nodes=nodes), profiles, load)
            try:
                choice = _with_queue_wait(choice, found.job) if on_slurm else choice
                choices.append(_as_array(choice, found.job))
            except slurm.SlurmError as error:
                notes.append(f"On {nodes} nodes, {error}.")
            if choice.seconds is None:
                notes.append(f"The peak of {storage} is not known: run traineta storage --measure.")
    choices.sort(key=lambda it: (it.storage != own.storage, it.storage or "", it.nodes))
    return Comparison(choices, datetime.now().astimezone(), deadline, list(dict.fromkeys(notes)))


def evaluate_choice(conditions: Conditions, profiles: list[Profile], load: Load) -> Choice:
    """The job's time in these conditions. A new storage is scaled for, if its peak is known."""
    alike = choose_basis(conditions, profiles).profiles
    if not alike and load.peak:
        storages = dict.fromkeys(profile.conditions.storage for profile in profiles)
        bases = (choose_basis(replace(conditions, storage=it), profiles) for it in storages)
        alike = [profile for basis in bases for profile in basis.profiles]
    if not alike:
        return Choice(conditions.nodes, conditions.storage)
    then = alike[0].conditions
    is_measured = choose_basis(replace(conditions, epochs=None), alike[:1]).kind == "history"
    return Choice(
        nodes=conditions.nodes,
        storage=conditions.storage,
        is_measured=is_measured and back_end(then.storage) == back_end(conditions.storage),
        seconds=by_default(alike, conditions, load).seconds,
    )


def _as_array(choice: Choice, job: JobSpec) -> Choice:
    """The choice for all the job's tasks."""
    if job.array is None or choice.seconds is None:
        return choice
    seconds = array_seconds(job, choice.seconds)
    waves = seconds.estimate / choice.seconds.estimate
    at_once, longest_s = job.array.tasks / waves, choice.longest_s * waves
    return replace(choice, seconds=seconds, at_once=at_once, longest_s=longest_s)


def _with_queue_wait(choice: Choice, job: JobSpec) -> Choice:
    """The choice with its wait in Slurm's queue. Raises if Slurm would not let it run."""
    if choice.seconds is None:
        return choice
    request = replace(job.request, nodes=choice.nodes)
    wanted_s = time_to_ask(choice.seconds.quantile(CONFIDENCE), request.signal_lead_s)
    limit = allowed_limit(request, job.batch_words, wanted_s)
    usable_s = limit.bound.seconds - request.signal_lead_s
    if choice.seconds.estimate > usable_s:
        raise slurm.SlurmError(f"it needs more time than {limit.bound.set_by} allows")
    options = [*limit.options, *submission.nodes_options(request)]
    start = submission.expected_placement([*options, *job.batch_words]).starts
    return replace(choice, wait_s=start and max(start - time.time(), 0), longest_s=usable_s)
