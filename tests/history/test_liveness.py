"""A run in a container that has the host's name, and PIDs of its own."""

import platform
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from rig import TRAINETA, answer, live_run, wait_for

from traineta.forecast.state.place import Place
from traineta.history.liveness import Liveness

CONTAINER = ["unshare", "--map-root-user", "--pid", "--kill-child", "--mount-proc"]
# As in a real container, the run is not its first process, whose number every host has too.
AS_A_LATER_PROCESS = ["sh", "-c", 'for n in $(seq 300); do env true; done; "$@"; exit', "-"]
TRAINING = """
import time, traineta
with traineta.Tracker(max_steps=9000, display=False) as eta:
    while True:
        time.sleep(0.1)
        eta.step()
"""


@pytest.fixture
def _containers():
    if not shutil.which("unshare") or subprocess.run([*CONTAINER, "true"]).returncode:
        pytest.skip("needs PID namespaces")


def states():
    return [run["state"] for run in answer("ls")["runs"]]


@pytest.mark.usefixtures("_containers")
def test_a_run_in_a_container_is_running_until_it_is_killed():
    with subprocess.Popen([*CONTAINER, *AS_A_LATER_PROCESS, sys.executable, "-c", TRAINING]) as box:
        try:
            assert wait_for(states) == ["running"]
        finally:
            box.kill()
    if Path("/proc/self/ns/pid").readlink().name == "pid:[4026531836]":  # the host sees it go
        assert wait_for(lambda: states() == ["died"], 15)


@pytest.mark.usefixtures("_containers")
def test_a_run_on_the_host_is_running_as_seen_from_a_container():
    with live_run("outside", 9000):
        wait_for(states)
        listed = subprocess.run([*CONTAINER, *TRAINETA, "ls"], capture_output=True, text=True)
    assert "running" in listed.stdout


@pytest.mark.parametrize(("since_boot_s", "life"), [(-1, "died"), (1, "running")])
def test_a_run_of_another_boot_has_died_unless_it_has_written_since(since_boot_s, life):
    heard = psutil.boot_time() + since_boot_s
    place = Place(platform.node(), pid=1, pid_namespace="another pid:[4026531836]")
    assert Liveness(heard, heard, time.time(), place).life_at(time.time()) == life
