"""What a run suggests changing, in sentences."""

from collections.abc import Iterator

from traineta.forecast.bottleneck import WAITING_FOR_STORAGE
from traineta.forecast.state.time_use import Use
from traineta.views import wording
from traineta.views.limit_warning import will_miss
from traineta.views.report.data import ReportData

# These three are shares of the run.
NOTABLE_SAVING = 0.1
NOTABLE_USE = 0.2
LAST_STRETCH = 0.1

LEAST_CHECKS = 5
_REMEDIES = {
    Use.WAITING.value: "More loader workers, or less work for each sample, would save up to {}.",
    WAITING_FOR_STORAGE: "A copy of the data on a local disk would save up to {}.",
    Use.VALIDATION.value: "Validating less often, or on a sample, would save up to {}.",
}


def advice(report: ReportData, best: int | None) -> Iterator[str]:
    """The sentences under "What to change". `best` is the index of the best value."""
    now = report.now
    entry = report.entry
    if entry.is_live and will_miss(now):
        yield wording.limit_warning(now)
    if entry.state == "stalled":
        yield "It has gone silent. Look at its output, and end it if it hangs."
    if entry.state == "died":
        yield "It was killed, often by a time limit or for lack of memory. Look at its output."
    if entry.state == "failed":
        yield "It ended with an error. Its own output tells more."
    if entry.state == "finished" and best is not None and not now.job:
        yield from _on_stopping(report, best)
    yield from _on_the_card(report)
    for use, seconds, share in report.uses:
        if share >= NOTABLE_USE and use in _REMEDIES:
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


def _on_stopping(report: ReportData, best: int) -> Iterator[str]:
    """Advice on the cap and the patience of a run that has finished."""
    past = report.past
    position = report.now.position
    check_count = len(past.values)
    if check_count < LEAST_CHECKS:
        return
    is_best_late = best + 1 > (1 - LAST_STRETCH) * check_count
    if is_best_late and position.done == position.cap:
        yield f"It was still improving at its last {position.unit}. A higher cap may do better."

    # Only the least patience that keeps the best value is worth suggesting.
    for alternative in past.alternatives(report.rule, report.has_rule):
        if not alternative.stop or alternative.best != past.values[best]:
            continue
        if alternative.stop <= (1 - NOTABLE_SAVING) * check_count:
            saving = _saving(report, alternative.stop)
            yield (
                f"Early stopping with a patience of {alternative.patience} would have ended it "
                f"{saving} sooner, with the same best value. "
                "Check that on a few runs before you rely on it."
            )
        return


def _saving(report: ReportData, stop: int) -> str:
    """What a stop at that check would have saved, such as "18 min" or "9 epochs"."""
    past = report.past
    if report.is_timed:
        return wording.duration(past.times[-1] - past.times[stop - 1])
    return wording.counted(past.positions[-1] - past.positions[stop - 1], report.now.position.unit)
