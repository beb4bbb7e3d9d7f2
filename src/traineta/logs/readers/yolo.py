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
# Matches a column that only YOLO writes, such as "metrics/mAP50(B)".
_YOLO_COLUMN = re.compile(r"metrics/(map|accuracy_top|miou)", re.IGNORECASE)

# These match the columns that make up the fitness, in lower case.
_MAP_50_95 = r"metrics/map_?(50-95|0\.5:0\.95)(\(\w\))?"  # metrics/map50-95(b)
_MAP_50 = r"metrics/map_?(50|0\.5)(\(\w\))?"  # metrics/map_0.5
_ACCURACY = r"metrics/accuracy_top[15]"  # metrics/accuracy_top1
_PER_PIXEL = r"metrics/(miou|delta1)"  # metrics/miou
_RECENT_WEIGHTS = {_MAP_50_95: 1.0, _ACCURACY: 0.5, _PER_PIXEL: 1.0}
_OLDER_WEIGHTS = {_MAP_50_95: 0.9, _MAP_50: 0.1, _ACCURACY: 0.5, _PER_PIXEL: 1.0}


def claim(candidate: Candidate) -> Claim | None:
    """Claims a run's folder, its settings, or a table with YOLO's columns under any name."""
    path = candidate.path
    folder = path if candidate.is_folder else path.parent
    if (candidate.is_folder or path.name in SETTINGS) and is_yolo(folder):
        results = folder / "results.csv"
        last_written = results if results.exists() else folder
        return Claim(Certainty.CERTAIN, results, [last_written])
    # Console output names these columns too, but it has progress bars.
    if _YOLO_COLUMN.search(candidate.start[:5000]) and "|" not in candidate.start:
        return Claim(Certainty.CERTAIN, path)
    return None


def is_yolo(folder: Path) -> bool:
    """Whether a folder is a YOLO run's, which its settings tell before there are results."""
    return any({"imgsz", "epochs"} <= read_settings(folder / name).keys() for name in SETTINGS)


class Yolo(CsvTable):
    """YOLO's table, with the fitness that its stopper follows as one more column.

    No file states the version, so it is told by the settings that came and went with it.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        settings = _settings_beside(path)
        self._settings = settings
        self._weights: dict[str, float] | None = None  # until the first row shows the columns
        metadata = self.metadata
        metadata.metric = FITNESS
        metadata.mode = "max"
        metadata.patience = as_count(settings.get("patience"))
        metadata.zero_is_a_gain = True
        # A limit in hours takes the place of the cap.
        hours = or_nan(settings.get("time"))
        if hours > 0:
            metadata.max_time_s = hours * 3600
            metadata.cap = None
        else:
            metadata.cap = as_count(settings.get("epochs"))
        saves_its_counter = "distill_model" in settings and "end2end" not in settings
        self._stopper = None if saves_its_counter else _OlderStopper(settings)

    def records(self, to_the_end: bool) -> Iterator[Record]:
        if self.path.exists():
            yield from map(self._with_fitness, super().records(to_the_end))
        if self._weights is None:
            # There is no row yet, but the column to follow is known.
            self.metadata.names = [FITNESS]
        self.metadata.outcome = "finished" if self._has_ended() else None

    @property
    def was_replaced(self) -> bool:
        return self.path.exists() and super().was_replaced

    @property
    def modified_at(self) -> float:
        if self.path.exists():
            return self.path.stat().st_mtime
        return self.path.parent.stat().st_mtime

    def _has_ended(self) -> bool:
        """Whether the plot that YOLO draws after the training is as new as the table."""
        plot = self.path.with_name("results.png")
        if not self._weights or not plot.exists():
            return False
        return plot.stat().st_mtime >= self.modified_at

    def _with_fitness(self, row: Record) -> Record:
        """The row with its fitness and the stopper's counter, if it has the columns for them."""
        if self._weights is None:
            self._weights = self._weights_for(list(row))
        if not self._weights:
            return row
        terms = [weight * or_nan(row.get(name)) for name, weight in self._weights.items()]
        fitness = sum(term for term in terms if not math.isnan(term))
        wait = self._stopper.wait_after(row, fitness) if self._stopper else None
        return {**row, FITNESS: fitness, WAIT: wait}

    def _weights_for(self, names: list[str]) -> dict[str, float]:
        """The weight of each column in the fitness, with a note of which were assumed."""
        if self._is_recent(names):
            patterns = _RECENT_WEIGHTS
            version = "Ultralytics from 8.3.198"
        else:
            patterns = _OLDER_WEIGHTS
            version = "YOLOv5 and Ultralytics to 8.3.197"
        weights = {
            name: weight
            for pattern, weight in patterns.items()
            for name in names
            if re.fullmatch(pattern, name.lower())
        }
        formula = " + ".join(f"{weight:g} {name}" for name, weight in weights.items())
        self.metadata.notes.append(f"fitness is {formula}, as in {version} (--metric)")
        return weights

    def _is_recent(self, names: list[str]) -> bool:
        """Whether the run's version leaves mAP50 out of the fitness.

        Ultralytics dropped it in 8.3.198, just after `compile` came in. With no settings, a
        column of times is the only sign.
        """
        if self._settings:
            return "compile" in self._settings
        return "time" in map(str.lower, names)


def _settings_beside(table: Path) -> dict[str, Any]:
    for name in SETTINGS:
        settings = read_settings(table.with_name(name))
        if settings:
            return settings
    return {}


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
        self._best = 0.0
        self._wait = 0
        self._epoch = math.nan
        self._time = math.nan

    def wait_after(self, row: Record, fitness: float) -> float:
        """Counts one more row, and returns the patience that is used up after it.

        A resume shows as a step back in the epoch or the time. With no times it may not show.
        """
        epoch = or_nan(row.get("epoch"))
        time = or_nan(row.get("time"))
        is_resume = epoch <= self._epoch or time < self._time
        if is_resume:
            self._best = 0.0
        self._epoch = epoch
        self._time = time
        if self._is_a_gain(fitness):
            self._best = fitness
            self._wait = 0
        else:
            self._wait += 1
        if math.isnan(time):
            return min(self._wait, self._most_if_untimed)
        return self._wait

    def _is_a_gain(self, fitness: float) -> bool:
        if self._best == 0 or fitness > self._best:
            return True
        return self._tie_is_a_gain and fitness == self._best
