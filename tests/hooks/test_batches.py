"""The hooks time a plain loop's batches, and follow the values that a library has read."""

import importlib
import threading
from types import SimpleNamespace

import pytest
import torch

from traineta.hooks import batches, values
from traineta.hooks.frames import updates
from traineta.hooks.seams import Hook

pytestmark = pytest.mark.framework


@pytest.fixture
def seen():
    return []


@pytest.fixture
def hook(seen):
    listener = SimpleNamespace(
        follows_loops=True, observe=seen.append, tell_settings=lambda settings: None
    )
    hook = Hook("a library", lambda: listener)
    yield hook
    hook.remove()


@pytest.fixture
def loader(hook, clock, monkeypatch):
    """Makes a hooked loader, each of whose batches takes so many seconds to come."""
    monkeypatch.setattr(batches, "now", clock)
    monkeypatch.setattr(updates, "count", 0)
    batches.hook_batches(torch.utils.data, hook)
    updates.hook_optimisers(torch.optim, hook)

    def made(length, seconds):
        return torch.utils.data.DataLoader(range(length), collate_fn=lambda _: clock.pass_(seconds))

    return made


def total(seen, name):
    return sum(getattr(observation, name) for observation in seen)


@pytest.mark.parametrize("validation_has_gradients", [False, True])
def test_training_validation_and_their_waits_are_timed_apart(
    loader, clock, seen, validation_has_gradients
):
    optimiser = torch.optim.SGD([torch.zeros(1)], lr=0.1)
    training, validation = loader(50, 2), loader(10, 1)
    for _ in range(2):
        for _ in training:
            optimiser.zero_grad()
            clock.pass_(3)
        with torch.set_grad_enabled(validation_has_gradients):
            for _ in validation:
                clock.pass_(4)
        clock.pass_(30)  # a checkpoint
    names = "data_wait_s", "training_s", "validation_wait_s", "validation_s", "seconds"
    # The first wait is start-up, and the last few seconds are yet to be told.
    assert [total(seen, name) for name in names] == pytest.approx([198, 498, 20, 96, 624], abs=6)


def test_a_loader_within_a_data_set_is_not_counted_twice(loader, clock, seen):
    inner = loader(2, 1)
    for _ in torch.utils.data.DataLoader(range(21), collate_fn=lambda _: list(inner)):
        clock.pass_(3)
    assert (total(seen, "data_wait_s"), total(seen, "training_s")) == pytest.approx((40, 100))


def test_a_thread_that_reads_ahead_is_no_wait(loader, seen):
    thread = threading.Thread(target=list, args=[loader(20, 1)])
    thread.start()
    thread.join()
    assert seen == []


def test_the_batches_of_a_fit_or_a_tracker_are_left_to_it(loader, hook, seen):
    hook.listener.follows_loops = False
    list(loader(20, 1))
    assert seen == []


class OnDevice(torch.Tensor):
    """Stands in for a tensor on a GPU, and counts the times that the host waits for it."""

    __module__ = "torch"  # by which tensorboardX knows a tensor
    device = torch.device("cuda")
    reads = 0

    @classmethod
    def __torch_function__(cls, function, types, arguments=(), keywords=None):
        cls.reads += function.__name__ in ("item", "__float__", "numpy")
        return super().__torch_function__(function, types, arguments, keywords)


@pytest.fixture
def loss(monkeypatch):
    monkeypatch.setattr(OnDevice, "reads", 0)
    return lambda value: torch.tensor(value).as_subclass(OnDevice)


def test_a_schedulers_metric_on_a_device_is_followed_with_no_further_read(hook, seen, loss):
    values.hook_plateau(torch.optim.lr_scheduler, hook)
    optimiser = torch.optim.SGD([torch.zeros(1)], lr=0.1)
    scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimiser)
    scheduler.step(loss(0.5))
    scheduler.step(loss(0.75))
    assert [logged.values[values.PLATEAU] for logged in seen] == [0.5, 0.75]
    assert OnDevice.reads == 2


@pytest.mark.parametrize("library", ["torch.utils.tensorboard.writer", "tensorboardX.writer"])
def test_a_scalar_on_a_device_is_followed_with_no_further_read(hook, seen, loss, library, tmp_path):
    module = importlib.import_module(library)
    style = {"new_style": True} if library.startswith("torch") else {}

    def reads_in_writing():
        OnDevice.reads = 0
        with module.SummaryWriter(str(tmp_path)) as writer:
            writer.add_scalar("val_loss", loss(0.5), 1)
            writer.add_scalar("val_loss", loss(0.25), 2, **style)
            writer.add_scalars("loss", {"train": loss(1.0), "val": loss(0.75), "test": 0.1}, 3)
        return OnDevice.reads

    bare_reads = reads_in_writing()
    values.hook_tensorboard(module, hook)
    assert reads_in_writing() == bare_reads >= 4
    assert [logged.values for logged in seen] == [
        {"val_loss": 0.5},
        {"val_loss": 0.25},
        {"loss/train": 1.0, "loss/val": 0.75, "loss/test": 0.1},
    ]
