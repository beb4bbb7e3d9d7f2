"""The first page: what needs attention, a timeline of what runs, and what has ended."""

import math
from collections.abc import Sequence

from traineta.history.array_entries import job_key
from traineta.history.entry import Entry
from traineta.history.listing import Listing
from traineta.history.search import Search
from traineta.views import list_wording as words
from traineta.views.templates import TEMPLATES

MOST_MISHAPS, MOST_TASKS, MOST_ENDED = 3, 50, 100_000
_TICKS = {"1 min": 60, "10 min": 600, "1 h": 3600, "6 h": 21600, "1 d": 86400, "7 d": 604800}
LEAST_TICK_GAP = 0.17  # of the axis, so that labels do not touch


class TimeAxis:
    """From now to the last end. It is logarithmic, so that minutes and days both show."""

    def __init__(self, entries: Sequence[Entry]) -> None:
        ends = [it.remaining.quantile(0.9) for it in entries if it.remaining]
        last_s = max(120.0, *ends) if ends else 3600.0
        limits = [
            left for it in entries if it.limit and (left := it.limit[0] - it.now) < 3 * last_s
        ]
        # It grows in steps, so that it stands still from one refresh to the next.
        self.longest_s = 1.5 ** math.ceil(math.log(1.05 * max([last_s, *limits]), 1.5))
        self._knee_s = self.longest_s / 60
        self.ticks, previous = [("now", self.place(0))], 0.0
        for label, seconds in _TICKS.items():
            if previous + LEAST_TICK_GAP <= (share := self._share(seconds)) <= 1:
                self.ticks.append((f"+{label}", self.place(seconds)))
                previous = share

    def place(self, seconds: float) -> str:
        """How far along it that time from now lies, for CSS."""
        return f"{min(self._share(seconds), 1):.1%}"

    def _share(self, seconds: float) -> float:
        return math.log1p(max(seconds, 0) / self._knee_s) / math.log1p(60)


def runs_page(listing: Listing, search: Search, query: dict[str, str]) -> str:
    """`query` is the page's own, which the link to more runs keeps."""
    live = [it for it in listing.runs if it.is_live]
    over = [it for it in listing.runs if not it.is_live]
    mishaps = [it for it in over if it.needs_attention][:MOST_MISHAPS] if search == Search() else []
    ends = [listing.now + it.remaining.estimate for it in live if it.remaining]
    return TEMPLATES.get_template("dashboard/runs.html").render(
        attention=[it for it in live if it.trouble] + mishaps,
        running=[it for it in live if not it.trouble],
        ended=[it for it in over if not any(it is other for other in mishaps)],
        more=listing.total - len(listing.runs),
        more_query=query | {"ended": min(4 * len(over) + 50, MOST_ENDED)},
        live_count=len(live),
        first_end=min(ends, default=None),
        last_end=max(ends, default=None) if len(ends) == len(live) else None,
        axis=TimeAxis(live),
        nodes=listing.nodes,
        now=listing.now,
        search=search,
        most_tasks=MOST_TASKS,
        key=job_key,
        details=_details,
    )


def _details(entry: Entry) -> str:
    """What tells runs of one name apart."""
    place = entry.snapshot.liveness.place
    job = place.slurm_job and f"Slurm job {place.slurm_job}"
    facts = (
        entry.snapshot.imported_from or words.short_id(entry),
        job,
        words.hosts(entry),
        place.user,
    )
    return " · ".join(filter(None, facts))
