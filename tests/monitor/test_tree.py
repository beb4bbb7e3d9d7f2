import os
import subprocess
import sys

import psutil
import pytest
from rig import wait_for

from traineta.monitor.command.process_tree import ProcessTree, counts_reads

# The parent of a vfork sleeps as a reader of a file does, here until the pipe is opened.
WAITING = """
import os, sys
while True:
    with open("/dev/zero", "rb", 0) as zeros:
        zeros.read(int(sys.argv[1]))
    opening = [(os.POSIX_SPAWN_OPEN, 0, "pipe", os.O_RDONLY, 0)]
    os.waitpid(os.posix_spawn("/bin/true", ["true"], {}, file_actions=opening), 0)
"""


@pytest.mark.skipif(not counts_reads, reason="needs Linux")
@pytest.mark.flaky(reruns=2)  # a page that has left the cache is a true read
@pytest.mark.parametrize(("read_bytes", "stalled_s"), [(2**20, 1), (1, 0)])
def test_a_wait_between_reads_is_a_stall_even_if_no_device_is_named(
    tmp_path, read_bytes, stalled_s
):
    subprocess.run(["mkfifo", tmp_path / "pipe"], check=True)
    subprocess.run(["/bin/true"], check=True)  # or its first start may read from the device
    with subprocess.Popen([sys.executable, "-c", WAITING, str(read_bytes)], cwd=tmp_path) as job:
        process, seen, stalls = psutil.Process(job.pid), [], []
        try:
            tree = ProcessTree(job.pid, os.getpid())
            for at in (100, 101, 102):
                [blocked] = wait_for(lambda: [it for it in process.children() if it not in seen])
                seen.append(blocked)
                wait_for(lambda it=blocked: it.status() == psutil.STATUS_SLEEPING)
                wait_for(lambda: process.status() == psutil.STATUS_DISK_SLEEP)
                tree.sample(at)
                stalls.append(tree.stalled_s)
                (tmp_path / "pipe").open("w").close()
        finally:
            process.suspend()
            for member in [*process.children(), process]:
                member.kill()
    assert stalls[2] - stalls[1] == stalled_s
