"""What the flags of a training command say, in the spellings of argparse, Hydra and YOLO."""

import itertools
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from traineta.cluster.expansion import UNKNOWN
from traineta.portable.settings import plain_name

# The first pattern that any flag matches decides. A flag's name is in lower case, with underscores.
_PLACE = r"(dir|path|root|folder|directory|file|location)"
DATA = (
    rf"(\w+\.)*(data|dataset)(_?{_PLACE})?",
    rf"(\w+\.)*(data|dataset|datamodule)\.{_PLACE}",
    rf"(\w+\.)*train(ing)?_?(data|dataset|{_PLACE}|(data|dataset)_{_PLACE})",
    rf"(\w+\.)*(image|img|images|imagenet)_{_PLACE}",
)
# These change what a run learns or where it writes, and not how long an epoch takes.
NEUTRAL = (
    r"(\w+\.)*(seed|lr|learning_rate|weight_decay|wd|momentum|name|tag|comment|(run|exp)_(name|id))",
    r"(\w+\.)*((out|output|log|logging|save|work|checkpoint|ckpt)_?(dir|path)|output|out)",
    r"rdzv_\w+|master_(addr|port)|(node|machine)_rank|main_process_(ip|port)",
    r"n?n?odes|num_nodes|num_machines|trainer\.num_nodes|\w*(token|api_key|password|secret)",
)
# Any part of a name tells whether its path is written, as in `--save_dir`, or is only read.
WRITTEN = (
    r"(?<![a-z])(out(put|dir|file|path)?s?|o|log(s|dir|ging)?|runs?|exp)(?![a-z])|"
    r"save|ckpt|checkpoint|snapshot|result|experiment|work_?dir|model_?dir|default_root|project"
)
READ = (
    r"data|image|img|input|pretrain|name_or_path|tokenizer|vocab|cache|"
    r"^(python|ld_library_|library_|c)path$|(home|prefix)$"
)


@dataclass(frozen=True)
class Flag:
    """A flag of a command with its value, as in `--epochs 90` or `epochs=90`."""

    name: str
    value: str
    places: range  # among the command's words


def parse_flags(words: Sequence[str]) -> Iterator[Flag]:
    for at, (word, following) in enumerate(itertools.pairwise([*words, "--"])):
        if found := re.fullmatch(r"[-+]{0,2}([A-Za-z][\w.-]*)=(.*)", word, re.DOTALL):
            yield Flag(plain_name(found[1]), found[2], range(at, at + 1))
        elif re.fullmatch(r"--?[A-Za-z][\w.-]*", word) and not following.startswith("--"):
            yield Flag(plain_name(word), following, range(at, at + 2))


def matching(words: Sequence[str], patterns: Sequence[str]) -> list[Flag]:
    """The flags that match: the best pattern's first, and the later first, since it overrides."""
    flags = list(parse_flags(words))[::-1]
    return [flag for pattern in patterns for flag in flags if re.fullmatch(pattern, flag.name)]


def count_in(words: Sequence[str], patterns: Sequence[str]) -> int | None:
    """The whole number, above 0, of the flag that matches best."""
    flags = matching(words, patterns)
    found = re.fullmatch(r"(\d{1,9})(\.0*)?", flags[0].value) if flags else None
    return (int(found[1]) or None) if found else None


def amount_in(words: Sequence[str], patterns: Sequence[str]) -> float | None:
    """The number, 0 or more, of the flag that matches best."""
    flags = matching(words, patterns)
    found = (
        re.fullmatch(r"(\d{1,9}\.?\d*|\.\d+)(e-?\d\d?)?", flags[0].value.lower()) if flags else None
    )
    return float(found[0]) if found else None


def data_flag(words: Sequence[str]) -> Flag | None:
    """The flag that holds the data's path. One that may hold a set's name must look like a path."""
    for flag in matching(words, DATA):
        names_a_place = re.search(f"{_PLACE}$", flag.name)
        is_path = re.search(rf"/|^[.~]|\.[A-Za-z]\w{{0,7}}$|{UNKNOWN}", flag.value)
        if flag.value and "://" not in flag.value and (names_a_place or is_path):
            return flag
    return None
