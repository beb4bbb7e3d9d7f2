"""The named numbers in a line of output, such as `val_loss=0.52` or `Val Loss: 0.52`."""

import functools
import re

from traineta.readers import names

NUMBER = r"[-+]?(?:(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][-+]?\d{1,3})?|nan|NaN|inf)"

_FIGURE = re.compile(
    rf"(?<![\w.@/-])({NUMBER})(?![\w/]|\.\d)(?:%? ?\(({NUMBER})%?\))?"  # and a running mean
)
_BETWEEN = re.compile(
    r"""['"]?\s{0,9}(?:[:=]|->|is)?\s{0,9}(?:['"\[]|(?:tensor|np\.float\d\d)\()?$"""
)
# It begins a word, so the unit of a number before it, as in "2it/s val_loss", is no part of it.
_NAME = re.compile(r"(?<![\w/])[^\W\d][\w@/.-]{0,60}(?: [^\W\d][\w@/.-]{0,60}){0,3}$")
_OF_THE_PAST = {"best", "min", "max", "lowest", "highest", "previous", "prev", "last", "from", "to"}
_LONGEST_LABEL = 120


def figures_in(text: str, is_running: bool) -> dict[str, float]:
    """By name. After a word such as "Val", a bare "loss" is named "Val loss".

    On the line of a loop under way, a number in brackets after a figure is its mean so far.
    """
    figures: dict[str, float] = {}
    split, done = "", 0
    for found in _FIGURE.finditer(text):
        label, done = text[done : found.start()][-_LONGEST_LABEL:], found.end()
        name, split = _named(label, split)
        if name:
            figures.setdefault(name, float(found[2] if is_running and found[2] else found[1]))
    return figures


@functools.lru_cache(maxsize=4096)
def _named(label: str, split: str) -> tuple[str | None, str]:
    """The name that a label ends with, if it is a metric's, and the split that holds after it."""
    for word in re.findall(r"(?<![\w/.])[^\W\d_]+(?![\w/.])", label):  # and no part of a name
        if word.lower() in ("train", "training") or names.held_out_rank(word):
            split = word
    found = _NAME.search(label[: _BETWEEN.search(label).start()])  # type: ignore[union-attr]
    if not found or _OF_THE_PAST.intersection(words := names.split_words(found[0])):
        return None, split
    name = found[0]
    if names.lr_column([name]):
        return name, split
    if names.implied_mode(" ".join(words[-2:])) is None:
        is_one_word = " " not in name and len(words) > 1  # such as val_kappa2, but no prose
        return name if is_one_word and names.held_out_rank(name) else None, split
    has_split = names.held_out_rank(name) or {"train", "training"}.intersection(words)
    return f"{split} {name}" if names.held_out_rank(split) and not has_split else name, split
