"""The sweeps of Hydra's multirun, as in `-m seed=1,2,3 model=small,large`."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass

from traineta.cluster import flags
from traineta.cluster.expansion import UNKNOWN

_OVERRIDE = re.compile(r"\+{0,2}(?P<key>[\w./@-]+)=(?P<value>.*)", re.DOTALL)
_CALL = re.compile(r"(?P<name>\w+)\s*\((?P<arguments>.*)\)", re.DOTALL)
_KEYWORD = re.compile(r"(?P<name>\w+)\s*=\s*(?P<value>.*)", re.DOTALL)
# An escaped character, a quoted text, or any other character.
_TOKEN = re.compile(r"""\\.|'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|.""", re.DOTALL)
_KEEP_THE_SIZE = ("sort", "shuffle", "tag", "int", "float", "str", "bool")
_ANOTHER_SWEEPER = re.compile(r"\+{0,2}hydra/sweeper=(?!basic$)")


@dataclass(frozen=True)
class Sweep:
    """A setting that takes several values in turn."""

    word: str
    size: int | None  # None where only Hydra can tell, as of `glob(*)`

    @property
    def is_neutral(self) -> bool:
        """Whether its values take the same time, as seeds do."""
        return bool(flags.matching([self.word], flags.NEUTRAL))


def sweeps_in(words: Sequence[str]) -> list[Sweep]:
    """The sweeps among a command's words; none unless it is a multirun."""
    if not _is_a_multirun(words):
        return []
    overrides = filter(None, map(_OVERRIDE.fullmatch, words))
    sweeps = [
        Sweep(override[0], _size(override["value"]))
        for override in overrides
        if not override["key"].startswith("-")
    ]
    return [sweep for sweep in sweeps if sweep.size != 1]


def size_of(words: Sequence[str]) -> int | None:
    """How many runs a command makes, one for each combination; None if its words do not tell."""
    sizes = [sweep.size for sweep in sweeps_in(words)]
    if None in sizes or any(map(_ANOTHER_SWEEPER.match, words)):
        return None
    return math.prod(size or 0 for size in sizes)


def _is_a_multirun(words: Sequence[str]) -> bool:
    """Whether it has Hydra's switch. A `-m` that has a value, as Python's own has, is not that."""
    for word, following in zip(words, [*words[1:], "-"], strict=False):
        is_alone = following.startswith("-") or "=" in following
        if word in ("--multirun", "hydra.mode=MULTIRUN") or (word == "-m" and is_alone):
            return True
    return False


def _size(value: str) -> int | None:
    """How many values an override stands for."""
    items = _items(value)
    if len(items) > 1:
        return len(items)
    call = _CALL.fullmatch(items[0])
    if call is None:
        return None if UNKNOWN in value else 1
    arguments = _items(call["arguments"])
    if call["name"] == "choice":
        return len(arguments)
    if call["name"] == "range":
        return _size_of_range(arguments)
    if call["name"] == "tag":
        arguments = arguments[-1:]  # after the tags
    if call["name"] in _KEEP_THE_SIZE:
        values = [re.sub(r"^\w+\s*=", "", item) for item in arguments if not _is_reverse(item)]
        return _size(",".join(values))
    return None


def _is_reverse(argument: str) -> bool:
    keyword = _KEYWORD.fullmatch(argument)
    return keyword is not None and keyword["name"] == "reverse"


def _size_of_range(arguments: list[str]) -> int | None:
    bounds = {}
    for name, argument in zip(("start", "stop", "step"), arguments, strict=False):
        keyword = _KEYWORD.fullmatch(argument)
        bounds[keyword["name"] if keyword else name] = keyword["value"] if keyword else argument
    if "stop" not in bounds:
        bounds = {**bounds, "start": "0", "stop": bounds.get("start", "")}
    try:
        span = float(bounds["stop"]) - float(bounds.get("start", 0))
        return max(math.ceil(span / float(bounds.get("step", 1))), 0)
    except (ValueError, ArithmeticError):
        return None


def _items(text: str) -> list[str]:
    """The pieces between the commas that are in no brackets or quotes."""
    items = [""]
    depth = 0
    for token in _TOKEN.findall(text):
        depth += (token in ("(", "[", "{")) - (token in (")", "]", "}"))
        if token == "," and not depth:
            items.append("")
        else:
            items[-1] += token
    return [item.strip() for item in items]
