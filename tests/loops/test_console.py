"""Ten epochs of 10 s after a start-up of 4 s, as many kinds of script print them."""

import itertools

import pytest
from rig import printed, tracker, watched

from traineta import Patience
from traineta.forecast.engine import Engine
from traineta.forecast.methods import method_named
from traineta.forecast.state import events
from traineta.forecast.state.run_state import RunState
from traineta.forecast.state.schedule import schedule_ahead
from traineta.forecast.timing import timeline
from traineta.loops.overrides import Overrides
from traineta.loops.plain_loop import Loop
from traineta.loops.text.reader import TextReader

START_S, EPOCH_S, EPOCHS, BATCHES = 4, 10, 10, 20
BAR = "{percent}%|██  | {batch}/20 [00:01<00:01, 2.0it/s]"
VALIDATION = "{percent}%|██  | 2/4 [00:01<00:01]"

# As an epoch begins, after each batch, and as it ends. `e` counts from 1, and `z` from 0.
STYLES = {
    "bare header": ("Epoch {e}/10", "", ""),
    "bare footer": ("", "", "Epoch {e}/10"),
    "metrics at the end": ("", "", "epoch {e} | loss 0.31 | patience 1/5"),
    "from zero at the end": ("", "", "2026-01-02 10:00:00 INFO epoch={z} val_acc=0.9"),
    "json": ("", "", '{{"epoch": {z}, "train_loss": 0.2}}'),
    "starting": ("Starting epoch {e} of 10", "", "best epoch 1, lr decays from epoch 30"),
    "both": ("Epoch {e}", "", "Epoch {e} done, loss 0.2"),
    "tutorial": ("Epoch {z}/9", "", "train Loss: 0.5 Acc: 0.7"),
    "keras": ("Epoch {e}/10", "\x1b[1m{batch}/20\x1b[0m ━━━━━━ 1s 5ms/step - loss: 0.3", ""),
    "lightning": ("", "Epoch {z}: " + BAR, "Validation DataLoader 0: " + VALIDATION),
    "imagenet": ("", "Epoch: [{z}][{batch}/20]\tTime 0.5 (0.5)\tLoss 1.2", "Test: [1/4] Loss 1"),
    "mnist": ("", "Train Epoch: {e} [{batch}/20 ({percent}%)]\tLoss: 0.3", "Accuracy: 98/100"),
    "steps": ("", "epoch {e} step {batch} loss 0.4", ""),
    "yolo": ("", "   {e}/10   2.5G   1.2   640: " + BAR, "  Class  Images: " + VALIDATION),
    "dcgan": ("", "[{z}/10][{batch}/20]\tLoss_D: 0.5", ""),
    "bar alone": ("", BAR, VALIDATION),
    "bar, then metrics": ("", BAR, "Epoch {e}: loss 0.2"),
    "bar of epochs": ("Epoch: {z}0%|██ | {z}/10 [00:10<01:30]", "Iteration: " + BAR, ""),
    "transformers": ("", "{percent}%|█ | {step}/200 [00:01<?]", "{{'loss': 1, 'epoch': {e}.0}}"),
}  # fmt: skip


@pytest.fixture(autouse=True)
def _no_time_to_exit(monkeypatch):
    monkeypatch.setattr(timeline, "EXIT_SHARE", 0)


def output(style, epochs):
    begins, batches, ends = style
    yield 1.0, "Namespace(epochs=10, start_epoch=0, warmup_epoch=5)"
    yield 2.0, "Loading data: 100%|████| 500/500 [00:01<00:00]"
    for z in range(epochs):
        at = START_S + z * EPOCH_S
        yield at, begins.format(e=z + 1, z=z)
        for batch in range(BATCHES):
            fields = {"batch": batch, "percent": batch * 5, "step": z * BATCHES + batch}
            yield at + batch * EPOCH_S / BATCHES, batches.format(e=z + 1, z=z, **fields)
        yield at + EPOCH_S, ends.format(e=z + 1, z=z, percent=50)


def followed(lines, epochs=EPOCHS):
    return printed(lines, epochs)


def told(loop, at, text, state):
    for facts in TextReader().read(text):
        yield from loop.take(at, facts, state)
    yield from loop.flush(state)


def finish(state, now):
    return now + Engine(method_named("auto")).status(state, now).forecast.remaining.estimate


@pytest.mark.parametrize("style", STYLES)
def test_the_finish_is_right_after_three_epochs(style):
    start_s = START_S if style != "bare footer" else 1
    lines = [(at - START_S + start_s, text) for at, text in output(STYLES[style], 3)]
    truth = start_s + EPOCHS * EPOCH_S
    assert finish(followed(lines), start_s + 3 * EPOCH_S) == pytest.approx(truth, abs=0.6)


@pytest.mark.parametrize(
    "style", ["bare header", "tutorial", "keras", "yolo", "dcgan", "transformers"]
)
def test_the_cap_is_read_where_it_is_printed(style):
    assert followed(output(STYLES[style], 3), epochs=None).plan.max_epochs == EPOCHS


def test_a_start_longer_than_an_epoch_is_not_taken_for_one():
    lines = [(30 + 10 * z, f"Epoch {z + 1}/10") for z in range(4)]
    assert finish(followed(lines), 60) == pytest.approx(130)


def test_a_setting_named_epoch_is_not_the_first_one():
    lines = [(1, "config: epoch=100"), *((4 + 10 * e, f"epoch {e} loss 1") for e in (1, 2, 3))]
    assert finish(followed(lines), 34) == pytest.approx(104)


def test_a_resumed_run_that_prints_every_tenth_epoch():
    lines = [(5 + 2 * (e - 40), f"Epoch {e}/100, loss 0.1") for e in (50, 60, 70)]
    assert finish(followed(lines, None), 65) == pytest.approx(125)


def test_a_second_fold_starts_the_count_anew():
    lines = [(10 * n + 10, f"epoch {n % 5 + 1} loss 1") for n in range(8)]
    state = followed(lines, 5)
    assert (state.fits, state.unit.done) == (2, 3)


@pytest.mark.parametrize(("read_before", "done"), [(0, 1), (10**9, 2)])
def test_reads_tell_a_start_as_long_as_an_epoch_from_an_epoch(read_before, done):
    loop = Loop(Overrides(), EPOCHS)
    state = RunState(events.Started("id", "name", 0.0, "auto", loop.first_plan))
    for number, read in ((1, read_before), (2, read_before + 10**9)):
        state.apply(events.IoSampled(10.0 * number, read, 0, 0.0))
        for event in told(loop, 10.0 * number, f"Epoch {number}/10", state):
            state.apply(event)
    assert state.unit.done == done


VALUES = [0.9, 0.7, 0.61, 0.58, 0.59, 0.57, 0.575, 0.58]
FULL = "100%|████| 20/20 [00:01<00:00, 2.0it/s"

# All that an epoch prints. `v` is its validation value, and `p` that of the epoch before.
WITH_VALUES = {
    "one line": ["Epoch {e}/200 train_loss=0.41 val_loss={v}"],
    "in words": ["Epoch {e}/200 | Train Loss: 0.41 | Val Loss: {v} | Val Acc: 71.5%"],
    "from zero": ["10:00:01 INFO epoch={z} loss_train: 0.41 loss_val: {v} (best 0.1)"],
    "a header": ["Epoch {e}/200", "-----", "train Loss: 0.41 Acc: 0.7", "val Loss: {v} Acc: 0.6"],
    "a bare header": ["Epoch {e}", "train loss 0.41", "val acc 0.6", "val loss {v}"],
    "two footers": ["Epoch {e}/200, Train Loss: 0.41", "Epoch {e}/200, Validation Loss: {v}"],
    "a named split": ["[Epoch {e}] Train: loss 0.41, acc 0.7 | Valid: loss {v}, acc 0.6"],
    "a test set": [
        "Train Epoch: {e} [10/20 (50%)]\tLoss: 0.41",
        "Test set: Average loss: {v}, Accuracy: 98/100",
    ],
    "a dict": ["{{'epoch': {e}, 'train_loss': 0.41, 'val_loss': tensor({v}), 'val_time': 3.5}}"],
    "after a bar": ["Training: 1%| | {z}/200 [00:02<01:51, 2.27s/it]Epoch {e}/200, Vali Loss: {v}"],
    "two ranks": ["Epoch {e} loss 0.41 val_loss {v}", "Epoch {e} loss 0.41 val_loss {v}1"],
    "a checkpoint": [
        "Epoch {e} loss 0.41 val_loss {v}",
        "Saved best model (epoch=1, val_loss=0.1)",
    ],
    "bars alone": ["0%|  | 0/20 [00:00<?]", FULL + "]", "train loss: 0.41, val loss: {v}"],
    "a bar of epochs": [
        "1%|  | {z}/200 [00:01<00:09, loss=0.41, val_loss={v}]",
        "1%| | {e}/200 [00:01<00:09, loss=0.41, val_loss={v}]",
    ],
    "a validation bar": [
        "Epoch {e}/200 [Train]: " + FULL + ", loss=0.41]",
        "Epoch {e}/200 [Val]: 50%|█ | 2/4 [00:01, val_loss=9]",
        "Epoch {e}/200 [Val]: 100%|██| 4/4 [00:01, val_loss={v}]",
    ],
    "keras": [
        "Epoch {e}/200",
        "9/20 ━━━━ 1s 5ms/step - loss: 0.5000",
        "20/20 ━━━━ 10s 500ms/step - loss: 0.41 - val_loss: {v}",
    ],
    "lightning": [
        "Epoch {z}: 0%| | 0/20 [00:00<?{p}]",
        "Epoch {z}: " + FULL + "{p}]",
        "Epoch {z}: " + FULL + ", loss=0.41, val_loss={v}]",
    ],
    "a rich bar, which shows a value an epoch late": [
        "Epoch {z}/199 ━━━━ 0/20 0:00:00 • 0:00:00 0.00it/s val_loss: 7",
        "Epoch {z}/199 ━━━━ 9/20 0:00:04 • 0:00:05 2.00it/s{p}",
        "Epoch {z}/199 ━━━━ 20/20 0:00:10 • 0:00:00 2.00it/s{p}",
        "Validation ━━━━ 2/4 0:00:00 • 0:00:01 9.00it/s",
    ],
    "transformers": [
        "{{'loss': '0.41', 'epoch': '{e}'}}",
        "{{'eval_loss': '{v}', 'eval_runtime': '0.2', 'epoch': '{e}'}}",
    ],
    "xgboost": ["[{z}]\tvalidation_0-rmse:0.41\tvalidation_1-rmse:{v}"],
    "lightgbm": ["[{e}]\ttraining's l2: 0.41\tvalid_1's l2: {v}"],
}


def with_values(style, values, has_times=True):
    for z, value in enumerate(values):
        before = f", loss=0.41, val_loss={values[z - 1]}" if z else ""
        for number, text in enumerate(style, start=1):
            at = START_S + EPOCH_S * (z + number / len(style))
            yield at if has_times else None, text.format(e=z + 1, z=z, v=value, p=before)


@pytest.mark.parametrize("has_times", [True, False])
@pytest.mark.parametrize("style", WITH_VALUES)
def test_each_validation_value_is_one_check(style, has_times):
    """The last of them may stand on a bar, where it counts only once its epoch is over."""
    state = printed(with_values(WITH_VALUES[style], [*VALUES, 0.5], has_times), 200, patience=5)
    assert state.checks.values in (VALUES, [*VALUES, 0.5])
    assert (state.plan.stop, state.fits) == (Patience(5), 1)
    assert schedule_ahead(state.plan, state.progress).max_checks == 200


def test_it_forecasts_the_stop_that_a_tracker_does(clock):
    eta = tracker(clock, max_epochs=200, stop=Patience(5))
    for checks, value in enumerate(VALUES, start=1):
        clock.pass_(EPOCH_S)
        eta.report(value, train_loss=0.41)
        state = printed(with_values(WITH_VALUES["one line"], VALUES[:checks]), patience=5)
        forecast = Engine(method_named("auto")).status(state, state.at).forecast
        assert forecast.stop == eta.forecast().stop
    assert forecast.remaining.estimate == pytest.approx(eta.forecast().remaining.estimate)


def test_an_accuracy_is_to_rise_and_a_flag_chooses_among_values():
    lines = [(e, f"Epoch {e} val_acc={e / 10} val_f1=0.5 loss=3") for e in (1, 2, 3)]
    assert printed(lines, patience=5).plan.stop == Patience(5, mode="max")
    assert printed(lines, metric="Val F1").checks.values == [0.5] * 3
    assert printed(lines, metric="loss", patience=9, mode="max").curve.losses.tolist() == [-3] * 3


def test_validation_every_fifth_epoch_is_learnt():
    lines = [
        (e, f"Epoch {e}/100 loss 1" + (f" val_loss {1 / e}" if e % 5 == 0 else ""))
        for e in range(1, 13)
    ]
    assert printed(lines[:4], patience=3).plan.rule_dropped == "no values"
    state = printed(lines, patience=3)
    assert (len(state.curve), schedule_ahead(state.plan, state.progress).max_checks) == (2, 20)


def test_a_second_stage_or_fold_has_a_curve_of_its_own():
    first = ["Epoch 1/9", "5/5 - 1s - val_loss: 3", "Epoch 2/9", "5/5 - 1s - val_loss: 4"]
    second = ["Epoch 2: early stopping", "Epoch 1/5", "5/5 - 1s - val_loss: 2"]
    state = printed((None, text) for text in first + second)
    assert (state.checks.values, state.plan.max_epochs) == ([2], 5)


def test_a_resume_drops_the_checks_that_it_repeats():
    lines = [(None, f"Epoch {e}/20 val_loss={n}") for n, e in enumerate([1, 2, 3, 4, 3])]
    assert printed(lines).checks.values == [0, 1, 4]


@pytest.mark.parametrize(
    ("values", "dropped", "wait"),
    [([1, 2, 2, 2], None, 3), ([1, 2, 2, 2, 2], "outlasted", None), ([1, 2, 1, 2], None, 1)],
    ids=["one more, as some count", "far past it", "a gain that rounding hid"],
)
def test_a_run_that_goes_on_past_its_patience(values, dropped, wait):
    state = printed(with_values(WITH_VALUES["one line"], values), patience=2)
    assert (state.plan.rule_dropped, state.curve and state.curve.wait) == (dropped, wait)


def test_thousands_of_rounds_come_in_batches_and_none_is_lost():
    loop, count = Loop(Overrides(patience=50), None), 0
    state = RunState(events.Started("id", "name", 0.0, "auto", loop.first_plan))
    news = (told(loop, n / 1000, f"[{n}]\tval-rmse:{1 / (n + 1)}", state) for n in range(20_000))
    for event in itertools.chain(itertools.chain.from_iterable(news), loop.flush(state, True)):
        state.apply(event)
        count += 1
    assert state.checks.values == [1 / (n + 1) for n in range(20_000)]
    assert (state.unit.name, state.unit.done, count < 4000) == ("round", 20_000, True)


def test_a_bar_that_is_drawn_only_at_the_end_counts_from_zero_by_the_flag():
    state = printed([(30, "Epoch 30/99 ━━━━ 88/88 0:00:00 • 0:00:00 418.78it/s")], 100)
    assert (state.unit.cap, round(state.unit.done)) == (100, 31)


@pytest.mark.parametrize("what", ["JOB 7", "STEP 7.0", "STEP 7.batch", "JOB 7_3"])
def test_a_cancelled_job_or_step_has_failed(tmp_path, what):
    lines = [f"Epoch {e}/9 val_loss={1 / e}" for e in (1, 2, 3)]
    lines.append(f"slurmstepd: error: *** {what} ON n1 CANCELLED AT 2026-01-02T10:00:00 ***")
    (path := tmp_path / "slurm-7.out").write_text("\n".join([*lines, ""]))
    assert watched(path)["state"] == "failed"
