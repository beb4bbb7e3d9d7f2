"""Scores `traineta watch` on real logs that are cut short, beside their own ETA and the mean step.

    python benchmarks/scorers/timed_logs.py CORPUS

Each folder in CORPUS has the log of a finished run as log.gz, and an about.json with these keys:

    restore_as  the log's own file name
    companions  files of settings in the folder, which are put beside it
    cuts        each with the `bytes` of the unpacked log to keep, and three times left in seconds:
                the `truth`, the log's `own_eta` or null, and `step_mean`, which is the time so far
                scaled to the work left

`watch` gets no flag and no history. Every cut counts once. "within 25%" is a share of all cuts, so
that giving no time is a miss; the later columns are of the times that were given. "width" is the
median range, over the truth.
"""

import gzip
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from command_line import corpus_parser
from labelled_logs import cases_in, watched

from traineta.forecast.fitting.scoring import FIGURES, figures_of

COLUMNS = ("given", "within 25%", "twice off", "log_error", "below", "above", "width")
LEAST_S = 1.0  # a shorter forecast counts as this, so that its log error is finite


@dataclass(frozen=True)
class Cut:
    """A log's true time left, and each forecaster's low end, estimate and high end, or None."""

    name: str
    truth_s: float
    forecasts: dict[str, list[float] | None]


def forecast_of(folder, about, text):
    with tempfile.TemporaryDirectory() as place:
        for companion in about["companions"]:
            shutil.copyfile(folder / companion, Path(place, companion))
        log = Path(place, about["restore_as"])
        log.write_bytes(text)
        remaining = watched(log).get("remaining")
    if not remaining:
        return None
    return [remaining["low"], remaining["estimate"], remaining["high"]]


def without_range(seconds):
    return None if seconds is None else [seconds] * 3


def cuts_of(folder, about):
    text = gzip.decompress((folder / "log.gz").read_bytes())
    for number, cut in enumerate(about["cuts"], start=1):
        forecasts = {
            "mean step": without_range(cut["step_mean"]),
            "own ETA": without_range(cut["own_eta"]),
            "traineta": forecast_of(folder, about, text[: cut["bytes"]]),
        }
        yield Cut(f"{folder.name}, cut {number}", cut["truth"], forecasts)


def scores(cuts, forecaster):
    """The `COLUMNS` of a forecaster."""
    given = [cut for cut in cuts if cut.forecasts[forecaster]]
    if not given:
        return [0, 0] + [np.nan] * (len(COLUMNS) - 2)
    truth = np.array([cut.truth_s for cut in given])
    low, estimate, high = np.maximum([cut.forecasts[forecaster] for cut in given], LEAST_S).T
    figures = dict(zip(FIGURES, figures_of(low, estimate, high, truth), strict=True))
    ratios = estimate / truth
    return [
        len(given) / len(cuts),
        np.sum(abs(ratios - 1) <= 0.25) / len(cuts),
        np.mean((ratios < 0.5) | (ratios > 2)),
        figures["log_error"],
        figures["below"],
        figures["above"],
        np.median((high - low) / truth),
    ]


def print_table(heading, cuts, forecasters):
    print(f"{heading}\n{'':10}" + "".join(f"{column:>12}" for column in COLUMNS))
    for forecaster in forecasters:
        print(f"{forecaster:10}" + "".join(f"{score:12.3f}" for score in scores(cuts, forecaster)))


def main():
    parser = corpus_parser(__doc__)
    cases = cases_in(parser.parse_args().corpus)
    cuts = [cut for folder, about in cases for cut in cuts_of(folder, about)]
    for cut in cuts:
        forecast = cut.forecasts["traineta"]
        if not forecast:
            print(f"{cut.name}: no time is given")
        elif not 0.5 <= forecast[1] / cut.truth_s <= 2:
            print(f"{cut.name}: {forecast[1]:,.0f} s for {cut.truth_s:,.0f} s")
    print_table(f"{len(cuts)} cuts of {len(cases)} logs", cuts, ["mean step", "traineta"])
    with_eta = [cut for cut in cuts if cut.forecasts["own ETA"]]
    if with_eta:
        heading = f"\n{len(with_eta)} of them show their own ETA"
        print_table(heading, with_eta, ["own ETA", "mean step", "traineta"])


if __name__ == "__main__":
    main()
