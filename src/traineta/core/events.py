"""All that can happen in a run. `at` is in seconds since it started."""

import itertools
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Literal

from traineta.core.place import Place
from traineta.core.plan import Plan
from traineta.core.profile import Profile
from traineta.stopping.curve import Check
from traineta.stopping.prior_runs import PriorRun

Outcome = Literal["finished", "interrupted", "failed", "abandoned"]


@dataclass(frozen=True)
class Started:
    run_id: str
    name: str
    time: float  # POSIX seconds
    method: str
    plan: Plan
    place: Place = field(default_factory=Place)


@dataclass(frozen=True)
class Resumed:
    """What an earlier process had done; a `state_dict` holds the same fields."""

    at: float
    run_id: str | None = None
    progress: dict[str, Any] = field(default_factory=dict)
    seconds_per_phase: dict[str, float] = field(default_factory=dict)
    values: list[float | None] = field(default_factory=list)
    lrs: list[float | None] = field(default_factory=list)
    train_losses: list[float | None] = field(default_factory=list)
    wait: int | None = None


@dataclass(frozen=True)
class HistoryFound:
    """What earlier runs of the same name tell. It is on record, so a replay needs no history."""

    at: float
    prior_runs: list[PriorRun] = field(default_factory=list)
    seconds_per_phase: dict[str, float] = field(default_factory=dict)
    settling: dict[str, float] = field(default_factory=dict)  # a leg's pace over its warm-up's
    epoch_batches: int | None = None
    continues: str | None = None  # the run that a requeued job was in, and then its values
    values: list[float | None] = field(default_factory=list)


@dataclass(frozen=True)
class Allocated:
    """The Slurm job that the run is in. It began before the run, so `began_at` is negative."""

    at: float
    began_at: float
    ends_at: float | None = None
    hosts: list[str] = field(default_factory=list)
    signal_lead_s: float = 0.0  # how long before its end a --signal may arrive


@dataclass(frozen=True)
class EpochBegan:
    at: float
    batches: int | None = None
    batch_size: float | None = None
    skipped: int = 0  # batches of it that were done before a resume


@dataclass(frozen=True)
class Trained:
    """Batches done since the last event. The first step after any other event comes alone."""

    at: float
    batches: int
    data_wait_s: float | None = None


@dataclass(frozen=True)
class EpochEnded:
    at: float


@dataclass(frozen=True)
class ValidationBegan:
    at: float
    batches: int | None = None
    batch_size: float | None = None


@dataclass(frozen=True)
class Validated:
    at: float
    batches: int


@dataclass(frozen=True)
class Checked:
    at: float
    value: float | None = None
    lr: float | None = None
    train_loss: float | None = None
    wait: int | None = None  # the framework's own patience counter


@dataclass(frozen=True)
class CheckedMany:
    """Checks with no counted work between them: rounds of boosting, or the rows of a log."""

    at: float
    values: list[float | None]
    lrs: list[float | None] = field(default_factory=list)
    train_losses: list[float | None] = field(default_factory=list)
    wait: int | None = None
    is_timed: bool = True


@dataclass(frozen=True)
class Imported:
    """The journal was made from another program's log."""

    at: float
    metric: str | None
    mode: Literal["min", "max"]
    is_timed: bool


@dataclass(frozen=True)
class Recounted:
    """The framework's own patience counter differs from ours, and it is the one that acts."""

    at: float
    wait: int


@dataclass(frozen=True)
class Replanned:
    at: float
    plan: Plan


@dataclass(frozen=True)
class Launched:
    """The run is a command, monitored from outside."""

    at: float
    epochs: int | None = None
    data_bytes: int | None = None
    expected_s: list[float] | None = None  # from earlier runs: low, estimate and high


@dataclass(frozen=True)
class IoSampled:
    """Totals of the command's processes since the start, on all nodes."""

    at: float
    logical_bytes: int
    device_bytes: int
    stalled_s: float
    cpu_s: float = 0.0
    nodes: int = 1  # that have a monitor
    slowest: str | None = None


@dataclass(frozen=True)
class Advanced:
    """The command has shown how far it is. A new source, or a step back, starts the count anew."""

    at: float
    done: float
    source: str
    ends_interval: bool = False
    unit: str = "epoch"
    cap: float | None = None
    ends: list[float] | None = None  # by a Tracker: equally likely ends, and then its estimate


@dataclass(frozen=True)
class Profiled:
    at: float
    profile: Profile


@dataclass(frozen=True)
class Ended:
    at: float
    outcome: Outcome
    error: str | None = None  # the exception's type; its message may hold secrets


Work = Trained | Validated
Note = Resumed | HistoryFound | Allocated | Recounted | Replanned | Imported  # these take no time
Monitored = Launched | IoSampled | Advanced | Profiled
Checking = Checked | CheckedMany
Event = EpochBegan | EpochEnded | ValidationBegan | Work | Checking | Note | Monitored | Ended


def checks_in(event: Event) -> Iterable[Check]:
    if isinstance(event, CheckedMany | Resumed):
        return itertools.zip_longest(event.values, event.lrs, event.train_losses)
    return [(event.value, event.lr, event.train_loss)] if isinstance(event, Checked) else []


def values_in(event: Event) -> list[float | None]:
    return [value for value, _, _ in checks_in(event)]
