"""The cap and the stop rule in the settings files that lie beside a log."""

import re
from pathlib import Path
from typing import Any, NamedTuple

from traineta.logs.readers.reader import InvalidFileError, logged_settings, read_settings
from traineta.loops.overrides import Overrides
from traineta.loops.reading import patience_in
from traineta.portable.plan import Plan

MOST_FILES = 8
# Matches "config.yaml", "args.json", "hyperparams.yaml" and "train_opts.yml".
_NAME = re.compile(
    r"(.+[_-])?(args|arguments|config|cfg|h(yper)?_?param(eter)?s|params|opts?|options|settings|train(er)?)"
    r"([_-].+)?\.(ya?ml|json)",
    re.IGNORECASE,
)


class SettingsBeside(NamedTuple):
    """Numbers under known names, and the file that each is from."""

    settings: dict[str, float]
    files: dict[str, str]
    faults: list[str]  # a note on each file that could not be parsed

    @property
    def patience(self) -> int | None:
        return patience_in(self.settings, Overrides())

    def notes(self, plan: Plan, given: Overrides) -> list[str]:
        """Says which file the plan's cap and patience are from, and which were left out."""
        own_cap = plan.numbering.cap if plan.numbering else None
        caps = () if given.max_epochs else (plan.max_epochs, plan.max_steps, own_cap)
        notes = [
            f"the cap of {self.settings[key]:,.0f} {key} is from {self.files[key]} (--max-epochs)"
            for key in ("epochs", "steps")
            if self.settings.get(key, 0) in caps
        ]
        if plan.stop and plan.stop.patience == self.patience and given.patience is None:
            file = self.files.get("patience") or self.files["any_patience"]
            notes.append(f"the patience of {self.patience} is from {file} (--patience)")
        return [*self.faults, *notes]


def settings_beside(log: Path) -> SettingsBeside:
    """What the files in a log's folder state. Where two differ, neither counts."""
    folder = log if log.is_dir() else log.parent
    stated: dict[str, dict[float, str]] = {}
    faults = []
    for path in _settings_files(folder):
        if path == log:
            continue
        name = str(path.relative_to(folder))
        try:
            entries = read_settings(path)
        except OSError:
            continue
        except InvalidFileError as error:
            faults.append(f"no setting from {name}, which {error.fault} (--max-epochs, --patience)")
            continue
        for key, amount in logged_settings(_unwrapped(entries)).items():
            stated.setdefault(key, {}).setdefault(amount, name)
    agreed = {key: files.popitem() for key, files in stated.items() if len(files) == 1}
    return SettingsBeside(
        settings={key: amount for key, (amount, _) in agreed.items()},
        files={key: file for key, (_, file) in agreed.items()},
        faults=faults,
    )


def _settings_files(folder: Path) -> list[Path]:
    beside = sorted(path for path in folder.glob("*.*") if _NAME.fullmatch(path.name))
    return [*beside[:MOST_FILES], folder / ".hydra" / "config.yaml"]


def _unwrapped(entries: dict[Any, Any]) -> dict[object, object]:
    """W&B saves each setting as `epochs: {value: 50}`."""
    return {
        name: entry["value"] if isinstance(entry, dict) and "value" in entry else entry
        for name, entry in entries.items()
    }
