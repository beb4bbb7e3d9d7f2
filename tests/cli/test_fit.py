import gzip
import json

import numpy as np
import pytest
from rig import call, learning_curve, reports, tracker

from traineta import Patience
from traineta.forecast import model
from traineta.forecast.fitting import scoring
from traineta.forecast.fitting.corpus import read_corpus
from traineta.forecast.fitting.fitter import Fitter

pytestmark = pytest.mark.slow


def cliff(seed):
    """Improves for 30 checks and never again, which no general model could expect."""
    noise = np.random.default_rng(seed).normal(0, 0.002, 100)
    return (abs(np.arange(100) - 30) / 30 + 1 + noise).tolist()


def write_corpus(path, curve, runs=12):
    lines = [
        {
            "repo": f"owner{seed % 6}/project",
            "metrics": {"loss": curve(seed)},
            "modes": {"loss": "min"},
            "seconds": np.random.default_rng(seed).lognormal(0, 0.3, 100).cumsum().tolist(),
        }
        for seed in range(runs)
    ]
    with (gzip.open if path.suffix == ".gz" else open)(path, "wt") as file:
        file.writelines(f"{json.dumps(line)}\n\n" for line in lines)
    return path


def test_a_model_of_ones_own_history_beats_the_shipped_one_on_it(clock, tmp_path):
    for seed in range(12):
        with tracker(clock, max_epochs=100, stop=Patience(99), record=True, name="cliff") as eta:
            reports(eta, clock, cliff(seed))
    done = call("fit", "--output", tmp_path / "mine", "--folds", tmp_path / "folds", "--json")
    answer = json.loads(done.stdout)
    assert answer["runs"] == 12
    assert answer["held_out"]["log_error"] < 0.8 * answer["shipped"]["log_error"]
    for path in (tmp_path / "mine", tmp_path / "folds" / "2.npz"):
        assert tracker(max_epochs=100, stop=Patience(5), method=path).forecast().stop.estimate < 100


def test_a_corpus_gives_a_table_and_the_same_model_every_time(tmp_path):
    for name in ("runs.jsonl", "runs.jsonl.gz"):
        done = call(
            "fit", write_corpus(tmp_path / name, cliff), "--output", tmp_path / f"{name}.npz"
        )
        assert "held out" in done.stdout
    first, second = (model.load(path).stop.hazard.layers for path in tmp_path.glob("*.npz"))
    assert all(map(np.array_equal, first, second))


def test_a_folds_model_has_seen_nothing_of_that_fold(tmp_path, monkeypatch):
    monkeypatch.setattr(scoring, "LEAST_CASES", 30)
    runs = read_corpus(write_corpus(tmp_path / "runs", lambda seed: learning_curve(100, seed), 24))
    fitter = Fitter(runs)
    clean = fitter.model(without=0)
    fitter._hazard.cache_clear()
    fitter._samples.rows[fitter._samples.folds == 0] = np.nan
    for sample in fitter._histories:
        sample.moment.outcome[:] = np.nan if sample.case.run.fold == 0 else sample.moment.outcome
    for run in runs:
        run.seconds[:] **= 2 if run.fold == 0 else 1
    model.save(clean, tmp_path / "clean")
    model.save(fitter.model(without=0), tmp_path / "poisoned")
    with np.load(tmp_path / "clean") as before, np.load(tmp_path / "poisoned") as after:
        assert all(np.array_equal(before[name], after[name]) for name in before)
    assert not np.array_equal(clean.range_model.above, model.shipped().range_model.above)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (None, "cannot be read"),
        ("", "has 0 runs"),
        ("epoch,loss\n", "line 1 is no run"),
        ('\n{"repo": "a", "metrics": {"x": [1]}}', "line 2 is no run (it lacks 'modes')"),
        ('{"repo": "a", "metrics": {"x": [1]}, "modes": {"x": "up"}}', "'min', 'max'"),
        ('{"repo": "a", "metrics": {"x": [1]}, "modes": {"x": null}}', "'min', 'max'"),
    ],
)
def test_a_bad_corpus_exits_2_with_one_line(tmp_path, content, cause):
    if content is not None:
        (tmp_path / "runs.jsonl").write_text(content)
    done = call("fit", tmp_path / "runs.jsonl", "--output", tmp_path / "model.npz")
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert "runs.jsonl" in line
    assert cause in line


def test_the_corpus_is_never_overwritten(tmp_path):
    corpus = write_corpus(tmp_path / "runs.jsonl", cliff)
    assert call("fit", corpus, "--output", corpus).returncode == 2
    assert len(read_corpus(corpus)) == 12
