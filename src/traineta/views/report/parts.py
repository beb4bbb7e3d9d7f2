"""A job's parts side by side: the time and the value of each, and which is best."""

import statistics
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from traineta.forecast.fit_past import FitPast, likely_mode
from traineta.forecast.state.parts import PartRecord
from traineta.forecast.time_spent import overlap_s
from traineta.portable.plan import Mode
from traineta.views import wording
from traineta.views.report.data import ReportData

MOST_ROWS = 2000  # the latest, and the best


@dataclass(frozen=True, eq=False)
class PartRow:
    """One part. Its `value` is the result that it gave, or else the best of its curve."""

    order: int
    name: str
    state: str
    seconds: float
    lane: tuple[float, float]  # its start and its length, as shares of the job's time
    fits: list[FitPast]  # those that have a curve
    value: float | None
    best_at: float | None
    done: float | None


@dataclass(frozen=True)
class Comparison:
    """A job's parts. `mode` is that of their values, where those can be ranked."""

    label: str
    unit: str
    rows: list[PartRow]
    mode: Mode | None
    has_results: bool  # the values are what the parts gave, and are not read off their curves
    best: PartRow | None
    verdict: str
    notes: list[str]

    @property
    def without_curve(self) -> int:
        return sum(not row.fits for row in self.rows)


def compare_parts(report: ReportData) -> Comparison:
    """The comparison of a job's parts."""
    job = report.past.job
    parts = [part for group in job.groups for part in group.parts]
    names = [group.name_at(place) for group in job.groups for place in range(len(group.parts))]
    fits_by_part = _fits_by_part(report, parts)
    has_results = any(part.value is not None for part in parts)
    rows = [
        _row(report, order, names[order], part, fits_by_part[part])
        for order, part in enumerate(parts)
    ]
    if has_results:
        rows = [replace(row, value=part.value) for row, part in zip(rows, parts, strict=True)]
        mode = _mode_of_results(report, rows)
    else:
        mode = _common_mode(report, rows)
    ranked = [row for row in rows if row.value is not None and row.state == "finished"]
    best = None
    if mode and len(ranked) > 1:
        choose = min if mode == "min" else max
        best = choose(ranked, key=lambda row: row.value or 0.0)
    shown = rows[-MOST_ROWS:]
    if best and best not in shown:
        shown = [best, *shown]
    labels = {group.label for group in job.groups}
    label = labels.pop() if len(labels) == 1 else "part"
    is_comparable = has_results or mode is not None
    verdict = _verdict(ranked, best, label) if is_comparable else ""
    if verdict and len(ranked) < sum(row.value is not None for row in rows):
        verdict += " That counts only those that finished."
    return Comparison(
        label=label,
        unit=report.past.latest.unit,
        rows=shown,
        mode=mode,
        has_results=has_results,
        best=best,
        verdict=verdict,
        notes=list(_notes(report, shown, label, mode, has_results)),
    )


def mode_of(report: ReportData, fit: FitPast) -> Mode:
    """Which way a fit's values are better: as stated, or as for the latest fit if that is alike."""
    if fit.mode:
        return fit.mode
    latest = report.past.latest
    if fit.metric == latest.metric and latest.mode:
        return latest.mode
    # One of the job's fits has to speak for all, and the first has most likely run its course.
    alike = (other for other in report.past.fits if other.metric == fit.metric)
    first = next((other for other in alike if len(other.values) > 3), fit)
    return likely_mode(first.values.tolist())


def _fits_by_part(report: ReportData, parts: list[PartRecord]) -> dict[PartRecord, list[FitPast]]:
    """Each part's fits. One whose part was taken back belongs to the part in which it ran."""
    fits_by_part: dict[PartRecord, list[FitPast]] = {part: [] for part in parts}
    for fit in report.past.fits:
        if fit.part in fits_by_part:
            assert fit.part
            fits_by_part[fit.part].append(fit)
        elif fit.part and len(fit.times):
            at = float(np.median(fit.times))
            for part in parts:
                if not part.is_implied and 0 < at - part.began_at < part.seconds(at + 1):
                    fits_by_part[part].append(fit)
                    break
    return fits_by_part


def _row(
    report: ReportData, order: int, name: str, part: PartRecord, fits: list[FitPast]
) -> PartRow:
    """A part's row, with the mean of its fits' best values."""
    idle = report.past.idle
    # The silence after a log's last part is none of that part's time.
    now_s = report.past.last_at if report.is_between_parts else report.now.elapsed_s
    began_s = part.began_at - overlap_s(idle, 0, part.began_at)
    seconds = part.seconds(now_s)
    seconds -= overlap_s(idle, part.began_at, part.began_at + seconds)
    whole_s = max(now_s - report.past.idle_s, 1e-9)

    curves = [fit for fit in fits if np.isfinite(fit.values).any()]
    bests = [(fit, fit.best_check(mode_of(report, fit)) or 0) for fit in curves]
    value = None
    if len({fit.metric for fit in curves}) == 1:
        value = statistics.fmean(fit.values[best] for fit, best in bests)
    is_in_common_unit = all(fit.unit == report.past.latest.unit for fit in fits)
    best_at = None
    if len(bests) == 1 and is_in_common_unit:
        [(fit, best)] = bests
        best_at = float(fit.positions[best])
    done = sum(fit.done for fit in fits) if is_in_common_unit else 0
    return PartRow(
        order=order,
        name=name,
        state=_state(report, part, fits),
        seconds=seconds,
        lane=(began_s / whole_s, seconds / whole_s),
        fits=curves,
        value=value,
        best_at=best_at,
        done=done or None,
    )


def _state(report: ReportData, part: PartRecord, fits: list[FitPast]) -> str:
    """How a part ended. A log's last part may be done with no word on it."""
    if any(fit.divergence for fit in fits):
        return "diverged"
    if part.state:
        return part.state
    if report.entry.state == "finished" or report.is_between_parts:
        return "finished"
    return "unfinished"


def _common_mode(report: ReportData, rows: list[PartRow]) -> Mode | None:
    """The direction of the parts' curves, if they are all of one metric."""
    fit_by_metric = {fit.metric: fit for row in rows for fit in row.fits}
    stated_modes = {fit.mode for row in rows for fit in row.fits} - {None}
    if len(fit_by_metric) != 1 or len(stated_modes) > 1:
        return None
    [fit] = fit_by_metric.values()
    return mode_of(report, fit)


def _mode_of_results(report: ReportData, rows: list[PartRow]) -> Mode | None:
    """The direction of the parts' results: as stated, or that of the curves that they lie on."""
    plan = report.past.job.plan
    if plan and plan.mode:
        return plan.mode
    with_both = [row for row in rows if row.fits and row.value is not None]
    if with_both and all(map(_is_on_its_curve, with_both)):
        return _common_mode(report, with_both)
    return None


def _is_on_its_curve(row: PartRow) -> bool:
    """Whether a part's result is one of its checks, to within rounding."""
    return any(np.isclose(fit.values, row.value or 0.0, rtol=1e-3).any() for fit in row.fits)


def _verdict(ranked: list[PartRow], best: PartRow | None, label: str) -> str:
    """A sentence or two on the values of the parts that have finished."""
    values = [row.value or 0.0 for row in ranked]
    sentences = []
    if best:
        sentences.append(f"The best value was {best.value:.5g}, in {best.name}.")
    elif len(values) > 1:
        lowest = ranked[int(np.argmin(values))]
        highest = ranked[int(np.argmax(values))]
        sentences.append(
            f"The lowest value was {lowest.value:.5g}, in {lowest.name}, "
            f"and the highest {highest.value:.5g}, in {highest.name}."
        )
    if len(values) > 1 and label in ("fold", "seed", "split"):
        sentences.append(
            f"The mean of {wording.counted(len(values), label)} is {np.mean(values):.5g}, "
            f"with a standard deviation of {np.std(values, ddof=1):.2g}."
        )
    return " ".join(sentences)


def _notes(
    report: ReportData, shown: list[PartRow], label: str, mode: Mode | None, has_results: bool
) -> Iterator[str]:
    """What the table leaves out or assumes."""
    job = report.past.job
    if report.unseen_parts:
        earlier = wording.counted(report.unseen_parts, f"earlier {label}")
        yield f"This and the times leave out {earlier}, which may hold a better value."
    if job.begun > len(shown):
        yield f"Of {job.begun:,} {label}s, the table has the latest and the best."
    if has_results:
        if mode is None:
            yield "Nothing says whether a lower or a higher value is better."
        return
    if any(len(row.fits) > 1 for row in shown):
        yield f"The value of a {label} with several fits is the mean of their best values."
    if mode and all(fit.mode is None for row in shown for fit in row.fits):
        better = "Higher" if mode == "max" else "Lower"
        yield f"{better} is assumed to be better, from the way that the values went (--mode)."
