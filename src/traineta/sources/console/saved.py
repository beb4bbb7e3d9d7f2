"""Console output in a file, such as a slurm-123.out."""

import itertools
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from traineta.core import events
from traineta.core.state import RunState
from traineta.history.liveness import Liveness
from traineta.readers import names
from traineta.readers.inference import Overrides
from traineta.readers.reader import Candidate, Certainty, Claim, LogError, NothingYetError
from traineta.readers.text import TextLines
from traineta.sources.console.parser import ConsoleParser
from traineta.sources.console.reader import LineReader
from traineta.sources.console.redraws import without_redraws
from traineta.sources.log import LogSource, header_for

BUFFERED_S = 20.0  # output to a file comes late
LONGEST_CITED = 160
TABLES = (".csv", ".tsv", ".json", ".jsonl", ".ndjson")
SOURCES = (
    ".md",
    ".rst",
    ".html",
    ".tex",
    ".py",
    ".ipynb",
    ".sh",
    ".c",
    ".cpp",
    ".js",
    ".yaml",
    ".yml",
)
LINES_SNIFFED = 3000
TITLE_LINES = 5  # above a table that is a file of its own

_OBJECT = re.compile(r"""(^|\])\{ ?["']""")
_MAY_TELL = re.compile(r"\d\.\d|\d/ ?\d|(?i:epoch|loss|valid|test|traceback|interrupt|cancelled)")
_LINE_END = re.compile(r"[\r\n]+")


def claim(candidate: Candidate) -> Claim | None:
    """A text that counts epochs, steps or rounds beside their figures, or that shows a crash."""
    suffix = candidate.path.suffix.lower()
    is_document = suffix in SOURCES or candidate.path.stem.lower() in ("readme", "changelog")
    if is_document and not candidate.is_folder:
        raise LogError(f"{candidate.path} is a document or source code, and no training log")
    certainty = _certainty(candidate.start) if candidate.is_text and suffix not in TABLES else None
    return Claim(certainty, candidate.path) if certainty else None


def _certainty(start: str) -> Certainty | None:
    reader, certainty, values, positions = LineReader(), None, 0, 0
    has_bars = "%|" in start
    texts = without_redraws((text, True) for text in _LINE_END.split(start))
    telling = (
        (number, text) for number, (text, _) in enumerate(texts) if _MAY_TELL.search(text, 0, 300)
    )
    for number, text in itertools.islice(telling, LINES_SNIFFED):
        is_object = _OBJECT.search(text) and not (has_bars and "'eval_loss'" in text)  # so a table
        for line in () if is_object else reader.read(text):
            if line.is_row and number - positions <= TITLE_LINES and reader.stamp is None:
                return None
            has_position = bool(line.epoch or line.step is not None or line.bar)
            positions += has_position
            if positions and (line.followed or names.candidates(line.figures)):
                values += 2 if has_position else 1  # one alone may be a test after the training
            is_header = line.epoch and line.text.rstrip().endswith(f"/{line.epoch.total}")
            if line.rounds_done is not None or is_header or values > 1:
                return Certainty.LIKELY
            if (
                (positions and line.has_metric)
                or (line.epoch and line.epoch.total)
                or line.remarks.outcome == "failed"
            ):
                certainty = Certainty.POSSIBLE
    return certainty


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
        if self._heard is not None and parser.has_position and not parser.clock.has_times:
            at = self._heard_at + modified_at - self._heard
        for text, is_whole in without_redraws(self._lines.read(self.to_the_end)):
            yield from parser.feed(at, text, state, is_whole)
        yield from parser.flush(state, is_all=True)
        self._heard, self._heard_at = modified_at, parser.clock.now if at is None else at
        self._require_understanding()
        self.patience, self.outcome = parser.patience, parser.outcome
        if self.outcome is None and self.has_run_its_course(state):
            self.outcome = "finished"
        self.is_timed = len(state.timeline.marks) > 1
        self.example = self._example(state)

    def liveness(self, state: RunState) -> Liveness:
        assert self._heard is not None
        intervals = state.timeline.intervals(state.timeline.marks[-20:])
        usual_s = max(it.seconds for it in intervals) + BUFFERED_S if intervals else None
        return Liveness(self._heard - self._heard_at, self._heard, usual_s)

    def _read_anew(self) -> None:
        self._lines = TextLines(self._path)
        self._parser = ConsoleParser(self._given, self._given.max_epochs)
        self._heard, self._heard_at = None, 0.0

    def _require_understanding(self) -> None:
        parser, wanted = self._parser, self._given.metric
        if rivals := parser.series.rivals:
            flags = " or ".join(f"--metric {shlex.quote(name)}" for name in rivals[:10])
            raise LogError(
                f"{self._path} has several validation values, and no sign of which one counts; "
                f"pass {flags}"
            )
        if wanted and not parser.series.followed and parser.names:
            found = ", ".join(map(shlex.quote, [*parser.names][:25]))
            raise NothingYetError(
                f"{self._path} has no value {wanted!r}; it has {found}; name one with --metric"
            )
        if not (parser.is_training or parser.series.followed or parser.outcome == "failed"):
            raise NothingYetError(f"{self._path} is no training log, or shows no epoch or step yet")

    def _example(self, state: RunState) -> str | None:
        series = self._parser.series.followed
        if series is None:
            return None
        text = " ".join(series.text.split())
        cited = text if len(text) <= LONGEST_CITED else f"{text[:LONGEST_CITED]}..."
        read = f"{series.name} = {series.values[-1]:g}"
        return f'Check {state.progress.checks:,} was read as {read}, from "{cited}".'
