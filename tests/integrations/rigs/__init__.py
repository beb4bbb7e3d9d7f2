"""A small real training for each framework.

Each module has `new_eta(**keywords)`, and `run(eta, folder, cap, patience)`, where `eta` and
`patience` may be None. The same arguments give the same training.
"""

from typing import NamedTuple


class Result(NamedTuple):
    checks: int
    weights: list
    artefacts: dict  # what was saved, loaded again, without the timings and the documented figures


def without_figures(logs):
    figures = "eta_s", "eta_low_s", "eta_high_s", "eta_stop"
    return {key: value for key, value in logs.items() if key not in figures}


def file_names(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))
