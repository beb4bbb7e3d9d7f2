"""A run whose log has records. Their checks become the core's events."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from traineta.core import events
from traineta.core.plan import Plan
from traineta.core.state import RunState
from traineta.distribution import Floats
from traineta.history.liveness import Liveness
from traineta.logs import plans
from traineta.logs.run import LoggedRun, Overrides
from traineta.readers import cells, check_times
from traineta.readers.check_table import CheckTable
from traineta.readers.layout import find_layout
from traineta.readers.reader import LogError, LogReader
from traineta.stopping.rules import Patience

MOST_MOMENTS = 1000  # a longer run's checks come in batches, all but its last


class TableRun(LoggedRun):
    def __init__(
        self, path: Path, format: Callable[[Path], LogReader], overrides: Overrides
    ) -> None:
        self._path, self._format, self._given = path, format, overrides
        self._reader: LogReader | None = None
        self._arrivals: list[tuple[int, float]] = []
        self._applied = -1  # how many checks the state has

    def poll(self, to_the_end: bool) -> None:
        if self._reader is None or self._reader.was_replaced:
            self._layout = find_layout(self._format(self._path), self._given.metric, to_the_end)
            self._reader, self._checks = self._format(self._path), CheckTable(self._layout)
            self._applied = -1
        reader, checks = self._reader, self._checks
        checks.unchanged = len(checks)
        for record in reader.records(to_the_end):
            try:
                checks.see(record)
            except LogError as error:
                raise LogError(f"{reader.path} {error}") from None
        modified_at, stamp = reader.modified_at, cells.or_nan(checks.latest_time)
        self._heard = min(modified_at, stamp) if stamp > check_times.CALENDAR else modified_at
        if checks.unchanged < len(checks) or self._applied != len(checks) or not len(checks):
            self._take_in(reader, checks)
        self.liveness = Liveness(self._began, self._heard, self._usual_silence_s)
        curve, cap = self.state.curve, self.state.plan.max_epochs
        has_fired = curve is not None and curve.has_fired and curve.rule.patience == self.patience
        is_over = has_fired or (cap is not None and len(checks) >= cap)
        self.outcome = "finished" if is_over else reader.metadata.outcome

    def record(self) -> Iterator[events.Event]:
        return self._events(0, 0.0, self._durations)

    def _take_in(self, reader: LogReader, checks: CheckTable) -> None:
        metadata, count = reader.metadata, len(checks)
        self._arrivals = [it for it in self._arrivals if it[0] < count] + [(count, self._heard)]
        self.metric, self.last = self._layout.metric, checks.values[-1] if count else None
        self.mode = self._given.mode or plans.metric_mode(self.metric, metadata, checks)
        self.patience = (
            metadata.patience if self._given.patience is None else self._given.patience
        ) or None
        self._durations = self._timed(checks)
        recent = self._durations[-20:][self._durations[-20:] > 0]
        self.is_timed = bool(len(recent))
        usual_s = (
            float(np.quantile(recent, 0.8)) * metadata.checks_per_write if len(recent) else None
        )
        self._usual_silence_s = usual_s and usual_s + metadata.longest_delay_s / 3
        self.assumptions = metadata.notes * (self.metric == metadata.metric)
        self._fold(self._plan(reader, checks))
        curve = self.state.curve
        if curve is not None and curve.wait > curve.rule.patience:
            self.assumptions.append(
                f"it went on past patience {self.patience}, so has none (--patience)"
            )
            self._fold(replace(self.state.plan, stop=None))
        since_check_s = cells.or_nan(checks.latest_time) - checks.times[-1] if count else 0
        self._began = self._heard - self.state.at - (since_check_s if since_check_s > 0 else 0)

    def _timed(self, checks: CheckTable) -> Floats:
        if self._layout.time and len(checks):
            logged = check_times.by_column(self._layout.time, np.array(checks.times))
            if (logged[-20:] > 0).any():
                return logged
        return check_times.by_arrival(len(checks), self._arrivals)

    def _plan(self, reader: LogReader, checks: CheckTable) -> Plan:
        metadata, rule = reader.metadata, None
        spacing = plans.usual_spacing(checks.epochs[-20:]) or 1
        if self.patience:
            patience = (
                math.ceil(self.patience / spacing) if metadata.unit == "round" else self.patience
            )
            min_delta = (
                metadata.min_delta if self._given.min_delta is None else self._given.min_delta
            )
            rule = Patience(patience, min_delta, self.mode, metadata.kind)
        counts_up = spacing == 1 and (
            not len(checks) or checks.epochs[-1] in (len(checks) - 1, len(checks))
        )
        return Plan(
            max_epochs=plans.cap_in_checks(metadata, self._given, checks),
            stop=rule,
            max_time_s=metadata.max_time_s if self._layout.time else None,
            epoch_name=metadata.unit if counts_up else "check",
        )

    def _fold(self, plan: Plan) -> None:
        """Only what is new, unless the past has changed or is short enough to be read anew."""
        first = self._applied
        if not (MOST_MOMENTS < first <= self._checks.unchanged and plan == self.state.plan):
            name = self._path.name if self._path.is_dir() else self._path.absolute().parent.name
            self.state, first = RunState(events.Started("", name or "run", 0.0, "auto", plan)), 0
        for event in self._events(first, self.state.at, self._durations):
            self.state.apply(event)
        self._applied = len(self._checks)

    def _events(self, first: int, at: float, seconds: Floats) -> Iterator[events.Event]:
        """Untimed checks at the start count as done before. Later ones take the usual time."""
        checks, is_known = self._checks, np.isfinite(seconds)
        values = np.array(checks.values)
        assert self._reader
        unproven = int(np.cumprod(values == 0).sum()) * self._reader.metadata.zero_is_a_gain
        timed_from = int(is_known.argmax()) if (seconds > 0).any() else len(checks)
        seconds = np.where(
            is_known, seconds, np.median(seconds[is_known][-50:]) if is_known.any() else 0
        )
        size = math.ceil(len(checks) / MOST_MOMENTS)
        while first < len(checks):
            is_timed = first >= timed_from
            batched_until = len(checks) - MOST_MOMENTS // 4 if is_timed else timed_from
            until = max(min(first + size, batched_until), first + 1)
            at += float(seconds[first:until].sum()) * is_timed
            yield events.CheckedMany(
                at,
                [
                    None if n < unproven else value
                    for n, value in enumerate(checks.values[first:until], first)
                ],
                [*checks.lrs[first:until]],
                [*checks.train_losses[first:until]],
                is_timed=is_timed,
            )
            first = until
