"""Loaders that count their own batches."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from typing import Any, Generic, TypeVar

from traineta.forecast.state import events
from traineta.portable.meter import Meter
from traineta.portable.numbers import batch_size_of, length_of
from traineta.portable.plan import Plan

Batch = TypeVar("Batch")


class CountedLoader(Generic[Batch]):
    """Stands in for a loader, or for an iterator over one."""

    def __init__(
        self, loader: Iterable[Batch], walk: Callable[[Iterable[Batch]], Iterator[Batch]]
    ) -> None:
        self._loader, self._walk = loader, walk
        self._begun: Iterator[Batch] | None = None

    def __iter__(self) -> Iterator[Batch]:
        return self._begun or self._walk(self._loader)

    def __next__(self) -> Batch:
        self._begun = iter(self)
        return next(self._begun)

    def __len__(self) -> int:
        return len(self._loader)  # type: ignore[arg-type]  # a TypeError, as the loader gives

    def __getattr__(self, name: str) -> Any:
        """The loader's own attributes, such as `dataset` and `sampler`."""
        if name.startswith("__") or name == "_loader":  # as while it is being copied
            raise AttributeError(name)
        return getattr(self._loader, name)

    def __bool__(self) -> bool:
        return bool(self._loader)


class LoaderCounter:
    """Walks loaders for a meter. A loop that is left early is closed later, or never."""

    def __init__(self, meter: Meter, plan: Plan) -> None:
        self._meter, self._plan, self._accumulate = meter, plan, plan.accumulate
        self._length: int | None = None
        self.steps = 0  # that the loop has told of in this epoch
        self._steps_are_short: bool | None = None  # at the end of every epoch so far
        self.epoch: object | None = None  # a token of the loop that is under way
        self._validation: object | None = None

    def train(self, loader: Iterable[Batch]) -> Iterator[Batch]:
        meter, clock = self._meter, self._meter.clock
        self._end_epoch()
        self.epoch = epoch = object()
        self._length, self.steps, meter.times_loading = length_of(loader), 0, True
        meter.mark(lambda at: events.EpochBegan(at, self._length, batch_size_of(loader)))
        try:
            now = clock()
            for batch in loader:
                meter.data_wait_s += clock() - now
                meter.in_batch = True
                yield batch
                now = clock()
                if meter.in_batch:  # `Meter.count`, spelled out to save a call and a clock read
                    meter.in_batch = False
                    meter.batches += 1
                    meter.last = now
                    if now >= meter.due:
                        meter.flush()
                        now = clock()
        finally:
            if self.epoch is epoch:
                self._end_epoch()

    def validate(self, loader: Iterable[Batch]) -> Iterator[Batch]:
        meter = self._meter
        self._validation = validation = object()
        meter.mark(lambda at: events.ValidationBegan(at, length_of(loader), batch_size_of(loader)))
        try:
            for batch in loader:
                meter.in_batch = True
                yield batch
                meter.count_batch_out()
        finally:
            if self._validation is validation:
                meter.end_validation()

    def _end_epoch(self) -> None:
        if self.epoch is not None:
            self.epoch = None
            self._meter.mark(events.EpochEnded)
            self._heed_short_step()

    def _heed_short_step(self) -> None:
        """A loop may update on the batches that are left at an epoch's end, or carry them over."""
        length = self._length or 0
        if length % self._accumulate and self.steps == length // self._accumulate + 1:
            self._steps_are_short = self._steps_are_short is not False
        elif self.steps:
            self._steps_are_short = False
        each = length / self.steps if self._steps_are_short and self.steps else self._accumulate
        if each != self._plan.accumulate:
            self._plan = plan = replace(self._plan, accumulate=each)
            self._meter.mark(lambda at: events.Replanned(at, plan))
