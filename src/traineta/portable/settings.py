"""The names by which scripts know their cap and their stop rule, and the numbers under them."""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

# The first pattern that any name matches decides. A name is in lower case, with underscores.
_GROUP = (
    r"((\w+\.)*(trainer|train|training|optim|optimizer|optimization|solver|args|params|config|cfg)"
    r"\.)?"
)
_STOPPER = r"(\w+\.)*(early_?stop(ping|per)?|stop(ping)?|es)"
EPOCHS = (_GROUP + r"((n|nb|num|max|total|end|number_of)_?)?(train(ing)?_)?epochs?(_num)?",)
STEPS = (
    _GROUP
    + r"(max|total|num|n)_((train(ing)?|time|optimization)_?)?(steps|iters?|iterations|updates?)",
    _GROUP + "train_(iters|steps)",
)
PATIENCE = (_STOPPER + "[._](patience|rounds|epochs)", _GROUP + "patience(_epochs)?")
MIN_DELTA = (_STOPPER + "[._]((min_)?delta|threshold)", _GROUP + "min_delta")
_SWITCH = r"((use|do|enable|with)_)?early_?stop(ping)?(\.enabled?)?"
_PATTERNS = {
    "epochs": EPOCHS,
    "steps": STEPS,
    "patience": (PATIENCE[0], _SWITCH),
    "any_patience": PATIENCE[1:],  # which may be a scheduler's
    "min_delta": MIN_DELTA,
    "folds": (_GROUP + "((n|num|k|cv)_?(folds?|splits)|folds)",),
    "trials": (_GROUP + "(n|num|max)_trials",),
}
_OF_A_SCHEDULE = re.compile("(decay|cooldown)_epochs")
_MAY_BE_KNOWN = re.compile("epoch|step|iter|update|stop|patience|delta|es[._]|fold|split|trial")
MOST_SETTINGS, DEEPEST = 5000, 4


def known_settings(entries: Iterable[tuple[object, object]]) -> dict[str, float]:
    """The numbers under known names, by the keys of `_PATTERNS`. All else is left out.

    A patience of 0 says that the script has a stopper, and that it is switched off.
    """
    named = {plain_name(str(name)): value for name, value in entries}
    if any(_OF_A_SCHEDULE.fullmatch(name) for name in named):
        named.pop("patience_epochs", None)  # as in timm, where it is the scheduler's
    named = {name: value for name, value in named.items() if _MAY_BE_KNOWN.search(name)}
    found = {}
    for key, patterns in _PATTERNS.items():
        matches = (
            it for pattern in patterns for name, it in named.items() if re.fullmatch(pattern, name)
        )
        numbers = (number for it in matches if (number := _amount(it)) is not None)
        if (number := next(numbers, None)) is not None:
            found[key] = number
    if any(str(it).lower() == "false" for name, it in named.items() if re.fullmatch(_SWITCH, name)):
        found["patience"] = 0
    return found


def flattened(settings: dict[object, object], depth: int = DEEPEST) -> list[tuple[str, object]]:
    """The entries of nested dicts, named as in `trainer.max_epochs`."""
    entries: list[tuple[str, object]] = []
    for name, value in list(settings.items())[:MOST_SETTINGS]:
        if isinstance(value, dict) and depth:
            entries += [(f"{name}.{inner}", it) for inner, it in flattened(value, depth - 1)]
        elif isinstance(value, (int, float, str)):
            entries.append((str(name), value))
    return entries


def plain_name(name: str) -> str:
    return re.sub(r"[-\s]+", "_", name[:100].strip(" -").lower()).replace("/", ".")


def _amount(value: object) -> float | None:
    """A number of 0 or more, or its text."""
    if isinstance(value, bool) or not isinstance(value, (int, float, str)):
        return None
    text = str(value).replace("_", "").lower()
    return (
        float(text) if re.fullmatch(r"(\d{1,12}\.?\d{0,20}|\.\d{1,20})(e-?\d\d?)?", text) else None
    )
