"""What a run of a command has shown of its time, and under which conditions."""

from dataclasses import dataclass, field

from traineta.forecast.timing.contention import Load
from traineta.forecast.timing.timeline import Interval
from traineta.portable.patience import Patience


@dataclass(frozen=True)
class Conditions:
    """All that a job's time depends on, and by which earlier runs are matched to it."""

    workload: str  # a hash of the command and its code
    hardware: str
    storage: str | None = None
    data_kind: str | None = None
    data_bytes: int | None = None
    nodes: int = 1
    epochs: int | None = None  # as the job or a flag states them
    has_rival: bool | None = None  # another process computes on its GPU; None if it was on none


@dataclass(frozen=True)
class Inputs:
    """The settings files, modules, variables and data files that a run has read."""

    files: list[str]  # relative to the job's folder, if they are near it
    variables: list[str]
    digest: str  # of all that they held
    epochs: int | None = None  # as the files state them, if they do so once; not in the digest
    sizes: dict[str, int] = field(default_factory=dict)  # of the data files, in bytes


@dataclass(frozen=True)
class StopRecord:
    """A stop rule, and the curve that it has seen."""

    rule: Patience
    work_per_check: float
    values: list[float | None]


@dataclass(frozen=True)
class Profile:
    """A run of n epochs or steps takes `lead_s + n * steady.seconds`. Bytes are of one node."""

    conditions: Conditions
    source: str | None  # of the progress; None where only the whole run was timed
    unit: str
    cap: float | None
    done: float
    is_whole: bool  # it ran to its own end
    lead_s: float  # start-up, warm-up and, in a whole run, the exit
    loading_s: float  # the part of the lead that went on the first reading of the data
    cold_bandwidth: float | None  # of that first reading, if it came from the device
    steady: Interval  # of one unit
    intervals_timed: int
    pace_features: list[float]  # of the pace
    io_bandwidth: float | None  # by I/O-ETEM's Algorithm 1
    load: Load  # from other runs, meanwhile
    stopping: StopRecord | None
    parts: float = 1  # of a partial run within the first of so many, one after another
    computing_s: float | None = None  # the CPU time of the start-up, where it was sampled
    uncounted: str | None = None  # what follows a partial run's fits, and could not be timed
    share_of_cap: float = 1  # after which the fits stopped that a partial run has timed whole
    loader_share: float | None = None  # of the time that was lost to waiting for data, if timed
    inputs: Inputs | None = None  # earlier releases did not note them


def uncounted_in(profiles: list[Profile]) -> str | None:
    """What an estimate from these profiles leaves out, if any of them does.

    Nothing is left out where the closest timed all of a job, to its end.
    """
    if profiles and profiles[0].is_whole and profiles[0].source is None:
        return None
    return next((profile.uncounted for profile in profiles if profile.uncounted), None)
