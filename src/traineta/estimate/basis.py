"""What an estimate rests on, in I/O-ETEM's order: history, else scaling, else a partial run."""

import math
from dataclasses import dataclass, replace
from typing import Literal

from traineta.cluster.job_spec import JobSpec
from traineta.forecast.state.profile import Conditions, Profile
from traineta.forecast.timing.contention import Load
from traineta.history import database, index, ledger
from traineta.session.workload.inputs import InputsNow

BasisKind = Literal["history", "scaling", "partial-run"]

MOST_PROFILES = 200
SAME_SIZE = 0.005  # a dataset gains a cache file now and then


@dataclass(frozen=True)
class Basis:
    """The kind of an estimate, the reason for that, and the profiles that it rests on."""

    kind: BasisKind
    why: str
    profiles: list[Profile]  # the closest first; none before the partial run


def on_record(conditions: Conditions) -> tuple[list[Profile], Load]:
    """The workload's profiles, the latest first, and the load on its storage now."""
    with database.connect() as connection:
        index.catch_up_on_all(connection)  # a Tracker may have given the workload any name
        profiles = index.profiles(connection, conditions.workload, MOST_PROFILES)
        load = ledger.load_on(connection, conditions.storage) if conditions.storage else Load()
    return profiles, load


def as_it_reads_now(
    job: JobSpec, conditions: Conditions, profiles: list[Profile]
) -> tuple[Conditions, list[Profile]]:
    """The profiles whose inputs are unchanged, and the conditions with any epochs that are not.

    A profile that names no inputs holds until another shows that the job has some which changed.
    """
    now = InputsNow(job)
    epochs = conditions.epochs
    current = []
    has_changed = False
    for profile in profiles:
        earlier = profile.inputs
        if earlier is None:
            current.append(profile)
            continue
        inputs = now.of(earlier)
        has_changed |= inputs != earlier
        counts_epochs = profile.source and profile.unit == "epoch"
        ran_those_epochs = counts_epochs and profile.cap == earlier.epochs
        if inputs == earlier:
            current.append(profile)
        elif inputs.digest == earlier.digest and ran_those_epochs and inputs.epochs:
            current.append(profile)
            epochs = epochs or inputs.epochs
    current = [profile for profile in current if profile.inputs or not has_changed]
    return replace(conditions, epochs=epochs), _without_idle_runs(current)


def _without_idle_runs(profiles: list[Profile]) -> list[Profile]:
    """Leaves out a run that showed no progress, and was over before the others' first epoch."""
    firsts_s = [profile.lead_s + profile.steady.seconds for profile in profiles if profile.source]
    least_s = min(firsts_s, default=0.0)
    return [
        profile
        for profile in profiles
        if profile.source or profile.done * profile.steady.seconds >= least_s
    ]


def choose_basis(conditions: Conditions, profiles: list[Profile]) -> Basis:
    """The best basis that these profiles give for a job in these conditions."""
    if not profiles:
        return Basis("partial-run", "this command, with this code, is not on record", [])
    alike = [profile for profile in profiles if not _novelties(conditions, profile)]
    if not alike:
        novelties = min((_novelties(conditions, profile) for profile in profiles), key=len)
        return Basis(
            "partial-run", f"the workload is on record with other {_listed(novelties)}", []
        )
    alike.sort(key=lambda profile: _distance(conditions, profile))
    run = "run" if alike[0].is_whole else "partial run"
    changes = _changes(conditions, alike[0])
    if changes:
        return Basis("scaling", f"an earlier {run} differs only in {_listed(changes)}", alike)
    return Basis("history", f"an earlier {run} had the same workload and conditions", alike)


def data_ratio(conditions: Conditions, profile: Profile) -> float:
    """How many times larger the data is now than it was for the profile."""
    if not (conditions.data_bytes and profile.conditions.data_bytes):
        return 1.0
    ratio = conditions.data_bytes / profile.conditions.data_bytes
    return ratio if abs(ratio - 1) > SAME_SIZE else 1.0


def back_end(storage: str | None) -> str | None:
    """A storage's name without its host, since nodes of one kind have local disks of one kind."""
    if storage is None:
        return None
    return storage.partition(" on ")[0]


def _novelties(conditions: Conditions, profile: Profile) -> list[str]:
    """The conditions that differ from the profile's and cannot be scaled for, in words."""
    earlier = profile.conditions
    novelties = []
    if conditions.hardware != earlier.hardware:
        novelties.append("hardware")
    if conditions.data_kind != earlier.data_kind:
        novelties.append("kind of data")
    if back_end(conditions.storage) != back_end(earlier.storage):
        novelties.append("storage")
    if earlier.has_rival is not None and earlier.has_rival != bool(conditions.has_rival):
        novelties.append("load on its GPU")
    return novelties


def _changes(conditions: Conditions, profile: Profile) -> list[str]:
    """The conditions that differ from the profile's and can be scaled for, in words."""
    changes = []
    ratio = data_ratio(conditions, profile)
    if ratio != 1:
        changes.append(f"its data (now {ratio:.3g} times the size)")
    if _has_other_epochs(conditions, profile):
        changes.append("its epochs")
    if conditions.nodes != profile.conditions.nodes:
        changes.append("its nodes")
    return changes


def _has_other_epochs(conditions: Conditions, profile: Profile) -> bool:
    """Whether the job states epochs that are not those of the profile's run."""
    if conditions.epochs is None:
        return False
    stated = profile.conditions.epochs
    if profile.unit != "epoch":
        return bool(stated) and conditions.epochs != stated
    # A whole run has shown its cap, which counts for more than what its command stated.
    if profile.is_whole and profile.cap:
        return conditions.epochs != profile.cap
    return conditions.epochs != (stated or profile.cap)


def _distance(conditions: Conditions, profile: Profile) -> tuple[float, ...]:
    """A key to sort by. A run that had the storage to itself tells more, as does a whole one."""
    nodes = abs(math.log(conditions.nodes / profile.conditions.nodes))
    data = abs(math.log(data_ratio(conditions, profile)))
    changes = len(_changes(conditions, profile))
    return nodes, data, changes, profile.load.other_runs > 0, not profile.is_whole


def _listed(parts: list[str]) -> str:
    """The parts as in "a, b and c"."""
    if len(parts) == 1:
        return parts[0]
    return f"{', '.join(parts[:-1])} and {parts[-1]}"
