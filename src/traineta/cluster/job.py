"""A job: a command or a script, and what can be read from it."""

import itertools
import re
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from traineta.cluster import flags
from traineta.cluster.arrays import ArraySize, array_size
from traineta.cluster.directives import Request, read_request
from traineta.cluster.expansion import UNKNOWN
from traineta.cluster.shell import SHELLS, Command, inner_script, read_commands
from traineta.errors import TrainetaError
from traineta.portable import settings

LARGEST_SCRIPT = 4 * 2**20  # Slurm's own default limit
SCRIPT_SUFFIXES = (".sh", ".bash", ".sbatch", ".slurm", ".job", ".sl", ".sub")
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


@dataclass(frozen=True)
class JobSpec:
    """A job as it was given. Its words may hold secrets, so they are neither shown nor stored."""

    launch: tuple[str, ...] = field(repr=False)
    training: Command = field(repr=False)
    script: Path | None = None
    request: Request = field(default_factory=Request)
    epochs: int | None = None
    patience: int | None = None
    min_delta: float | None = None
    data: str | None = None  # as written
    data_path: Path | None = None  # None also where the folder that it counts from is not known
    is_monitored: bool = False  # the script starts its training through `traineta run`

    @property
    def dataset(self) -> Path | None:
        """The data's path, unless that is a description such as YOLO's data.yaml."""
        is_description = self.data_path and self.data_path.suffix.lower() in (".yaml", ".yml")
        return None if is_description else self.data_path

    @property
    def array(self) -> ArraySize | None:
        """The size of its array, if it has several tasks."""
        size = array_size(self.request.array) if self.request.array else None
        return size if size and size.tasks > 1 else None

    @property
    def batch_words(self) -> list[str]:
        """The script and its arguments, as sbatch takes them."""
        assert self.script
        return [
            str(self.script.absolute()),
            *self.launch[self.launch.index(str(self.script)) + 1 :],
        ]


def read_job(words: Sequence[str]) -> JobSpec:
    """The job that a command, or a script and its arguments, would run. Nothing is executed."""
    if words[0] == "sbatch":
        raise TrainetaError("sbatch would only queue the job; pass the script itself")
    if _ASSIGNMENT.match(words[0]):  # as a shell would take it
        return replace(_job(words, _with_variables(words), None, Request()), launch=("env", *words))
    by_shell = Path(words[0]).name in SHELLS and len(words) > 1 and Path(words[1]).is_file()
    if by_shell or _is_script(words[0]):
        shell = words[:1] if by_shell else []
        script, *arguments = words[len(shell) :]
        path = Path(script)
        try:
            return _read_script(path, arguments, shell)
        except OSError as error:
            raise TrainetaError(
                f"{path} cannot be read ({error.strerror}); check the path"
            ) from error
        except TrainetaError as error:
            raise TrainetaError(f"{path} is no usable job script: {error}") from error
    inner = inner_script(words)
    return _job(words, read_commands(inner) if inner else [Command(tuple(words))], None, Request())


def _with_variables(words: Sequence[str]) -> list[Command]:
    """The command behind `NAME=value` words."""
    named = list(itertools.takewhile(_ASSIGNMENT.match, words))
    variables = tuple((name, value) for name, _, value in (it.partition("=") for it in named))
    return [Command(tuple(words[len(named) :]) or ("env",), environment=variables)]


def _is_script(word: str) -> bool:
    path = Path(word)
    if not path.is_file() or ("/" not in word and shutil.which(word)):
        return path.suffix.lower() in SCRIPT_SUFFIXES and not shutil.which(word)
    if path.suffix.lower() in SCRIPT_SUFFIXES or not shutil.which(path.absolute()):
        return True
    with path.open("rb") as file:
        return b"\n#SBATCH" in file.read(2**16)


def _read_script(path: Path, arguments: Sequence[str], shell: Sequence[str]) -> JobSpec:
    if path.stat().st_size > LARGEST_SCRIPT:
        raise TrainetaError(f"it is larger than {LARGEST_SCRIPT // 2**20} MB")
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if "\0" in text or not text.strip():
        raise TrainetaError("it is empty, or is not UTF-8 text")
    first_line = text.partition("\n")[0]
    try:
        named = shlex.split(first_line[2:]) if first_line.startswith("#!") else []
    except ValueError as error:
        raise TrainetaError("line 1 has a quote that is not closed") from error
    if path.suffix == ".py" and not named:
        raise TrainetaError(f"it is Python; pass the whole command, such as -- python {path}")
    interpreter = shell or named or ["bash"]
    launch = [*interpreter, str(path), *arguments]
    is_shell = any(Path(word).name in SHELLS for word in interpreter)
    commands = read_commands(text, arguments) if is_shell else [Command(tuple(launch))]
    return _job(launch, commands, path, read_request(text))


def _job(
    launch: Sequence[str], commands: list[Command], script: Path | None, request: Request
) -> JobSpec:
    """The job of these commands. What its trainings disagree on, as in two branches, is unknown."""
    best = max(map(_likeness, commands), default=None)
    trainings = [it for it in commands if _likeness(it) == best] or [Command(tuple(launch))]
    epochs = {flags.count_in(it.words, settings.EPOCHS) for it in trainings}
    paths = {
        flag.value if flag else None for flag in (flags.data_flag(it.words) for it in trainings)
    }
    training, data = trainings[0], paths.pop() if len(paths) == 1 else None
    data = None if data is None or UNKNOWN in data else data
    monitored = _without_traineta_run(training)
    return JobSpec(
        launch=tuple(launch),
        training=monitored or training,
        is_monitored=monitored is not None,
        script=script,
        request=request,
        epochs=epochs.pop() if len(epochs) == 1 else None,
        patience=flags.count_in(training.words, settings.PATIENCE),
        min_delta=flags.amount_in(training.words, settings.MIN_DELTA),
        data=data,
        data_path=located(data, training) if data else None,
    )


def _without_traineta_run(command: Command) -> Command | None:
    """The command as `traineta run` will see it, so that both count as one workload."""
    names = [Path(word).name for word in command.words]
    for at in range(len(names) - 2):
        if names[at : at + 2] == ["traineta", "run"]:
            words = command.words[at + 2 :]
            while words and words[0].startswith("--") and words[0] != "--":
                is_alone = "=" in words[0] or words[0] in ("--quiet", "--no-attach")
                words = words[1 if is_alone else 2 :]
            words = words[1:] if words[:1] == ("--",) else words
            return Command(words, command.folder) if words else None
    return None


def located(written: str, command: Command) -> Path | None:
    """The path that the command means by `written`, if the folder that it runs in is known."""
    try:
        path = Path(command.folder).expanduser() / Path(written).expanduser()
    except RuntimeError:  # the home of a user who is not known here
        return None
    return None if UNKNOWN in str(path) else path


def _likeness(command: Command) -> tuple[bool, ...]:
    """How much it looks like the training, and not like its set-up or its evaluation."""
    programs = [word for word in command.words if re.search(r"\.py$|^[\w.]+$", word)]
    runs = r"python[\d.]*|torchrun|accelerate|deepspeed|yolo|srun|mpirun|julia|Rscript|.*\.py"
    is_program = any(re.fullmatch(runs, word.rpartition("/")[2]) for word in command.words)
    return (
        bool(flags.matching(command.words, settings.EPOCHS)),
        is_program and any(re.search(r"train|fit|tune", Path(it).name) for it in programs),
        is_program and flags.data_flag(command.words) is not None,
        is_program,
    )
