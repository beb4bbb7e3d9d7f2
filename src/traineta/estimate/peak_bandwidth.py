"""Measures how fast a storage can be read."""

import itertools
import mmap
import os
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from traineta.errors import TrainetaError

READERS, BLOCK = 4, 2**20
MOST_FILES = 100_000
SETTLING_SHARE = 0.25  # of the time; a storage may allow a burst at first


def measure_peak(path: Path, seconds: float) -> float:
    """The bytes a second at which the files under `path` can be read, past the page cache."""
    found = (file for file in path.rglob("*") if file.is_file()) if path.is_dir() else [path]
    files = [file for file in itertools.islice(found, MOST_FILES) if file.stat().st_size]
    if not files or not hasattr(os, "O_DIRECT"):
        raise TrainetaError(f"{path} has no data that can be measured here; declare it with --peak")
    began = time.monotonic() + seconds * SETTLING_SHARE
    ends = began + seconds * (1 - SETTLING_SHARE)

    def read_from(first: int) -> int:
        count, block = 0, mmap.mmap(-1, BLOCK)  # aligned to a page, as direct reads must be
        for file in itertools.cycle(files[first:] + files[:first]):
            with os.fdopen(os.open(file, os.O_RDONLY | os.O_DIRECT), "rb", 0) as stream:
                size = BLOCK
                while size == BLOCK:
                    size, now = stream.readinto(block) or 0, time.monotonic()
                    if now > ends:
                        return count
                    if now > began:
                        count += size
        return count

    try:
        with ThreadPoolExecutor(READERS) as pool:
            counts = pool.map(read_from, [len(files) * n // READERS for n in range(READERS)])
            return sum(counts) / (ends - began)
    except OSError as error:
        cause = f"{path} cannot be read past the cache ({error.strerror})"
        raise TrainetaError(f"{cause}; declare its bandwidth with --peak") from error
