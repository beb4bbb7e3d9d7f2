"""A progress bar as tqdm, rich or Keras draws it."""

import re
from dataclasses import dataclass

from traineta.loops import names
from traineta.loops.facts import Count
from traineta.loops.text.numbers import CLOCK, UNITS, seconds_in

_SIZE = r"\d[\d,.]{0,14}[kMG]?"
_SCALES = {"k": 1e3, "M": 1e6, "G": 1e9}
_TQDM = re.compile(
    rf"""
    (?: \d{{1,3}}%(?:\ ?\|[^|]{{0,500}}\|)?\ {{0,9}}({_SIZE})/({_SIZE})  # 20%|██  | 10/50
      | (?<![\w./])({_SIZE})\ ?[a-z]{{2,9}}                              # 10it
    )
    \ \[({CLOCK.replace(" ", "[ ]")}) (?:<({CLOCK.replace(" ", "[ ]")}))?  # [00:05<00:20
    (?:<?\?)? (?:,\ {{1,3}}([\d.?]{{1,12}}[^\s,\]]{{0,20}}))?            # , 2.0it/s
    """,
    re.VERBOSE,
)
# Matches "20/20 ━━━ 10s 500ms/step", "9/20 [=>..] - ETA: 3s" and "20/20 - 10s - 500ms/step".
_KERAS = re.compile(
    r"\s{0,9}(\d{1,9})/(\d{1,9}) (?:\[[=>.]{5,60}\] - |━{3,60} |- )"
    r"(ETA: )?(\d{1,9}s|\d{1,4}(?::\d\d){1,2})(?:[ -]{1,3}(\d{1,9})(s|ms|us)/(step|sample))?"
)
# Matches "━━━ 9/20 0:00:04 • 0:00:05", and "45% ━━─ 9/20 1.7it/s 4.2s<5.0s".
_RICH = re.compile(
    rf"(?:\d{{1,3}}% )?[━─╸╺]{{3,200}}\s{{1,9}}(?:\d{{1,3}}% )?({_SIZE})/({_SIZE})( [kMG]?B)?"
    r"(?:[\s\[]{1,4}(?:[\d.]{1,9}(?:it/s|s/it) )?(\d[\d:.]{1,9}s?)(?![\w/.])"
    r"(?: ?[•<] ?(\d[\d:.]{1,9}s?))?)?"
)
_WHOLE_SECONDS = 10  # fewer say little of a short epoch


@dataclass
class Drawing:
    """A bar's count, and the text on its two sides."""

    label: str
    count: Count
    postfix: str
    is_final: bool = False  # it sums up its pass


def drawing_in(text: str) -> Drawing | None:
    """The bar that a line draws, if it does."""
    if " [" in text and (found := _TQDM.search(text)):
        return _of_tqdm(text, found)
    if "/" not in text:
        return None
    if found := _KERAS.match(text):
        return _of_keras(text, found)
    if ("━" in text or "───" in text) and (found := _RICH.search(text)):
        done, total, is_download, elapsed, left = found.groups()
        count = _count(done, total, elapsed, left)
        count.work = "chore" if is_download else None
        return Drawing(text[: found.start()], count, text[found.end() :])
    return None


def _of_tqdm(text: str, found: re.Match[str]) -> Drawing:
    done, total, done_of_none, elapsed, left, rate = found.groups()
    count = _count(done or done_of_none, total, elapsed, left)
    if rate and ("B/s" in rate or "example" in rate or "file" in rate):
        count.work = "chore"
    elif rate and "epoch" in rate:
        count.work = "epochs"
    return Drawing(text[: found.start()], count, text[found.end() :])


def _of_keras(text: str, found: re.Match[str]) -> Drawing:
    """Its time is what is left until it is full, and then what the epoch took."""
    done, total, is_left, stated, each, unit, _ = found.groups()
    count = _count(done, total, None, None)
    postfix = text[found.end() :]
    seconds = seconds_in(stated)
    if count.done == count.total and not is_left and (seconds >= _WHOLE_SECONDS or not each):
        count.elapsed_s = seconds
    elif each:
        count.elapsed_s = count.done * int(each) * UNITS[unit]
    elif count.total and count.done < count.total:
        count.elapsed_s = seconds * count.done / (count.total - count.done)
    if ":" not in postfix and each:  # `predict` draws one with no values
        count.work = "validation"
    return Drawing("", count, postfix, count.done == count.total and not is_left)


def _count(done: str, total: str | None, elapsed: str | None, left: str | None) -> Count:
    return Count(
        "bar",
        "bar",
        _size(done),
        _size(total) or None if total else None,
        elapsed_s=_seconds(elapsed),
        left_s=_seconds(left),
    )


def _seconds(text: str | None) -> float | None:
    try:
        return seconds_in(text) if text else None
    except ValueError:
        return None


def _size(text: str) -> float:
    """The number in "1,200" or "1.2k"."""
    try:
        return float(text.rstrip("kMG").replace(",", "")) * _SCALES.get(text[-1], 1)
    except ValueError:
        return 0.0


def labelled(count: Count, label: str, others: list[Count]) -> Count:
    """The count of a bar, with what its label says. `others` are the label's own counts."""
    work = count.work or names.work_named(label)
    if work == "epochs" and any(other.noun == "epoch" for other in others):
        # "Epoch 3" is the label of that epoch's batches, unless the totals say otherwise.
        is_same = any(other.total and other.total == count.total for other in others)
        work = "epochs" if is_same or count.work else "training"
    count.work = work
    return count
