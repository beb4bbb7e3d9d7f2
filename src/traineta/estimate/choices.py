"""Node counts and storages compared, against a deadline."""

from dataclasses import dataclass, replace

from traineta.core.profile import Conditions, Profile
from traineta.distribution import Distribution, chance_within, shifted
from traineta.estimate.basis import back_end, choose_basis
from traineta.estimate.estimators import by_default
from traineta.timing.contention import Load


@dataclass(frozen=True)
class Choice:
    nodes: int
    storage: str | None
    is_measured: bool = False  # on that many nodes and that storage, with this much data
    seconds: Distribution | None = None  # None on a storage of which nothing is known
    wait_s: float | None = None

    @property
    def until_finish(self) -> Distribution | None:
        return self.seconds and shifted(self.seconds, self.wait_s or 0)

    @property
    def node_hours(self) -> float | None:
        return self.nodes * self.seconds.estimate / 3600 if self.seconds else None

    def chance_within(self, seconds: float) -> float | None:
        return chance_within(self.until_finish, seconds) if self.until_finish else None


def evaluate_choice(conditions: Conditions, profiles: list[Profile], load: Load) -> Choice:
    """A storage that the job has not run on is scaled for, if its peak is known."""
    alike = choose_basis(conditions, profiles).profiles
    if not alike and load.peak:
        storages = dict.fromkeys(profile.conditions.storage for profile in profiles)
        rungs = (choose_basis(replace(conditions, storage=it), profiles) for it in storages)
        alike = [profile for basis in rungs for profile in basis.profiles]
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


def cheapest(choices: list[Choice], seconds: float, confidence: float) -> Choice | None:
    in_time = (it for it in choices if (it.chance_within(seconds) or 0) >= confidence)
    return min(in_time, key=lambda it: it.node_hours or 0, default=None)
