"""Unchanged scripts of several parts, under `traineta run` and after `attach()`."""

import json
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from rig import answer, journal_paths, traineta

from traineta.forecast.methods import method_named
from traineta.forecast.replay import replay
from traineta.history import journal

pytestmark = pytest.mark.slow


TRAIN = """
import time
def train(epochs=5, seconds=0.1):
    for epoch in range(1, epochs + 1):
        time.sleep(seconds)
        print(f"Epoch {epoch}/{epochs} val_loss={1 / epoch:.3f}", flush=True)
"""
SLEEPER = """
import numpy as np, sklearn.base
from sklearn.model_selection import GridSearchCV, KFold, StratifiedKFold
from sklearn.model_selection import cross_val_score, train_test_split
class Sleeper(sklearn.base.BaseEstimator):
    def __init__(self, n_estimators=4): self.n_estimators = n_estimators
    def fit(self, X, y): time.sleep(self.n_estimators / 10); return self
    def score(self, X, y): return 1 / self.n_estimators
ON_TWO = dict(cv=4, n_jobs=2, refit=False)
X, y = np.zeros((60, 1)), np.arange(60) % 2
"""
JOBS = {
    "headings": (6, "for fold in range(6): print(f'Fold {fold + 1}/6'); train()"),
    "a bar of folds": (6, "import tqdm\nfor _ in tqdm.trange(6, desc='Folds'): train()"),
    "bars of epochs within a bar": (
        6,
        """
        from tqdm import trange
        for _ in trange(6):
            for _ in trange(5, desc="Epochs"): time.sleep(0.1)
        """,
    ),
    "a job": (
        6,
        """
        import traineta
        with traineta.Job() as job:
            for _ in job.each(range(6)):
                with traineta.Tracker(max_epochs=5) as eta:
                    for _ in range(5): time.sleep(0.1); eta.report(1)
        """,
    ),
    "a splitter": (6, SLEEPER + "for _ in StratifiedKFold(6).split(X, y): train()"),
    "listed splits": (6, SLEEPER + "time.sleep(3)\nfor _ in list(KFold(6).split(X)): train()"),
    "cross_validate": (6, SLEEPER + "print(cross_val_score(Sleeper(), X, y, cv=6))"),
    "a grid whose fits get longer": (
        12,
        SLEEPER
        + "GridSearchCV(Sleeper(), {'n_estimators': [1, 2, 4, 8]}, cv=3, refit=False).fit(X, y)",
    ),
    "a grid on two workers": (
        32,
        SLEEPER + "GridSearchCV(Sleeper(), {'n_estimators': [6] * 8}, **ON_TWO).fit(X, y)",
    ),
    "a study with folds in each trial": (
        10,
        SLEEPER
        + """
import optuna
def objective(trial):
    score = cross_val_score(Sleeper(1), X, y, cv=3).mean() + trial.suggest_float("x", 0, 1)
    if trial.number == 2: raise optuna.TrialPruned
    return score
optuna.create_study().optimize(objective, n_trials=10, show_progress_bar=True)
""",
    ),
}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(code, first=""):
    Path("train.py").write_text(first + TRAIN + textwrap.dedent(code))


def run(*flags):
    done = traineta("run", *flags, "--", sys.executable, "train.py")
    assert (done.returncode, "removed its hook" in done.stderr) == (0, False), done.stderr
    return done


def half_way(path):
    """The status half-way from the first part to the last, and the true time left until that."""
    statuses = list(replay(*journal.read(path), method_named("auto")))
    events = [it for it in journal.read(path)[1] if hasattr(it, "part") or hasattr(it, "value")]
    began, ended = min(it.at for it in events), max(it.at for it in events)
    status = min(statuses, key=lambda it: abs(it.elapsed_s - (began + ended) / 2))
    assert all(it.forecast.fraction != 1 for it in statuses[:-1])
    return status, ended - status.elapsed_s


@pytest.mark.timed
@pytest.mark.framework
@pytest.mark.parametrize("code", [code for _, code in JOBS.values()], ids=JOBS)
def test_the_parts_are_counted_on_the_first_run(code):
    write(code)
    said = run("--json-file", "forecasts").stderr
    [total] = [total for total, it in JOBS.values() if it == code]
    status, truth = half_way(journal_paths()[0])
    assert status.job.position.total == total
    assert status.forecast.remaining.estimate == pytest.approx(truth, rel=0.35, abs=0.3)
    last = json.loads(Path("forecasts").read_text().splitlines()[-1])
    assert last["parts"] == answer("ls")["runs"][0]["parts"] == {"done": total, "total": total}
    assert (said.count("finished in"), answer("ls")["total"]) == (1, 1)


@pytest.mark.timed
@pytest.mark.framework
@pytest.mark.parametrize(
    "code", [JOBS[it][1] for it in ("headings", "cross_validate")], ids=["printed", "sklearn"]
)
def test_attach_opens_a_job_too(code):
    write(code, "import traineta; traineta.attach()")
    said = subprocess.run([sys.executable, "train.py"], capture_output=True, text=True).stderr
    status, truth = half_way(journal_paths()[0])
    assert status.forecast.remaining.estimate == pytest.approx(truth, rel=0.35, abs=0.3)
    assert (said.count("finished in"), "with 6 of 6 folds done" in said) == (1, True)


@pytest.mark.timed
def test_no_fit_is_given_the_time_of_the_exit():
    write("for _ in range(3): sum(range(5 * 10**6)); train()", "sum(range(10**8))")
    run("--parts", "3")
    statuses = replay(*journal.read(journal_paths()[0]), method_named("auto"))
    at_last_epochs = [it for it in statuses if it.position.done == 4 and it.job.position.done]
    assert max(it.job.part_left.estimate for it in at_last_epochs) < 0.25


@pytest.mark.timed
def test_two_stages_and_a_test_pass_are_counted_on_the_second_run_and_by_estimate():
    write("train(10); print('fine-tuning'); train(4, 0.5); time.sleep(1.5)")
    for _ in range(2):
        run()
    statuses = list(replay(*journal.read(journal_paths()[1]), method_named("auto")))
    whole_s = statuses[-1].elapsed_s
    for status in (it for it in statuses if 0.1 < it.elapsed_s / whole_s < 0.8):
        assert status.forecast.remaining.estimate == pytest.approx(
            whole_s - status.elapsed_s, rel=0.35
        )
    found = answer("estimate", "--dry-run", "--", sys.executable, "train.py")
    assert found["seconds"]["estimate"] == pytest.approx(whole_s, rel=0.1)


@pytest.mark.timed
@pytest.mark.parametrize(
    "code",
    [
        "for fold in range(5): print(f'Fold {fold + 1} of 5'); train(40, 0.3)",
        "import tqdm\nfor _ in tqdm.trange(300, desc='Trials'): time.sleep(0.2)",
    ],
    ids=["folds", "trials"],
)
def test_a_partial_run_counts_every_part(code):
    write(code)
    found = answer("estimate", "--yes", "--", sys.executable, "train.py")
    assert found["seconds"]["estimate"] == pytest.approx(60, rel=0.15)


def test_a_bar_before_a_fit_and_its_printed_epochs_are_no_parts():
    write("""
        import tqdm, traineta
        for _ in tqdm.trange(10): time.sleep(0.05)
        with traineta.Tracker(max_epochs=3) as eta:
            for epoch in range(3):
                print(f"Epoch {epoch + 1}/3 val_loss=0.5", flush=True)
                time.sleep(0.5)
                eta.report(1)
    """)
    run()
    assert "parts" not in answer("ls")["runs"][0]


@pytest.mark.framework
def test_a_splitter_that_is_asked_once_is_no_job_and_the_hooks_change_no_result():
    write(
        SLEEPER
        + """
np.random.seed(0)
splits = KFold(5, shuffle=True).split(X)
print(next(splits), train_test_split(y), [len(it) for it, _ in KFold(3, shuffle=True).split(X)])
train()
print(np.random.random())
"""
    )
    bare = subprocess.run([sys.executable, "train.py"], capture_output=True, text=True)
    assert run().stdout == bare.stdout
    assert "parts" not in answer("ls")["runs"][0]


def statuses_of(code):
    write(code)
    run()
    return list(replay(*journal.read(journal_paths()[-1]), method_named("auto")))


@pytest.mark.framework
@pytest.mark.parametrize(
    "code",
    [
        "for _ in KFold(6).split(X):\n    train(10)\n    break",
        "for fold, _ in enumerate(KFold(6).split(X)):\n    if fold == 2: Sleeper(10).fit(X, y)",
        "for fold in range(6):\n    print(f'Fold {fold + 1}/6')\n    train(10)\n    break",
    ],
    ids=["break", "chosen", "printed"],
)
def test_a_script_that_trains_one_of_its_folds_has_one_part(code):
    statuses = statuses_of(SLEEPER + code)
    late = [it for it in statuses if it.elapsed_s > statuses[-1].elapsed_s - 1.5 and it.job]
    assert late[-1].job.position.total == 1
    assert all(it.job.position.total == 1 for it in late if it.forecast.remaining)


@pytest.mark.framework
def test_a_searchs_refit_is_counted_on_the_first_run():
    statuses = statuses_of(SLEEPER + "GridSearchCV(Sleeper(), {}, cv=2).fit(X, y)")
    second = [it for it in statuses if it.job and it.job.position.done == 1][-1]
    assert second.forecast.remaining.estimate == pytest.approx(2 * second.job.pace_s, rel=0.2)
    assert second.forecast.uncounted is None
    assert not any("announced" in it.forecast.reason for it in statuses)
    assert statuses[-1].forecast.parts == {"done": 3, "total": 3}


@pytest.mark.framework
def test_a_halving_search_has_a_least_time_until_its_last_round():
    code = SLEEPER + textwrap.dedent("""
        from sklearn.experimental import enable_halving_search_cv
        from sklearn.model_selection import HalvingGridSearchCV
        HalvingGridSearchCV(Sleeper(), {"n_estimators": [1, 1, 1]}, cv=2).fit(X, y)
    """)

    def after(done, statuses):
        return [it.forecast for it in statuses if it.job and it.job.position.done == done][-1]

    first = statuses_of(code)
    assert after(3, first).uncounted == "later fits"
    assert (after(7, first).uncounted, after(7, first).parts["total"]) == (None, 9)
    run()
    second = list(replay(*journal.read(journal_paths()[-1]), method_named("auto")))
    assert (after(3, second).uncounted, after(3, second).parts["total"]) == (None, 9)
