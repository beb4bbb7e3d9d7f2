"""Loaders that count their own batches."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, Generic, TypeVar

from traineta.core import events
from traineta.portable.meter import Meter
from traineta.portable.numbers import batch_size_of, length_of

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

    def __init__(self, meter: Meter) -> None:
        self._meter = meter
        self.epoch: object | None = None  # a token of the loop that is under way
        self._validation: object | None = None

    def train(self, loader: Iterable[Batch]) -> Iterator[Batch]:
        meter, clock = self._meter, self._meter.clock
        self._end_epoch()
        self.epoch = epoch = object()
        meter.times_loading = True
        meter.mark(lambda at: events.EpochBegan(at, length_of(loader), batch_size_of(loader)))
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
