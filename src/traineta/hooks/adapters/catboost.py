"""The adapter for CatBoost, which reads the log that it writes as it trains.

A callback would make the training several times slower, and be noted in the model's file.
"""

from __future__ import annotations

import contextlib
import json
import re
from _thread import allocate_lock
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ...portable.cadence import SHORTEST_INTERVAL_S
from ...portable.patience import Patience
from ..clock import now
from ..thread import THREAD
from .boosting import BoostingAdapter

LOG = "catboost_training.json"
# An entry of the log is its header, or a round such as {"learn":[0.6],"iteration":0}.
ENTRY = re.compile(rb'\{.*"(?:iteration|iteration_count)".*\}')
DEFAULT_WAIT = 20


class CatBoostAdapter(BoostingAdapter):
    """Follows one training from the hooks' thread, since CatBoost holds its own until the end."""

    _params: dict[str, Any]
    _path: Path
    _stale: int | None  # when the log of an earlier training was written
    _offset = 0
    _set: str | None = None  # the last held-out one, which the stopper follows
    _rule: Patience | None = None
    _round = -1  # of the latest entry, counted from 0
    _score: float | None = None  # of the latest entry
    _best: tuple[float, int] | None = None  # the least loss of an entry, and its round
    _skips_rounds = False

    @contextlib.contextmanager
    def reading(self, params: dict[str, Any]) -> Iterator[None]:
        """Reads the log of a training with these parameters, meanwhile."""
        self._params = params
        self._path = Path(params.get("train_dir") or "catboost_info", LOG).absolute()
        self._stale = self._written_at()
        self._begin_rounds(None, None)
        self._looking = allocate_lock()
        self._next_look_at = now() + SHORTEST_INTERVAL_S
        THREAD.request(self._follow)
        try:
            yield
        finally:
            self._looking.acquire()  # for good
            self._pass_on()

    def _follow(self) -> None:
        if not self._looking.acquire(False):
            return
        try:
            THREAD.request(self._follow)
            if now() >= self._next_look_at:
                self._next_look_at = now() + SHORTEST_INTERVAL_S
                self._pass_on()
        finally:
            self._looking.release()

    def _written_at(self) -> int | None:
        try:
            return self._path.stat().st_mtime_ns
        except OSError:
            return None

    def _new_rounds(self) -> tuple[list[float | None], int | None]:
        if self._written_at() in (None, self._stale):
            return [], None
        with self._path.open("rb") as file:
            file.seek(self._offset)
            text = file.read()
        values: list[float | None] = []
        # The log's closing brackets are rewritten each round, so the offset stays before them.
        matches = list(ENTRY.finditer(text))
        for match in matches:
            entry = json.loads(match[0])
            if "iteration_count" in entry:
                self._read_header(entry)
            else:
                scores = entry.get(self._set)
                score = float(scores[0]) if scores else None
                values += self._values_until(entry["iteration"], score)
        if matches:
            self._offset += matches[-1].end()
        return values, self._most_wait()

    def _most_wait(self) -> int | None:
        """The patience that is used at most, if the stopper sees rounds that the log does not."""
        if not (self._skips_rounds and self._rule and self._best):
            return None
        _, best_round = self._best
        return min(self._round - best_round, self._rule.patience - 1)

    def _values_until(self, last_round: int, score: float | None) -> list[float | None]:
        """A value for each round up to an entry, of which `metric_period` logs only every nth.

        Those in between lie on a straight line, so that none is better than the best logged one.
        """
        count = last_round - self._round
        before = self._score
        self._round = last_round
        self._score = score
        self._skips_rounds |= count > 1
        if score is not None and self._rule:
            entry = (score if self._rule.mode == "min" else -score, last_round)
            self._best = min(self._best or entry, entry)
        if score is None or before is None:
            return [score] * count
        slope = (score - before) / max(count, 1)
        return [*(before + slope * place for place in range(1, count)), score]

    def _read_header(self, header: dict[str, Any]) -> None:
        held_out_sets = header["test_sets"]
        self._set = held_out_sets[-1] if held_out_sets else None
        rule = None
        if _stops_by_patience(self._params) and self._set and header["test_metrics"]:
            is_max = header["test_metrics"][0]["best_value"] == "Max"
            wait = self._params.get("od_wait", DEFAULT_WAIT)
            rule = Patience(max(wait, 1), mode="max" if is_max else "min")
        metric = header["test_metrics"][0]["name"] if self._set and header["test_metrics"] else None
        self._rule = rule
        has_p_value = self._set and self._params.get("od_pval") and rule is None
        self._replan(
            max_epochs=header["iteration_count"],
            stop=rule,
            metric=metric,
            unforeseen_stop="od_pval" if has_p_value else None,
        )


def _stops_by_patience(params: dict[str, Any]) -> bool:
    """Whether the overfitting detector counts rounds, and does not go by a p-value."""
    if params.get("od_type") == "Iter":
        return True
    return "od_wait" in params and not params.get("od_pval")
