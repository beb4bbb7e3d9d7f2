"""A table as one JSON value: a list of rows, or a list for each column, as Keras's history is."""

import itertools
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from traineta.logs.readers.json_lines import flatten
from traineta.logs.readers.reader import (
    Candidate,
    Certainty,
    Claim,
    InvalidFileError,
    LogError,
    LogReader,
    Record,
)
from traineta.loops.names import speaks_of_validation

# Matches the start of [{"loss": 0.41}] and of {"loss": [0.41]}.
_OPENING = re.compile(
    r"""
    \s*
    (
        \[ \s* \{ \s* "                 # a list of rows
      | \{ \s* "[^"]*" \s* : \s* \[     # or a list for each column
    )
    """,
    re.VERBOSE,
)
# Matches a first line that closes an object, where the second line opens another.
_SECOND_OBJECT = re.compile(r".*\}\s*\n\{")
# Matches the lines before a pasted table, such as "```json", "# history" and "// history".
_PREAMBLE = re.compile(r"(\s*(```|~~~|#|//).*\n)*")
# Matches a closing "```" and all that follows it.
_AFTER_FENCE = re.compile(r"\n(```|~~~).*", re.DOTALL)
LARGEST_BYTES = 32 * 2**20


def claim(candidate: Candidate) -> Claim | None:
    """Claims a text that opens as a table does, and has no second object on its second line."""
    start = _unwrapped(candidate.start)
    if not _OPENING.match(start) or has_second_object(start.lstrip()):
        return None
    # Other output may also begin with a comment and an object.
    is_alone = start == candidate.start or is_whole_table(start)
    is_likely = is_alone and speaks_of_validation(start)
    return Claim(Certainty.LIKELY if is_likely else Certainty.POSSIBLE, candidate.path)


def is_whole_table(text: str) -> bool:
    """Whether a text is a table in JSON and nothing else, but for a fence or comments above it."""
    text = _unwrapped(text)
    try:
        return bool(_OPENING.match(text) and json.loads(text))
    except (ValueError, RecursionError):
        return False


def _unwrapped(text: str) -> str:
    """A text without its Markdown fence and its opening comments. Lines keep their numbers."""
    preamble = _PREAMBLE.match(text)
    assert preamble
    return "\n" * preamble[0].count("\n") + _AFTER_FENCE.sub("", text[preamble.end() :])


def _value_in(path: Path) -> Any:
    content = path.read_bytes()
    return json.loads(_unwrapped(content.decode(json.detect_encoding(content))))


def has_second_object(start: str) -> bool:
    """Whether a text goes on with another object on its second line, as JSON Lines do."""
    return _SECOND_OBJECT.match(start) is not None


def is_written(path: Path) -> bool:
    """Whether a JSON file is whole, and its writer not part of the way through it."""
    if path.stat().st_size > LARGEST_BYTES:
        # Its reader will refuse it, and say why.
        return True
    try:
        return _value_in(path) is not None
    except (ValueError, RecursionError):
        return False


class JsonTable(LogReader):
    """The reader of a table in JSON. It is rewritten as a whole, so it is read as a whole."""

    is_any_write_progress = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._read_at: float | None = None

    def records(self, to_the_end: bool) -> Iterator[Record]:
        if self._read_at is not None:
            return
        self._read_at = self.modified_at
        if self.path.stat().st_size > LARGEST_BYTES:
            raise LogError(f"{self.path} is over {LARGEST_BYTES >> 20} MB; log a line to a check")
        try:
            yield from self._rows(_value_in(self.path))
        except json.JSONDecodeError as error:
            raise InvalidFileError(self.path, "JSON", error) from None
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
            raise LogError(f"{self.path} is no table in UTF-8 JSON; name another log") from error

    @property
    def was_replaced(self) -> bool:
        return self.modified_at != self._read_at and is_written(self.path)

    def _rows(self, table: Any) -> list[Record]:
        """The records in the file's decoded value."""
        if isinstance(table, list):
            return [flatten(row) for row in table]
        columns = {name: cells for name, cells in table.items() if isinstance(cells, list)}
        rows = itertools.zip_longest(*columns.values())
        return [dict(zip(columns, row, strict=True)) for row in rows]
