"""On a GPU, a wait for data counts only while the device is idle. The queue here is simulated."""

import sys

import pytest
from rig import tracker


class Cuda:
    """Stands in for `torch.cuda`: a queue of work on the second of two devices."""

    def __init__(self, clock):
        self.clock = clock
        self.busy_until = 0.0
        self.is_capturing = False
        self.has_begun = True
        self.events = 0

    def launch(self, seconds):
        self.busy_until = max(self.busy_until, self.clock()) + seconds

    def wait(self):
        """What the script's own `item()` or copy does."""
        self.clock.pass_(max(self.busy_until - self.clock(), 0))

    def is_initialized(self):
        return self.has_begun

    def device_count(self):
        assert self.has_begun
        return 2

    def memory_reserved(self, device):
        return device * 2**20

    def is_current_stream_capturing(self):
        return self.is_capturing

    def current_stream(self, device):
        assert device == 1, "this would make a context on a card that is not in use"
        return self

    def Event(self, enable_timing):
        self.events += 1
        return Event(self)


class Event:
    def __init__(self, cuda):
        self.cuda = cuda

    def record(self, stream):
        assert not stream.is_capturing
        self.passes_at = max(stream.busy_until, stream.clock())

    def query(self):
        assert not self.cuda.is_capturing
        return self.passes_at <= self.cuda.clock()

    def elapsed_time(self, later):
        assert later.query()
        return 1000 * (later.passes_at - self.passes_at)


@pytest.fixture
def cuda(clock, monkeypatch):
    cuda = Cuda(clock)
    monkeypatch.setitem(sys.modules, "torch.cuda", cuda)
    return cuda


def share_waited(cuda, load_s, step_s, reads_its_loss, batches=200):
    def loader():
        for batch in range(batches):
            cuda.clock.pass_(load_s(batch))
            yield batch

    eta = tracker(cuda.clock, max_epochs=2)
    for _ in eta.train(loader()):
        cuda.wait()  # a copy from memory that is not pinned
        cuda.launch(step_s)
        if reads_its_loss:
            cuda.wait()
    return eta._run.status().data_wait_share


@pytest.mark.parametrize(
    ("load_s", "reads_its_loss", "share"),
    [(0.03, False, 0), (0.03, True, 0.4), (0.06, False, 0.25)],
)
def test_a_wait_counts_only_while_the_device_is_idle(cuda, load_s, reads_its_loss, share):
    found = share_waited(cuda, lambda _: load_s, 0.045, reads_its_loss)
    assert found == pytest.approx(share, abs=0.01)


def test_short_steps_get_few_events_and_the_same_share(cuda):
    found = share_waited(cuda, lambda batch: 0 if batch % 4 else 0.003, 0.001, False, batches=8000)
    assert found == pytest.approx(2 / 6, abs=0.03)
    assert cuda.events < 8000 / 8


def test_nothing_is_queued_while_a_graph_is_captured(cuda):
    cuda.is_capturing = True
    assert share_waited(cuda, lambda _: 0.03, 0.045, False) == 0
    assert cuda.events == 0


def test_a_device_that_the_script_has_not_begun_to_use_is_left_alone(cuda):
    cuda.has_begun = False
    assert share_waited(cuda, lambda _: 0.03, 0.045, True) == pytest.approx(0.4, abs=0.01)
    assert cuda.events == 0
