"""Reads real console logs, and sets the answers beside those that are expected.

    python benchmarks/console_logs.py FOLDER [--through-run]

Each folder in FOLDER has a log and an about.json, with its `path`, `flags` and `expected` keys.
A log is misread if it gives a wrong `checks` or `last` and is not refused. With --through-run,
each is also printed by a command under `traineta run`, which should find the same checks.
"""

import argparse
import collections
import json
import math
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from traineta import TrainetaError
from traineta.logs.readers.text import read_start
from traineta.logs.watching import latest_run
from traineta.loops.overrides import Overrides


def watched(path, flags=()):
    """What `traineta watch --once --json` prints."""
    given = {
        flag[2:].replace("-", "_"): it for flag, it in zip(flags[::2], flags[1::2], strict=True)
    }
    given = {name: int(it) if it.isdecimal() else it for name, it in given.items()}
    run = latest_run(path, Overrides(**given), to_the_end=True)
    facts = run.to_dict(run.result(time.time()))
    return facts | {"timed": facts["speed"] is not None}


def is_right(found, wanted):
    if isinstance(wanted, list):
        return any(is_right(found, it) for it in wanted)
    if isinstance(wanted, float) and found is not None:
        return math.isclose(found, wanted, rel_tol=1e-4)
    return found == wanted


def checks_through_run(path, flags):
    with tempfile.TemporaryDirectory() as home:
        Path(home, "text").write_text(read_start(path, 2**30))
        command = [sys.executable, "-m", "traineta", "run", *flags, "--", "cat", f"{home}/text"]
        subprocess.run(
            command, env=os.environ | {"TRAINETA_HOME": home}, capture_output=True, check=True
        )
        facts = watched(next(Path(home).glob("runs/*/*.jsonl")))
    return facts["checks"], facts["last"]


def verdict(folder, through_run):
    about = json.loads((folder / "about.json").read_text())
    path, flags = folder / about["path"], about.get("flags", [])
    try:
        facts = watched(path, flags)
    except TrainetaError as error:
        return "refused", str(error).removeprefix(str(path))[:150]
    answers = {key: (facts.get(key), it) for key, it in about["expected"].items()}
    wrong = {key: pair for key, pair in answers.items() if not is_right(*pair)}
    if "parts" in facts and "parts" not in answers:
        print(f"         {folder.name} is taken for a job: {facts['parts']}")
    if through_run and (found := checks_through_run(path, flags)) != (
        facts["checks"],
        facts["last"],
    ):
        return "differs", f"under run {found}, for {facts['checks'], facts['last']}"
    kind = "misread" if wrong.keys() & {"checks", "last"} else "in part" if wrong else "right"
    return kind, ", ".join(f"{key} {found} for {it}" for key, (found, it) in wrong.items())


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("folder", type=Path)
    parser.add_argument("--through-run", action="store_true")
    arguments, counts = parser.parse_args(), collections.Counter()
    for about in sorted(arguments.folder.glob("*/about.json")):
        kind, detail = verdict(about.parent, arguments.through_run)
        counts[kind] += 1
        print(f"{kind:8} {about.parent.name} {detail}")
    print(
        ", ".join(
            f"{kind} {count} ({count / counts.total():.0%})" for kind, count in counts.most_common()
        )
    )


if __name__ == "__main__":
    main()
