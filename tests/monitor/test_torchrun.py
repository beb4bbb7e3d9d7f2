import subprocess
import sys

import pytest
from rig import TRAINETA, answer, journal_paths
from servers import free_port

pytestmark = pytest.mark.framework

TORCHRUN = sys.executable, "-m", "torch.distributed.run", "--master_addr=127.0.0.1"


@pytest.fixture
def training(script):
    """The second rank reads less, and both track."""
    script("""
        import traineta, torch.distributed as ranks
        ranks.init_process_group("gloo")
        arguments.data = None if ranks.get_rank() else pathlib.Path("small")
        with traineta.Tracker(max_epochs=99, stop=traineta.Patience(24)) as eta:
            while not eta.should_stop:
                work()
                ranks.barrier()
                eta.report(1)
    """)
    return "train.py"


def test_a_monitor_on_each_node_gives_one_run(training, home):
    port = f"--master_port={free_port()}"
    nodes = [
        subprocess.Popen(
            [*TRAINETA, "run", *TORCHRUN, port, "--nnodes=2", f"--node_rank={rank}", training],
            stderr=subprocess.PIPE,
            text=True,
        )
        for rank in (0, 1)
    ]
    first, second = (node.communicate(timeout=120)[1] for node in nodes)
    assert ("finished in" in first, "[traineta]" in second) == (True, False)
    [run] = answer("ls")["runs"]
    assert (run["state"], run["done"], run["slowest_node"][-2:]) == ("finished", 25, "#1")
    assert list((home / "live").iterdir()) == []


def test_of_two_ranks_only_the_first_shows_and_records(training):
    command = [*TORCHRUN, f"--master_port={free_port()}", "--nproc_per_node=2", training]
    done = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120)
    assert done.stderr.count("finished in") == len(journal_paths()) == 1
