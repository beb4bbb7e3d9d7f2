import pickle

import xgboost
from integrations.rigs import Result
from rig import digits

from traineta.integrations.xgboost import ETA

new_eta = ETA
IMAGES, LABELS = digits(600)
TRAINING, HELD_OUT = (IMAGES[:300], LABELS[:300] % 2), (IMAGES[300:], LABELS[300:] % 2)


def xgboost_rounds(callbacks, rounds=2000, **keywords):
    training, held_out = xgboost.DMatrix(*TRAINING), xgboost.DMatrix(*HELD_OUT)
    parameters = {"objective": "binary:logistic", "eval_metric": ["auc", "logloss"], "nthread": 1}
    keywords |= {"evals": [(training, "train"), (held_out, "held")], "verbose_eval": False}
    model = xgboost.train(parameters, training, rounds, callbacks=callbacks, **keywords)
    return model.num_boosted_rounds()


def run(eta, folder, cap, patience):
    settings = {"n_estimators": cap, "early_stopping_rounds": patience, "subsample": 0.8}
    model = xgboost.XGBClassifier(callbacks=eta and [eta], n_jobs=1, **settings)
    model.fit(*TRAINING, eval_set=[HELD_OUT], verbose=False)
    model.save_model(folder / "model.json")
    artefacts = {"file": (folder / "model.json").read_text(), "scores": model.evals_result()}
    booster = pickle.loads(pickle.dumps(model.get_booster()))
    return Result(booster.num_boosted_rounds(), booster.get_dump(), artefacts)
