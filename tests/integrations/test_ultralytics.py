import math
import os
import pickle
import sys

import pytest
from hypothesis import given, strategies
from integrations.rigs.ultralytics import fit, new_eta
from rig import journal_paths, patiences, python, recorded_events, watched

from traineta.forecast.state.events import Trained
from traineta.history import journal
from traineta.session import environment

pytestmark = pytest.mark.framework


@pytest.fixture
def train(tmp_path):
    def train(**settings):
        forecasts = []
        eta = new_eta(on_forecast=forecasts.append, display=False)
        return fit(tmp_path, eta, **settings), forecasts

    return train


def test_batches_are_counted_and_the_log_names_the_stop(train):
    trainer, _ = train(epochs=150, patience=3)
    assert trainer.epoch + 1 < 150
    batches = sum(event.batches for event in recorded_events() if isinstance(event, Trained))
    assert batches == 2 * (trainer.epoch + 1)

    facts = watched(trainer.save_dir)
    assert (facts["state"], facts["stop"]["estimate"]) == ("finished", trainer.epoch + 1)
    assert (facts["patience"], facts["max_checks"]) == (3, 150)
    assert facts["last"] == pytest.approx(trainer.fitness, abs=1e-5)


def test_a_resumed_run_goes_on_from_its_epoch(train, tmp_path):
    def crash(trainer):
        if trainer.epoch == 2:
            raise MemoryError

    with pytest.raises(MemoryError):
        train(epochs=5, patience=0, hooks={"on_model_save": crash})
    _, forecasts = train(weights=tmp_path / "train/weights/last.pt", resume=True)
    assert 0.6 < forecasts[0].fraction < 0.8
    assert {forecast.stop.estimate for forecast in forecasts} == {5}


def test_an_exception_is_recorded(train):
    with pytest.raises(ZeroDivisionError):
        train(epochs=2, hooks={"on_train_batch_end": lambda trainer: 1 / 0})
    assert (recorded_events()[-1].outcome, recorded_events()[-1].error) == (
        "failed",
        "ZeroDivisionError",
    )


def test_an_epoch_that_is_repeated_counts_once(train):
    begun = []

    def run_out_of_memory(trainer):
        begun.append(trainer.epoch)
        if len(begun) == 1:
            hook = trainer.model.register_forward_hook(lambda *_: hook.remove() or out_of_memory())

    def out_of_memory():
        raise RuntimeError("out of memory")

    def spoil(trainer):
        if trainer.epoch == 2 and begun.count(2) == 1:
            trainer.loss = trainer.loss.detach() * math.nan

    hooks = {"on_train_epoch_start": run_out_of_memory, "on_train_epoch_end": spoil}
    _, forecasts = train(epochs=4, patience=9, hooks=hooks)
    assert begun == [0, 0, 1, 2, 2, 3]
    assert {forecast.stop.estimate for forecast in forecasts} == {4}
    assert [forecast.fraction for forecast in forecasts].index(1) >= len(forecasts) - 3
    assert watched(journal_paths()[0])["checks"] == 4


def test_a_worker_names_the_run_after_the_users_script(tmp_path):
    """On several GPUs, the callbacks are pickled for a temporary script."""
    (tmp_path / "eta").write_bytes(pickle.dumps(new_eta(display=False)))
    code = """
        import pathlib, pickle
        from integrations.rigs.ultralytics import fit
        fit(pathlib.Path.cwd(), pickle.load(open("eta", "rb")), epochs=1)
    """
    done = python(code, cwd=tmp_path, env={"PYTHONPATH": os.pathsep.join(sys.path)})
    assert done.returncode == 0, done.stderr
    assert journal.read(journal_paths()[0])[0].name == environment.workload_name()


@given(strategies.lists(strategies.integers(0, 4), min_size=1, max_size=25), patiences)
def test_a_log_ends_where_the_real_stopper_does(tmp_path_factory, quarters, patience):
    from ultralytics.utils.torch_utils import EarlyStopping

    folder, stopper, rows = tmp_path_factory.mktemp("run"), EarlyStopping(patience), ""
    (folder / "args.yaml").write_text(
        f"{{epochs: 99, imgsz: 8, patience: {patience}, compile: no}}"
    )
    for epoch, count in enumerate(quarters, start=1):
        rows += f"{epoch},{count / 4}\n"
        if stopped := stopper(epoch, count / 4):
            break
    (folder / "results.csv").write_text("epoch,metrics/mAP50-95(B)\n" + rows)
    assert (watched(folder)["state"] == "finished") == stopped
