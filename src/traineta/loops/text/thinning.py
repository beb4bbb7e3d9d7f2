"""Passes over most of the lines that only say, once more, that a loop has moved on."""

from collections.abc import Iterator

from traineta.loops import names
from traineta.loops.facts import NO_REMARKS, Facts
from traineta.loops.text.reader import TextReader, shape_of

UNTHINNED_LINES = 2000  # each further so many lines let one more be passed over
WIDEST_STRIDE = 200
READ_IN_A_PASS = 4  # a stride is at most one in so many of the lines since a loop began again
MOST_SHAPES = 10_000

Moment = tuple[float | None, Facts]  # with the time at which it came, if that is known


class ThinnedText:
    """The facts of an output's lines. Of a stretch of routine lines, each shape's last is read.

    A stride is short beside the pass that it lies in, so no loop can begin again unseen.
    """

    def __init__(self) -> None:
        self._reader = TextReader()
        self.stamps = self._reader.stamps
        self._routine: dict[bytes, list[Facts]] = {}  # as the last line of each shape was read
        self._held: list[tuple[bytes, float | None, str]] = []
        self._lines = 0
        self._calm = 0  # lines since a loop began again
        self._stride = 0

    def read(self, at: float | None, text: str, is_whole: bool = True) -> Iterator[Moment]:
        """The facts that are due after this line."""
        shape = shape_of(text)
        if is_whole and shape in self._routine:
            self._held.append((shape, at, text))
            if len(self._held) > self._stride:
                yield from self.flush()
            return
        yield from self.flush()
        self._lines += 1
        said = self._reader.read(text, is_whole)
        if is_whole and all(map(_is_routine, said)):
            if len(self._routine) >= MOST_SHAPES:
                self._routine.clear()
            self._routine[shape] = said
        for facts in said:
            yield at, facts

    def flush(self) -> Iterator[Moment]:
        """The facts of the lines that were held back."""
        held, self._held = self._held, []
        self._lines += len(held)
        self._calm += len(held)
        yield from self._read_stretch(held)
        self._stride = min(
            self._lines // UNTHINNED_LINES, self._calm // READ_IN_A_PASS, WIDEST_STRIDE
        )

    def _read_stretch(self, lines: list[tuple[bytes, float | None, str]]) -> Iterator[Moment]:
        """Reads the last line of each shape. Where a loop has begun again, it halves the lines."""
        places = sorted({line[0]: place for place, line in enumerate(lines)}.values())
        lasts = [lines[place] for place in places]
        if len(lasts) < len(lines):
            peeks = [(shape, TextReader().read(text)) for shape, _, text in lasts]
            if any(self._is_news(shape, said) for shape, said in peeks):
                yield from self._read_stretch(lines[: len(lines) // 2])
                yield from self._read_stretch(lines[len(lines) // 2 :])
                return
        for shape, at, text in lasts:
            said = self._reader.read(text)
            if self._is_news(shape, said):
                self._calm = 0
            self._routine[shape] = said
            if not all(map(_is_routine, said)):
                del self._routine[shape]
            for facts in said:
                yield at, facts

    def _is_news(self, shape: bytes, said: list[Facts]) -> bool:
        """Whether a counter has gone back since the last line of that shape, or an epoch on."""
        before = [count for facts in self._routine.get(shape, ()) for count in facts.counts]
        after = [count for facts in said for count in facts.counts]
        if [count.key for count in before] != [count.key for count in after]:
            return True
        return any(
            new.done < old.done or (new.noun == "epoch" and new.done // 1 != old.done // 1)
            for old, new in zip(before, after, strict=True)
        )


def _is_routine(facts: Facts) -> bool:
    """Whether the next line like it would tell all that it does."""
    if facts.remarks is not NO_REMARKS or facts.quotes or facts.is_row:
        return False
    nouns = {count.noun for count in facts.counts}
    if not nouns & {"step", "bar", "count"} or (facts.part and facts.part.kind != "heading"):
        return False
    if not any(map(names.held_out_rank, facts.values)):
        return True
    is_validation = any(count.work == "validation" for count in facts.counts)
    return facts.is_running and (is_validation or "epoch" in nouns)
