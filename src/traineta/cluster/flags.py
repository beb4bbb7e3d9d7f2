"""What the flags of a training command say, in the spellings of argparse, Hydra and YOLO."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from traineta.cluster.expansion import UNKNOWN
from traineta.portable.settings import plain_name

# The first pattern that any flag matches decides. A flag's name is in lower case, with underscores.
_PLACE = r"(dir|path|root|folder|directory|file|location)"
_SECTIONS = r"(\w+\.)*"  # Hydra's, as in "trainer.optimizer."
DATA = (
    rf"{_SECTIONS}(data|dataset)(_?{_PLACE})?",  # data_dir
    rf"{_SECTIONS}(data|dataset|datamodule)\.{_PLACE}",  # dataset.root
    rf"{_SECTIONS}train(ing)?_?(data|dataset|{_PLACE}|(data|dataset)_{_PLACE})",  # train_file
    rf"{_SECTIONS}(image|img|images|imagenet)_{_PLACE}",  # image_folder
)
# These change what a run learns or where it writes, and not how long an epoch takes.
NEUTRAL = (
    rf"{_SECTIONS}(seed|lr|learning_rate|weight_decay|wd|momentum)",
    rf"{_SECTIONS}(comment|(run|exp)_(name|id))",
    rf"({_SECTIONS}(run|exp|experiment|job|wandb|mlflow|log\w*)\.)?(name|tag)",  # not "model.name"
    rf"{_SECTIONS}(out|output|log|logging|save|work|checkpoint|ckpt)_?(dir|path)",
    rf"{_SECTIONS}(output|out)",
    r"rdzv_\w+|master_(addr|port)|(node|machine)_rank|main_process_(ip|port)",
    r"n?n?odes|num_nodes|num_machines|trainer\.num_nodes",
    r"\w*(token|api_key|password|secret)",
)
# Any part of a name tells whether its path is written, as in `--save_dir`, or is only read.
_WRITTEN_AS_A_WORD = r"out(put|dir|file|path)?s?|o|log(s|dir|ging)?|runs?|exp"  # not in "dropout"
WRITTEN = (
    rf"(?<![a-z])({_WRITTEN_AS_A_WORD})(?![a-z])|"
    r"save|ckpt|checkpoint|snapshot|result|experiment|work_?dir|model_?dir|default_root|project"
)
READ = (
    r"data|image|img|input|pretrain|name_or_path|tokenizer|vocab|cache|"
    r"^(python|ld_library_|library_|c)path$|(home|prefix)$"  # pythonpath, cuda_home
)

_NAME = r"[A-Za-z][\w.-]*"
# A flag that holds its value, as in "--epochs=90", "epochs=90" or "+trainer.max_epochs=90".
_FLAG_WITH_VALUE = re.compile(rf"[-+]{{0,2}}(?P<name>{_NAME})=(?P<value>.*)", re.DOTALL)
_FLAG_ALONE = re.compile(rf"--?{_NAME}")  # "--epochs"
_COUNT = re.compile(r"(?P<whole>\d{1,9})(\.0*)?")  # "90" or "90.0"
_AMOUNT = re.compile(r"(\d{1,9}\.?\d*|\.\d+)(e-?\d\d?)?")  # "0.001", ".5" or "1e-3"
# A path has a slash, begins with "." or "~", ends in a suffix, or is partly unknown.
_SIGN_OF_A_PATH = re.compile(rf"/|^[.~]|\.[A-Za-z]\w{{0,7}}$|{UNKNOWN}")


@dataclass(frozen=True)
class Flag:
    """A flag of a command with its value, as in `--epochs 90` or `epochs=90`."""

    name: str
    value: str
    places: range  # among the command's words


def parse_flags(words: Sequence[str]) -> Iterator[Flag]:
    """The flags among a command's words that have a value, in their order."""
    for at, (word, following) in enumerate(itertools.pairwise([*words, "--"])):
        match = _FLAG_WITH_VALUE.fullmatch(word)
        if match:
            yield Flag(plain_name(match["name"]), match["value"], range(at, at + 1))
        elif _FLAG_ALONE.fullmatch(word) and not following.startswith("--"):
            yield Flag(plain_name(word), following, range(at, at + 2))


def matching(words: Sequence[str], patterns: Sequence[str]) -> list[Flag]:
    """The flags that match: the best pattern's first, and the later first, since it overrides."""
    flags = list(parse_flags(words))[::-1]
    return [flag for pattern in patterns for flag in flags if re.fullmatch(pattern, flag.name)]


def count_in(words: Sequence[str], patterns: Sequence[str]) -> int | None:
    """The whole number, above 0, of the flag that matches best."""
    flags = matching(words, patterns)
    if not flags:
        return None
    match = _COUNT.fullmatch(flags[0].value)
    if not match:
        return None
    return int(match["whole"]) or None


def amount_in(words: Sequence[str], patterns: Sequence[str]) -> float | None:
    """The number, 0 or more, of the flag that matches best."""
    flags = matching(words, patterns)
    if not flags:
        return None
    match = _AMOUNT.fullmatch(flags[0].value.lower())
    return float(match[0]) if match else None


def data_flag(words: Sequence[str]) -> Flag | None:
    """The flag that holds the data's path. One that may hold a set's name must look like a path."""
    for flag in matching(words, DATA):
        names_a_place = re.search(f"{_PLACE}$", flag.name)
        is_path = _SIGN_OF_A_PATH.search(flag.value)
        if flag.value and "://" not in flag.value and (names_a_place or is_path):
            return flag
    return None
