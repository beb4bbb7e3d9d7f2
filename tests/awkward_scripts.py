"""Python scripts that notice whatever stands between them and the world."""

EPOCHS = """
import time
for epoch in range(1, 4):
    print(f"Epoch {epoch}/3 val_loss {1 / epoch:.3f}")
    time.sleep(0.01)
"""
# It makes the hooks start their thread.
BUSY = """
import argparse, time
parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=3)
parser.parse_args()
for step in range(1000):
    print("step", step)
time.sleep(0.1)
"""

SCRIPTS = {
    "a loop that notices a look at its frame": r"""
import gc, os, sys, time, weakref
gc.disable()
pattern = "\d"
calls = []

class Config:
    @property
    def epochs(self):
        calls.append("property")
        return 3
    def __getattr__(self, name):
        calls.append(name)
        return 2
    def __len__(self):
        calls.append("len")
        return 0

def fit(config):
    for epoch in range(config.epochs + len(config)):
        tensor = Config()
        watched = weakref.ref(tensor)
        time.sleep(0.15)
        print("Epoch", epoch, "loss 0.5")
        del tensor
        print(watched() is None)
        if epoch > config.patience:
            break

def with_its_locals(n):
    for epoch in range(n):
        names = locals()
        held = sys._getframe().f_locals
        time.sleep(0.15)
        print("Epoch", epoch)
        print(names["n"], held["epoch"])

fit(Config())
with_its_locals(2)
for epoch in range(2):
    open(__file__, "a").close()
    if os.fork() == 0:
        os._exit(0)
    os.wait()
    time.sleep(0.1)
print(calls, sorted(name for name in globals() if not name.startswith("__")))
""",
    "a loop under a debugger and a profiler": """
import io, pdb, sys, time

def fit(n):
    for epoch in range(n):
        time.sleep(0.12)
        print("Epoch", epoch, n)
    return n

commands = io.StringIO("next\\n" * 3 + "!n = 7\\n" + "next\\n" * 5 + "continue\\n")
print(pdb.Pdb(stdin=commands, stdout=io.StringIO(), nosigint=True).runcall(fit, 3))

def profile(frame, event, argument):
    time.sleep(0.01)

sys.setprofile(profile)
result = fit(3)
sys.setprofile(None)
print(result)
""",
    "a log for each fold, and streams of its own": """
import contextlib, io, pickle, sys
from unittest import mock
from tqdm import trange

def bar():
    return trange(20, disable=True)

console = sys.stdout
for fold in range(3):
    sys.stdout = open(f"fold{fold}.log", "w")
    for epoch in bar():
        print(f"Epoch {epoch + 1}/20")
    sys.stdout = console
with contextlib.redirect_stdout(io.StringIO()) as text:
    for epoch in bar():
        print(epoch)
print(pickle.loads(pickle.dumps(text)).getvalue(), vars(text))

class Keyed:
    def write(self, text, flush=False):
        console.write(f"{text} {flush}")

with contextlib.redirect_stdout(Keyed()):
    for epoch in bar():
        sys.stdout.write("x", flush=True)
with mock.patch("sys.stdout") as mocked:
    for epoch in bar():
        print(epoch)
print(mocked.write.call_count)
""",
    "whole rows from workers": """
import multiprocessing

def score(number):
    print(number % 1, "and", "ok", sep=",", flush=True)

if __name__ == "__main__":
    with multiprocessing.get_context("fork").Pool(4) as pool:
        pool.map(score, range(2000))
""",
    "a handled signal in a large print": """
import signal
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.01, 0.01)
print("x" * 3_000_000)
signal.setitimer(signal.ITIMER_REAL, 0)
""",
    "a sync and a seek of its output": """
import os
print("first", flush=True)
for call in (lambda: os.fsync(1), lambda: os.lseek(1, 0, os.SEEK_CUR)):
    try:
        print(call(), flush=True)
    except OSError as error:
        print(error.errno, flush=True)
""",
    "its threads, and a fork": BUSY
    + """
import os, threading, warnings
warnings.simplefilter("always")
threading.Thread(target=time.sleep, args=(0.1,)).start()
for thread in threading.enumerate():
    if thread is not threading.current_thread():
        thread.join()
print(threading.active_count(), flush=True)
for _ in range(3):
    for step in range(500):
        print(step, flush=True)
    if os.fork() == 0:
        os._exit(0)
    os.wait()
""",
    "a mocked clock and file system": """
import argparse, os, time
from unittest import mock
with mock.patch("time.time", side_effect=[1, 2]) as clock, mock.patch("os.open") as opened:
    with mock.patch("builtins.open") as files, mock.patch("time.sleep") as slept:
        print(time.time(), flush=True)
        print(time.time(), flush=True)
print(clock.call_count, opened.call_count, files.call_count, slept.call_count)
""",
    "its environment and its streams": """
import os, sys
ours = ("PYTHONPATH", "TRAINETA_", "PYTEST_", "PWD", "_")
print(sorted(entry for entry in os.environ.items() if not entry[0].startswith(ours)))
for stream in (sys.stdout, sys.stderr):
    print(type(stream), stream.line_buffering, stream.write_through, stream.isatty())
""",
    "the order of its two streams": """
import sys
for step in range(3000):
    print("out", step)
    if step % 500 == 0:
        print("error", step, file=sys.stderr)
""",
    "the numbers of its descriptors, and its children": EPOCHS
    + """
import os
print(os.open(os.devnull, os.O_RDONLY), sorted(os.listdir("/proc/self/fd")))
try:
    os.wait()
except ChildProcessError:
    print("no children")
""",
    "a signal that it waits for": BUSY
    + """
import os, signal
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
os.kill(os.getpid(), signal.SIGUSR1)
time.sleep(0.1)
print(signal.sigwait([signal.SIGUSR1]))
""",
    "a handler that prints, and one that raises": """
import signal, sys, time

def give_up(*_):
    raise TimeoutError

signal.signal(signal.SIGALRM, give_up)
console, raised = sys.stdout, 0
for _ in range(100):
    try:
        signal.setitimer(signal.ITIMER_REAL, 0.0005)
        began = time.monotonic()
        while time.monotonic() < began + 5:
            console.write("")
    except TimeoutError:
        raised += 1
signal.signal(signal.SIGALRM, lambda *_: print("handled"))
signal.raise_signal(signal.SIGALRM)
print(raised)
""",
    "modules named as Python's own": """
import pathlib
for name in ("queue", "json", "logging", "dataclasses", "struct", "typing", "signal", "select"):
    pathlib.Path(f"{name}.py").write_text(f"print('its own {name}')")
import sys
sys.path.insert(0, ".")
sys.dont_write_bytecode = True
for step in range(1000):
    print(step)
import queue
""",
    "text that is left in the first stream at the exit": """
import atexit, sys

class Last:
    def __del__(self, console=sys.stdout):
        console.write("at the very end\\n")

last = Last()
atexit.register(print, "at the exit")
print("never flushed")
sys.stdout.buffer.write(b"nor this\\n")
sys.stdout = sys.stderr
""",
    "a stream that is wrapped anew": """
import io, sys
print("before")
sys.stdout = io.TextIOWrapper(sys.stdout.detach(), encoding="utf-16-le")
print("after")
""",
    "writes that fail": """
import sys
sys.stdout.reconfigure(encoding="ascii")
for text in (b"bytes\\n", "\\N{SNOWMAN}\\n", None):
    try:
        sys.stdout.write(text)
    except (TypeError, UnicodeError) as error:
        print(ascii(error))
print("\\udc80 half a letter", file=sys.stderr)
sys.stdout.close()
try:
    print("too late")
except ValueError as error:
    print(error, file=sys.stderr)
""",
    "no descriptor to spare": """
import os, resource
resource.setrlimit(resource.RLIMIT_NOFILE, (3, 3))
"""
    + EPOCHS,
    "an exit that flushes nothing": """
import os
print("told", flush=True)
print("lost, but on a terminal")
os._exit(5)
""",
    "its process group": """
import os, signal
signal.signal(signal.SIGTERM, lambda *_: print("caught"))
print(os.getpgrp() == os.getpid())
os.killpg(0, signal.SIGTERM)
import time
time.sleep(0.6)
""",
}
