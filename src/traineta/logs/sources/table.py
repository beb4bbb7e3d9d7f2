"""A run whose log is a table, in any format that has a reader. Its rows become events."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.history.liveness import Liveness
from traineta.logs.readers import cells, check_times, inference
from traineta.logs.readers.check_table import CheckTable
from traineta.logs.readers.layout import find_layout
from traineta.logs.readers.reader import LogError, LogMetadata, LogReader
from traineta.logs.sources.base import LogSource, header_for
from traineta.loops.names import shown_name
from traineta.loops.overrides import Overrides
from traineta.portable.patience import Patience
from traineta.portable.plan import Plan

MOST_EVENTS = 1000  # a longer run's checks come in batches, all but its last


class TableSource(LogSource):
    """Follows one column of a log. New rows may change the past, and the fit then begins anew."""

    def __init__(self, format: Callable[[Path], LogReader], path: Path, given: Overrides) -> None:
        super().__init__(header_for(path), given)
        self._path, self._format = path, format
        self._reader: LogReader | None = None
        self._arrivals: list[tuple[int, float]] = []
        self._applied = -1  # how many checks the state has

    def poll(self, state: RunState) -> Iterator[events.Event]:
        if self._reader is None or self._reader.was_replaced:
            self._layout = find_layout(
                self._format(self._path), self._given.metric, self.to_the_end
            )
            self._reader, self._checks = self._format(self._path), CheckTable(self._layout)
            self._applied = -1
        reader, checks = self._reader, self._checks
        checks.unchanged = len(checks)
        for record in reader.records(self.to_the_end):
            try:
                checks.see(record)
            except LogError as error:
                raise LogError(f"{reader.path} {error}") from None
        modified_at, stamp = reader.modified_at, cells.or_nan(checks.latest_time)
        self._heard = min(modified_at, stamp) if stamp > check_times.CALENDAR else modified_at
        if checks.unchanged < len(checks) or self._applied != len(checks) or not len(checks):
            yield from self._take_in(reader.metadata, checks, state)
        self.outcome = "finished" if self.has_run_its_course(state) else reader.metadata.outcome

    def liveness(self, state: RunState) -> Liveness:
        return Liveness(self._began, self._heard, self._usual_silence_s)

    def last_value(self, state: RunState) -> float | None:
        return self._checks.values[-1] if len(self._checks) else None

    def _take_in(
        self, metadata: LogMetadata, checks: CheckTable, state: RunState
    ) -> Iterator[events.Event]:
        count, given = len(checks), self._given.patience
        self._arrivals = [it for it in self._arrivals if it[0] < count] + [(count, self._heard)]
        self.patience = (metadata.patience if given is None else given) or None
        self.notes = metadata.notes if self._layout.metric == metadata.metric else []
        self._durations = self._timed(checks)
        recent = self._durations[-20:][self._durations[-20:] > 0]
        self.is_timed, self._usual_silence_s = bool(len(recent)), None
        if self.is_timed:
            usual_s = float(np.quantile(recent, 0.8)) * metadata.checks_per_write
            self._usual_silence_s = usual_s + metadata.longest_delay_s / 3
        yield from self._fit(self._plan(metadata, checks), state)
        if state.curve is not None and state.curve.wait > state.curve.rule.patience:
            yield from self._fit(replace(state.plan, stop=None, rule_dropped="outlasted"), state)
        since_check_s = cells.or_nan(checks.latest_time) - checks.times[-1] if count else 0
        self._began = self._heard - self._checked_at - (since_check_s if since_check_s > 0 else 0)

    def _timed(self, checks: CheckTable) -> Floats:
        if self._layout.time and len(checks):
            logged = check_times.by_column(self._layout.time, np.array(checks.times))
            if (logged[-20:] > 0).any():
                return logged
        return check_times.by_arrival(len(checks), self._arrivals)

    def _plan(self, metadata: LogMetadata, checks: CheckTable) -> Plan:
        given, metric, rule = self._given, self._layout.metric, None
        mode = given.mode or inference.metric_mode(metric, metadata, checks)
        spacing = inference.usual_spacing(checks.epochs[-20:]) or 1
        if self.patience:
            patience = self.patience / spacing if metadata.unit == "round" else self.patience
            min_delta = metadata.min_delta if given.min_delta is None else given.min_delta
            rule = Patience(math.ceil(patience), min_delta, mode, metadata.kind)
        count = len(checks)
        counts_up = spacing == 1 and (not count or checks.epochs[-1] in (count - 1, count))
        is_one_to_one = counts_up and metadata.unit != "check"
        return Plan(
            max_epochs=inference.cap_in_checks(metadata, given, checks),
            stop=rule,
            max_time_s=metadata.max_time_s if self._layout.time else None,
            epoch_name=metadata.unit if counts_up else "check",
            metric=shown_name(metric),
            mode=mode,
            numbering=None if is_one_to_one else inference.own_numbering(metadata, given, checks),
        )

    def _fit(self, plan: Plan, state: RunState) -> Iterator[events.Event]:
        """Only what is new, unless the past has changed or is short enough to be read anew."""
        first, self._applied = self._applied, len(self._checks)
        if not (MOST_EVENTS < first <= self._checks.unchanged and plan == state.plan):
            first, self._checked_at = 0, 0.0
            yield events.FitBegan(0.0, plan)
        for event in self._events(first, self._checked_at):
            self._checked_at = event.at
            yield event

    def _events(self, first: int, at: float) -> Iterator[events.Event]:
        """Untimed checks at the start count as done before. Later ones take the usual time."""
        checks, seconds, is_known = self._checks, self._durations, np.isfinite(self._durations)
        values = np.array(checks.values)
        assert self._reader
        metadata, given = self._reader.metadata, self._given
        follows_the_stopper = (  # so that its own counter holds
            self._layout.metric == metadata.metric
            and given.mode in (None, metadata.mode)
            and given.min_delta in (None, metadata.min_delta)
        )
        zeros_at_start = int(np.cumprod(values == 0).sum())
        unproven = zeros_at_start if metadata.zero_is_a_gain else 0
        timed_from = int(is_known.argmax()) if (seconds > 0).any() else len(checks)
        seconds = np.where(
            is_known, seconds, np.median(seconds[is_known][-50:]) if is_known.any() else 0
        )
        size = math.ceil(len(checks) / MOST_EVENTS)
        while first < len(checks):
            is_timed = first >= timed_from
            batched_until = len(checks) - MOST_EVENTS // 4 if is_timed else timed_from
            until = max(min(first + size, batched_until), first + 1)
            at += float(seconds[first:until].sum()) if is_timed else 0.0
            yield events.CheckedMany(
                at,
                [
                    None if n < unproven else value
                    for n, value in enumerate(checks.values[first:until], first)
                ],
                [*checks.lrs[first:until]],
                [*checks.train_losses[first:until]],
                wait=checks.wait_at(until - 1) if follows_the_stopper else None,
                is_timed=is_timed,
            )
            first = until
