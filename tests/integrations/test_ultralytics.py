import shutil
from pathlib import Path

import matplotlib
import numpy as np
import pytest
from hypothesis import given, strategies
from PIL import Image
from rig import assert_named_the_stop, patiences, recorded_events, watched

from traineta.core.events import Trained
from traineta.integrations.ultralytics import ETA


@pytest.fixture
def train(tmp_path):
    """A detector learns, from scratch, to find a bright square."""
    import ultralytics

    font = Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf")
    shutil.copy(font, ultralytics.utils.USER_CONFIG_DIR / "Arial.ttf")  # or it would download one
    for kind in ("images", "labels"):
        (tmp_path / kind).mkdir()
    for number, (x, y) in enumerate(np.random.default_rng(0).integers(0, 32, (16, 2))):
        image = Image.new("RGB", (64, 64))
        image.paste("white", (x, y, x + 32, y + 32))
        image.save(tmp_path / f"images/{number}.png")
        (tmp_path / f"labels/{number}.txt").write_text(f"0 {x / 64 + 0.25} {y / 64 + 0.25} 0.5 0.5")
    data = tmp_path / "data.yaml"
    data.write_text(f"{{path: {tmp_path}, train: images, val: images, names: [square]}}")
    usual = {"data": data, "imgsz": 64, "batch": 8, "nbs": 8, "plots": False, "project": tmp_path}

    def run(weights="yolo11n.yaml", on_save=id, **settings):
        model, forecasts = ultralytics.YOLO(weights), []
        ETA(model, on_forecast=forecasts.append, display=False)
        model.add_callback("on_model_save", on_save)
        model.train(**usual | settings)
        return model.trainer, forecasts

    return run


def test_the_callback_and_the_log_name_the_stop(train):
    trainer, forecasts = train(epochs=150, patience=3)
    assert trainer.epoch + 1 < 150
    assert_named_the_stop(forecasts, trainer.epoch + 1)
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
        train(epochs=5, patience=0, on_save=crash)
    assert recorded_events()[-1].error == "MemoryError"
    _, forecasts = train(tmp_path / "train/weights/last.pt", resume=True)
    assert 0.6 < forecasts[0].fraction < 0.8
    assert {forecast.stop.estimate for forecast in forecasts} == {5}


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
