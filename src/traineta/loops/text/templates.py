"""The labelled numbers of a line. Its words are studied once, and hold for all lines like it."""

import functools
import re
from dataclasses import dataclass, field
from typing import NamedTuple

from traineta.loops import names
from traineta.loops.facts import Count, Cue, Facts, Time, Work
from traineta.loops.text import labels
from traineta.loops.text.labels import LONGEST_LABEL, CounterLabel, TimeLabel, ValueLabel
from traineta.loops.text.numbers import CLOCK, quote, seconds_in

_PART_OF_A_DURATION = r"\d{1,9}(?:\.\d{1,9})? ?(?:d|h|hr|min|m|sec|s)"
_NUMBER = re.compile(
    rf"""
    (?=[-+.\dnNi])
    (?: (?<![\w@.])(?<!\w-)(?<![a-zA-Z]/)  # no part of a name, as in "top-1"
      | (?<=\b[Ee]p) | (?<=\b[Ee]poch) | (?<=^E) | (?<=\b[Ss]tep) | (?<=\b[Ii]ter)
    )
    ( {CLOCK.replace(" ", "[ ]")}(?![\d:])
    | (?:{_PART_OF_A_DURATION.replace(" ", "[ ]")}[ :]{{0,2}}){{1,3}}
      {_PART_OF_A_DURATION.replace(" ", "[ ]")}\b  # 7m 34s
    | \d{{1,3}}(?:,\d{{3}}){{1,4}}(?!\.?\d)        # 1,200
    | [-+]?(?:\d{{1,30}}(?:\.\d{{1,30}})?|\.\d{{1,30}})(?:[eE][-+]?\d{{1,3}})?(?!\.?\d)
    | (?:nan|NaN|inf)\b
    )
    """,
    re.VERBOSE,
)
_BEFORE_A_TOTAL = re.compile(r"\]? {0,9}(?:/|of|out of) {0,9}\[?")
_AFTER_NO_TOTAL = re.compile(r"[\w/]| ?[kMG]i?B\b")  # as in a date or a size
_LAST_WORD = re.compile(r"([^\W\d]\w*)[\s:=\[(]*$")
_NO_LOOP = re.compile(
    r"(?i)(fold|patience|counter|trial|seed|rank|stop\w{0,4}|improve\w{0,4}( for| in)?"
    r"|bad.epochs)\W{0,3}$"
)
_BEFORE_A_MEAN = re.compile(r"%?s?(?:, {1,9}\S{1,20}/s)? {0,3}\( {0,3}")
_BEFORE_A_SECOND = re.compile(r"%? ?/ ?")
_LOOKS_BACK = re.compile(
    r"\b(best|max|sav(e|ed|ing)|checkpoints?|restor\w{1,3}|final(?! model \|)|loading|loaded"
    r"|resum\w{1,3}|[di][en]creased)\b"
)
_BEGINS = re.compile(r"\b(start|begin|running|going)|\.\.\.\s{0,9}$")
_ENDS = re.compile(r"\b(end|done|finish|complete|took|takes|time|elapsed)")


class CountSlot(NamedTuple):
    """The place of a counter among a line's numbers. Its total, if any, comes next."""

    place: int
    label: CounterLabel
    has_total: bool
    work: Work | None


class ValueSlot(NamedTuple):
    """The place of a value. A mean so far may come next, or the second of a pair."""

    place: int
    label: ValueLabel
    has_mean: bool
    has_second: bool


class TimeSlot(NamedTuple):
    """The place of a time."""

    place: int
    label: TimeLabel
    work: Work | None


@dataclass
class Template:
    """What each number of a line is."""

    counts: list[CountSlot] = field(default_factory=list)
    values: list[ValueSlot] = field(default_factory=list)
    times: list[TimeSlot] = field(default_factory=list)
    cue: Cue | None = None
    looks_back: bool = False  # it speaks of an earlier epoch, such as the best
    is_running: bool = False


def facts_in(text: str, split: str = "", is_on_a_bar: bool = False) -> Facts | None:
    """The counts, values and times in a text, or None if it only looks back.

    `split` is a word such as "Validation" that holds from the start.
    """
    pieces = _NUMBER.split(text)
    numbers = pieces[1::2]
    template = _template(tuple(pieces[::2]), tuple(["." in number for number in numbers]), split)
    if template.looks_back and not is_on_a_bar:
        return None
    facts = Facts(is_running=is_on_a_bar or template.is_running)
    for count_slot in template.counts:
        if count := _count(count_slot, numbers, template.cue):
            facts.counts.append(count)
    for value_slot in template.values:
        _add_value(facts, value_slot, numbers)
    for place, label, work in template.times:
        if numbers[place][0].isdecimal():
            _add_time(facts, label, numbers[place], work)
    return facts


def _count(slot: CountSlot, numbers: list[str], cue: Cue | None) -> Count | None:
    name, noun = slot.label
    digits = numbers[slot.place].replace(",", "")
    is_exact = name == "epoch" and not digits.isdecimal()
    try:
        done = float(digits)
        total = int(numbers[slot.place + 1].replace(",", "")) if slot.has_total else None
    except ValueError:
        return None
    if not (0 <= done < 1e15 and (is_exact or done.is_integer())):
        return None
    if total is not None and done > total + (noun != "count"):
        return Count(name, noun, done, None, slot.work, cue=cue) if noun == "step" else None
    work = None if noun == "epoch" else slot.work
    return Count(name, noun, done, total or None, work, is_exact=is_exact, cue=cue)


def _add_value(facts: Facts, slot: ValueSlot, numbers: list[str]) -> None:
    name, is_past, needs_fraction, _ = slot.label
    number = numbers[slot.place + (slot.has_mean and facts.is_running)]
    if name is None or (needs_fraction and number.isdecimal()):
        return
    try:
        if is_past:
            facts.quotes.append(quote(number))
            return
        facts.values.setdefault(name, float(number))
        if slot.has_second and "." in numbers[slot.place + 1]:  # as in "loss: train/val"
            facts.values.setdefault(f"val {name}", float(numbers[slot.place + 1]))
    except ValueError:  # a duration, or a size
        return


def _add_time(facts: Facts, label: TimeLabel, number: str, work: Work | None) -> None:
    """Times of one name add up."""
    has_own_unit = ":" in number or number[-1].isalpha()
    seconds = seconds_in(number.replace(",", "", 0 if has_own_unit else -1))
    if label.is_rate:
        seconds = seconds and 1 / seconds
    elif not has_own_unit:
        seconds *= label.unit_s
    for earlier in facts.times:
        if earlier.name == label.name == "timing":
            earlier.seconds += seconds
            return
    facts.times.append(Time(label.name, label.kind, seconds, work))


@functools.lru_cache(maxsize=4096)
def _template(texts: tuple[str, ...], fractions: tuple[bool, ...], split: str) -> Template:
    """The template of the lines that have these texts around their numbers."""
    template = Template()
    may_pair = not names.speaks_of_validation(" ".join(texts))
    words = split  # so far, but for the names of values and times
    place = 0
    while place < len(texts) - 1:
        label = texts[place][-LONGEST_LABEL:]
        after = texts[place + 1 : place + 3]
        value = labels.value_label(label, split)
        split = value.split
        is_metric = value.name and not value.needs_fraction
        has_mean = len(after) > 1 and bool(_BEFORE_A_MEAN.fullmatch(after[0]))
        # A tally of right answers, as in "accuracy: 64% (640/1000)", counts no loop.
        is_tally = template.values and template.values[-1].place == place - 1
        is_tally = is_tally and names.implied_mode(template.values[-1].label.name or "") == "max"
        needs_name = bool(is_metric or is_tally or fractions[place])
        if slot := _count_slot(place, label, after, words, needs_name):
            template.counts.append(slot)
            words += f" {label}"
            place += slot.has_total
        elif time := labels.time_label(label, after[0][:20]):
            time = time._replace(kind="step") if has_mean and time.kind == "span" else time
            template.times.append(TimeSlot(place, time, names.work_named(f"{words} {time.name}")))
        elif value.name and not re.match(r"\w|/(?!$)", after[0]):
            has_second = may_pair and len(after) > 1 and bool(_BEFORE_A_SECOND.fullmatch(after[0]))
            has_mean = has_mean and after[1].lstrip("%").startswith(")")
            template.values.append(ValueSlot(place, value, has_mean, has_second))
        elif not template.values:
            words += f" {label}"
        place += 1
    if not template.values:  # a lone letter is too little to go by
        template.counts = [one for one in template.counts if one.has_total or one.label.name != "e"]
    _read_words(template, texts)
    return template


def _count_slot(
    place: int, label: str, after: tuple[str, ...], words: str, needs_name: bool
) -> CountSlot | None:
    """The slot of a number that a counter's name stands before, or a total after."""
    counter = labels.counter_label(label)
    has_total = len(after) > 1 and not _AFTER_NO_TOTAL.match(after[1])
    is_of_epochs = counter is not None and counter.noun == "epoch"
    is_piped = is_of_epochs and after[0] in ("|", " from ")  # as in "Epoch 3|50"
    has_total = has_total and bool(is_piped or _BEFORE_A_TOTAL.fullmatch(after[0]))
    is_prose = after[0].startswith(" is ") and not is_of_epochs
    if is_prose or after[0].startswith("%") or (not counter and (needs_name or not has_total)):
        return None
    if counter is None:
        if _NO_LOOP.search(label) or label.endswith("/"):
            return None
        last_word = _LAST_WORD.search(label)
        counter = CounterLabel(last_word[1].lower() if last_word else "", "count")
    work = names.work_named(f"{words} {label}")
    if work == "epochs" or (
        counter.noun == "step" and not has_total and "batch" not in counter.name
    ):
        work = None  # "Eval at step 500" tells the training's step
    return CountSlot(place, counter, has_total, work)


def _read_words(template: Template, texts: tuple[str, ...]) -> None:
    """Notes what the line's words say as a whole."""
    lower = "0".join(texts).lower()
    epochs = [slot.place for slot in template.counts if slot.label.noun == "epoch"]
    metrics = [slot.place for slot in template.values if not names.lr_column([slot.label[0] or ""])]
    first = min([*epochs[:1], *metrics[:1]], default=len(texts))
    opening = "0".join(texts[: first + 1]).lower()[:200].removeprefix("[new best]")
    template.looks_back = bool(_LOOKS_BACK.search(opening.partition("(")[0] or opening))
    template.is_running = any(
        slot.has_total and (slot.label.noun == "count" or slot.work == "validation")
        for slot in template.counts
        if slot.label.noun != "epoch" and slot.place < min(metrics, default=len(texts))
    ) and bool(epochs or any(slot.work == "validation" for slot in template.counts))
    if not metrics and _BEGINS.search(lower):
        template.cue = "begins"
    elif metrics or _ENDS.search(lower):
        template.cue = "ends"
