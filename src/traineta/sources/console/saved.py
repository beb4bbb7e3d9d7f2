"""Console output in a file, such as a slurm-123.out."""

import re
from collections.abc import Iterator
from pathlib import Path

from traineta.core import events
from traineta.core.state import RunState
from traineta.history.liveness import Liveness
from traineta.readers import names
from traineta.readers.inference import Overrides
from traineta.readers.reader import Candidate, Certainty, Claim, LogError, NothingYetError
from traineta.readers.text import TextLines
from traineta.sources.console.lines import parse_lines
from traineta.sources.console.parser import ConsoleParser
from traineta.sources.log import LogSource, header_for

BUFFERED_S = 20.0  # output to a file comes late
_OBJECT = re.compile(r"""\{ ?["']""")
_MAY_TELL = re.compile(r"^.*(?:epoch|val|test|dev|improve|\]\s).*$", re.IGNORECASE | re.MULTILINE)


def claim(candidate: Candidate) -> Claim | None:
    """A text with rounds of boosting, or with epochs that have a header or validation values."""
    has_epochs, values = False, 0
    for text in _MAY_TELL.findall(candidate.start.replace("\r", "\n")):
        for line in () if _OBJECT.search(text) else parse_lines(text):  # objects are a table
            has_epochs |= line.epoch is not None
            if has_epochs and names.candidates(line.figures):
                values += 2 if line.epoch else 1  # one alone may be a test after the training
            is_header = line.epoch and text.rstrip().endswith(f"/{line.epoch.total}")
            if line.rounds_done is not None or line.patience or is_header or values > 1:
                return Claim(Certainty.LIKELY, candidate.path)
    return None


class SavedConsole(LogSource):
    """A saved log. Its old lines have only the times that they state; new ones, their arrival."""

    _heard: float | None  # when it was last written, in POSIX seconds
    _heard_at: float  # the same on the run's own clock

    def __init__(self, path: Path, given: Overrides) -> None:
        super().__init__(header_for(path), given)
        self._path = path
        self._read_anew()

    def poll(self, state: RunState) -> Iterator[events.Event]:
        if self._lines.was_replaced:
            self._read_anew()
        parser, modified_at = self._parser, self._path.stat().st_mtime
        at = None
        if self._heard is not None and parser.has_position and not parser.has_durations:
            at = self._heard_at + modified_at - self._heard
        for text, is_whole in self._lines.read(self.to_the_end):
            yield from parser.feed(at, text, state, is_whole)
        yield from parser.flush(state, is_all=True)
        self._heard, self._heard_at = modified_at, parser.now if at is None else at
        if not state.checks.values:
            raise self._why_no_checks()
        self.patience, self.outcome = parser.patience, parser.outcome
        if self.has_run_its_course(state):
            self.outcome = "finished"
        self.is_timed = len(state.timeline.marks) > 1

    def liveness(self, state: RunState) -> Liveness:
        assert self._heard is not None
        intervals = state.timeline.intervals(state.timeline.marks[-20:])
        usual_s = max(it.seconds for it in intervals) + BUFFERED_S if intervals else None
        return Liveness(self._heard - self._heard_at, self._heard, usual_s)

    def _read_anew(self) -> None:
        self._lines = TextLines(self._path)
        self._parser = ConsoleParser(self._given, self._given.max_epochs)
        self._heard, self._heard_at = None, 0.0

    def _why_no_checks(self) -> LogError:
        wanted, found = self._given.metric, ", ".join(map(repr, [*self._parser.names][:25]))
        if not found:
            return NothingYetError(f"{self._path} is no training log, or has no check yet")
        cause = f"has no value {wanted!r}" if wanted else "has no validation metric"
        return NothingYetError(f"{self._path} {cause}; it has {found}; name one with --metric")
