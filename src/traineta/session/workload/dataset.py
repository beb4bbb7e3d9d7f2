"""The size and kind of a dataset. A large folder is counted once."""

import contextlib
import hashlib
import os
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import msgspec

from traineta.history.home import home, write_file

LEAST_FILES_KEPT = 5000  # fewer are counted again in no time
FILES_TO_A_SAMPLE = 1000  # one in so many has its time kept, and the progress is reported


@dataclass(frozen=True)
class Dataset:
    """The size and kind of a job's data."""

    bytes: int
    files: int
    kind: str  # the suffix that holds the most bytes


@dataclass(frozen=True)
class _Count:
    """A dataset's size on record, with the times that show whether it still holds."""

    dataset: Dataset
    # A folder's time changes when files come or go. Some files are kept too, for edits in place.
    modified_ns: dict[bytes, int]


def dataset_at(path: Path, on_progress: Callable[[int], None]) -> Dataset:
    """The dataset in a file or a folder. `on_progress` is called with the files counted so far."""
    if not path.is_dir():
        return Dataset(path.stat().st_size, 1, path.suffix.lower())
    folder = path.resolve()
    record = home() / "sizes" / hashlib.sha256(bytes(folder)).hexdigest()
    with contextlib.suppress(OSError, msgspec.MsgspecError):
        count = msgspec.msgpack.decode(record.read_bytes(), type=_Count)
        if _still_holds(count):
            return count.dataset
    count = _count(folder, on_progress)
    if count.dataset.files >= LEAST_FILES_KEPT:
        with contextlib.suppress(OSError):
            write_file(record, msgspec.msgpack.encode(count))
    return count.dataset


def _still_holds(count: _Count) -> bool:
    return all(
        os.stat(path).st_mtime_ns == modified_ns  # noqa: PTH116
        for path, modified_ns in count.modified_ns.items()
    )


def _count(root: Path, on_progress: Callable[[int], None]) -> _Count:
    """Counts the files under a folder. It follows links, as a loader does, but enters each once."""
    root_stat = root.stat()
    bytes_by_suffix: Counter[bytes] = Counter()
    files = 0
    modified_ns = {bytes(root): root_stat.st_mtime_ns}
    folders_left = [bytes(root)]
    folders_seen = {(root_stat.st_dev, root_stat.st_ino)}
    while folders_left:
        with os.scandir(folders_left.pop()) as entries:
            for entry in entries:
                try:
                    stat = entry.stat()
                except OSError:  # a broken link
                    continue
                if entry.is_dir():
                    inode = (stat.st_dev, stat.st_ino)
                    if inode not in folders_seen and os.access(entry, os.R_OK):
                        folders_seen.add(inode)
                        folders_left.append(entry.path)
                        modified_ns[entry.path] = stat.st_mtime_ns
                    continue
                suffix = os.path.splitext(entry.name)[1].lower()  # noqa: PTH122
                bytes_by_suffix[suffix] += stat.st_size
                files += 1
                if files % FILES_TO_A_SAMPLE == 0:
                    modified_ns[entry.path] = stat.st_mtime_ns
                    on_progress(files)
    largest_suffix = max(bytes_by_suffix, key=bytes_by_suffix.__getitem__, default=b"")
    kind = largest_suffix.decode(errors="replace")
    return _Count(Dataset(bytes_by_suffix.total(), files, kind), modified_ns)
