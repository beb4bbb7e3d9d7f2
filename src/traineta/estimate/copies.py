"""Copies of the files that a partial run could overwrite, and the account of what has changed.

Nothing of the user's is deleted or restored, since a neighbouring run may write there too.
"""

import contextlib
import filecmp
import os
import re
import shutil
import stat
import tempfile
import time
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from traineta.errors import TrainetaError
from traineta.estimate.places import walk
from traineta.history.home import home, make_folder

# Any other kind of file may be a checkpoint.
_DATA_SUFFIX = re.compile(
    r"\.(jpe?g|png|gif|bmp|tiff?|webp|dcm|nii|wav|flac|mp[34]|ogg|avi|mkv|mov|webm"
    r"|csv|tsv|txt|xml|jsonl?|parquet|arrow|tfrecords?|log|out|err|wandb|pyc|sif)",
    re.IGNORECASE,
)
_CHECKPOINT_NAME = re.compile("checkpoint|ckpt|model|weights|best|last", re.IGNORECASE)
# Of files that are no checkpoints, so many are copied too.
MOST_OTHER_FILES = 2000
MOST_OTHER_BYTES = 256 * 2**20
SPARE_BYTES = 16 * 2**20


class Version(NamedTuple):
    """What tells one version of a file from the next."""

    bytes: int
    modified_ns: int
    inode: int


def kept_folder() -> Path:
    """The folder that holds the copies of all partial runs."""
    return home().absolute() / "kept"


def may_be_checkpoint(path: Path, dataset: Path | None) -> bool:
    """Whether a file could be a checkpoint, by its name, its folder and its suffix."""
    if _CHECKPOINT_NAME.search(path.name):
        return True
    if dataset and path.is_relative_to(dataset):
        return False
    if re.search("checkpoint|ckpt", path.parent.name):
        return True
    return not _DATA_SUFFIX.fullmatch(path.suffix)


class Copies:
    """The files of some places as they were before a partial run."""

    def __init__(
        self, places: Sequence[Path], left_out: Collection[Path], dataset: Path | None
    ) -> None:
        """Makes the copies, or raises and leaves none."""
        self._places = places
        self._left_out = {*left_out, kept_folder().resolve()}
        self._before = self._listing()
        self._copied: set[Path] = set()
        self._unchanged: list[Path] = []
        chosen = _worth_copying(self._before, dataset)
        needed_bytes = sum(self._before[path].bytes for path in chosen)
        try:
            self.folder = _new_folder(needed_bytes)
            self._copy_all(chosen)
        except OSError as error:
            raise TrainetaError(
                f"nothing was run, since the {needed_bytes / 1e6:,.0f} MB that the job could "
                f"overwrite cannot be copied to {kept_folder()} ({error}); set TRAINETA_HOME to "
                "a folder with room, move old checkpoints away, or name the dataset with --data"
            ) from error

    def changes(self) -> list[str]:
        """A line for each file that has changed, appeared or vanished since."""
        after = self._listing()
        lines = []
        for path in sorted({*self._before, *after}):
            if path not in self._before:
                lines.append(f"appeared: {path}")
            elif path not in after:
                lines.append(f"vanished: {path} ({self._whereabouts(path)})")
            elif self._is_unchanged(path, after[path]):
                self._unchanged.append(path)
            else:
                lines.append(f"changed: {path} ({self._whereabouts(path)})")
        return lines

    def drop_unchanged(self) -> None:
        """Removes the copies that `changes` has found equal to their files."""
        for path in self._copied.intersection(self._unchanged):
            self._copy_of(path).unlink(missing_ok=True)
        for folder, _, _ in os.walk(self.folder, topdown=False):
            with contextlib.suppress(OSError):  # it still holds a copy
                Path(folder).rmdir()

    def _listing(self) -> dict[Path, Version]:
        listing = {}
        for place in self._places:
            for path, facts in walk(place, self._left_out):
                if stat.S_ISREG(facts.st_mode) or stat.S_ISLNK(facts.st_mode):
                    listing[path] = Version(facts.st_size, facts.st_mtime_ns, facts.st_ino)
        return listing

    def _copy_all(self, paths: Sequence[Path]) -> None:
        try:
            for path in paths:
                self._copy(path)
        except BaseException:
            shutil.rmtree(self.folder, ignore_errors=True)
            raise

    def _copy(self, path: Path) -> None:
        copy = self._copy_of(path)
        copy.parent.mkdir(parents=True, exist_ok=True)
        try:
            shutil.copy2(path, copy, follow_symlinks=False)
        except FileNotFoundError:
            return  # a neighbouring run has just removed it
        except PermissionError:
            if os.access(path, os.W_OK):
                raise
            return  # it is another user's, and the job can neither read nor overwrite it
        self._copied.add(path)

    def _copy_of(self, path: Path) -> Path:
        return self.folder / path.relative_to(path.anchor)

    def _is_unchanged(self, path: Path, version: Version) -> bool:
        """Whether a file is as it was. A copy's bytes decide, since NFS shows writes late."""
        if path not in self._copied or path.is_symlink():
            return version == self._before[path]
        try:
            return filecmp.cmp(path, self._copy_of(path), shallow=False)
        except OSError:
            return False

    def _whereabouts(self, path: Path) -> str:
        if path in self._copied:
            return f"earlier version: {self._copy_of(path)}"
        return "no copy was made, since it looked like data"


def _worth_copying(listing: dict[Path, Version], dataset: Path | None) -> list[Path]:
    """All that may be checkpoints, and as many other files as are cheap, the shallowest first."""
    checkpoints = []
    others = []
    for path in listing:
        if may_be_checkpoint(path, dataset):
            checkpoints.append(path)
        elif not (dataset and path.is_relative_to(dataset)):
            others.append(path)
    others.sort(key=lambda path: (len(path.parts), listing[path].bytes))
    return [*checkpoints, *_within_allowance(others[:MOST_OTHER_FILES], listing)]


def _within_allowance(paths: Sequence[Path], listing: dict[Path, Version]) -> Iterator[Path]:
    left_bytes = MOST_OTHER_BYTES
    for path in paths:
        if listing[path].bytes <= left_bytes:
            left_bytes -= listing[path].bytes
            yield path


def _new_folder(needed_bytes: int) -> Path:
    """A folder that only this user can enter, on a disk with that much room."""
    make_folder(kept_folder())
    free_bytes = shutil.disk_usage(kept_folder()).free
    if free_bytes < needed_bytes + SPARE_BYTES:
        raise OSError(f"only {free_bytes / 1e6:,.0f} MB are free")
    return Path(tempfile.mkdtemp(prefix=time.strftime("%Y%m%d-%H%M%S-"), dir=kept_folder()))
