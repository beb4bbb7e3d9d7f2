"""What one line of a training's output says of its progress."""

import re
from dataclasses import dataclass
from typing import Literal

from traineta.views.wording import without_escapes

_EPOCH = re.compile(
    r"(?<![\w/.-])(?<!best )(?<!last )(?<!until )(?<!from )(?<!every )(?<!per )(?<!next )"
    r"(?:train(?:ing)?[_/]|current_|cur_)?(?:epoch|ep)[\s:=#'\"\[(]{0,8}"
    r"(\d{1,9}(?:\.\d+)?)(?:\s*(?:/|of|out of)\s*(\d{1,9}))?"
    r"|^\s*(\d{1,9})/(\d{1,9})\s+[\d.]+g\s"  # YOLO, before its GPU memory
    r"|^\[\s*(\d{1,9})/(\d{1,9})\]"
)
_COUNT = re.compile(r"(?<![\d./])(\d{1,12})\s*/\s*(\d{1,12})(?![\d./])")
_BAR = re.compile(r"\d%\||[━─█]{3}|\[[=>.]{5,}\]")
_METRIC = re.compile(r"(loss|acc|err|score|auc|ppl|perplexity|mse|mae|f1|dice|iou|patience)\D*\d")
_OTHER_WORK = re.compile(
    r"\b(val|eval|test|sanity|predict|load|download|fetch|map\b|scan|token|cach|generat|extract"
    r"|filter|prepar|preprocess|writ|sav|class\s)"
)
_BEGINS = re.compile(r"\b(start|begin|running)|\.\.\.\s*$")
_ENDS = re.compile(r"\b(end|done|finish|complete|took|time|elapsed)")
LONGEST_READ = 1000


@dataclass(frozen=True)
class Count:
    done: int
    total: int

    @property
    def share(self) -> float:
        return self.done / self.total


@dataclass(frozen=True)
class EpochMatch:
    """Of an epoch, by its number."""

    number: float
    total: int | None
    within: Count | None
    cue: Literal["begins", "ends"] | None
    is_exact: bool  # the number is the epochs done, with a fraction, as in Transformers


@dataclass(frozen=True)
class Line:
    epoch_match: EpochMatch | None = None
    bar: Count | None = None  # of a loop that may be the training
    counts_epochs: bool = False  # the bar says so
    has_metric: bool = False


def parse_line(text: str) -> Line:
    text = without_escapes(text[:LONGEST_READ]).lower()
    if not ("ep" in text or "/" in text or "loss" in text or "acc" in text):
        return Line()
    bar, epoch, metric = _BAR.search(text), _EPOCH.search(text), _METRIC.search(text)
    if epoch and text[epoch.end() :].startswith("%"):
        epoch = None  # "Epoch: 30%|" holds no epoch's number
    label = text[: bar.start() if bar else metric.start() if metric else None]
    rest = (text if bar else label)[epoch.end() if epoch else 0 :]
    is_other_work = _OTHER_WORK.search(_METRIC.split(label)[0].removesuffix("val_"))
    count = None if is_other_work else _count(rest)
    if not epoch:
        return Line(None, count if bar else None, "epoch" in label, bool(metric))
    number, total = [*filter(None, epoch.groups()), None][:2]
    assert number
    is_under_way = bar or re.search(r"\b(step|iter|iteration|batch|it)\W{0,3}\d", rest)
    cue: Literal["begins", "ends"] | None = "ends" if metric or _ENDS.search(text) else None
    if is_under_way or (not metric and _BEGINS.search(text)):
        cue = "begins"
    return Line(EpochMatch(float(number), int(total) if total else None, count, cue, "." in number))


def _count(text: str) -> Count | None:
    found = _COUNT.search(text)
    if found and 0 < int(found[2]) >= int(found[1]):
        return Count(int(found[1]), int(found[2]))
    return None
