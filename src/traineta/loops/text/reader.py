"""Turns the lines of one output into facts, each in the context of those before it."""

import re
from collections import deque

from traineta.loops import names
from traineta.loops.facts import NO_REMARKS, Facts
from traineta.loops.text.bars import drawing_in, labelled
from traineta.loops.text.idioms import idioms_in
from traineta.loops.text.languages import in_english
from traineta.loops.text.numbers import quotes_in
from traineta.loops.text.part_signs import part_sign
from traineta.loops.text.prefix import StampClock, split_prefix
from traineta.loops.text.remarks import remarks_in, tells_of_set_up
from traineta.loops.text.rounds import round_in
from traineta.loops.text.secrets import without_urls_and_settings
from traineta.loops.text.tables import PrintedTable
from traineta.loops.text.templates import facts_in
from traineta.views.wording import OUR_PREFIX, without_escapes

LONGEST_LINE = 20_000  # letters that are read; a line of settings may have so many
LONGEST_OF_NUMBERS = 6000
LONGEST_HEADING = 40
RECENT_LINES = 20

# Digits, padding, and what fills a bar: in UTF-8, the blocks and lines begin with 0xE2.
_VARYING = b"0123456789 .=>#+-\xe2" + bytes(range(0x80, 0xC0))
_BAR_THEN_TEXT = re.compile(r"(?:it/s|s/it)[^\[\]]{0,500}\](?= {0,200}\S)")
_WHOLE_END = re.compile(r"(\]|\.\d{4}(e-\d\d)?)\s{0,200}$")  # as tqdm's and Keras's bars end
_OF_WANDB = re.compile(r"wandb: (?!\t)")  # after a tab comes a setting of a sweep
_CITES = re.compile("best|max|creased|improv|sav")
_EXACT_EPOCH = re.compile(r"(?<!\{)'epoch': '?[\d.e-]{1,30}'?\}|'grad_norm'")  # Transformers
_OPENS_A_LIST = re.compile(r"(?i):\s{0,9}$|results|metrics")
_DIGIT = re.compile(r"\d")
_WORD = re.compile(r"[^\W\d_]+")


def shape_of(text: str) -> bytes:
    """What the lines that one statement prints have in common."""
    return text[:LONGEST_OF_NUMBERS].encode(errors="replace").translate(None, _VARYING)


class TextReader:
    """Reads one output. It keeps the latest heading, table header and time stamp."""

    def __init__(self) -> None:
        self.stamps = StampClock()
        self._table = PrintedTable()
        self._recent: deque[str] = deque(maxlen=RECENT_LINES)
        self._split = ""  # of a heading, for the next line with values
        self._is_list = False  # that heading also holds for later lines, with a value to each
        self._last_said: object = None  # the shape and counts of the last line with values
        self._is_repeat = False  # a round on the next line is the best, and an earlier one

    def read(self, raw: str, is_whole: bool = True) -> list[Facts]:
        """What a line says; twice, where text was printed straight after a progress bar.

        Without `is_whole`, the line may be cut short, and so may its last number.
        """
        text = raw.rstrip("\b").rpartition("\b")[2][:LONGEST_LINE]
        text = text.partition(OUR_PREFIX)[0]  # a forecast of ours names an epoch too
        if "\x1b" in text:
            text = without_escapes(text)
        if _OF_WANDB.match(text):
            return []  # its summary repeats the last values, and its star marks no best one
        if is_whole:
            self._recent.append(text[-80:])
        else:
            is_whole = self._looks_whole(text)
        bar = _BAR_THEN_TEXT.search(text) if "it" in text else None
        pieces = (text[: bar.end()], text[bar.end() :]) if bar else (text,)
        return [self._read_piece(piece, is_whole) for piece in pieces]

    def _looks_whole(self, text: str) -> bool:
        """Whether it ends as a bar does, or as a recent line did, so that no digit is missing."""
        if _WHOLE_END.search(text):
            return True
        endings = (_DIGIT.sub("0", line.rstrip()) for line in self._recent)
        return "%|" not in text and _DIGIT.sub("0", text[-80:].rstrip()) in endings

    def _read_piece(self, text: str, is_whole: bool) -> Facts:
        stamp, message = split_prefix(text)
        part = part_sign(message, is_whole)
        if part and part.is_alone:
            facts = Facts()
        else:
            facts = self._read_message(in_english(message), is_whole)
        facts.part = part
        facts.is_set_up = not facts.counts and tells_of_set_up(message[:LONGEST_OF_NUMBERS])
        facts.shape = shape_of(message[:LONGEST_HEADING])
        if stamp:
            facts.stamp_s = self.stamps.seconds_at(stamp)
        return facts

    def _read_message(self, message: str, is_whole: bool) -> Facts:
        row = self._table.in_words(message) if is_whole else None
        message = row or message
        lower = message.lower()
        facts = self._read_numbers(message[:LONGEST_OF_NUMBERS], lower)
        facts.is_row = row is not None
        if self._is_repeat and facts.followed:
            facts = Facts()
        # In the boxes of stable-baselines3, "total_timesteps" are those so far.
        if not (facts.is_running or message.startswith("|    ")):
            names_epoch = any(count.noun == "epoch" for count in facts.counts)
            facts.remarks = remarks_in(lower, names_epoch)
        stated = facts.remarks.settings.values()
        if stated and not any(map(names.implied_mode, facts.values)):
            # Such as "Total Micro Batches 4708" is no position.
            facts.counts = [one for one in facts.counts if one.total or one.done not in stated]
        self._is_repeat = facts.remarks.repeats_best
        if _is_a_list_of_settings(facts, lower):
            return Facts(remarks=facts.remarks)
        if not is_whole:
            # It is read whole when it is drawn again. Until then, only a bar's count is sure.
            is_a_bar = any(count.noun == "bar" for count in facts.counts)
            return Facts(counts=facts.counts, is_running=True) if is_a_bar else _if_failed(facts)
        self._note_heading(message, facts)
        return facts

    def _read_numbers(self, text: str, lower: str) -> Facts:
        if not (_DIGIT.search(text) or "nan" in lower):
            return Facts()
        text = without_urls_and_settings(text)
        if of_a_round := round_in(text):
            return of_a_round
        is_followed = False
        for idiom, pattern in idioms_in(text):
            text = pattern.sub(idiom.plain, text)
            is_followed |= idiom.is_followed
        facts = _of_a_bar(text) or self._of_plain_text(text, lower)
        if is_followed:
            facts.followed = next(filter(names.held_out_rank, facts.values), None)
        return facts

    def _of_plain_text(self, text: str, lower: str) -> Facts:
        facts = facts_in(text, self._split)
        if facts and facts.counts and facts.values:
            # Such a line says for itself what it is of, unless it is the training's line again.
            said = shape_of(text), [count.done for count in facts.counts]
            facts = facts_in(text) if self._split and said != self._last_said else facts
            self._last_said = said
        if facts is None:
            return Facts(quotes=quotes_in(text) if _CITES.search(lower) else [])
        if "'epoch'" in text and _EXACT_EPOCH.search(text):
            for count in facts.counts:
                count.is_exact = count.noun == "epoch"
        return facts

    def _note_heading(self, text: str, facts: Facts) -> None:
        """Notes "Validating...", which holds for one line, or "Validation results:", for a list."""
        is_list = bool(_OPENS_A_LIST.search(text, 0, LONGEST_HEADING * 3))
        has_trained = any(count.work != "validation" for count in facts.counts)
        if facts.values:
            is_item = self._is_list and len(facts.values) == 1 and not facts.counts
            self._split = self._split if is_item else ""
            return
        if has_trained:
            self._split = ""
        if facts.is_running or len(text.strip(" -=*#")) >= LONGEST_HEADING:
            return
        if (facts.counts or _DIGIT.search(text)) and not (is_list and facts.counts):
            return
        words = _WORD.findall(text)
        if split := next(filter(names.held_out_rank, words[: 4 if is_list else 2]), None):
            self._split = split
            self._is_list = is_list
        elif words and self._is_list:
            self._split = ""


def _of_a_bar(text: str) -> Facts | None:
    """The facts of a bar, of its label and of its postfix."""
    drawing = drawing_in(text)
    if drawing is None:
        return None
    facts = facts_in(f"{drawing.label} | {drawing.postfix}", is_on_a_bar=True)
    assert facts
    facts.counts.append(labelled(drawing.count, drawing.label, facts.counts))
    facts.times = []
    facts.is_running = not drawing.is_final
    return facts


def _if_failed(facts: Facts) -> Facts:
    return Facts(remarks=facts.remarks) if facts.remarks.outcome == "failed" else Facts()


def _is_a_list_of_settings(facts: Facts, lower: str) -> bool:
    if lower.startswith("namespace("):
        return True
    settings = facts.remarks.settings
    if facts.remarks is NO_REMARKS or "epochs" not in settings:
        return False
    return len(settings) > 1 and (not facts.values or "batch_size" in lower)
