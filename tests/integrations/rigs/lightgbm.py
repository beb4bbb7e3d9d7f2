import pickle

import lightgbm
from integrations.rigs import Result
from rig import digits

from traineta.integrations.lightgbm import ETA

new_eta = ETA
IMAGES, LABELS = digits(600)
TRAINING, HELD_OUT = (IMAGES[:300], LABELS[:300] % 2), (IMAGES[300:], LABELS[300:] % 2)
QUIET = {"objective": "binary", "verbose": -1, "num_threads": 1}


def lightgbm_rounds(callbacks, rounds=2000, feval=None, **parameters):
    training, scores = lightgbm.Dataset(*TRAINING), {}
    callbacks = [*callbacks, lightgbm.record_evaluation(scores)]
    sets = [training, lightgbm.Dataset(*HELD_OUT)]
    lightgbm.train(QUIET | parameters, training, rounds, sets, feval=feval, callbacks=callbacks)
    return len(next(iter(scores["valid_1"].values())))


def run(eta, folder, cap, patience):
    stopper = patience and lightgbm.early_stopping(patience, verbose=False)
    model = lightgbm.LGBMClassifier(n_estimators=cap, colsample_bytree=0.8, verbose=-1, n_jobs=1)
    model.fit(*TRAINING, eval_set=[HELD_OUT], callbacks=[it for it in (eta, stopper) if it])
    rounds = len(model.evals_result_["valid_0"]["binary_logloss"])
    return Result(rounds, [model.booster_.model_to_string()], {"pickle": pickle.dumps(model)})
