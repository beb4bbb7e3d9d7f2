"""What the names of a log's columns mean."""

import functools
import re
from collections.abc import Iterable
from typing import Literal, NamedTuple

from traineta.loops import columns
from traineta.loops.facts import Work
from traineta.redaction import HIDDEN

_HELD_OUT = (
    r"val|vali|valid|vld|eval|dev|(valid|evalu)at(e|ed|ing|ion)|holdout|heldout"
    r"|v?(val|valid)(loss|acc)\w*|vloss"
)
_SHORT_SPLITS = {"va": 2, "vl": 2, "cv": 2, "te": 1, "tst": 1}  # only before a metric's name
_NO_METRIC = r"runtime|time|seconds?|duration|best|samples|size|count|steps|step|iter|lr|patience"
_FILLER = {"epoch", "avg", "average", "mean", "total", "end"}
_LOWER = r"\w*loss\w*|err\w*|r?ms(l)?e|r?ma?[aps]e|smape|l[12]|[wc]er|nll|ppl|perplexity|fid|ce|bce"
_HIGHER = (
    r"\w*acc\w*|\w*auc\w*|auroc|m?ap\d*|f\d?|m?iou|dice|\w*bleu|rouge\w*|r2|precision|recall|score"
    r"|fitness|psnr|ssim|ndcg|mrr|rew(ard)?|mcc|kappa|top\d|pearson\w*|spearman\w*|matthews|match"
)
_TIME = r"((total|elapsed|wall|cumulative|epoch|run|relative|train|training|log|end) )*"
_TIME += r"(time|elapsed|runtime|duration|timestamp|walltime|datetime|date|seconds|secs?)"
_TIME += r"( (elapsed|taken|stamp|per epoch|epoch|total))?( (in )?(\w+))?"
_STEP = (
    r"((trainer|train|total|current) )?(global )?(step|iter|iteration|update|batch|num update)s?"
)
_STEP += "( max steps)?"  # whose cells are as "90/438"
_USUAL = r"train(ing|ed)?|test(ing)?|set|split|nan|inf|min|max|last|\d{1,3}"
_URL = re.compile(r"\b[a-zA-Z][\w+]{1,30}:/\S*|[\w.-]{0,99}:\S{0,300}@[^\W\d]\S*")
_ASSIGNED = re.compile(r"= ?(?! ?[\d.:]{1,9}(?![^\s,)\]/_]))\S+")  # but no number, as in "k=5"
_LONG_RUN = re.compile(r"[A-Za-z0-9]{16,}")
# What the words beside a counter say of its work. The first that any word matches decides.
_WORK: dict[Work, str] = {
    "validation": r"val|vali|valid\w*|eval\w*|test\w*|dev|sanity|predict\w*|infer\w*|class",
    "epochs": r"epochs?",
    "training": r"train(ing)?|steps?|iters?|iterations?|(fine)?tun(e|ing)|finetuning|optimi[sz]ing",
    "chore": (
        r"(down|up)?load(ing|ed)?|fetch(ing)?|map|scan(ning)?|tokeni[sz]\w+|cach(e|ing)|generating"
        r"|extract\w*|filter(ing)?|prepar\w+|(pre)?process\w*|writ\w+|sav(e|ing)|encod(e|ing)"
        r"|embedding|comput\w+|pars\w+|reading|convert\w*|format\w*|resolving|shards?|building"
        r"|captur\w+|sampling|packing|creating"
    ),
}
_NAMED_VALUE = re.compile(r"(?:[^\W\d]\w{0,20}[ /])?[^\W\d]\w{0,20} ?[:=] ?-?\d{1,9}\.\d")
_SEARCHED = 2**16
SECONDS_IN = {"ms": 1e-3, "min": 60, "mins": 60, "minutes": 60, "h": 3600, "hours": 3600}


def split_words(name: str) -> list[str]:
    """The words of a name in lower case, whether it is snake_case, camelCase or a/path."""
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])", " ", name[:300])
    return re.findall(r"[^\W_]+", spaced.lower())


@functools.lru_cache(maxsize=4096)
def held_out_rank(name: str) -> int:
    """2 for a validation figure, 1 for a test figure, which may stand in for one, and else 0."""
    words = split_words(name)
    if _has(words, _NO_METRIC) or (words[-1:] == ["epoch"] and len(words) == 2):
        return 0
    if len(words) == 2 and words[0] in _SHORT_SPLITS and implied_mode(words[1]):
        return _SHORT_SPLITS[words[0]]
    return 2 if _has(words, _HELD_OUT) else int(_has(words, r"test(ing|loss|acc)?"))


@functools.lru_cache(maxsize=4096)
def shown_name(name: str) -> str:
    """A value's name as it may be shown or stored: with no URL, setting or token in it."""
    name = _URL.sub(HIDDEN, name[:300])
    name = _ASSIGNED.sub(_unless_usual, name)
    return _LONG_RUN.sub(_unless_a_token, name)


@functools.lru_cache(maxsize=4096)
def is_usual(text: str) -> bool:
    """Whether all its words are ones that metrics are named with, and so are no secret."""
    pattern = "|".join([_HELD_OUT, _NO_METRIC, _LOWER, _HIGHER, _USUAL, *_FILLER, *_SHORT_SPLITS])
    # Any letters at all would let in a token that has "acc" in it by chance.
    pattern = pattern.replace(r"\w*", "(train|val|test|log|uracy|ors?|es)?")
    return all(re.fullmatch(pattern, word) for word in split_words(text))


def _unless_usual(setting: re.Match[str]) -> str:
    return setting[0] if is_usual(setting[0]) else f"={HIDDEN}"


def _unless_a_token(run: re.Match[str]) -> str:
    """Words that are run together, as in "ResNet50ValAccuracy", have few digits and a usual end."""
    numbers = re.findall(r"\d+", run[0])
    ends_as_usual = is_usual(split_words(run[0])[-1]) and not run[0][-3:].isdecimal()
    if not numbers or (len(numbers) <= 2 and ends_as_usual):
        return run[0]
    return HIDDEN


@functools.lru_cache(maxsize=4096)
def work_named(label: str) -> Work | None:
    """The work that a label speaks of. A value's name in it, such as "val_loss=0.4", does not."""
    words = split_words(_NAMED_VALUE.sub(" ", label[-200:]))
    if words and re.fullmatch(_WORK["chore"], words[0]) and not _has(words, "epochs?"):
        return "chore"  # as in "Loading the train set"
    if words[:1] in (["train"], ["training"]) and not _has(words, "epochs?"):
        return "training"
    return next((work for work, pattern in _WORK.items() if _has(words, pattern)), None)


def speaks_of_validation(text: str) -> bool:
    """Whether any word of the text could name a held-out figure."""
    return any(map(held_out_rank, set(re.findall(r"[^\W\d_]+", text[:_SEARCHED]))))


def candidates(names: Iterable[str]) -> list[str]:
    """The names that may be the metric: the plain validation loss, else any, else all held out."""
    ranks = {name: held_out_rank(name) for name in names}
    held_out = [name for name, rank in ranks.items() if rank and rank == max(ranks.values())]
    losses = [name for name in held_out if _has(split_words(name), r"\w*loss(es)?")]
    plain = [name for name in losses if len(set(split_words(name)) - _FILLER) <= 2]
    return plain or losses or held_out


def named_so(found: list[str], wanted: str) -> list[str]:
    """The names that a user may mean: itself, or else those that end with it, held out if any."""
    exact = [name for name in found if split_words(name) == split_words(wanted)]
    longer = [name for name in found if ends_with(name, wanted)]
    return exact or [name for name in longer if held_out_rank(name)] or longer


@functools.lru_cache(maxsize=4096)
def ends_with(name: str, wanted: str) -> bool:
    words = split_words(wanted)
    return bool(words) and split_words(name)[-len(words) :] == words


@functools.lru_cache(maxsize=4096)
def implied_mode(name: str) -> Literal["min", "max"] | None:
    """Which way a metric of that name is better, if the name tells."""
    words = split_words(name)
    return "min" if _has(words, _LOWER) else "max" if _has(words, _HIGHER) else None


def epoch_column(names: list[str]) -> str | None:
    """The column that counts epochs or rounds, or else an index such as pandas writes."""
    pattern = (
        r"((train|trainer|current) )?(epochs?|ep|round|epoche|[eé]poca)( (no|num|number|idx|id))?"
    )
    index = names[0] if names and re.fullmatch(r"|unnamed 0|index", _plain(names[0])) else None
    if columns.STEP in names or columns.EPOCH in names:
        return columns.EPOCH if columns.EPOCH in names else None
    return _first(names, pattern) or (None if step_column(names) else index)


def step_column(names: list[str]) -> str | None:
    return columns.STEP if columns.STEP in names else _first(names, _STEP)


class RowColumns(NamedTuple):
    """The columns of a row that tell of a loop."""

    step: str | None
    total: str | None  # of the steps
    epoch: str | None
    time: str | None
    values: list[str]


@functools.lru_cache(maxsize=256)
def columns_of_a_row(found: tuple[str, ...]) -> RowColumns:
    """Beside the steps so far, "total steps" are the cap."""
    total = _first([*found], r"(total|max) (steps|iters|iterations|updates)")
    step = step_column([name for name in found if name != total])
    values = [name for name in found if held_out_rank(name) or implied_mode(name)]
    if step is None and total:
        step, total = total, None
    return RowColumns(step, total, epoch_column([*found]), time_column([*found]), values)


def time_column(names: list[str]) -> str | None:
    """The column of times: a clock before a duration, since it misses nothing."""
    own = [name for name in names if name in (columns.CLOCK, columns.DURATION)]
    found = [name for name in names if _is_time(name)]
    found.sort(
        key=lambda name: (_has(split_words(name), "train(ing)?|date"), "epoch" in name.lower())
    )
    return next(iter(own + found), None)


def lr_column(names: list[str]) -> str | None:
    rates = (name for name in names if re.search(r"\blr\d?\b|learning rate", _plain(name)))
    return next(rates, None)


def train_loss_column(names: list[str]) -> str | None:
    pattern = r"((avg|mean|epoch) )?(train(ing)? )?(epoch )?(box )?loss( train(ing)?)?( epoch)?"
    return _first(sorted(names, key=lambda name: "train" not in name.lower()), pattern)


def _is_time(name: str) -> bool:
    found = re.fullmatch(_TIME, _plain(name))
    return bool(found and found.groups()[-1] in (None, "s", "sec", "secs", "seconds", *SECONDS_IN))


def _first(names: list[str], pattern: str) -> str | None:
    return next((name for name in names if re.fullmatch(pattern, _plain(name))), None)


@functools.lru_cache(maxsize=4096)
def _plain(name: str) -> str:
    return " ".join(split_words(name))


def _has(words: list[str], pattern: str) -> bool:
    return any(re.fullmatch(pattern, word) for word in words)
