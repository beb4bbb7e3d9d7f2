"""A job: a command or a script, and what can be read from it."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from traineta.cluster import flags
from traineta.cluster.arrays import ArraySize, array_size
from traineta.cluster.directives import Request, read_request
from traineta.cluster.expansion import UNKNOWN
from traineta.cluster.launch import (
    ASSIGNMENT,
    is_script,
    launch_words,
    named_interpreter,
    read_start,
    script_text,
)
from traineta.cluster.shell import SHELLS, Command, inner_script, located, read_commands
from traineta.cluster.sweeps import Sweep, size_of, sweeps_in
from traineta.cluster.trainings import Step, steps_of
from traineta.cluster.unrolling import unrolled
from traineta.errors import TrainetaError
from traineta.portable import settings

LARGEST_SCRIPT = 4 * 2**20  # Slurm's own default limit

# A word that may name a program or a module, such as "src/train.py" or "tools.train".
_PROGRAM_NAME = re.compile(r"\.py$|^[\w.]+$")
# What runs a training, such as "python3.11".
_RUNNER = re.compile(
    r"python[\d.]*|torchrun|accelerate|deepspeed|yolo|srun|mpirun|julia|Rscript|.*\.py"
)


@dataclass(frozen=True)
class JobSpec:
    """A job as it was given. Its words may hold secrets, so they are neither shown nor stored."""

    launch: tuple[str, ...] = field(repr=False)
    training: Command = field(repr=False)
    script: Path | None = None
    arguments: tuple[str, ...] = field(default=(), repr=False)  # of the script
    request: Request = field(default_factory=Request)
    epochs: int | None = None
    patience: int | None = None
    min_delta: float | None = None
    data: str | None = None  # as written
    data_path: Path | None = None  # None also where the folder that it counts from is not known
    is_monitored: bool = False  # the script starts its training through `traineta run`
    steps: tuple[Step, ...] = field(default=(), repr=False)  # of a script with several trainings
    exported_to_monitor: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    @property
    def dataset(self) -> Path | None:
        """The data's path, unless that is a description such as YOLO's data.yaml."""
        if self.data_path and self.data_path.suffix.lower() in (".yaml", ".yml"):
            return None
        return self.data_path

    @property
    def array(self) -> ArraySize | None:
        """The size of its array, if it has several tasks."""
        if not self.request.array:
            return None
        size = array_size(self.request.array)
        return size if size.tasks > 1 else None

    @property
    def trainings(self) -> int:
        """How many trainings it is sure to make, by its script and its sweeps."""
        if not self.steps:
            return size_of(self.training.words) or 1
        return sum(step.runs for step in self.steps if step.trains and step.place.is_sure)

    @property
    def sweeps(self) -> list[Sweep]:
        """The settings that its multiruns sweep over."""
        commands = [step.arguments for step in self.steps if step.trains] or [self.training.words]
        return [sweep for words in commands for sweep in sweeps_in(words)]

    @property
    def batch_words(self) -> list[str]:
        """The script and its arguments, as sbatch takes them."""
        assert self.script
        return [str(self.script.absolute()), *self.arguments]

    def with_flags(self, epochs: int | None, data: str | None, nodes: int | None) -> "JobSpec":
        """The job with the user's flags in place of what was read from it."""
        request = replace(self.request, nodes=nodes or self.request.nodes)
        steps = tuple(replace(step, epochs=epochs or step.epochs) for step in self.steps)
        job = replace(self, epochs=epochs or self.epochs, request=request, steps=steps)
        if data:
            return replace(job, data=data, data_path=Path(data).expanduser())
        return job


def read_job(words: Sequence[str]) -> JobSpec:
    """The job that a command, or a script and its arguments, would run. Nothing is executed."""
    if words[0] == "sbatch":
        raise TrainetaError("sbatch would only queue the job; pass the script itself")
    script = script_in(words)
    if script is None:
        return job_of_command(words)
    try:
        text = _usable_text(script)
        return job_of_script(words, text, read_request(text))
    except OSError as error:
        raise TrainetaError(
            f"{script} cannot be read ({error.strerror}); check the path"
        ) from error
    except TrainetaError as error:
        raise TrainetaError(f"{script} is no usable job script: {error}") from error


def with_steps(job: JobSpec) -> JobSpec:
    """The job with the programs that its shell will start, if it may train more than once."""
    steps = steps_of(unrolled(job.launch))
    trainings = [step for step in steps if step.trains]
    if len(trainings) > 1 or any(step.place.repeats for step in trainings):
        return replace(job, steps=tuple(steps))
    return job


def script_in(words: Sequence[str]) -> Path | None:
    """The job script that the words run, as `job.sh` and `bash job.sh` do."""
    if ASSIGNMENT.match(words[0]):
        return None
    if _is_by_shell(words):
        return Path(words[1])
    return Path(words[0]) if is_script(words[0]) else None


def job_of_command(words: Sequence[str]) -> JobSpec:
    """The job of words that run no job script."""
    if ASSIGNMENT.match(words[0]):
        return _job(words, [_with_variables(words)])
    inner = inner_script(words)
    commands = read_commands(inner) if inner else []
    return _job(words, commands or [Command(tuple(words))])


def job_of_script(words: Sequence[str], text: str, request: Request) -> JobSpec:
    """The job of words that run a job script, which has this text."""
    shell = words[:1] if _is_by_shell(words) else []
    script = Path(words[len(shell)])
    arguments = tuple(words[len(shell) + 1 :])
    interpreter = shell or named_interpreter(text) or ["bash"]
    commands = []
    if any(Path(word).name in SHELLS for word in interpreter):
        commands = read_commands(text, arguments)
    # It is spelt alike however it is started, since a workload's hash is of these words.
    whole_script = Command((*interpreter, str(script), *arguments))
    job = _job(words, commands or [whole_script])
    return replace(job, script=script, arguments=arguments, request=request)


def _is_by_shell(words: Sequence[str]) -> bool:
    return Path(words[0]).name in SHELLS and len(words) > 1 and Path(words[1]).is_file()


def _with_variables(words: Sequence[str]) -> Command:
    """The command behind `NAME=value` words."""
    variables = []
    for assignment in itertools.takewhile(ASSIGNMENT.match, words):
        name, _, value = assignment.partition("=")
        variables.append((name, value))
    rest = tuple(words[len(variables) :])
    return Command(rest or ("env",), environment=tuple(variables))


def _usable_text(script: Path) -> str:
    """The text of a job script. It raises, with the cause, for a file that is none."""
    if script.stat().st_size > LARGEST_SCRIPT:
        raise TrainetaError(f"it is larger than {LARGEST_SCRIPT // 2**20} MB")
    if not script.is_file():
        raise TrainetaError("it is no plain file")
    text = script_text(read_start(script, LARGEST_SCRIPT))
    if "\0" in text or not text.strip():
        raise TrainetaError("it is empty, or is not UTF-8 text")
    if script.suffix == ".py" and not named_interpreter(text):
        raise TrainetaError(f"it is Python; pass the whole command, such as -- python {script}")
    return text


def _job(words: Sequence[str], commands: list[Command]) -> JobSpec:
    """The job of these commands. What its trainings disagree on, as in two branches, is unknown."""
    best = max(map(_likeness, commands))
    trainings = [command for command in commands if _likeness(command) == best]
    training = trainings[0]
    epochs = {flags.count_in(command.words, settings.EPOCHS) for command in trainings}
    paths = {_written_data(command) for command in trainings}
    data = paths.pop() if len(paths) == 1 else None
    monitored = _without_traineta_run(training)
    return JobSpec(
        launch=tuple(launch_words(words)),
        training=monitored or training,
        is_monitored=monitored is not None,
        exported_to_monitor=training.environment if monitored else (),
        epochs=epochs.pop() if len(epochs) == 1 else None,
        patience=flags.count_in(training.words, settings.PATIENCE),
        min_delta=flags.amount_in(training.words, settings.MIN_DELTA),
        data=data,
        data_path=located(data, training) if data else None,
    )


def _written_data(command: Command) -> str | None:
    """The path of the command's data as it is written, if all of it is known."""
    flag = flags.data_flag(command.words)
    if flag is None or UNKNOWN in flag.value:
        return None
    return flag.value


def _without_traineta_run(command: Command) -> Command | None:
    """The command as `traineta run` will see it, so that both count as one workload."""
    names = [Path(word).name for word in command.words]
    for at in range(len(names) - 2):
        if names[at : at + 2] == ["traineta", "run"]:
            words = _after_run_options(command.words[at + 2 :])
            return Command(words, command.folder) if words else None
    return None


def _after_run_options(words: tuple[str, ...]) -> tuple[str, ...]:
    """The words after the options of `traineta run`, and after the `--` that may end them."""
    while words and words[0].startswith("--"):
        if words[0] == "--":
            return words[1:]
        is_alone = "=" in words[0] or words[0] in ("--quiet", "--no-attach")
        words = words[1:] if is_alone else words[2:]
    return words


def _likeness(command: Command) -> tuple[bool, ...]:
    """How much a command looks like the training, and not like its set-up or its evaluation.

    The strongest sign is first.
    """
    has_epochs = bool(flags.matching(command.words, settings.EPOCHS))
    is_program = any(_RUNNER.fullmatch(word.rpartition("/")[2]) for word in command.words)
    if not is_program:
        return has_epochs, False, False, False
    names = [Path(word).name for word in command.words if _PROGRAM_NAME.search(word)]
    is_named_for_training = any(re.search(r"train|fit|tune", name) for name in names)
    has_data = flags.data_flag(command.words) is not None
    return has_epochs, is_named_for_training, has_data, is_program
