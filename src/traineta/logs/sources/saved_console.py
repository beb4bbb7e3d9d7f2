"""Console output in a file, such as a slurm-123.out."""

import itertools
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from traineta.forecast.job_forecast import is_a_job
from traineta.forecast.state import events
from traineta.forecast.state.parts_ahead import parts_ahead
from traineta.forecast.state.run_state import RunState
from traineta.history.liveness import Liveness, longest_part_s
from traineta.logs.readers.reader import Candidate, Certainty, Claim, LogError, NothingYetError
from traineta.logs.readers.text import TextLines
from traineta.logs.sources.base import LogSource, header_for
from traineta.loops import names
from traineta.loops.console.context import ContextReader
from traineta.loops.console.lines import parse_line
from traineta.loops.console.parser import ConsoleParser
from traineta.loops.console.part_signs import PartSign, part_sign
from traineta.loops.console.redraws import without_redraws
from traineta.loops.overrides import Overrides
from traineta.loops.shown_parts import PrintedParts

BUFFERED_S = 20.0  # output to a file comes late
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
_OF_TRANSFORMERS = re.compile(r"\{'(eval_)?loss': .{0,2000}'epoch': ")
_MAY_TELL = re.compile(
    r"\d\.\d|\d/ ?\d"
    r"|(?i:epoch|step|iter|loss|valid|test|traceback|interrupt|cancelled|fold|trial|fits)"
)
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
    reader, certainty, values, positions = ContextReader(), None, 0, 0
    has_bars, headings = "%|" in start, 0
    texts = without_redraws((text, True) for text in _LINE_END.split(start))
    telling = (
        (number, text) for number, (text, _) in enumerate(texts) if _MAY_TELL.search(text, 0, 300)
    )
    for number, text in itertools.islice(telling, LINES_SNIFFED):
        if (sign := part_sign(text)) and sign.is_alone and sign.kind in ("result", "start"):
            return Certainty.LIKELY
        headings += bool(sign and sign.is_sure and sign.number is not None)
        certainty = Certainty.POSSIBLE if headings > 1 else certainty
        is_object = _OBJECT.search(text) and not (
            has_bars and _OF_TRANSFORMERS.search(text)
        )  # a table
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
            yield events.JobPlanned(0.0, self._given.parts, is_anew=True)
        parser, modified_at = self._parser, self._path.stat().st_mtime
        at = None
        has_begun = parser.has_position or state.job.groups
        if self._heard is not None and has_begun and not parser.clock.has_times:
            at = self._heard_at + modified_at - self._heard
        for text, is_whole in without_redraws(self._lines.read(self.to_the_end)):
            sign = part_sign(text, is_whole)
            if sign:
                self._parts.take_settings(parser.settings)
                now = parser.time_of(text, self._parts.own_time(sign)) if at is None else at
                yield from self._parts.see(now, sign, state.job)
            if not (sign and sign.is_alone):
                yield from parser.feed(at, text, state, is_whole)
            if state.job.ended and not parser.has_position:
                self._take_result(text, sign)
        yield from parser.flush(state, is_all=True)
        self._heard, self._heard_at = modified_at, parser.clock.now if at is None else at
        self._require_understanding(state)
        self.patience, self.outcome = parser.patience, parser.outcome
        if self.outcome is None and self.has_run_its_course(state):
            self.outcome = "finished"
        if self.outcome != "failed" and is_a_job(state.job):
            self.outcome = "finished" if self._has_job_ended(state) else None
        self.is_timed = len(state.timeline.marks) > 1 or (is_a_job(state.job) and state.at > 0)
        self.example = self._example(state)

    def last_value(self, state: RunState) -> float | None:
        return super().last_value(state) if state.checks.values else self._result

    def liveness(self, state: RunState) -> Liveness:
        assert self._heard is not None
        intervals = state.timeline.intervals(state.timeline.marks[-20:])
        usual_s = max(it.seconds for it in intervals) + BUFFERED_S if intervals else None
        usual_s = longest_part_s(state.job, usual_s)
        return Liveness(self._heard - self._heard_at, self._heard, usual_s)

    def _read_anew(self) -> None:
        self._lines = TextLines(self._path)
        self._parser = ConsoleParser(self._given, self._given.max_epochs)
        self._parts = PrintedParts(self._given.parts)
        self._heard, self._heard_at = None, 0.0
        self._result: float | None = None  # of the latest part, where no fit shows any value
        self._awaits_result = False

    def _take_result(self, text: str, sign: PartSign | None) -> None:
        """A trial's value stands on the line of its end, or on the next."""
        if sign and sign.kind == "result":
            self._result, self._awaits_result = sign.value or self._result, sign.value is None
        elif self._awaits_result and text.strip():
            figures, self._awaits_result = parse_line(text).figures, False
            self._result = next((figures[it] for it in names.candidates(figures)), self._result)

    def _has_job_ended(self, state: RunState) -> bool:
        """The end of a fit is that of the job only if it was the last, or if more is said of it."""
        job, has_fit_ended = state.job, self.outcome == "finished"
        total, loop = parts_ahead(job, state.at).total, job.groups[-1].loop if job.groups else None
        if total is not None:
            is_last = parts_ahead(job, state.at).done_before + job.begun >= total
            return is_last and (has_fit_ended or job.begun == job.ended or bool(state.fit_ended_at))
        if loop is None:
            return has_fit_ended
        return self._parser.has_closed_job and loop.done_before + job.begun > 1

    def _require_understanding(self, state: RunState) -> None:
        parser, wanted = self._parser, self._given.metric
        if rivals := parser.series.rivals:
            flags = " or ".join(f"--metric {shlex.quote(name)}" for name in rivals[:10])
            raise LogError(
                f"{self._path} has several validation values, and no sign of which one counts; "
                f"pass {flags}"
            )
        if wanted and not parser.series.followed and parser.names:
            shown = map(names.shown_name, [*parser.names][:25])
            found = ", ".join(map(shlex.quote, shown))
            raise NothingYetError(
                f"{self._path} has no value {wanted!r}; it has {found}; name one with --metric"
            )
        has_parts = state.job.ended > 1 or any(
            it.loop and it.loop.told_by == "count" for it in state.job.groups
        )
        self.has_fit = parser.is_training or parser.series.followed is not None
        if not (self.has_fit or has_parts or parser.outcome == "failed"):
            raise NothingYetError(f"{self._path} is no training log, or shows no epoch or step yet")

    def _example(self, state: RunState) -> str | None:
        series = self._parser.series.followed
        if series is None:
            return None
        read = f"{series.name} = {series.values[-1]:g}"
        return f"Check {state.progress.checks:,} was read as {read}."
