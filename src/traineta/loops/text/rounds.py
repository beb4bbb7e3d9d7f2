"""The line of a round of boosting, as XGBoost, LightGBM and CatBoost print it."""

import re

from traineta.loops import names
from traineta.loops.facts import Count, Facts, Time
from traineta.loops.text.numbers import NUMBER, quotes_in, seconds_in

# Matches "[7]\tvalid-rmse:0.41" and "[7]\tvalid_1's l2: 0.41".
_ROUND = re.compile(r"(?:^|\s)\[(\d{1,9})\]\s{1,9}(?=\S{1,200}(?:'s \S{1,200}: |-\S{1,200}:))(.*)")
_VALUE = re.compile(rf"(?<!\S)(\S{{1,200}}'s [^:\t]{{1,200}}|[^\s:]{{1,200}}): ?({NUMBER})")
_OF_TRAINING = re.compile(r"(cv_agg's )?d?train")
# Matches "7:\tlearn: 0.51\ttest: 0.62\tbest: 0.61 (5)\ttotal: 1.2s\tremaining: 2m".
_CATBOOST = re.compile(r"(\d{1,9}):\t(?=learn: |test: )")
_CATBOOST_VALUE = re.compile(rf"(test\d?): ({NUMBER})")
_CATBOOST_FIELD = re.compile(r"(best|total|remaining): ([^\t(]{1,30})")


def round_in(text: str) -> Facts | None:
    """The facts of such a line, or None for any other."""
    if found := _CATBOOST.match(text):
        return _of_catboost(int(found[1]), text)
    if "[" not in text or not (found := _ROUND.search(text)):
        return None
    pairs = _VALUE.findall(found[2])
    values = {name: float(value) for name, value in pairs if names.shown_name(name) == name}
    held_out = [name for name in values if not _OF_TRAINING.match(name)]
    # XGBoost counts from 0, and stops on its last value. LightGBM stops on the first held out.
    if "'s " in found[2]:
        return _facts(int(found[1]), values, held_out[:1])
    return _facts(int(found[1]) + 1, values, held_out[-1:])


def _of_catboost(number: int, text: str) -> Facts:
    """Its stopper follows the last set. It names no metric, but cites its best value."""
    values = {name: float(value) for name, value in _CATBOOST_VALUE.findall(text)}
    facts = _facts(number + 1, values, [*values][-1:])
    fields = dict(_CATBOOST_FIELD.findall(text))
    facts.quotes = quotes_in(fields.get("best", ""))
    if "total" in fields and ":" not in fields["total"]:
        facts.counts[0].elapsed_s = seconds_in(fields["total"])
    if "remaining" in fields and ":" not in fields["remaining"]:
        facts.times.append(Time("remaining", "left", seconds_in(fields["remaining"])))
    return facts


def _facts(done: int, values: dict[str, float], followed: list[str]) -> Facts:
    count = Count("round", "round", done, is_exact=True)
    return Facts(counts=[count], values=values, followed=next(iter(followed), None))
