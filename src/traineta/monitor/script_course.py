"""How far a shell script has come through its trainings, told as the parts of a job."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from traineta.cluster.trainings import Sign, Step, sign_of_switches, step_of
from traineta.forecast.state import events
from traineta.monitor.script_processes import Exited, Started
from traineta.portable.part_counter import new_number

LONGEST_TURN = 8  # trainings that take turns, as a pretraining and a fine-tuning for each seed do


@dataclass(eq=False)
class _Entry:
    """A step, and what has become of it."""

    step: Step
    began_at: float | None = None
    is_over: bool = False  # it has exited, or the script has passed it by
    has_fitted: bool = False

    @property
    def is_waiting(self) -> bool:
        return self.began_at is None and not self.is_over


@dataclass
class _Turn:
    """A part of the job: one training, or several that always come together."""

    entries: list[_Entry]
    has_begun: bool = False  # as far as has been told
    has_ended: bool = False

    @property
    def began_at(self) -> float | None:
        times = (entry.began_at for entry in self.entries if entry.began_at is not None)
        return min(times, default=None)

    @property
    def is_over(self) -> bool:
        return all(entry.is_over for entry in self.entries)


@dataclass
class _Series:
    """Turns that are alike, so that each can be timed by the others."""

    turns: list[_Turn]
    number: int = field(default_factory=new_number)
    plan: events.PartsPlanned | None = None  # as last told


class ScriptCourse:
    """Matches the programs that start to a script's steps, and tells what is done and to come."""

    def __init__(self, steps: Sequence[Step]) -> None:
        self._entries = [_Entry(step) for step in steps]
        self._running: dict[int, _Entry] = {}
        trainings = [entry for entry in self._entries if entry.step.trains]
        sure = [entry for entry in trainings if entry.step.place.is_sure]
        self._series = list(_in_series(sure))  # those that are not over
        # One that would only take the place of a sure training adds none.
        sides = {branch for entry in sure for branch in entry.step.place.branches}
        self._possible = [
            entry
            for entry in trainings
            if not entry.step.place.is_sure
            and not any((fork, not side) in sides for fork, side in entry.step.place.branches)
        ]
        self._last_exit_at = 0.0
        self._foreseen: int | None = 0

    def start(self, started: Started) -> Step:
        """Notes a program's start, and gives its step, with the flags that it really has."""
        actual = step_of(started.program, started.arguments)
        entry = self._entry_for(started)
        if entry is None:
            return actual
        entry.began_at = started.at
        self._running[started.pid] = entry
        self._pass_by(entry)
        # The step's own cap may be the user's, from `--epochs`.
        epochs = entry.step.epochs or actual.epochs
        return replace(
            entry.step, epochs=epochs, patience=actual.patience, min_delta=actual.min_delta
        )

    def note_an_unseen_fit(self) -> None:
        """Notes a fit that was over before any program was seen. It is that of the first step."""
        first = self._entries[0]
        if first.step.trains and first.step.place.is_sure:
            first.is_over = True
            first.has_fitted = True

    def note_a_fit(self) -> None:
        """Notes that what runs has shown its progress, by which it can be timed."""
        for entry in self._running.values():
            entry.has_fitted = True

    def exit(self, exited: Exited) -> None:
        entry = self._running.pop(exited.pid, None)
        if entry and entry.step.trains:
            self._last_exit_at = exited.at
        if entry and not entry.step.place.repeats:
            entry.is_over = True

    def finish(self) -> None:
        """Notes that the script has come to a good end, so that nothing is left to come."""
        for entry in self._entries:
            entry.is_over = True

    def news(self, at: float) -> Iterator[events.Event]:
        """The events of all that has changed."""
        while self._series:
            series = self._series[0]
            yield from _news_of(series, at, self._last_exit_at)
            if not all(turn.is_over for turn in series.turns):
                break
            del self._series[0]
        foreseen = self._count_untimed()
        if foreseen != self._foreseen:
            self._foreseen = foreseen
            yield events.Foreseen(at, foreseen, "shell")

    def _entry_for(self, started: Started) -> _Entry | None:
        """The first step to come that has these arguments, or else the next of that program."""
        candidates = [
            entry
            for entry in self._entries
            if entry.step.program == started.program
            and (entry.is_waiting or (entry.step.place.repeats and not entry.is_over))
        ]
        for entry in candidates:
            if entry.step.is_started_by(started.arguments):
                return entry
        is_other_work = sign_of_switches(started.arguments) is Sign.OTHER_WORK
        if not candidates or (is_other_work and candidates[0].step.trains):
            return None
        return candidates[0]

    def _pass_by(self, started: _Entry) -> None:
        """Strikes off the steps that can no longer come, now that this one has started."""
        place = started.step.place
        is_earlier = True
        for entry in self._entries:
            other = entry.step.place
            if entry is started:
                is_earlier = False
            elif other.repeats and place.repeats:
                continue  # the next turn may come to it
            elif entry.is_waiting or other.repeats:
                is_behind = is_earlier and (
                    other.lane in (0, place.lane) or other.wave < place.wave
                )
                entry.is_over |= is_behind or other.excludes(place)

    def _count_untimed(self) -> int | None:
        """How many trainings follow that the present ones cannot time; None if that is open."""
        for entry in self._possible:
            if entry.is_waiting or (entry.step.place.repeats and not entry.is_over):
                return None
        count = 0
        for series in self._series:
            if series is self._series[0] and series.plan:
                # Each training of a turn is timed once it has been seen in any turn.
                _, *columns = zip(*(turn.entries for turn in series.turns), strict=True)
                unseen = [column for column in columns if not any(map(_is_timed, column))]
                count += sum(not entry.is_over for column in unseen for entry in column)
            else:
                count += sum(not entry.is_over for turn in series.turns for entry in turn.entries)
        return count


def _is_timed(entry: _Entry) -> bool:
    return entry.has_fitted or (entry.is_over and entry.began_at is not None)


def _news_of(series: _Series, at: float, last_exit_at: float) -> Iterator[events.OfParts]:
    """A series' plan, if that has changed, and the parts that have begun or ended."""
    begun = [turn for turn in series.turns if turn.began_at is not None]
    if not (begun or series.turns[0].entries[0].has_fitted):
        return
    passed = sum(turn.is_over and turn.began_at is None for turn in series.turns)
    running = sum(not turn.is_over for turn in begun)
    first_at = min((turn.began_at or 0.0 for turn in begun), default=last_exit_at)
    if passed:
        # They may have run unseen between two looks. Their fits are then no parts of their own.
        first_at = min(first_at, last_exit_at)
    unit = "training" if len(series.turns[0].entries) == 1 else "round"
    plan = series.plan or events.PartsPlanned(
        first_at, series.number, unit, len(series.turns), "shell"
    )
    plan = replace(plan, done_before=passed, workers=max(plan.workers, running))
    if plan != series.plan:
        yield replace(plan, at=at) if series.plan else plan
        series.plan = plan
    for number, turn in enumerate(series.turns, start=series.number):
        if turn.began_at is not None and not turn.has_begun:
            turn.has_begun = True
            yield events.PartBegan(turn.began_at, number)
        if turn.has_begun and turn.is_over and not turn.has_ended:
            turn.has_ended = True
            yield events.PartEnded(at, number)
    if all(turn.is_over for turn in series.turns):
        yield replace(plan, at=at, is_over=True)


def _in_series(trainings: list[_Entry]) -> Iterator[_Series]:
    """Trainings are alike if they have the same program and the same cap."""
    kinds = [(entry.step.program, entry.step.epochs) for entry in trainings]
    first = 0
    while first < len(trainings):
        length = _length_of_turn(kinds[first : first + 2 * LONGEST_TURN])
        pattern = kinds[first : first + length]
        turns = []
        while kinds[first : first + length] == pattern:
            turns.append(_Turn(trainings[first : first + length]))
            first += length
        yield _Series(turns)


def _length_of_turn(kinds: Sequence[object]) -> int:
    """The length of the shortest pattern with which the kinds begin twice; 1 if there is none."""
    for length in range(1, LONGEST_TURN + 1):
        if kinds[:length] == kinds[length : 2 * length]:
            return length
    return 1
