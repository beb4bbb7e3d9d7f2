import json
import subprocess
import sys
from datetime import datetime

import pytest
from rig import TRAINETA, answer, refusal, traineta

TRAINING = """
import time
from sklearn.datasets import load_digits
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier

images, labels = load_digits(return_X_y=True)
network, best, waited = MLPClassifier(learning_rate_init=0.01, random_state=0), 99, 0
with open("log.csv", "w", buffering=1) as log:
    print("epoch,val_loss", file=log)
    for epoch in range(500):
        network.partial_fit(images[:1000] / 16, labels[:1000], classes=range(10))
        time.sleep(0.4)  # as a larger network would take
        loss = log_loss(labels[1000:], network.predict_proba(images[1000:] / 16))
        print(f"{epoch},{loss}", file=log)
        best, waited = (loss, 0) if loss < best - 0.01 else (best, waited + 1)
        if waited == 12:
            break
"""


@pytest.mark.framework
def test_a_real_training_is_watched_from_its_start_to_its_end(tmp_path):
    flags = "--json", "--patience=12", "--min-delta=0.01", "--max-epochs=500"
    with subprocess.Popen([sys.executable, "-c", TRAINING], cwd=tmp_path):
        output = subprocess.check_output([*TRAINETA, "watch", tmp_path, *flags], timeout=200)
    *running, last = map(json.loads, output.splitlines())
    log = tmp_path / "log.csv"
    assert (last["state"], last["checks"]) == ("finished", log.read_text().count("\n") - 1)
    assert {facts["state"] for facts in running} == {"running"}
    finishes = [datetime.fromisoformat(it["finish"]) for it in running if it["finish"]]
    assert len(finishes) > 8
    assert finishes[-1].timestamp() == pytest.approx(log.stat().st_mtime, abs=2)
    assert [facts["stop"]["estimate"] for facts in running[-3:]] == [last["checks"]] * 3


def test_it_says_what_it_assumed_and_which_flag_overrides_it(tmp_path):
    (log := tmp_path / "log.csv").write_text("epoch,val_loss,val_f1\n1,0.9,0.1\n2,0.8,0.2\n")
    shown = traineta("watch", log, "--once", "--max-epochs", 9).stdout
    assert "val_loss (--metric), where lower is better (--mode), with no early stop" in shown
    assert "epoch 2 of 9" in shown
    facts = answer("watch", log, "--once", "--metric", "VAL_F1", "--patience", 4)
    assert (facts["metric"], facts["mode"], facts["patience"]) == ("val_f1", "max", 4)


def test_bad_input_exits_2_with_one_line(tmp_path):
    (log := tmp_path / "log.csv").write_text("epoch,loss\n1,0.9\n")
    assert "it has 'epoch', 'loss'; name one with --metric" in refusal("watch", log)
    assert "does not exist" in refusal("watch", tmp_path / "absent")
    assert "holds no training log" in refusal("watch", tmp_path, "--once")
    assert "--patience" in refusal("watch", log, "--patience", "many")
