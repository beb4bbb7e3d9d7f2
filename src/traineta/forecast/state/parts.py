"""A job's parts so far: which have begun and ended, and what was announced of those to come."""

import math
import re
from dataclasses import dataclass, field, replace

import numpy as np

from traineta.distribution import Distribution, from_values
from traineta.forecast.state import events
from traineta.forecast.stopping.prior_runs import PriorRun
from traineta.portable.part_counter import PARTS_TO_A_LOOP
from traineta.portable.patience import Patience

FIT, PART = "fit", "part"  # the labels of parts that have no name and are in no loop
SLACK_S = 0.05  # between the clocks of two reports
LISTED_WITHIN_S = 0.05  # a turn of a loop that only lists its splits
ALL_LISTED_WITHIN_S = 1.0  # all turns of such a loop
_STAGE = re.compile(r"(?i)stage|phase|step")


@dataclass(frozen=True)
class RunTrace:
    """What a part keeps of its latest run."""

    ended_at: float
    has_worked: bool
    is_short: bool  # of its cap
    rule: Patience | None = None
    prior_run: PriorRun | None = None  # under that rule


@dataclass(eq=False)
class PartRecord:
    """A fold, stage, trial or task. It holds runs, or is only timed."""

    began_at: float
    name: str | None = None
    params: events.Params = field(default_factory=dict)
    is_implied: bool = False  # by its run, since nothing else tells of it
    ended_at: float | None = None
    state: events.PartState | None = None
    value: float | None = None
    was_left: bool = False
    runs: int = 0
    run: RunTrace | None = None
    estimated: events.PartEstimated | None = None

    def left_at(self, now: float) -> Distribution | None:
        """By a forecast of its own, counted down since that was made."""
        if self.estimated is None:
            return None
        return from_values(
            np.maximum(np.array(self.estimated.seconds) - now + self.estimated.at, 0)
        )

    def seconds(self, now: float) -> float:
        """How long it took, or has taken by now."""
        return max((now if self.ended_at is None else self.ended_at) - self.began_at, 0.0)


@dataclass
class Group:
    """Parts that are alike: those of one loop, or those of one name in a row."""

    label: str
    loop: events.PartsPlanned | None = None
    parts: list[PartRecord] = field(default_factory=list)

    @property
    def to_come(self) -> int | None:
        """By its loop's own count."""
        loop = self.loop
        if loop is None or (loop.count is None and not loop.is_over):
            return None
        return 0 if loop.is_over else max((loop.count or 0) - loop.done_before - len(self.parts), 0)

    def name_at(self, place: int) -> str:
        """What the user calls one of its parts."""
        number = place + 1 + (self.loop.done_before if self.loop else 0)
        return self.parts[place].name or f"{self.label} {number:,}"

    def next_params(self) -> events.Params:
        """Those that its loop has planned for the next part."""
        loop = self.loop
        if not (loop and loop.params and loop.count):
            return {}
        place = min(loop.done_before + len(self.parts), loop.count - 1)
        return loop.params[place * len(loop.params) // loop.count]

    @property
    def is_open(self) -> bool:
        """Whether its loop may begin another part."""
        return self.loop is not None and self.to_come != 0


def label_for(name: str) -> str:
    """What alike parts share of their names, as "fold 1" and "fold 2" do. Stages are not alike."""
    stem = re.sub(r"[\W_]*\d[\d\W_]*(of \d+)?$", "", name)
    return stem if stem and not _STAGE.search(stem) else name


def _loop_of(part: int) -> int:
    return part - part % PARTS_TO_A_LOOP


def _gives_way(outer: Group, loop: events.PartsPlanned) -> bool:
    """A printed loop gives way to a surer one if it has no count, or to one that it lay within."""
    assert outer.loop
    if outer.loop.told_by not in ("headings", "count"):
        return False
    if loop.told_by in ("headings", "count"):
        return loop.at <= outer.loop.at and loop.unit == "trial" and len(outer.parts) > 1
    return outer.loop.count is None or (loop.unit == outer.label and len(outer.parts) < 2)


class JobState:
    """The parts of a job, in groups. A command with one fit has one part, and is no job."""

    def __init__(self) -> None:
        self.plan: events.JobPlanned | None = None
        self.recalled: events.JobRecalled | None = None
        self.groups: list[Group] = []
        self.running: dict[int, PartRecord] = {}  # but for an implied one
        self.names_left: list[str] = []
        self.begun = self.ended = 0
        self.names_skipped = 0  # stages before the first that began, as after a restart
        self.splits_listed: int | None = None  # by a splitter, before any of them was used
        self.announced_at = 0.0  # of the latest loop or part, which shows that start-up was over
        self.run_part: PartRecord | None = None  # that the latest run is in
        self.latest_value: float | None = None
        self._inner_loops: set[int] = set()  # within a part, so that their own parts are none

    @property
    def latest(self) -> PartRecord | None:
        """The part that began last."""
        return next((group.parts[-1] for group in reversed(self.groups) if group.parts), None)

    def apply(self, event: events.OfJob) -> None:
        if isinstance(event, events.PartsPlanned | events.PartBegan):
            self.announced_at = event.at
        match event:
            case events.PartBegan() if _loop_of(event.part) not in self._inner_loops:
                self._begin(event)
            case events.PartEnded() if part := self.running.pop(event.part, None):
                part.params, part.was_left = event.params or part.params, event.was_left
                self._end(part, event.at, event.state, event.value)
            case events.PartsPassed():
                self._fill_in(event)
            case events.JobPlanned():
                self.plan, self.names_left = event, list(event.names)
            case events.JobRecalled():
                self.recalled = event
            case events.PartsPlanned():
                self._plan_loop(event)
            case events.PartEstimated() if part := self.running.get(event.part):
                part.estimated = event

    def begin_run(self, at: float) -> None:
        """A run is of the part that it begins in. Outside all parts and loops, it is a part."""
        self.end_implied(at)
        latest, group = self.latest, self.groups[-1] if self.groups else None
        is_late = latest and not latest.is_implied and at + SLACK_S < (latest.ended_at or 0)
        loop = group.loop if group and group.is_open else None
        if self.running or (is_late and latest and at >= latest.began_at - SLACK_S):
            self.run_part = next(reversed(self.running.values()), latest)
        elif loop and (loop.count or loop.told_by != "headings"):
            self.run_part = None
        else:
            self.run_part = self._add(PartRecord(at, self._next_name(None), is_implied=True), FIT)
        if self.run_part:
            self.run_part.runs += 1

    def drop_false_start(self, next_began_at: float = math.inf) -> None:
        """Takes back an implied part whose run did no work, or was at work after the next began."""
        part = self.run_part
        is_open = part and part.is_implied and part.ended_at is None
        if (
            part
            and is_open
            and part.run
            and (not part.run.has_worked or next_began_at < part.run.ended_at)
        ):
            self._drop_implied(part.began_at)

    def end_implied(self, at: float, state: events.PartState = "finished") -> None:
        """Ends the part that a run alone stands for: when that run ended, or else now."""
        part = self.run_part
        if part and part.is_implied and part.ended_at is None:
            self._end(part, max(part.run.ended_at if part.run else at, part.began_at), state, None)

    def end_all(self, ended: events.Ended) -> None:
        """A part that the job's failure has cut short is not done."""
        if ended.outcome == "finished":
            self.end_implied(ended.at)
            for number in list(self.running):
                self._end(self.running.pop(number), ended.at, "finished", None)
        elif (last := self.latest) and (last.was_left or last.state == "failed"):
            group, last.state, last.ended_at = self.groups[-1], "failed", None
            group.loop, self.ended = (
                group.loop and replace(group.loop, is_over=False),
                self.ended - 1,
            )

    def _plan_loop(self, loop: events.PartsPlanned) -> None:
        group = next((it for it in self.groups[-3:] if it.loop and it.loop.loop == loop.loop), None)
        if loop.told_by == "listed":
            self.splits_listed = loop.count
        elif group and group.loop:
            group.loop = replace(loop, runs_each=loop.runs_each or group.loop.runs_each)
            has_worked = any(it.runs or it.seconds(loop.at) > LISTED_WITHIN_S for it in group.parts)
            has_worked |= sum(it.seconds(loop.at) for it in group.parts) > ALL_LISTED_WITHIN_S
            if loop.is_over and loop.told_by in ("splitter", "headings") and not has_worked:
                self._drop(group)
                self.splits_listed = len(group.parts) if len(group.parts) == loop.count else None
        elif loop.is_over:
            self._inner_loops.discard(loop.loop)
        elif loop.loop not in self._inner_loops:
            self._open_loop(loop)

    def _open_loop(self, loop: events.PartsPlanned) -> None:
        """The outermost loop is the job's. One within it tells only how many runs a part has."""
        outer = self.groups[-1] if self.groups else None
        if self.plan and self.plan.is_explicit and loop.told_by != "loop":
            self._inner_loops.add(loop.loop)
            return
        if outer and outer.loop and not outer.loop.is_over and (self.running or outer.is_open):
            if not _gives_way(outer, loop):
                self._inner_loops.add(loop.loop)
                is_same = loop.unit == outer.label or loop.count == outer.loop.count
                if not (is_same or outer.loop.runs_each):
                    outer.loop = replace(outer.loop, runs_each=loop.count)
                return
            self._inner_loops.add(outer.loop.loop)
            self._drop(outer)
        self.drop_false_start()
        self._drop_implied(loop.at)
        self.end_implied(loop.at)
        self.groups.append(Group(loop.unit, loop))

    def _drop(self, group: Group) -> None:
        """Takes back parts that turned out to be none."""
        self.groups = [it for it in self.groups if it is not group]
        self.running = {key: it for key, it in self.running.items() if it not in group.parts}
        self.begun -= len(group.parts)
        self.ended -= sum(it.ended_at is not None for it in group.parts)

    def _begin(self, event: events.PartBegan) -> None:
        part, group = (
            PartRecord(event.at, params=event.params),
            self.groups[-1] if self.groups else None,
        )
        if self.run_part and self.run_part.is_implied:
            self._adopt_implied(part, self.run_part)
            group = self.groups[-1] if self.groups else None
        loop = group.loop if group and group.is_open else None
        fits_the_names = not (group and loop and (group.to_come or 0) > len(self.names_left))
        part.name = self._next_name(event.name) if event.name or fits_the_names else None
        if group and loop:
            part.params = group.next_params() or part.params
        self.running[event.part] = self._add(part, PART)

    def _fill_in(self, passed: events.PartsPassed) -> None:
        """Adds parts that were only counted. They are taken to have ended evenly."""
        group = self.groups[-1] if self.groups else None
        if group is None or passed.loop != (group.loop and group.loop.loop):
            return  # they were within a part
        if passed.loop is None and (self.running or group.label != FIT):
            return
        count = min(passed.count, PARTS_TO_A_LOOP)
        workers = group.loop.workers if group.loop else 1
        for place in reversed(range(count)):
            step_s = passed.seconds / count
            ended_at = passed.at - place * step_s
            part = PartRecord(ended_at - workers * step_s, is_implied=group.loop is None)
            part.params = group.next_params()
            group.parts.append(part)
            self.begun += 1
            self._end(part, ended_at, "finished", None)

    def _adopt_implied(self, part: PartRecord, latest: PartRecord) -> None:
        """Runs that began within the part, but were told of first, are its own."""
        since = part.began_at - SLACK_S
        if latest.ended_at is None and latest.run and not latest.run.has_worked:
            since = min(since, latest.began_at)  # a Tracker that was made before its part began
        if adopted := self._drop_implied(since):
            part.runs, part.run, self.run_part = len(adopted), adopted[0].run, part
        self.end_implied(part.began_at)

    def _next_name(self, given: str | None) -> str | None:
        """A part with no name is the next stage. A later stage shows that those before are done."""
        if given is None:
            return self.names_left.pop(0) if self.names_left else None
        if given in self.names_left:
            place = self.names_left.index(given)
            skipped = 0 if self.running or self.begun else place
            self.names_skipped += skipped
            del self.names_left[place - skipped : place + 1]
        return given

    def _add(self, part: PartRecord, unnamed: str) -> PartRecord:
        plan, group = self.plan, self.groups[-1] if self.groups else None
        is_stage = bool(plan and plan.names) or not (part.params or (plan and plan.workers > 1))
        label = label_for(part.name) if part.name and is_stage else None
        is_in_loop = group and group.loop and not group.loop.is_over and not part.is_implied
        if not (group and is_in_loop and label in (None, group.label)):
            label = label or unnamed
            if group is None or group.loop or group.label != label:
                self.groups.append(group := Group(label))
        group.parts.append(part)
        self.begun += 1
        return part

    def _drop_implied(self, since: float) -> list[PartRecord]:
        """Takes back the fits since then, the latest first: they were within a part after all."""
        dropped = []
        while self.groups and (parts := self.groups[-1].parts):
            if not (parts[-1].is_implied and parts[-1].began_at >= since):
                break
            dropped.append(part := parts.pop())
            self.begun, self.ended = self.begun - 1, self.ended - (part.ended_at is not None)
            self.names_left[:0] = [part.name] if part.name else []
            self.run_part = None
            if not parts:
                self.groups.pop()
        return dropped

    def _end(
        self, part: PartRecord, at: float, state: events.PartState, value: float | None
    ) -> None:
        part.ended_at, part.state, part.value = at, state, value
        self.ended += 1
        self.latest_value = self.latest_value if value is None else value
