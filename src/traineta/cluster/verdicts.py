"""Whether a condition of a shell script holds, as far as reading it can tell."""

import fnmatch
import operator
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from tree_sitter import Node

from traineta.cluster.expansion import UNKNOWN, Variables, calculate, text_of, value
from traineta.cluster.shell import Command, located

_OF_NUMBERS: dict[str, Callable[[int, int], bool]] = {
    "-eq": operator.eq,
    "-ne": operator.ne,
    "-lt": operator.lt,
    "-le": operator.le,
    "-gt": operator.gt,
    "-ge": operator.ge,
}
_OF_FILES: dict[str, Callable[[Path], bool]] = {
    "-e": Path.exists,
    "-f": Path.is_file,
    "-d": Path.is_dir,
}
_INTEGER = re.compile(r"-?\d{1,18}")


@dataclass(frozen=True)
class Verdict:
    """What a condition comes to. One that is not certain is what the script's author expects."""

    holds: bool | None = None
    is_certain: bool = False

    def negated(self) -> "Verdict":
        return self if self.holds is None else Verdict(not self.holds, self.is_certain)

    def both(self, other: "Verdict") -> "Verdict":
        if FAILS in (self, other):
            return FAILS
        if self.holds is None or other.holds is None:
            return OPEN
        return Verdict(self.holds and other.holds, self.is_certain and other.is_certain)

    def either(self, other: "Verdict") -> "Verdict":
        return self.negated().both(other.negated()).negated()


OPEN = Verdict()
HOLDS = Verdict(True, is_certain=True)
FAILS = Verdict(False, is_certain=True)
SUCCEEDS = Verdict(True)  # as a program is expected to


def certainly(holds: bool) -> Verdict:
    return HOLDS if holds else FAILS


def of_arithmetic(expression: Node, variables: Variables) -> Verdict:
    """The verdict on what stands within `((...))`."""
    result = calculate(expression, variables)
    return OPEN if result is None else certainly(result != 0)


def of_test(test: Node, variables: Variables, folder: str) -> Verdict:
    """The verdict on what stands within `[ ... ]` or `[[ ... ]]`."""
    parts = test.children
    if test.type == "unary_expression" and len(parts) == 2:
        sign = text_of(parts[0])
        if sign == "!":
            return of_test(parts[1], variables, folder).negated()
        return _of_one(sign, value(parts[1], variables), folder)
    if test.type != "binary_expression" or len(parts) != 3:
        return OPEN
    left, middle, right = parts
    sign = text_of(middle)
    if sign in ("&&", "-a"):
        return of_test(left, variables, folder).both(of_test(right, variables, folder))
    if sign in ("||", "-o"):
        return of_test(left, variables, folder).either(of_test(right, variables, folder))
    if sign in ("=", "=="):
        return of_pattern(value(left, variables), right, variables)
    if sign == "!=":
        return of_pattern(value(left, variables), right, variables).negated()
    return _of_numbers(value(left, variables), sign, value(right, variables))


def of_pattern(text: str, pattern: Node, variables: Variables) -> Verdict:
    """Whether a text is like the pattern of a `case`, or that on the right of `==`."""
    is_bare = pattern.type in ("extglob_pattern", "word")
    wanted = text_of(pattern) if is_bare else value(pattern, variables)
    if is_bare and wanted == "*":
        return HOLDS
    if re.search(f"[{UNKNOWN}$(\"']", wanted) or UNKNOWN in text:
        return OPEN
    if is_bare or pattern.type == "concatenation":
        return certainly(fnmatch.fnmatchcase(text, wanted))
    return certainly(text == wanted)


def _of_one(sign: str, operand: str, folder: str) -> Verdict:
    if UNKNOWN in operand:
        return OPEN
    if sign in ("-z", "-n"):
        return certainly(bool(operand) == (sign == "-n"))
    path = located(operand, Command((), folder))
    if path is None or sign not in _OF_FILES:
        return OPEN
    try:
        # The script itself may yet make the file, or remove it.
        return Verdict(_OF_FILES[sign](path))
    except OSError:
        return OPEN


def _of_numbers(left: str, sign: str, right: str) -> Verdict:
    if sign in _OF_NUMBERS and _INTEGER.fullmatch(left) and _INTEGER.fullmatch(right):
        return certainly(_OF_NUMBERS[sign](int(left), int(right)))
    return OPEN
