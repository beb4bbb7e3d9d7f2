"""The lines of a command's text, each of them once, though several voices may say it.

The hooks tell of a line as it is written. It may then be heard again, late and cut where a buffer
ended: in the command's output, or from a launcher that prints what its children do.
"""

import codecs
import math
import re
from collections.abc import Iterator

import psutil

from traineta.loops.script import Printed
from traineta.loops.text.part_signs import part_sign
from traineta.loops.text.reader import LONGEST_LINE
from traineta.monitor.command.feed import Chunk, Voice

MOST_REMEMBERED = 50_000  # lines
MOST_VOICES = 1000  # with an unfinished line
LONGEST_PREFIX = 100  # that a launcher or `ts` puts before a line
LINGERING_S = 0.3  # for which a pipeline may still pass on what a process flushed as it exited
_LINE_END = re.compile(r"[\r\n\b]+")
_PREFIX_END = re.compile(r"[\]):|] ?|\d\s")
# The ranks of voices. Text passes only from an earlier one to a later.
_INNER, _DIRECT, _OUTPUT = range(3)


class Voices:
    """Cuts each voice's bytes into lines, and tells an echo from news."""

    def __init__(self) -> None:
        self._unfinished: dict[Voice, tuple[codecs.IncrementalDecoder, str]] = {}
        self._first_voices: dict[str, Voice] = {}  # by the lines that the hooks have told
        self._trainer: Voice | None = None
        self._is_trainer_alive = False
        self._speakers: set[int] = set()  # the living processes that tell of the training
        self._echoes_until = -math.inf

    def lines_in(self, chunk: Chunk) -> Iterator[Printed]:
        """The lines that a chunk ends, and a bar's line, which ends only when it is redrawn."""
        decoder, start = self._unfinished.pop(chunk.voice, (_new_decoder(), ""))
        *lines, rest = _LINE_END.split(start + decoder.decode(chunk.content))
        self._unfinished[chunk.voice] = decoder, rest[:LONGEST_LINE]
        if len(self._unfinished) > MOST_VOICES:
            del self._unfinished[next(iter(self._unfinished))]
        if chunk.voice.pid is not None:
            self._remember([*lines, rest], chunk.voice)
        yield from map(Printed, filter(None, lines))
        if "%|" in rest or "━" in rest:
            yield Printed(rest, is_whole=False)

    def last_lines(self) -> Iterator[tuple[Voice, Printed]]:
        """The lines that were left with no end."""
        for voice, (_, rest) in self._unfinished.items():
            if rest:
                yield voice, Printed(rest)

    def note_training(self, voice: Voice, now: float) -> None:
        """That voice has just told of a training's progress."""
        if voice.pid is not None and voice != self._trainer:
            self._trainer = voice
            self._speakers.add(voice.pid)
            self.look(now)

    def look(self, now: float) -> None:
        """Finds out which of the processes that tell of the training have exited."""
        if self._speakers:
            self._echoes_until = now + LINGERING_S
        self._speakers = set(filter(_is_alive, self._speakers))
        self._is_trainer_alive = bool(self._trainer and self._trainer.pid in self._speakers)

    def is_news(self, at: float, voice: Voice, line: str) -> bool:
        """While a hooked process trains, only it is heard, and those that print beside it."""
        trainer = self._trainer
        if self._is_echo(line, voice):
            if trainer and voice.pid:
                self._speakers.add(voice.pid)
            return False
        if trainer is None or voice.pid == trainer.pid or _rank(voice) == _rank(trainer) == _DIRECT:
            return True
        if self._is_trainer_alive:
            return False
        # Pieces of its last lines may lie around a shell's word of the next fold.
        return voice.pid is not None or at > self._echoes_until or bool(part_sign(line))

    def _remember(self, lines: list[str], voice: Voice) -> None:
        if len(self._first_voices) > 2 * MOST_REMEMBERED:
            self._first_voices = dict(list(self._first_voices.items())[-MOST_REMEMBERED:])
        for line in filter(None, lines):
            key = line[:LONGEST_LINE]
            earlier = self._first_voices.pop(key, voice)
            self._first_voices[key] = earlier if _may_repeat(voice, earlier) else voice

    def _is_echo(self, line: str, voice: Voice) -> bool:
        if not self._first_voices:
            return False
        starts = [0, *(prefix.end() for prefix in _PREFIX_END.finditer(line, 0, LONGEST_PREFIX))]
        for start in starts:
            first = self._first_voices.get(line[start : start + LONGEST_LINE])
            if first and _may_repeat(voice, first):
                return True
        return False


def _may_repeat(voice: Voice, first: Voice) -> bool:
    """Whether what `first` writes may come out of `voice` again."""
    return _rank(first) < _rank(voice) or (first.is_inner and first.parent == voice.pid)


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
