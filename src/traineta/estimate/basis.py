"""What an estimate rests on, in I/O-ETEM's order: history, else scaling, else a partial run."""

import math
from dataclasses import dataclass
from typing import Literal

from traineta.forecast.state.profile import Conditions, Profile
from traineta.forecast.timing.contention import Load
from traineta.history import database, index, ledger

BasisKind = Literal["history", "scaling", "partial-run"]

MOST_PROFILES = 200
SAME_SIZE = 0.005  # a dataset gains a cache file now and then
_NEEDS_A_RUN = {"hardware": "hardware", "data_kind": "kind of data", "storage": "storage"}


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


def choose_basis(conditions: Conditions, profiles: list[Profile]) -> Basis:
    """The best basis that these profiles give for a job in these conditions."""
    if not profiles:
        return Basis("partial-run", "this command, with this code, is not on record", [])
    alike = [profile for profile in profiles if not _novelties(conditions, profile)]
    if not alike:
        novelties = min((_novelties(conditions, profile) for profile in profiles), key=len)
        return Basis("partial-run", f"the workload is on record with other {_and(novelties)}", [])
    alike.sort(key=lambda profile: _distance(conditions, profile))
    run = "run" if alike[0].is_whole else "partial run"
    if changes := _changes(conditions, alike[0]):
        return Basis("scaling", f"an earlier {run} differs only in {_and(changes)}", alike)
    return Basis("history", f"an earlier {run} had the same workload and conditions", alike)


def data_ratio(conditions: Conditions, profile: Profile) -> float:
    """How many times larger the data is now than it was for the profile."""
    now, then = conditions.data_bytes, profile.conditions.data_bytes
    return now / then if now and then and abs(now / then - 1) > SAME_SIZE else 1.0


def back_end(storage: str | None) -> str | None:
    """A storage's name without its host, since nodes of one kind have local disks of one kind."""
    return storage and storage.partition(" on ")[0]


def _novelties(conditions: Conditions, profile: Profile) -> list[str]:
    now, then = (
        vars(it) | {"storage": back_end(it.storage)} for it in (conditions, profile.conditions)
    )
    return [words for field, words in _NEEDS_A_RUN.items() if now[field] != then[field]]


def _changes(conditions: Conditions, profile: Profile) -> list[str]:
    then, ratio = profile.conditions, data_ratio(conditions, profile)
    epochs = (profile.cap if profile.is_whole else None) or then.epochs or profile.cap
    epochs = epochs if profile.unit == "epoch" else then.epochs
    other_epochs = conditions.epochs not in (None, epochs) and bool(
        epochs or profile.unit == "epoch"
    )
    changes = {
        f"its data (now {ratio:.3g} times the size)": ratio != 1,
        "its epochs": other_epochs,
        "its nodes": conditions.nodes != then.nodes,
    }
    return [words for words, has_changed in changes.items() if has_changed]


def _distance(conditions: Conditions, profile: Profile) -> tuple[float, ...]:
    """A key to sort by. A run that had the storage to itself tells more, as does a whole one."""
    nodes = abs(math.log(conditions.nodes / profile.conditions.nodes))
    data = abs(math.log(data_ratio(conditions, profile)))
    changes = len(_changes(conditions, profile))
    return nodes, data, changes, profile.load.other_runs > 0, not profile.is_whole


def _and(parts: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(parts[:-1]), parts[-1]]))
