"""A run's own JSON Lines file: a header, then one event a line. See docs/history.md."""

import json
import math
import re
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, get_args

from traineta.history.home import journals_of
from traineta.run import events
from traineta.run.plan import Plan
from traineta.stopping.precedents import Precedent
from traineta.stopping.rules import Patience

VERSION = 1

_TAGS = {
    kind: re.sub(r"(?<=.)([A-Z])", r"_\1", kind.__name__).lower() for kind in get_args(events.Event)
}
_KINDS = {tag: kind for kind, tag in _TAGS.items()}
_NOT_FINITE = ("nan", "inf", "-inf")  # JSON has no such numbers, so they are kept as text


class JournalError(ValueError):
    pass


class Journal:
    """Every line goes out in one write, so that a killed run loses no more than its last."""

    def __init__(self, started: events.Started) -> None:
        self.path = journals_of(started.name) / f"{started.run_id}.jsonl"
        self.path.parent.mkdir(parents=True, exist_ok=True)
        self._file = self.path.open("xb", buffering=0)
        self._write({"traineta_journal": VERSION, **asdict(started)})

    def append(self, event: events.Event) -> None:
        fields = {key: value for key, value in vars(event).items() if value is not None}
        self._write({"event": _TAGS[type(event)], **_spelled(fields)})

    def close(self) -> None:
        self._file.close()

    def _write(self, record: dict[str, Any]) -> None:
        line = json.dumps(record, allow_nan=False, separators=(",", ":"), default=vars)
        self._file.write(f"{line}\n".encode())


def read(path: Path) -> tuple[events.Started, Iterator[events.Event]]:
    records = _records(path)
    _, header = next(records, (1, None))
    if not isinstance(header, dict) or not isinstance(header.get("traineta_journal"), int):
        raise JournalError(f"{path} is not a traineta journal")
    if header.pop("traineta_journal") > VERSION:
        raise JournalError(f"{path} was written by a newer traineta; upgrade to read it")
    try:
        started = events.Started(**_with_objects(header))
    except (KeyError, TypeError, ValueError) as error:
        raise JournalError(f"{path} is damaged at line 1") from error
    return started, (_event(record, path, number) for number, record in records)


def _records(path: Path) -> Iterator[tuple[int, Any]]:
    with path.open("rb") as lines:
        for number, line in enumerate(lines, start=1):
            try:
                if line.strip():
                    yield number, json.loads(line)
            except (ValueError, RecursionError) as error:
                if line.endswith(b"\n"):  # else the run was cut off while it wrote this
                    raise JournalError(f"{path} is damaged at line {number}") from error


def _with_objects(record: dict[str, Any]) -> dict[str, Any]:
    if "precedents" in record:
        record["precedents"] = [Precedent(**fields) for fields in record["precedents"]]
    if plan := record.get("plan"):
        stop = plan["stop"] and Patience(**plan["stop"])
        lr_plan = plan["lr_plan"] and tuple(plan["lr_plan"])
        record["plan"] = Plan(**plan | {"stop": stop, "lr_plan": lr_plan})
    return record


def _event(record: Any, path: Path, number: int) -> events.Event:
    try:
        event: events.Event = _KINDS[record.pop("event")](**_with_objects(_unspelled(record)))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise JournalError(f"{path} is damaged at line {number}") from error
    return event


def _spelled(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if isinstance(value, dict):
        return {key: _spelled(item) for key, item in value.items()}
    return [_spelled(item) for item in value] if isinstance(value, list) else value


def _unspelled(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _unspelled(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_unspelled(item) for item in value]
    return float(value) if value in _NOT_FINITE else value
