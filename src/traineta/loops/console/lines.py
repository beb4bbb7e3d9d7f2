"""What one line of a training's output says, taken by itself."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

from traineta.loops import names
from traineta.loops.console.figures import (
    NUMBER,
    Quote,
    figures_in,
    quotes_in,
    without_urls_and_settings,
)
from traineta.loops.console.remarks import NO_REMARKS, Remarks, remarks_in
from traineta.loops.console.stated_durations import elapsed_seconds, seconds_in, stated_seconds
from traineta.portable.plan import Mode

LONGEST_READ, LONGEST_SETTINGS = 4000, 20_000  # letters of a line

Cue = Literal["begins", "ends"] | None  # which a line's words say of its epoch

_EPOCH = re.compile(
    r"(?<![\w/.-])(?<!best )(?<!last )(?<!until )(?<!from )(?<!every )(?<!per )(?<!next )"
    r"(?<!total )(?<!num )"
    r"(?:train(?:ing)?[_/]|current_|cur_)?(?:epoch|ep)"
    r"(?:_end|\((?:train|val|test)\)| (?:no\.?|num(?:ber)?|-{1,3}>?(?= )))?"
    r"(?: {1,20}[:=])?[\s:=#'\"\[(<]{0,8}"
    r"(\d{1,9}(?:\.\d{1,20})?)"
    r"(?:(?:\]? {0,4}(?:/|of|out of|from) {0,4}\[?|\|)(\d{1,9})(?![\d./]\d))?"
    r"|^\s{0,9}(\d{1,9})/(\d{1,9})\s{1,12}[\d.]{1,9}g\s"  # YOLO, before its GPU memory
    r"|^(?:train: )?\[ {0,4}(\d{1,9})/(\d{1,9})\]"
    r"|^train: (\d{1,9}) (?=\[)"  # timm
)
_GUESSED = 5  # the group of a count that may be one of batches
# These count only where they lead a line of results, since they may also be settings or summaries.
_LOOSE_EPOCH = re.compile(
    r"\W{0,9}(?:(?:epochs|epoch_|e|(?:global )?round)[\s:=#\[(]{0,4}(\d{1,9})"
    r"(?:\]? ?(?:/|of) ?\[?(\d{1,9}))?"
    r"|(?:after )?(\d{1,9})(?:st|nd|rd|-?th)? epochs?)\b(?!\.\d)"
    r"(?=.{0,200}?(?:loss|acc)\w{0,9}\W{1,4}\d{1,9}\.\d)"
)
_EXACT_EPOCH = re.compile(r"'epoch': '?(\d{1,9}(?:\.\d{1,20})?(?:e-\d\d)?)'?\}")  # Transformers
_STEP = re.compile(
    r"(?<![\w/.-])(?<!best )(?<!from )(?<!every )(?<!per )(?:global[ _]|num_)?"
    r"(?:step|iter(?:s|ation)?|it|updates?|timesteps)(?:\((?:train)\))?[\s:=#'\"\[(]{1,12}"
    r"(\d{1,12}(?:,\d{3}){0,3})(?![\d.]\d)(?: {0,9}(?:/|of) {0,9}(\d{1,12}(?:,\d{3}){0,3}))?"
)
_COUNT = re.compile(r"(?<![\d./])(\d{1,12}) {0,9}/ {0,9}(\d{1,12})(?![\d./])")
_NO_LOOP = re.compile(
    r"(fold|patience|counter|trial|stop\w{0,4}|improve\w{0,4}( for| in)?|bad.epochs)\W{0,3}$"
)
_PROSE = re.compile(r"\b(the|and|is|to|you|we) $")
_BAR = re.compile(r"\d%\||[━─█]{3}|\[[=>.]{5,60}\]|\dit \[")
_EPOCH_RATE = re.compile(r"epochs?/s\b|\ds/epoch[,\]]")  # of a tqdm bar with that unit
_METRIC = re.compile(
    r"(loss|acc|err|score|auc|ppl|perplexity|mse|mae|f1|dice|iou|reward|patience)\D{0,80}\d"
)
_VALIDATION = re.compile(r"(?<![a-z])(val|eval|test|class\s)")
_OTHER_WORK = re.compile(
    r"\b(val|eval|test|sanity|predict|load|download|fetch|map\b|scan|token|cach|generat(?!or)|extract"
    r"|filter|prepar|preprocess|writ|sav|class\s|infer|encod(?!er)|embed|comput|pars|read)"
)
_LOOKS_BACK = re.compile(
    r"\b(best|max|sav(e|ed|ing)|checkpoints?|restor\w{1,3}|final|loading|loaded|resum\w{1,3}|[di][en]creased)\b"
)
_UNDER_WAY = re.compile(r"\b(step|iters?|iteration|batch|it|update|progress)\W{0,9}\d")
_BEGINS = re.compile(r"\b(start|begin|running)|\.\.\.\s{0,9}$")
_ENDS = re.compile(r"\b(end|done|finish|complete|took|takes|time|elapsed)")
_WORTH_READING = re.compile(r"ep|/|loss|acc|val|test|dev|iter|time|took|best|max|score|dice")
_WHOLE_END = re.compile(r"(\]|\.\d{4}(e-\d\d)?)\s{0,200}$")  # as tqdm's and Keras's bars end

_ROUND = re.compile(r"(?:^|\s)\[(\d{1,9})\]\s{1,9}(?=\S{1,200}(?:'s \S{1,200}: |-\S{1,200}:))(.*)")
_ROUND_FIGURE = re.compile(rf"(?<!\S)(\S{{1,200}}'s [^:\t]{{1,200}}|[^\s:]{{1,200}}): ?({NUMBER})")
_CATBOOST = re.compile(r"(\d{1,9}):\t(?=learn: |test: )")


@dataclass(frozen=True)
class Count:
    """Such as the "30/200" of a progress bar."""

    done: int
    total: int
    elapsed_s: float | None = None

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
    is_guess: bool = False  # it may be the number of something else, such as a batch


@dataclass(frozen=True)
class Line:
    """All that a line says. Most say nothing."""

    epoch: EpochMatch | None = None
    rounds_done: int | None = None  # of boosting
    step: int | None = None
    max_steps: int | None = None
    count: Count | None = None  # of any loop
    bar: Count | None = None  # the same, where it may be the training's and no epoch is named
    counts_epochs: bool = False  # the bar says so
    has_metric: bool = False
    figures: dict[str, float] = field(default_factory=dict)
    followed: str | None = None  # the figure that the framework's stopper follows
    mode: Mode | None = None  # of that figure
    is_running: bool = False  # the figures are those of a loop under way, and may yet change
    is_full: bool = False  # that loop is at its end
    is_validation: bool = False  # that loop is
    is_logged: bool = False  # the figures were handed to a logger, and not printed
    is_of_a_batch: bool = False  # the figures may be those of a loop's last batch alone
    is_row: bool = False  # of a table
    quotes: list[Quote] = field(default_factory=list)  # of a best value
    seconds: float | None = None  # that the epoch or the steps took, or the run so far
    step_seconds: float | None = None
    elapsed_s: float | None = None  # of the whole fit
    remarks: Remarks = NO_REMARKS
    text: str = ""


NOTHING = Line()


def parse_line(text: str, is_whole: bool = True, split: str = "") -> Line:
    """What a message says. Without `is_whole`, it may be cut short, and so may its last number.

    `split` is a word such as "Validation" that the line before has ended with.
    """
    whole_lower, text = text[:LONGEST_SETTINGS].lower(), text[:LONGEST_READ]
    lower = whole_lower[:LONGEST_READ]
    if found := _CATBOOST.match(text):
        return _of_catboost(int(found[1]), text) if is_whole else NOTHING
    if "[" in text and (found := _ROUND.search(text)):
        return _of_a_round(int(found[1]), found[2]) if is_whole else NOTHING
    line = NOTHING
    if _WORTH_READING.search(lower) and not lower.startswith("namespace("):
        line = _of_training(text, lower, is_whole or bool(_WHOLE_END.search(text)), split)
    remarks = NO_REMARKS if line.is_running else remarks_in(whole_lower, line.epoch is not None)
    if remarks.settings and "epochs" in remarks.settings and len(remarks.settings) > 1:
        line = NOTHING if not line.has_metric or "batch_size" in lower else line
    return line if remarks is NO_REMARKS else replace(line, remarks=remarks)


def _of_a_round(number: int, text: str) -> Line:
    """XGBoost counts from 0, and stops on the last figure; LightGBM, on the first held out."""
    pairs = _ROUND_FIGURE.findall(without_urls_and_settings(text))
    figures = {name: float(value) for name, value in pairs if names.shown_name(name) == name}
    held_out = [name for name in figures if not re.match(r"(cv_agg's )?d?train", name)]
    is_lightgbm = "'s " in text
    followed = held_out[0 if is_lightgbm else -1] if held_out else None
    done = number if is_lightgbm else number + 1
    return Line(rounds_done=done, figures=figures, followed=followed, text=f"[{number}] {text}")


def _of_catboost(number: int, text: str) -> Line:
    """Its stopper follows the last set. It names no metric, but tells its best value."""
    figures = {name: float(it) for name, it in re.findall(rf"(test\d?): ({NUMBER})", text)}
    best, total = re.search(r"best: (\S{1,30})", text), re.search(r"total: ([^\t]{1,30})", text)
    return Line(
        rounds_done=number + 1,
        figures=figures,
        followed=next(reversed(figures), None),
        quotes=quotes_in(best[1]) if best else [],
        elapsed_s=seconds_in(total[1]) if total else None,
        text=text,
    )


def _of_training(text: str, lower: str, has_whole_figures: bool, split: str) -> Line:
    bar, epoch, metric = _BAR.search(lower), _EPOCH.search(lower), _METRIC.search(lower)
    if epoch and lower[epoch.end() :].startswith("%"):
        epoch = None  # "Epoch: 30%|" holds no epoch's number
    epoch = epoch or (_LOOSE_EPOCH.match(lower) if metric and not bar else None)
    label = lower[: bar.start() if bar else metric.start() if metric else None]
    looked_at = label[: epoch.start()] if epoch else lower[: metric.end() if metric else 200]
    looked_at = looked_at.removeprefix("[new best]")  # a tag on a usual line
    if not bar and _LOOKS_BACK.search(looked_at.partition("(")[0] or looked_at):
        quotes = quotes_in(text) if re.search("best|max|creased|improv|sav", lower) else []
        return Line(quotes=quotes) if quotes else NOTHING
    if bar and metric and not has_whole_figures:
        return NOTHING  # it is read whole when it is drawn again
    after_epoch = epoch.end() if epoch else 0
    count, counted_at = _count(
        lower,
        max(bar.start(), after_epoch) if bar and "%|" in lower else after_epoch,
        None if bar else len(label),
    )
    work = _METRIC.split(label[:counted_at])[0]
    is_other_work = bool(count or bar) and bool(_OTHER_WORK.search(work))
    is_running = bool(bar or (count and (is_other_work if epoch else "[" in label)))
    step = None if bar or not metric else _STEP.search(lower)
    if step and _PROSE.search(lower, 0, step.start()):
        step = None
    figures, quotes = figures_in(text, is_running, split) if has_whole_figures else ({}, [])
    has_metric = bool(metric) or any(map(names.held_out_rank, figures))
    match = _epoch_match(
        lower, label, epoch, bool(bar), has_metric, None if is_other_work else count
    )
    if match and bar and count and count.total == match.total:
        match = None  # the bar is the one of the epochs
    is_full = bool(count and count.done == count.total)
    is_timed = has_whole_figures and (not count or bool(step) or (is_full and "%|" not in lower))
    seconds, step_seconds = stated_seconds(lower) if is_timed else (None, None)
    counts_batches = bar or (count and metric and not step and re.search(r"batch|^\s*\d+/", label))
    line = Line(
        epoch=match,
        step=_whole_number(step[1]) if step else None,
        max_steps=_whole_number(step[2]) if step and step[2] else None,
        count=count,
        bar=count if count and not (match or is_other_work) and (counts_batches or step) else None,
        counts_epochs=bool(bar and not match and ("epoch" in label or _EPOCH_RATE.search(lower))),
        has_metric=has_metric,
        figures=figures,
        followed=next(filter(names.held_out_rank, figures), None) if "(val)" in label else None,
        is_running=is_running and not ("(val)" in label and "eta:" not in lower),
        is_full=is_full and not is_other_work,
        is_validation=is_other_work and bool(_VALIDATION.search(work)),
        quotes=quotes,
        seconds=seconds,
        step_seconds=step_seconds,
    )
    return NOTHING if line == NOTHING else replace(line, text=text)


def _epoch_match(
    lower: str,
    label: str,
    epoch: re.Match[str] | None,
    has_bar: bool,
    has_metric: bool,
    within: Count | None,
) -> EpochMatch | None:
    if (exact := _EXACT_EPOCH.search(lower)) and not lower.startswith("{'epoch'"):
        return EpochMatch(float(exact[1]), is_exact=True)
    if epoch is None:
        return None
    begins = has_bar or _UNDER_WAY.search(label) or (not has_metric and _BEGINS.search(lower))
    cue: Cue = "begins" if begins else "ends" if has_metric or _ENDS.search(lower) else None
    number, total = [*filter(None, epoch.groups()), ""][:2]
    is_guess = epoch.re is _LOOSE_EPOCH or bool(epoch[_GUESSED] and not within)
    return EpochMatch(float(number), int(total or 0) or None, within, cue, "." in number, is_guess)


def _count(lower: str, start: int, end: int | None) -> tuple[Count | None, int]:
    """The first count in that stretch, and where it stands."""
    found = _COUNT.search(lower, start, len(lower) if end is None else end)
    if not (found and 0 < int(found[2]) >= int(found[1])):
        return None, len(lower)
    if _NO_LOOP.search(lower, max(found.start() - 20, 0), found.start()):
        return None, len(lower)
    done = int(found[1])
    return Count(
        done, int(found[2]), elapsed_seconds(lower[found.end() - 1 :], done)
    ), found.start()


def _whole_number(digits: str) -> int:
    return int(digits.replace(",", ""))
