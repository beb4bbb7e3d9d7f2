"""Every tag and key that traineta stores: in journals, in the database and in a `state_dict`.

The strings here are released formats, and never change. Python's names may: a field that is
renamed keeps its key, as in `_keys("at", new_name="stored_key")`.
"""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import fields, is_dataclass
from typing import Any, TypeVar, get_args, get_type_hints

import msgspec

from traineta.core import events
from traineta.core.place import Place
from traineta.core.plan import Plan
from traineta.core.profile import Conditions, Profile, StopRecord
from traineta.core.progress import Progress
from traineta.history.liveness import Liveness
from traineta.history.snapshot import RunSnapshot
from traineta.history.summary import Summary
from traineta.stopping.prior_runs import PriorRun
from traineta.stopping.rules import Patience
from traineta.timing.contention import Load
from traineta.timing.timeline import Interval

Stored = TypeVar("Stored")

JOURNAL_VERSION_KEY, EVENT_KEY, STATE_VERSION_KEY = "traineta_journal", "event", "version"

TAGS: dict[type, str] = {
    events.EpochBegan: "epoch_began",
    events.Trained: "trained",
    events.EpochEnded: "epoch_ended",
    events.ValidationBegan: "validation_began",
    events.Validated: "validated",
    events.Checked: "checked",
    events.CheckedMany: "checked_many",
    events.Recounted: "recounted",
    events.Replanned: "replanned",
    events.Resumed: "resumed",
    events.HistoryFound: "recalled",
    events.Allocated: "allocated",
    events.Imported: "imported",
    events.Launched: "launched",
    events.IoSampled: "read",
    events.Advanced: "advanced",
    events.Profiled: "profiled",
    events.Ended: "ended",
}


def _keys(same: str, **renamed: str) -> dict[str, str]:
    """The stored key of each field. `same` lists those that are stored under their own name."""
    return {name: name for name in same.split()} | renamed


KEYS: dict[type, dict[str, str]] = {
    # A journal's header and events.
    events.Started: _keys("run_id name time method plan place"),
    events.EpochBegan: _keys("at batches batch_size skipped"),
    events.Trained: _keys("at batches data_wait_s"),
    events.EpochEnded: _keys("at"),
    events.ValidationBegan: _keys("at batches batch_size"),
    events.Validated: _keys("at batches"),
    events.Checked: _keys("at value lr train_loss wait"),
    events.CheckedMany: _keys("at values lrs train_losses wait is_timed"),
    events.Recounted: _keys("at wait"),
    events.Replanned: _keys("at plan"),
    events.Resumed: _keys(
        "at run_id progress values lrs train_losses wait", seconds_per_phase="seconds_per_leg"
    ),
    events.HistoryFound: _keys(
        "at settling epoch_batches continues values",
        prior_runs="precedents",
        seconds_per_phase="seconds_per_leg",
    ),
    events.Allocated: _keys("at began_at ends_at hosts signal_lead_s"),
    events.Imported: _keys("at metric mode is_timed"),
    events.Launched: _keys("at epochs data_bytes expected_s"),
    events.IoSampled: _keys("at logical_bytes device_bytes stalled_s cpu_s nodes slowest"),
    events.Advanced: _keys("at done source unit cap ends", ends_interval="ends_lap"),
    events.Profiled: _keys("at profile"),
    events.Ended: _keys("at outcome error"),
    # What those hold.
    Plan: _keys(
        "max_epochs max_steps validate_every accumulate checks_at_cap samples_per_step stop "
        "start_epoch start_step lr_plan time_limit_s max_time_s min_epochs min_steps epoch_name "
        "validate_from"
    ),
    Patience: _keys("patience min_delta mode kind"),
    Place: _keys("host user pid job restarts is_monitored pid_namespace"),
    Progress: _keys(
        "batches epochs checks epoch_began last_check counts_batches marks_epochs validates "
        "epoch_batches announced_batches usual_epoch_batches expects_batches batch_size "
        "first_check gaps_between_checks validated validation_batches validation_batch_size"
    ),
    PriorRun: _keys("checks fired bests"),
    Profile: _keys(
        "conditions source unit cap done is_whole lead_s loading_s cold_bandwidth steady "
        "io_bandwidth load stopping",
        intervals_timed="laps_timed",
        pace_features="doubts",
    ),
    Conditions: _keys("workload hardware storage data_kind data_bytes nodes epochs"),
    Interval: _keys("work seconds logical_bytes device_bytes stalled_s"),
    Load: _keys("peak taken", other_runs="rivals"),
    StopRecord: _keys("rule work_per_check values"),
    # The JSON in the database's `snapshot` and `summary` columns.
    RunSnapshot: _keys(
        "run_id name journal hosts outcome elapsed_s unit done end cap fraction stop "
        "remaining_s slowest reason",
        liveness="vitals",
    ),
    Liveness: _keys(
        "began heard usual_silence_s place killed signal_lead_s", alive_until="vouched"
    ),
    Summary: _keys(
        "run_id name started outcome resumes rule mode max_checks epoch_batches "
        "settling values lrs train_losses profile",
        seconds_per_phase="seconds_per_leg",
    ),
}


def to_record(value: Any) -> dict[str, Any]:
    """One of the classes above as plain data, under its stored keys."""
    return _written(vars(value), type(value))


def from_record(record: Mapping[str, Any], kind: type[Stored]) -> Stored:
    """The reverse, with each type checked. A key that is not known is passed over."""
    return msgspec.convert(fields_in(record, kind), kind, strict=False)


def fields_in(record: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """A record under Python's names, unchecked."""
    found = {name: record[key] for name, key in KEYS[kind].items() if key in record}
    for name, inner in _inner_kinds(kind).items():
        if isinstance(part := found.get(name), list):
            found[name] = [fields_in(item, inner) for item in part]
        elif part is not None:
            found[name] = fields_in(part, inner)
    return found


def _written(by_name: Mapping[str, Any], kind: type) -> dict[str, Any]:
    record, keys = dict(by_name), KEYS[kind]
    for name, inner in _inner_kinds(kind).items():
        if isinstance(part := record.get(name), list):
            record[name] = [to_record(item) for item in part]
        elif part is not None:
            record[name] = _written(part if isinstance(part, dict) else vars(part), inner)
    return {keys[name]: value for name, value in record.items()}


@functools.cache
def _inner_kinds(kind: type) -> dict[str, type]:
    """The fields that hold one of the classes above, or a list of them."""
    if kind is events.Resumed:
        return {"progress": Progress}  # as a dict, which is empty before any progress
    hints = get_type_hints(kind)
    return {it.name: inner for it in fields(kind) for inner in _dataclasses_in(hints[it.name])}


def _dataclasses_in(hint: Any) -> Iterator[type]:
    return (it for it in (hint, *get_args(hint)) if isinstance(it, type) and is_dataclass(it))
