"""The GPUs of a job, through NVIDIA's own `pynvml` over a stand-in for the driver's library."""

import ctypes
import os
import subprocess
import sys
from dataclasses import dataclass, field, replace
from pathlib import Path

import pynvml
import pytest
from rig import NO_PROCESS, answer, monitored

from traineta.cluster.job_spec import read_job
from traineta.estimate.basis import choose_basis, on_record
from traineta.session.sources import card as card_source
from traineta.session.sources.card import CardUse, CardWatch
from traineta.session.workload import machine, nvml
from traineta.session.workload.conditions import job_conditions
from traineta.session.workload.identity import workload_hash

RIVAL = NO_PROCESS + 1
HOSTS_PID = NO_PROCESS + 2
EPOCHS = [(10.0 * epoch, f"Epoch {epoch}/6 val_loss={1 / epoch:.3f}") for epoch in range(1, 7)]


@dataclass
class Device:
    name: str
    uuid: str
    cores: int = 1
    busy: int | None = 0
    processes: dict = field(default_factory=dict)  # the percent for which each pid computes
    tells_who_works: bool = True
    slices: list = field(default_factory=list)


class Library:
    """The C functions of libnvidia-ml. A handle is a device's place in a list, from 1."""

    def __init__(self, *cards):
        self.cards = cards
        self.devices = [*cards, *(part for card in cards for part in card.slices)]

    def __getattr__(self, name):
        method = getattr(type(self), name.removeprefix("nvmlDeviceGet").partition("_v")[0])

        def function(*arguments):
            return method(self, *map(self.unwrapped, arguments)) or pynvml.NVML_SUCCESS

        return function

    def unwrapped(self, argument):
        if isinstance(argument, pynvml.c_nvmlDevice_t):
            return self.devices[ctypes.cast(argument, ctypes.c_void_p).value - 1]
        return getattr(argument, "_obj", argument)

    def point(self, handle, device):
        ctypes.c_void_p.from_buffer(handle).value = self.devices.index(device) + 1

    def nvmlInitWithFlags(self, flags):
        return 0 if self.cards else pynvml.NVML_ERROR_DRIVER_NOT_LOADED

    def Count(self, count):
        count.value = len(self.cards)

    def HandleByIndex(self, index, handle):
        self.point(handle, self.cards[index.value])

    def Name(self, device, text, size):
        text.value = device.name.encode()

    def UUID(self, device, text, size):
        text.value = device.uuid.encode()

    def NumGpuCores(self, device, count):
        count.value = device.cores

    def MaxClockInfo(self, device, kind, megahertz):
        megahertz.value = 1500

    def MaxMigDeviceCount(self, device, count):
        count.value = 7 if device.slices else 0

    def MigDeviceHandleByIndex(self, device, index, handle):
        if index.value >= len(device.slices):
            return pynvml.NVML_ERROR_NOT_FOUND
        return self.point(handle, device.slices[index.value])

    def UtilizationRates(self, device, rates):
        if device.busy is None:
            return pynvml.NVML_ERROR_NOT_SUPPORTED
        rates.gpu = device.busy
        return 0

    def ComputeRunningProcesses(self, device, count, rows):
        count.value = len(device.processes)
        if rows is None:
            return pynvml.NVML_ERROR_INSUFFICIENT_SIZE if device.processes else 0
        for row, pid in zip(rows, device.processes, strict=False):
            row.pid = pid
        return 0

    def ProcessUtilization(self, device, rows, count, since):
        if not device.tells_who_works:
            return pynvml.NVML_ERROR_NOT_SUPPORTED
        for row, percent in zip(rows or [], device.processes.values(), strict=False):
            row.smUtil = percent
        return self.ComputeRunningProcesses(device, count, rows)


@pytest.fixture
def install(monkeypatch):
    def install(*cards, is_in_a_container=False):
        monkeypatch.setattr(pynvml, "nvmlLib", Library(*cards))
        monkeypatch.setattr(pynvml, "_nvmlGetFunctionPointer_cache", {})
        monkeypatch.setattr(nvml, "pynvml", pynvml, raising=False)
        monkeypatch.setattr(nvml, "HAS_DRIVER", True)
        monkeypatch.setattr(card_source, "_is_in_a_container", lambda: is_in_a_container)

    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.delenv("CUDA_DEVICE_ORDER", raising=False)
    return install


def card_names(monkeypatch, entries):
    if entries is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", entries)
    return machine.hardware().split(", ")[1:]


@pytest.mark.parametrize(
    ("entries", "order", "names"),
    [
        (None, "", ["T4", "H100", "A100 MIG 3g"]),
        ("1", "PCI_BUS_ID", ["H100"]),
        ("0", "", ["H100"]),
        ("2, 0", "", ["T4", "H100"]),
        ("0,-1,1", "PCI_BUS_ID", ["T4"]),
        ("7,0", "", []),
        ("", "", []),
        ("GPU-ab", "", ["H100"]),
        ("GPU-a", "", []),
        ("MIG-ee", "", ["A100 MIG 1g"]),
        ("MIG-GPU-cc/1/0", "", ["A100 MIG-GPU-cc/1/0"]),
    ],
)
def test_the_hardware_has_the_cards_that_cuda_shows(install, monkeypatch, entries, order, names):
    slices = [Device("A100 MIG 3g", "MIG-dd"), Device("A100 MIG 1g", "MIG-ee")]
    divided = Device("A100", "GPU-cc", 6912, slices=slices)
    install(Device("T4", "GPU-aa11", 2560), Device("H100", "GPU-ab22", 16896), divided)
    monkeypatch.setenv("CUDA_DEVICE_ORDER", order)
    assert card_names(monkeypatch, entries) == names


@pytest.mark.parametrize(
    ("entries", "names"),
    [(None, ["A100", "T4"]), ("1", ["T4"]), ("GPU-1", ["T4"]), ("MIG-e", ["A100 or T4 MIG-e"])],
)
def test_without_nvml_the_kernel_names_the_cards(install, monkeypatch, tmp_path, entries, names):
    install()
    for index, name in enumerate(["A100", "T4"]):
        folder = tmp_path / "gpus" / f"0000:0{index}:00.0"
        folder.mkdir(parents=True)
        (folder / "information").write_text(f"Model: \t\t {name}\nGPU UUID: \t GPU-{index}f\n")
    stand_in = str(tmp_path)
    monkeypatch.setattr(
        machine, "Path", lambda path: Path(path.replace("/proc/driver/nvidia", stand_in))
    )
    assert card_names(monkeypatch, entries) == names


def use_after(card, arrivals, pid=NO_PROCESS):
    """What a watch makes of a card that these processes come to after the job's start."""
    watch = CardWatch(pid, has_just_begun=True)
    watch.sample()
    card.processes |= arrivals
    card.busy = card.busy if card.busy is None else min(sum(card.processes.values()), 100)
    watch.sample()
    return watch.overall


def test_the_card_is_the_one_that_a_descendant_is_on(install):
    used = Device("T4", "GPU-b")
    install(Device("A100", "GPU-a", busy=100, processes={RIVAL: 100}), used)
    assert use_after(used, {os.getpid(): 40}, os.getppid()) == CardUse("T4", 0.4, 0)


@pytest.mark.parametrize(
    ("is_in_a_container", "tells_who_works", "earlier", "arrivals", "rivals"),
    [
        (False, True, {}, {NO_PROCESS: 50, RIVAL: 50}, 1),
        (False, True, {RIVAL: 0}, {NO_PROCESS: 90}, 0),  # a notebook that holds memory
        (False, False, {RIVAL: 0}, {NO_PROCESS: 90}, 0),
        (False, False, {RIVAL: 90}, {NO_PROCESS: 50}, 1),
        (False, True, {RIVAL: 90}, {HOSTS_PID: 50}, None),  # the job is on no card
        (True, True, {}, {HOSTS_PID: 50, RIVAL: 50}, 0),  # both may be the job's
        (True, True, {HOSTS_PID: 90}, {}, None),  # the job may have been quick
        (True, True, {RIVAL: 90}, {HOSTS_PID: 50}, 1),
        (True, False, {RIVAL: 0}, {HOSTS_PID: 90}, 0),
    ],
)
def test_a_rival_is_known_to_be_another_and_to_compute(
    install, is_in_a_container, tells_who_works, earlier, arrivals, rivals
):
    card = Device("T4", "GPU-a", 1, sum(earlier.values()), dict(earlier), tells_who_works)
    install(card, is_in_a_container=is_in_a_container)
    use = use_after(card, arrivals)
    assert (use and use.rivals) == rivals


def test_a_neighbouring_slice_is_no_rival(install):
    own = Device("A100 MIG 1g", "MIG-b", busy=None)
    other = Device("A100 MIG 3g", "MIG-a", busy=None, processes={RIVAL: 100})
    install(Device("A100", "GPU-a", slices=[other, own]))
    assert use_after(own, {NO_PROCESS: 90}) == CardUse("A100 MIG 1g", None, 0)


@pytest.fixture
def card(install, monkeypatch, tmp_path):
    """The only card, which a monitor samples once, with no thread."""
    card = Device("Tesla T4", "GPU-a")
    install(card)
    monkeypatch.setattr(CardWatch, "start", lambda watch, guard: watch.sample())
    monkeypatch.chdir(tmp_path)
    Path("train.py").write_text("print()")
    return card


@pytest.mark.parametrize(
    ("processes", "shown", "advised"),
    [
        ({NO_PROCESS: 40}, ["GPU idle 60%"], "Its GPU was idle 60%"),
        ({NO_PROCESS: 50, RIVAL: 50}, ["GPU shared with another process"], "It shared its GPU"),
        ({NO_PROCESS: 95}, [], "busy 95% of the time"),
    ],
)
def test_the_display_and_the_report_tell_of_the_card(card, capsys, processes, shown, advised):
    card.processes = processes
    card.busy = sum(processes.values())
    path = monitored(EPOCHS, 61.0)
    last_status = capsys.readouterr().err.splitlines()[-2]
    assert [part for part in last_status.split(" | ") if "GPU" in part] == shown
    answer("report", path, "--output", "report.html")
    page = Path("report.html").read_text(encoding="utf-8")
    assert "Tesla T4" in page
    assert advised in page


@pytest.mark.parametrize("had_rival", [False, True])
@pytest.mark.parametrize("has_rival", [False, True])
def test_a_profile_serves_only_the_same_load_on_the_card(card, had_rival, has_rival):
    card.busy = 100
    card.processes = {NO_PROCESS: 50, RIVAL: 50 * had_rival}
    monitored(EPOCHS, 61.0)
    card.busy = 100 * has_rival
    card.processes = {RIVAL: card.busy}
    job = read_job([sys.executable, "train.py"])
    conditions = job_conditions(job, workload_hash(job), on_slurm=False)
    [profile], _ = on_record(conditions)
    basis = choose_basis(conditions, [profile])
    assert (basis.kind == "history") == (had_rival == has_rival)
    assert ("load on its GPU" in basis.why) == (had_rival != has_rival)

    stored_earlier = replace(profile, conditions=replace(profile.conditions, has_rival=None))
    assert choose_basis(conditions, [stored_earlier]).kind == "history"


@pytest.mark.skipif(nvml.HAS_DRIVER, reason="this machine has a driver")
def test_with_no_driver_nothing_is_loaded_or_said():
    code = "import sys, traineta.monitor.monitor, traineta.tracker; print('pynvml' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (done.stdout, done.stderr) == ("False\n", "")
