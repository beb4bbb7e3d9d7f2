"""The file system that a path is on, and whether other machines may use it too."""

from dataclasses import dataclass
from pathlib import Path

import psutil

NETWORKED = ("nfs", "nfs4", "lustre", "gpfs", "beegfs", "ceph", "cifs", "smb3", "wekafs", "panfs")
_MAY_BE_REMOTE = (*NETWORKED, "9p", "afs", "fuse", "smbfs", "virtiofs")


@dataclass(frozen=True)
class Mount:
    """A mounted file system."""

    kind: str  # such as "ext4", "nfs4" or "fuse.sshfs"
    device: str
    point: str


def find_mount(path: Path) -> Mount | None:
    """The innermost mount that holds the path, and the latest of several at one point."""
    resolved = path.resolve()
    mounts = [
        Mount(partition.fstype, partition.device, partition.mountpoint)
        for partition in psutil.disk_partitions(all=True)
        if resolved.is_relative_to(partition.mountpoint)
    ]
    return max(reversed(mounts), key=lambda mount: len(mount.point), default=None)


def may_be_shared(path: Path) -> bool:
    """Whether the path is on a file system whose locks and caches SQLite cannot rely on."""
    mount = find_mount(path)
    return mount is not None and mount.kind.partition(".")[0] in _MAY_BE_REMOTE
