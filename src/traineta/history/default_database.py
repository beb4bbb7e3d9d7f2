"""Where the database lies when the user names none.

SQLite is unsafe on a file system that several machines share. With such a home, each machine
keeps an index of its own on its local disk, and builds it from the files in the home.
"""

import contextlib
import hashlib
import os
import platform
import secrets
import stat
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

from traineta.errors import TrainetaError
from traineta.history.home import home, make_file, make_folder, write_file
from traineta.history.mounts import may_be_shared

UNUSED_AFTER_S = 3600


def is_per_machine() -> bool:
    """Whether each machine has a database of its own."""
    return not os.environ.get("TRAINETA_DATABASE") and may_be_shared(home())


def file_in_home() -> Path:
    """Where the database lies if the home is on a local disk."""
    return home() / "history.sqlite"


def default_file() -> Path:
    """The SQLite file to use, in a folder that exists."""
    make_folder(home())
    if not is_per_machine():
        make_file(file_in_home())
        return file_in_home()
    prefix = _digest(f"{platform.node()} {home().resolve()}")
    file = _private_folder() / f"{prefix}-{_digest(_current_generation())}.sqlite"
    if not file.exists():
        _delete_unused(file.parent.glob(f"{prefix}-*"))
    return file


def rebuild_on_every_machine() -> None:
    """Has each machine build its index anew, since one machine cannot delete another's rows."""
    if is_per_machine():
        _new_generation()


def _generation_file() -> Path:
    return home() / "generation"


def _current_generation() -> str:
    """The name of this home's indexes. A home that was deleted gets a new one."""
    try:
        generation = _generation_file().read_text(errors="replace")
    except FileNotFoundError:
        generation = ""
    return generation or _new_generation()


def _new_generation() -> str:
    """Gives the indexes of this home a new name, and returns it."""
    generation = secrets.token_hex(8)
    write_file(_generation_file(), generation.encode())
    return generation


def _delete_unused(outdated: Iterable[Path]) -> None:
    """Deletes indexes of earlier generations, but none that a command may still have open."""
    for file in outdated:
        with contextlib.suppress(FileNotFoundError):
            if file.stat().st_mtime < time.time() - UNUSED_AFTER_S:
                file.unlink()


def _private_folder() -> Path:
    """A folder on the local disk that only this user can enter."""
    temporary = Path(tempfile.gettempdir())
    if may_be_shared(temporary):
        temporary = Path("/tmp")
    folder = temporary / f"traineta-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    is_open_to_others = status.st_mode & 0o077
    if not stat.S_ISDIR(status.st_mode) or status.st_uid != os.getuid() or is_open_to_others:
        raise TrainetaError(f"{folder} is not yours alone; set TMPDIR to another local folder")
    return folder


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="replace")).hexdigest()[:12]
