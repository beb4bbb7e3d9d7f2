"""The many ways in which scripts word an epoch, a value, a setting and their end."""

import pytest
from rig import watched

VALUES = (0.9123, 0.7234, 0.6345, 0.6456, 0.6567, 0.6678)  # the third is the best
USUAL = "Epoch {n} train_loss=0.41 val_loss={value}"


@pytest.fixture
def read(tmp_path):
    """What `watch` makes of six epochs. `no_gain` follows each of the last three."""

    def read(epoch=USUAL, head="", no_gain="", tail=""):
        lines = [head]
        for n, value in enumerate(VALUES, start=1):
            lines += [epoch.format(n=n, value=value), no_gain.format(wait=n - 3) * (n > 3)]
        (tmp_path / "train.log").write_text("\n".join([*lines, tail, ""]), encoding="utf-8")
        return watched(tmp_path / "train.log")

    return read


@pytest.mark.parametrize(
    "epoch",
    [
        "Epochs: {n} | Train Loss: 0.41 | Val Loss: {value}",
        "E{n:03} train_loss=0.41 val_loss={value}",
        "Round {n}, loss 0.41\nTest loss: {value}",
        "After {n} epochs, training loss 0.41, validation loss {value}",
        "Epoch no. {n}: train loss: 0.41; valid loss: {value}",
        "Epoch --> {n} train loss --> 0.41 valid loss --> {value}",
        "    epoch          : {n}\n    loss           : 0.41\n    val_loss       : {value}",
        "EPOCH {n}:\nLOSS train 0.41 valid {value}",
        "epoch {n}: train 0.41, val {value}",
        "Epoch {n} - loss (train): 0.41 - loss (val): {value}",
        "Epoch {n} loss: 0.41 (val: {value})",
        "Epoch {n}: tr_loss=0.41 va_loss={value}",
        "Epoch {n} Train Cost: 0.41 Val Cost: {value}",
        "Epoch {n} | Test. Acc.: 97.4% | Loss: {value}",
        "Epoch {n} trained with loss: 0.41\nEpoch {n} evaluated with loss: {value}",
        "Epoch {n} loss 0.41\nAccuracy of the model on the 500 test images: {value} %",
        "Época {n} - Pérdida de entrenamiento: 0.41 - Pérdida de validación: {value}",
        "Epoch {n}\n  Train:\n    Loss: 0.41\n  Validation:\n    Acc: 0.8\n    Loss: {value}",
        "Epoch {n}\n  Validation:\n    Acc: 0.8\n    Loss: {value}\n  Train:\n    Loss: 0.41",
        "Epoch {n} loss 0.41\nValid | Epoch {n} | 2/3 | Loss 5.5\nValid | Epoch {n} | Loss={value}",
        "Epoch {n} loss 0.41\nTest: [10/25] Loss 5.5\nTest: [20/25] Loss 5.5 ({value})\n* Acc 9.1",
        "[NEW BEST] Epoch #{n}: train_loss=0.41, val_loss={value}",
    ],
)
def test_a_check_in_its_many_spellings(read, epoch):
    facts = read(epoch)
    assert (facts["checks"], facts["last"]) == (6, VALUES[-1])


@pytest.mark.parametrize(
    "epoch",
    [
        "Epoch {n}|50 loss 0.41 val_loss {value}",
        "Round {n}/50 loss 0.41 val_loss {value}",
        "Epoch: {n}/50... Step: {n}00... Loss: 0.41... Val Loss: {value}",
        "Epoch {n}:\nval_loss={value}\n10%|#   | {n}/50 [00:{n}0<04:01, 10.0s/epoch, val_loss=0.6]",
    ],
)
def test_a_cap_beside_the_epoch(read, epoch):
    facts = read(epoch)
    assert (facts["checks"], facts["max_checks"], facts["last"]) == (6, 50, VALUES[-1])


@pytest.mark.parametrize("summary", ["Epochs: 90 | acc: 0.91", "90 epochs gave a loss of 0.3"])
def test_a_summary_of_epochs_is_no_epoch(read, summary):
    assert read(tail=summary)["checks"] == 6


@pytest.mark.parametrize(
    ("head", "cap"),
    [
        ("Total Epoch:50 Image size:256", 50),
        ("num_epochs           50", 50),
        ("| epochs | 50 |", 50),
        ("+ python train.py --epochs 50 --lr 0.1", 50),
        ("Training ResNet18 for 50 epoch(s)", 50),
        ("Starting training: 50 epochs", 50),
        ("Épocas: 50", 50),
        ("Start warmup for 50 epochs", None),
        ("Training will stop if there is no gain for 50 epochs", None),
        ("Training saves every 50 epochs", None),
    ],
)
def test_a_cap_among_the_settings(read, head, cap):
    assert read(head=head)["max_checks"] == cap


def test_a_cap_in_steps_may_have_commas(read):
    head = "  Total optimization steps = 1,200"
    assert read("step {n}00 loss 0.41 val_loss {value}", head)["max_checks"] == 12


@pytest.mark.parametrize(
    "head", ["patience      7", "train.py --patience 7", "Will stop if no improvement for 7 epochs"]
)
def test_a_patience_among_the_settings(read, head):
    assert read(head=head)["patience"] == 7


@pytest.mark.parametrize(
    ("no_gain", "patience"),
    [
        ("[EarlyStopping] No improvement for {wait}/7 epochs", 7),
        ("EarlyStopping: no improvement for {wait}/7 epochs", 7),
        ("Epochs since last improvement: {wait}/7", 7),
        ("Sin mejora ({wait}/7)", 7),
        ("Patience: {wait}", None),
        ("Early stopping patience: {wait}", None),
    ],
)
def test_a_counter_is_no_end_and_tells_the_patience_only_by_its_total(read, no_gain, patience):
    facts = read(no_gain=no_gain)
    assert (facts["state"], facts["patience"]) == ("running", patience)


@pytest.mark.parametrize(
    ("tail", "state"),
    [
        ("No improvement for 3 epochs, stopping.", "finished"),
        ("Patience exhausted at epoch 6", "finished"),
        ("Early stopping (patience=3)", "finished"),
        ("Total training time: 4.5 min", "finished"),
        ("All done!", "finished"),
        ("训练结束", "finished"),
        ("End of training epoch", "running"),
        ("Segmentation fault (core dumped)", "failed"),
        ("srun: error: n1: task 0: Exited with exit code 1", "failed"),
        ("Training interrupted by user", "failed"),
    ],
)
def test_an_end_in_its_many_spellings(read, tail, state):
    assert read(tail=tail)["state"] == state


def test_keras_may_restore_its_weights_before_it_draws_the_last_epoch(read):
    bar = "9/9 [=====] - 3s - loss: 0.4"
    tail = (
        f"Epoch 7/50\n8/9 [====>.] - ETA: 0s - loss: 0.4\nRestoring model weights from the end.\n"
        f"{bar} - val_loss: 0.7\nEpoch 7: early stopping"
    )
    facts = read(f"Epoch {{n}}/50\n{bar} - val_loss: {{value}}", tail=tail)
    assert (facts["state"], facts["checks"], facts["last"]) == ("finished", 7, 0.7)


@pytest.mark.parametrize("duration", ["31.0s", ", 31 sec", "dt=31s", "secs: 31", "| 31s/epoch"])
def test_a_duration_in_its_many_spellings(read, duration):
    assert read(f"{USUAL} {duration}")["speed"] == pytest.approx(1 / 31)


@pytest.mark.parametrize(
    "epoch",
    [
        "Epoch {n}/6\n19/19 - 12s - loss: {value}",
        "Epoch {n}/6 Iter [10/20] Loss: 0.9\nEpoch {n}/6 Iter [20/20] Loss: {value}",
    ],
)
def test_with_no_validation_an_epoch_ends_with_its_last_batch(read, epoch):
    facts = read(epoch)
    assert (facts["state"], facts["checks"]) == ("finished", 6)


def test_settings_that_are_printed_as_a_dict_do_not_make_a_log_a_table(read):
    assert read("Epoch {n}/50 loss {value}", "{'lr': 0.1, 'valid_size': 500}")["max_checks"] == 50


def test_a_trainer_of_transformers_that_never_evaluates_is_forecast_to_its_cap(read):
    bar = "{n}0%|#   | {n}00/1000 [0{n}:00<04:00, 1.67it/s]"
    facts = read(f"{bar}\n{{{{'loss': {{value}}, 'learning_rate': 0.1, 'epoch': {{n}}.0}}}}\n{bar}")
    assert (facts["max_checks"], facts["remaining"]["estimate"]) == (10, pytest.approx(240, abs=5))


def test_of_the_lines_of_wandb_only_the_settings_of_a_sweep_count(read):
    head = "wandb: Agent Starting Run: a1 with config:\nwandb: \tepochs: 50\nwandb: \tlr: 0.1"
    tail = "wandb: Run summary:\nwandb:  val/loss 0.66781\nwandb: ⭐️ View project at: example.org"
    facts = read("Epoch {n} val_loss={value} val_acc=0.8{n}", head, tail=tail)
    assert (facts["checks"], facts["max_checks"], facts["last"]) == (6, 50, VALUES[-1])


def test_a_bar_of_lightning_has_its_last_check_though_no_epoch_follows(tmp_path):
    def bar(epoch, done, value):
        shown = f", val_loss={value}" * bool(value)
        return f"Epoch {epoch}: {done}0%|#| {done}/10 [00:01<00:00, 9.0it/s, v_num=4{shown}]"

    validation = "Validation DataLoader 0: 100%|#| 4/4 [00:00<00:00, 146.10it/s]"
    lines = []
    for epoch, (before, value) in enumerate(zip((None, *VALUES), VALUES, strict=False)):
        lines += [bar(epoch, done, before) for done in (1, 5, 10)]
        lines += [validation, bar(epoch, 10, value), bar(epoch, 10, value)]
    (tmp_path / "train.log").write_text("\n".join([*lines, ""]))
    facts = watched(tmp_path / "train.log")
    assert (facts["checks"], facts["last"]) == (6, VALUES[-1])


@pytest.mark.parametrize(
    "step",
    [
        "Iteration {n}00\nTrain loss: 0.41\nVal loss: {value}",
        "Step {n}00/1000\n  train_loss: 0.41\n  val_loss: {value}",
        "=== Evaluation at step {n}00 ===\nval_loss: {value}",
        " Iteration:    {n}  Time: 12{n}.894\n VALIDATION  MAE:   {value}",
    ],
)
def test_a_step_on_a_line_of_its_own(read, step):
    facts = read(step)
    assert (facts["checks"], facts["last"]) == (6, VALUES[-1])


def test_a_trainer_whose_output_is_flushed_by_each_validation_is_forecast_to_its_cap(read):
    def bar(done, total):
        return f" 10%|#   | {done}/{total} [0{{n}}:00<04:00, 1.67it/s]"

    logged = "{{'loss': {value}, 'learning_rate': 0.1, 'epoch': {n}.0}}"
    lines = bar("{n}00", 1000), logged, bar(0, 20), bar(20, 20), bar("{n}01", 1000)
    assert read("\n".join(lines))["max_checks"] == 10


def test_a_fit_counts_its_cap_as_the_one_before_did(read):
    whole = "\n".join(f"Epoch {n}/7 val_loss=0.9{n}" for n in range(8))
    facts = read("Epoch {n}/7 val_loss={value}", f"{whole}\nEpoch 0/7 val_loss=0.95")
    assert (facts["checks"], facts["max_checks"]) == (7, 8)


def test_a_stage_that_names_no_total_is_read_from_its_first_epoch(read):
    before = "\n".join(f"Epoch: [{n}/9] [{it}/9] loss: 0.9" for n in range(1, 10) for it in (1, 9))
    facts = read(
        "Epoch: [{n}] [1/7] loss: 0.5\nEpoch: [{n}] [7/7] loss: 0.4\nval_loss {value}", before
    )
    assert (facts["checks"], facts["parts"]["done"]) == (6, 1)
