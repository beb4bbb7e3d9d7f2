"""How often a live run is recorded: less often as it grows older."""

SHORTEST_INTERVAL_S = 0.5
LONGEST_INTERVAL_S = 5.0


def interval_at(age_s: float) -> float:
    """The seconds between two records of a run that is so old."""
    return min(max(age_s / 200, SHORTEST_INTERVAL_S), LONGEST_INTERVAL_S)
