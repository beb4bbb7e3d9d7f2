"""What the reader of a log format gives: records, and what the files state of the run."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path
from typing import Any, Literal

import yaml

from traineta.errors import TrainetaError
from traineta.forecast.state.events import Outcome
from traineta.logs.readers.cells import or_nan
from traineta.logs.readers.text import TextLines, read_start
from traineta.portable.settings import flattened, known_settings

Record = Mapping[Any, Any]  # a row: numbers, or their text, by name

LARGEST_SETTINGS = 2**20
LARGEST_COUNT = 10**18
# Matches the control characters that neither text nor a terminal's codes use.
_NOT_IN_TEXT = re.compile(r"[\x01-\x06\x0e-\x19]")
# Matches "early_stopping" and "config.early_stopping".
_BEAM_SWITCH = re.compile(r"(.*[./])?early_stopping")


class LogError(TrainetaError):
    """A log cannot be read."""


class NothingYetError(LogError):
    """There may be a log once the run has come further."""


class InvalidFileError(LogError):
    """A file is not the JSON or YAML that it should be.

    Of the parser's error it tells only the line, since the rest may quote the file.
    """

    def __init__(self, path: Path, language: str, error: Exception) -> None:
        self.fault = f"is not valid {language}"
        if isinstance(error, json.JSONDecodeError):
            self.fault += f" at line {error.lineno:,}"
        elif isinstance(error, yaml.MarkedYAMLError) and error.problem_mark:
            self.fault += f" at line {error.problem_mark.line + 1:,}"
        super().__init__(f"{path} {self.fault}; mend it or move it away")


@dataclass
class LogMetadata:
    """What a log's files state of the run, apart from its checks."""

    names: list[str] = field(default_factory=list)  # of columns, even if they have no value yet
    metric: str | None = None  # that the framework's stopper follows
    mode: Literal["min", "max"] | None = None
    cap: int | None = None
    cap_is_steps: bool = False
    checks_at_cap: bool = False  # however soon after the check before that comes
    first_epoch: int | None = None  # the number that the format gives it
    unit: str = "epoch"
    patience: int | None = None  # in rounds where the unit is a round, else in checks
    min_delta: float = 0.0
    kind: Literal["anchor", "ratchet"] = "anchor"
    zero_is_a_gain: bool = False
    max_time_s: float | None = None
    outcome: Outcome | None = None
    checks_per_write: float = 1.0
    longest_delay_s: float = 0.0  # before a check is written out
    notes: list[str] = field(default_factory=list)  # that hold while `metric` is followed
    damage: str | None = None  # a note on why the log is read only up to some point

    def adopt_settings(self, settings: dict[Any, Any], counts_steps: bool) -> None:
        """Notes the cap and the stop rule among a run's logged settings, under their usual names.

        `counts_steps` is whether the log's steps are the training's, so that a cap in them holds.
        """
        self.adopt(logged_settings(settings), counts_steps)
        monitor = settings.get("monitor")
        self.metric = monitor if isinstance(monitor, str) else None

    def adopt(self, known: dict[str, float], counts_steps: bool) -> None:
        """Notes the cap and the stop rule in what `known_settings` has found."""
        steps = known.get("steps") if counts_steps else None
        self.cap_is_steps = bool(steps)
        cap = steps or known.get("epochs", 0)
        self.cap = round(cap) or None
        patience = known.get("patience", known.get("any_patience", 0))
        self.patience = round(patience) or None
        self.min_delta = known.get("min_delta", 0.0)


class Certainty(IntEnum):
    """How sure a format is that a path is its own."""

    POSSIBLE = 1  # enough for a file that the user names, but not for one found in a folder
    LIKELY = 2  # it has the format's shape, and speaks of validation
    CERTAIN = 3  # it has a name or a word that only this format has


@dataclass(frozen=True)
class Candidate:
    """A path that may be a log: a folder, or a file with the start of its text."""

    path: Path
    is_folder: bool
    start: str = ""

    @property
    def is_text(self) -> bool:
        """Whether it is a file whose start holds no binary data."""
        return not self.is_folder and not _NOT_IN_TEXT.search(self.start, 0, 1000)


@dataclass(frozen=True)
class Claim:
    """A format's answer that a candidate is its own."""

    certainty: Certainty
    path: Path  # to open, which may be a file beside or within the candidate
    files: Sequence[Path] = ()  # whose times tell when it was last written, if `path`'s does not
    runs: Mapping[str, float] | None = None  # of a store: when each was last written, by its id


class LogReader(ABC):
    """Reads the records of one format from a log, as they are written."""

    # A tracker's files may also grow by its samples of the machine, while the training hangs.
    is_any_write_progress = False

    def __init__(self, path: Path) -> None:
        self.path = path
        self.metadata = LogMetadata()

    @abstractmethod
    def records(self, to_the_end: bool) -> Iterator[Record]:
        """The new records. `to_the_end` takes in a last line with no end, if it looks whole."""

    def follow(self, columns: Sequence[str]) -> None:  # noqa: B027
        """Names the columns in use, the metric first; with none, all are. Call it before `records`.

        A reader for which records are costly may give only a sample of each column until then.
        """

    @property
    @abstractmethod
    def was_replaced(self) -> bool:
        """Whether the log has changed so that it has to be read again from its start."""

    @property
    def modified_at(self) -> float:
        """When the log was last written, in POSIX seconds."""
        return self.path.stat().st_mtime


class LineReader(LogReader):
    """A reader of a text file that grows by lines."""

    is_any_write_progress = True

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._lines = TextLines(path)

    @property
    def was_replaced(self) -> bool:
        return self._lines.was_replaced


def logged_settings(settings: dict[Any, Any]) -> dict[str, float]:
    """The numbers under known names, among all the settings that a run has saved.

    Transformers saves its model's too. There `early_stopping` is beam search's, and no switch.
    """
    entries = flattened(settings)
    others = [(name, value) for name, value in entries if not _BEAM_SWITCH.fullmatch(name)]
    known = known_settings(others)
    has_beams = any(name.endswith("num_beams") for name, _ in entries)
    if not (has_beams or known.get("patience")):
        known = known_settings(entries)
    rounds = as_count(settings.get("n_estimators"))
    if rounds:
        known.setdefault("epochs", rounds)
    return known


def read_settings(path: Path) -> dict[str, Any]:
    """A YAML or JSON file's entries, or none. No tag in it is acted on."""
    if not path.is_file() or path.stat().st_size > LARGEST_SETTINGS:
        return {}
    try:
        text = read_start(path, LARGEST_SETTINGS)
        entries = json.loads(text) if path.suffix == ".json" else yaml.load(text, yaml.BaseLoader)
    except (yaml.YAMLError, ValueError, RecursionError) as error:
        language = "JSON" if path.suffix == ".json" else "YAML"
        raise InvalidFileError(path, language, error) from None
    return entries if isinstance(entries, dict) else {}


def as_count(setting: object) -> int | None:
    """A setting as a whole number above zero, or None. It may be spelt as in 1e5 or "300.0"."""
    if isinstance(setting, bool):
        return None
    amount = or_nan(setting)
    if not (amount.is_integer() and 0 < amount < LARGEST_COUNT):
        return None
    return int(amount)
