"""The first page: what needs attention, a timeline of what runs, and what has ended."""

import math
from collections.abc import Sequence

from traineta.dashboard.headline import headline
from traineta.history.array_entries import job_key
from traineta.history.entry import Entry
from traineta.history.listing import Listing
from traineta.history.search import Search
from traineta.views import list_wording as words
from traineta.views.templates import TEMPLATES

MOST_TASKS = 50
MOST_ENDED = 100_000
_TICKS = {"1 min": 60, "10 min": 600, "1 h": 3600, "6 h": 21600, "1 d": 86400, "7 d": 604800}
LEAST_TICK_GAP = 0.17  # of the axis, so that labels do not touch


class TimeAxis:
    """The timeline's axis, from now to the last end.

    It is logarithmic, so that minutes and days both show.
    """

    def __init__(self, entries: Sequence[Entry]) -> None:
        # It grows in steps, so that it stands still from one refresh to the next.
        self.longest_s = 1.5 ** math.ceil(math.log(1.05 * _furthest_mark_s(entries), 1.5))
        self._knee_s = self.longest_s / 60
        self.ticks = self._spaced_ticks()

    def place(self, seconds: float) -> str:
        """How far along it that time from now lies, for CSS."""
        return f"{min(self._share(seconds), 1):.1%}"

    def _share(self, seconds: float) -> float:
        return math.log1p(max(seconds, 0) / self._knee_s) / math.log1p(60)

    def _spaced_ticks(self) -> list[tuple[str, str]]:
        """The label and the place of each tick that there is room for."""
        ticks = [("now", self.place(0))]
        previous_share = 0.0
        for label, seconds in _TICKS.items():
            share = self._share(seconds)
            if previous_share + LEAST_TICK_GAP <= share <= 1:
                ticks.append((f"+{label}", self.place(seconds)))
                previous_share = share
        return ticks


def _furthest_mark_s(entries: Sequence[Entry]) -> float:
    """The time until the last end, or until a limit that is not far beyond that."""
    ends_s = [entry.remaining.quantile(0.9) for entry in entries if entry.remaining]
    last_end_s = max(120.0, *ends_s) if ends_s else 3600.0
    limits_s = [entry.limit[0] - entry.now for entry in entries if entry.limit]
    near_limits_s = [limit_s for limit_s in limits_s if limit_s < 3 * last_end_s]
    return max([last_end_s, *near_limits_s])


def runs_page(listing: Listing, search: Search, query: dict[str, str]) -> str:
    """The list of runs as HTML. `query` is the page's own, which the link to more runs keeps."""
    attention_keys = set(map(job_key, listing.attention))
    others = [entry for entry in listing.runs if job_key(entry) not in attention_keys]
    running = [entry for entry in others if entry.is_live]
    ended = [entry for entry in others if not entry.is_live]
    ended_count = sum(not entry.is_live for entry in listing.runs)
    attention_count = len(listing.attention) + listing.mishaps_left_out
    return TEMPLATES.get_template("dashboard/runs.html").render(
        headline=headline(listing.live),
        attention=listing.attention,
        attention_count=attention_count,
        more_mishaps=listing.mishaps_left_out,
        more_mishaps_query=query | {"ended": min(4 * len(listing.attention), MOST_ENDED)},
        running=running,
        ended=ended,
        total=listing.total,
        found_keys=set(map(job_key, listing.runs)),
        more=listing.total - len(listing.runs),
        more_query=query | {"ended": min(4 * ended_count + 50, MOST_ENDED)},
        axis=TimeAxis(listing.attention + running),
        nodes=listing.nodes,
        now=listing.now,
        search=search,
        shown_tasks=_shown_tasks,
        key=job_key,
        details=_details,
    )


def _shown_tasks(array: Entry) -> list[Entry]:
    """The tasks that an array opens to: those in trouble, the live ones by age, and the latest."""

    def urgency(task: Entry) -> tuple[bool, bool, float]:
        began = task.snapshot.liveness.began
        return not task.needs_attention, not task.is_live, began if task.is_live else -began

    return sorted(array.tasks, key=urgency)[:MOST_TASKS]


def _details(entry: Entry) -> str:
    """The facts that tell runs of one name apart, such as "9f3c2a71 · node3 · ada"."""
    place = entry.snapshot.liveness.place
    origin = entry.snapshot.imported_from or words.short_id(entry)
    slurm_job = f"Slurm job {place.slurm_job}" if place.slurm_job else ""
    facts = (origin, slurm_job, words.hosts(entry), place.user)
    return " · ".join(fact for fact in facts if fact)
