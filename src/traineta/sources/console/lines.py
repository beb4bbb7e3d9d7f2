"""What one line of a training's output says, taken by itself."""

import re
from dataclasses import dataclass, field
from typing import Literal

from traineta.sources.console.figures import NUMBER, figures_in
from traineta.views.wording import without_escapes

LONGEST_READ = 4000

Cue = Literal["begins", "ends"] | None  # which a line's words say of its epoch

_EPOCH = re.compile(
    r"(?<![\w/.-])(?<!best )(?<!last )(?<!until )(?<!from )(?<!every )(?<!per )(?<!next )"
    r"(?:train(?:ing)?[_/]|current_|cur_)?(?:epoch|ep)[\s:=#'\"\[(]{0,8}"
    r"(\d{1,9}(?:\.\d+)?)(?:\s*(?:/|of|out of)\s*(\d{1,9}))?"
    r"|^\s*(\d{1,9})/(\d{1,9})\s+[\d.]+g\s"  # YOLO, before its GPU memory
    r"|^\[\s*(\d{1,9})/(\d{1,9})\]"
)
_EXACT_EPOCH = re.compile(
    r"'epoch': '?(\d{1,9}(?:\.\d{1,20})?(?:e-\d\d)?)'?\}"
)  # the end of Transformers' dicts
_COUNT = re.compile(r"(?<![\d./])(\d{1,12})\s*/\s*(\d{1,12})(?![\d./])")
_BAR = re.compile(r"\d%\||[━─█]{3}|\[[=>.]{5,}\]")
_METRIC = re.compile(r"(loss|acc|err|score|auc|ppl|perplexity|mse|mae|f1|dice|iou|patience)\D*\d")
_OTHER_WORK = re.compile(
    r"\b(val|eval|test|sanity|predict|load|download|fetch|map\b|scan|token|cach|generat|extract"
    r"|filter|prepar|preprocess|writ|sav|class\s)"
)
_LOOKS_BACK = re.compile(r"\b(best|saving|saved|checkpoint|restor\w+|final|loading|loaded)\b")
_UNDER_WAY = re.compile(r"\b(steps?|iters?|iteration|batch|it)\W{0,3}\d")
_BEGINS = re.compile(r"\b(start|begin|running)|\.\.\.\s*$")
_ENDS = re.compile(r"\b(end|done|finish|complete|took|time|elapsed)")
_WORTH_READING = re.compile(r"ep|/|loss|acc|val|test|dev")
_WHOLE_END = re.compile(r"(\]|\.\d{4}(e-\d\d)?)\s*$")  # as tqdm's and Keras's bars end

_BAR_THEN_TEXT = re.compile(r"(?:it/s|s/it)[^\[\]]{0,500}\](?= {0,200}\S)")
_KERAS_TIME = re.compile(
    r"^\s*(\d{1,9})/\1 [^:]{0,99}?\b(\d{1,9})s\b(?:[ -]+(\d{1,9})(ms|us)/step)?"
)
_ROUND = re.compile(r"(?:^|\s)\[(\d{1,9})\]\s+(?=\S{1,200}(?:'s \S{1,200}: |-\S{1,200}:))(.*)")
_ROUND_FIGURE = re.compile(rf"(\S{{1,200}}'s [^:\t]{{1,200}}|[^\s:]{{1,200}}): ?({NUMBER})")
_PATIENCE = re.compile(
    r"(?:don't improve for|hasn't improved in) (\d{1,9}) rounds"
    r"|early.?stopping counter\W{1,3}\d{1,9} ?(?:out of|/) ?(\d{1,9})"
)
_FINISHED = re.compile(
    r"\bearly.?stop(?:ping|ped)?(?: triggered| at\b| after\b|\W{0,3}$)"
    r"|stop\w{0,4} (training )?early"
    r"|best iteration( is)?:|'train_runtime':"
)
_FAILED = re.compile(
    r"^(\^c)?traceback \(most recent|\*\*\* (job|step) \d+\S* on \S+ cancelled"
    r"|oom[-_]kill|\d +killed "
)
_TELLS_OF_THE_RUN = re.compile(r"stop|improve|iteration|runtime|traceback|cancelled|kill")


@dataclass(frozen=True)
class Count:
    """Such as the "30/200" of a progress bar."""

    done: int
    total: int

    @property
    def share(self) -> float:
        return self.done / self.total


@dataclass(frozen=True)
class EpochMatch:
    """An epoch's number in a line, with what stands around it."""

    number: float
    total: int | None = None
    within: Count | None = None
    cue: Cue = None
    is_exact: bool = False  # the number is the epochs done, with a fraction, as in Transformers


@dataclass(frozen=True)
class Line:
    """All that a line says. Most say nothing."""

    epoch: EpochMatch | None = None
    rounds_done: int | None = None  # of boosting
    bar: Count | None = None  # of a loop that may be the training
    counts_epochs: bool = False  # the bar says so
    has_metric: bool = False
    figures: dict[str, float] = field(default_factory=dict)
    followed: str | None = None  # the figure that the framework's stopper follows
    is_running: bool = False  # the figures are those of a loop under way, and may yet change
    is_full: bool = False  # that loop is at its end
    seconds: float | None = None  # that the epoch took
    patience: int | None = None
    outcome: Literal["finished", "failed"] | None = None
    repeats_best: bool = False  # the next round that is printed is an earlier one


NOTHING = Line()


def parse_lines(raw: str, is_whole: bool = True) -> list[Line]:
    """What a line says; two, where text was printed straight after a progress bar.

    Without `is_whole`, the line may be cut short, and so may its last number.
    """
    text = without_escapes(raw.rstrip("\b").rpartition("\b")[2][:LONGEST_READ])
    bar = _BAR_THEN_TEXT.search(text) if "it" in text else None
    parts = [text[: bar.end()], text[bar.end() :]] if bar else [text]
    return [line for part in parts if (line := _parse(part, is_whole)) is not NOTHING]


def _parse(text: str, is_whole: bool) -> Line:
    lower = text.lower()
    if "[" in text and (found := _ROUND.search(text)):
        return _of_a_round(int(found[1]), found[2]) if is_whole else NOTHING
    told = _of_the_run(lower) if _TELLS_OF_THE_RUN.search(lower) else NOTHING
    if not _WORTH_READING.search(lower):
        return told
    return _of_training(text, lower, told, is_whole or bool(_WHOLE_END.search(text)))


def _of_a_round(number: int, text: str) -> Line:
    """XGBoost counts from 0, and stops on the last figure; LightGBM, on the first held out."""
    figures = {name: float(value) for name, value in _ROUND_FIGURE.findall(text)}
    held_out = [name for name in figures if not re.match(r"(cv_agg's )?d?train", name)]
    is_lightgbm = "'s " in text
    followed = held_out[0 if is_lightgbm else -1] if held_out else None
    return Line(
        rounds_done=number if is_lightgbm else number + 1, figures=figures, followed=followed
    )


def _of_the_run(lower: str) -> Line:
    if found := _PATIENCE.search(lower):
        return Line(patience=int(found[1] or found[2]) or None)
    if _FINISHED.search(lower):
        return Line(outcome="finished", repeats_best="best iteration" in lower)
    return Line(outcome="failed") if _FAILED.search(lower) else NOTHING


def _of_training(text: str, lower: str, told: Line, has_whole_figures: bool) -> Line:
    bar, epoch, metric = _BAR.search(lower), _EPOCH.search(lower), _METRIC.search(lower)
    if epoch and lower[epoch.end() :].startswith("%"):
        epoch = None  # "Epoch: 30%|" holds no epoch's number
    label = lower[: bar.start() if bar else metric.start() if metric else None]
    if not bar and _LOOKS_BACK.search(label, 0, epoch.start() if epoch else len(label)):
        return told
    if bar and metric and not has_whole_figures:
        return told  # it is read whole when it is drawn again
    after_epoch = epoch.end() if epoch else 0
    count, counted_at = _count(lower if bar else label, after_epoch)
    is_other_work = bool(_OTHER_WORK.search(_METRIC.split(label[:counted_at])[0]))
    is_running = bool(bar or (count and is_other_work))
    match = None
    if exact := _EXACT_EPOCH.search(lower):
        match = EpochMatch(float(exact[1]), is_exact=True)
    elif epoch:
        is_under_way = bar or _UNDER_WAY.search(label, after_epoch)
        begins = is_under_way or (not metric and _BEGINS.search(lower))
        cue: Cue = "begins" if begins else "ends" if metric or _ENDS.search(lower) else None
        number, total = [*filter(None, epoch.groups()), ""][:2]
        within = None if is_other_work else count
        match = EpochMatch(float(number), int(total or 0) or None, within, cue, "." in number)
    return Line(
        epoch=match,
        bar=count if bar and not (match or is_other_work) else None,
        counts_epochs="epoch" in label,
        has_metric=bool(metric),
        figures=figures_in(text, is_running) if has_whole_figures else {},
        is_running=is_running,
        is_full=bool(count and count.done == count.total and not is_other_work),
        seconds=_keras_seconds(text) if has_whole_figures else None,
        patience=told.patience,
        outcome=told.outcome,
    )


def _count(text: str, start: int) -> tuple[Count | None, int]:
    """The first count from `start` on, and where it stands."""
    found = _COUNT.search(text, start)
    if found and 0 < int(found[2]) >= int(found[1]):
        return Count(int(found[1]), int(found[2])), found.start()
    return None, len(text)


def _keras_seconds(text: str) -> float | None:
    """Whole seconds say little of a short epoch, but the time of a step does."""
    if not (" - val_" in text and (found := _KERAS_TIME.search(text))):
        return None
    steps, seconds, each, unit = found.groups()
    if each and int(seconds) < 10:
        return int(steps) * int(each) / (1e3 if unit == "ms" else 1e6)
    return int(seconds)
