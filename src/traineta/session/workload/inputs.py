"""What a job has read besides its command: its files and variables, as names and one hash."""

import contextlib
import hashlib
import itertools
import os
import re
import time
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from traineta.cluster.job_spec import JobSpec
from traineta.cluster.shell import located
from traineta.cluster.variables import NEUTRAL_NUMBER, OUTPUT, SECRET, bears_on_time
from traineta.forecast.state.profile import Inputs
from traineta.hooks.inputs import DATA, MOST_NAMES, SETTINGS, SETTINGS_OR_DATA, suffix_of
from traineta.portable import settings
from traineta.session.workload.identity import files_of, is_small_file
from traineta.session.workload.shell_inputs import shell_inputs

LARGEST_SETTINGS = 2**16  # bytes; all of a larger file counts
LEAST_OF_A_DATASET = 10  # files of one suffix in one folder
SAME_DATA = 0.1  # a data file may grow or shrink by this share, which the range allows for

# An entry of YAML, JSON, TOML, INI or gin is a key, a colon or an equals sign, and a value.
_NUMBER = r"[-+]?\.?\d[\d._]*(e[-+]?\d+)?(?![\w.])"
_TEXT = r"""("[^"\n]*"|'[^'\n]*'|[^\s,{\[][^\s,]*)"""
_ENTRY = r"""(?i)(?P<key>\b({keys})["']?[ \t]*[:=][ \t]*)(?P<value>{value})"""
_UNTELLING_ENTRIES = (
    re.compile(_ENTRY.format(keys=NEUTRAL_NUMBER, value=_NUMBER)),
    re.compile(_ENTRY.format(keys=OUTPUT, value=_TEXT)),
    re.compile(_ENTRY.format(keys=SECRET, value=f"(?!{_NUMBER}){_TEXT}")),  # not `max_token: 512`
)
_EPOCHS_ENTRY = re.compile(_ENTRY.format(keys=settings.EPOCHS[0], value=r"\d{1,9}(?![\w.])"))
_INTERPOLATED = re.compile(r"\$\{(?:oc\.)?env:\s*(\w+)")  # OmegaConf's "${oc.env:MODEL,small}"

_QUOTED_PATH = re.compile(r"""["']([\w./-]{1,200})["']""")
_CONFIG_FOLDER = re.compile(r"""config_(?:path|dir)\s*=\s*["']([\w./-]{1,200})["']""")
_NAMED_VARIABLE = re.compile(r"""(?:environ\s*\[|environ\.get\(|getenv\()\s*["'](\w+)["']""")


@dataclass(frozen=True)
class _Content:
    """What tells in a file. One that is absent has no digest."""

    digest: str = ""
    epochs: tuple[int, ...] = ()  # each number of them that it states
    variables: tuple[str, ...] = ()  # that it refers to


class InputRecord:
    """The inputs of a running job. A file counts as it was when the job was seen to read it."""

    def __init__(self, job: JobSpec, began: float | None = None) -> None:
        """The job `began` at that POSIX time, or else begins now."""
        self._began = began or time.time()
        self._folder = Path(os.path.abspath(_folder_of(job)))
        self._dataset = Path(os.path.abspath(job.dataset)) if job.dataset else None
        self._environment = _environment_of(job)
        self._contents: dict[Path, _Content] = {}
        self._data_files: set[Path] = set()
        self._outputs: set[Path] = set()
        self._variables: set[str] = set()
        shell = shell_inputs(job)
        self._variables.update(shell.variables)
        for path in shell.files:
            self.add_file(Path(os.path.abspath(path)))

    def add_file(self, path: Path) -> None:
        is_secret = re.fullmatch(SECRET, settings.plain_name(path.stem.lstrip(".")))
        if path in self._contents or is_secret or self._is_data(path):
            return
        if not str(path).isprintable():
            return
        is_too_large = os.path.lexists(path) and not is_small_file(path)
        if is_too_large or suffix_of(str(path)) in DATA:
            self._data_files.add(path)
        else:
            self._contents[path] = _content_of(path)
            self._variables.update(self._contents[path].variables)

    def add_output(self, path: Path) -> None:
        self._outputs.add(path)

    def add_variable(self, name: str) -> None:
        self._variables.add(name)

    def inputs(self) -> Inputs:
        """The inputs so far, without outputs, temporary files and what looks like a dataset."""
        alike = Counter((path.parent, path.suffix) for path in self._contents)
        contents = {}
        for path, content in self._contents.items():
            is_one_of_many = alike[path.parent, path.suffix] >= LEAST_OF_A_DATASET
            is_data = is_one_of_many and path.suffix in SETTINGS_OR_DATA
            was_temporary = content.digest and not is_small_file(path)
            if not (is_data or was_temporary or self._is_output(path)):
                contents[self._name_of(path)] = content
        variables = [name for name in self._variables if bears_on_time(name)]
        return _inputs(contents, variables, self._environment, self._data_sizes())

    def _data_sizes(self) -> dict[str, int]:
        """The sizes of the data files. One that has changed since the job began is an output."""
        sizes = {}
        for path in self._data_files - self._outputs:
            with contextlib.suppress(OSError):
                if path.is_file() and path.stat().st_mtime <= self._began:
                    sizes[self._name_of(path)] = path.stat().st_size
        return sizes

    def _is_output(self, path: Path) -> bool:
        return path in self._outputs

    def _is_data(self, path: Path) -> bool:
        if self._dataset is None or self._folder.is_relative_to(self._dataset):
            return False
        return path.is_relative_to(self._dataset)

    def _name_of(self, path: Path) -> str:
        """A near file's path is relative, so that a copy of the project is judged by its own."""
        project = self._folder.parent if len(self._folder.parts) > 2 else self._folder
        return os.path.relpath(path, self._folder) if path.is_relative_to(project) else str(path)


class NamedInputs(InputRecord):
    """The inputs of a job that has no hooks: the files and variables that its code names."""

    def __init__(self, job: JobSpec, began: float | None = None) -> None:
        super().__init__(job, began)
        for file, content in files_of(job):
            if file.suffix != ".py":
                continue
            code = content.decode(errors="replace")
            self._variables.update(_NAMED_VARIABLE.findall(code))
            for folder in (file.parent, self._folder):
                for path in _files_named(code, folder):
                    self.add_file(Path(os.path.abspath(path)))

    def _is_output(self, path: Path) -> bool:
        return path.suffix in SETTINGS_OR_DATA and _content_of(path) != self._contents[path]


def _files_named(code: str, folder: Path) -> Iterator[Path]:
    for name in _QUOTED_PATH.findall(code):
        if (
            suffix_of(name) in (*SETTINGS, *DATA, ".json", ".txt")
            and _size_of(folder / name) is not None
        ):
            yield folder / name
    for name in _CONFIG_FOLDER.findall(code):
        for pattern in ("*.yaml", "*/*.yaml", "*/*/*.yaml"):
            files = itertools.islice((folder / name).glob(pattern), MOST_NAMES)
            yield from (file for file in files if file.parent.name != ".hydra")


class InputsNow:
    """Looks at the files and variables of earlier runs as they are now, and at each file once."""

    def __init__(self, job: JobSpec | None = None) -> None:
        """With no `job`, they are looked at as this process sees them."""
        self._folder = _folder_of(job)
        self._environment = _environment_of(job)
        self._contents: dict[str, _Content] = {}

    def of(self, earlier: Inputs) -> Inputs:
        for name in earlier.files:
            if name not in self._contents:
                self._contents[name] = _content_of(self._folder / name)
        contents = {name: self._contents[name] for name in earlier.files}
        sizes = {name: self._size_now(name, size) for name, size in earlier.sizes.items()}
        return _inputs(contents, earlier.variables, self._environment, sizes)

    def _size_now(self, name: str, earlier: int) -> int:
        """A data file's size, which counts as the earlier one for as long as it is near that."""
        size = _size_of(self._folder / name) or 0
        return earlier if abs(size - earlier) <= SAME_DATA * earlier else size


def _size_of(path: Path) -> int | None:
    try:
        return path.stat().st_size if path.is_file() else None
    except OSError:
        return None


def _folder_of(job: JobSpec | None) -> Path:
    """The folder of the job's monitor. A script that starts its own may change folders first."""
    if job is None or not job.is_monitored:
        return Path()
    return located(".", job.training) or Path()


def _environment_of(job: JobSpec | None) -> dict[str, str]:
    """The variables of the job's monitor, with those that a script exports to its own."""
    return {**os.environ, **dict(job.exported_to_monitor if job else ())}


def _inputs(
    contents: Mapping[str, _Content],
    variables: Sequence[str],
    environment: Mapping[str, str],
    sizes: dict[str, int],
) -> Inputs:
    """Epochs that are stated only once can be scaled for, so they stay out of the hash."""
    files = sorted(contents)
    names = sorted(variables)
    epochs = [count for file in files for count in contents[file].epochs]
    is_scalable = len(epochs) == 1
    telling = (
        [contents[file].digest for file in files],
        [environment.get(name) for name in names],
        None if is_scalable else epochs,
        *sorted(sizes.items()),
    )
    digest = hashlib.sha256(ascii(telling).encode()).hexdigest()
    return Inputs(files, names, digest, epochs[0] if is_scalable else None, sizes)


def _content_of(path: Path) -> _Content:
    """A file without its comments, and without the values that do not bear on time."""
    content = None
    if is_small_file(path):
        with contextlib.suppress(OSError):
            content = path.read_bytes()
    if content is None:
        return _Content()
    if path.suffix == ".py" or len(content) > LARGEST_SETTINGS:
        return _Content(hashlib.sha256(content).hexdigest())
    lines = content.decode("utf-8-sig", errors="backslashreplace").splitlines()
    text = "\n".join(line.rstrip() for line in lines if not _is_a_remark(line))
    variables = tuple(_INTERPOLATED.findall(text))
    epochs = tuple(int(entry["value"]) for entry in _EPOCHS_ENTRY.finditer(text))
    for entries in (_EPOCHS_ENTRY, *_UNTELLING_ENTRIES):
        text = entries.sub(r"\g<key>", text)
    return _Content(hashlib.sha256(text.encode()).hexdigest(), epochs, variables)


def _is_a_remark(line: str) -> bool:
    """Whether a line is blank or a comment. Hydra's `# @package` is a setting."""
    return line.lstrip()[:1] in ("", "#") and "@package" not in line
