"""Every tag and key that traineta stores: in journals, in the database and in a `state_dict`.

The strings here are released formats, and never change. Python's names may: a field that is
renamed keeps its key, as in `_keys("at", new_name="stored_key")`.
"""

import functools
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, TypeVar, get_args, get_type_hints

import msgspec
import numpy as np

from traineta.distribution import LEVELS
from traineta.forecast.state import events
from traineta.forecast.state.phases import PhaseTimes
from traineta.forecast.state.place import Place
from traineta.forecast.state.profile import Conditions, Profile, StopRecord
from traineta.forecast.state.progress import Progress
from traineta.forecast.status import PartsPosition
from traineta.forecast.stopping.prior_runs import PriorRun
from traineta.forecast.timing.contention import Load
from traineta.forecast.timing.durations import Durations
from traineta.forecast.timing.shifts import Shift
from traineta.forecast.timing.speed import WindowedSpeed
from traineta.forecast.timing.stretches import Stretches
from traineta.forecast.timing.timeline import Interval, Mark
from traineta.history.liveness import Liveness
from traineta.history.snapshot import PartLine, RunSnapshot
from traineta.history.summary import Summary
from traineta.portable.patience import Patience
from traineta.portable.plan import Numbering, Plan

Stored = TypeVar("Stored")

JOURNAL_VERSION_KEY, EVENT_KEY, STATE_VERSION_KEY = "traineta_journal", "event", "version"

TAGS: dict[type, str] = {
    events.EpochBegan: "epoch_began",
    events.Trained: "trained",
    events.EpochEnded: "epoch_ended",
    events.EpochRepeated: "epoch_repeated",
    events.ValidationBegan: "validation_began",
    events.Validated: "validated",
    events.Checked: "checked",
    events.CheckedMany: "checked_many",
    events.Recounted: "recounted",
    events.Rechecked: "rechecked",
    events.Replanned: "replanned",
    events.Resumed: "resumed",
    events.HistoryFound: "recalled",
    events.Allocated: "allocated",
    events.Imported: "imported",
    events.Launched: "launched",
    events.IoSampled: "read",
    events.Estimated: "estimated",
    events.Reached: "reached",
    events.FitBegan: "fit_began",
    events.FitEnded: "fit_ended",
    events.JobPlanned: "job_planned",
    events.JobRecalled: "job_recalled",
    events.PartsPlanned: "parts_planned",
    events.PartBegan: "part_began",
    events.PartEnded: "part_ended",
    events.PartsPassed: "parts_passed",
    events.PartEstimated: "part_estimated",
    events.Waited: "waited",
    events.Summarised: "summarised",
    events.Profiled: "profiled",
    events.Ended: "ended",
}


@dataclass(frozen=True)
class Advanced:
    """A position as 6880d76 stored it, with its own plan. It is read, and no longer written."""

    at: float
    done: float
    source: str
    ends_interval: bool = False
    unit: str = "epoch"
    cap: float | None = None


def _keys(same: str, **renamed: str) -> dict[str, str]:
    """The stored key of each field. `same` lists those that are stored under their own name."""
    return {name: name for name in same.split()} | renamed


KEYS: dict[type, dict[str, str]] = {
    # A journal's header and events.
    events.Started: _keys(
        "run_id name time method plan place workload process parent is_job deadline"
    ),
    events.EpochBegan: _keys("at batches batch_size skipped"),
    events.Trained: _keys("at batches data_wait_s"),
    events.EpochEnded: _keys("at"),
    events.EpochRepeated: _keys("at batches had_ended wait"),
    events.ValidationBegan: _keys("at batches batch_size"),
    events.Validated: _keys("at batches"),
    events.Checked: _keys("at value lr train_loss wait"),
    events.CheckedMany: _keys("at values lrs train_losses wait is_timed"),
    events.Recounted: _keys("at wait"),
    events.Rechecked: _keys("at values lrs train_losses first last earlier"),
    events.Replanned: _keys("at plan"),
    events.Resumed: _keys(
        "at run_id progress values lrs train_losses wait", seconds_per_phase="seconds_per_leg"
    ),
    events.HistoryFound: _keys(
        "at settling epoch_batches continues values rule",
        prior_runs="precedents",
        seconds_per_phase="seconds_per_leg",
    ),
    events.Allocated: _keys("at began_at ends_at hosts signal_lead_s"),
    events.Imported: _keys("at metric mode is_timed", path="source"),
    events.Launched: _keys("at epochs data_bytes"),
    events.Estimated: _keys("at seconds"),
    events.IoSampled: _keys("at logical_bytes device_bytes stalled_s cpu_s nodes slowest"),
    events.Reached: _keys("at done ends_interval"),
    events.FitBegan: _keys("at plan is_new"),
    events.FitEnded: _keys("at state"),
    events.JobPlanned: _keys("at total names workers mode max_time_s is_explicit is_anew"),
    events.PartEstimated: _keys("at part seconds"),
    events.JobRecalled: _keys("at record cut_short_at is_requeued"),
    events.PartsPlanned: _keys(
        "at loop unit count workers done_before params runs_each ends_at is_over", told_by="source"
    ),
    events.PartsPassed: _keys("at seconds count loop"),
    events.PartBegan: _keys("at part name params"),
    events.PartEnded: _keys("at part state value params was_left"),
    events.Waited: _keys("at"),
    events.Summarised: _keys(
        "at fits longest_silence_s progress phases speed seconds_by_use worked_at marks values lrs "
        "train_losses times wait batch validation restart turnover stretches latest shift io"
    ),
    events.Profiled: _keys("at profile"),
    events.Ended: _keys("at outcome error score"),
    Advanced: _keys("at done source unit cap", ends_interval="ends_lap"),
    # What those hold.
    Plan: _keys(
        "max_epochs max_steps validate_every accumulate checks_at_cap samples_per_step stop "
        "start_epoch start_step lr_plan time_limit_s max_time_s min_epochs min_steps epoch_name "
        "validate_from is_rule_learnt hook metric mode rule_dropped numbering",
        read_from="source",
    ),
    Numbering: _keys("unit start spacing cap"),
    events.JobRecord: _keys("groups tail_s is_whole cut_short_at"),
    events.GroupRecord: _keys("label planned seconds spans stops_early rule prior_runs"),
    events.Score: _keys("error range_held"),
    Patience: _keys("patience min_delta mode kind warmup"),
    Place: _keys(
        "host user pid restarts is_monitored pid_namespace array_tasks notifies", slurm_job="job"
    ),
    Progress: _keys(
        "batches epochs checks epoch_began last_check counts_batches marks_epochs validates "
        "epoch_batches announced_batches usual_epoch_batches expects_batches batch_size "
        "last_gap equal_gaps "
        "first_check gaps_between_checks validated validation_batches validation_batch_size"
    ),
    PhaseTimes: _keys(
        "durations current began_at lead_batches validated_at data_wait_s loading_span_s stretches"
    ),
    Durations: _keys("warm_up counts seconds"),
    Stretches: _keys("reached whole begun"),
    WindowedSpeed: _keys("times readings"),
    Mark: _keys("at done"),
    Shift: _keys("since of before after earlier"),
    PriorRun: _keys("checks fired bests"),
    Profile: _keys(
        "conditions source unit cap done is_whole lead_s loading_s cold_bandwidth steady "
        "io_bandwidth load stopping parts computing_s",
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
        "remaining_s slowest reason is_damaged is_pruned parts deadline is_partial error "
        "has_stopped_early earlier_s is_timed value latest_parts",
        liveness="vitals",
        imported_from="source",
    ),
    PartLine: _keys("name state seconds value"),
    PartsPosition: _keys("done total unit running part_name has_run"),
    Liveness: _keys(
        "began heard usual_silence_s place killed signal_lead_s", alive_until="vouched"
    ),
    Summary: _keys(
        "run_id name started outcome resumes rule mode max_checks epoch_batches "
        "settling values lrs train_losses profile job process parts",
        seconds_per_phase="seconds_per_leg",
    ),
}


_KINDS = {tag: kind for kind, tag in TAGS.items()}


class EventDecoder:
    """Turns the lines of one journal into events, with those of 6880d76 as they are told today."""

    def __init__(self) -> None:
        self._epochs: int | None = None
        self._last: tuple[Advanced, Plan] | None = None

    def events_in(self, record: Mapping[str, Any]) -> Iterator[events.Event]:
        """None for an event that only a later version knows."""
        if (tag := record[EVENT_KEY]) == "advanced":
            yield from self._as_position(from_record(record, Advanced))
        elif tag in _KINDS:
            event: events.Event = from_record(record, _KINDS[tag])
            yield event
            if isinstance(event, events.Launched):
                self._epochs = event.epochs
            if expected := record.get("expected_s"):  # its low, estimate and high
                outcomes = np.interp(LEVELS, (0.1, 0.5, 0.9), expected)
                yield events.Estimated(event.at, [*outcomes.tolist(), float(expected[1])])

    def _as_position(self, now: Advanced) -> Iterator[events.Event]:
        plan = Plan(now.cap or self._epochs, read_from=now.source)
        if now.unit == "step":
            plan = Plan(
                max_steps=round(now.cap or 0) or None, epoch_name="step", read_from=now.source
            )
        if not self._last or now.source != self._last[0].source or now.done < self._last[0].done:
            yield events.FitBegan(now.at, plan)
        elif plan != self._last[1]:
            yield events.Replanned(now.at, plan)
        self._last = now, plan
        yield events.Reached(now.at, now.done, now.ends_interval)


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
    hints = get_type_hints(kind)
    if kind in (events.Resumed, events.Summarised):  # they hold these as dicts
        hints |= {"progress": Progress, "phases": PhaseTimes}
    return {it.name: inner for it in fields(kind) for inner in _dataclasses_in(hints[it.name])}


def _dataclasses_in(hint: Any) -> Iterator[type]:
    return (it for it in (hint, *get_args(hint)) if isinstance(it, type) and is_dataclass(it))
