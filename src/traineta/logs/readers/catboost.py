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
    """CatBoost's file, or the folder that holds it."""
    path = candidate.path / LOG if candidate.is_folder else candidate.path
    is_own = (path.name == LOG and path.is_file()) or '"learn_sets":' in candidate.start[:5000]
    return Claim(Certainty.CERTAIN, path) if is_own else None


class CatBoost(LogReader):
    """The reader of CatBoost's log: a line that names the metrics, then one for each round."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.metadata = LogMetadata(unit="round", first_epoch=0)
        self._tail = FileTail(path)
        self._names: dict[str, list[str]] = {}  # of the figures of each set

    def records(self, to_the_end: bool) -> Iterator[Record]:
        for text in self._tail.matches(ENTRY):  # its closing brackets are rewritten each round
            try:
                entry = json.loads(text)
            except (ValueError, RecursionError):
                continue
            try:
                if "iteration_count" in entry:
                    self._note(entry)
                else:
                    yield self._record(entry)
            except (LookupError, TypeError) as error:
                raise LogError(f"{self.path} is not as CatBoost writes it") from error

    @property
    def was_replaced(self) -> bool:
        return self._tail.was_replaced

    def _note(self, meta: dict[str, Any]) -> None:
        """Notes the cap and the names. CatBoost's stopper follows the last set's first metric."""
        for kind in ("learn", "test"):
            sets, metrics = meta[f"{kind}_sets"], meta[f"{kind}_metrics"]
            for name in sets:
                prefix = "" if kind == "test" and name == sets[-1] else f"{name}/"
                self._names[name] = [prefix + metric["name"] for metric in metrics]
        self.metadata.cap = as_count(meta["iteration_count"])
        self.metadata.names = [name for names in self._names.values() for name in names]
        if meta["test_sets"] and meta["test_metrics"]:
            first = meta["test_metrics"][0]
            self.metadata.metric = first["name"]
            self.metadata.mode = "max" if first["best_value"] == "Max" else "min"

    def _record(self, entry: dict[str, Any]) -> Record:
        record = {EPOCH: entry["iteration"], CLOCK: entry.get("passed_time")}
        for name, names in self._names.items():
            record |= zip(names, entry.get(name, ()), strict=False)
        return record
