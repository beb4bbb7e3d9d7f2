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
        self._loader = loader
        self._walk = walk
        self._begun: Iterator[Batch] | None = None  # once `next` has been called on it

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
        self._meter = meter
        self._plan = plan
        self._accumulate = plan.accumulate
        self._length: int | None = None
        self.steps = 0  # that the loop has counted in this epoch
        self._steps_are_short: bool | None = None  # at the end of every epoch so far
        self.epoch: object | None = None  # a token of the loop that is under way
        self._validation: object | None = None  # likewise

    def train(self, loader: Iterable[Batch]) -> Iterator[Batch]:
        """Yields the batches of one epoch, and times the wait for each apart from the work."""
        meter = self._meter
        clock = meter.clock
        wait = meter.data_wait
        self._end_epoch()
        epoch = object()
        self.epoch = epoch
        self._length = length_of(loader)
        self.steps = 0
        meter.times_loading = True
        meter.mark(lambda at: events.EpochBegan(at, self._length, batch_size_of(loader)))
        try:
            wait.begin(clock())
            for batch in loader:
                meter.data_wait_s += wait.end(clock())
                meter.in_batch = True
                yield batch
                now = clock()
                # This is `Meter.count`, spelled out to save a call and a reading of the clock.
                if meter.in_batch:
                    meter.in_batch = False
                    meter.batches += 1
                    meter.last = now
                    if now >= meter.due:
                        meter.flush()
                        now = clock()
                wait.begin(now)
        finally:
            if self.epoch is epoch:
                self._end_epoch()

    def validate(self, loader: Iterable[Batch]) -> Iterator[Batch]:
        """Yields the batches of one validation, and counts them."""
        meter = self._meter
        validation = object()
        self._validation = validation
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
            self._learn_batches_per_step()

    def _learn_batches_per_step(self) -> None:
        """Changes the plan if each epoch ends with a short step.

        A loop may update on the batches that are left at an epoch's end, or carry them over.
        """
        length = self._length or 0
        whole_steps, batches_left = divmod(length, self._accumulate)
        ended_with_a_short_step = batches_left and self.steps == whole_steps + 1
        if ended_with_a_short_step:
            if self._steps_are_short is None:
                self._steps_are_short = True
        elif self.steps:
            self._steps_are_short = False

        batches_per_step = self._accumulate
        if self._steps_are_short and self.steps:
            batches_per_step = length / self.steps
        if batches_per_step != self._plan.accumulate:
            plan = replace(self._plan, accumulate=batches_per_step)
            self._plan = plan
            self._meter.mark(lambda at: events.Replanned(at, plan))
