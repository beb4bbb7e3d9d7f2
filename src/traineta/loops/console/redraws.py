"""Leaves out drawings of a progress bar that tell nothing which their neighbours do not."""

import re
from collections.abc import Iterable, Iterator

_COUNT = re.compile(r"(\d{1,12})/(\d{1,12})")
_TOTAL = re.compile(r"/\d{1,12} \[")
_HELD_OUT = re.compile(r"val|test|dev")
_OF_ONE_EPOCH = re.compile(r"(?i)val|test|epoch\W{0,3}\d")

Text = tuple[str, bool]  # a line, and whether it is whole


def without_redraws(lines: Iterable[Text]) -> Iterator[Text]:
    """Of the drawings in each tenth of a bar, only the first and the last are kept."""
    held: Text | None = None
    stretch: object = None
    start = total = "\0"  # of the last drawing, by which the next is known far more quickly
    is_of_one_epoch = False
    for line in lines:
        text = line[0]
        if (
            text.startswith(start)
            and text[-1] == "]"
            and total in text
            and (is_of_one_epoch or not _HELD_OUT.search(text))
        ):
            held = line
            continue
        own = _stretch(text)
        start, total = _start_and_total(text) if own else ("\0", "")
        is_of_one_epoch = bool(_OF_ONE_EPOCH.search(start))
        if own is not None and own == stretch:
            held = line
            continue
        if held:
            yield held
        yield line
        held, stretch = None, own
    if held:
        yield held


def _start_and_total(text: str) -> tuple[str, str]:
    """A tqdm bar's text up to the tens of its percentage, and its total."""
    at, total = text.find("%|"), _TOTAL.search(text)
    return (text[: at - 1], total[0]) if at > 2 and total else ("\0", "")


def _stretch(text: str) -> object:
    """What the drawings within one tenth of a bar have in common; None for any other line."""
    at = text.find("%|")
    if at >= 0:
        if not text.rstrip(" \x1b[A").endswith("]"):
            return None  # other output follows it
        if _HELD_OUT.search(text, at) and not _OF_ONE_EPOCH.search(text, 0, at):
            return None  # each change of such a value is a check
    elif not ("━" in text or "[=" in text or "[.." in text) or "val_" in text:
        return None
    count = _COUNT.search(text, max(at, 0))
    return count and (
        text[: min(max(at - 3, 0), 12)],
        count[2],
        int(count[1]) * 10 // max(int(count[2]), 1),
    )
