"""Reads what real trainings printed, and sets the answers beside their labels.

    python benchmarks/scorers/console_logs.py CORPUS [--through-run]

Each folder in CORPUS has a log and an about.json, with these keys:

    path      the log's file
    flags     optional, for `traineta watch`
    expected  keys of `watch --json` with their right values, or a list of values that are all
              right; `timed` says whether there is a `speed`

A log is misread if it gives a wrong `checks` or `last`, and right in part if another key is wrong.
With --through-run, each is also printed under `traineta run`, which should find the same checks.
"""

import math
import subprocess
import sys
from collections import Counter
from pathlib import Path

from command_line import corpus_parser
from labelled_logs import cases_in, empty_history, watched

from traineta.logs.readers.text import read_start

MAIN_KEYS = ("checks", "last")


def is_right(answer, label):
    if isinstance(label, list):
        return any(is_right(answer, choice) for choice in label)
    if isinstance(label, float) and answer is not None:
        return math.isclose(answer, label, rel_tol=1e-4)
    return answer == label


def facts_under_run(path, flags):
    """What the journal says of a command that prints the log."""
    with empty_history() as home:
        Path(home, "text").write_text(read_start(path, 2**30))
        command = [sys.executable, "-m", "traineta", "run", *flags, "--", "cat", f"{home}/text"]
        subprocess.run(command, capture_output=True, check=True)
        return watched(next(Path(home).glob("runs/*/*.jsonl")))


def verdict(folder, about, through_run):
    """How a log was read, and what was wrong."""
    path = folder / about["path"]
    flags = about.get("flags", [])
    facts = watched(path, flags)
    if "refusal" in facts:
        return "refused", facts["refusal"]
    if through_run:
        under_run = facts_under_run(path, flags)
        for key in MAIN_KEYS:
            if under_run.get(key) != facts[key]:
                return "differs", f"{key} {under_run.get(key)} under run, for {facts[key]}"
    facts["timed"] = facts["speed"] is not None
    labels = about["expected"]
    wrong = [key for key, label in labels.items() if not is_right(facts.get(key), label)]
    if not wrong:
        return "right", ""
    detail = ", ".join(f"{key} {facts.get(key)} for {labels[key]}" for key in wrong)
    if set(wrong) & set(MAIN_KEYS):
        return "misread", detail
    return "in part", detail


def main():
    parser = corpus_parser(__doc__)
    parser.add_argument("--through-run", action="store_true")
    arguments = parser.parse_args()
    counts = Counter()
    for folder, about in cases_in(arguments.corpus):
        kind, detail = verdict(folder, about, arguments.through_run)
        counts[kind] += 1
        if detail:
            print(f"{kind:8} {folder.name}: {detail}")
    tally = ", ".join(f"{count} {kind}" for kind, count in counts.most_common())
    print(f"{counts.total()} logs: {tally}")


if __name__ == "__main__":
    main()
