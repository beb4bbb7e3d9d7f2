"""A JSON object to a line."""

import json
from collections.abc import Iterator

from traineta.logs.reader import Reader, Record
from traineta.logs.tables import SPLITS, by_split


class JsonLines(Reader):
    def records(self, to_the_end: bool) -> Iterator[Record]:
        for line, _ in self._lines(to_the_end):
            try:
                record = json.loads(line)
            except (ValueError, RecursionError):  # other output, or a torn line
                continue
            if isinstance(record, dict):
                yield _flat(record)


def _flat(record: dict[str, object]) -> Record:
    for name, value in list(record.items()):
        if isinstance(value, dict):
            del record[name]
            record |= {f"{name}/{inner}": figure for inner, figure in value.items()}
    split = next((name for name in SPLITS if isinstance(record.get(name), str)), None)
    return by_split(record, split) if split else record
