"""A job's parts along its time."""

from dataclasses import dataclass

from traineta.forecast.state.parts import JobState
from traineta.views import wording

MOST_ROWS = 12
MOST_PARTS = 2000


@dataclass(frozen=True)
class Span:
    """One part, with its place as shares of the job's time."""

    left: float
    width: float
    state: str
    title: str


@dataclass(frozen=True)
class Row:
    """A part, or one worker's share of many."""

    label: str
    spans: list[Span]
    seconds: float


def timeline(job: JobState, elapsed_s: float) -> list[Row]:
    """A row for each part. Where there are many, those that do not overlap share one."""
    if elapsed_s <= 0:
        return []
    rows = []
    for group in job.groups:
        spans = []
        for place, part in list(enumerate(group.parts))[-MOST_PARTS:]:
            name = group.name_at(place)
            seconds = part.seconds(elapsed_s)
            state = part.state or "unfinished"
            title = f"{name}: {state}, {wording.duration(seconds)}"
            span = Span(part.began_at / elapsed_s, seconds / elapsed_s, state, title)
            if job.begun <= MOST_ROWS:
                rows.append(Row(name, [span], seconds))
            else:
                spans.append(span)
        for lane in _lanes(spans):
            label = f"{len(lane):,} {group.label}s" if len(lane) > 1 else group.label
            rows.append(Row(label, lane, elapsed_s * sum(span.width for span in lane)))
    return rows


def best_part(job: JobState) -> str | None:
    """A sentence that names the part with the best value, if the job says which way is better."""
    if not (job.plan and job.plan.mode):
        return None
    results = [
        (part.value, group.name_at(place))
        for group in job.groups
        for place, part in enumerate(group.parts)
        if part.value is not None and part.state == "finished"
    ]
    if not results:
        return None
    value, name = max(results) if job.plan.mode == "max" else min(results)
    return f"The best value was {value:.5g}, in {name}."


def _lanes(spans: list[Span]) -> list[list[Span]]:
    """The spans in lanes, each in the first lane that is free when it begins."""
    lanes: list[list[Span]] = []
    for span in spans:
        for lane in lanes:
            if lane[-1].left + lane[-1].width <= span.left + 1e-4:
                lane.append(span)
                break
        else:
            lanes.append([span])
    return lanes
