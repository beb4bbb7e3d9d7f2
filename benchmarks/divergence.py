"""How many real runs are called diverged at any of their checks, and how many of those come back.

python benchmarks/divergence.py CORPUS...
"""

import gzip
import json
import sys

import numpy as np

from traineta.forecast.divergence import find_divergence


def verdicts(run):
    """Whether the run's first series counts as diverged, at each of its checks."""
    name, series = next(iter(run["metrics"].items()))
    values = np.array(series, dtype=float).tolist()
    losses = np.array(run.get("train_loss") or [None] * len(values), dtype=float)
    return [
        find_divergence(values[:count], losses[:count], run["modes"][name]) is not None
        for count in range(1, len(values) + 1)
    ]


def main(paths):
    runs = []
    for path in paths:
        with gzip.open(path) as lines:
            runs += map(json.loads, lines)
    flagged = 0
    for run in runs:
        of_run = verdicts(run)
        if any(of_run):
            flagged += 1
            print(run["id"], "stays so" if of_run[-1] else "comes back")
    print(f"{flagged} of {len(runs):,} runs are called diverged.")


if __name__ == "__main__":
    main(sys.argv[1:])
