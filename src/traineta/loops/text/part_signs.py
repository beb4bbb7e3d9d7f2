"""What one line of output says of a job's parts, such as "Fold 2/5" or "Trial 7 finished"."""

import re

from traineta.forecast.state.events import PartState
from traineta.loops.facts import PartSign
from traineta.loops.text.bars import drawing_in
from traineta.loops.text.numbers import NUMBER, seconds_in

LONGEST_READ = 2000

_UNITS = (
    "fold|trial|seed|stage|phase|run|experiment|config(?:uration)?|combination|candidate"
    "|repeat|repetition|model|split"
)
_MAY_TELL = re.compile(rf"{_UNITS}|\[cv|\[parallel|study|search|折")
_NUMBERED = re.compile(
    rf"(?<![\w/.-])(?<!best )(?<!best is )(?:k-?|cv[ _])?({_UNITS})(?:[ _](?:no|n°|nº|id|idx)\.?)?"
    r"[\s:=#_\[(-]{0,4}(\d{1,6})(?![\w%]|[./]\D?\d*\.|\.\d)\]?(?: ?(?:/|of|out of) ?(\d{1,6})\b)?"
)
_COUNTED_FIRST = re.compile(r"(?<![\w/.])\[?(\d{1,6}) ?/ ?(\d{1,6})\]? ?(fold|trial)\b")
_IN_CHINESE = re.compile(r"第 ?(\d{1,6})(?: ?/ ?(\d{1,6}))? ?折")
_LEAD = re.compile(r"(?:\W|\d|\b(?:now|train\w*|start\w*|begin\w*|running|for|on|the)\b)*")
_OF_A_RESULT = re.compile(
    r"result|score|oof|finish|complete|\bdone|final|\bend(ed|s)?\b|took|summary"
    r"|(?:acc\w*|auc|f1|loss|rmse|mae|mse|err\w*|r2)\W{1,6}(?:is |of )?\d*\.\d"
)
_UNDER_WAY = re.compile(r"epoch|step|iter|batch|%\||\bsav|new best")
_OF_SOMETHING_ELSE = re.compile(r"load|infer|predict|ensembl|shard|download|skip|import|build")
_BAR_OF_PARTS = re.compile(
    r"best trial|\b(fold|trial|seed|run|experiment|config|combination|candidate|repeat)s\b"
    r"|^\W*(?:k-?|cv )?(fold|trial|seed)\W*$|(search|cross.valid|\bcv\b)"
)
_OPTUNA = re.compile(
    rf"\btrial[ #](\d{{1,9}}) (finished|pruned|failed)(?: with values?: \[?({NUMBER}))?"
)
_KERAS_TUNER = re.compile(r"^trial (\d{1,9}) complete \[([\dhms ]{1,20})\]")
_SEARCH = re.compile(r"totalling (\d{1,9}) fits")
_SEARCH_FIT = re.compile(r"\[cv[^\]]{0,30}\]")
_FIT_END = re.compile(r"total(?: time)?= {0,9}([\d.]{1,12} ?(?:s|min))\s*$")
_WORKERS = re.compile(r"\[parallel.{0,80} with (\d{1,5}) concurrent workers")
_TASKS_DONE = re.compile(
    r"\[parallel.{0,30}done {1,9}(\d{1,9}) .{0,30}elapsed: {1,9}([\d.]{1,12}\w+)"
)
_TOTAL = re.compile(
    r"(?:search|sweep|tuning)\D{1,30}?(\d{1,6}) (?:\w{1,20} )?(combination|config|trial|candidate)"
    r"|(?<![\w.-])(\d{1,3})[- ](fold)\b"
)
_STATES: dict[str, PartState] = {"finished": "finished", "pruned": "pruned", "failed": "failed"}


def part_sign(message: str, is_whole: bool = True) -> PartSign | None:
    """None for most lines. Of one that may be cut short, only a bar is read."""
    if not (is_whole or "%|" in message) or not _MAY_TELL.search(message[:300].lower()):
        return None
    text = message[:LONGEST_READ].strip()
    lower = text.lower()
    return _of_a_library(lower) or _of_a_bar(lower) or _numbered(text, lower[:300])


def _of_a_bar(lower: str) -> PartSign | None:
    """A progress bar whose label speaks of parts."""
    drawing = drawing_in(lower) if "%|" in lower else None
    if drawing is None or not (unit := bar_unit(drawing.label)):
        return None
    count = drawing.count
    total = round(count.total or 0)
    done = round(count.done)
    return PartSign("count", unit, done, total, elapsed_s=count.elapsed_s, is_alone=True)


def bar_unit(label: str) -> str | None:
    """What a bar with that label counts, if that is parts."""
    found = None if "epoch" in (label := label.lower()) else _BAR_OF_PARTS.search(label)
    if found is None or (not found[0].startswith("best") and _OF_SOMETHING_ELSE.search(label)):
        return None
    return found[1] or found[2] or ("fold" if found[3] and found[3] != "search" else "trial")


def _of_a_library(lower: str) -> PartSign | None:
    """The lines of Optuna, KerasTuner, and scikit-learn's searches."""
    if found := _KERAS_TUNER.search(lower):
        seconds = seconds_in(found[2])
        return PartSign(
            "result", "trial", int(found[1]), seconds=seconds, counts_from=1, is_alone=True
        )
    if (found := _OPTUNA.search(lower)) and (found[3] or found[2] != "finished"):
        number, state, value = (
            int(found[1]),
            _STATES[found[2]],
            float(found[3]) if found[3] else None,
        )
        return PartSign("result", "trial", number, None, state, value, counts_from=0, is_alone=True)
    if "a new study created" in lower:
        return PartSign("start", "trial", is_alone=True)
    if found := _SEARCH.search(lower):
        return PartSign("start", "fit", total=int(found[1]) or None, is_alone=True)
    if found := _WORKERS.search(lower):
        return PartSign("workers", "fit", int(found[1]), is_alone=True)
    if found := _TASKS_DONE.search(lower):
        return PartSign(
            "count", "fit", int(found[1]), elapsed_s=seconds_in(found[2]), is_alone=True
        )
    if not _SEARCH_FIT.match(lower):
        return None
    if not (found := _FIT_END.search(lower)):
        return PartSign("other", "fit", is_alone=True)
    score = re.search(rf"score=(?:\(train=[^,]{{1,30}}, test=)?({NUMBER})", lower)
    value = float(score[1]) if score else None
    return PartSign("result", "fit", value=value, seconds=seconds_in(found[1]), is_alone=True)


def _numbered(text: str, lower: str) -> PartSign | None:
    """Only a fold or a trial is one wherever it is named. Other words need a total, or to lead."""
    if found := _NUMBERED.search(lower):
        unit, number, total = found.groups()
    elif found := _COUNTED_FIRST.search(lower):
        number, total, unit = found.groups()
    elif found := _IN_CHINESE.search(lower):
        unit, (number, total) = "fold", found.groups()
    if found is None or "-fold" in lower[found.end() - 1 : found.end() + 5]:
        return _stated_total(lower)
    before = lower[: found.start()]
    is_stage = unit in ("stage", "phase") and _LEAD.fullmatch(before[-60:])
    is_plausible = int(number) <= int(total) > 1 if total else unit in ("fold", "trial") or is_stage
    if not is_plausible or _OF_SOMETHING_ELSE.search(lower[: found.end() + 15]):
        return None
    is_result = _OF_A_RESULT.search(lower) and not _UNDER_WAY.search(
        lower.replace("best epoch", "")
    )
    is_setting = (
        not total and re.search(rf"{unit}['\"]? ?[:=]", text) and not re.match("[-=#*]{3}", text)
    )
    return PartSign(
        kind="result" if is_result else "heading",
        unit="config" if unit == "configuration" else unit,
        number=int(number),
        total=int(total) if total else None,
        is_sure=bool(total) or (unit in ("fold", "trial") and not is_setting),
    )


def _stated_total(lower: str) -> PartSign | None:
    if not (found := _TOTAL.search(lower)):
        return None
    return PartSign("total", found[2] or found[4], total=int(found[1] or found[3]))
