"""Event files that PyTorch's writer makes, read as TensorBoard reads them."""

import re

import pytest
from rig import gist, refusal, watched
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator
from torch.utils.tensorboard import SummaryWriter
from torch.utils.tensorboard.summary import hparams

pytestmark = pytest.mark.framework

VALUES = [1 - number / 32 for number in range(20)]


def write(folder, steps=range(20), tags=("val/loss",)):
    with SummaryWriter(folder) as writer:
        for step, value in zip(steps, VALUES, strict=False):
            for tag in tags:
                writer.add_scalar(tag, value, step)
    return max(folder.glob("events*"), key=lambda file: file.stat().st_mtime_ns)


def by_tensorboard(folder):
    scalars = EventAccumulator(str(folder)).Reload().Scalars("val/loss")
    return len(scalars), "val/loss", scalars[-1].value


def test_values_with_no_step_are_checks_until_another_run_begins(tmp_path):
    write(tmp_path, [None] * 20)
    assert gist(tmp_path) == by_tensorboard(tmp_path) == (20, "val/loss", VALUES[19])
    write(tmp_path, [None] * 3)
    assert gist(tmp_path) == (3, "val/loss", VALUES[2])


def test_a_first_step_that_is_repeated_is_one_check(tmp_path):
    write(tmp_path, [0, 0, 1, 2])
    assert gist(tmp_path) == (3, "val/loss", VALUES[3])


@pytest.mark.parametrize("run_name", [".", None])
def test_the_results_of_add_hparams_are_no_check(tmp_path, run_name):
    write(tmp_path)
    with SummaryWriter(tmp_path) as writer:
        writer.add_hparams({"lr": 0.1}, {"val/loss": 0.125}, run_name=run_name)
    assert gist(tmp_path) == (20, "val/loss", VALUES[19])


def test_a_curve_that_follows_its_hparams_is_whole(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        for summary in hparams({"lr": 0.1}, {"val/loss": 0}):
            writer.file_writer.add_summary(summary)
        for step, value in enumerate(VALUES):
            writer.add_scalar("val/loss", value, step)
    assert gist(tmp_path) == by_tensorboard(tmp_path)


@pytest.mark.parametrize("cut", [0, 2, 20, 40])
def test_a_file_that_ends_in_nuls_is_read_up_to_them(tmp_path, cut):
    file = write(tmp_path)
    content = file.read_bytes()
    file.write_bytes(content[: len(content) - cut] + bytes(4096))
    assert gist(tmp_path) == by_tensorboard(tmp_path)


def test_a_flipped_bit_anywhere_gives_no_value(tmp_path):
    file = write(tmp_path)
    content = file.read_bytes()
    for place in range(len(content) - 200, len(content) - 150, 3):
        file.write_bytes(content[:place] + bytes([content[place] ^ 4]) + content[place + 1 :])
        assert gist(tmp_path) == by_tensorboard(tmp_path)
        assert "ends where it is damaged" in watched(tmp_path)["assumptions"][-1]


def test_long_tags_are_listed_so_that_they_can_be_pasted(tmp_path):
    stem = "validation/" + "retrieval_benchmark/" * 4
    tags = [f"{stem}recall", f"{stem}precision"]
    write(tmp_path, tags=tags)
    listed = re.findall("'(.*?)'", refusal("watch", "--once", tmp_path))
    assert [watched(tmp_path, metric=name)["metric"] for name in listed] == tags
