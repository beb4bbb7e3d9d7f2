"""The places where a command's processes leave their news for its monitor."""

import contextlib
import os
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from traineta import hooks
from traineta.cluster import slurm
from traineta.history.home import live_reports, make_folder
from traineta.hooks.install import MONITOR, WIRE
from traineta.monitor.command.wire_end import WireEnd


class Frame(NamedTuple):
    """A piece of what one process has sent by `hooks.wire`."""

    pid: int
    parent: int
    channel: int
    destination: str
    at: float  # in POSIX seconds
    content: bytes


class Mailbox:
    """A folder for reports, and a named pipe for the hooks' text. Both go when the command ends."""

    def __init__(self, has_hooks: bool, shared_folder: Path | None = None) -> None:
        """`shared_folder` is that of a job with several monitors."""
        self.own_folders = [Path(tempfile.mkdtemp(prefix="traineta-")).absolute()]
        self.folder = shared_folder or self._new_folder_for_all_nodes() or self.own_folders[0]
        self.variables = {MONITOR: str(self.folder)}
        self.wire: WireEnd | None = None
        self._unread = b""
        if has_hooks:
            self.variables |= _hooks_on_the_path()
            with contextlib.suppress(OSError):  # the output then tells of the progress
                self.wire = WireEnd(self.own_folders[0])
                self.variables[WIRE] = self.wire.path

    def new_frames(self) -> Iterator[Frame]:
        if self.wire is None:
            return
        unread = self._unread + self.wire.read()
        start = 0
        while (head_end := unread.find(b"\n", start)) >= 0:
            pid, parent, channel, place, at, length = unread[start:head_end].split()
            end = head_end + 1 + int(length)
            if end > len(unread):
                break
            content = unread[head_end + 1 : end]
            yield Frame(int(pid), int(parent), int(channel), place.decode(), float(at), content)
            start = end
        self._unread = unread[start:]

    def remove(self) -> None:
        for folder in self.own_folders:
            shutil.rmtree(folder, ignore_errors=True)

    def _new_folder_for_all_nodes(self) -> Path | None:
        """In a Slurm job, reports go to the home, where other nodes can reach them."""
        if slurm.own_job():
            with contextlib.suppress(OSError):
                make_folder(live_reports())
                self.own_folders.append(Path(tempfile.mkdtemp(dir=live_reports())).absolute())
                return self.own_folders[-1]
        return None


def _hooks_on_the_path() -> dict[str, str]:
    """The variable by which each Python of a command loads the hooks as it starts."""
    folders = [str(Path(hooks.__file__).with_name("site"))]
    if given := os.environ.get("PYTHONPATH"):
        folders.append(given)
    return {"PYTHONPATH": os.pathsep.join(folders)}
