"""What a fit's curve suggests changing. A gain counts only where it stands out of the noise."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from traineta.forecast.fit_past import FitPast, noise_of
from traineta.portable.plan import Mode
from traineta.views import wording
from traineta.views.report.data import ReportData

LEAST_CHECKS = 5
LEAST_SAVING_S = 60.0
# These three are shares of the fit.
NOTABLE_SAVING = 0.1
LONG_PLATEAU = 0.4
LAST_STRETCH = 0.1
# These three are shares of the best value.
NEGLIGIBLE = 0.002
NOTABLE_GAIN = 0.005
NOTABLE_WORSENING = 0.05
# However noisy the curve, no more than these shares of its gain and its error are negligible.
MOST_OF_GAIN = 0.02
MOST_OF_ERROR = 0.05


def cause_of_divergence(fit: FitPast) -> str:
    """A clause on where and how a fit has diverged."""
    assert fit.divergence
    place = f"{fit.unit} {wording.place(fit.positions[fit.divergence.check - 1])}"
    return replace(fit.divergence, place=place).cause


def was_still_improving(fit: FitPast, mode: Mode) -> bool:
    """Whether the cap cut short a curve that had clearly gained in its last fifth."""
    losses = fit.losses(mode)
    best = fit.best_check(mode)
    count = len(losses)
    if best is None or count < LEAST_CHECKS or fit.divergence or not fit.is_at_cap:
        return False
    earlier_best = fit.best_check(mode, count - max(count // 5, 1))
    if earlier_best is None or best + 1 <= (1 - LAST_STRETCH) * count:
        return False
    noise = noise_of(losses[-max(count // 2, LEAST_CHECKS) :])
    least_gain = max(2 * noise, NOTABLE_GAIN * abs(losses[best]))
    return bool(losses[earlier_best] - losses[best] > least_gain)


def on_curve(report: ReportData) -> Iterator[str]:
    """Advice on the curve, the cap and the patience of a single run that is over."""
    fit = report.past.latest
    mode = report.rule.mode
    best = fit.best_check(mode)
    if best is None or len(fit.values) < LEAST_CHECKS or fit.divergence:
        return
    if was_still_improving(fit, mode):
        claim = "If higher is better, it" if report.is_direction_assumed and mode == "max" else "It"
        yield f"{claim} was still improving at its last {fit.unit}. A higher cap may do better."
        return
    if _has_worsened(fit, mode, best):
        yield _on_worsening(fit, best)
    elif best == 0 and not report.is_direction_assumed and fit.positions[0] <= fit.done / 2:
        yield (
            f"It never did better than its first value, {fit.values[0]:.5g}. "
            "Check the learning rate, and the data."
        )
    if report.shows_every_check and best > 0:
        yield from _on_stopping(report, best)


def _has_worsened(fit: FitPast, mode: Mode, best: int) -> bool:
    """Whether the last three values are all clearly worse than the best, and than its level."""
    losses = fit.losses(mode)
    later = losses[best + 1 :]
    later = later[np.isfinite(later)]
    if len(later) < 3:
        return False
    least_rise = max(5 * noise_of(losses), NOTABLE_WORSENING * abs(losses[best]))
    return bool(later[-3:].min() - losses[best] > least_rise)


def _on_worsening(fit: FitPast, best: int) -> str:
    last_value = fit.values[np.isfinite(fit.values)][-1]
    where = f"{fit.unit} {wording.place(fit.positions[best])}"
    change = f"from {fit.values[best]:.4g} at {where} to {last_value:.4g} at the end"
    if best == 0:
        return f"It only got worse, {change}. Check the learning rate, and the data."
    return (
        f"It got worse after its best, {change}, as when a model overfits. "
        f"Use the weights of {where}, and not the last."
    )


def _on_stopping(report: ReportData, best: int) -> Iterator[str]:
    """The least patience that loses nothing to speak of; or else a word on a long plateau."""
    fit = report.past.latest
    losses = fit.losses(report.rule.mode)
    negligible = _negligible(fit, report.rule.mode, best)
    for alternative in fit.alternatives(report.rule, report.has_rule):
        worse_by = abs(alternative.best - fit.values[best])
        if not (alternative.stop and worse_by <= negligible):
            continue
        saving = _saving(report, alternative.stop, NOTABLE_SAVING)
        if not saving:
            break
        result = "the same best value"
        if worse_by:
            result = f"a best value of {alternative.best:.5g} for {fit.values[best]:.5g}"
        yield (
            f"Early stopping with a patience of {alternative.patience} would have ended it "
            f"{saving} sooner, with {result}. Check that on a few runs before you rely on it."
        )
        return

    level = int(np.flatnonzero(losses <= losses[best] + negligible)[0])
    saving = _saving(report, level + 1, LONG_PLATEAU)
    if saving and level < best:
        yield (
            f"It had reached {fit.values[level]:.5g} by {fit.unit} "
            f"{wording.place(fit.positions[level])}, and the {saving} after that brought only "
            f"{fit.values[best]:.5g}. A lower cap, or a min_delta, would save most of that."
        )


def _negligible(fit: FitPast, mode: Mode, best: int) -> float:
    """How much worse than the best a value may be, and still be as good."""
    losses = fit.losses(mode)
    gain = losses[np.isfinite(losses)][0] - losses[best]
    value = fit.values[best]
    error = abs(value)
    if mode == "max" and 0 < value <= 100:
        # An accuracy of 0.99 has twice the error of one of 0.995.
        error = min(value, (1 if value <= 1 else 100) - value)
    negligible = max(2 * noise_of(losses[len(losses) // 2 :]), NEGLIGIBLE * error)
    return float(min(negligible, MOST_OF_GAIN * gain, MOST_OF_ERROR * error))


def _saving(report: ReportData, stop: int, least_share: float) -> str | None:
    """What a stop at that check would have saved, such as "18 min", if it is worth having."""
    fit = report.past.latest
    saved = fit.positions[-1] - fit.positions[stop - 1]
    if saved < max(least_share * fit.positions[-1], 1):
        return None
    if not report.is_timed:
        return wording.counted(saved, fit.unit)
    saved_s = fit.times[-1] - fit.times[stop - 1]
    if saved_s < max(LEAST_SAVING_S, NOTABLE_SAVING * report.taken_s):
        return None
    return wording.duration(saved_s)
