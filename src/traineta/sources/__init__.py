"""Where a run's events come from, other than from its own calls."""
