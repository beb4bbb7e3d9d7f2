"""From runs to models: one fitted on them all, and one without each fold."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from traineta.forecast.fitting import corrections, hazards
from traineta.forecast.fitting.corpus import CorpusRun
from traineta.forecast.fitting.descent import Hyperparameters
from traineta.forecast.fitting.late_stops import fit_tail_exponents
from traineta.forecast.fitting.pace_ranges import fit_range_model
from traineta.forecast.fitting.scoring import drawn_cases
from traineta.forecast.model import Model, shipped
from traineta.forecast.stopping.learned import LearnedForecaster
from traineta.forecast.stopping.network import Ensemble

CASES_PER_RUN = 50
MOST_CASES = 24_000
HAZARD = Hyperparameters((96, 96), members=3, updates=6000, decay=0.25, input_noise=0.2)
REFINING = replace(HAZARD, updates=1000, rate=3e-4, decay=0.0, input_noise=0.12)
CORRECTION = Hyperparameters(
    (32, 32), members=3, updates=3000, batch=1024, dropout=0.05, input_noise=0.15
)


class Fitter:
    """Fits models to a corpus, repeatably. With `start`, only that model's hazard is refined."""

    def __init__(self, runs: Sequence[CorpusRun], start: Model | None = None) -> None:
        self._runs = runs
        self._start = start
        cases = min(CASES_PER_RUN * len(runs), MOST_CASES)
        self._effort = (cases / MOST_CASES) ** 0.5
        self._samples = hazards.draw_samples(runs, cases, np.random.default_rng(0))
        histories = 0 if start else cases // 3
        self._histories = corrections.draw_samples(runs, histories, np.random.default_rng(1))
        self._hazard: Callable[[frozenset[int]], Ensemble] = functools.cache(self._fit_hazard)

    def model(self, without: int | None = None) -> Model:
        """The model fitted on all runs, or on all but those of one fold."""
        left_out = frozenset([] if without is None else [without])
        hazard = self._hazard(left_out)
        histories = [sample for sample in self._histories if not sample.folds & left_out]
        if not histories:
            base = self._start or shipped()
            return replace(base, stop=replace(base.stop, hazard=hazard))
        correction = corrections.fit_correction(
            histories,
            lambda fold: self._hazard(left_out | {fold}),
            self._scaled(CORRECTION),
            np.random.default_rng(0),
        )
        kept = [run for run in self._runs if run.fold != without]
        tail_exponents = fit_tail_exponents(
            drawn_cases(kept),
            lambda fold: LearnedForecaster(self._hazard(left_out | {fold}), correction, (0, 0)),
        )
        stop = LearnedForecaster(hazard, correction, tail_exponents)
        range_model = fit_range_model(kept) or shipped().range_model
        return replace(shipped(), stop=stop, range_model=range_model)

    def _fit_hazard(self, without: frozenset[int]) -> Ensemble:
        settings = self._scaled(REFINING if self._start else HAZARD)
        if len(without) > 1:
            # It only stands in for a hazard that has not seen a run, so a cheap one will do.
            settings = replace(settings, members=1, updates=settings.updates // 2)
        start = self._start.stop.hazard if self._start else None
        return hazards.fit_hazard(self._samples, without, settings, np.random.default_rng(0), start)

    def _scaled(self, settings: Hyperparameters) -> Hyperparameters:
        """The settings, with fewer updates for a smaller corpus."""
        return replace(settings, updates=round(settings.updates * self._effort))
