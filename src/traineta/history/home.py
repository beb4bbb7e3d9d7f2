"""Where records are kept, and who may read them.

Every folder and file of the history is made here. It is its owner's alone, unless the home was set
up for a group. The umask is the user's process's, so it is neither changed nor relied on.
"""

import contextlib
import hashlib
import os
import re
import stat
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_data_path

SCRIPT_SUFFIXES = (".py", ".jl", ".r", ".lua", ".sh", ".bash", ".sbatch", ".slurm", ".job", ".sub")

_ACL = "system.posix_acl_access"
_OF_OTHERS = stat.S_IRWXG | stat.S_IRWXO
_OPEN_TO_ALL = stat.S_ISVTX | stat.S_IWOTH  # as /tmp is
# The names that any release has given to what it keeps: in the home, and in each of its folders.
_OWN_FILES = re.compile(
    r"""
    history\.sqlite (-wal | -shm | -journal)?  # history.sqlite-wal
    | history\.damaged
    | generation
    """,
    re.VERBOSE,
)
_ROW_FILE = re.compile(r"[0-9a-f]{16}\.(json|draft)")  # 5a3b1c9d5a3b1c9d.json
_OWN_FOLDERS = {
    "runs": re.compile(r"[A-Za-z0-9-]+-[0-9a-f]{10}"),  # vision-train-4eab128e37
    "live": re.compile(r"tmp\w{8}|[0-9a-f]{16}"),  # tmpk3_9x2ab, or 5a3b1c9d5a3b1c9d
    "kept": re.compile(r"\d{8}-\d{6}-\w{8}"),  # 20261226-120000-k3_9x2ab
    "sizes": re.compile(r"[0-9a-f]{64}"),  # a SHA-256 digest
    "peaks": _ROW_FILE,
    "ledger": _ROW_FILE,
}


def home() -> Path:
    """The folder that holds all that traineta keeps."""
    return Path(os.environ.get("TRAINETA_HOME") or user_data_path("traineta")).expanduser()


def journals() -> Path:
    """The folder of all journals."""
    return home() / "runs"


def live_reports() -> Path:
    """The folder where the processes of a job on several nodes report to each other."""
    return home() / "live"


def without_suffix(name: str) -> str:
    """A name without the suffix of a script, such as "train" for "train.py"."""
    stem, suffix = os.path.splitext(name)  # noqa: PTH122  # a name need not be a valid path
    return stem if suffix.lower() in SCRIPT_SUFFIXES else name


def journal_folder(name: str) -> Path:
    """The folder of a workload's journals.

    Each has its own, so that finding its runs takes no longer as others pile up.
    """
    readable = re.sub(r"[^A-Za-z0-9]+", "-", name).strip("-")[:40]
    digest = hashlib.sha256(name.encode(errors="replace")).hexdigest()[:10]
    return journals() / f"{readable or 'run'}-{digest}"


def is_in_home(path: Path) -> bool:
    return path.absolute().is_relative_to(home().absolute())


def make_folder(folder: Path, exist_ok: bool = True) -> None:
    """Makes a folder of the history, and those above it. It closes a home that others can read."""
    if folder.absolute() == home().absolute() or not is_in_home(folder):
        folder.mkdir(_PRIVATE.folder_mode, parents=True, exist_ok=True)
        _close_home()
        return
    make_folder(folder.parent)
    access = _access_for(folder)
    try:
        folder.mkdir(access.folder_mode)
    except FileExistsError:
        if exist_ok and folder.is_dir():
            return
        raise
    access.grant(folder, access.folder_mode)


def create_file(file: Path) -> BinaryIO:
    """Makes a file of the history, and opens it with no buffer. Raises FileExistsError."""
    make_folder(file.parent)
    access = _access_for(file)

    def opener(name: str, flags: int) -> int:
        return os.open(name, flags, access.file_mode)

    stream = open(file, "x+b", buffering=0, opener=opener)  # noqa: SIM115
    access.grant(file, access.file_mode)
    return stream


def make_file(file: Path) -> None:
    """Makes an empty file if there is none, for a library to fill.

    SQLite gives the files beside a database the permissions of that.
    """
    with contextlib.suppress(FileExistsError):
        create_file(file).close()


def write_file(file: Path, content: bytes) -> None:
    """Writes a file of the history so that no reader, on any machine, sees a part of it."""
    draft = file.with_name(f"{os.urandom(8).hex()}.draft")
    create_file(draft).close()
    try:
        draft.write_bytes(content)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)


@dataclass(frozen=True)
class _Access:
    """Who may use what is made."""

    folder_mode: int
    group: int | None = None  # that it is shared with
    acl: bytes | None = None

    @property
    def file_mode(self) -> int:
        return self.folder_mode & 0o666

    def grant(self, path: Path, mode: int) -> None:
        """Gives a group what the umask took away. Some file systems refuse each of these steps."""
        if self.group is None or sys.platform == "win32":
            return
        with contextlib.suppress(OSError):
            os.chown(path, -1, self.group)
        if self.acl and sys.platform == "linux":
            with contextlib.suppress(OSError):
                os.setxattr(path, _ACL, self.acl)
        with contextlib.suppress(OSError):
            path.chmod(mode)


# On Windows all inherits from the folder above, and a mode of 0o700 would put a stop to that.
_PRIVATE = _Access(0o777 if sys.platform == "win32" else 0o700)


def _access_for(path: Path) -> _Access:
    """The access that a new path gets, which is the home's.

    Elsewhere, as for a database that the user names, it is that of the path's folder.
    """
    return _access_in(home() if is_in_home(path) else path.parent)


def _access_in(folder: Path) -> _Access:
    """The access that a folder passes on to what is made in it.

    A folder is shared if a group may enter it, and it is group-writable, setgid or has ACLs.
    """
    if sys.platform == "win32":
        return _PRIVATE
    status = folder.stat()
    mode = status.st_mode
    is_like_tmp = (mode & _OPEN_TO_ALL) == _OPEN_TO_ALL
    if is_like_tmp or not mode & stat.S_IXGRP:
        return _PRIVATE
    acl = _extended_attribute(folder, _ACL)
    has_acl = acl or _extended_attribute(folder, "system.posix_acl_default")
    if not (has_acl or mode & (stat.S_IWGRP | stat.S_ISGID)):
        return _PRIVATE
    inherited_bits = stat.S_ISGID | stat.S_IRWXG
    if mode & stat.S_IWOTH:
        inherited_bits |= stat.S_IRWXO
    return _Access(stat.S_IRWXU | (mode & inherited_bits), status.st_gid, acl)


def _extended_attribute(folder: Path, name: str) -> bytes | None:
    if sys.platform == "linux":
        with contextlib.suppress(OSError):
            return os.getxattr(folder, name)
    return None


def _close_home() -> None:
    """Closes to others what is ours in a home of no group's, and the home if it holds no more."""
    if sys.platform == "win32":
        return
    folder = home()
    with contextlib.suppress(OSError):
        mode = folder.stat().st_mode
        if not mode & _OF_OTHERS or _access_in(folder) is not _PRIVATE:
            return
        are_ours = [_close_if_ours(entry) for entry in folder.iterdir()]
        if all(are_ours) and not mode & stat.S_ISVTX and not folder.samefile(os.curdir):
            _close(folder.resolve())


def _close_if_ours(entry: Path) -> bool:
    """Closes what is ours of an entry of the home, and tells whether all of it is.

    A folder named `runs` may also hold TensorBoard's.
    """
    if _OWN_FILES.fullmatch(entry.name):
        _close(entry)
        return True
    if entry.name not in _OWN_FOLDERS or not (entry.is_dir() and os.access(entry, os.R_OK)):
        return False
    contents = list(entry.iterdir())
    ours = [path for path in contents if _OWN_FOLDERS[entry.name].fullmatch(path.name)]
    for path in ours:
        _close(path)
    if ours and ours == contents:
        _close(entry)
    return ours == contents


def _close(path: Path) -> None:
    """Takes all rights from the group and others, if the path is this user's and is no link."""
    if sys.platform == "win32":
        return
    with contextlib.suppress(OSError):
        status = path.lstat()
        may_change = status.st_uid == os.geteuid() and not stat.S_ISLNK(status.st_mode)
        if may_change and status.st_mode & _OF_OTHERS:
            path.chmod(stat.S_IMODE(status.st_mode) & ~_OF_OTHERS)
