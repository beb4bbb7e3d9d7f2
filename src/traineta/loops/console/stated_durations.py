"""The durations that a line states: of an epoch, of a step, or of a loop so far."""

import re

from traineta.loops.names import SECONDS_IN

_UNITS = SECONDS_IN | {"m": 60, "minute": 60, "hour": 3600, "us": 1e-6}
_UNIT = r"(?:ms|seconds?|secs?|s|minutes?|mins?|m|hours?|h)\b"
_AMOUNT = r"\d{1,9}(?:\.\d{1,20})?"
_DURATION = rf"\d{{1,4}}(?::\d\d){{1,2}}(?:\.\d{{1,9}})?|(?:{_AMOUNT} ?{_UNIT} ?){{1,3}}"
_STATED = re.compile(
    rf"(\w{{0,20}} ?(?:time|took|takes|elapsed|duration|\bsec(?:s|onds)?(?=[:=]))"
    rf"(?:[ _][a-z]{{1,9}}){{0,2}}(?: ?\(\w{{1,3}}\))?)"
    rf"['\":= \t]{{1,6}}({_DURATION}|{_AMOUNT}(?![\d.]| ?\(\d))(?![\d./])"
    rf"|(?:\(|\[|\| |- |, |\b(?:in|cost|used|spent|d?t)[ :=]{{1,2}}|\d (?=\S{{1,30}}$))"
    rf"({_AMOUNT} ?{_UNIT})(?!\w| ?/(?!epoch))"
)
_OF_SOMETHING_ELSE = re.compile(
    r"left|remain|eta|data|load|sav|writ|avg|stamp|timestep|infer|estimat"
)
_OF_A_STEP = re.compile(r"iter|step|batch")
_BAR_ELAPSED = re.compile(
    r"\[(\d{1,4}(?::\d\d){1,2})[<,\]]|\d (\d{1,4}:\d\d:\d\d) •|\d\S{0,5} ([\d.:]{1,12}s?)<"
)
_METER = re.compile(
    rf"\btime:? {{1,4}}{_AMOUNT}(?:s, {{1,9}}[\d.]{{1,12}}/s)? {{0,3}}\( {{0,3}}({_AMOUNT})"
)
_ELAPSED = re.compile(rf"\b(?:elapsed|time):? ({_DURATION})")
_KERAS = re.compile(
    r"^\s{0,9}(\d{1,9})/\1 [^:]{0,99}?\b(\d{1,9})s\b(?:[ -]{1,3}(\d{1,9})(ms|us)/step)?"
)


def stated_seconds(lower: str) -> tuple[float | None, float | None]:
    """How long the work that the line tells of took, and how long one step of it did."""
    if found := _KERAS.search(lower):  # whole seconds say little of a short epoch
        steps, seconds, each, unit = found.groups()
        is_short = each and int(seconds) < 10
        return int(steps) * int(each) * _UNITS[unit] if is_short else int(seconds), None
    parts, whole, of_a_step = [], None, None
    for name, stated, bare in _STATED.findall(lower):
        if _OF_SOMETHING_ELSE.search(name):
            continue
        unit = name.partition("(")[2].rstrip(")")
        seconds = seconds_in(stated or bare) * _UNITS.get(unit, 1)
        if _OF_A_STEP.search(name) or (stated or bare).rstrip().endswith("ms"):
            of_a_step = seconds
        elif re.search("train|val|test", name):
            parts.append(seconds)
        else:
            whole = seconds if whole is None else min(whole, seconds)
    return whole or sum(parts) or None, of_a_step


def elapsed_seconds(lower: str, done: int) -> float | None:
    """How long a loop has run, by its bar or by its meter of the time for a batch."""
    if found := _BAR_ELAPSED.search(lower):
        return seconds_in(found[1] or found[2] or found[3])
    if found := _METER.search(lower):
        return float(found[1]) * (done + 1)
    return seconds_in(found[1]) if (found := _ELAPSED.search(lower)) else None


def seconds_in(text: str) -> float:
    """Of a duration as a clock shows it, or with units. A bare number is seconds."""
    amounts = re.findall(rf"({_AMOUNT}) ?([a-z]*)", text)
    if ":" in text:
        return sum(float(it) * 60.0**place for place, (it, _) in enumerate(amounts[::-1]))
    return sum(float(amount) * _UNITS.get(unit, 1) for amount, unit in amounts)
