"""A job's parts along its time."""

from dataclasses import dataclass

from traineta.forecast.state.parts import JobState
from traineta.views import wording

MOST_ROWS, MOST_PARTS = 12, 2000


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
    rows: list[Row] = []
    for group in job.groups if elapsed_s > 0 else ():
        lanes: list[list[Span]] = []
        for place, part in list(enumerate(group.parts))[-MOST_PARTS:]:
            seconds, state = part.seconds(elapsed_s), part.state or "unfinished"
            name = group.name_at(place)
            title = f"{name}: {state}, {wording.duration(seconds)}"
            span = Span(part.began_at / elapsed_s, seconds / elapsed_s, state, title)
            if job.begun <= MOST_ROWS:
                rows.append(Row(name, [span], seconds))
            elif lane := next((it for it in lanes if _is_free(it, span)), None):
                lane.append(span)
            else:
                lanes.append([span])
        for lane in lanes:
            label = f"{len(lane):,} {group.label}s" if len(lane) > 1 else group.label
            rows.append(Row(label, lane, elapsed_s * sum(it.width for it in lane)))
    return rows


def best_part(job: JobState) -> str | None:
    """The part with the best value, where the job says which way is better."""
    valued = [
        (part.value, group.name_at(place))
        for group in job.groups
        for place, part in enumerate(group.parts)
        if part.value is not None and part.state == "finished"
    ]
    if not (valued and job.plan and job.plan.mode):
        return None
    value, name = (max if job.plan.mode == "max" else min)(valued)
    return f"The best value was {value:.5g}, in {name}."


def _is_free(lane: list[Span], span: Span) -> bool:
    return lane[-1].left + lane[-1].width <= span.left + 1e-4
