"""What a job costs, and how unchanged scripts of several parts are forecast at half time.

python benchmarks/jobs.py [--cost-only]
"""

import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import traineta

DATA = """
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GridSearchCV, StratifiedKFold, cross_val_score
import lightgbm, optuna
X, y = make_classification(20000, 30, n_informative=15, flip_y=0.05, random_state=0)
images, digits = load_digits(return_X_y=True)
"""
SCRIPTS = {
    "five folds of LightGBM": """
for train, held_out in StratifiedKFold(5, shuffle=True).split(X, y):
    model = lightgbm.LGBMClassifier(n_estimators=5000, learning_rate=0.05, verbose=-1, n_jobs=1)
    stopper = lightgbm.early_stopping(50)
    model.fit(X[train], y[train], eval_set=[(X[held_out], y[held_out])], callbacks=[stopper])
""",
    "GridSearchCV": """
grid = {"max_depth": [3, 6, 12, None], "n_estimators": [30, 100, 300]}
GridSearchCV(RandomForestClassifier(), grid, cv=4).fit(images, digits)
""",
    "30 trials of Optuna": """
def objective(trial):
    trees, depth = trial.suggest_int("n_estimators", 10, 100), trial.suggest_int("depth", 2, 16)
    model = RandomForestClassifier(trees, max_depth=depth)
    return cross_val_score(model, images, digits, cv=3).mean()
optuna.create_study(direction="maximize").optimize(objective, n_trials=30)
""",
    "two stages and a test pass, on the second run": """
train, held_out = lightgbm.Dataset(X[:16000], y[:16000]), lightgbm.Dataset(X[16000:], y[16000:])
settings = dict(objective="binary", verbose=-1, num_threads=1)
lightgbm.train(settings | dict(num_leaves=8), train, 1000, valid_sets=[held_out])
settings |= dict(num_leaves=63, learning_rate=0.03)
model = lightgbm.train(settings, train, 3000, [held_out], callbacks=[lightgbm.early_stopping(50)])
for _ in range(8):
    model.predict(X)
""",
}


def settings():
    return {f"x{number}": random.uniform(0.01, 1) for number in range(7)} | {"optimiser": "adam"}


def forecast_ms(done):
    """Of a job of 1,000 parts on 32 workers."""
    now, running = 0.0, []
    with traineta.Job(1000, workers=32, clock=lambda: now, display=False, record=False) as job:
        for _ in range(done + 32):
            if len(running) == 32:
                now += random.expovariate(1)
                running.pop(random.randrange(8)).end(value=random.random())
            running.append(job.begin(params=settings()))
        times = []
        for _ in range(21):
            began = time.perf_counter()
            job.forecast()
            times.append(time.perf_counter() - began)
    return 1000 * statistics.median(times)


def begin_and_end_us(**keywords):
    with traineta.Job(20_000, **keywords) as job:
        began = time.perf_counter()
        for _ in range(20_000):
            job.begin().end()
        return (time.perf_counter() - began) / 20_000 * 1e6


def at_half_time(script, folder):
    """The true seconds left, and the forecast that stood then."""
    Path(folder, "train.py").write_text(DATA + script)
    output = Path(folder, "forecasts")
    command = [sys.executable, "-m", "traineta", "run", f"--json-file={output}", "--"]
    output.write_text("")
    began, seen = time.time(), []
    with subprocess.Popen(
        [*command, sys.executable, "train.py"],
        cwd=folder,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    ) as process:
        while process.poll() is None:
            time.sleep(0.1)
            seen.append((time.time(), output.read_text().split("\n")[-2:][0]))
    ended = time.time()
    line = next(line for at, line in seen if at >= (began + ended) / 2)
    made_at = next(at for at, it in seen if it == line)
    return ended - made_at, json.loads(line)["remaining"]


def main():
    with tempfile.TemporaryDirectory() as home:
        os.environ["TRAINETA_HOME"] = home
        print("a forecast:", *(f"{forecast_ms(done):.1f} ms at {done}," for done in (10, 500, 960)))
        print(f"begin and end, alone: {begin_and_end_us(display=False, record=False):.0f} us")
        print(f"recorded and shown: {begin_and_end_us():.0f} us")
    for name, script in () if "--cost-only" in sys.argv else SCRIPTS.items():
        with tempfile.TemporaryDirectory() as folder:
            os.environ["TRAINETA_HOME"] = f"{folder}/home"
            for _ in range(2 if "second run" in name else 1):
                truth, left = at_half_time(script, folder)
        estimate, low, high = left.values()
        print(f"{name}: {truth:.1f} s left; {estimate:.1f} s ({low:.1f} to {high:.1f})", flush=True)


if __name__ == "__main__":
    main()
