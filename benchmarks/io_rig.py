"""Slow storage for io_experiment.py: a loop device whose reads are throttled in a control group.

As a script it is a rival:  python io_rig.py FILE BYTES_PER_SECOND
"""

import contextlib
import itertools
import mmap
import os
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import dataclass
from pathlib import Path

RIVAL_BLOCK, RIVAL_THREADS = 2**18, 8


@dataclass
class Rig:
    folder: Path
    device: str  # major:minor
    group: Path

    def throttle(self, bytes_per_s):
        if (self.group / "io.max").exists():
            (self.group / "io.max").write_text(f"{self.device} rbps={bytes_per_s:.0f}")
        else:
            limit = self.group / "blkio.throttle.read_bps_device"
            limit.write_text(f"{self.device} {bytes_per_s:.0f}")

    def inside(self, *command):
        join = 'echo $$ > "$0" && exec "$@"'
        return ["sh", "-c", join, str(self.group / "cgroup.procs"), *map(str, command)]

    def evict(self):
        """The rig's own files, and no others."""
        for path in self.folder.rglob("*.bin"):
            with path.open("rb") as file:
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextlib.contextmanager
def slow_storage(size):
    def call(*command):
        return subprocess.check_output(command, text=True).strip()

    with contextlib.ExitStack() as undo:
        scratch = Path(undo.enter_context(tempfile.TemporaryDirectory()))
        image, folder = scratch / "disk", scratch / "mount"
        folder.mkdir()
        call("truncate", "--size", str(size), image)
        device = call("losetup", "--find", "--show", image)
        undo.callback(call, "losetup", "--detach", device)
        call("mkfs.ext4", "-q", device)
        call("mount", device, folder)
        undo.callback(call, "umount", folder)
        groups = Path("/sys/fs/cgroup")
        group = (groups / "blkio" if (groups / "blkio").is_dir() else groups) / scratch.name
        group.mkdir()
        undo.callback(group.rmdir)
        number = Path(device).stat().st_rdev
        yield Rig(folder, f"{os.major(number)}:{os.minor(number)}", group)


def read_at_a_pace(path, bytes_per_s):
    """Keeps to its schedule, and so catches up after a delay."""
    file, blocks = os.open(path, os.O_RDONLY | os.O_DIRECT), path.stat().st_size // RIVAL_BLOCK
    numbers, began = itertools.count(), time.monotonic()

    def read():
        block = mmap.mmap(-1, RIVAL_BLOCK)
        for number in numbers:
            time.sleep(max(began + number * RIVAL_BLOCK / bytes_per_s - time.monotonic(), 0))
            os.preadv(file, [block], number % blocks * RIVAL_BLOCK)

    for _ in range(RIVAL_THREADS):
        threading.Thread(target=read).start()


if __name__ == "__main__":
    read_at_a_pace(Path(sys.argv[1]), float(sys.argv[2]))
