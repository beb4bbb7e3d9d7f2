"""What keeps a partial run from costing a file: a scratch layer, or else copies."""

import contextlib
import os
import stat
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from traineta.cluster import slurm
from traineta.cluster.job_spec import JobSpec
from traineta.errors import is_on
from traineta.estimate.copies import Copies, kept_folder, may_be_checkpoint
from traineta.estimate.layer import Layer, widest_layer
from traineta.estimate.mentions import Reading
from traineta.estimate.places import (
    is_likely_output,
    named_places,
    outermost,
    outside_launcher,
    walk,
)
from traineta.estimate.throwaway import thrown_away
from traineta.history.home import home, live_reports, make_folder
from traineta.hooks.offline import offline_variables
from traineta.session import environment

NO_LAYER = "TRAINETA_NO_LAYER"
LEAST_LAYER_BYTES = 2**30  # beside room to write each checkpoint once more
_END_THEIR_TASKS = ("srun", "mpirun", "mpiexec")  # when they are stopped themselves


@dataclass(frozen=True)
class Protection:
    """How each place that a job may write to is protected."""

    layer: Layer | None
    copied: list[Path]  # the places that the layer does not cover
    dataset: Path | None
    launcher: str | None  # that starts processes outside any layer


@dataclass
class _Survey:
    """What a look through the job's places has shown."""

    places: list[Path]
    foreign: list[Path] = field(default_factory=list)
    checkpoint_bytes: int = 0


def plan_protection(job: JobSpec) -> Protection:
    """The best protection that this machine can give the job. None of its files is touched."""
    reading = Reading(job)
    dataset = _dataset_of(job, reading)
    survey = _survey(named_places(reading, dataset), dataset)
    launcher = outside_launcher(reading)
    layer = None
    if not launcher and environment.node_count() == 1 and not is_on(NO_LAYER):
        needed_bytes = LEAST_LAYER_BYTES + survey.checkpoint_bytes
        layer = widest_layer(survey.places, survey.foreign, needed_bytes)
    copied = [place for place in survey.places if not (layer and layer.covers(place))]
    return Protection(layer, _roots(copied, dataset), dataset, launcher)


@contextlib.contextmanager
def protected(
    protection: Protection, notify: Callable[[str], None]
) -> Iterator[tuple[list[str], dict[str, str]]]:
    """Gives the words to put before the job's command, and the variables to give it.

    `notify` is told where the copies are, and afterwards of each file that has changed.
    """
    with contextlib.ExitStack() as undo:
        if protection.copied:
            covered = protection.layer.folders if protection.layer else ()
            copies = Copies(protection.copied, covered, protection.dataset)
            undo.callback(_give_account, copies, protection.launcher, notify)
            notify(f"copies of the files that the job could overwrite are in {copies.folder}")
        prefix = []
        if protection.layer:
            prefix = undo.enter_context(protection.layer.launcher())
        trackers = undo.enter_context(thrown_away(_new_trackers_folder()))
        # The launcher keeps real the paths that our variables name.
        variables = {"TRAINETA_HOME": str(home().absolute())}
        yield prefix, variables | offline_variables(str(trackers))


def _new_trackers_folder() -> Path:
    """Makes a folder for trackers' records. In a Slurm job it is in the home, for other nodes."""
    if not slurm.own_job():
        return Path(tempfile.mkdtemp(prefix="traineta-trackers-")).absolute()
    make_folder(live_reports())
    return Path(tempfile.mkdtemp(dir=live_reports())).absolute()


def _give_account(copies: Copies, launcher: str | None, notify: Callable[[str], None]) -> None:
    """Names each file that has changed, and drops the copies of the others where that is safe."""
    changes = copies.changes()
    if changes:
        notify("these files differ, by the partial run or a neighbour; none was restored:")
    else:
        notify("no file has changed")
    for line in changes:
        notify(line)
    if launcher and launcher not in _END_THEIR_TASKS:
        notify(f"what {launcher} started may still run, so all copies stay in {copies.folder}")
        return
    copies.drop_unchanged()


def _dataset_of(job: JobSpec, reading: Reading) -> Path | None:
    """The job's data, unless that holds a working folder, and so its checkpoints too."""
    if job.dataset is None:
        return None
    dataset = job.dataset.resolve()
    if any(folder.is_relative_to(dataset) for folder in reading.folders):
        return None
    return dataset


def _roots(places: Sequence[Path], dataset: Path | None) -> list[Path]:
    """The places to look through. One within the dataset counts by itself."""
    in_dataset = [place for place in places if dataset and place.is_relative_to(dataset)]
    return sorted({*outermost(places), *outermost(in_dataset)})


def _survey(named: list[Path], dataset: Path | None) -> _Survey:
    """Looks through the places, and adds those that their links lead to."""
    survey = _Survey(list(named))
    known = set(named)
    left_out = [dataset] if dataset else []
    waiting = _roots(named, dataset)
    while waiting:
        for path, facts in walk(waiting.pop(), left_out):
            if stat.S_ISLNK(facts.st_mode):
                target = Path(os.path.realpath(path))
                is_known = not known.isdisjoint([target, *target.parents])
                if not is_known and _may_be_written_through(target, dataset):
                    known.add(target)
                    survey.places.append(target)
                    waiting.append(target)
                continue
            if _is_foreign(facts) and os.access(path, os.W_OK):
                survey.foreign.append(path)
            if stat.S_ISREG(facts.st_mode) and may_be_checkpoint(path, dataset):
                survey.checkpoint_bytes += facts.st_size
    survey.foreign += _foreign_parents(survey.places)
    return survey


def _foreign_parents(places: Sequence[Path]) -> list[Path]:
    """The foreign folders above the places. To change a file, a layer copies each of them up."""
    foreign = []
    for folder in {parent for place in places for parent in place.parents}:
        with contextlib.suppress(OSError):
            if _is_foreign(folder.stat()):
                foreign.append(folder)
    return foreign


def _may_be_written_through(target: Path, dataset: Path | None) -> bool:
    if not may_be_checkpoint(target, dataset) and not os.path.isdir(target):  # noqa: PTH112
        return False  # a dataset may be a million links
    return is_likely_output(target, dataset)


def _is_foreign(facts: os.stat_result) -> bool:
    return facts.st_uid != os.geteuid() or facts.st_gid != os.getegid()


def describe_protection(protection: Protection) -> str:
    """What happens to the job's files, in sentences."""
    sentences = []
    if protection.layer:
        folders = _listed(protection.layer.folders)
        sentences.append(f"What it writes in {folders} goes to a scratch layer, and is discarded.")
    if protection.copied:
        sentences.append(
            f"It may overwrite files in {_listed(protection.copied)}, so the checkpoints there are "
            f"first copied to {kept_folder()}, and each change is named afterwards."
        )
    return " ".join(sentences)


def describe_queued_protection(job: JobSpec) -> str:
    """What happens to the files of a job whose node, and so its kernel, is not known yet."""
    launcher = outside_launcher(Reading(job))
    places = "its working folder and the output folders that it names"
    copies = f"checkpoints there are first copied to {kept_folder()}, and each change is named"
    if launcher or job.request.nodes > 1 or is_on(NO_LAYER):
        return f"It may overwrite files in {places}, so the {copies} afterwards."
    return (
        f"What it writes in {places} goes to a scratch layer if its node allows one. "
        f"If not, the {copies} afterwards."
    )


def _listed(paths: Sequence[Path]) -> str:
    return " and ".join(map(str, paths))
