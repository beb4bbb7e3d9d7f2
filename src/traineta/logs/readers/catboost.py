"""CatBoost: catboost_training.json in its catboost_info folder, which has a round to a line."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from traineta.history.tail import FileTail
from traineta.hooks.adapters.catboost import ENTRY, LOG
from traineta.logs.readers.reader import (
    Candidate,
    Certainty,
    Claim,
    LogError,
    LogMetadata,
    LogReader,
    Record,
    as_count,
)
from traineta.loops.columns import CLOCK, EPOCH


def claim(candidate: Candidate) -> Claim | None:
    """Claims CatBoost's file under any name, or the folder that holds it."""
    path = candidate.path / LOG if candidate.is_folder else candidate.path
    has_usual_name = path.name == LOG and path.is_file()
    if has_usual_name or '"learn_sets":' in candidate.start[:5000]:
        return Claim(Certainty.CERTAIN, path)
    return None


class CatBoost(LogReader):
    """The reader of CatBoost's log: a line that names the metrics, then one for each round."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.metadata = LogMetadata(unit="round", first_epoch=0, checks_at_cap=True)
        self._tail = FileTail(path)
        self._columns_by_set: dict[str, list[str]] = {}

    def records(self, to_the_end: bool) -> Iterator[Record]:
        # The file is read by entries, since its closing brackets are rewritten each round.
        for text in self._tail.matches(ENTRY):
            try:
                entry = json.loads(text)
            except (ValueError, RecursionError):
                continue
            try:
                if "iteration_count" in entry:
                    self._read_header(entry)
                else:
                    yield self._record(entry)
            except (LookupError, TypeError) as error:
                raise LogError(f"{self.path} is not as CatBoost writes it") from error

    @property
    def was_replaced(self) -> bool:
        return self._tail.was_replaced

    def _read_header(self, header: dict[str, Any]) -> None:
        """Notes the cap and the names. CatBoost's stopper follows the last set's first metric."""
        for kind in ("learn", "test"):
            sets = header[f"{kind}_sets"]
            metrics = header[f"{kind}_metrics"]
            for set_name in sets:
                is_followed = kind == "test" and set_name == sets[-1]
                prefix = "" if is_followed else f"{set_name}/"
                self._columns_by_set[set_name] = [prefix + metric["name"] for metric in metrics]
        metadata = self.metadata
        metadata.cap = as_count(header["iteration_count"])
        metadata.names = [name for columns in self._columns_by_set.values() for name in columns]
        if header["test_sets"] and header["test_metrics"]:
            followed = header["test_metrics"][0]
            metadata.metric = followed["name"]
            metadata.mode = "max" if followed["best_value"] == "Max" else "min"

    def _record(self, entry: dict[str, Any]) -> Record:
        record = {EPOCH: entry["iteration"], CLOCK: entry.get("passed_time")}
        for set_name, columns in self._columns_by_set.items():
            record.update(zip(columns, entry.get(set_name, ()), strict=False))
        return record
