"""The time left by logs whose true time left is known by arithmetic."""

import json

import pytest
from rig import printed, tracker, watched

from traineta import TrainetaError
from traineta.forecast.engine import Engine
from traineta.forecast.methods import method_named
from traineta.loops.text.idioms import IDIOMS, idioms_in


def clock(seconds):
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def stamp(seconds):
    return f"2026-03-{1 + int(seconds // 86400):02} {clock(seconds % 86400):0>8}"


def bar(done, total, each_s, label=""):
    times = f"{clock(done * each_s)}<{clock((total - done) * each_s)}"
    return f"{label}{100 * done // total}%|██  | {done}/{total} [{times}, {each_s}s/it]"


@pytest.fixture
def read(tmp_path):
    def read(lines, name="train.log", **given):
        (tmp_path / name).write_text("".join(f"{line}\n" for line in lines), encoding="utf-8")
        return watched(tmp_path / name, **given)

    return read


@pytest.fixture
def left(read):
    def left(lines, name="train.log", **given):
        return pytest.approx(read(lines, name, **given)["remaining"]["estimate"], rel=0.03)

    return left


@pytest.mark.parametrize("idiom", IDIOMS, ids=lambda idiom: idiom.sample[:30])
def test_each_idiom_knows_its_sample(idiom):
    assert idiom in [found for found, _ in idioms_in(idiom.sample)]


def test_one_drawing_of_a_bare_bar(left):
    assert left([bar(1000, 5000, 0.6)]) == 2400


def test_one_drawing_of_an_epochs_bar(left):
    assert left([bar(1000, 5000, 0.6, "Epoch 0: ")], max_epochs=10) == 29_400


@pytest.mark.parametrize("each", ["2s", "2000ms"])
def test_a_bar_of_keras_within_its_first_epoch(left, each):
    assert left(["Epoch 1/2", f"10/50 ━━━━━━ 1:20 {each}/step - loss: 0.5000"]) == 180


def test_a_short_bar_is_no_training(read):
    with pytest.raises(TrainetaError, match="no training log"):
        read([bar(30, 50, 0.2)])


@pytest.mark.parametrize(
    "line",
    [
        "step {step}/5000 loss 0.41",
        "step {step} loss 0.41",
        "{{'loss': 0.41, 'grad_norm': 1.2, 'epoch': {epoch}}}",
    ],
)
def test_lines_that_lag_behind_a_bar(left, line):
    late = [line.format(step=step, epoch=step / 1000) for step in range(10, 301, 10)]
    drawings = [bar(step, 5000, 2) for step in range(0, 901, 10)]
    assert left([*drawings[:80], *late, *drawings[80:]]) == 8200


def test_a_time_that_adds_up(left):
    steps = range(50, 251, 50)
    assert left(f"step:{n}/5000 train_time:{200 * n}ms step_avg:200ms" for n in steps) == 950


def test_a_cap_that_stands_for_none(left):
    head = "Num Epochs = 9,223,372,036,854,775,807", "Total optimization steps = 1,500"
    steps = [f"{stamp(4 * n)} step {n} loss 0.41" for n in range(10, 451, 10)]
    assert left([*head, *steps]) == 4200


def test_evaluations_with_a_bar_of_their_own_are_counted(left):
    lines = []
    for step in range(0, 451, 10):
        elapsed = step + 50 * ((step - 1) // 100 if step else 0)
        lines.append(f"{step // 10}%|█ | {step}/1000 [{clock(elapsed)}<10:00, 1.00it/s]")
        if step and step % 100 == 0:
            lines += [bar(done, 25, 2) for done in (0, 10, 25)]
            lines.append(
                f"{{'eval_loss': {1 / step}, 'eval_runtime': 50.0, 'epoch': {step / 700}}}"
            )
    assert left(lines) == 550 + 6 * 50


@pytest.mark.parametrize("form", ["jsonl", "swift", "csv", "text"])
def test_steps_with_no_validation_in_any_format(left, form):
    rows = [
        {"current_steps": n, "total_steps": 1000, "loss": 0.41, "elapsed_time": clock(3 * n)}
        for n in range(10, 201, 10)
    ]
    if form == "csv":
        lines = [",".join(rows[0]), *(",".join(map(str, row.values())) for row in rows)]
    elif form == "text":
        lines = [" | ".join(f"{name}: {cell}" for name, cell in row.items()) for row in rows]
    elif form == "swift":
        lines = [
            json.dumps({"global_step/max_steps": f"{n}/1000", "elapsed_time": f"{n // 20}m 0s"})
            for n in range(20, 201, 20)
        ]
    else:
        lines = map(json.dumps, rows)
    assert left(lines, {"csv": "log.csv", "text": "out.log"}.get(form, "log.jsonl")) == 2400


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("max: 12 epochs", "Epoch {n} loss 0.41"),
        ("python train.py --n-epochs 12", "Epoch {n} loss 0.41"),
        ("{'max_update': 1200, 'max_epoch': 0}", "epoch 1 | num_updates {n}00 | loss 0.41"),
        ("python ppo.py --total-timesteps 1200", "global_step={n}00 loss=0.41"),
        ("", "epoch: 1, iter: {n}000/12000, loss: 0.41"),
        ("", "[step={n}01/1201,epoch=0] loss 0.41"),
        ("", "Episode {n}/12 reward 0.41"),
        ("", "Final model | Epoch {n}/12 | loss 0.41"),
        ("Total training steps: 12", "step:{n} - actor/pg_loss:0.41 - critic/score/mean:0.5"),
    ],
)
def test_a_cap_in_its_many_places(left, head, line):
    lines = [f"{stamp(60 * n)} {line.replace('{n}', str(n))}" for n in range(1, 5)]
    assert left([head, *lines]) == 480


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("config.yaml", "epochs:\n  desc: null\n  value: 12\npatience:\n  value: 40\n"),
        ("args.yaml", "epochs: 12\nearly_stopping_patience: 40\n"),
        ("hyperparams.yaml", "number_of_epochs: 12\nmodel: !new:a.B\n  c: !ref <d>\npatience: 40"),
        (".hydra/config.yaml", "trainer:\n  max_epochs: 12\n  patience: 40\n"),
        ("config.json", '{\n\t"epochs":\t12,\n\t"patience":\t40\n}'),
    ],
)
@pytest.mark.parametrize("log", ["train.log", "log.csv"])
def test_settings_beside_a_log(read, tmp_path, name, text, log):
    (tmp_path / ".hydra").mkdir()
    (tmp_path / name).write_text(text)
    lines = [f"Epoch {n} val_loss {1 / n} time 60s" for n in range(1, 5)]
    rows = ["epoch,val_loss,time", *(f"{n},{1 / n},60" for n in range(1, 5))]
    facts = read(rows if log == "log.csv" else lines, log)
    assert (facts["max_checks"], facts["patience"]) == (12, 40)
    assert f"Assumed: the cap of 12 epochs is from {name} (--max-epochs)." in facts["assumptions"]
    assert f"Assumed: the patience of 40 is from {name} (--patience)." in facts["assumptions"]


@pytest.mark.parametrize(
    ("files", "head", "cap"),
    [
        ({"config.yaml": "epochs: 12"}, "Namespace(epochs=30, lr=0.1)", 30),
        ({"config.yaml": "epochs: 3"}, "", None),
        ({"config.yaml": "epochs: 12", "args.json": '{"epochs": 30}'}, "", None),
        ({"config.yaml": "epochs: [", "results.yaml": "epochs: 12"}, "", None),
    ],
    ids=["the log's own word", "outlasted", "two that differ", "broken, or of another kind"],
)
def test_settings_beside_a_log_that_do_not_count(read, tmp_path, files, head, cap):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    facts = read([head, *(f"Epoch {n} val_loss {1 / n}" for n in range(1, 6))])
    assert facts["max_checks"] == cap
    assert "is from" not in " ".join(facts["assumptions"])


def test_a_relaunch_after_hours(left):
    first = [f"{stamp(60 * n)} Epoch {n}/10 loss 0.41" for n in range(1, 11)]
    again = f"{stamp(18_600)} Starting training", f"{stamp(18_660)} Epoch 1/10 loss 0.41"
    assert left([*first, *again]) == 540


def test_a_launch_that_broke_off_is_no_part_of_a_job(read):
    launches = [(0, 7), (5000, 20)]
    facts = read(
        f"{stamp(at + 10 * n)} iter: {n}00/8000, loss: 0.41"
        for at, last in launches
        for n in range(1, last + 1)
    )
    assert ("parts" in facts, facts["remaining"]["estimate"]) == (False, pytest.approx(600, abs=2))


def test_the_only_epoch_is_not_over_when_it_begins(read):
    steps = [f"{stamp(n)} step={n} loss=0.41" for n in range(10, 101, 10)]
    facts = read([f"{stamp(0)} Beginning of Epoch 1/1, Total Micro Batches 500", *steps])
    assert facts["state"] == "running"
    assert facts["remaining"]["estimate"] == pytest.approx(400, abs=2)


def test_thousands_of_checks_keep_their_spacing(read):
    values = [1 + 1 / min(n, 1940) + max(n - 1940, 0) / 100 for n in range(1, 2001)]
    lines = (f"Epoch {n}/8000 val_loss {value} time 10s" for n, value in enumerate(values, 1))
    # The time since the file was written counts, up to one check's.
    assert 389 < read(lines, patience=100)["remaining"]["estimate"] < 402


@pytest.mark.parametrize("label", ["train loader", "Training (no test)", "loss"])
def test_no_word_vetoes_a_trainings_bar(left, label):
    assert left(bar(done, 500, 1, f"{label}: ") for done in (0, 50, 100)) == 400


def test_a_resume_keeps_its_cap(read):
    facts = read(f"Epoch {n}/50 val_loss {1 / n}" for n in (20, 21, 22))
    assert (facts["checks"], facts["max_checks"]) == (22, 50)


@pytest.mark.parametrize("total", [23, 24])
@pytest.mark.parametrize("is_stated", [True, False])
def test_a_count_from_zero_has_one_more_epoch_only_if_a_setting_says_so(read, total, is_stated):
    lines = [f"Epoch {n}/{total} val_loss 0.{9 - n}" for n in range(3)]
    assert read([f"epochs: {total + 1}" * is_stated, *lines])["max_checks"] == total + is_stated


def test_two_loaders_in_an_epoch_are_one_fit(read):
    lines = []
    for epoch in range(1, 5):
        lines.append(f"Epoch {epoch}/10")
        lines += [bar(done, total, 1) for total in (40, 20) for done in (0, total // 2, total)]
        lines.append(f"val_loss {1 / epoch}")
    facts = read(lines)
    assert (facts["checks"], "parts" in facts) == (4, False)
    assert facts["remaining"]["estimate"] == pytest.approx(360, rel=0.03)


def test_the_boxes_of_stable_baselines3(left):
    box = "|    iterations      | {0}   |\n|    time_elapsed    | {0}0  |\n"
    box += "|    total_timesteps | {0}000 |\n|    loss            | 0.41 |"
    assert left(["total_timesteps: 50000", *(box.format(n) for n in range(1, 11))]) == 400


@pytest.mark.parametrize(
    ("head", "line"),
    [("Ep | TrL | ValL", "{n} | 0.41 | 0.{v}"), ("", "val loss after {n} epochs: 0.{v}")],
)
def test_terse_and_wordy_checks(read, head, line):
    facts = read([*["Loading"] * 6, head, *(line.format(n=n, v=9 - n) for n in (1, 2, 3))])
    assert (facts["checks"], facts["last"]) == (3, 0.6)


def test_splits_are_parts(read):
    epochs = [f"Epoch {n}/3 val_loss 0.{9 - n} time 10s" for n in (1, 2, 3)]
    facts = read(["split 1 of 4", *epochs, "split 2 of 4", *epochs[:2]])
    assert facts["parts"] == {"done": 1, "total": 4}


def test_the_logs_own_eta_is_the_floor(read):
    facts = read(f"{stamp(n)} eta: {clock(5000 - n)} iter: {n} loss: 0.41" for n in (20, 40, 60))
    assert facts["remaining"]["estimate"] == pytest.approx(4940, abs=2)
    assert "the ETA that the run shows" in facts["reason"]


@pytest.mark.parametrize(("each_s", "truth"), [(3, 13_500), (0.03, 135)])
def test_the_logs_own_eta_tells_a_steps_time_from_that_of_many(left, each_s, truth):
    lines = (
        f"step {n}/5000 loss 0.41 time 3.0 eta {clock((5000 - n) * each_s)}"
        for n in range(100, 501, 100)
    )
    assert left(lines) == truth


def test_a_log_gets_the_pace_that_a_tracker_does(read, clock):
    eta = tracker(clock, max_steps=4984)
    lines = []
    seconds = 0
    for step, step_s in enumerate([25] * 1000 + [118] * 49, start=1):
        clock.pass_(step_s)
        eta.step()
        seconds += step_s
        lines.append(f"{stamp(seconds)} step {step}/4984 loss 0.41")
    assert read(lines)["remaining"]["estimate"] == pytest.approx(464_330, rel=0.01)
    assert eta.forecast().remaining.estimate == pytest.approx(464_330, rel=0.01)


@pytest.mark.parametrize("line", ["step {}/5000 loss 0.41", "Epoch 1/1 step {}/5000 loss 0.41"])
def test_even_steps_give_a_narrow_range(read, line):
    remaining = read(f"{stamp(10 * n)} {line.format(n)}" for n in range(1, 201))["remaining"]
    assert remaining["estimate"] == pytest.approx(48_000, rel=0.01)
    assert 45_000 < remaining["low"] < remaining["high"] < 58_000


def test_validation_is_timed_apart():
    """Most of the second epoch is over, and all of the nine validations that are left are ahead."""
    lines = [(n, f"Epoch 1/10 [{n}/100] loss 0.41") for n in range(0, 101, 10)]
    lines.append((200, "val_loss 0.5"))
    lines += [(200 + n, f"Epoch 2/10 [{n}/100] loss 0.41") for n in range(10, 91, 10)]
    status = Engine(method_named("auto")).status(printed(lines), 290)
    assert status.forecast.remaining.estimate == pytest.approx(810 + 900, rel=0.01)


@pytest.mark.parametrize("first", ["", "nan"])
@pytest.mark.parametrize("last", ["", "Total,3.0,2.5"])
def test_a_first_nan_is_an_empty_cell_and_totals_are_no_check(read, first, last):
    rows = ["model,loss,val_loss", f"a,0.9,{first}", "a,0.8,0.7", "a,0.7,0.6", last]
    facts = read(rows, "log.csv")
    assert (facts["checks"], facts["last"]) == (2, 0.6)


@pytest.mark.parametrize("batch", ["Batch {n}/60 loss 0.5", "Epoch {e} | Batch {n}/60 | loss 0.5"])
@pytest.mark.parametrize("epochs", [(1, 2, 3), (1, 1, 2, 3)])
def test_epochs_that_are_summed_up_after_their_batches_and_may_be_relaunched(left, batch, epochs):
    lines = []
    for turn, epoch in enumerate(epochs):
        at = 60 * turn
        lines += [f"{stamp(at + n)} {batch.format(e=epoch, n=n)}" for n in (20, 40, 60)]
        lines.append(f"{stamp(at + 60)} Epoch [{epoch}/10] Train Loss: 0.4")
    assert left(lines) == 420


def test_an_epochs_time_that_counts_down_is_no_duration(left):
    lines = [
        f"Epoch:[1/1]({step}/60000), loss: 2.1, epoch_time: {(60_000 - step) // 600}.0min"
        for step in range(50, 30_001, 50)
    ]
    assert left(lines) == 3000


def test_a_file_with_as_many_bytes_as_steps_leaves_the_fits_bar_alone(read):
    lines = [bar(step, 1000, 4, "Steps: ")[:-1] + ", loss=0.1]" for step in range(100, 600, 100)]
    upload = "scheduler.bin: 100%|██| 1.00k/1.00k [00:00<00:00, 2.57kB/s]"
    assert read([*lines, upload])["remaining"]["estimate"] == pytest.approx(2000, rel=0.03)


def test_the_date_of_the_next_launch_does_not_time_the_one_before(read):
    lines = []
    for hour, epochs in ((1, 30), (5, 7), (9, 12)):
        lines.append(f"Training starting on: {stamp(3600 * hour)}")
        lines += [f"Epoch {n} - val loss: {1 / n:.4f}" for n in range(1, epochs + 1)]
    facts = read(lines)
    assert (facts["checks"], facts["speed"], facts["remaining"]) == (12, None, None)


def test_epochs_whose_headings_were_lost_are_counted_and_timed(read):
    lines = []
    for epoch in range(10):
        lines += [f"epoch {epoch}"] * (epoch not in (1, 5, 7, 9))
        lines += [bar(1, 100, 2)] * (epoch in (1, 5, 7, 9))
        lines += [bar(100, 100, 2), f"test accuracy 0.{60 + epoch}"]
    facts = read(lines, max_epochs=20)
    assert facts["checks"] == 10
    assert facts["remaining"]["estimate"] == pytest.approx(10 * 200, rel=0.03)


def yolo_rows(headings):
    for place, epoch in enumerate(headings):
        yield f"     {epoch}/10   7.93G   1.281   1.122   1.12   192   640: 1"
        yield f"         all   107   938   0.59   0.433   0.464   0.{20 + place}"


def test_a_stale_heading_does_not_hide_the_next_epochs_value(read):
    facts = read(yolo_rows([1, 2, 3, 3, 5, 6, 7, 7, 9, 9]))
    assert (facts["state"], facts["checks"], facts["last"]) == ("finished", 10, 0.29)


def test_the_values_of_two_ranks_are_not_taken_for_lost_epochs(read):
    assert read(yolo_rows([1, 1, 2, 2, 3, 3, 5, 5, 6, 6]))["checks"] == 5
