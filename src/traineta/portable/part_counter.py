"""What those who tell of a job's parts share: plain parameters, and parts from a mere count."""

from __future__ import annotations

import math
import os
import zlib
from collections.abc import Iterator, Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

from .events import Params, PartBegan, PartEnded, PartsPlanned, PartState

MOST_PARAMS = 40
LONGEST_NAME = 60
PARTS_TO_A_LOOP = 2**20


def new_number() -> int:
    """A number for a loop. It and those just above it are no other process's loop's or part's."""
    return int.from_bytes(os.urandom(4), "big") * PARTS_TO_A_LOOP


def plain_params(params: Mapping[Any, Any]) -> Params:
    """A part's parameters, as they may be stored: numbers, and hashes of all else."""
    plain: Params = {}
    for name, value in params.items():
        plain_name = str(name)[:LONGEST_NAME].encode(errors="replace").decode()
        plain[plain_name] = _plain_param(value)
        if len(plain) == MOST_PARAMS:
            break
    return plain


def _plain_param(value: Any) -> float | str:
    """A number as it is. Any other value may be a secret, so only a hash of it is kept."""
    # The exact types come first, since the check for `Real` is slow.
    if type(value) is float or type(value) is int or isinstance(value, Real):
        return float(value) if math.isfinite(value) else "inf"
    checksum = zlib.crc32(_outline(value).encode(errors="replace"))
    return f"{checksum:x}"


def _outline(value: object) -> str:
    """A text that stands for a value. An object's own repr may be slow, or may read a device."""
    if isinstance(value, str):
        return value
    if isinstance(value, (list, tuple)):
        return repr([item if isinstance(item, (str, Real)) else type(item) for item in value[:20]])
    return type(value).__name__


def plain_value(value: object) -> float | None:
    """A part's result, if it is one finite number."""
    if isinstance(value, Real) and math.isfinite(value):
        return float(value)
    return None


class PartCounter:
    """The parts of a loop that only tells how many have ended. The oldest is taken to end first."""

    def __init__(self, plan: PartsPlanned) -> None:
        self.plan = plan
        self.begun = plan.done_before
        self.ended = plan.done_before
        self.last_at = plan.at  # of the latest end

    def start(self) -> Iterator[PartsPlanned | PartBegan]:
        """The loop's plan, and the beginning of a part for each worker."""
        yield self.plan
        yield from self._fill_workers(self.plan.at)

    def advance(
        self,
        at: float,
        ended: int,
        state: PartState = "finished",
        value: float | None = None,
        own_number: int | None = None,
    ) -> Iterator[PartBegan | PartEnded]:
        """The events by which `ended` parts have ended at that time.

        Several at once are taken to have ended evenly since the last.
        """
        since = self.last_at
        count = ended - self.ended
        for step in range(1, count + 1):
            if self.begun == self.ended:  # it was not sure to come
                yield self._begin(self.last_at)
            self.last_at = since + (at - since) * step / count
            part = self.plan.loop + self.ended
            yield PartEnded(self.last_at, part, state, value, own_number=own_number)
            self.ended += 1
            yield from self._fill_workers(self.last_at)

    def replan(self, at: float, **changes: Any) -> Iterator[PartsPlanned | PartBegan]:
        """The changed plan, and the beginning of any part that it makes room for."""
        self.plan = replace(self.plan, **changes)
        yield replace(self.plan, at=at)
        yield from self._fill_workers(self.last_at)

    def close(self, at: float, state: PartState) -> Iterator[PartsPlanned | PartEnded]:
        """The ends of the parts that were under way, and then that of the loop."""
        for number in range(self.ended, self.begun):
            yield PartEnded(at, self.plan.loop + number, state)
        yield replace(self.plan, at=at, is_over=True)

    def _fill_workers(self, at: float) -> Iterator[PartBegan]:
        while self.begun < min(self.ended + self.plan.workers, self.plan.count or 0):
            yield self._begin(at)

    def _begin(self, at: float) -> PartBegan:
        self.begun += 1
        return PartBegan(at, self.plan.loop + self.begun - 1)
