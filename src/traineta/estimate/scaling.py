"""Carries a profile over to other conditions: data, nodes, cache and contention."""

import math
from dataclasses import dataclass, field

from traineta.estimate.basis import back_end, data_ratio
from traineta.forecast.state.profile import Conditions, Profile
from traineta.forecast.timing.contention import SATURATED, Load
from traineta.forecast.timing.shifts import LEAST_BYTES
from traineta.forecast.timing.timeline import exit_after

# How far a doubling moves the 10th and the 90th percentile, in logs. These are judgements.
DATA_WIDTH = (0.04, 0.06)
NODES_WIDTH = (0.05, 0.25)
STORAGE_WIDTH = (0.05, 0.3)  # small files do not reach a peak
UNMEASURED_WIDTH = 0.7  # of a cause that was not measured at all
IMPORTS_BYTES = 100e6


@dataclass
class Timing:
    """The parts of a run's time: n epochs or steps take `lead_s + loading_s + n * unit_s`."""

    lead_s: float
    loading_s: float
    unit_s: float
    stalled_s: float  # of `unit_s`
    device_bytes: float  # for a unit, on all nodes together
    interference_factor: float | None = None
    range_widths: list[tuple[float, float]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def slow_to(self, unit_s: float) -> None:
        """Lets the storage hold an epoch or step back to `unit_s`, if it is faster than that."""
        self.stalled_s += max(unit_s - self.unit_s, 0)
        self.unit_s = max(self.unit_s, unit_s)


def scaled_timing(profile: Profile, conditions: Conditions, load: Load, cache_bytes: int) -> Timing:
    """The profile's timing, as it would be in `conditions` and under `load`."""
    data_factor = data_ratio(conditions, profile)
    nodes_factor = conditions.nodes / profile.conditions.nodes
    timing = _scaled_to_size(profile, data_factor, nodes_factor)
    data_bytes = conditions.data_bytes
    if data_bytes:
        if data_factor > 1 and profile.unit == "epoch":
            _scale_past_cache(timing, profile, conditions, load, cache_bytes)
        if back_end(conditions.storage) != back_end(profile.conditions.storage):
            _scale_to_storage(timing, profile, data_bytes, load)
        elif load.other_runs or profile.load.other_runs or nodes_factor > 1:
            _scale_for_contention(timing, profile, data_bytes, load)
    # Where epochs were counted by the bytes read, some of those may have been imports.
    if profile.source == "bytes" and conditions.epochs and profile.conditions.data_bytes:
        missed_epochs = min(IMPORTS_BYTES / profile.conditions.data_bytes, profile.done) + 1
        timing.range_widths.append((0.1, 0.1 + math.log1p(missed_epochs / conditions.epochs)))
    return timing


def _scaled_to_size(profile: Profile, data_factor: float, nodes_factor: float) -> Timing:
    """The profile's timing on so many times the data and the nodes, if the storage keeps up."""
    # A step takes no longer on more data.
    work_factor = data_factor if profile.unit == "epoch" else 1.0
    steady = profile.steady
    timing = Timing(
        lead_s=profile.lead_s - profile.loading_s,
        loading_s=profile.loading_s * data_factor / nodes_factor,
        unit_s=steady.seconds * work_factor / nodes_factor,
        stalled_s=steady.stalled_s * work_factor / nodes_factor,
        device_bytes=steady.device_bytes * work_factor * profile.conditions.nodes,
    )
    # A partial run was stopped, so its exit was never timed.
    if not profile.is_whole:
        timing.lead_s += exit_after(timing.lead_s, profile.computing_s)
    timing.range_widths.append(_per_doubling(DATA_WIDTH, work_factor))
    timing.range_widths.append(_per_doubling(NODES_WIDTH, nodes_factor))
    if nodes_factor != 1:
        nodes = profile.conditions.nodes
        timed_on = "1 node" if nodes == 1 else f"{nodes} nodes"
        timing.notes.append(f"It was timed on {timed_on} and scaled.")
    return timing


def _per_doubling(width: tuple[float, float], ratio: float) -> tuple[float, float]:
    """The widths of the range for a change by `ratio`. A decrease errs the other way."""
    below, above = width if ratio > 1 else width[::-1]
    doublings = abs(math.log2(ratio))
    return below * doublings, above * doublings


def _scale_past_cache(
    timing: Timing, profile: Profile, conditions: Conditions, load: Load, cache_bytes: int
) -> None:
    """Slows epochs that came from the page cache, where the data no longer fits in it.

    Under a fresh shuffle each epoch, a cache that holds a share c of the data and drops what was
    used longest ago serves c + (1 - c) ln(1 - c) of the reads. Read in order, it serves none.
    """
    assert conditions.data_bytes
    cached_share = cache_bytes * conditions.nodes / conditions.data_bytes
    steady = profile.steady
    was_read_from_storage = steady.device_bytes > steady.bytes / 2
    if cached_share >= 1 or was_read_from_storage or steady.bytes < LEAST_BYTES:
        return
    bandwidth = profile.cold_bandwidth or load.peak
    timing.notes.append("The data no longer fits in memory, so every epoch reads the storage.")
    if not bandwidth:
        timing.range_widths.append((0, UNMEASURED_WIDTH))
        timing.notes.append("That was never timed: pass --fresh, or run traineta storage.")
        return
    epoch_bytes = steady.bytes * data_ratio(conditions, profile) * profile.conditions.nodes
    hit_share = cached_share + (1 - cached_share) * math.log1p(-cached_share)
    warm_s = timing.unit_s
    cold_s = max(epoch_bytes / conditions.nodes / bandwidth, warm_s)
    timing.slow_to(cold_s - hit_share * (cold_s - warm_s))
    timing.loading_s = cold_s - timing.unit_s
    timing.device_bytes = epoch_bytes * (1 - hit_share)
    below = cached_share * math.log(cold_s / warm_s) / 2
    above = math.log(cold_s / timing.unit_s)
    timing.range_widths.append((below, above))


def _scale_to_storage(timing: Timing, profile: Profile, data_bytes: int, load: Load) -> None:
    """Moves the reads to another storage, of which only the bandwidth is known."""
    if not load.remaining:
        timing.range_widths.append((UNMEASURED_WIDTH, UNMEASURED_WIDTH))
        return
    timing.unit_s = max(timing.unit_s - timing.stalled_s, 0.0)
    timing.stalled_s = 0.0
    timing.slow_to(timing.device_bytes / load.remaining)
    if profile.unit == "epoch":
        least_loading_s = 0.0 if profile.cold_bandwidth else timing.loading_s
        timing.loading_s = max(data_bytes / load.remaining - timing.unit_s, least_loading_s)
    timing.range_widths.append(STORAGE_WIDTH)


def _scale_for_contention(timing: Timing, profile: Profile, data_bytes: int, load: Load) -> None:
    """Slows an epoch or step to its reads, at the bandwidth that other runs leave."""
    if load.peak is None or not load.remaining:
        if load.other_runs:
            timing.range_widths.append((0, UNMEASURED_WIDTH / 2))
            timing.notes.append("Other runs read this storage: traineta storage tells how much.")
        return
    # Where other runs held the profile's run back, it is first sped up to the storage's peak.
    if _was_held_back(profile, load.peak):
        timing.unit_s -= timing.stalled_s
        timing.stalled_s = 0.0
        timing.slow_to(timing.device_bytes / load.peak)
    alone_s = timing.unit_s
    first_alone_s = timing.unit_s + timing.loading_s
    timing.interference_factor = load.interference_factor(timing.device_bytes / alone_s)
    timing.slow_to(timing.device_bytes / load.remaining)
    if profile.cold_bandwidth and profile.unit == "epoch":
        first_s = max(first_alone_s, data_bytes / load.remaining)
        timing.loading_s = max(first_s - timing.unit_s, 0)
    if load.other_runs and timing.unit_s > alone_s:
        # The other runs may end, or may be wanting more than they get.
        below = math.log(timing.unit_s / alone_s) / 2
        above = 0.3 if load.is_saturated else 0.0
        timing.range_widths.append((below, above))
        others = "1 other run" if load.other_runs == 1 else f"{load.other_runs} other runs"
        share = f"{min(load.taken / load.peak, 1):.0%}"
        timing.notes.append(f"It is slowed by {others}, taking {share} of the storage's bandwidth.")


def _was_held_back(profile: Profile, peak: float) -> bool:
    """Whether the profile's run and the others beside it saturated the storage."""
    if not profile.load.other_runs:
        return False
    bandwidth = profile.conditions.nodes * profile.steady.device_bytes / profile.steady.seconds
    return profile.load.taken + bandwidth >= SATURATED * peak
