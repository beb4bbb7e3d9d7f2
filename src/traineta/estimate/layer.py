"""A scratch layer: the job sees its own writes to some folders, and nothing else ever does."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import psutil

from traineta.estimate import layer_launcher
from traineta.estimate.places import nearest_folder
from traineta.estimate.throwaway import thrown_away
from traineta.history.home import home

TRIAL_TIMEOUT_S = 30.0


@dataclass(frozen=True)
class Layer:
    """The folders that are covered, and the folder that takes what is written to them."""

    folders: tuple[Path, ...]
    store: Path

    def covers(self, path: Path) -> bool:
        return any(path.is_relative_to(folder) for folder in self.folders)

    @contextlib.contextmanager
    def launcher(self) -> Iterator[list[str]]:
        """The words to put before a command. What it has written is thrown away afterwards."""
        scratch = Path(tempfile.mkdtemp(prefix="traineta-layer-", dir=self.store))
        # A layer hides the mounts beneath it, so each needs one of its own.
        points = [Path(mount.mountpoint) for mount in psutil.disk_partitions(all=True)]
        folders = {*self.folders, *filter(self.covers, points)}
        with thrown_away(scratch):
            program = [sys.executable, "-I", "-S", layer_launcher.__file__]
            yield [*program, str(scratch), *map(str, folders), "--"]


def widest_layer(
    places: Sequence[Path], foreign: Collection[Path], needed_bytes: int
) -> Layer | None:
    """The layer that covers as many of the places as the kernel allows, if it allows any.

    `foreign` are the paths of another user or group that the job may have to change.
    """
    if sys.platform != "linux":
        return None
    wanted = sorted({nearest_folder(place) for place in places} - {Path("/")})
    for store in _stores(wanted, needed_bytes):
        layer = Layer((), store)
        for folder in wanted:
            if not layer.covers(folder) and _can_cover(folder, store, foreign):
                layer = Layer((*layer.folders, folder), store)
        if layer.folders:
            return layer
    return None


def _stores(covered: Sequence[Path], needed_bytes: int) -> Iterator[Path]:
    """The folders with room for a layer. Memory comes last, since the job needs that."""
    for candidate in (tempfile.gettempdir(), "/var/tmp", home(), "/dev/shm"):
        store = Path(candidate).resolve()
        if not store.is_dir() or any(store.is_relative_to(folder) for folder in covered):
            continue
        if shutil.disk_usage(store).free >= needed_bytes:
            yield store


def _can_cover(folder: Path, store: Path, foreign: Collection[Path]) -> bool:
    """Whether a trial mount succeeds, and the job could then change all that it can now."""
    try:
        with Layer((folder,), store).launcher() as launcher:
            output = subprocess.check_output(
                launcher, stderr=subprocess.DEVNULL, text=True, timeout=TRIAL_TIMEOUT_S
            )
    except (OSError, subprocess.SubprocessError):
        return False
    if output.strip() == layer_launcher.ALL_OWNERS:
        return True
    # A user namespace cannot copy a file up into the layer unless it knows its user and group.
    return not any(folder in path.parents for path in foreign)
