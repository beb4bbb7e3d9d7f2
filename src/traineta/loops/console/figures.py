"""The named numbers in a line of output, such as `val_loss=0.52` or `Val Loss: 0.52`."""

import functools
import re

from traineta.loops import names

NUMBER = r"[-+]?(?:(?:\d{1,30}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][-+]?\d{1,3})?|nan|NaN|inf)"

_DECIMAL = r"-?\d{1,30}\.\d{1,30}"
_FIGURE = re.compile(
    rf"(?<![\w.@/-])({NUMBER})(?:%? ?/ ?({_DECIMAL})"
    rf"|(?![\w/]|\.\d)(?:%? ?\( {{0,3}}({NUMBER})%?\))?)"
)  # with a second of a pair, or a running mean
_BETWEEN = re.compile(
    r"""['"]?\s{0,9}(?:[:=]|-{1,3}>|- |is)?\s{0,9}(?:['"\[]|(?:tensor|np\.float\d\d)\()?$"""
)
# It begins a word, so the unit of a number before it, as in "2it/s val_loss", is no part of it.
_NAME = re.compile(r"(?<![\w/])[^\W\d][\w@/.-]{0,60}(?: [^\W\d][\w@/.-]{0,60}){0,3}$")
_SPLIT_LAST = re.compile(
    r"(?i)\b(?!epoch)([^\W\d]\w{0,20})"
    r"(?:(?: of (?:the )?\w{1,20})? (?:on|de|d[ai]|на) (?:the )?(?:\d{1,9} )?"
    r"| ?[(\[](?=\w{3,10}[)\]]))"
    r"(test|val\w{0,7}|dev|train\w{0,3})(?:[ _-]?(?:set|data(?:set)?|images|samples|split))?"
    r"[)\]]?(?= {0,9}(?:[:=]|is ))"
)  # as in "Accuracy on the test set: 0.9", or "loss (val): 0.4"
_OF_THE_PAST = {"best", "min", "max", "lowest", "highest", "previous", "prev", "last", "from", "to"}
_NO_FIGURE = re.compile(
    r"eta|mem(ory)?|epochs?|fps|ips|tps|mfu|wall|data|grad|norm|ratio|split|fold|batch|gpu|ram|std|speed"
)
_LONGEST_LABEL = 120
_URL = re.compile(
    r"""(?<![\w+.-])[\w+.-]{0,99}:
    (?: //(?:\S{0,300}@)?  # https://user:password@host/path?query
      | [^\s'",|]{1,300}@(?=[a-z]{2})(?!\w{1,20}[:=]\ ?\d{0,3}\.\d)  # user:password@host
    )[^\s,|'"]*""",
    re.VERBOSE,
)
# A setting, whose value would pass for the first word of the next name.
_SETTING = re.compile(
    r"""(
      (?: (?<=[\w'"])\ ?=\ ?  # key=abc val_loss=0.5
        | (?<![\w-])--[a-z][\w-]{0,40}\x20  # --login abc val_loss=0.5
        | (?:bearer|password)\x20
        | (?:key|token|secret|passw(?:or)?d|pwd|auth|credentials?)['"]?\ ?:\ ?  # token: abc
          (?:(?:bearer|basic)\ )?
      )
      (?:[^\s=,;|]{0,200}?[^\w\s=,;|/])??  # the value's start, which no name could hold
    )([^\W\d][\w@/.-]{0,200})(?=\ )""",
    re.VERBOSE | re.IGNORECASE,
)
_MAY_SET = re.compile("=|--|key|token|secret|passw|pwd|auth|credential|bearer")  # far quicker

Quote = tuple[float, float]  # a number that a line cites, and how far rounding may have moved it


def figures_in(
    text: str, is_running: bool, split: str = ""
) -> tuple[dict[str, float], list[Quote]]:
    """The figures by name, and the numbers that the line gives as an earlier or a best one.

    After a word such as "Val", in this line or as `split`, a bare "loss" is named "Val loss".
    On the line of a loop under way, a number in brackets after a figure is its mean so far.
    """
    figures: dict[str, float] = {}
    quotes, done = [], 0
    text = _SPLIT_LAST.sub(r"\2 \1", without_urls_and_settings(text))
    for found in _FIGURE.finditer(text):
        label, done = text[done : found.start()][-_LONGEST_LABEL:], found.end()
        is_whole_number = found[1].isdecimal()
        name, is_past, split = _named(label, split, is_whole_number)
        if name and is_past:
            quotes += [] if is_whole_number else [quote(found[1])]
        elif name:
            figures.setdefault(name, float(found[3] if is_running and found[3] else found[1]))
            if found[2] and not names.speaks_of_validation(text):  # as in "loss: train/val"
                figures.setdefault(f"val {name}", float(found[2]))
    return figures, quotes


def without_urls_and_settings(text: str) -> str:
    """A line without what may be secret, and could otherwise be read as a part of a name."""
    if "://" in text or "@" in text:
        text = _URL.sub("|", text)
    if _MAY_SET.search(text.lower()):
        text = _SETTING.sub(_without_value, text)
    return text


def _without_value(setting: re.Match[str]) -> str:
    """The value stays in "split=val loss=0.5", where it does belong to the name."""
    if names.is_usual(setting[2]):
        return setting[0]
    return f"{setting[1]}|"


def quotes_in(text: str) -> list[Quote]:
    """All numbers with a fraction, even within the name of a file."""
    return [quote(it) for it in re.findall(rf"{_DECIMAL}(?:e[-+]\d\d)?", text[:1000])]


def quote(number: str) -> Quote:
    digits, _, exponent = number.lower().partition("e")
    return float(number), 0.51 * 10.0 ** (
        min(int(exponent or 0), 99) - len(digits.partition(".")[2])
    )


@functools.lru_cache(maxsize=4096)
def _named(label: str, split: str, is_whole_number: bool) -> tuple[str | None, bool, str]:
    """The metric's name that a label ends with, whether it is of the past, and the split then."""
    for word in re.findall(r"(?<![\w/.])[^\W\d_]+(?![\w/]|\.\S)", label):  # and no part of a name
        if word.lower() in ("train", "training", "trained") or names.held_out_rank(word):
            split = word
    end = _BETWEEN.search(label).start()  # type: ignore[union-attr]
    if not (found := _NAME.search(label[:end])):
        return None, False, split
    name, words = found[0], names.split_words(found[0])
    if _OF_THE_PAST.intersection(words) or names.lr_column([name]):
        return name, not names.lr_column([name]), split
    has_split = names.held_out_rank(name) or {"train", "training"}.intersection(words)
    named = f"{_usual_part(split)} {name}" if names.held_out_rank(split) and not has_split else name
    if (
        names.implied_mode(" ".join(words[-2:]))
        or words == ["l"]
        or (has_split and words[1:] == ["cost"])
    ):
        return named, False, split
    is_named = label[end:].strip("'\" \t") or name == split  # as in "train 0.4 val 0.5"
    is_assigned = " " not in name and is_named and not is_whole_number
    is_metric = (
        is_assigned and names.held_out_rank(named) and not any(map(_NO_FIGURE.fullmatch, words))
    )
    return named if is_metric else None, False, split  # such as val_kappa2, but no prose


def _usual_part(split: str) -> str:
    """The word for a split. Of one that only holds such a word, as "devSecret" does, that part."""
    if names.is_usual(split):
        return split
    return next(filter(names.held_out_rank, names.split_words(split)), "val")
