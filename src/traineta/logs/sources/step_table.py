"""A table whose rows count the steps of a run, whether or not it ever validates."""

import contextlib
import itertools
import math
from collections.abc import Callable, Iterator
from pathlib import Path

from traineta.errors import TrainetaError
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.logs.readers import cells
from traineta.logs.readers.layout import find_layout
from traineta.logs.readers.reader import LogError, LogReader, Record
from traineta.logs.settings_beside import settings_beside
from traineta.logs.sources.loop_log import LoopLog
from traineta.loops import names
from traineta.loops.facts import Count, Facts, Outcome, Remarks, Time
from traineta.loops.overrides import Overrides
from traineta.loops.text.thinning import Moment

ROWS_SNIFFED = 20
OUTCOMES: dict[object, Outcome] = {
    "finished": "finished",
    "failed": "failed",
    "interrupted": "failed",
}

Format = Callable[[Path], LogReader]


def counts_steps(format: Format, path: Path, given: Overrides) -> bool:
    """Whether a table tells of its cap in each row, or has a cap and times but no one metric."""
    with contextlib.suppress(OSError, TrainetaError):
        reader = format(path)
        first_rows = itertools.islice(reader.records(True), ROWS_SNIFFED)
        rows = [_facts_in(row, cells.TimeColumn()) for row in first_rows]
        if any(count.total and count.noun == "step" for facts in rows for count in facts.counts):
            return True
        if not any(facts.counts and facts.times for facts in rows) or given.metric:
            return False
        beside = settings_beside(path).settings
        has_cap = given.max_epochs or reader.metadata.cap or beside.keys() & {"epochs", "steps"}
        return bool(has_cap) and not _has_a_metric(format(path))
    return False


def _has_a_metric(reader: LogReader) -> bool:
    try:
        find_layout(reader, None, to_the_end=True)
    except LogError:
        return False
    return True


class StepTable(LoopLog):
    """The rows of any format that has a reader, as facts."""

    def __init__(self, format: Format, path: Path, given: Overrides) -> None:
        self._format = format
        super().__init__(path, given)

    def poll(self, state: RunState) -> Iterator[events.Event]:
        yield from super().poll(state)
        if self.outcome is None and self._reader.metadata.outcome == "abandoned":
            self.outcome = "abandoned"

    def _open(self) -> None:
        self._reader = self._format(self._path)
        self._reader.follow(())
        self._time_column = cells.TimeColumn()
        self._stated: Remarks | None = None

    def _moments(self, at: float | None) -> Iterator[Moment]:
        for row in self._reader.records(self.to_the_end):
            yield at, _facts_in(row, self._time_column)
        metadata = self._reader.metadata
        cap = {"steps" if metadata.cap_is_steps else "epochs": metadata.cap or 0.0}
        stated = Remarks(cap, outcome=OUTCOMES.get(metadata.outcome))
        if stated != self._stated:
            self._stated = stated
            yield at, Facts(remarks=stated)

    @property
    def _was_replaced(self) -> bool:
        return self._reader.was_replaced

    @property
    def _modified_at(self) -> float:
        return self._reader.modified_at


def _facts_in(row: Record, time_column: cells.TimeColumn) -> Facts:
    filled = tuple(name for name, cell in row.items() if name and not cells.is_missing(cell))
    columns = names.columns_of_a_row(filled)
    facts = Facts(shape=filled)
    step, _, total = str(row.get(columns.step)).partition("/")
    done = cells.count(step)
    epoch = cells.or_nan(row.get(columns.epoch))
    if 0 <= done < math.inf:
        cap = cells.count(total or row.get(columns.total))
        facts.counts.append(Count("step", "step", done, cap if 0 < cap < math.inf else None))
    if 0 <= epoch < math.inf and not (facts.counts and facts.counts[0].total):
        is_exact = not epoch.is_integer()
        facts.counts.append(Count("epoch", "epoch", epoch, is_exact=is_exact, cue="ends"))
    if columns.time:
        unit = names.split_words(columns.time)[-1]
        seconds = time_column.seconds(row[columns.time]) * names.SECONDS_IN.get(unit, 1)
        facts.times.append(Time(columns.time, "span", seconds))
    numbers = {name: cells.or_nan(row[name]) for name in columns.values}
    facts.values = {name: number for name, number in numbers.items() if not math.isnan(number)}
    return facts
