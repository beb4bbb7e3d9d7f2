"""What Keras, XGBoost and LightGBM print, among any other output, as in a slurm-123.out."""

import re
from collections.abc import Iterator
from pathlib import Path

from traineta.readers.reader import DURATION, EPOCH, LineReader, LogMetadata, Record
from traineta.views.wording import without_escapes

_NUMBER = r"(-?(?:\d+\.?\d*(?:e[-+]?\d+)?|nan|inf))"
_KERAS_EPOCH = re.compile(r"Epoch (\d{1,9})/(\d{1,9})\s*$")
_KERAS_FIGURE = re.compile(rf" - ([\w./@-]{{1,200}}): {_NUMBER}")
_KERAS_TIME = re.compile(
    r"(\d{1,9})/\d{1,9} [^:]{0,99}?\b(\d{1,9})s\b(?:[ -]+(\d{1,9})(ms|us)/step)?"
)
_ROUND = re.compile(r"(?:^|\s)\[(\d{1,9})\]\s+(?=\S{1,200}(?:'s \S{1,200}: |-\S{1,200}:))(.*)")
_ROUND_FIGURE = re.compile(rf"(\S{{1,200}}'s [^:\t]{{1,200}}|[^\s:]{{1,200}}): ?{_NUMBER}")
_PATIENCE = re.compile(r"(?:don't improve for|hasn't improved in) (\d{1,9}) rounds")
_FINISHED = re.compile(r"Epoch \d+: early stopping|[Bb]est iteration( is)?:")
_FAILED = re.compile(r"^Traceback \(most recent|\*\*\* JOB \d+ .*CANCELLED|oom[-_]kill|\d +Killed ")


def is_console(start: str) -> bool:
    lines = without_escapes(start).splitlines()
    return any(_KERAS_EPOCH.search(it) or _ROUND.search(it) or _PATIENCE.search(it) for it in lines)


class Console(LineReader):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self.metadata = LogMetadata(longest_delay_s=60)  # output to a file is buffered
        self._epoch: int | None = None
        self._round = -1
        self._next_patience: int | None = None
        self._repeats_best = False  # the line after "best iteration" is no new round

    def records(self, to_the_end: bool) -> Iterator[Record]:
        for text, has_end in self._lines.read(to_the_end):
            line = without_escapes(text.rstrip("\b").rpartition("\b")[2][-20_000:])
            if found := _ROUND.search(line):
                if has_end and not self._repeats_best:
                    yield self._boosted(int(found[1]), found[2])
                self._repeats_best = False
            elif found := _KERAS_EPOCH.search(line):
                self._epoch, self.metadata.cap, self.metadata.outcome = (
                    int(found[1]),
                    int(found[2]),
                    None,
                )
                self.metadata.first_epoch = 1
            elif " - val_" in line and self._epoch is not None:
                if has_end or re.search(r"\.\d{4}(e-\d\d)?$", line):
                    yield {EPOCH: self._epoch, **_keras_figures(line)}
            elif found := _PATIENCE.search(line):
                self._next_patience = int(found[1])
            elif _FINISHED.search(line):
                self.metadata.outcome, self._repeats_best = "finished", "iteration" in line
            elif _FAILED.search(line):
                self.metadata.outcome = self.metadata.outcome or "failed"

    def _boosted(self, number: int, text: str) -> Record:
        """XGBoost's stopper follows the last figure; LightGBM's, the first that is held out."""
        figures, metadata = dict(_ROUND_FIGURE.findall(text)), self.metadata
        if number <= self._round or self._next_patience:
            metadata.patience, self._next_patience = self._next_patience or metadata.patience, None
        held_out = [name for name in figures if not re.match(r"(cv_agg's )?d?train", name)]
        is_lightgbm = "'s " in text
        metadata.metric = held_out[0 if is_lightgbm else -1] if held_out else None
        metadata.unit, metadata.first_epoch, metadata.outcome = "round", int(is_lightgbm), None
        self._round = number
        return {EPOCH: number, **figures}


def _keras_figures(line: str) -> Record:
    """Whole seconds say little of a short epoch, but the time of a step does."""
    figures: dict[str, object] = dict(_KERAS_FIGURE.findall(line))
    if time := _KERAS_TIME.search(line):
        steps, seconds, each, unit = time.groups()
        by_steps = (
            each and int(seconds) < 10 and int(steps) * int(each) / (1e3 if unit == "ms" else 1e6)
        )
        figures[DURATION] = by_steps or int(seconds)
    return figures
