"""Reads lines in their context: after a prefix, under a table's header, or under a heading."""

import re
from collections import deque
from collections.abc import Iterator
from dataclasses import replace

from traineta.loops import names
from traineta.loops.console.figures import NUMBER
from traineta.loops.console.languages import in_english
from traineta.loops.console.lines import LONGEST_SETTINGS, NOTHING, Line, parse_line
from traineta.loops.console.prefix import Stamp, split_prefix
from traineta.views.wording import OUR_PREFIX, without_escapes

MOST_COLUMNS, LONGEST_HEADING, RECENT_LINES = 40, 40, 20

_BAR_THEN_TEXT = re.compile(r"(?:it/s|s/it)[^\[\]]{0,500}\](?= {0,200}\S)")
_MAY_TELL = re.compile(r"[^\d\s.,=_-]")
_DIGIT = re.compile(r"\d")
_OPENS_A_LIST = re.compile(r"(?i):\s{0,9}$|results|metrics")
_HEADER = re.compile(r"\W{0,20}(?:epoch|step|iter(?:ation)?|e {1,9}#)[\s|]")
_STEP_HEADING = re.compile(
    r"(?i)\W{0,60}(?:\w{1,20} at )?(?:step #?|iter(?:ation)?[\s:#]{1,20})(\d{1,12})"
    r"(?: ?/ ?(\d{1,12}))?\W{0,60}(?:time\b.{0,40})?$"
)
_CELL = re.compile(rf"{NUMBER}(?:%|s|/\d{{1,9}})?|\d{{1,4}}(?::\d\d){{1,2}}|\*")
_FIRST_WORD = re.compile(r"(?i)train(ing)?|val(id(ation)?)?|test|dev|learning|best|LOSS(?=$)")
# YOLO's row for all classes, COCO's first line, and the boxed tables of stable-baselines3.
_YOLO = re.compile(
    rf"\s{{0,40}}all(?:\s{{1,20}}\d{{1,9}}){{2}}((?:\s{{1,20}}{NUMBER}){{4,8}})\s{{0,99}}$"
)
_COCO = re.compile(
    rf" ?Average Precision  ?\(AP\) @\[ IoU=0.50:0.95 "
    rf"\| area= {{1,3}}all [^\]]{{1,30}}\] = ({NUMBER})"
)
_OF_WANDB = re.compile(r"wandb: (?!\t)")  # after a tab comes a setting of a sweep
_BOXED = re.compile(rf"\| {{4}}(total_timesteps|time_elapsed) {{1,30}}\| ({NUMBER})")


class ContextReader:
    """Turns the texts of one output into what they say, and keeps the latest time stamp."""

    def __init__(self) -> None:
        self.stamp: Stamp | None = None
        self._header: str | None = None
        self._recent: deque[str] = deque(maxlen=RECENT_LINES)
        self._split = ""  # of a heading, for the next line with figures
        self._step: re.Match[str] | None = None  # a heading, for the line after it
        self._is_list = False  # that heading is also for the lines after it, with a figure to each

    def read(self, raw: str, is_whole: bool = True) -> Iterator[Line]:
        """What a line says; twice, where text was printed straight after a progress bar."""
        text = raw.rstrip("\b").rpartition("\b")[2][:LONGEST_SETTINGS]
        text = text.partition(OUR_PREFIX)[0]  # a forecast of ours names an epoch too
        if not (self._header or _MAY_TELL.search(text)):
            return
        text = without_escapes(text) if "\x1b" in text else text
        if _OF_WANDB.match(text):
            return  # its summary repeats the last values, and its star marks no best one
        if is_whole:
            self._recent.append(text[-80:])
        elif "%|" not in text:
            is_whole = _shape(text[-80:]) in map(_shape, self._recent)  # so no digit is missing
        bar = _BAR_THEN_TEXT.search(text) if "it" in text else None
        for part in (text[: bar.end()], text[bar.end() :]) if bar else (text,):
            stamp, message = split_prefix(part)
            self.stamp = stamp or self.stamp
            if (line := self._parse(in_english(message, message.lower()), is_whole)) is not NOTHING:
                yield line

    def _parse(self, text: str, is_whole: bool) -> Line:
        if is_whole and (line := self._of_a_code_base(text) or self._of_a_table(text)):
            return line
        line = parse_line(text, is_whole, self._split)
        heading, self._step = self._step, _STEP_HEADING.match(text) if is_whole else None
        if self._split and (line.epoch or line.step is not None or line.bar):
            line, self._split = parse_line(text, is_whole), ""  # training has gone on
        if line.figures or (line.count and not line.is_validation):
            is_item = self._is_list and len(line.figures) == 1 and not line.count
            self._split = self._split if is_item else ""
        elif (line.epoch or not _DIGIT.search(text)) and len(text.strip(" -=*#")) < LONGEST_HEADING:
            self._take_heading(text, line)
        if heading and line.has_metric and line.figures and not (line.epoch or line.count):
            cap = int(heading[2]) if heading[2] else None
            return replace(line, step=line.step or int(heading[1]), max_steps=line.max_steps or cap)
        return line

    def _take_heading(self, text: str, line: Line) -> None:
        """Such as "Validating...", which is for one line, or "Validation results:", for a list."""
        words, is_list = re.findall(r"[^\W\d_]+", text), bool(_OPENS_A_LIST.search(text))
        if line is not NOTHING and not is_list:
            return
        if split := next(filter(names.held_out_rank, words[: 4 if is_list else 2]), None):
            self._split, self._is_list = split, is_list
        elif words and self._is_list:
            self._split = ""

    def _of_a_code_base(self, text: str) -> Line | None:
        if found := _YOLO.match(text):
            return _followed("val mAP50-95", found[1].split()[-1], text)
        if found := _COCO.match(text):
            return Line(figures={"test AP": float(found[1])}, has_metric=True, text=text)
        if found := _BOXED.match(text):
            number = float(found[2])
            if found[1] == "time_elapsed":
                return Line(elapsed_s=number)
            return Line(step=int(number), has_metric=True) if found[2].isdecimal() else None
        return None

    def _of_a_table(self, text: str) -> Line | None:
        """A row is read as the line that would name each of its cells."""
        if _HEADER.match(lower := text[:300].lower()) and not re.search(r"[\s|:=]\d", lower):
            if re.search("loss|acc|score|err", lower):
                self._header = text[:1000]
            return None
        if self._header is None or not _DIGIT.search(text, 0, 40):
            return None
        cells = text[:1000].replace("|", " ").replace("No log", "nan").split()
        if not (2 < len(cells) <= MOST_COLUMNS and all(map(_CELL.fullmatch, cells))):
            return None
        mark = " *" if cells[-1] == "*" and cells.pop() else ""
        if not (columns := _columns(self._header, len(cells))):
            return None
        row = dict(zip(columns, cells, strict=True))
        if "#" in row and "SCORE" in row:  # spaCy's steps, and what its stopper follows
            return replace(_followed("val score", row["SCORE"], text), step=int(float(row["#"])))
        named = parse_line(" | ".join(f"{name}: {cell}" for name, cell in row.items()) + mark)
        return replace(named, text=text, is_row=True)


def _columns(header: str, count: int) -> list[str] | None:
    """The names in a header, if it can be read as having that many."""
    by_gaps = [it for it in re.split(r"\s{2,}|\t|\s?\|\s?", header.strip()) if it]
    words, joined = header.replace("|", " ").split(), [""]
    for word in words:
        is_second = _FIRST_WORD.fullmatch(joined[-1]) and (
            joined[-1].isupper() or joined[-1].lower() != "loss"
        )
        joined += [f"{joined.pop()} {word}"] if is_second else [word]
    return next((it for it in (by_gaps, joined[1:], words) if len(it) == count), None)


def _shape(text: str) -> str:
    return _DIGIT.sub("0", text.rstrip())


def _followed(name: str, value: str, text: str) -> Line:
    return Line(figures={name: float(value)}, followed=name, has_metric=True, text=text)
