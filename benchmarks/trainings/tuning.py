"""Optuna tunes extremely randomised trees on Friedman's problem, and prunes poor trials."""

import os

import numpy as np
import optuna
from sklearn.datasets import make_friedman1
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.metrics import mean_squared_error
from sklearn.model_selection import KFold

SEED = int(os.environ.get("SEED", 0))

x, y = make_friedman1(900, n_features=20, noise=1.0, random_state=SEED)


def objective(trial):
    model = ExtraTreesRegressor(
        n_estimators=trial.suggest_int("n_estimators", 20, 150),
        max_depth=trial.suggest_int("max_depth", 3, 20),
        max_features=trial.suggest_float("max_features", 0.1, 1.0),
        min_samples_leaf=trial.suggest_int("min_samples_leaf", 1, 20, log=True),
        random_state=SEED,
    )
    errors = []
    for fold, (train, test) in enumerate(KFold(3).split(x)):
        model.fit(x[train], y[train])
        errors.append(mean_squared_error(y[test], model.predict(x[test])))
        trial.report(np.mean(errors), fold)
        if trial.should_prune():
            raise optuna.TrialPruned()
    return np.mean(errors)


study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=SEED))
study.optimize(objective, n_trials=40)
print("Best parameters:", study.best_params)
