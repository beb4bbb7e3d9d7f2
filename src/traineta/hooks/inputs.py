"""The hooks that note which files a process opens, and which variables its own code reads.

Only names are told. Every Python of a job loads this as it starts, so it imports nothing slow.
"""

from __future__ import annotations

import os
import sys
from os import O_APPEND, O_CREAT, O_RDWR, O_WRONLY, close, fsdecode, fsencode, getpid, write
from os import open as open_descriptor
from os.path import abspath, basename, dirname, join

from .thread import THREAD

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

SUFFIX = ".inputs"  # of a process's notes, each of which is a kind, a name and a NUL
READ = "r"
WRITTEN = "w"
VARIABLE = "v"

SETTINGS = (
    *(".yaml", ".yml", ".toml", ".ini", ".cfg", ".conf", ".config", ".gin", ".jsonnet"),
    *(".env", ".args", ".properties", ".json5"),
)
SETTINGS_OR_DATA = (".json", ".txt", ".xml", "")
DATA = (
    *(".csv", ".tsv", ".jsonl", ".parquet", ".feather", ".arrow", ".xlsx", ".data", ".mat"),
    *(".pkl", ".pickle", ".joblib", ".npy", ".npz", ".pt", ".bin", ".h5", ".hdf5"),
    *(".db", ".sqlite", ".sqlite3", ".gz", ".bz2", ".xz", ".zip", ".tar"),
)
MOST_NAMES = 300  # of each kind and suffix
MOST_LIKE_DATA = 30
_MOST = dict.fromkeys((*SETTINGS, ".py"), MOST_NAMES)
_MOST.update(dict.fromkeys((*SETTINGS_OR_DATA, *DATA), MOST_LIKE_DATA))

_FILE_EVENTS = frozenset(("open", "os.rename", "sqlite3.connect"))
_OF_THE_SYSTEM = ("/proc/", "/sys/", "/dev/", "/etc/", "/usr/lib/", "/usr/share/")
_OF_PACKAGES = ("site-packages", "dist-packages", ".egg-info")
_GO_BETWEENS = ("os", "collections.abc", "_collections_abc", "posixpath", "ntpath")
# `torch.compile` would break its graph at a function in a file of ours.
_TRACEABLE_FILE = "<traineta's hook in os.environ>"

_environ: Any = os.environ
_encode_key = _environ.encodekey
_decode_key = _environ.decodekey
_getframe = sys._getframe
is_compiling: Callable[[], bool] = bool  # until PyTorch's own takes its place


class InputNotes:
    """The names that a process has told, up to a number of each kind."""

    def __init__(self, folder: str) -> None:
        self._stem = join(folder, os.urandom(8).hex())
        self._told: set[str] = set()
        self._waiting: list[str] = []
        self._counts: dict[str, int] = {}
        self._listed: dict[str, str] = {}
        self._libraries = (
            *_OF_THE_SYSTEM,
            join(dirname(os.__file__), ""),
            join(dirname(dirname(abspath(__file__))), ""),
            join(folder, ""),
            *(join(entry, "") for entry in sys.path if _holds_packages(entry)),
        )
        self._dot_files = join(os.path.expanduser("~"), ".")
        self._start = join(os.getcwd(), "")

    def see_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Takes the audit event of a file that is opened or renamed."""
        if event == "os.rename":
            self._see_file(WRITTEN, arguments[1])
        elif event == "sqlite3.connect":
            is_a_path = type(arguments[0]).__module__.startswith("pathlib")
            self._see_file(READ, str(arguments[0]) if is_a_path else arguments[0])
        else:
            self._see_file(WRITTEN if arguments[2] & (O_WRONLY | O_RDWR) else READ, arguments[0])

    def see_listed(self, name: str) -> None:
        """Takes a name that a loop over all variables gives. To copy them is not to read them."""
        self._listed[name] = name

    def see_variable(self, name: str, frame: FrameType | None) -> None:
        """Takes a name that the method of `os.environ` in that frame has been given."""
        if not (frame and frame.f_code.co_name == "__getitem__"):
            return
        if self._listed.pop(name, None) is name or VARIABLE + name in self._told:
            return
        while frame and frame.f_globals.get("__name__") in _GO_BETWEENS:
            frame = frame.f_back
        file = frame.f_code.co_filename if frame else "<"
        is_own = file in ("<string>", "<stdin>") or (file[0] != "<" and self._is_own(file))
        if is_own and self._counts.get(VARIABLE, 0) < MOST_NAMES:
            self._tell(VARIABLE + name, VARIABLE)

    def _see_file(self, kind: str, path: object) -> None:
        if type(path) is not str and type(path) is not bytes:
            return
        path = fsdecode(path)
        if path.endswith(".pyc"):
            path = _source_of(path)
        suffix = suffix_of(path)
        has_room = self._counts.get(kind + suffix, 0) < _MOST.get(suffix, 0)
        if not (has_room or (kind == WRITTEN and suffix in _MOST)):
            return
        path = abspath(path)
        is_wanted = has_room or READ + path in self._told
        if is_wanted and kind + path not in self._told and self._is_own(path):
            self._tell(kind + path, kind + suffix)

    def _is_own(self, path: str) -> bool:
        """Whether a file is the job's, and not that of a library or the system."""
        if path.startswith(self._libraries) or any(part in path for part in _OF_PACKAGES):
            return False
        return not path.startswith(self._dot_files) or self._start.startswith(self._dot_files)

    def _tell(self, note: str, group: str) -> None:
        self._told.add(note)
        self._counts[group] = self._counts.get(group, 0) + 1
        self._waiting.append(note)
        THREAD.request(self._flush)

    def _flush(self) -> None:
        notes = [self._waiting.pop(0) for _ in range(len(self._waiting))]
        path = f"{self._stem}-{getpid()}{SUFFIX}"
        file = open_descriptor(path, O_WRONLY | O_APPEND | O_CREAT, 0o600)
        try:
            write(file, b"".join(fsencode(note) + b"\0" for note in notes))
        finally:
            close(file)


_notes: InputNotes


def suffix_of(path: str) -> str:
    """A file's suffix in lower case, which is ".env" for ".env" too."""
    _, dot, suffix = path.rpartition(os.sep)[2].rpartition(".")
    return f".{suffix.lower()}" if dot else ""


def _holds_packages(folder: str) -> bool:
    """Whether pip has installed into a folder, as with `--target`, that is not the job's own."""
    try:
        if any(part in folder for part in _OF_PACKAGES):
            return False  # its name tells
        has_packages = any(name.endswith(".dist-info") for name in os.listdir(folder))
        return has_packages and not join(os.getcwd(), "").startswith(join(folder, ""))
    except OSError:
        return False


def _source_of(compiled: str) -> str:
    """The module whose file in `__pycache__` that is. An import tries that file first."""
    return join(dirname(dirname(compiled)), basename(compiled).partition(".")[0] + ".py")


def _audit(event: str, arguments: tuple[Any, ...], wanted: frozenset[str] = _FILE_EVENTS) -> None:
    if event in wanted:
        try:
            _notes.see_event(event, arguments)
        except (OSError, ValueError, TypeError, LookupError, AttributeError, RuntimeError):
            return  # an error here would be the error of the script's own call


def _encode_and_note(name: str) -> Any:
    try:
        encoded = _encode_key(name)
    except Exception as error:
        error.__traceback__ = error.__traceback__ and error.__traceback__.tb_next
        raise
    if not is_compiling() and type(name) is str:
        _notes.see_variable(name, _getframe(1))
    return encoded


def _decode_and_note(encoded: Any) -> Any:
    name = _decode_key(encoded)
    if not is_compiling():
        _notes.see_listed(name)
    return name


def note_inputs(folder: str) -> None:
    """From now on, tells the monitor's folder of this process's inputs.

    `os.environ` is hooked where it converts a name, so that a KeyError passes no frame of ours.
    """
    global _notes
    _notes = InputNotes(folder)
    for hook in (_encode_and_note, _decode_and_note):
        hook.__code__ = hook.__code__.replace(co_filename=_TRACEABLE_FILE)
    _environ.encodekey = _encode_and_note
    _environ.decodekey = _decode_and_note
    sys.addaudithook(_audit)
