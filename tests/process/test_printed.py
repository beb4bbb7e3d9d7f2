"""Ten epochs of 10 s after a start-up of 4 s, as many kinds of script print them."""

import pytest

from traineta.core import events
from traineta.core.outside import Outside
from traineta.core.plan import Plan
from traineta.core.state import RunState
from traineta.forecast.engine import Engine
from traineta.forecast.methods import method_named
from traineta.process.lines import parse_line
from traineta.process.printed import Printed
from traineta.timing import timeline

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
    state = RunState(events.Started("id", "name", 0.0, "auto", Plan()))
    state.apply(events.Launched(0.0, epochs))
    printed = Printed(epochs, state.outside.timeline)
    for at, text in lines:
        for event in printed.see(at, parse_line(text)):
            state.apply(event)
    return state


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
    assert followed(output(STYLES[style], 3), epochs=None).outside.cap == EPOCHS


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
    timeline = followed(lines, 5).outside.timeline
    assert (timeline.rounds, timeline.latest.done) == (2, 3)


@pytest.mark.parametrize(("read_before", "done"), [(0, 1), (10**9, 2)])
def test_reads_tell_a_start_as_long_as_an_epoch_from_an_epoch(read_before, done):
    outside = Outside(events.Launched(0.0, EPOCHS))
    printed = Printed(EPOCHS, outside.timeline)
    for number, read in ((1, read_before), (2, read_before + 10**9)):
        outside.apply(events.IoSampled(10.0 * number, read, 0, 0.0))
        news = list(printed.see(10.0 * number, parse_line(f"Epoch {number}/10")))
    assert news[-1].done == done
