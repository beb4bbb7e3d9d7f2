"""Measures how fast a storage can be read."""

import itertools
import mmap
import os
import time
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from traineta.errors import TrainetaError

READERS = 4
BLOCK = 2**20
MOST_FILES = 100_000
SETTLING_SHARE = 0.25  # of the time; a storage may allow a burst at first


def measure_peak(path: Path, seconds: float) -> float:
    """The bytes a second at which the files under `path` can be read, past the page cache."""
    files = _files_with_data(path)
    if not files or not hasattr(os, "O_DIRECT"):
        raise TrainetaError(f"{path} has no data that can be measured here; declare it with --peak")
    counts_from = time.monotonic() + seconds * SETTLING_SHARE
    ends_at = counts_from + seconds * (1 - SETTLING_SHARE)

    def read_from(first: int) -> int:
        return _read_until(files[first:] + files[:first], counts_from, ends_at)

    # Each reader starts at a place of its own among the files.
    firsts = [len(files) * reader // READERS for reader in range(READERS)]
    try:
        with ThreadPoolExecutor(READERS) as pool:
            return sum(pool.map(read_from, firsts)) / (ends_at - counts_from)
    except OSError as error:
        cause = f"{path} cannot be read past the cache ({error.strerror})"
        raise TrainetaError(f"{cause}; declare its bandwidth with --peak") from error


def _files_with_data(path: Path) -> list[Path]:
    """The files under a folder, or the file itself, but for empty ones."""
    files: Iterable[Path] = [path]
    if path.is_dir():
        files = (file for file in path.rglob("*") if file.is_file())
    return [file for file in itertools.islice(files, MOST_FILES) if file.stat().st_size]


def _read_until(files: list[Path], counts_from: float, ends_at: float) -> int:
    """Reads the files round and round, and gives the bytes that came between the two times."""
    counted_bytes = 0
    # Mapped memory is aligned to a page, as direct reads must be.
    block = mmap.mmap(-1, BLOCK)
    for file in itertools.cycle(files):
        with os.fdopen(os.open(file, os.O_RDONLY | os.O_DIRECT), "rb", 0) as stream:
            size = BLOCK
            while size == BLOCK:
                size = stream.readinto(block) or 0
                now = time.monotonic()
                if now > ends_at:
                    return counted_bytes
                if now > counts_from:
                    counted_bytes += size
    return counted_bytes
