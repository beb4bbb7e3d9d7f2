"""What makes two jobs the same workload: their command, their settings files and their code."""

import ast
import contextlib
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path

from traineta.cluster import flags
from traineta.cluster.job_spec import JobSpec, located
from traineta.history.home import without_suffix
from traineta.portable import settings
from traineta.session.environment import project_name, workload_name

SETTINGS = (".yaml", ".yml", ".toml", ".json", ".ini", ".cfg", ".gin")
CODE = (".py", ".sh", ".jl", ".r", ".lua")
LARGEST_FILE, MOST_FILES = 2**20, 500


def workload_name_for(job: JobSpec) -> str:
    """Such as "vision/train": the name that a Tracker in the same script has."""
    code = [file for file in _named_files(job) if file.suffix.lower() in CODE]
    script = None if job.is_monitored else job.script
    if file := script or next(iter(code), None):
        return workload_name(file)
    return f"{project_name()}/{without_suffix(Path(job.training.words[0]).name)}"


def workload_hash(job: JobSpec) -> str:
    """The hash of a job's command, settings and code.

    It leaves out what can be scaled for, and what does not bear on time.
    """
    words, left_out = job.training.words, (*settings.EPOCHS, *flags.NEUTRAL)
    dropped = [*flags.matching(words, left_out), *filter(None, [flags.data_flag(words)])]
    places = {place for flag in dropped for place in flag.places}
    kept = [
        Path(word).name if at == 0 else word
        for at, word in enumerate(words)
        if at not in places and not _is_bare_setting(job, at)
    ]
    exported = [f"{name}={value}" for name, value in job.training.environment if value != job.data]
    kept += [word for word in exported if not flags.matching([word], left_out)]
    digest = hashlib.sha256(repr(kept).encode(errors="replace"))
    for text in _contents(job):
        digest.update(text)
    return digest.hexdigest()


def _is_bare_setting(job: JobSpec, at: int) -> bool:
    """Whether a word is the data or epochs that our flags name, as in `train.py images/ 90`."""
    words = job.training.words
    if job.data_path and words[at] and located(words[at], job.training) == job.data_path:
        return True
    is_flagged = words[at - 1].startswith("-") or flags.matching(words, settings.EPOCHS)
    return words[at] == str(job.epochs) and not is_flagged


def _named_files(job: JobSpec) -> Iterator[Path]:
    words = job.training.words
    for before, word in zip(("", *words), words, strict=False):
        names = [word.rpartition("=")[2]]
        if before == "-m":
            names = [f"{word.replace('.', '/')}{end}.py" for end in ("", "/__main__")]
        for name in names:
            file = located(name, job.training)
            if re.search(r"\.\w+$", name) and file and is_small_file(file):
                is_data = file == job.dataset
                if file.suffix.lower() in SETTINGS + CODE and not is_data:
                    yield file


def _contents(job: JobSpec) -> Iterator[bytes]:
    """The bytes of the files that the command names, and of the local modules that those import."""
    files = list(dict.fromkeys(_named_files(job)))
    roots = [file.parent for file in files if file.suffix == ".py"] + [Path()]
    for file in files:  # it grows meanwhile
        with contextlib.suppress(OSError, SyntaxError, ValueError, RecursionError):
            yield (text := file.read_bytes())
            if file.suffix == ".py" and len(files) < MOST_FILES:
                files += [it for it in imported_files(text, file, roots) if it not in files]


def imported_files(code: bytes, file: Path, roots: list[Path]) -> list[Path]:
    stems = []
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import | ast.ImportFrom):
            package = (getattr(node, "module", None) or "").replace(".", "/")
            level = getattr(node, "level", 0)
            for root in file.absolute().parents[level - 1 : level] if level else roots:
                stems += [root / package / alias.name.replace(".", "/") for alias in node.names]
                if package:
                    stems.append(root / package)
    found = (path for stem in stems for path in (Path(f"{stem}.py"), stem / "__init__.py"))
    return list(dict.fromkeys(path.resolve() for path in found if is_small_file(path)))


def is_small_file(path: Path) -> bool:
    try:
        return path.is_file() and path.stat().st_size <= LARGEST_FILE
    except OSError:  # a word too long to be a name
        return False
