"""Every tag and key that traineta stores: in journals, in the database and in a `state_dict`.

The strings here are released formats, and never change. Python's names may: a field that is
renamed keeps its key, as in `_keys("at", new_name="stored_key")`.

A journal's summaries are no format but a cache. They hold the state's classes under Python's names,
and a reader passes over those that were written from other classes than today's.
"""

import functools
import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, TypeVar, get_args, get_type_hints

import msgspec
import numpy as np

from traineta.distribution import LEVELS
from traineta.forecast.state import events
from traineta.forecast.state.phases import PhaseTimes
from traineta.forecast.state.place import Place
from traineta.forecast.state.profile import Conditions, Inputs, Profile, StopRecord
from traineta.forecast.state.progress import Progress
from traineta.forecast.status import PartsPosition
from traineta.forecast.stopping.prior_runs import PriorRun
from traineta.forecast.timing.contention import Load
from traineta.forecast.timing.timeline import Interval
from traineta.history.liveness import Liveness
from traineta.history.snapshot import PartLine, RunSnapshot
from traineta.history.summary import Summary
from traineta.portable.patience import Patience
from traineta.portable.plan import Numbering, Plan

Stored = TypeVar("Stored")

JOURNAL_VERSION_KEY = "traineta_journal"
STATE_VERSION_KEY = "version"
EVENT_KEY = "event"
LAYOUT_KEY = "layout"
_UNSTATED_LAYOUT = "d3e6df42"  # that of release fe5ae4f, whose summaries state none
_OUTSIDE_THE_LAYOUT = {(events.Summarised, "places")}  # a summary still fits without these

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
    events.CardSeen: "card_seen",
    events.MonitorLost: "monitor_lost",
    events.Estimated: "estimated",
    events.BatchesTimed: "batches_timed",
    events.Reached: "reached",
    events.FitBegan: "fit_began",
    events.FitEnded: "fit_ended",
    events.JobPlanned: "job_planned",
    events.JobRecalled: "job_recalled",
    events.PartsPlanned: "parts_planned",
    events.PartBegan: "part_began",
    events.PartEnded: "part_ended",
    events.PartsPassed: "parts_passed",
    events.PartPaused: "part_paused",
    events.PartEstimated: "part_estimated",
    events.Foreseen: "foreseen",
    events.Waited: "waited",
    events.EtaShown: "eta_shown",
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
    events.CheckedMany: _keys("at values lrs train_losses wait is_timed places"),
    events.Recounted: _keys("at wait"),
    events.Rechecked: _keys("at values lrs train_losses first last earlier places"),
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
    events.CardSeen: _keys("at name busy rivals"),
    events.BatchesTimed: _keys("at seconds training_s data_wait_s validation_s validation_wait_s"),
    events.Reached: _keys("at done ends_interval"),
    events.FitBegan: _keys("at plan is_new"),
    events.FitEnded: _keys("at state"),
    events.JobPlanned: _keys("at total names workers mode max_time_s is_explicit is_anew"),
    events.PartPaused: _keys("at part is_paused"),
    events.PartEstimated: _keys("at part seconds"),
    events.JobRecalled: _keys("at record cut_short_at is_requeued"),
    events.PartsPlanned: _keys(
        "at loop unit count workers done_before params runs_each ends_at is_over kinds "
        "sequel has_later_rounds",
        told_by="source",
    ),
    events.PartsPassed: _keys("at seconds count loop"),
    events.PartBegan: _keys("at part name params own_number"),
    events.PartEnded: _keys("at part state value params was_left own_number"),
    events.Foreseen: _keys("at count teller"),
    events.Waited: _keys("at"),
    events.MonitorLost: _keys("at"),
    events.EtaShown: _keys("at seconds"),
    events.Profiled: _keys("at profile"),
    events.Ended: _keys("at outcome error score"),
    Advanced: _keys("at done source unit cap", ends_interval="ends_lap"),
    # What those hold.
    Plan: _keys(
        "max_epochs max_steps validate_every accumulate checks_at_cap samples_per_step stop "
        "start_epoch start_step lr_plan time_limit_s max_time_s min_epochs min_steps epoch_name "
        "validate_from is_rule_learnt hook metric mode rule_dropped numbering found_at "
        "unforeseen_stop",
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
    PriorRun: _keys("checks fired bests"),
    Profile: _keys(
        "conditions source unit cap done is_whole lead_s loading_s cold_bandwidth steady "
        "io_bandwidth load stopping parts computing_s uncounted share_of_cap loader_share "
        "inputs",
        intervals_timed="laps_timed",
        pace_features="doubts",
    ),
    Conditions: _keys("workload hardware storage data_kind data_bytes nodes epochs has_rival"),
    Inputs: _keys("files variables digest epochs sizes"),
    Interval: _keys("work seconds logical_bytes device_bytes stalled_s"),
    Load: _keys("peak taken", other_runs="rivals"),
    StopRecord: _keys("rule work_per_check values"),
    # The JSON in the database's `snapshot` and `summary` columns.
    RunSnapshot: _keys(
        "run_id name journal hosts outcome elapsed_s unit done end cap fraction stop "
        "remaining_s slowest reason is_damaged is_pruned parts deadline is_partial error "
        "has_stopped_early earlier_s is_timed value latest_parts left_out divergence read_bytes",
        liveness="vitals",
        imported_from="source",
    ),
    PartLine: _keys("name state seconds value"),
    PartsPosition: _keys("done total unit running part_name has_run"),
    Liveness: _keys(
        "began heard usual_silence_s place killed signal_lead_s progressed pulse",
        alive_until="vouched",
    ),
    Summary: _keys(
        "run_id name started outcome resumes rule mode max_checks epoch_batches "
        "settling values lrs train_losses profile job process parts workload inputs",
        seconds_per_phase="seconds_per_leg",
    ),
}


_KINDS = {tag: kind for kind, tag in TAGS.items()}


class EventDecoder:
    """Turns the lines of one journal into events, with those of 6880d76 as they are told today."""

    def __init__(self) -> None:
        self._launched_epochs: int | None = None
        self._last_position: Advanced | None = None
        self._last_plan: Plan | None = None

    def events_in(self, record: Mapping[str, Any]) -> Iterator[events.Event]:
        """The events of one line.

        There are none for an event that only a later version knows, or a summary that does not fit.
        """
        tag = record[EVENT_KEY]
        if tag == "advanced":
            yield from self._position_events(from_record(record, Advanced))
        elif tag == TAGS[events.Summarised]:
            summary = _summary_if_it_fits(record)
            if summary:
                yield summary
        elif tag in _KINDS:
            event: events.Event = from_record(record, _KINDS[tag])
            yield event
            if isinstance(event, events.Launched):
                self._launched_epochs = event.epochs
            if record.get("expected_s"):
                yield _estimated(event.at, record["expected_s"])

    def _position_events(self, position: Advanced) -> Iterator[events.Event]:
        """The events that stand today for one position of 6880d76."""
        plan = self._plan_at(position)
        last = self._last_position
        if last is None or position.source != last.source or position.done < last.done:
            yield events.FitBegan(position.at, plan)
        elif plan != self._last_plan:
            yield events.Replanned(position.at, plan)
        self._last_position = position
        self._last_plan = plan
        yield events.Reached(position.at, position.done, position.ends_interval)

    def _plan_at(self, position: Advanced) -> Plan:
        if position.unit == "step":
            max_steps = round(position.cap or 0) or None
            return Plan(max_steps=max_steps, epoch_name="step", read_from=position.source)
        return Plan(position.cap or self._launched_epochs, read_from=position.source)


def _estimated(at: float, expected_s: list[float]) -> events.Estimated:
    """The event for what 6880d76 stored as a low, a likely and a high number of seconds."""
    outcomes = np.interp(LEVELS, (0.1, 0.5, 0.9), expected_s)
    return events.Estimated(at, [*outcomes.tolist(), float(expected_s[1])])


def _summary_if_it_fits(record: Mapping[str, Any]) -> events.Summarised | None:
    if record.get(LAYOUT_KEY, _UNSTATED_LAYOUT) != summary_layout():
        return None
    try:
        return from_record(record, events.Summarised)
    except (AttributeError, TypeError, ValueError, msgspec.ValidationError):
        return None


@functools.cache
def summary_layout() -> str:
    """A digest of the keys in a summary, at every depth. It changes with the state's classes."""
    return hashlib.sha256(_outline(events.Summarised).encode()).hexdigest()[:8]


def _outline(kind: type) -> str:
    """A class's stored keys with those of the classes in it, such as "at latest(at done)"."""
    inner_kinds = _inner_kinds(kind)
    outlines = []
    for name, key in _keys_of(kind).items():
        if name in inner_kinds:
            outlines.append(f"{key}({_outline(inner_kinds[name])})")
        elif (kind, name) not in _OUTSIDE_THE_LAYOUT:
            outlines.append(key)
    return " ".join(sorted(outlines))


def to_record(value: Any) -> dict[str, Any]:
    """An instance of one of the classes above as plain data, under its stored keys."""
    return _under_stored_keys(vars(value), type(value))


def from_record(record: Mapping[str, Any], kind: type[Stored]) -> Stored:
    """The instance that a record stands for, with each type checked. Unknown keys are ignored."""
    return msgspec.convert(fields_in(record, kind), kind, strict=False)


def fields_in(record: Mapping[str, Any], kind: type) -> dict[str, Any]:
    """A record under Python's names, unchecked."""
    by_name = {name: record[key] for name, key in _keys_of(kind).items() if key in record}
    for name, inner_kind in _inner_kinds(kind).items():
        value = by_name.get(name)
        if isinstance(value, list):
            by_name[name] = [fields_in(item, inner_kind) for item in value]
        elif value is not None:
            by_name[name] = fields_in(value, inner_kind)
    return by_name


def _under_stored_keys(by_name: Mapping[str, Any], kind: type) -> dict[str, Any]:
    plain = dict(by_name)
    for name, inner_kind in _inner_kinds(kind).items():
        value = plain.get(name)
        if isinstance(value, list):
            plain[name] = [to_record(item) for item in value]
        elif isinstance(value, dict):
            plain[name] = _under_stored_keys(value, inner_kind)
        elif value is not None:
            plain[name] = _under_stored_keys(vars(value), inner_kind)
    keys = _keys_of(kind)
    return {keys[name]: value for name, value in plain.items()}


@functools.cache
def _keys_of(kind: type) -> dict[str, str]:
    """The stored key of each field. What only a summary holds goes by Python's names."""
    if kind in KEYS:
        return KEYS[kind]
    return {field.name: field.name for field in fields(kind)}


@functools.cache
def _inner_kinds(kind: type) -> dict[str, type]:
    """The class in each field that holds a dataclass, or a list of them."""
    hints = get_type_hints(kind)
    if kind in (events.Resumed, events.Summarised):
        # These two events hold such classes as dicts.
        hints |= {"progress": Progress, "phases": PhaseTimes}
    inner_kinds = {}
    for field in fields(kind):
        hint = hints[field.name]
        for candidate in (hint, *get_args(hint)):
            if isinstance(candidate, type) and is_dataclass(candidate):
                inner_kinds[field.name] = candidate
    return inner_kinds
