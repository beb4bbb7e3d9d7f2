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
    """`on_progress` is told of the files counted so far."""
    if not path.is_dir():
        return Dataset(path.stat().st_size, 1, path.suffix.lower())
    kept = home() / "sizes" / hashlib.sha256(bytes(path.resolve())).hexdigest()
    with contextlib.suppress(OSError, msgspec.MsgspecError):
        count = msgspec.msgpack.decode(kept.read_bytes(), type=_Count)
        if all(os.stat(at).st_mtime_ns == ns for at, ns in count.modified_ns.items()):  # noqa: PTH116
            return count.dataset
    count = _count(path.resolve(), on_progress)
    if count.dataset.files >= LEAST_FILES_KEPT:
        with contextlib.suppress(OSError):
            write_file(kept, msgspec.msgpack.encode(count))
    return count.dataset


def _count(root: Path, on_progress: Callable[[int], None]) -> _Count:
    """Follows links, as a loader does, but into each folder once."""
    by_suffix: Counter[bytes] = Counter()
    modified_ns, files = {bytes(root): root.stat().st_mtime_ns}, 0
    folders, seen = [bytes(root)], {(root.stat().st_dev, root.stat().st_ino)}
    while folders:
        with os.scandir(folders.pop()) as entries:
            for entry in entries:
                try:
                    facts = entry.stat()
                except OSError:  # a broken link
                    continue
                if not entry.is_dir():
                    by_suffix[os.path.splitext(entry.name)[1].lower()] += facts.st_size  # noqa: PTH122
                    files += 1
                    if files % 1000 == 0:
                        modified_ns[entry.path] = facts.st_mtime_ns
                        on_progress(files)
                elif (facts.st_dev, facts.st_ino) not in seen and os.access(entry, os.R_OK):
                    seen.add((facts.st_dev, facts.st_ino))
                    modified_ns[entry.path] = facts.st_mtime_ns
                    folders.append(entry.path)
    kind = max(by_suffix, key=by_suffix.__getitem__, default=b"").decode(errors="replace")
    return _Count(Dataset(by_suffix.total(), files, kind), modified_ns)
