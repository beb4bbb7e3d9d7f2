"""What a run suggests changing, in sentences."""

from collections.abc import Iterator

from traineta.forecast.analysis import WAITING_FOR_STORAGE
from traineta.forecast.state.time_use import Use
from traineta.views import wording
from traineta.views.limit_warning import will_miss
from traineta.views.report.data import ReportData

NOTABLE_SAVING, NOTABLE_USE, LAST_STRETCH = 0.1, 0.2, 0.1  # shares of the run
LEAST_CHECKS = 5
_REMEDIES = {
    Use.WAITING.value: "More loader workers, or data on a faster disk, would shorten that.",
    WAITING_FOR_STORAGE: "A copy of the data on a local disk would shorten that.",
    Use.VALIDATION.value: "Validating less often, or on a sample, would shorten that.",
}


def advice(report: ReportData, best: int | None) -> Iterator[str]:
    """`best` is the place of the best value."""
    now, entry = report.now, report.entry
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
    for use, _, share in report.uses:
        if share >= NOTABLE_USE and use in _REMEDIES:
            yield f"{use.capitalize()} took {share:.0%} of the time. {_REMEDIES[use]}"


def _on_stopping(report: ReportData, best: int) -> Iterator[str]:
    past, position, checks = report.past, report.now.position, len(report.past.values)
    if checks < LEAST_CHECKS:
        return
    if best + 1 > (1 - LAST_STRETCH) * checks and position.done == position.cap:
        yield f"It was still improving at its last {position.unit}. A higher cap may do better."
    others = past.alternatives(report.rule, report.has_rule)
    other = next((it for it in others if it.stop and it.best == past.values[best]), None)
    if other and other.stop and other.stop <= (1 - NOTABLE_SAVING) * checks:
        sooner = wording.duration(past.times[-1] - past.times[other.stop - 1])
        if not report.is_timed:
            sooner = wording.counted(
                past.positions[-1] - past.positions[other.stop - 1], position.unit
            )
        yield (
            f"Early stopping with a patience of {other.patience} would have ended it {sooner} "
            "sooner, with the same best value. Check that on a few runs before you rely on it."
        )
