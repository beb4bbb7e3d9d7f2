"""A job's run time, from the profiles that its rung has."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from traineta.core.profile import Conditions, Profile
from traineta.distribution import Distribution, certain, points
from traineta.errors import TrainetaError
from traineta.estimate.basis import data_ratio
from traineta.estimate.ending import likely_end
from traineta.estimate.scaling import scaled_timing
from traineta.forecast import model
from traineta.timing import io_etem
from traineta.timing.contention import Load
from traineta.workload.machine import cache_bytes

STORAGE_BOUND = 0.15  # the share of an epoch spent stalled


class NoEstimateError(TrainetaError):
    """The profiles on record cannot answer for this job."""


@dataclass(frozen=True)
class Estimate:
    seconds: Distribution
    seconds_to_cap: Distribution
    interference_factor: float | None = None
    bound_by: Literal["storage", "compute"] | None = None
    storage_wait_s: float | None = None  # the most that faster storage would save
    notes: tuple[str, ...] = ()


def by_default(profiles: list[Profile], conditions: Conditions, load: Load) -> Estimate:
    profile, cap = profiles[0], _cap(profiles[0], conditions)
    timing = scaled_timing(profile, conditions, load, cache_bytes())
    factors = model.shipped().range_model.factors(
        np.array(profile.pace_features), timing.range_widths
    )
    lead_s = timing.lead_s + timing.loading_s

    def seconds_until(end: Distribution) -> Distribution:
        outcomes = (lead_s + points(end) * timing.unit_s) * factors
        return Distribution(outcomes, lead_s + end.estimate * timing.unit_s)

    end, notes = likely_end(profiles, cap), timing.notes
    if conditions.data_bytes and not (profile.steady.bytes or profile.loading_s):
        notes.append("No reads were seen, so storage is left out; they are counted on Linux alone.")
    if profile.source == "bar":
        notes.append("One progress bar was all it showed; --epochs says if that was one of many.")
    if (
        profile.source
        and not profile.is_whole
        and not profile.done >= 2
        and profile.unit == "epoch"
    ):
        notes.append("It was timed for under two epochs; a longer --budget narrows the range.")
    return Estimate(
        seconds=seconds_until(end),
        seconds_to_cap=seconds_until(certain(cap)),
        interference_factor=timing.interference_factor,
        bound_by="storage" if timing.stalled_s > STORAGE_BOUND * timing.unit_s else "compute",
        storage_wait_s=end.estimate * min(timing.stalled_s, timing.unit_s)
        + timing.loading_s * bool(profile.cold_bandwidth),
        notes=tuple(notes),
    )


def by_io_etem(profiles: list[Profile], conditions: Conditions, load: Load) -> Estimate:
    """The paper's answer is one number, the time to the cap."""
    profile, epochs = profiles[0], _cap(profiles[0], conditions)
    if not (conditions.data_bytes and profile.io_bandwidth and profile.unit == "epoch"):
        raise NoEstimateError("io-etem needs a job that reads a dataset in epochs; pass --data")
    nodes = [profile.io_bandwidth] * conditions.nodes
    factor = load.interference_factor(sum(nodes)) if load.rivals else None
    bandwidths = [factor * sum(nodes)] if factor and factor < 1 else nodes
    seconds = io_etem.execution_time(conditions.data_bytes, epochs, bandwidths)
    is_same = data_ratio(conditions, profile) == 1 and conditions.nodes == profile.conditions.nodes
    if profile.is_whole and is_same and epochs == profile.cap and bandwidths is nodes:
        seconds = profile.lead_s + profile.done * profile.steady.seconds
    return Estimate(certain(seconds), certain(seconds), factor)


def _cap(profile: Profile, conditions: Conditions) -> float:
    counts_epochs = profile.unit == "epoch" and (profile.source or profile.cap)
    cap = (conditions.epochs if counts_epochs else None) or profile.cap
    if cap is None and not profile.is_whole:
        raise NoEstimateError(
            f"an epoch takes {profile.steady.seconds:.3g} s, but the job does not say how many it "
            "has; pass --epochs, and no new run is needed"
        )
    return cap or profile.done


ESTIMATORS = {"auto": by_default, "io-etem": by_io_etem}
