import shutil

import pytest
from rig import answer, journal_paths, learning_curve, refusal, stop_check, tracker, watched

from traineta import Patience

CURVES = [learning_curve(400, seed, best_at=150, noise=0.0001) for seed in range(4)]


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for number, curve in enumerate(CURVES[1:]):
        (folder := tmp_path / "runs" / str(number)).mkdir(parents=True)
        rows = "".join(f"{epoch},{value}\n" for epoch, value in enumerate(curve))
        (folder / "log.csv").write_text("epoch,val_loss\n" + rows)
    (tmp_path / "runs" / "vague.csv").write_text("val_f1,val_auc\n1,1\n")
    return tmp_path / "runs"


def test_each_log_is_imported_once_even_if_it_moves(tree):
    first = answer("import", tree)
    assert first["imported"] == 3
    assert "--metric" in first["skipped"][0]
    again = answer("import", shutil.move(tree, tree.with_name("moved")))
    assert (again["imported"], again["already_imported"]) == (0, 3)
    assert {watched(path)["last"] for path in journal_paths()} == {it[-1] for it in CURVES[1:]}


def test_the_first_tracked_run_profits(tree):
    def error():
        forecast = tracker(max_epochs=1000, stop=Patience(10), record=True).forecast()
        return abs(forecast.stop.estimate - stop_check(Patience(10), CURVES[0]))

    before = error()
    answer("import", tree)
    assert error() < before / 2


def test_a_log_that_is_still_being_written_is_left(tmp_path):
    (log := tmp_path / "log.csv").write_text("val_loss,time\n3,60\n2,120\n1,180\n")
    assert "still being written" in refusal("import", log)


@pytest.mark.parametrize("order", [("failed", "finished"), ("finished", "failed")])
def test_a_second_try_with_the_same_values_is_another_run(tmp_path, order):
    lines = "".join(f"Epoch {n}/9 val_loss={1 / n:.3f}\n" for n in range(1, 6))
    endings = {
        "failed": "Traceback (most recent call last):\nMemoryError: no\n",
        "finished": "Early stopping\n",
    }
    for outcome in order:
        (tmp_path / f"{outcome}.log").write_text(lines + endings[outcome])
        assert answer("import", tmp_path / f"{outcome}.log")["imported"] == 1
    for outcome in order:
        assert answer("import", tmp_path / f"{outcome}.log")["already_imported"] == 1
    assert sorted(run["state"] for run in map(watched, journal_paths())) == ["failed", "finished"]
