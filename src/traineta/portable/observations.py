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
class SettingsSeen:
    """Settings of the script, as `settings.known_settings` gives them."""

    at: float
    settings: dict[str, float]


Observation = Union[BarSeen, ValuesLogged, SettingsSeen]
