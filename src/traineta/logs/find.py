"""Which format a file has, and which runs lie under a folder."""

import contextlib
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from traineta.history.home import journals
from traineta.readers import catboost, console, json_table, names, tensorboard, transformers, yolo
from traineta.readers.csv_table import CsvTable
from traineta.readers.json_lines import OBJECT, JsonLines
from traineta.readers.reader import LogError, LogReader, NothingYetError

SNIFFED_BYTES = 2**20
DEEPEST, MOST_FILES_SNIFFED = 8, 200  # the second is for each folder
TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".out", ".jsonl", ".ndjson", ".json")
_ANY_COLUMNS = CsvTable, JsonLines, json_table.JsonTable
_RUN_ID = re.compile(r"[0-9a-f-]{8,40}")
_SPLIT_FOLDER = re.compile(r"train(ing)?|val(id|idation)?|eval|test|dev", re.IGNORECASE)


@dataclass(frozen=True)
class Log:
    path: Path
    format: Callable[[Path], LogReader] | None  # None for a journal, which holds events already

    @property
    def modified_at(self) -> float:
        return self.format(self.path).modified_at if self.format else self.path.stat().st_mtime


def logs_at(path: Path) -> list[Log]:
    """The oldest first."""
    if not path.exists():
        by_id = journals().glob(f"*/*{path}.jsonl") if _RUN_ID.fullmatch(str(path)) else ()
        if named := [Log(journal, None) for journal in by_id]:
            return named[:1]
        raise LogError(f"{path} does not exist; name a log, a run's folder, or an id from ls")
    if not path.is_dir():
        return [_of_file(path)]
    if found := list(_under(path, DEEPEST)):
        return sorted(found, key=lambda log: (log.modified_at // 2, _naturally(log.path)))
    raise NothingYetError(f"{path} holds no training log with a validation metric; name the file")


def _of_file(path: Path) -> Log:
    if not path.is_file():
        raise LogError(f"{path} is no plain file; save the log to one")
    if path.match(tensorboard.PATTERN):
        return Log(path, tensorboard.TensorBoard)
    if path.name in yolo.SETTINGS and yolo.is_yolo(path.parent):
        return Log(path.with_name("results.csv"), yolo.Yolo)
    start = _start_of(path, SNIFFED_BYTES)
    if "\0" in start[:1000]:
        raise LogError(f"{path} is not UTF-8 text, so no log that can be read; save it as UTF-8")
    if '"traineta_journal":' in start:
        return Log(path, None)
    if path.name == transformers.STATE or '"log_history":' in start:
        return Log(path, transformers.Transformers)
    if path.name == catboost.FILE or '"learn_sets":' in start[:5000]:
        return Log(path, catboost.CatBoost)
    if (
        re.search(r"metrics/(map|accuracy_top|miou)", start[:5000], re.IGNORECASE)
        and "|" not in start
    ):
        return Log(path, yolo.Yolo)
    if console.is_console(start):
        return Log(path, console.Console)
    if json_table.OPENING.match(start) and not re.match(r".*\}\s*\n\{", start):
        return Log(path, json_table.JsonTable)
    lines = (line[line.find("{") :] for line in start.splitlines())
    has_objects = path.suffix.lower() not in (".csv", ".tsv") and any(map(OBJECT.match, lines))
    return Log(path, JsonLines if has_objects else CsvTable)


def _under(folder: Path, depth: int) -> Iterator[Log]:
    """A framework's own files come first, and stand for all that lies beside and below them."""
    if yolo.is_yolo(folder):
        yield Log(folder / "results.csv", yolo.Yolo)
    elif transformers.states_in(folder):
        yield Log(folder, transformers.Transformers)
    elif (folder / catboost.FILE).is_file():
        yield Log(folder / catboost.FILE, catboost.CatBoost)
    else:
        with os.scandir(folder) as listing:
            entries = [entry for entry in listing if not entry.name.startswith(".")]
        folders = [Path(entry) for entry in entries if entry.is_dir(follow_symlinks=False)]
        splits = [it for it in folders if _SPLIT_FOLDER.fullmatch(it.name) and not yolo.is_yolo(it)]
        if any(next(it.glob(tensorboard.PATTERN), None) for it in (folder, *splits)):
            yield Log(folder, tensorboard.TensorBoard)
            return
        texts = [Path(entry) for entry in entries if entry.name.lower().endswith(TEXT_SUFFIXES)]
        yield from filter(None, map(_if_a_log, sorted(texts)[-MOST_FILES_SNIFFED:]))
        for inner in folders if depth else ():
            with contextlib.suppress(OSError, LogError):
                yield from _under(inner, depth - 1)


def _if_a_log(file: Path) -> Log | None:
    try:
        log = _of_file(file)
        start = _start_of(file, 2**16)
    except (OSError, LogError):
        return None
    if log.format is CsvTable:
        start = "\n".join(start.strip().splitlines()[:6]) if file.suffix != ".json" else ""
    words = re.findall(r"[^\W\d_]+", start) if log.format in _ANY_COLUMNS else ["val"]
    return log if any(map(names.held_out_rank, set(words))) else None


def _start_of(path: Path, size: int) -> str:
    with path.open("rb") as file:
        return file.read(size).decode("utf-8-sig", "replace")


def _naturally(path: Path) -> str:
    """So that train10 comes after train9."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), str(path))
