"""Ultralytics and YOLOv5: results.csv, with args.yaml or opt.yaml beside it."""

import math
import re
from collections.abc import Iterator
from pathlib import Path

from traineta.readers.cells import or_nan
from traineta.readers.csv_table import CsvTable
from traineta.readers.reader import Candidate, Certainty, Claim, Record, as_count, settings_in

SETTINGS = ("args.yaml", "opt.yaml")
FITNESS = "fitness"
_OWN_COLUMN = re.compile(r"metrics/(map|accuracy_top|miou)", re.IGNORECASE)


def claim(candidate: Candidate) -> Claim | None:
    """A run's folder, its settings, or a table with YOLO's columns under any name."""
    path, start = candidate.path, candidate.start
    folder = path if candidate.is_folder else path.parent
    if (candidate.is_folder or path.name in SETTINGS) and is_yolo(folder):
        results = folder / "results.csv"
        return Claim(Certainty.CERTAIN, results, [results if results.exists() else folder])
    is_own = _OWN_COLUMN.search(start[:5000]) and "|" not in start
    return Claim(Certainty.CERTAIN, path) if is_own else None


def is_yolo(folder: Path) -> bool:
    """From its start, before there are results."""
    return any({"imgsz", "epochs"} <= settings_in(folder / name).keys() for name in SETTINGS)


class Yolo(CsvTable):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        files = [path.with_name(name) for name in SETTINGS]
        self._settings = settings_in(files[0]) or settings_in(files[1])
        self._weights: dict[str, float] | None = None
        metadata, hours = self.metadata, or_nan(self._settings.get("time"))
        metadata.names, metadata.metric, metadata.mode = [FITNESS], FITNESS, "max"
        metadata.patience, metadata.zero_is_a_gain = as_count(self._settings.get("patience")), True
        metadata.max_time_s = hours * 3600 if hours > 0 else None
        metadata.cap = None if metadata.max_time_s else as_count(self._settings.get("epochs"))

    def records(self, to_the_end: bool) -> Iterator[Record]:
        for row in super().records(to_the_end) if self.path.exists() else ():
            if self._weights is None:
                self._weights = self._weights_for(list(row))
            parts = [weight * or_nan(row.get(name)) for name, weight in self._weights.items()]
            fitness = sum(part for part in parts if not math.isnan(part))
            yield {**row, FITNESS: fitness} if parts else row
        if self._weights is None and FITNESS not in self.metadata.names:  # a header alone
            self.metadata.names.append(FITNESS)
        plot = self.path.with_name("results.png")  # is drawn when training has ended
        has_ended = self._weights and plot.exists() and plot.stat().st_mtime >= self.modified_at
        self.metadata.outcome = "finished" if has_ended else None

    @property
    def was_replaced(self) -> bool:
        return self.path.exists() and super().was_replaced

    @property
    def modified_at(self) -> float:
        return (self.path if self.path.exists() else self.path.parent).stat().st_mtime

    def _weights_for(self, names: list[str]) -> dict[str, float]:
        """Ultralytics dropped mAP50 from the fitness in 8.3.198, just after `compile` came in."""
        has_times = "time" in map(str.lower, names)
        is_recent = "compile" in self._settings if self._settings else has_times
        patterns = {
            r"metrics/map_?(50-95|0\.5:0\.95)(\(\w\))?": 1.0 if is_recent else 0.9,
            r"metrics/map_?(50|0\.5)(\(\w\))?": 0.0 if is_recent else 0.1,
            r"metrics/accuracy_top[15]": 0.5,
            r"metrics/(miou|delta1)": 1.0,
        }
        weights = {
            name: weight
            for pattern, weight in patterns.items()
            for name in names
            if weight and re.fullmatch(pattern, name.lower())
        }
        formula = " + ".join(f"{weight:g} {name}" for name, weight in weights.items())
        version = "Ultralytics from 8.3.198" if is_recent else "YOLOv5 and Ultralytics to 8.3.197"
        self.metadata.notes.append(f"fitness is {formula}, as in {version} (--metric)")
        return weights
