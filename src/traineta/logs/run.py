"""A run as its log tells it, whatever the format."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from traineta.core import events
from traineta.core.state import RunState
from traineta.history.liveness import Liveness


@dataclass(frozen=True)
class Overrides:
    """What the user says in place of the files."""

    metric: str | None = None
    mode: Literal["min", "max"] | None = None
    patience: int | None = None  # 0 turns the stopper off
    min_delta: float | None = None
    max_epochs: int | None = None


class LoggedRun(ABC):
    state: RunState
    metric: str | None = None
    mode: Literal["min", "max"] = "min"
    last: float | None = None
    patience: int | None = None
    outcome: events.Outcome | None = None
    is_timed: bool = True
    liveness: Liveness  # `state` has its zero at their `began`
    assumptions: list[str]  # each names the flag that overrides it
    choice: str | None = None  # why this run, of several

    @abstractmethod
    def poll(self, to_the_end: bool) -> None:
        """Reads what is new."""

    @abstractmethod
    def record(self) -> Iterator[events.Event]:
        """All that has happened since `state.started`."""
