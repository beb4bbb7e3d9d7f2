"""The names by which scripts know their cap and their stop rule, and the numbers under them."""

from __future__ import annotations

import re

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

MOST_SETTINGS = 5000
DEEPEST = 4

# The patterns match a whole name as `plain_name` gives it. Of a tuple of patterns, the first that
# any name matches decides.

_SECTIONS = r"(\w+\.)*"  # "model.head."
_TRAINING_SECTION = (
    "trainer|train|training|optim|optimizer|optimization|solver|args|params|config|cfg"
)
_GROUP = rf"({_SECTIONS}({_TRAINING_SECTION})\.)?"  # "run.trainer.", or nothing
_STOPPER = _SECTIONS + "(early_?stop(ping|per)?|stop(ping)?|es)"  # "callbacks.early_stopping"

# As in "epochs", "n_epoch" or "trainer.num_train_epochs".
_EPOCHS_PREFIX = "((n|nb|num|max|total|end|number_of)_?)?"
EPOCHS = (
    _GROUP + _EPOCHS_PREFIX + "(train(ing)?_)?epoch(e?s)?(_num)?",
    _GROUP + "num_(pass|episod)es",
    _GROUP + "num_boost_rounds?",
)

# As in "max_steps", "total_timesteps" or "train_iters".
_STEPS = "((train(ing)?|time|optimization)_?)?(steps?|iters?|iterations?|updates?)"
STEPS = (
    _GROUP + "(max|total)_?" + _STEPS,
    _GROUP + "train(ing)?_(iters|steps)",
    _GROUP + "(num|n)_" + _STEPS + "(?<=s)",
)

# As in "early_stopping_rounds". A plain "patience" may be a scheduler's.
_STOPPERS_PATIENCE = _STOPPER + "[._](patience|rounds|epochs)"
_ANY_PATIENCE = _GROUP + "patience(_epochs)?"
PATIENCE = (_STOPPERS_PATIENCE, _ANY_PATIENCE)

# As in "early_stop.threshold" or "min_delta".
MIN_DELTA = (_STOPPER + "[._]((min_)?delta|threshold)", _GROUP + "min_delta")

# As in "use_early_stopping" or "early_stop.enabled".
_SWITCH = r"((use|do|enable|with)_)?early_?stop(ping)?(\.enabled?)?"

_PATTERNS = {
    "epochs": EPOCHS,
    "steps": STEPS,
    "patience": (_STOPPERS_PATIENCE, _SWITCH),
    "any_patience": (_ANY_PATIENCE,),
    "min_delta": MIN_DELTA,
    "folds": (_GROUP + "((n|num|k|cv)_?(folds?|splits)|folds)",),  # "kfold", "n_splits"
    "trials": (_GROUP + "(n|num|max)_trials",),
}
_OF_A_SCHEDULE = re.compile("(decay|cooldown)_epochs")
# Every known name holds one of these, so most names are spared the patterns above.
_MAY_BE_KNOWN = re.compile(
    "epoch|passes|episodes|round|step|iter|update|stop|patience|delta|es[._]|fold|split|trial"
)

# As in "30", ".5" or "1.5e-4".
_DECIMAL = r"\d{1,12}\.?\d{0,20}|\.\d{1,20}"
_EXPONENT = r"e-?\d\d?"
_AMOUNT = f"({_DECIMAL})({_EXPONENT})?"


def known_settings(entries: Iterable[tuple[object, object]]) -> dict[str, float]:
    """The numbers under known names, by the keys of `_PATTERNS`. All else is left out.

    A patience of 0 says that the script has a stopper, and that it is switched off.
    """
    named = {plain_name(str(name)): value for name, value in entries}
    if any(_OF_A_SCHEDULE.fullmatch(name) for name in named):
        named.pop("patience_epochs", None)  # as in timm, where it is the scheduler's
    named = {name: value for name, value in named.items() if _MAY_BE_KNOWN.search(name)}
    settings = {}
    for key, patterns in _PATTERNS.items():
        amount = _first_amount(named, patterns)
        if amount is not None:
            settings[key] = amount
    if _is_stopper_off(named):
        settings["patience"] = 0
    return settings


def _first_amount(named: dict[str, object], patterns: Iterable[str]) -> float | None:
    """The number under a name that the earliest of these patterns matches."""
    for pattern in patterns:
        for name, value in named.items():
            if not re.fullmatch(pattern, name):
                continue
            amount = _amount(value)
            if amount is not None:
                return amount
    return None


def _is_stopper_off(named: dict[str, object]) -> bool:
    switches = (value for name, value in named.items() if re.fullmatch(_SWITCH, name))
    return any(str(switch).lower() == "false" for switch in switches)


def flattened(settings: dict[object, object], depth: int = DEEPEST) -> list[tuple[str, object]]:
    """The entries of nested dicts, named as in `trainer.max_epochs`."""
    entries: list[tuple[str, object]] = []
    for name, value in list(settings.items())[:MOST_SETTINGS]:
        if isinstance(value, dict) and depth:
            for inner_name, inner_value in flattened(value, depth - 1):
                entries.append((f"{name}.{inner_name}", inner_value))
        elif isinstance(value, (int, float, str)):
            entries.append((str(name), value))
    return entries


def plain_name(name: str) -> str:
    """A name in lower case, with underscores and dots: "--Max-Epochs" becomes "max_epochs"."""
    name = name[:100].strip(" -").lower()
    return re.sub(r"[-\s]+", "_", name).replace("/", ".")


def _amount(value: object) -> float | None:
    """The value as a float, if it is a number of 0 or more, or the text of one."""
    if isinstance(value, bool) or not isinstance(value, (int, float, str)):
        return None
    text = str(value).replace("_", "").lower()
    return float(text) if re.fullmatch(_AMOUNT, text) else None
