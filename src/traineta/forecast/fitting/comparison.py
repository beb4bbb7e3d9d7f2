"""Scores methods side by side for `traineta score`."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from traineta.errors import TrainetaError
from traineta.forecast.fitting import scoring
from traineta.forecast.fitting.corpus import FOLDS, SHORTEST_CURVE, CorpusRun
from traineta.forecast.fitting.scoring import FinishedCase, Scores
from traineta.forecast.methods import Method, method_named
from traineta.forecast.stopping.prior_runs import MOST_PRIOR_RUNS


@dataclass(frozen=True)
class ScoreTable:
    """How well baselines and methods forecast the stops of the same runs."""

    runs: int
    cases: int
    own_rules: bool  # each run stands under the rule that it had, and not under random ones
    baselines: dict[str, Scores]
    methods: dict[str, Scores]
    with_history: dict[str, Scores]  # of the methods that use earlier runs, if there are any


def compare(
    runs: list[CorpusRun], origin: str, names: Sequence[str], least_earlier_runs: int = 0
) -> ScoreTable:
    """Scores the methods on runs. `origin` says where those are from.

    `{fold}` in a name stands for the fold of the run that is scored. A run with fewer than
    `least_earlier_runs` before it in its project is left out of every row.
    """
    methods = {
        name: [method_named(name.replace("{fold}", str(fold))) for fold in range(FOLDS)]
        for name in names
    }
    recorded = scoring.recorded_cases(runs)
    cases = recorded or scoring.drawn_cases(runs)
    if not cases:
        raise TrainetaError(
            f"{origin} has no run of {SHORTEST_CURVE} checks or more "
            "that reaches a stop or its cap; record one, or pass a corpus that has one"
        )
    informed = [
        finished
        for finished in scoring.with_earlier_runs(cases, runs)
        if len(finished.earlier) >= least_earlier_runs
    ]
    if not informed:
        raise TrainetaError(
            f"{origin} has no run to score with {least_earlier_runs} earlier runs, "
            f"of which {MOST_PRIOR_RUNS} at most are used; lower --earlier-runs"
        )
    cases = [replace(finished, earlier=()) for finished in informed]
    has_history = any(finished.earlier for finished in informed)
    return ScoreTable(
        runs=len({id(finished.case.run) for finished in cases}),
        cases=len(cases),
        own_rules=bool(recorded),
        baselines={
            "cap": scoring.score(cases, lambda _: scoring.at_cap),
            "countdown": scoring.score(cases, lambda _: scoring.at_floor),
        },
        methods={name: _score(cases, by_fold) for name, by_fold in methods.items()},
        with_history={
            name: _score(informed, by_fold)
            for name, by_fold in methods.items()
            if has_history and by_fold[0].uses_history
        },
    )


def _score(cases: Sequence[FinishedCase], by_fold: Sequence[Method]) -> Scores:
    return scoring.score(cases, lambda run: by_fold[run.fold].stop)
