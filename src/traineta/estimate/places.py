"""The places that a job may write to, and the launcher that would start it outside our reach."""

# ruff: noqa: PTH110, PTH112, PTH207  # Path's own raise on a forbidden or overlong path

import contextlib
import glob
import os
import re
import stat
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

from traineta.cluster import flags
from traineta.estimate.mentions import Reading
from traineta.history.home import home

MOST_GUESSES = 100
SYSTEM_FOLDERS = frozenset(
    Path("/", name) for name in ("bin", "dev", "etc", "lib", "proc", "run", "sbin", "sys", "usr")
)
# A daemon starts their processes, or they need the privileges that a user namespace takes away.
_LAUNCHERS = (
    "srun|sbatch|salloc|mpirun|mpiexec|horovodrun|jsrun|aprun|ssh|pdsh|docker|podman|singularity"
    "|apptainer|enroot|shifter|sudo|systemd-run|tmux|ray(?= (?:start|job|submit))"
)
# A launcher as a word of its own, as in `time srun python train.py`.
_IN_SHELL = re.compile(rf"(?<![\w.-])({_LAUNCHERS})(?![\w./-])")
# As in `run(["srun", ...])`, `import submitit` or `ray.init(address="auto")`.
_QUOTED_LAUNCHER = rf"""["']({_LAUNCHERS})[ "']"""
_SUBMITIT = "import (submitit)"
_RAY_WITH_ADDRESS = r"""(ray)\.init\(\s*(?:["']|[^)]*address)"""
_IN_PYTHON = re.compile(f"{_QUOTED_LAUNCHER}|{_SUBMITIT}|{_RAY_WITH_ADDRESS}")
_REMOTE_VARIABLES = {"RAY_ADDRESS": "ray", "DASK_SCHEDULER_ADDRESS": "dask"}


def outside_launcher(reading: Reading) -> str | None:
    """The program, such as srun, by which the job starts processes that are not its children."""
    matches = [_IN_SHELL.search(text) for text in reading.shell_texts]
    matches += [_IN_PYTHON.search(text) for text in reading.python_texts]
    for match in matches:
        if match:
            return next(filter(None, match.groups()))
    for variable, launcher in _REMOTE_VARIABLES.items():
        if os.environ.get(variable):
            return launcher
    return None


def named_places(reading: Reading, dataset: Path | None) -> list[Path]:
    """The job's working folders, its outputs, and other paths that nothing shows to be inputs.

    A place is a folder, a file, or a path that does not exist yet.
    """
    places = [folder for folder in reading.folders if folder != Path("/") or folder == Path.cwd()]
    guesses = []
    for mention in reading.mentions:
        is_output = re.search(flags.WRITTEN, mention.name)
        is_input = re.search(flags.READ, mention.name)
        may_lead_outside = re.match(r"[/~$]|\.\.", mention.word)
        if not is_output and (is_input or not may_lead_outside):
            continue
        path = mention.path()
        if path is None or path in reading.files or not _can_hold_output(path):
            continue
        if is_output and not _is_fragment(path):
            places.append(path)
            if not is_input:
                guesses += [near for near in _neighbours(path) if is_likely_output(near, dataset)]
        elif is_likely_output(path, dataset):
            guesses.append(path)
    guesses = list(dict.fromkeys(guesses))
    return list(dict.fromkeys([*places, *guesses[:MOST_GUESSES]]))


def is_likely_output(path: Path, dataset: Path | None) -> bool:
    """Whether a path that no name calls an output could be one."""
    shared = {Path("/tmp"), Path("/var/tmp"), Path(tempfile.gettempdir()), *Path.home().parents}
    if path in shared or path == Path.home() or not _can_hold_output(path):
        return False
    if nearest_folder(path) == Path("/"):
        return False
    if dataset and path.is_relative_to(dataset):
        return False
    if path.parent.name == "bin" and os.access(path, os.X_OK):
        return False  # a program
    return not any(map(_is_installation, [path, *path.parents]))


def nearest_folder(path: Path) -> Path:
    """The path itself if it is a folder, or else the closest one above it that exists."""
    return next(folder for folder in [path, *path.parents] if os.path.isdir(folder))


def outermost(paths: Collection[Path]) -> list[Path]:
    """Those that lie within no other."""
    distinct = set(paths)
    return sorted(path for path in distinct if distinct.isdisjoint(path.parents))


def walk(place: Path, left_out: Collection[Path]) -> Iterator[tuple[Path, os.stat_result]]:
    """The place and all within it, but for installed software and our home. No link is followed."""
    our_home = home().resolve()
    waiting = [place]
    while waiting:
        path = waiting.pop()
        try:
            facts = path.lstat()
        except OSError:
            continue
        is_folder = stat.S_ISDIR(facts.st_mode)
        if is_folder and path != place and (path in left_out or path == our_home):
            continue
        if is_folder and path != place and _is_installation(path):
            continue
        yield path, facts
        if is_folder:
            with contextlib.suppress(OSError):
                waiting += path.iterdir()


def _neighbours(output: Path) -> list[Path]:
    """What is written along with an output: the folder of a file, or the names that it begins."""
    if os.path.isdir(output):
        return []
    siblings = [Path(name) for name in glob.glob(glob.escape(str(output)) + "*")]
    if output.suffix:
        return [output.parent, *siblings]
    return siblings


def _is_installation(folder: Path) -> bool:
    if folder in SYSTEM_FOLDERS or folder.name in (".git", "site-packages", "node_modules"):
        return True
    return os.path.exists(folder / "pyvenv.cfg") or os.path.exists(folder / "conda-meta")


def _can_hold_output(path: Path) -> bool:
    if path == Path("/"):
        return False
    if not os.path.exists(path):
        return os.access(nearest_folder(path), os.W_OK)
    return (path.is_dir() or path.is_file()) and os.access(path, os.W_OK)


def _is_fragment(path: Path) -> bool:
    """Whether it is like the "/best.pt" that a script appends to a folder's name."""
    return bool(path.suffix) and nearest_folder(path) == Path("/")
