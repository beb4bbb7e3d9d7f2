"""What the hooks see of a plain loop. Unlike events, these have yet to be made sense of."""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from typing import Union

# The names of held-out values, such as "val_loss" or "Test/acc". Only those are worth a report.
HELD_OUT = re.compile(r"val|test|dev|vld", re.IGNORECASE)
PLATEAU = "ReduceLROnPlateau's metric"


@dataclass(frozen=True)
class BarSeen:
    """A progress bar as it opens, moves or closes. Times here are POSIX seconds."""

    at: float
    bar: int  # a number of its own, which it keeps until it closes
    outer: int | None  # the bar that it runs within
    label: str
    done: float
    total: float | None
    has_gradients: bool = True  # False under `torch.no_grad`
    is_closed: bool = False
    values: dict[str, float] = field(default_factory=dict)  # that were set since the last time


@dataclass(frozen=True)
class ValuesLogged:
    """Values that the script has handed to a logger or a scheduler."""

    at: float
    values: dict[str, float]
    mode: str | None = None  # where a scheduler knows which way is better
    logger: int = 0  # which of them, since a script may hand one value to two


@dataclass(frozen=True)
class BatchesSeen:
    """How much of the last `seconds` went on passes over loaders. Each kind includes its wait."""

    at: float
    seconds: float
    training_s: float
    data_wait_s: float
    validation_s: float
    validation_wait_s: float


@dataclass(frozen=True)
class SettingsSeen:
    """Settings of the script, as `settings.known_settings` gives them."""

    at: float
    settings: dict[str, float]


@dataclass(frozen=True)
class RuleSeen:
    """The stop rule that a loop's `break` follows. A patience of 0 says that it has none."""

    patience: int
    is_a_span: bool = False  # it is in turns or steps since the best, and not in checks
    is_each_turn: bool = True  # of the loop has one check
    steps: float | None = None  # so far, if the patience is in those
    wait: float | None = None
    value: float | None = None
    best: float | None = None
    min_delta: float = 0.0
    mode: str | None = None


@dataclass(frozen=True)
class LoopSeen:
    """A loop on the stack of the running program."""

    number: int  # of this pass
    place: str  # as "train.py:88"
    noun: str | None  # what its names say that it counts
    done: int
    total: int | None
    before: int = 0  # of those, by an earlier process
    is_exact: bool = True  # else `done` counts only the turns that were seen
    counts: bool = True  # it is over numbers, and not over things
    learns: bool = False  # its body speaks of a loss or an optimiser
    fits: bool = False  # it is over a splitter, or calls `fit`
    validates: bool = False
    is_a_librarys: bool = False
    cap: tuple[float, float] | None = None  # the steps so far and at most, if a `break` counts them
    rule: RuleSeen | None = None  # None where an exit cannot be read
    is_thinned: bool = False  # `done` and `total` count only the turns that its body lets train


@dataclass(frozen=True)
class StackSeen:
    """The loops around the line that runs, the outermost first."""

    at: float
    loops: list[LoopSeen]
    is_fitting: bool = False  # a hook follows a framework's fit within them
    later: int | None = 0  # the fits that the source holds after them; None for an unknown number


Observation = Union[BarSeen, BatchesSeen, ValuesLogged, SettingsSeen, StackSeen]
