"""Ultralytics and YOLOv5: results.csv, with args.yaml or opt.yaml beside it."""

import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from traineta.logs.readers.cells import or_nan
from traineta.logs.readers.csv_table import CsvTable
from traineta.logs.readers.reader import (
    Candidate,
    Certainty,
    Claim,
    Record,
    as_count,
    read_settings,
)
from traineta.loops.columns import WAIT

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
    """Whether a folder is a YOLO run's, which its settings tell before there are results."""
    return any({"imgsz", "epochs"} <= read_settings(folder / name).keys() for name in SETTINGS)


class Yolo(CsvTable):
    """YOLO's table, with the fitness that its stopper follows as one more column.

    No file states the version, so it is told by the settings that came and went with it.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        files = [path.with_name(name) for name in SETTINGS]
        self._settings = settings = read_settings(files[0]) or read_settings(files[1])
        self._weights: dict[str, float] | None = None
        metadata, hours = self.metadata, or_nan(settings.get("time"))
        metadata.metric, metadata.mode = FITNESS, "max"
        metadata.patience, metadata.zero_is_a_gain = as_count(settings.get("patience")), True
        metadata.max_time_s = hours * 3600 if hours > 0 else None
        metadata.cap = None if metadata.max_time_s else as_count(settings.get("epochs"))
        saves_its_counter = "distill_model" in settings and "end2end" not in settings
        self._stopper = None if saves_its_counter else _OlderStopper(settings)

    def records(self, to_the_end: bool) -> Iterator[Record]:
        for row in super().records(to_the_end) if self.path.exists() else ():
            if self._weights is None:
                self._weights = self._weights_for(list(row))
            yield self._with_fitness(row, self._weights) if self._weights else row
        if self._weights is None:  # no row yet
            self.metadata.names = [FITNESS]
        plot = self.path.with_name("results.png")  # is drawn when training has ended
        has_ended = self._weights and plot.exists() and plot.stat().st_mtime >= self.modified_at
        self.metadata.outcome = "finished" if has_ended else None

    @property
    def was_replaced(self) -> bool:
        return self.path.exists() and super().was_replaced

    @property
    def modified_at(self) -> float:
        return (self.path if self.path.exists() else self.path.parent).stat().st_mtime

    def _with_fitness(self, row: Record, weights: dict[str, float]) -> Record:
        parts = [weight * or_nan(row.get(name)) for name, weight in weights.items()]
        fitness = sum(part for part in parts if not math.isnan(part))
        wait = self._stopper.wait_after(row, fitness) if self._stopper else None
        return {**row, FITNESS: fitness, WAIT: wait}

    def _weights_for(self, names: list[str]) -> dict[str, float]:
        """The weight of each column in the fitness, with a note of which were assumed.

        Ultralytics dropped mAP50 from the fitness in 8.3.198, just after `compile` came in.
        """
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


class _OlderStopper:
    """Counts patience as YOLOv5 and most versions of Ultralytics do: anew after each resume.

    In YOLOv5, and in Ultralytics before about 8.3.100, a tie with the best is a gain too. Where
    the version is in doubt the lower count is the safer, since results.png tells of the real end.
    """

    def __init__(self, settings: dict[str, Any]) -> None:
        self._tie_is_a_gain = bool(settings) and settings.keys().isdisjoint({"cutmix", "compile"})
        was_resumed = str(settings.get("resume", "")).lower() not in ("", "false", "null")
        patience = as_count(settings.get("patience"))
        self._most_if_untimed = patience - 1 if patience and was_resumed else math.inf
        self._best, self._wait = 0.0, 0
        self._epoch = self._time = math.nan

    def wait_after(self, row: Record, fitness: float) -> float:
        """A resume shows as a step back in the epoch or the time. With no times it may not show."""
        epoch, time = or_nan(row.get("epoch")), or_nan(row.get("time"))
        if epoch <= self._epoch or time < self._time:
            self._best = 0.0
        self._epoch, self._time = epoch, time
        if (
            fitness > self._best
            or not self._best
            or (fitness == self._best and self._tie_is_a_gain)
        ):
            self._best, self._wait = fitness, 0
        else:
            self._wait += 1
        return min(self._wait, self._most_if_untimed) if math.isnan(time) else self._wait
