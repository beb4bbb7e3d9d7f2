"""Prints the README's table: the time left of five real trainings, as forecast and as it was.

    make bench
    python benchmarks/bench.py --seeds 1 patches tuning

Each script in trainings/ runs unchanged under `traineta run`, with an empty history. The rivals
are told its loops, its cap and its patience, and follow the lines that it prints.

A run lasts from the line that begins its training to its last line, so Python's start and exit
count for nobody. All are scored at the same even moments, by their latest forecast less the time
since it was made. No forecast is a miss.
"""

import argparse
import io
import json
import math
import os
import platform
import re
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple
from unittest import mock

from tqdm import tqdm

SCRIPTS = Path(__file__).parent / "trainings"
MOMENTS = 19  # at 5%, 10% and so on to 95% of a run
CLOSE = 0.25
POLL_S = 0.02
NO_LINE = "(?!)"


class Training(NamedTuple):
    """What the rivals are told of a script. The patterns match the starts of its lines."""

    title: str
    first_line: str
    last_line: str
    progress_line: str = NO_LINE  # with the groups `count` and `value`, where it prints them
    part_end_line: str = NO_LINE
    cap: int | None = None
    patience: int | None = None
    parts: int = 1
    parts_per_turn: int = 1  # of the outermost loop


TRAININGS = {
    "patches": Training(
        "plain PyTorch, early stop",
        first_line="Training on",
        last_line="Best val loss",
        progress_line=r"Epoch \d+: .* val loss (?P<value>\S+)",
        cap=100,
        patience=10,
    ),
    "tumours": Training(
        "3 seeds by 3 folds",
        first_line="Data:",
        last_line="CV AUC",
        progress_line=r"  epoch \d+ \| valid_loss (?P<value>\S+)",
        part_end_line=r"seed \d+ fold \d+ AUC",
        cap=100,
        patience=7,
        parts=9,
        parts_per_turn=3,
    ),
    "series": Training(
        "Keras, early stop",
        first_line="Epoch 1/",
        last_line="Lowest validation error",
        progress_line=r"\d+/\d+ - .* val_loss: (?P<value>\S+)",
        cap=150,
        patience=10,
    ),
    "characters": Training(
        "language model, fixed steps",
        first_line=r"[\d,]+ parameters",
        last_line="done",
        progress_line=r"step (?P<count>\d+) \|",
        cap=1000,
    ),
    "tuning": Training(
        "Optuna, 40 trials",
        first_line=".*A new study created",
        last_line="Best parameters",
        part_end_line=r".*\] Trial \d+ (finished|pruned)",
        parts=40,
    ),
}


class Progress(NamedTuple):
    """A printed epoch or step. `done` counts them over all parts."""

    at_s: float
    done: int
    value: float | None = None


class Shown(NamedTuple):
    """A forecast as it appeared, in seconds left. None stands for none."""

    at_s: float
    estimate: float | None = None
    low: float | None = None
    high: float | None = None


class Run(NamedTuple):
    """What has happened by `now_s`, in seconds since the training began."""

    now_s: float
    progress: list[Progress]
    part_ends_s: list[float]
    forecasts: list[Shown]

    def until(self, now_s):
        """The run as it was then, which is all that a forecaster is given."""
        return Run(
            now_s,
            [step for step in self.progress if step.at_s <= now_s],
            [end_s for end_s in self.part_ends_s if end_s <= now_s],
            [shown for shown in self.forecasts if shown.at_s <= now_s],
        )


class Score(NamedTuple):
    """The median error as a share of the true time left, and the share of close forecasts."""

    error: float
    close_share: float


def record(name, seed):
    """Runs a training, and returns its printed lines and its JSON rows, each with its time."""
    with tempfile.TemporaryDirectory() as folder:
        json_file = Path(folder, "forecasts.jsonl")
        json_file.touch()
        command = [sys.executable, "-m", "traineta", "run", "--json-file", json_file]
        command += ["--", sys.executable, SCRIPTS.resolve() / f"{name}.py"]
        process = subprocess.Popen(
            command,
            cwd=folder,
            env=environment(folder, seed),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        with process, ThreadPoolExecutor() as pool:
            rows = pool.submit(list, rows_as_written(json_file, process))
            lines = [(time.monotonic(), line) for line in process.stdout]
            if process.wait():
                sys.exit(f"{name} failed:\n" + "".join(line for _, line in lines[-20:]))
            return lines, rows.result()


def environment(folder, seed):
    """One thread on the CPU, an empty history, and none of the user's settings for traineta."""
    inherited = {key: text for key, text in os.environ.items() if not key.startswith("TRAINETA_")}
    return inherited | {
        "SEED": str(seed),
        "TRAINETA_HOME": str(Path(folder, "history")),
        "OMP_NUM_THREADS": "1",
        "MKL_NUM_THREADS": "1",
        "OPENBLAS_NUM_THREADS": "1",
        "CUDA_VISIBLE_DEVICES": "",
        "PYTHONUNBUFFERED": "1",
        "PYTHONIOENCODING": "utf-8",
    }


def rows_as_written(path, process):
    """Yields each row with the time of its arrival, since its own stamp is only to the second."""
    torn_line = b""
    with path.open("rb") as file:
        while process.poll() is None:
            *lines, torn_line = (torn_line + file.read()).split(b"\n")
            for line in lines:
                yield time.monotonic(), json.loads(line)
            time.sleep(POLL_S)


def read_run(training, lines, rows):
    """The run that a recording shows."""

    def matches(pattern):
        return [(at, match) for at, line in lines if (match := re.match(pattern, line))]

    start, _ = matches(training.first_line)[0]
    end, _ = matches(training.last_line)[-1]
    progress = []
    for number, (at, match) in enumerate(matches(training.progress_line), 1):
        groups = match.groupdict()
        value = float(groups["value"]) if "value" in groups else None
        progress.append(Progress(at - start, int(groups.get("count", number)), value))
    part_ends_s = [at - start for at, _ in matches(training.part_end_line)]
    if training.cap and not progress:
        raise ValueError(f"{training.title}: no progress was printed")
    if training.parts > 1 and len(part_ends_s) != training.parts:
        raise ValueError(f"{training.title}: {len(part_ends_s)} parts, not {training.parts}")
    forecasts = [Shown(at - start, **(row["remaining"] or {})) for at, row in rows]
    return Run(end - start, progress, part_ends_s, forecasts)


def standing(run):
    """The forecast that traineta gave last, less the time since then."""
    if not run.forecasts or run.forecasts[-1].estimate is None:
        return Shown(run.now_s)
    at_s, *times_left_s = run.forecasts[-1]
    return Shown(run.now_s, *(counted_down(left_s, at_s, run) for left_s in times_left_s))


def counted_down(left_s, said_at_s, run):
    """What remains now of a time left that was said earlier."""
    return max(said_at_s + left_s - run.now_s, 0)


def by_traineta(training, run):
    """The time left in traineta's last row. One that is only "at least" counts as it stands."""
    return standing(run).estimate


def by_tqdm(training, run):
    """The time left on a real bar over the outermost loop, whose clock follows the run."""
    if training.parts > 1:
        total = training.parts // training.parts_per_turn
        turn_ends_s = run.part_ends_s[training.parts_per_turn - 1 :: training.parts_per_turn]
        updates = [Progress(end_s, done) for done, end_s in enumerate(turn_ends_s, 1)]
    else:
        total = training.cap
        updates = run.progress
    screen = io.StringIO()
    with (
        mock.patch("tqdm.std.time", return_value=0.0) as clock,
        mock.patch.object(tqdm, "monitor_interval", 0),
        tqdm(total=total, file=screen, bar_format="{remaining} {remaining_s}") as bar,
    ):
        for update in updates:
            clock.return_value = update.at_s
            bar.update(update.done - bar.n)
        text, seconds = screen.getvalue().split()[-2:]
    if text == "?":
        return None
    return counted_down(float(seconds), updates[-1].at_s, run)


def by_cap(training, run):
    """Every part runs to its cap, at the mean pace so far."""
    if not run.progress:
        return None
    count = training.cap * (later_parts(training, run) + 1) - done_in_part(run)
    return seconds_for(count, run)


def by_countdown(training, run):
    """No gain is to come. Later parts are like the mean part, or like this one if it is first."""
    if not training.patience or not run.progress:
        return None
    values = [step.value for step in run.progress if step.at_s > part_start_s(run)]
    waited = len(values) - 1 - values.index(min(values)) if values else -1
    count = max(min(training.patience - waited, training.cap - len(values)), 0)
    this_part_s = seconds_for(count, run)
    part_s = mean_part_s(run) or run.now_s + this_part_s
    return this_part_s + later_parts(training, run) * part_s


def by_mean_part(training, run):
    """Each fold or trial takes as long as those so far did on average."""
    part_s = mean_part_s(run)
    if part_s is None:
        return None
    this_part_s = max(part_start_s(run) + part_s - run.now_s, 0)
    return this_part_s + later_parts(training, run) * part_s


RIVALS = {"mean pace": by_cap, "patience countdown": by_countdown, "mean part": by_mean_part}


def seconds_for(count, run):
    """The time until that many more epochs or steps are done, at the mean pace so far."""
    last = run.progress[-1]
    return counted_down(count * last.at_s / last.done, last.at_s, run)


def part_start_s(run):
    return max(run.part_ends_s, default=0)


def done_in_part(run):
    earlier = [step.done for step in run.progress if step.at_s <= part_start_s(run)]
    return run.progress[-1].done - max(earlier, default=0)


def later_parts(training, run):
    return max(training.parts - len(run.part_ends_s) - 1, 0)


def mean_part_s(run):
    return part_start_s(run) / len(run.part_ends_s) if run.part_ends_s else None


def moments(runs):
    """Yields each run as it was at each even moment, with the true time left."""
    for run in runs:
        for number in range(1, MOMENTS + 1):
            now_s = run.now_s * number / (MOMENTS + 1)
            yield run.until(now_s), run.now_s - now_s


def score(forecaster, training, runs):
    """A forecaster's score over all moments. Where it says nothing, its error is infinite."""
    errors = []
    for past, left_s in moments(runs):
        estimate = forecaster(training, past)
        errors.append(math.inf if estimate is None else abs(estimate - left_s) / left_s)
    return Score(median(errors), fmean(error <= CLOSE for error in errors))


def held_share(runs):
    """The share of all moments at which traineta had a range, and the truth lay within it."""
    cases = [(standing(past), left_s) for past, left_s in moments(runs)]
    return fmean(
        shown.estimate is not None and shown.low <= left_s <= shown.high for shown, left_s in cases
    )


def table_row(training, runs):
    """A training's row. Its rival is chosen afterwards, as the one with the least error."""
    rivals = {name: score(rival, training, runs) for name, rival in RIVALS.items()}
    best = min(rivals, key=lambda name: rivals[name].error)
    cells = [
        training.title,
        cell(score(by_traineta, training, runs)),
        cell(score(by_tqdm, training, runs)),
        f"{cell(rivals[best])}, {best}",
        f"{held_share(runs):.0%}",
    ]
    return f"| {' | '.join(cells)} |"


def cell(result):
    error = "none" if math.isinf(result.error) else f"{result.error:,.0%}"
    return f"{error} ({result.close_share:.0%})"


def machine():
    processor = platform.processor() or platform.machine()
    cpuinfo = Path("/proc/cpuinfo")
    if cpuinfo.exists() and (match := re.search(r"model name\s*: (.+)", cpuinfo.read_text())):
        processor = match[1]
    system = f"{platform.system()}, Python {platform.python_version()}"
    return f"{processor}, {os.cpu_count()} cores, {system}"


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=f"by default all of: {', '.join(TRAININGS)}")
    parser.add_argument("--seeds", type=int, default=3, help="how many runs of each")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(TRAININGS):
        parser.error(f"no such training: {', '.join(sorted(unknown))}")
    if arguments.seeds < 1:
        parser.error(f"--seeds must be 1 or more; got {arguments.seeds}")

    rows = []
    for name in arguments.names or TRAININGS:
        runs = []
        for seed in range(arguments.seeds):
            runs.append(read_run(TRAININGS[name], *record(name, seed)))
            print(f"{name}, seed {seed}: {runs[-1].now_s:.0f} s", file=sys.stderr)
        rows.append(table_row(TRAININGS[name], runs))

    print("\n| training | traineta | tqdm | the best simple rival | traineta's 80% range held |")
    print("|---|---|---|---|---|")
    print(*rows, sep="\n")
    print(
        f"\nThe median error of the time left, and in brackets the share within {CLOSE:.0%}, "
        f"over {MOMENTS * arguments.seeds} moments a row.\nMeasured on {machine()}."
    )


if __name__ == "__main__":
    main()
