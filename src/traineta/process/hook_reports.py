"""What the hooks in a command's processes report, put in order with the command's output."""

import json
import platform
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, get_args

import msgspec

from traineta.core import events
from traineta.core.shifting import shifted
from traineta.errors import logger
from traineta.history.tail import FileTail
from traineta.portable import events as of_training
from traineta.portable.hooks import reporter
from traineta.portable.observations import LineMark, Observation, SettingsSeen
from traineta.sources.loop import Item, Printed

LATEST_S = 0.2  # how late a report or a line may reach the monitor, and still be put in its place

_KINDS = {kind.__name__: kind for kind in (*get_args(of_training.Event), *get_args(Observation))}


class Report(NamedTuple):
    """A line of output, an observation or an event of a fit, on the monitor's clock."""

    at: float
    news: Item | events.Event
    process: Path | None = None  # by its file
    mark: LineMark | None = None


@dataclass
class _Process:
    """The file of one process."""

    tail: FileTail
    is_here: bool = True
    fit_began_at: float = 0.0


class HookReports:
    """Reads the files that `portable.hooks.reporter` writes, and merges them with the output."""

    def __init__(self, folder: Path | None, began: float) -> None:
        self._folder, self._began = folder, began
        self._processes: dict[Path, _Process] = {}
        self._lines: deque[Report] = deque()
        self._reports: list[Report] = []
        self._has_loop = False

    def add_line(self, at: float, line: Printed) -> None:
        self._lines.append(Report(at, line))

    def take(self, now: float, is_last: bool) -> Iterator[Report]:
        """All that is new. Where a loop is observed, the latest is held back until it is sure."""
        self._reports += self._read()
        self._reports.sort(key=lambda it: it.at)
        is_holding = self._has_loop and not is_last
        until = now - LATEST_S if is_holding else float("inf")
        ready = [it for it in self._reports if it.at <= until]
        self._reports = self._reports[len(ready) :]
        for report in ready:
            yield from (self._lines.popleft() for _ in range(self._lines_before(report)))
            yield report
        while self._lines and self._lines[0].at <= until - 2 * reporter.MARKED_FOR_S:
            yield self._lines.popleft()

    def _lines_before(self, report: Report) -> int:
        """How many were printed before it, though they may have reached the relay after."""
        count, mark = 0, report.mark
        for number, line in enumerate(self._lines, start=1):
            if line.at > report.at + LATEST_S or (line.at > report.at and not mark):
                break
            assert isinstance(line.news, Printed)
            if mark and line.at >= mark.printed_at - self._began and mark.names(line.news.text):
                count, mark = number, None
            elif line.at <= report.at:
                count = number
        return count

    def _read(self) -> Iterator[Report]:
        for path in self._folder.glob(f"*{reporter.SUFFIX}") if self._folder else ():
            process = self._processes.get(path) or _Process(FileTail(path))
            self._processes[path] = process
            try:
                for line in process.tail.lines() if process.tail.has_more else ():
                    if report := self._report(json.loads(line), process):
                        yield report
            except (OSError, ValueError, LookupError, msgspec.MsgspecError) as error:
                logger.debug("lost a report of the hooks: %s", error)

    def _report(self, record: dict[str, object], process: _Process) -> Report | None:
        if reporter.HOST in record:
            process.is_here = record[reporter.HOST] == platform.node()
            return None
        news = msgspec.convert(record, _KINDS[str(record[reporter.KIND])], strict=False)
        if isinstance(news, events.OfParts):
            return Report(news.at - self._began, shifted(news, -self._began), process.tail.path)
        if isinstance(news, events.FitBegan):
            process.fit_began_at, news = news.at - self._began, replace(news, at=0.0)
        if not isinstance(news, get_args(Observation)):
            event = shifted(news, process.fit_began_at)
            return Report(event.at, event, process.tail.path)
        if not isinstance(news, SettingsSeen):
            if not process.is_here:  # its file comes too late to be put in order with the output
                return None
            self._has_loop = True
        mark = msgspec.convert(record[reporter.MARK], LineMark | None)
        return Report(news.at - self._began, news, process.tail.path, mark)
