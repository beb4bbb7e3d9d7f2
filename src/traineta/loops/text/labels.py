"""What the words before a number say of it: that it counts, is a value, or is a time."""

import functools
import re
from typing import NamedTuple

from traineta.loops import names
from traineta.loops.facts import Noun, TimeKind
from traineta.loops.text.numbers import UNITS

LONGEST_LABEL = 120
MOST_WORDS_OF_A_TIME = 6

# What may stand between a name and its number, as in "'loss': tensor(" or "loss --> ".
_BETWEEN = re.compile(
    r"""['"]?\s{0,20}(?:[:=]|-{1,3}>|- |is)?\s{0,20}(?:['"\[]|(?:tensor|np\.float\d\d)\()?$"""
)
# Up to four words. It begins a word, so the unit in "2it/s val_loss" is no part of it.
_NAME = re.compile(r"(?<![\w/])[^\W\d][\w@/.-]{0,60}(?: [^\W\d][\w@/.-]{0,60}){0,3}$")
_WORD = re.compile(r"(?<![\w/.])[^\W\d_]+(?![\w/]|\.\S)")  # that is no part of a longer name
_OF_THE_PAST = {"best", "min", "max", "lowest", "highest", "previous", "prev", "last", "from", "to"}
_NO_VALUE = re.compile(
    r"eta|mem(ory)?|epochs?|fps|ips|tps|mfu|wall|data|grad|norm|ratio|split|fold|batch|gpu|ram"
    r"|std|speed"
)

_COUNTER = re.compile(
    r"""
    (?<![\w.-])
    (?<!best\ ) (?<!last\ ) (?<!until\ ) (?<!from\ ) (?<!every\ ) (?<!per\ ) (?<!next\ )
    (?<!s/) (?<!total\ ) (?<!num\ ) (?<!max\ ) (?<!of\ (?=\w{4,9}s\b))
    (?: (?:train(?:ing)?_|current_|cur_)? (?P<epoch>epoch|ep) (?:_end|_num|_id|_idx)?
      | (?P<turn>epochs|round|episode|generation|pass(?=[=\ ]$)|(?<!.)e(?=$|[\[:=]))
      | (?P<step>
          (?:(?:global|current|cur|train|training|micro|optimizer)[\ _]?)?
          (?:steps?|iters?|itr|iterations?|it|updates?|batch(?:es|_idx|_id)?)
          | num_updates | (?:total[_\ ]|num_)?timesteps
        )
    )
    (?:\((?:train|val|test)\) | \ (?:no\.?|num(?:ber)?) | \ -{1,3}>?(?=\ ))?
    [\s:=\#'"\[(<]{0,40}$
    """,
    re.VERBOSE,
)
_ETA = re.compile(r"\beta\b|remain|\bleft\b|_left|time.to.go")
_TIME = re.compile(
    r"time(?![a-z]|.interval|.out\b)|timing|\btook|\btakes|elapsed|duration"
    r"|(?<!val )(?<!train )(?<!test )\bcost$|batch.cost"
    r"|\bsec(?:s|onds)?$|\bdt$|_avg$|wall$"
)
_OF_SOMETHING_ELSE = re.compile(
    r"data|load|read|sav|writ|infer|estimat|start|forward|backward|limit|\bgc\b|seq|token|sample"
    r"|step_time_m[ia]|_std"
)
_OF_A_STEP = re.compile(r"iter|step|batch|\bit\b")
_UNIT_WORDS = r"ms|us|seconds?|secs?|s|minutes?|mins?|m|hours?|hrs?|h"
_UNIT_AFTER = re.compile(rf" ?({_UNIT_WORDS})\b(?: ?(?:/|per) ?(\w+))?")
_UNIT_BEFORE = re.compile(rf"(?:[(_]({_UNIT_WORDS})\)?|\b(ms|s|sec)/(?:batch|step|it|iter))\W*$")
_BEFORE_A_BARE_TIME = re.compile(r"(?:[(\[|,-]|\b(?:in|cost|used|spent|t|speed)[:=]?|^) {0,9}$")
_RATE_AFTER = re.compile(r" ?(?:it|iters?|steps?|batch(?:es)?)/s(?:ec)?\b")


class CounterLabel(NamedTuple):
    """The name of a counter, and what kind it is."""

    name: str
    noun: Noun


class ValueLabel(NamedTuple):
    """The name of a metric, with the word for the split that holds from there on."""

    name: str | None
    is_past: bool  # it is an earlier value, or the best
    needs_fraction: bool  # only its fraction would show that it is a metric
    split: str


class TimeLabel(NamedTuple):
    """The name of a time, and the seconds in its unit."""

    name: str
    kind: TimeKind
    unit_s: float
    is_rate: bool = False


@functools.lru_cache(maxsize=4096)
def counter_label(label: str) -> CounterLabel | None:
    """The counter that a label ends with."""
    found = _COUNTER.search(label[-60:].lower())
    if found is None:
        return None
    if found["epoch"]:
        return CounterLabel("epoch", "epoch")
    if found["turn"]:
        return CounterLabel(found["turn"], "epoch")
    return CounterLabel(found["step"], "step")


@functools.lru_cache(maxsize=4096)
def time_label(label: str, after: str) -> TimeLabel | None:
    """The time that a number is, by its label and by the text `after` it."""
    name = re.split(r"[,|;]| - |\s{2,}(?=\w)", label.lower().rstrip(" \t:='\"|"))[-1][-40:].strip()
    if _RATE_AFTER.match(after):
        return TimeLabel("rate", "step", 1, is_rate=True)
    unit_after = _UNIT_AFTER.match(after)
    unit_before = _UNIT_BEFORE.search(name)
    unit = unit_after[1] if unit_after else unit_before and (unit_before[1] or unit_before[2])
    per = unit_after and unit_after[2]
    if _ETA.search(name):
        return TimeLabel(name, "left", UNITS.get(unit or "", 1))
    is_named = _TIME.search(name) or (unit_before and unit_before[2])
    if not (is_named or per or (unit_after and _BEFORE_A_BARE_TIME.search(label))):
        return None
    is_prose = len(name.split()) > MOST_WORDS_OF_A_TIME
    if is_prose or _OF_SOMETHING_ELSE.search(name):
        return None
    if per and not _OF_A_STEP.search(per) and per != "epoch":
        return None
    is_of_a_step = _OF_A_STEP.search(per or name) and not re.search("elapsed$|total", name)
    name = re.sub(r"^timing\w*/(?!step).*", "timing", name)  # the parts of a step add up
    return TimeLabel(name, "step" if is_of_a_step else "span", UNITS.get(unit or "", 1))


@functools.lru_cache(maxsize=4096)
def value_label(label: str, split: str) -> ValueLabel:
    """The metric that a label ends with. After a word such as "Val", "loss" is "Val loss"."""
    for word in _WORD.findall(label):
        if word.lower() in ("train", "training", "trained") or names.held_out_rank(word):
            split = word
    between = _BETWEEN.search(label)
    assert between
    found = _NAME.search(label[: between.start()])
    if found is None:
        return ValueLabel(None, False, False, split)
    name = found[0]
    words = names.split_words(name)
    if names.lr_column([name]):
        return ValueLabel(name, False, False, split)
    if _OF_THE_PAST.intersection(words):
        return ValueLabel(name, True, True, split)
    has_split = names.held_out_rank(name) or {"train", "training"}.intersection(words)
    whole_name = name
    if names.held_out_rank(split) and not has_split:
        whole_name = f"{_usual_part(split)} {name}"
    is_loss = words == ["l"] or (has_split and words[1:] in (["cost"], ["l"]))
    if is_loss or names.implied_mode(" ".join(words[-2:])):
        return ValueLabel(whole_name, False, False, split)
    # Any other name, such as val_kappa2, has to be assigned to, so that no prose is one.
    is_assigned = " " not in name and (between[0].strip("'\" \t") or name == split)
    is_metric = names.held_out_rank(whole_name) and not any(map(_NO_VALUE.fullmatch, words))
    return ValueLabel(whole_name if is_assigned and is_metric else None, False, True, split)


def _usual_part(split: str) -> str:
    """The word for a split. Of one that only holds such a word, as "devSecret" does, that part."""
    if names.is_usual(split):
        return split
    return next(filter(names.held_out_rank, names.split_words(split)), "val")
