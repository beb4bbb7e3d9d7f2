"""What the hooks in a command's processes report, put in order with the command's text."""

import json
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple, get_args

import msgspec

from traineta.errors import logger
from traineta.forecast.state import events
from traineta.forecast.state.shifting import shifted
from traineta.history.tail import FileTail
from traineta.hooks import reporter
from traineta.loops.script import Item, Printed
from traineta.monitor.command.feed import Chunk, Voice
from traineta.portable import events as of_training
from traineta.portable.observations import Observation

LATEST_S = 0.2  # how late a report or a line may reach the monitor, and still be put in its place

_KINDS = {kind.__name__: kind for kind in (*get_args(of_training.Event), *get_args(Observation))}
_UNREADABLE = (OSError, ValueError, LookupError, msgspec.MsgspecError)


class Report(NamedTuple):
    """A line of text, an observation or an event of a fit, on the monitor's clock."""

    at: float
    news: Item | events.Event
    teller: Voice | Path  # a process's file


@dataclass
class _Process:
    """The file of one process."""

    tail: FileTail
    fit_began_at: float = 0.0


class HookReports:
    """Reads what `hooks.reporter` sends, and merges it with the lines of text."""

    def __init__(self, folder: Path | None, began: float) -> None:
        self._folder = folder
        self._began = began
        self._processes: dict[Path, _Process] = {}
        self._reports: list[Report] = []
        self._unfinished: dict[Voice, bytes] = {}
        self._has_hooks = False

    def add_line(self, at: float, voice: Voice, line: Printed) -> None:
        self._has_hooks |= voice.pid is not None
        self._reports.append(Report(at, line, voice))

    def add_observations(self, chunk: Chunk) -> None:
        self._has_hooks = True
        *lines, rest = (self._unfinished.pop(chunk.voice, b"") + chunk.content).split(b"\n")
        if rest:
            self._unfinished[chunk.voice] = rest
        for line in lines:
            try:
                self._reports.append(Report(chunk.at, _parsed(line), chunk.voice))
            except _UNREADABLE as error:
                logger.debug("lost an observation of the hooks: %s", error)

    def take(self, now: float, is_last: bool) -> list[Report]:
        """All that is new. Where hooks are at work, the latest is held back until it is sure."""
        self._reports += self._read()
        self._reports.sort(key=lambda report: report.at)
        until = now - LATEST_S if self._has_hooks and not is_last else math.inf
        ready = [report for report in self._reports if report.at <= until]
        self._reports = self._reports[len(ready) :]
        return ready

    def _read(self) -> Iterator[Report]:
        for path in self._folder.glob(f"*{reporter.SUFFIX}") if self._folder else ():
            process = self._processes.get(path) or _Process(FileTail(path))
            self._processes[path] = process
            try:
                for line in process.tail.lines() if process.tail.has_more else ():
                    yield self._report(_parsed(line), process)
            except _UNREADABLE as error:
                logger.debug("lost a report of the hooks: %s", error)

    def _report(self, news: Observation | events.Event, process: _Process) -> Report:
        path = process.tail.path
        if not isinstance(news, events.Event):
            return Report(news.at - self._began, news, path)
        if isinstance(news, events.OfParts):
            return Report(news.at - self._began, shifted(news, -self._began), path)
        if isinstance(news, events.FitBegan):
            process.fit_began_at = news.at - self._began
            news = replace(news, at=0.0)
        event = shifted(news, process.fit_began_at)
        return Report(event.at, event, path)


def _parsed(line: bytes) -> Observation | events.Event:
    record = json.loads(line)
    news: Observation | events.Event = msgspec.convert(
        record, _KINDS[record[reporter.KIND]], strict=False
    )
    return news
