"""An object to a line: JSON, or a dict as Python prints it, as Transformers does."""

import ast
import contextlib
import json
import re
from collections.abc import Iterator

from traineta.logs.readers.csv_table import SPLITS, prefix_with_split
from traineta.logs.readers.reader import Candidate, Certainty, Claim, LineReader, Record
from traineta.loops.columns import CLOCK
from traineta.loops.names import speaks_of_validation

_OBJECT = re.compile(r"""\{ ?["'].*\},?\s*$""")
LONGEST_LITERAL = 20_000


def claim(candidate: Candidate) -> Claim | None:
    """A text in which some line ends with an object, unless it is named as a table.

    A lone object among other output is more likely to hold the settings than a check.
    """
    path, lines = candidate.path, [it for it in candidate.start.splitlines() if it.strip()]
    objects = [it for line in lines if _OBJECT.match(it := line[line.find("{") :])]
    if path.suffix.lower() in (".csv", ".tsv") or not objects:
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
            if isinstance(entries := _object_in(line), dict):
                record = flatten(entries)
                yield self._timed(record) if "data_time" in record or self._clock else record

    def _timed(self, record: Record) -> Record:
        """Beside a `data_time`, as in mmengine and detectron2, `time` is that of one iteration."""
        iteration, seconds = record.get("iter", record.get("iteration")), record.get("time")
        is_training = record.get("mode", "train") == "train" and iteration is not None
        if is_training and isinstance(iteration, int) and isinstance(seconds, int | float):
            done = iteration - self._iteration if iteration > self._iteration else iteration
            self._iteration, self._clock = iteration, self._clock + done * seconds
        figures = {name: it for name, it in record.items() if name not in ("time", "data_time")}
        if iteration is None:  # mmengine's validation
            figures |= {f"val/{name}": it for name, it in figures.items() if name != "step"}
        return figures | {CLOCK: self._clock}


def _object_in(line: str) -> object:
    """The value that a line ends with, or None for other output or a torn line."""
    text = line[line.find("{") :].rstrip(", ")
    with contextlib.suppress(ValueError, RecursionError):
        return json.loads(text)
    with contextlib.suppress(ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
        if text.endswith("}") and len(text) < LONGEST_LITERAL:
            return ast.literal_eval(re.sub(r": (nan|inf)\b", r": '\1'", text))
    return None


def flatten(entries: dict[object, object]) -> Record:
    """An object as a record, with an inner object's entries named as in val/loss."""
    record: dict[str, object] = {}
    for name, value in entries.items():
        if isinstance(value, dict):
            record |= {f"{name}/{inner}": figure for inner, figure in value.items()}
        else:
            record[str(name)] = value
    split = next((name for name in SPLITS if isinstance(record.get(name), str)), None)
    return prefix_with_split(record, split) if split else record
