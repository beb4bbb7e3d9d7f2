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
from traineta.distribution import Distribution, summary
from traineta.estimate.array_time import array_seconds
from traineta.estimate.basis import as_it_reads_now, back_end, choose_basis, on_record
from traineta.estimate.estimators import by_default
from traineta.estimate.job_estimate import JobEstimate
from traineta.forecast.forecast import later
from traineta.forecast.limit import CONFIDENCE, chance_to_fit, time_to_ask
from traineta.forecast.state.profile import Conditions, Profile, uncounted_in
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
    uncounted: str | None = None  # what follows and is not in its time

    @property
    def basis(self) -> Literal["measured", "scaled"] | None:
        """What its time rests on, if it has one."""
        if self.seconds is None:
            return None
        return "measured" if self.is_measured else "scaled"

    @property
    def until_finish(self) -> Distribution | None:
        """The seconds from now to its end, with the wait in the queue."""
        if self.seconds is None:
            return None
        return self.seconds + (self.wait_s or 0)

    @property
    def node_hours(self) -> float | None:
        """Its likely cost, for all its tasks."""
        if self.seconds is None:
            return None
        return self.nodes * self.at_once * self.seconds.estimate / 3600

    def chance_within(self, seconds: float) -> float | None:
        """The chance that it has finished by then, and was not killed by Slurm before."""
        if self.seconds is None:
            return None
        after_queue_s = seconds - (self.wait_s or 0)
        return chance_to_fit(self.seconds, min(after_queue_s, self.longest_s), self.uncounted)


@dataclass(frozen=True)
class Comparison:
    """All the choices for a job, the deadline, and notes on those that were left out."""

    choices: list[Choice]
    now: datetime
    deadline: datetime
    notes: list[str]

    @property
    def left_s(self) -> float:
        """The seconds until the deadline."""
        return (self.deadline - self.now).total_seconds()

    def cheapest(self, confidence: float) -> Choice | None:
        """The choice of the fewest node-hours that meets the deadline with that chance."""
        in_time = []
        for choice in self.choices:
            chance = choice.chance_within(self.left_s) or 0
            if chance >= confidence:
                in_time.append(choice)
        return min(in_time, key=lambda choice: choice.node_hours or 0, default=None)

    def to_dict(self, confidence: float) -> dict[str, Any]:
        """What `plan --json` prints."""
        best = self.cheapest(confidence)
        return {
            "deadline": self.deadline.isoformat(timespec="seconds"),
            "choices": [self._choice_to_dict(choice) for choice in self.choices],
            "cheapest": self._choice_to_dict(best) if best else None,
            "notes": self.notes,
        }

    def _choice_to_dict(self, choice: Choice) -> dict[str, Any]:
        finish = None
        if choice.until_finish:
            finish = later(self.now, choice.until_finish.estimate).isoformat(timespec="seconds")
        return {
            "nodes": choice.nodes,
            "storage": choice.storage,
            "basis": choice.basis,
            "seconds": summary(choice.seconds) if choice.seconds else None,
            "wait_s": choice.wait_s,
            "finish": finish,
            "node_hours": choice.node_hours,
            "chance": choice.chance_within(self.left_s),
        }


def compare_choices(
    job_estimate: JobEstimate,
    on_slurm: bool,
    counts: set[int],
    paths: list[Path],
    deadline: datetime,
) -> Comparison:
    """Compares each node count on the job's storage, those it has run on, and those of `paths`."""
    job = job_estimate.job
    conditions = job_estimate.conditions
    choices = []
    notes = []
    if job.request.is_heterogeneous and counts - {conditions.nodes}:
        counts = set()
        notes.append("The nodes of a heterogeneous job are taken as they are.")
    for storage in _storages_to_compare(conditions, paths):
        on_storage = replace(conditions, storage=storage)
        profiles, load = on_record(on_storage)
        on_storage, profiles = as_it_reads_now(job, on_storage, profiles)
        for nodes in sorted({*counts, conditions.nodes}):
            choice = evaluate_choice(replace(on_storage, nodes=nodes), profiles, load)
            try:
                if on_slurm:
                    choice = _with_queue_wait(choice, job)
                choices.append(_as_array(choice, job))
            except slurm.SlurmError as error:
                notes.append(f"On {nodes} nodes, {error}.")
            if choice.seconds is None:
                notes.append(f"The peak of {storage} is not known: run traineta storage --measure.")

    def jobs_storage_first(choice: Choice) -> tuple[bool, str, int]:
        return choice.storage != conditions.storage, choice.storage or "", choice.nodes

    choices.sort(key=jobs_storage_first)
    return Comparison(choices, datetime.now().astimezone(), deadline, list(dict.fromkeys(notes)))


def _storages_to_compare(conditions: Conditions, paths: list[Path]) -> list[str | None]:
    """One storage for each back end. The job's comes before a path's, and that before a run's."""
    profiles, _ = on_record(conditions)
    storages = [conditions.storage, *map(storage_name, paths)]
    if conditions.storage:
        storages += filter(None, (profile.conditions.storage for profile in profiles))
    by_back_end = {back_end(storage): storage for storage in reversed(storages)}
    return list(by_back_end.values())


def evaluate_choice(conditions: Conditions, profiles: list[Profile], load: Load) -> Choice:
    """The job's time in these conditions. A new storage is scaled for, if its peak is known."""
    alike = choose_basis(conditions, profiles).profiles
    if not alike and load.peak:
        storages = dict.fromkeys(profile.conditions.storage for profile in profiles)
        for storage in storages:
            alike += choose_basis(replace(conditions, storage=storage), profiles).profiles
    if not alike:
        return Choice(conditions.nodes, conditions.storage)
    closest = alike[0]
    is_on_record = choose_basis(replace(conditions, epochs=None), [closest]).kind == "history"
    is_same_storage = back_end(closest.conditions.storage) == back_end(conditions.storage)
    return Choice(
        nodes=conditions.nodes,
        storage=conditions.storage,
        is_measured=is_on_record and is_same_storage,
        seconds=by_default(alike, conditions, load).seconds,
        uncounted=uncounted_in(alike),
    )


def _as_array(choice: Choice, job: JobSpec) -> Choice:
    """The choice for all the job's tasks."""
    if job.array is None or choice.seconds is None:
        return choice
    seconds = array_seconds(job, choice.seconds)
    waves = seconds.estimate / choice.seconds.estimate
    at_once = job.array.tasks / waves
    longest_s = choice.longest_s * waves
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
    starts_at = submission.expected_placement([*options, *job.batch_words]).starts
    wait_s = None if starts_at is None else max(starts_at - time.time(), 0)
    return replace(choice, wait_s=wait_s, longest_s=usable_s)
