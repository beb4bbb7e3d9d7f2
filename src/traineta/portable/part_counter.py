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

MOST_PARAMS, LONGEST_NAME = 40, 60
PARTS_TO_A_LOOP = 2**20


def new_number() -> int:
    """For a loop. It and the numbers just above it are those of no other process's loop or part."""
    return int.from_bytes(os.urandom(4), "big") * PARTS_TO_A_LOOP


def plain_params(params: Mapping[Any, Any]) -> Params:
    """The numbers as they are. Any other value may be a secret, so only a hash of it is kept."""
    plain: Params = {}
    for name, value in params.items():
        if type(value) is float or type(value) is int or isinstance(value, Real):
            value = float(value) if math.isfinite(value) else "inf"
        else:  # an object's repr may be slow, or may read a device
            text = value if isinstance(value, str) else _outline(value)
            value = f"{zlib.crc32(text.encode(errors='replace')):x}"
        plain[str(name)[:LONGEST_NAME].encode(errors="replace").decode()] = value
        if len(plain) == MOST_PARAMS:
            break
    return plain


def _outline(value: object) -> str:
    if isinstance(value, (list, tuple)):
        return repr([it if isinstance(it, (str, Real)) else type(it) for it in value[:20]])
    return type(value).__name__


def plain_value(value: object) -> float | None:
    """A part's result, if it is one finite number."""
    return float(value) if isinstance(value, Real) and math.isfinite(value) else None


class PartCounter:
    """The parts of a loop that only tells how many have ended. The oldest is taken to end first."""

    def __init__(self, plan: PartsPlanned) -> None:
        self.plan = plan
        self.begun = self.ended = plan.done_before
        self.last_at = plan.at  # of the latest end

    def start(self) -> Iterator[PartsPlanned | PartBegan]:
        yield self.plan
        yield from self._fill_workers(self.plan.at)

    def advance(
        self, at: float, ended: int, state: PartState = "finished", value: float | None = None
    ) -> Iterator[PartBegan | PartEnded]:
        """So many have ended by now. Several at once are taken to have ended evenly since."""
        since, count = self.last_at, ended - self.ended
        for step in range(1, count + 1):
            if self.begun == self.ended:  # it was not sure to come
                yield self._begin(self.last_at)
            self.last_at = since + (at - since) * step / count
            yield PartEnded(self.last_at, self.plan.loop + self.ended, state, value)
            self.ended += 1
            yield from self._fill_workers(self.last_at)

    def replan(self, at: float, **changes: Any) -> Iterator[PartsPlanned | PartBegan]:
        self.plan = replace(self.plan, **changes)
        yield replace(self.plan, at=at)
        yield from self._fill_workers(self.last_at)

    def close(self, at: float, state: PartState) -> Iterator[PartsPlanned | PartEnded]:
        """The loop is over, and so are the parts that were under way."""
        for number in range(self.ended, self.begun):
            yield PartEnded(at, self.plan.loop + number, state)
        yield replace(self.plan, at=at, is_over=True)

    def _fill_workers(self, at: float) -> Iterator[PartBegan]:
        while self.begun < min(self.ended + self.plan.workers, self.plan.count or 0):
            yield self._begin(at)

    def _begin(self, at: float) -> PartBegan:
        self.begun += 1
        return PartBegan(at, self.plan.loop + self.begun - 1)
