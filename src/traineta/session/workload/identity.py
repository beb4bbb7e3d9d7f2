"""What makes two jobs the same workload: their command, their settings files and their code."""

import ast
import contextlib
import hashlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from traineta.cluster import flags
from traineta.cluster.job_spec import JobSpec
from traineta.cluster.shell import located
from traineta.history.home import without_suffix
from traineta.portable import settings
from traineta.session.environment import project_name, workload_name

SETTINGS = (".yaml", ".yml", ".toml", ".json", ".ini", ".cfg", ".gin")
CODE = (".py", ".sh", ".jl", ".r", ".lua")
LARGEST_FILE = 2**20
MOST_FILES = 500
_LEFT_OUT = (*settings.EPOCHS, *flags.NEUTRAL)
_SUFFIX = re.compile(r"\.\w+$")  # as of "train.py"


def workload_name_for(job: JobSpec) -> str:
    """The job's name, such as "vision/train", which is that of a Tracker in the same script."""
    if job.script and not job.is_monitored:
        return workload_name(job.script)
    for file in _named_files(job):
        if file.suffix.lower() in CODE:
            return workload_name(file)
    program = Path(job.training.words[0]).name
    return f"{project_name()}/{without_suffix(program)}"


def workload_hash(job: JobSpec) -> str:
    """The hash of a job's command, settings and code.

    It leaves out what can be scaled for, and what does not bear on time.
    """
    words = _telling_words(job) + _telling_variables(job) + _telling_steps(job)
    words += _telling_sweeps(job)
    digest = hashlib.sha256(repr(words).encode(errors="replace"))
    for _, content in files_of(job):
        digest.update(content)
    return digest.hexdigest()


def _telling_words(job: JobSpec) -> list[str]:
    """The words of the command, without the program's folder, the data and the neutral flags."""
    words = job.training.words
    dropped_flags = list(flags.matching(words, _LEFT_OUT))
    if data_flag := flags.data_flag(words):
        dropped_flags.append(data_flag)
    dropped_places = {place for flag in dropped_flags for place in flag.places}
    kept = []
    for place, word in enumerate(words):
        if place in dropped_places or _is_bare_setting(job, place):
            continue
        kept.append(Path(word).name if place == 0 else word)
    return kept


def _telling_variables(job: JobSpec) -> list[str]:
    """The variables that the job sets, as NAME=VALUE, without the data and the neutral ones."""
    exported = [f"{name}={value}" for name, value in job.training.environment if value != job.data]
    return [word for word in exported if not flags.matching([word], _LEFT_OUT)]


def _telling_steps(job: JobSpec) -> list[str]:
    """The program of each of a script's trainings, with its epochs where those differ."""
    trainings = [step for step in job.steps if step.trains and step.place.is_sure]
    if len(trainings) < 2:
        return []
    if len({step.epochs for step in trainings}) == 1:
        return [step.program for step in trainings]
    return [f"{step.program} {step.epochs}" for step in trainings]


def _telling_sweeps(job: JobSpec) -> list[str]:
    """What its multiruns sweep over. Of a neutral setting, only the number of values tells."""
    return [
        str(sweep.size) if sweep.size and sweep.is_neutral else sweep.word for sweep in job.sweeps
    ]


def _is_bare_setting(job: JobSpec, place: int) -> bool:
    """Whether a word is the data or epochs that our flags name, as in `train.py images/ 90`."""
    words = job.training.words
    word = words[place]
    if job.data_path and word and located(word, job.training) == job.data_path:
        return True
    follows_a_flag = words[place - 1].startswith("-")
    if follows_a_flag or flags.matching(words, settings.EPOCHS):
        return False
    return word == str(job.epochs)


def _named_files(job: JobSpec) -> Iterator[Path]:
    """The files of code and settings that the command names."""
    for name in _possible_file_names(job.training.words):
        file = located(name, job.training)
        if not (_SUFFIX.search(name) and file and is_small_file(file)):
            continue
        if file.suffix.lower() in SETTINGS + CODE and file != job.dataset:
            yield file


def _possible_file_names(words: Sequence[str]) -> Iterator[str]:
    """Each word, or its value after an equals sign, or the files of a module that `-m` names."""
    word_before = ""
    for word in words:
        if word_before == "-m":
            module_path = word.replace(".", "/")
            yield f"{module_path}.py"
            yield f"{module_path}/__main__.py"
        else:
            yield word.rpartition("=")[2]
        word_before = word


def files_of(job: JobSpec) -> Iterator[tuple[Path, bytes]]:
    """The files that the command names and the local modules that those import, with bytes."""
    files = list(dict.fromkeys(_named_files(job)))
    roots = [file.parent for file in files if file.suffix == ".py"] + [Path()]
    # The list grows as imports are found, and the loop goes on to those too.
    for file in files:
        with contextlib.suppress(OSError, SyntaxError, ValueError, RecursionError):
            content = file.read_bytes()
            yield file, content
            if file.suffix == ".py" and len(files) < MOST_FILES:
                imported = imported_files(content, file, roots)
                files += [module for module in imported if module not in files]


def imported_files(code: bytes, file: Path, roots: list[Path]) -> list[Path]:
    """The local modules that the `code` of a `file` imports, where `roots` are on its path."""
    modules = []
    for node in ast.walk(ast.parse(code)):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        for stem in _imported_stems(node, file, roots):
            candidates = (Path(f"{stem}.py"), stem / "__init__.py")
            modules += [path.resolve() for path in candidates if is_small_file(path)]
    return list(dict.fromkeys(modules))


def _imported_stems(
    statement: ast.Import | ast.ImportFrom, file: Path, roots: list[Path]
) -> Iterator[Path]:
    """The paths, with no suffix, at which a statement may find a module."""
    package = ""
    if isinstance(statement, ast.ImportFrom):
        package = (statement.module or "").replace(".", "/")
        if statement.level:  # a relative import
            roots = list(file.absolute().parents[statement.level - 1 : statement.level])
    for root in roots:
        for alias in statement.names:
            yield root / package / alias.name.replace(".", "/")
        if package:
            yield root / package


def is_small_file(path: Path) -> bool:
    """Whether a path is a file that is small enough to be code or settings."""
    try:
        return path.is_file() and path.stat().st_size <= LARGEST_FILE
    except OSError:  # a word too long to be a name
        return False
