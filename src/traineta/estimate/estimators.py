"""A job's run time, from the profiles of runs like it."""

from dataclasses import dataclass

import numpy as np

from traineta.distribution import Distribution, certain, points
from traineta.errors import TrainetaError
from traineta.estimate.basis import data_ratio
from traineta.estimate.early_stop import likely_end
from traineta.estimate.scaling import scaled_timing
from traineta.forecast import model
from traineta.forecast.bottleneck import BoundBy, Waits
from traineta.forecast.state.profile import Conditions, Profile
from traineta.forecast.timing import io_etem
from traineta.forecast.timing.contention import Load
from traineta.session.workload.machine import cache_bytes

# How far another day's load moves the 10th and the 90th percentile, in logs. It is a judgement.
ANOTHER_DAY_WIDTH = (0.25, 0.35)
MOST_DAYS = 8
DECILE_IN_DEVIATIONS = 1.28


class NoEstimateError(TrainetaError):
    """The profiles on record cannot answer for this job."""


@dataclass(frozen=True)
class Estimate:
    """A job's run time, with and without an early stop, and what holds it back."""

    seconds: Distribution
    seconds_to_cap: Distribution
    interference_factor: float | None = None
    bound_by: BoundBy | None = None
    storage_wait_s: float | None = None  # the most that faster storage would save
    notes: tuple[str, ...] = ()
    loader_wait_s: float | None = None  # the most that a faster loader would save, if it was timed


def by_default(
    profiles: list[Profile], conditions: Conditions, load: Load, is_fresh: bool = False
) -> Estimate:
    """The estimate from the closest profile, scaled to these conditions, with its range.

    A profile that `is_fresh` has only just been measured, under today's load.
    """
    profile = profiles[0]
    cap = _cap(profile, conditions)
    timing = scaled_timing(profile, conditions, load, cache_bytes())
    widths = timing.range_widths
    if not is_fresh:
        widths = [*widths, _width_of_another_day(profiles)]
    factors = model.shipped().range_model.factors(np.array(profile.pace_features), widths)
    lead_s = timing.lead_s + timing.loading_s
    unit_s = timing.unit_s * profile.parts

    def seconds_until(end: Distribution) -> Distribution:
        outcomes = (lead_s + points(end) * unit_s) * factors
        return Distribution(outcomes, lead_s + end.estimate * unit_s)

    end = likely_end(profiles, cap)
    stalls_s = profile.parts * end.estimate * min(timing.stalled_s, timing.unit_s)
    cold_start_s = timing.loading_s if profile.cold_bandwidth else 0.0
    waits = Waits(profile.loader_share, timing.stalled_s / timing.unit_s if timing.unit_s else 0.0)
    loader_wait_s = None if waits.loader is None else waits.loader * end.estimate * unit_s
    return Estimate(
        seconds=seconds_until(end),
        seconds_to_cap=seconds_until(certain(cap / profile.share_of_cap)),
        interference_factor=timing.interference_factor,
        bound_by=waits.bound_by,
        loader_wait_s=loader_wait_s,
        storage_wait_s=stalls_s + cold_start_s,
        notes=(*timing.notes, *_caveats(profile, conditions)),
    )


def _width_of_another_day(profiles: list[Profile]) -> tuple[float, float]:
    """How far another day's load may move the closest profile's pace, down and up, in logs.

    Each further run in the same conditions shows how far it did, and weighs as much as the guess.
    """
    closest, *others = profiles
    if not closest.steady.seconds:
        return ANOTHER_DAY_WIDTH
    paces = [
        other.steady.seconds
        for other in others[:MOST_DAYS]
        if other.conditions == closest.conditions
        and (other.source, other.unit) == (closest.source, closest.unit)
        and other.steady.seconds
    ]
    moves = np.log(np.array(paces) / closest.steady.seconds) * DECILE_IN_DEVIATIONS
    variances = (np.square(ANOTHER_DAY_WIDTH) + moves @ moves) / (1 + len(moves))
    below, above = np.sqrt(variances)
    return float(below), float(above)


def _caveats(profile: Profile, conditions: Conditions) -> list[str]:
    """Notes on what the profile's run did not show."""
    notes = []
    if conditions.data_bytes and not (profile.steady.bytes or profile.loading_s):
        notes.append("No reads were seen, so storage is left out; they are counted on Linux alone.")
    if profile.parts > 1:
        notes.append(
            f"It was timed within the first of {profile.parts:,.0f} parts, which all count."
        )
    if profile.source == "bar":
        notes.append("One progress bar was all it showed; --epochs says if that was one of many.")
    if profile.source and profile.unit == "epoch" and not profile.is_whole and profile.done < 2:
        notes.append("It was timed for under two epochs; a longer --budget narrows the range.")
    return notes


def by_io_etem(
    profiles: list[Profile], conditions: Conditions, load: Load, is_fresh: bool = False
) -> Estimate:
    """The estimate by I/O-ETEM's Algorithm 1, as printed: one number, the time to the cap."""
    profile = profiles[0]
    epochs = _cap(profile, conditions)
    if not (conditions.data_bytes and profile.io_bandwidth and profile.unit == "epoch"):
        raise NoEstimateError("io-etem needs a job that reads a dataset in epochs; pass --data")
    bandwidths = [profile.io_bandwidth] * conditions.nodes
    factor = load.interference_factor(sum(bandwidths)) if load.other_runs else None
    is_slowed = False
    if factor and factor < 1:
        is_slowed = True
        bandwidths = [factor * sum(bandwidths)]
    seconds = io_etem.execution_time(conditions.data_bytes, epochs * profile.parts, bandwidths)
    # A whole run of the very same job needs no model.
    is_same = data_ratio(conditions, profile) == 1 and conditions.nodes == profile.conditions.nodes
    if profile.is_whole and is_same and epochs == profile.cap and not is_slowed:
        seconds = profile.lead_s + profile.done * profile.steady.seconds
    return Estimate(certain(seconds), certain(seconds), factor)


def _cap(profile: Profile, conditions: Conditions) -> float:
    """The most epochs or steps that the job will run."""
    counts_epochs = profile.unit == "epoch" and (profile.source or profile.cap)
    cap = profile.cap
    if counts_epochs and conditions.epochs:
        cap = conditions.epochs
    # The cap of a job that counts steps follows from its epochs.
    if cap and profile.unit != "epoch" and conditions.epochs and profile.conditions.epochs:
        cap *= conditions.epochs / profile.conditions.epochs
    if cap is None and profile.source and not profile.is_whole:
        raise NoEstimateError(
            f"an epoch takes {profile.steady.seconds:.3g} s, but the job does not say how many it "
            "has; pass --epochs, and no new run is needed"
        )
    return cap or profile.done


ESTIMATORS = {"auto": by_default, "io-etem": by_io_etem}
