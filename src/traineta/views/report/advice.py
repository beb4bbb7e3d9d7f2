"""What a run suggests changing, in sentences."""

from collections.abc import Iterator

from traineta.forecast.bottleneck import WAITING_FOR_STORAGE
from traineta.forecast.state.time_use import Use
from traineta.views import wording
from traineta.views.limit_warning import will_miss
from traineta.views.report import curve_advice
from traineta.views.report.data import ReportData
from traineta.views.report.parts import Comparison, mode_of

NOTABLE_USE = 0.2  # of the run's time
MOST_NAMED = 3  # parts
_AGAINST_DIVERGENCE = "Try a lower learning rate, a warm-up or gradient clipping."
_REMEDIES = {
    Use.WAITING.value: "More loader workers, or less work for each sample, would save up to {}.",
    WAITING_FOR_STORAGE: "A copy of the data on a local disk would save up to {}.",
    Use.VALIDATION.value: "Validating less often, or on a sample, would save up to {}.",
}


def can_judge(report: ReportData) -> bool:
    """Whether there is a curve to find fault with, so that having found none means something."""
    return any(len(fit.values) >= curve_advice.LEAST_CHECKS for fit in report.past.fits)


def advice(report: ReportData, parts: Comparison | None) -> Iterator[str]:
    """The sentences under "What to change"."""
    now = report.now
    entry = report.entry
    if entry.is_live and will_miss(now):
        yield wording.limit_warning(now)
    if entry.state == "stalled":
        yield "It has gone silent. Look at its output, and end it if it hangs."
    if entry.state == "died":
        yield "It was killed, often by a time limit or for lack of memory. Look at its output."
    if entry.state == "failed" and report.past.latest.is_at_cap and not parts:
        yield "The training reached its cap, and an error came after. Its own output tells more."
    elif entry.state == "failed":
        yield "It ended with an error. Its own output tells more."
    if parts:
        yield from _on_parts(report, parts)
    elif report.past.latest.divergence:
        divergence = curve_advice.cause_of_divergence(report.past.latest)
        yield f"It diverged: {divergence}. {_AGAINST_DIVERGENCE}"
    elif not entry.is_live:
        yield from curve_advice.on_curve(report)
    yield from _on_the_card(report)
    for use, seconds, share in report.uses:
        is_notable = share >= NOTABLE_USE and seconds >= curve_advice.LEAST_SAVING_S
        if is_notable and use in _REMEDIES:
            remedy = _REMEDIES[use].format(wording.duration(seconds))
            yield f"{use.capitalize()} took {share:.0%} of the time. {remedy}"


def _on_the_card(report: ReportData) -> Iterator[str]:
    """Advice on a GPU that was shared, or often idle."""
    card = report.now.card
    if card is None:
        return
    if card.rivals:
        rivals = wording.rivals(card.rivals)
        yield f"It shared its GPU with {rivals}. A GPU of its own would be faster."
    elif card.busy is not None and 1 - card.busy >= wording.NOTABLE_GPU_IDLING:
        yield (
            f"Its GPU was idle {1 - card.busy:.0%} of the time, waiting for data or for the CPU. "
            "A faster GPU would not shorten that."
        )


def _on_parts(report: ReportData, parts: Comparison) -> Iterator[str]:
    """Advice on the parts that diverged or failed, and on a cap that cut most of them short."""
    count = wording.counted(len(parts.rows), parts.label)
    diverged = [row.name for row in parts.rows if row.state == "diverged"]
    if diverged:
        yield f"Of {count}, {len(diverged):,} diverged ({_listed(diverged)}). {_AGAINST_DIVERGENCE}"
    failed = [row.name for row in parts.rows if row.state == "failed"]
    if failed and report.entry.state != "failed":
        yield f"Of {count}, {len(failed):,} failed ({_listed(failed)}). Their output tells more."
    fits = [fit for row in parts.rows if row.state == "finished" for fit in row.fits]
    cut_short = sum(curve_advice.was_still_improving(fit, mode_of(report, fit)) for fit in fits)
    if cut_short > max(len(fits) / 2, 1):
        yield (
            f"Of {len(fits):,} fits, {cut_short:,} were still improving at their cap. "
            "A higher one may do better."
        )


def _listed(names: list[str]) -> str:
    """Such as "trial 3, trial 7, trial 8 and 12 more"."""
    more = len(names) - MOST_NAMED
    listed = ", ".join(names[:MOST_NAMED])
    return f"{listed} and {more:,} more" if more > 0 else listed
