"""An object to a line: JSON, or a dict as Python prints it, as Transformers does."""

import ast
import contextlib
import json
import re
from collections.abc import Iterator

from traineta.logs.readers.csv_table import SPLITS, TABLE_SUFFIXES, prefix_with_split
from traineta.logs.readers.reader import Candidate, Certainty, Claim, LineReader, Record
from traineta.loops.columns import CLOCK
from traineta.loops.names import speaks_of_validation

# Matches {"loss": 0.41} and {'loss': 0.41}, with or without a comma after it.
_OBJECT = re.compile(r"""\{ ?["'].*\},?\s*$""")
# Matches the value in {'loss': nan}, which is no Python literal.
_NOT_FINITE = re.compile(r": (nan|inf)\b")
LONGEST_LITERAL = 20_000


def claim(candidate: Candidate) -> Claim | None:
    """Claims a text in which some line ends with an object, unless it is named as a table.

    A lone object among other output is more likely to hold the settings than a check.
    """
    path = candidate.path
    if path.suffix.lower() in TABLE_SUFFIXES:
        return None
    lines = [line for line in candidate.start.splitlines() if line.strip()]
    objects = [text for text in map(_from_first_brace, lines) if _OBJECT.match(text)]
    if not objects:
        return None
    recurs = len(set(objects)) > 1 or len(objects) == len(lines)
    is_likely = recurs and speaks_of_validation("\n".join(objects))
    return Claim(Certainty.LIKELY if is_likely else Certainty.POSSIBLE, path)


class JsonLines(LineReader):
    """The reader of a text with an object to a line, which may lie among other output."""

    _iteration = 0
    _clock = 0.0

    def records(self, to_the_end: bool) -> Iterator[Record]:
        for line, _ in self._lines.read(to_the_end):
            entries = _object_in(line)
            if not isinstance(entries, dict):
                continue
            record = flatten(entries)
            if "data_time" in record or self._clock:
                record = self._with_clock(record)
            yield record

    def _with_clock(self, record: Record) -> Record:
        """The record with the run's time so far in place of its own times.

        Beside a `data_time`, as in mmengine and detectron2, `time` is that of one iteration.
        """
        iteration = record.get("iter", record.get("iteration"))
        iteration_s = record.get("time")
        is_training = record.get("mode", "train") == "train"
        if is_training and isinstance(iteration, int) and isinstance(iteration_s, int | float):
            self._advance_clock(iteration, iteration_s)
        figures = {name: cell for name, cell in record.items() if name not in ("time", "data_time")}
        if iteration is None:
            # This is how mmengine logs a validation.
            figures |= {f"val/{name}": cell for name, cell in figures.items() if name != "step"}
        return figures | {CLOCK: self._clock}

    def _advance_clock(self, iteration: int, iteration_s: float) -> None:
        """Adds the time of the iterations since the last record. Their count may start anew."""
        new_iterations = iteration
        if iteration > self._iteration:
            new_iterations -= self._iteration
        self._iteration = iteration
        self._clock += new_iterations * iteration_s


def _from_first_brace(line: str) -> str:
    """A line from its first "{" on. With no brace, its last character."""
    return line[line.find("{") :]


def _object_in(line: str) -> object:
    """The value that a line ends with, or None for other output or a torn line."""
    text = _from_first_brace(line).rstrip(", ")
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        if text.endswith("}") and len(text) < LONGEST_LITERAL:
            return ast.literal_eval(_NOT_FINITE.sub(r": '\1'", text))
    return None


def flatten(entries: dict[object, object]) -> Record:
    """An object as a record, with an inner object's entries named as in val/loss."""
    record: dict[str, object] = {}
    for name, value in entries.items():
        if isinstance(value, dict):
            record |= {f"{name}/{inner}": figure for inner, figure in value.items()}
        else:
            record[str(name)] = value
    for split in SPLITS:
        if isinstance(record.get(split), str):
            return prefix_with_split(record, split)
    return record
