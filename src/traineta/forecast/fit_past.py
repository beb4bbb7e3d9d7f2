"""One fit of a recorded run, looked back on: its curve, and what other rules would have done."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.divergence import Divergence, find_divergence
from traineta.forecast.state.parts import PartRecord
from traineta.forecast.state.run_state import RunState
from traineta.forecast.stopping.rules import Stopper
from traineta.forecast.stopping.unstated import improving_mode
from traineta.portable.patience import Patience
from traineta.portable.plan import Mode

USUAL_PATIENCES = (2, 3, 5, 10, 20, 50, 100)
PATIENCE_FACTORS = (0.1, 0.25, 0.5, 0.75, 1, 1.5, 2)
CLEAR_MOVE = 4  # times the noise
LARGEST_SCORE = 100.0  # a value that grows beyond a percentage is a loss


@dataclass(frozen=True)
class Alternative:
    """Where the run would have stopped under another patience, and its best value by then.

    `stop` is None where the rule outlasts the record.
    """

    patience: int
    stop: int | None
    best: float


@dataclass(frozen=True, eq=False)
class FitPast:
    """A fit as it stood at its end. The arrays have an entry for each check."""

    values: Floats
    positions: Floats  # in `unit`
    times: Floats
    unit: str
    done: float
    is_at_cap: bool
    metric: str | None
    mode: Mode | None  # as it was stated
    divergence: Divergence | None
    part: PartRecord | None

    def best_check(self, mode: Mode, checks: int | None = None) -> int | None:
        """The index of the best among the first so many values."""
        losses = self.losses(mode)[:checks]
        finite = np.isfinite(losses)
        if not finite.any():
            return None
        return int(np.where(finite, losses, np.inf).argmin())

    def losses(self, mode: Mode) -> Floats:
        """The values, turned so that lower is better."""
        return self.values if mode == "min" else -self.values

    def alternatives(self, rule: Patience, is_runs_rule: bool) -> list[Alternative]:
        """The stops under other patience values, up to the first that outlasts the record.

        The values lie around the rule's if the run had that rule, and are otherwise the usual ones.
        """
        patiences: Sequence[int] = USUAL_PATIENCES
        if is_runs_rule:
            patiences = sorted({math.ceil(rule.patience * factor) for factor in PATIENCE_FACTORS})
        stopper = Stopper(rule)
        checks = 0
        alternatives: list[Alternative] = []
        for patience in patiences:
            # The other kinds count alike for any patience, so each goes on from the last.
            if rule.kind == "window" or not alternatives:
                stopper = Stopper(replace(rule, patience=patience))
                checks = 0
            while checks < len(self.values) and stopper.wait < patience:
                stopper.see(float(self.values[checks]))
                checks += 1
            has_fired = stopper.wait >= patience
            best = self.best_check(rule.mode, checks)
            value = math.nan if best is None else float(self.values[best])
            alternatives.append(Alternative(patience, checks if has_fired else None, value))
            if not has_fired:
                break
        return alternatives


def past_of_fit(state: RunState, shown: Sequence[tuple[float, float]]) -> FitPast:
    """The past of the state's present fit. `shown` has the time and position of each `Reached`."""
    checks = state.checks
    unit = state.unit
    positions = _positions_of_checks(state)
    times = np.array(checks.times)
    if shown:
        # The checks of a log are told many at a time, so only their places tell when they came.
        shown_at, shown_done = np.array(shown).T
        times = np.interp(positions, shown_done, shown_at)
    unit_name = unit.name
    done = unit.done
    numbering = state.plan.numbering
    if numbering:
        unit_name = numbering.unit
        positions = numbering.start + positions * numbering.spacing
        done = min(numbering.start + done * numbering.spacing, numbering.cap or math.inf)
    return FitPast(
        values=np.array(checks.values, dtype=float),
        positions=np.round(positions, 2),
        times=times,
        unit=unit_name,
        done=done,
        is_at_cap=unit.cap is not None and unit.done >= unit.cap,
        metric=state.metric,
        mode=state.mode,
        divergence=find_divergence(checks.values, checks.train_losses, state.mode),
        part=state.job.run_part,
    )


def noise_of(values: Floats) -> float:
    """How far values scatter about their trend, as a standard deviation."""
    finite = values[np.isfinite(values)].clip(-1e150, 1e150)
    if len(finite) < 3:
        return 0.0
    # For white noise, the median size of a second difference is 1.65 deviations.
    return float(np.median(np.abs(np.diff(finite, 2)))) / 1.65


def likely_mode(values: Sequence[float | None]) -> Mode:
    """Which way values with no stated direction are better: the way that they first clearly went.

    A loss may end above its start, by overfitting or by blowing up.
    """
    numbers = np.array(values, dtype=float)
    numbers = numbers[np.isfinite(numbers)].clip(-1e150, 1e150)
    if len(numbers) < 4:
        return improving_mode(values)
    if numbers[0] > 0 and numbers.max() > LARGEST_SCORE and _rises_ever_faster(numbers):
        return "min"
    moves = numbers - numbers[0]
    # A move lasts for two checks, since a score may well dip once at its start.
    lasting = np.where(moves[1:] * moves[:-1] > 0, np.abs([moves[1:], moves[:-1]]).min(axis=0), 0)
    clear = np.flatnonzero(lasting > CLEAR_MOVE * noise_of(numbers))
    if not len(clear):
        return improving_mode(values)
    if moves[clear[0]] < 0 or _rises_ever_faster(numbers):
        return "min"
    return "max"


def _rises_ever_faster(numbers: Floats) -> bool:
    """Whether the last quarter rose by more than all before it, as no score does."""
    turn = numbers[len(numbers) * 3 // 4 - 1]
    return bool(numbers[-1] - turn > 2 * abs(turn - numbers[0]))


def _positions_of_checks(state: RunState) -> Floats:
    """Where each check was made. Those with no place on record lie evenly between the others."""
    places = np.array(state.checks.places)
    before_resume = max(state.progress.checks - len(places), 0)
    numbers = np.arange(len(places)) + 1.0 + before_resume
    is_known = np.isfinite(places)
    if not is_known.any():
        return numbers
    known_numbers = np.append(0, numbers[is_known])
    known_places = np.append(0, places[is_known])
    positions: Floats = np.interp(numbers, known_numbers, known_places)
    return positions
