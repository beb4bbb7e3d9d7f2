"""Which commands of a shell script start a program, and which of those train."""

import collections
import fnmatch
import functools
import itertools
import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from pathlib import Path

from traineta.cluster import flags, sweeps
from traineta.cluster.expansion import UNKNOWN
from traineta.cluster.launch import read_start
from traineta.cluster.shell import Command, located
from traineta.cluster.unrolling import LARGEST_SCRIPT, WRAPPERS, Place
from traineta.portable import settings

_INTERPRETER = re.compile(rf"python[\d.]*|torchrun|accelerate|deepspeed|julia|Rscript|{UNKNOWN}")
_SOURCES = (".py", ".jl", ".R", ".r")
_LAUNCHER_MODULE = re.compile(r"torch\.distributed\.\w+|accelerate\..*")
# Programs that are their own command, as in "yolo detect train" or "fairseq-train".
_TOOL = re.compile(r"yolo|llamafactory-cli|swift|axolotl|tune|allennlp|[\w-]*[-_]train")

# The words of a program's name, such as "prepare" and "data" of "prepare_data.py".
_CHORE = re.compile(
    r"prep(are|ro.*)?|download|split|convert|export|extract|plot.*|visuali[sz]e|report"
    r"|summar.*|aggregate|collect|merge|analy[sz].*|setup|pip|venv|pytest|tensorboard"
)
_TRAINING = re.compile(r"(pre|re)?train(ing|er|val)?|fit|(fine)?tun(e|ing)")
_TESTING = re.compile(r"test(ing)?|eval.*|val(id.*)?|predict.*|infer.*|generate|sample|demo|score")
_MODE = re.compile(r"(run_)?(mode|phase|stage|action|task)")
# The "do_" of "--do_train", and the "_only" of "--eval_only".
_AROUND_A_SWITCH = re.compile(r"^(do|is|only)_|_only$")
_ON = ("1", "true", "yes")
_OFF = ("0", "false", "no")
_TRAINING_CODE = re.compile(rb"\.backward\(|\.fit\(|\.learn\(|\.train\(|for\s+epoch\b")


class Sign(Enum):
    """What a command shows of itself."""

    SWITCHED_ON = auto()  # as by `--train`
    TRAINS = auto()
    NONE = auto()
    OTHER_WORK = auto()


@dataclass(frozen=True)
class Step:
    """One start of a program by a script. Its words may hold secrets, and are never stored."""

    program: str  # the name of its file or module
    arguments: tuple[str, ...] = field(repr=False)
    place: Place = field(default_factory=Place)
    trains: bool = False
    is_other_work: bool = False  # by its own word, as a test or a report is
    epochs: int | None = None
    patience: int | None = None
    min_delta: float | None = None

    @property
    def runs(self) -> int:
        """How many runs it makes, which is one unless it is a sweep of a known size."""
        return sweeps.size_of(self.arguments) or 1

    def is_started_by(self, arguments: Sequence[str]) -> bool:
        """Whether these may be its arguments, once the shell has filled in what was unknown."""
        pieces = re.split(f"[{UNKNOWN}*?[]", "".join(self.arguments))
        return fnmatch.fnmatchcase("".join(arguments), "*".join(pieces))


def steps_of(commands: Sequence[tuple[Command, Place]]) -> list[Step]:
    """The steps among a script's commands, in their order."""
    steps = []
    signs = []
    for command, place in commands:
        at = _place_of_program(command.words)
        if at is not None:
            step = step_of(posixpath.basename(command.words[at]), command.words[at + 1 :])
            steps.append(replace(step, place=place))
            signs.append(_sign_of(step, located(command.words[at], command)))
    switched = {
        step.program for step, sign in zip(steps, signs, strict=True) if sign is Sign.SWITCHED_ON
    }
    # Where nothing shows a training, a program that is run again and again is taken for one.
    shows_none = not (switched or Sign.TRAINS in signs)
    starts = collections.Counter(step.program for step in steps)

    def trains(step: Step, sign: Sign) -> bool:
        if step.program in switched:
            return sign is Sign.SWITCHED_ON
        if sign is Sign.NONE:
            return shows_none and (starts[step.program] > 1 or step.place.repeats)
        return sign is Sign.TRAINS

    return [
        replace(step, trains=trains(step, sign), is_other_work=sign is Sign.OTHER_WORK)
        for step, sign in zip(steps, signs, strict=True)
    ]


def step_of(program: str, arguments: Sequence[str]) -> Step:
    """A program's start, with the cap and the stop rule that its own flags state."""
    return Step(
        program,
        tuple(arguments),
        epochs=flags.count_in(arguments, settings.EPOCHS),
        patience=flags.count_in(arguments, settings.PATIENCE),
        min_delta=flags.amount_in(arguments, settings.MIN_DELTA),
    )


def sign_of_switches(arguments: Sequence[str]) -> Sign:
    """What `--train`, `--is_training 0`, `--mode test` or a bare `evaluate` says."""
    values = {flag.places[0]: flag for flag in flags.parse_flags(arguments)}
    taken = {place for flag in values.values() for place in flag.places}
    modes = [word for place, word in enumerate(arguments) if place not in taken]
    for flag in values.values():
        setting = flag.value.lower()
        if _MODE.fullmatch(flag.name):
            modes.append(setting)
        elif setting in _ON or setting.startswith("-"):
            modes.append(flag.name)
        elif setting in _OFF and _TRAINING.fullmatch(_switch_name(flag.name)):
            return Sign.OTHER_WORK
    names = list(map(_switch_name, modes))
    if any(map(_TRAINING.fullmatch, names)):
        return Sign.SWITCHED_ON
    is_other = any(map(_is_other_switch, names))
    return Sign.OTHER_WORK if is_other else Sign.NONE


def _switch_name(word: str) -> str:
    return _AROUND_A_SWITCH.sub("", settings.plain_name(word))


def _is_other_switch(name: str) -> bool:
    """Whether a switch replaces the training. `--eval_steps` and `--tensorboard` only add to it."""
    return name in ("test", "eval", "evaluate", "predict", "infer", "inference", "report", "help")


def _place_of_program(words: Sequence[str]) -> int | None:
    """Which word names the file, module or tool that a command runs, behind any launcher."""
    names = [posixpath.basename(word) for word in words]
    is_wrapped = names[0] in WRAPPERS
    has_interpreter = False
    for at, (before, name) in enumerate(itertools.pairwise(["", *names])):
        is_module = has_interpreter and before == "-m" and not _LAUNCHER_MODULE.fullmatch(name)
        is_run = has_interpreter or is_wrapped or at == 0
        if is_module or (is_run and name.endswith(_SOURCES)):
            return None if UNKNOWN in name else at
        if is_run and not has_interpreter and _TOOL.fullmatch(name):
            return at
        # An unknown word may be "$PYTHON", but only where a command begins.
        has_interpreter |= bool(_INTERPRETER.fullmatch(name)) and (name != UNKNOWN or at == 0)
    is_own_program = "/" in words[0] and flags.matching(words, settings.EPOCHS)
    return 0 if is_own_program and not has_interpreter else None


def _sign_of(step: Step, file: Path | None) -> Sign:
    """The strongest sign: a switch, then the program's name, then a cap, then its code."""
    by_switches = sign_of_switches(step.arguments)
    name_words = re.findall("[a-z]+", step.program.lower())
    if any(map(_CHORE.fullmatch, name_words)):
        return Sign.OTHER_WORK
    if by_switches is not Sign.NONE:
        return by_switches
    if any(map(_TRAINING.fullmatch, name_words)):
        return Sign.TRAINS
    if any(map(_TESTING.fullmatch, name_words)):
        return Sign.OTHER_WORK
    has_cap = flags.matching(step.arguments, (*settings.EPOCHS, *settings.STEPS))
    return Sign.TRAINS if has_cap or (file and _has_training_code(file.absolute())) else Sign.NONE


@functools.lru_cache(maxsize=64)
def _has_training_code(file: Path) -> bool:
    try:
        return file.is_file() and bool(_TRAINING_CODE.search(read_start(file, LARGEST_SCRIPT)))
    except (OSError, ValueError):
        return False
