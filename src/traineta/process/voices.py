"""The lines of a command's text, each of them once, though several voices may say it.

The hooks tell of a line as it is written. It may then be heard again, late and cut where a buffer
ended: in the command's output, or from a launcher that prints what its children do.
"""

import codecs
import math
import re
from collections.abc import Iterator

import psutil

from traineta.process.feed import Chunk, Voice
from traineta.sources.console.lines import LONGEST_SETTINGS
from traineta.sources.console.part_signs import part_sign
from traineta.sources.console.redraws import without_redraws
from traineta.sources.loop import Printed

MOST_REMEMBERED = 50_000  # lines
MOST_VOICES = 1000  # with an unfinished line
LONGEST_PREFIX = 100  # that a launcher or `ts` puts before a line
_LINE_END = re.compile(r"[\r\n\b]+")
_PREFIX_END = re.compile(r"[\]):|] ?|\d\s")
# The ranks of voices. Text passes only from an earlier one to a later.
_INNER, _DIRECT, _OUTPUT = range(3)


class Voices:
    """Cuts each voice's bytes into lines, and tells an echo from news."""

    def __init__(self) -> None:
        self._unfinished: dict[Voice, tuple[codecs.IncrementalDecoder, str]] = {}
        self._ranks_by_line: dict[str, int] = {}
        self._trainer: Voice | None = None
        self._trainer_left_at = math.inf

    def lines_in(self, chunk: Chunk) -> Iterator[Printed]:
        """A bar ends its line only when it is redrawn, so it is given before that too."""
        decoder, start = self._unfinished.pop(chunk.voice, (_new_decoder(), ""))
        *lines, rest = _LINE_END.split(start + decoder.decode(chunk.content))
        self._unfinished[chunk.voice] = decoder, rest[:LONGEST_SETTINGS]
        if len(self._unfinished) > MOST_VOICES:
            del self._unfinished[next(iter(self._unfinished))]
        if chunk.voice.pid is not None:
            self._remember([*lines, rest], _rank(chunk.voice))
        for line, _ in without_redraws((line, True) for line in lines if line):
            yield Printed(line)
        if "%|" in rest or "━" in rest:
            yield Printed(rest, is_whole=False)

    def last_lines(self) -> Iterator[tuple[Voice, Printed]]:
        """Those that were left with no end."""
        for voice, (_, rest) in self._unfinished.items():
            if rest:
                yield voice, Printed(rest)

    def note_training(self, voice: Voice, now: float) -> None:
        """That voice has just told of a training's progress."""
        if voice.pid is not None and voice != self._trainer:
            self._trainer = voice
            self._trainer_left_at = math.inf
            self.look(now)

    def look(self, now: float) -> None:
        """Finds out whether the process that trains has exited."""
        pid = self._trainer.pid if self._trainer else None
        if pid and self._trainer_left_at == math.inf and not _is_alive(pid):
            self._trainer_left_at = now

    def is_news(self, at: float, voice: Voice, line: str) -> bool:
        """While a hooked process trains, only it is heard, and those that print beside it."""
        trainer = self._trainer
        if trainer and voice.pid != trainer.pid and {_rank(voice), _rank(trainer)} != {_DIRECT}:
            if self._trainer_left_at == math.inf:
                return False
            # What it flushed as it exited may lie among a shell's word of the next fold.
            if voice.pid is None and at <= self._trainer_left_at and not part_sign(line):
                return False
        return not self._is_echo(line, _rank(voice))

    def _remember(self, lines: list[str], rank: int) -> None:
        if len(self._ranks_by_line) > 2 * MOST_REMEMBERED:
            self._ranks_by_line = dict(list(self._ranks_by_line.items())[-MOST_REMEMBERED:])
        for line in filter(None, lines):
            key = line[:LONGEST_SETTINGS]
            self._ranks_by_line[key] = min(rank, self._ranks_by_line.pop(key, rank))

    def _is_echo(self, line: str, rank: int) -> bool:
        if rank == _INNER or not self._ranks_by_line:
            return False
        starts = [0, *(prefix.end() for prefix in _PREFIX_END.finditer(line, 0, LONGEST_PREFIX))]
        endings = (line[start : start + LONGEST_SETTINGS] for start in starts)
        return any(self._ranks_by_line.get(ending, rank) < rank for ending in endings)


def _rank(voice: Voice) -> int:
    if voice.pid is None:
        return _OUTPUT
    return _INNER if voice.is_inner else _DIRECT


def _new_decoder() -> codecs.IncrementalDecoder:
    return codecs.getincrementaldecoder("utf-8")("replace")


def _is_alive(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False
