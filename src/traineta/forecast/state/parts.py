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
from traineta.portable.plan import Mode

# The labels of parts that have no name and are in no loop.
FIT = "fit"
PART = "part"

SLACK_S = 0.05  # between the clocks of two reports
LOOKED_WITHIN_S = 0.5  # a loop is seen on the stack so soon after it has begun
LISTED_WITHIN_S = 0.05  # a turn of a loop that only lists its splits
ALL_LISTED_WITHIN_S = 1.0  # all turns of such a loop
NUMBERED_WITHIN = 128  # parts before one that runs, among which some have ended

_PRINTED = ("headings", "count")  # the loops that are known only from the output
_MAY_LIST = ("splitter", "headings")  # those whose turns may hold no work
_STAGE = re.compile("stage|phase|step", re.IGNORECASE)
# The end of "fold_2", "seed 1.3" or "fold 2 of 5".
_NUMBERING = re.compile(
    r"""
    [\W_]*        # what sets it apart from the name
    \d [\d\W_]*   # numbers, and what lies between them
    (of\ \d+)?    # a total
    $
    """,
    re.VERBOSE,
)


@dataclass(frozen=True)
class RunTrace:
    """What a part keeps of its latest run."""

    ended_at: float
    has_worked: bool
    is_short: bool  # of its cap
    rule: Patience | None = None
    prior_run: PriorRun | None = None  # under that rule
    share_of_cap: float | None = None


@dataclass
class InnerLoop:
    """A loop within a part. Its turns are counted, and are no parts."""

    began_at: float
    count: int = 0
    done: int = 0


@dataclass(eq=False)
class PartRecord:
    """A fold, stage, trial or task. It holds runs, or is only timed."""

    began_at: float
    name: str | None = None
    params: events.Params = field(default_factory=dict)
    own_number: int | None = None
    is_implied: bool = False  # by its run, since nothing else tells of it
    ended_at: float | None = None
    state: events.PartState | None = None
    value: float | None = None
    was_left: bool = False
    runs: int = 0
    run: RunTrace | None = None
    estimated: events.PartEstimated | None = None
    inner_loops: list[InnerLoop] = field(default_factory=list)
    paused_at: float | None = None
    paused_s: float = 0.0  # in the pauses that are over

    @property
    def longest_loop(self) -> InnerLoop | None:
        """The loop within it that has the most turns, since several sources may tell of one."""
        counted = (loop for loop in self.inner_loops if loop.count)
        return max(counted, key=lambda loop: loop.count, default=None)

    def left_at(self, now: float) -> Distribution | None:
        """The time left by the part's own forecast, counted down since that was made."""
        if self.estimated is None:
            return None
        seconds = np.array(self.estimated.seconds) - self._worked_until(now) + self.estimated.at
        return from_values(np.maximum(seconds, 0))

    def seconds(self, now: float) -> float:
        """How long it took, or has taken by now, without its pauses."""
        return max(self._worked_until(now) - self.began_at - self.paused_s, 0.0)

    def pause(self, event: events.PartPaused) -> None:
        """Stops its clock, or starts that again. A forecast from before the pause then lapses."""
        if self.paused_at is not None:
            self.paused_s += event.at - self.paused_at
            self.estimated = None
        self.paused_at = event.at if event.is_paused else None

    def _worked_until(self, now: float) -> float:
        if self.paused_at is not None:
            return self.paused_at
        return now if self.ended_at is None else self.ended_at


@dataclass
class Group:
    """Parts that are alike: those of one loop, or those of one name in a row."""

    label: str
    loop: events.PartsPlanned | None = None
    parts: list[PartRecord] = field(default_factory=list)

    @property
    def to_come(self) -> int | None:
        """How many parts are yet to begin, by its loop's own count; None if there is none."""
        loop = self.loop
        if loop is None:
            return None
        if loop.is_over:
            return 0
        if loop.count is None:
            return None
        return max(loop.count - loop.done_before - len(self.parts), 0)

    @property
    def done_before(self) -> int:
        """How many turns of its loop an earlier process has done."""
        return self.loop.done_before if self.loop else 0

    def name_at(self, place: int) -> str:
        """What the user calls one of its parts."""
        return self.parts[place].name or f"{self.label} {self._number_at(place):,}"

    def _number_at(self, place: int) -> int:
        """A part's own number. One that has none yet counts on from those that began before it."""
        own_number = self.parts[place].own_number
        if own_number is not None:
            return own_number
        numbers = [
            (part.own_number, distance)
            for distance, part in enumerate(
                self.parts[max(place - NUMBERED_WITHIN, 0) : place][::-1]
            )
            if part.own_number is not None
        ]
        if not numbers:
            return place + 1 + self.done_before
        highest, distance = max(numbers)
        return highest + distance + 1

    def next_params(self) -> events.Params:
        """The parameters that its loop has planned for the next part."""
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
    stem = _NUMBERING.sub("", name)
    if not stem or _STAGE.search(stem):
        return name
    return stem


def _loop_of(part: int) -> int:
    """The number of the loop that a part is in, by the part's number."""
    return part - part % PARTS_TO_A_LOOP


def _gives_way(outer: Group, loop: events.PartsPlanned) -> bool:
    """Whether a new loop takes the place of the outer one, rather than lying within it.

    A printed loop gives way to a surer one if it has no count, or to one that it lay within.
    """
    assert outer.loop
    if loop.told_by == "frames" and outer.loop.told_by in (*_PRINTED, "bar", "splitter"):
        # The frames show all loops of their program. A printed one may be a shell's, around it.
        return outer.loop.told_by not in _PRINTED or outer.loop.at >= loop.at - LOOKED_WITHIN_S
    if outer.loop.told_by not in _PRINTED:
        return False
    if loop.told_by in _PRINTED:
        return loop.at <= outer.loop.at and loop.unit == "trial" and len(outer.parts) > 1
    if loop.told_by == "shell" and loop.count == outer.loop.count:
        return True
    is_same_loop = loop.unit == outer.label and len(outer.parts) < 2
    return outer.loop.count is None or is_same_loop


def _has_worked(group: Group, now: float) -> bool:
    """Whether its parts held runs, or took longer than it takes to list splits."""
    if any(part.runs or part.seconds(now) > LISTED_WITHIN_S for part in group.parts):
        return True
    return sum(part.seconds(now) for part in group.parts) > ALL_LISTED_WITHIN_S


def _began_within(part: PartRecord | None, at: float) -> bool:
    """Whether a run that began at that time lay in a part whose end was reported before it."""
    if part is None or part.is_implied:
        return False
    return at >= part.began_at - SLACK_S and at + SLACK_S < (part.ended_at or 0)


class JobState:
    """The parts of a job, in groups. A command with one fit has one part, and is no job."""

    def __init__(self) -> None:
        self.plan: events.JobPlanned | None = None
        self.recalled: events.JobRecalled | None = None
        self.groups: list[Group] = []
        self.running: dict[int, PartRecord] = {}  # but for an implied one
        self.names_left: list[str] = []
        self.begun = 0
        self.ended = 0
        self.names_skipped = 0  # stages before the first that began, as after a restart
        self.splits_listed: int | None = None  # by a splitter, before any of them was used
        self.announced_at = 0.0  # of the latest loop or part, which shows that start-up was over
        self.run_part: PartRecord | None = None  # the part that the latest run is in
        self.latest_value: float | None = None
        self.foreseen: dict[str, int | None] = {}  # the fits after the present loops, by teller
        self._inner_loops: dict[int, InnerLoop] = {}  # by their numbers

    @property
    def latest(self) -> PartRecord | None:
        """The part that began last."""
        for group in reversed(self.groups):
            if group.parts:
                return group.parts[-1]
        return None

    @property
    def present_group(self) -> Group | None:
        """The group that began last."""
        return self.groups[-1] if self.groups else None

    @property
    def whole_record(self) -> events.JobRecord | None:
        """The record of the last job, if that ran from its start to its end."""
        if self.recalled and self.recalled.record.is_whole:
            return self.recalled.record
        return None

    @property
    def planned_total(self) -> int | None:
        """The number of parts that the user has stated."""
        return self.plan.total if self.plan else None

    @property
    def fits_foreseen(self) -> int:
        """How many fits have been counted after those of the present loops."""
        counts = dict(self.foreseen)
        first = self.groups[0].loop if self.groups else None
        if first and first.told_by in _PRINTED and first.count == counts.get("shell"):
            # The shell prints its own loop, and none of its commands has been seen yet.
            counts["shell"] = 0
        return sum(count or 0 for count in counts.values())

    @property
    def foresees_more(self) -> bool:
        """Whether fits follow whose number is not known."""
        return None in self.foreseen.values()

    @property
    def planned_workers(self) -> int:
        """How many parts may run at once, by the present loop or by the user's word."""
        group = self.present_group
        by_loop = group.loop.workers if group and group.loop else 1
        by_plan = self.plan.workers if self.plan else 1
        return max(by_loop, by_plan)

    def best_value(self, mode: Mode) -> float | None:
        """The best finite value of a part that has finished; None if there is none."""
        parts = (part for group in self.groups for part in group.parts if part.state == "finished")
        values = (part.value for part in parts if part.value is not None)
        choose = min if mode == "min" else max
        return choose(filter(math.isfinite, values), default=None)

    def apply(self, event: events.OfJob) -> None:
        """Folds an event into the parts. One about a part that does not run is passed over."""
        if isinstance(event, events.PartsPlanned | events.PartBegan):
            self.announced_at = event.at
        match event:
            case events.PartBegan() if _loop_of(event.part) not in self._inner_loops:
                self._begin(event)
            case events.PartEnded() if event.part in self.running:
                part = self.running.pop(event.part)
                part.params = event.params or part.params
                part.was_left = event.was_left
                if event.own_number is not None:
                    part.own_number = event.own_number
                self._end(part, event.at, event.state, event.value)
            case events.PartEnded() if _loop_of(event.part) in self._inner_loops:
                self._inner_loops[_loop_of(event.part)].done += 1
            case events.PartsPassed() if event.loop is not None and event.loop in self._inner_loops:
                self._inner_loops[event.loop].done += event.count
            case events.PartsPassed():
                self._fill_in(event)
            case events.JobPlanned():
                self.plan = event
                self.names_left = list(event.names)
            case events.JobRecalled():
                self.recalled = event
            case events.Foreseen():
                self.foreseen[event.teller] = event.count
            case events.PartsPlanned():
                self._plan_loop(event)
            case events.PartPaused() if event.part in self.running:
                self.running[event.part].pause(event)
            case events.PartEstimated() if event.part in self.running:
                self.running[event.part].estimated = event

    def begin_run(self, at: float) -> None:
        """Counts a run in the part that it begins in. Outside all parts and loops, it is a part."""
        self.end_implied(at)
        self.run_part = self._part_for_run(at)
        if self.run_part:
            self.run_part.runs += 1

    def drop_false_start(self, next_began_at: float = math.inf) -> None:
        """Takes back an implied part whose run did no work, or was at work after the next began."""
        part = self._open_implied_part()
        if part is None or part.run is None:
            return
        if not part.run.has_worked or next_began_at < part.run.ended_at:
            self._drop_implied(part.began_at)

    def end_implied(self, at: float, state: events.PartState = "finished") -> None:
        """Ends the part that a run alone stands for: when that run ended, or else now."""
        part = self._open_implied_part()
        if part is None:
            return
        ended_at = part.run.ended_at if part.run else at
        self._end(part, max(ended_at, part.began_at), state, None)

    def end_all(self, ended: events.Ended) -> None:
        """Ends the parts with the job. One that the job's failure has cut short is not done."""
        if ended.outcome == "finished":
            self.foreseen = dict.fromkeys(self.foreseen, 0)
            self.end_implied(ended.at)
            for number in list(self.running):
                self._end(self.running.pop(number), ended.at, "finished", None)
            return
        last = self.latest
        if last and (last.was_left or last.state == "failed"):
            last.state = "failed"
            last.ended_at = None
            self.ended -= 1
            group = self.groups[-1]
            if group.loop:
                group.loop = replace(group.loop, is_over=False)

    def _open_group(self) -> Group | None:
        """The present group, if its loop may begin another part."""
        group = self.present_group
        return group if group and group.is_open else None

    def _open_implied_part(self) -> PartRecord | None:
        """The part that the latest run alone stands for, if that part has not ended."""
        part = self.run_part
        if part and part.is_implied and part.ended_at is None:
            return part
        return None

    def _part_for_run(self, at: float) -> PartRecord | None:
        """The part of a run that begins, which may be a new one; None between a loop's parts."""
        if self.running:
            return next(reversed(self.running.values()))
        if _began_within(self.latest, at):
            return self.latest
        group = self._open_group()
        loop = group.loop if group else None
        if loop and (loop.count or loop.told_by != "headings"):
            return None
        return self._add(PartRecord(at, self._next_name(None), is_implied=True), FIT)

    def _plan_loop(self, loop: events.PartsPlanned) -> None:
        group = self._recent_group_of(loop)
        if loop.told_by == "listed":
            self.splits_listed = loop.count
        elif group:
            self._update_loop(group, loop)
        elif loop.loop in self._inner_loops:
            self._update_inner_loop(loop)
        elif not loop.is_over:
            self._open_loop(loop)

    def _update_inner_loop(self, loop: events.PartsPlanned) -> None:
        """Keeps its latest count. One that only listed its splits has none."""
        inner = self._inner_loops[loop.loop]
        inner.count = loop.count or inner.count
        if loop.is_over:
            del self._inner_loops[loop.loop]
            if loop.told_by in _MAY_LIST and loop.at - inner.began_at < ALL_LISTED_WITHIN_S:
                inner.count = 0

    def _recent_group_of(self, loop: events.PartsPlanned) -> Group | None:
        for group in self.groups[-3:]:
            if group.loop and group.loop.loop == loop.loop:
                return group
        return None

    def _update_loop(self, group: Group, loop: events.PartsPlanned) -> None:
        """Keeps the latest plan of a group's loop. One that only listed its splits is dropped."""
        assert group.loop
        group.loop = replace(loop, runs_each=loop.runs_each or group.loop.runs_each)
        may_have_listed = loop.is_over and loop.told_by in _MAY_LIST
        if may_have_listed and not _has_worked(group, loop.at):
            self._drop(group)
            self.splits_listed = len(group.parts) if len(group.parts) == loop.count else None

    def _open_loop(self, loop: events.PartsPlanned) -> None:
        """Begins a group for the outermost loop. An inner one tells how many runs a part has."""
        if self.plan and self.plan.is_explicit and loop.told_by != "loop":
            self._inner_loops[loop.loop] = InnerLoop(loop.at)
            return
        if loop.told_by == "shell":
            self._drop_loops_since(loop.at)
        outer = self.present_group
        if outer and outer.loop and not outer.loop.is_over and (self.running or outer.is_open):
            if not _gives_way(outer, loop):
                self._nest(loop, outer)
                return
            self._inner_loops[outer.loop.loop] = InnerLoop(outer.loop.at)
            self._drop(outer)
        self.drop_false_start()
        self._drop_implied(loop.at)
        self.end_implied(loop.at)
        self.groups.append(Group(loop.unit, loop))

    def _nest(self, loop: events.PartsPlanned, outer: Group) -> None:
        """Notes a loop within a part. Unless it is the outer one seen twice, it counts the runs."""
        assert outer.loop
        inner = InnerLoop(loop.at, loop.count or 0, loop.done_before)
        self._inner_loops[loop.loop] = inner
        if outer.parts and outer.parts[-1].ended_at is None:
            outer.parts[-1].inner_loops.append(inner)
        is_same = loop.unit == outer.label or loop.count == outer.loop.count
        if {"frames", "shell"} & {loop.told_by, outer.loop.told_by}:
            is_same = outer.loop.told_by == "frames" and loop.told_by != "loop"
        if not (is_same or outer.loop.runs_each):
            outer.loop = replace(outer.loop, runs_each=loop.count)

    def _drop_loops_since(self, since: float) -> None:
        """Takes back the loops of commands that ran before their shell's loop was told of."""
        for group in self.groups:
            loop = group.loop
            if (
                loop
                and loop.told_by != "shell"
                and group.parts
                and group.parts[0].began_at >= since
            ):
                self._inner_loops[loop.loop] = InnerLoop(loop.at)
                self._drop(group)

    def _drop(self, group: Group) -> None:
        """Takes back parts that turned out to be none."""
        self.groups = [other for other in self.groups if other is not group]
        self.running = {
            number: part for number, part in self.running.items() if part not in group.parts
        }
        self.begun -= len(group.parts)
        self.ended -= sum(part.ended_at is not None for part in group.parts)

    def _begin(self, event: events.PartBegan) -> None:
        part = PartRecord(event.at, params=event.params, own_number=event.own_number)
        if self.run_part and self.run_part.is_implied:
            self._adopt_implied(part, self.run_part)
        group = self._open_group()
        outnumbers_names = group is not None and (group.to_come or 0) > len(self.names_left)
        if event.name or not outnumbers_names:
            part.name = self._next_name(event.name)
        if group:
            part.params = group.next_params() or part.params
        self.running[event.part] = self._add(part, PART)

    def _fill_in(self, passed: events.PartsPassed) -> None:
        """Adds parts that were only counted. They are taken to have ended evenly."""
        group = self.present_group
        if group is None:
            return
        # Those of any loop but the group's were within a part.
        loop_number = group.loop.loop if group.loop else None
        if passed.loop != loop_number:
            return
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
        """Gives a new part the runs that began within it, but were reported first."""
        since = part.began_at - SLACK_S
        if latest.ended_at is None and latest.run and not latest.run.has_worked:
            # A Tracker may be made before its part begins.
            since = min(since, latest.began_at)
        adopted = self._drop_implied(since)
        if adopted:
            part.runs = len(adopted)
            part.run = adopted[0].run
            self.run_part = part
        self.end_implied(part.began_at)

    def _next_name(self, given: str | None) -> str | None:
        """The name of a part that begins, which is struck off the stages that are left.

        A part with no name is the next stage. If the first part is a later stage, those before
        it are done.
        """
        if given is None:
            return self.names_left.pop(0) if self.names_left else None
        if given in self.names_left:
            place = self.names_left.index(given)
            is_first = not (self.running or self.begun)
            skipped = place if is_first else 0
            self.names_skipped += skipped
            del self.names_left[place - skipped : place + 1]
        return given

    def _add(self, part: PartRecord, default_label: str) -> PartRecord:
        self._group_for(part, default_label).parts.append(part)
        self.begun += 1
        return part

    def _group_for(self, part: PartRecord, default_label: str) -> Group:
        """The present group if the part is like its others, and otherwise a new one."""
        group = self.present_group
        label = self._label_by_name(part)
        if group and group.loop:
            is_in_loop = not (group.loop.is_over or part.is_implied)
            if is_in_loop and label in (None, group.label):
                return group
        elif group and group.label == (label or default_label):
            return group
        self.groups.append(Group(label or default_label))
        return self.groups[-1]

    def _label_by_name(self, part: PartRecord) -> str | None:
        """The label that a part's name gives. Trials and parallel tasks are alike by any name."""
        if not part.name:
            return None
        has_stages = self.plan and self.plan.names
        is_parallel = self.plan and self.plan.workers > 1
        if not has_stages and (part.params or is_parallel):
            return None
        return label_for(part.name)

    def _drop_implied(self, since: float) -> list[PartRecord]:
        """Takes back the fits since then, the latest first: they were within a part after all."""
        dropped = []
        while self.groups and self.groups[-1].parts:
            parts = self.groups[-1].parts
            if not (parts[-1].is_implied and parts[-1].began_at >= since):
                break
            part = parts.pop()
            dropped.append(part)
            self.begun -= 1
            if part.ended_at is not None:
                self.ended -= 1
            if part.name:
                self.names_left.insert(0, part.name)
            self.run_part = None
            if not parts:
                self.groups.pop()
        return dropped

    def _end(
        self, part: PartRecord, at: float, state: events.PartState, value: float | None
    ) -> None:
        part.ended_at = at
        part.state = state
        part.value = value
        self.ended += 1
        if value is not None:
            self.latest_value = value
