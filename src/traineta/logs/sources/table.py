"""A run whose log is a table, in any format that has a reader. Its rows become events."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import Literal

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.silence import LEAST_STALL_S
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.history.liveness import Liveness
from traineta.logs.readers import cells, check_times, inference
from traineta.logs.readers.check_table import RECENT_CHECKS, CheckTable
from traineta.logs.readers.layout import find_layout
from traineta.logs.readers.reader import LogError, LogMetadata, LogReader
from traineta.logs.settings_beside import settings_beside
from traineta.logs.sources.base import LogSource, header_for
from traineta.loops.names import shown_name
from traineta.loops.outlasting import outlasting
from traineta.loops.overrides import Overrides
from traineta.portable.patience import Patience
from traineta.portable.plan import Plan

MOST_EVENTS = 1000  # a longer run's checks come in batches, all but its last


class TableSource(LogSource):
    """Follows one column of a log. New rows may change the past, and the fit then begins anew."""

    def __init__(self, format: Callable[[Path], LogReader], path: Path, given: Overrides) -> None:
        super().__init__(header_for(path), given)
        self._path = path
        self._format = format
        self._reader: LogReader | None = None
        self._arrivals: list[tuple[int, float]] = []  # how many checks there were, and when
        self._applied_count = -1  # how many checks the state has

    def poll(self, state: RunState) -> Iterator[events.Event]:
        if self._reader is None or self._reader.was_replaced:
            self._reader = self._start_over()
        reader = self._reader
        checks = self._checks
        self._read_new_records(reader)
        has_changed = checks.unchanged < len(checks) or self._applied_count != len(checks)
        if has_changed or len(checks) == 0:
            yield from self._update(reader.metadata, state)
        if self.has_run_its_course(state):
            self.outcome = "finished"
        else:
            self.outcome = reader.metadata.outcome

    def liveness(self, state: RunState) -> Liveness:
        lag_s = self.lag_of_stamps_s
        return Liveness(self._began + lag_s, self._heard + lag_s, self._usual_silence_s)

    @property
    def dates(self) -> tuple[datetime, datetime] | None:
        if not self.lag_of_stamps_s:
            return None
        return datetime.fromtimestamp(self._began), datetime.fromtimestamp(self._heard)

    @property
    def lag_of_stamps_s(self) -> float:
        if not (self._reader and self._reader.is_any_write_progress):
            return 0.0
        lag_s = self._modified_at - self._heard
        return lag_s if lag_s > LEAST_STALL_S else 0.0

    def last_value(self, state: RunState) -> float | None:
        return self._checks.values[-1] if len(self._checks) else None

    def _start_over(self) -> LogReader:
        """Finds the log's layout, forgets its checks, and returns a reader at its start."""
        # Finding the layout uses up a reader of its own.
        self._layout = find_layout(self._format(self._path), self._given.metric, self.to_the_end)
        reader = self._format(self._path)
        reader.follow(self._layout.columns)
        self._checks = CheckTable(self._layout)
        self._beside = settings_beside(self._path)
        self._applied_count = -1
        return reader

    def _read_new_records(self, reader: LogReader) -> None:
        """Adds the new records to the checks, and notes when the run last wrote."""
        checks = self._checks
        checks.unchanged = len(checks)
        for record in reader.records(self.to_the_end):
            try:
                checks.add(record)
            except LogError as error:
                raise LogError(f"{reader.path} {error}") from None
        self._modified_at = reader.modified_at
        self._heard = self._modified_at
        # A file that was copied is newer than its last row.
        stamp = cells.or_nan(checks.latest_time)
        self.is_dated_by_file = not stamp > check_times.CALENDAR
        if not self.is_dated_by_file:
            self._heard = min(self._heard, stamp)

    def _update(self, metadata: LogMetadata, state: RunState) -> Iterator[events.Event]:
        """The events that bring the state up to date with the checks."""
        is_silent = metadata.cap is None and metadata.patience is None
        if is_silent:
            metadata = replace(metadata)
            metadata.adopt(self._beside.settings, self._layout.epoch is None)
        stated_patience = self._given.patience
        if stated_patience is None:
            stated_patience = metadata.patience
        self.patience = stated_patience or None
        self.notes = [*metadata.notes] if self._layout.metric == metadata.metric else []
        if metadata.damage:
            self.notes.append(metadata.damage)
        self._update_pace(metadata)
        yield from self._fit_events(self._plan(metadata), metadata, state)
        yield from outlasting(state, state.at)
        self.notes += self._beside.notes(state.plan, self._given) if is_silent else []
        self._began = self._heard - self._checked_at - self._seconds_since_check()

    def _seconds_since_check(self) -> float:
        """The time from the last check to the last record, or 0 where the log does not show it."""
        if len(self._checks) == 0:
            return 0
        seconds = cells.or_nan(self._checks.latest_time) - self._checks.times[-1]
        return seconds if seconds > 0 else 0

    def _update_pace(self, metadata: LogMetadata) -> None:
        """Works out how long each check took, and how long the log is usually silent."""
        count = len(self._checks)
        self._arrivals = [(earlier, at) for earlier, at in self._arrivals if earlier < count]
        self._arrivals.append((count, self._heard))
        self._durations = self._check_durations()
        recent = self._durations[-RECENT_CHECKS:]
        recent_timed = recent[recent > 0]
        self.is_timed = len(recent_timed) > 0
        self._usual_silence_s: float | None = None
        if self.is_timed:
            between_writes_s = float(np.quantile(recent_timed, 0.8)) * metadata.checks_per_write
            self._usual_silence_s = between_writes_s + metadata.longest_delay_s / 3

    def _check_durations(self) -> Floats:
        """Each check's seconds, or NaN: by the log's times if it has recent ones, or by arrival."""
        checks = self._checks
        if self._layout.time and len(checks):
            logged = check_times.by_column(self._layout.time, np.array(checks.times))
            if (logged[-RECENT_CHECKS:] > 0).any():
                return logged
        return check_times.by_arrival(len(checks), self._arrivals)

    def _plan(self, metadata: LogMetadata) -> Plan:
        """The run's plan, in which each check counts as one epoch."""
        given = self._given
        checks = self._checks
        metric = self._layout.metric
        mode = given.mode or inference.metric_mode(metric, metadata, checks)
        spacing = inference.usual_spacing(checks.epochs[-RECENT_CHECKS:]) or 1
        count = len(checks)
        # A log may count its epochs from 0 or from 1.
        checks_each_epoch = spacing == 1 and (count == 0 or checks.epochs[-1] in (count - 1, count))
        numbering = None
        if not checks_each_epoch or metadata.unit == "check":
            numbering = inference.own_numbering(metadata, given, checks)
        return Plan(
            max_epochs=inference.cap_in_checks(metadata, given, checks),
            stop=self._rule(metadata, mode, spacing),
            max_time_s=metadata.max_time_s if self._layout.time else None,
            epoch_name=metadata.unit if checks_each_epoch else "check",
            metric=shown_name(metric),
            mode=mode,
            numbering=numbering,
        )

    def _rule(
        self, metadata: LogMetadata, mode: Literal["min", "max"], spacing: float
    ) -> Patience | None:
        """The stop rule, with its patience in checks that lie `spacing` epochs or rounds apart."""
        if not self.patience:
            return None
        patience: float = self.patience
        if metadata.unit == "round":
            patience /= spacing
        min_delta = self._given.min_delta
        if min_delta is None:
            min_delta = metadata.min_delta
        return Patience(math.ceil(patience), min_delta, mode, metadata.kind)

    def _fit_events(
        self, plan: Plan, metadata: LogMetadata, state: RunState
    ) -> Iterator[events.Event]:
        """The events of the new checks, or of the whole fit if its past has changed or is short."""
        first = self._applied_count
        self._applied_count = len(self._checks)
        can_continue = MOST_EVENTS < first <= self._checks.unchanged and plan == state.plan
        if not can_continue:
            first = 0
            self._checked_at = 0.0
            yield events.FitBegan(0.0, plan)
        for event in self._check_events(metadata, first, self._checked_at):
            self._checked_at = event.at
            yield event

    def _check_events(self, metadata: LogMetadata, first: int, at: float) -> Iterator[events.Event]:
        """The events of the checks from the index `first` on, which follow the moment `at`.

        Untimed checks at the start count as done before. Later ones take the usual time.
        """
        checks = self._checks
        count = len(checks)
        uses_logged_wait = self._follows_the_stopper(metadata)
        # While the value is still zero, such a stopper uses up no patience.
        valued_from = _leading_zeros(np.array(checks.values)) if metadata.zero_is_a_gain else 0
        timed_from = _first_timed(self._durations)
        seconds = _with_gaps_filled(self._durations)
        batch_size = math.ceil(count / MOST_EVENTS)
        while first < count:
            is_timed = first >= timed_from
            batched_until = count - MOST_EVENTS // 4 if is_timed else timed_from
            until = max(min(first + batch_size, batched_until), first + 1)
            if is_timed:
                at += float(seconds[first:until].sum())
            values = [
                value if index >= valued_from else None
                for index, value in enumerate(checks.values[first:until], first)
            ]
            yield events.CheckedMany(
                at,
                values,
                list(checks.lrs[first:until]),
                list(checks.train_losses[first:until]),
                wait=checks.wait_at(until - 1) if uses_logged_wait else None,
                is_timed=is_timed,
            )
            first = until

    def _follows_the_stopper(self, metadata: LogMetadata) -> bool:
        """Whether gains are judged as the framework judges them, so that its counter holds."""
        return (
            self._layout.metric == metadata.metric
            and self._given.mode in (None, metadata.mode)
            and self._given.min_delta in (None, metadata.min_delta)
        )


def _leading_zeros(values: Floats) -> int:
    return int(np.cumprod(values == 0).sum())


def _first_timed(durations: Floats) -> int:
    """The index of the first known duration, or the number of checks if none took any time."""
    if not (durations > 0).any():
        return len(durations)
    return int(np.isfinite(durations).argmax())


def _with_gaps_filled(durations: Floats) -> Floats:
    """The durations, with the median of the last 50 known ones in place of each unknown one."""
    is_known = np.isfinite(durations)
    usual_s = np.median(durations[is_known][-50:]) if is_known.any() else 0
    return np.where(is_known, durations, usual_s)
