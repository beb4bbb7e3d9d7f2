"""DVCLive, which counts its own steps."""

import csv

import pytest
from dvclive import Live
from integrations.rigs.transformers import ETA, fit
from transformers.integrations import DVCLiveCallback

pytestmark = pytest.mark.framework


def logged(folder, name):
    with (folder / "plots" / "metrics" / f"{name}.tsv").open() as log:
        return [
            (row["step"], row[name.split("/")[-1]]) for row in csv.DictReader(log, delimiter="\t")
        ]


def test_it_gets_the_figures_and_makes_no_step_for_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("DVC_NO_ANALYTICS", "1")
    for name, callbacks in (("bare", []), ("followed", [ETA()])):
        logger = DVCLiveCallback(Live(name, save_dvc_exp=False, dvcyaml=None))
        fit(tmp_path, [logger, *callbacks], num_train_epochs=2, logging_steps=5)
    losses = logged(tmp_path / "followed", "eval/loss")
    assert losses == logged(tmp_path / "bare", "eval/loss")
    stops = dict(logged(tmp_path / "followed", "eta_stop"))
    assert [float(stops[step]) for step, _ in losses] == [2, 2]
