"""What many tests share."""

import contextlib
import gc
import io
import itertools
import json
import os
import subprocess
import sys
import textwrap
import time
from unittest import mock

import numpy as np
import psutil
import pytest
import tiers
from hypothesis import strategies

from traineta import Tracker
from traineta.cli.main import main
from traineta.cluster.job_spec import read_job
from traineta.forecast.engine import Engine
from traineta.forecast.methods import method_named
from traineta.forecast.state import events
from traineta.forecast.state.events import Checked
from traineta.forecast.state.run_state import RunState
from traineta.history import journal
from traineta.history.home import journals
from traineta.logs.readers.tensorboard import checksum
from traineta.logs.watching import latest_run
from traineta.loops.overrides import Overrides
from traineta.loops.plain_loop import Loop
from traineta.loops.text.reader import TextReader
from traineta.monitor.command.feed import ChildFeed, Output
from traineta.monitor.monitor import Monitor
from traineta.portable.background import BackgroundTask
from traineta.portable.guard import Guard
from traineta.session.options import checked_options
from traineta.session.workload.conditions import job_conditions
from traineta.session.workload.identity import workload_hash, workload_name_for


class Clock:
    def __init__(self):
        self.now = 0.0

    def __call__(self):
        return self.now

    def pass_(self, seconds):
        self.now += seconds


def tracker(clock=None, **keywords):
    return Tracker(**{"clock": clock, "display": False, "record": False} | keywords)


def steps(eta, clock, count, seconds):
    for _ in range(count):
        clock.pass_(seconds)
        eta.step()


def loop(batches, clock, seconds):
    for _ in batches:
        clock.pass_(seconds)


def reports(eta, clock, values, seconds=60):
    for value in values:
        clock.pass_(seconds)
        eta.report(value)


def stop_check(rule, values):
    """The check at which a Tracker stops, or None."""
    eta = tracker(stop=rule)
    for check, value in enumerate(values, start=1):
        eta.report(value)
        if eta.should_stop:
            return check
    return None


def learning_curve(checks, seed=0, best_at=40, noise=0.004):
    """Falls, bottoms out near `best_at`, and overfits."""
    at = np.arange(1, checks + 1) / best_at
    scatter = np.random.default_rng(seed).normal(0, noise, checks)
    return (0.3 + 0.05 / np.sqrt(at) + 0.025 * at + scatter).tolist()


def journal_paths():
    return sorted(journals().glob("*/*.jsonl"), key=lambda path: journal.read(path)[0].time)


def recorded_events():
    return list(journal.read(journal_paths()[-1])[1])


def recorded_values():
    values = []
    for event in recorded_events():
        values += [event.value] if isinstance(event, Checked) else getattr(event, "values", [])
    return values


def stops_by_check(path):
    """The state at a journal's end, and the forecast of the stop after each number of checks."""
    started, record = journal.read(path)
    state, engine, stops = RunState(started), Engine(method_named("auto")), {}
    for event in record:
        state.apply(event)
        if isinstance(event, events.Checking | events.Rechecked):
            stops[state.progress.checks] = engine.status(state, state.at).forecast.stop
    return state, stops


def python(code, *, env=None, **keywords):
    command = [sys.executable, "-c", textwrap.dedent(code)]
    settings = {"capture_output": True, "text": True, "timeout": 300} | keywords
    return subprocess.run(command, env=os.environ | (env or {}), **settings)


# Eighths are exact in every float type, so that ties and gains of exactly min_delta do come up.
eighths = strategies.integers(-16, 16).map(lambda count: count / 8)
series = strategies.lists(eighths, min_size=1, max_size=30)
patiences = strategies.integers(1, 5)
min_deltas = strategies.sampled_from([0, 0.125, 0.375, 1.0])
modes = strategies.sampled_from(["min", "max"])


def digits(count=300):
    from sklearn.datasets import load_digits

    images, labels = load_digits(return_X_y=True)
    return (images[:count] / 16).astype("float32"), labels[:count]


def assert_named_the_stop(forecasts, check):
    """Never ruled out on the way, and certain by the last check, before the run has ended."""
    assert all(forecast.stop.quantile(0) <= check for forecast in forecasts)
    at_last_check = forecasts[-2]
    assert at_last_check.stop.quantile(0) == at_last_check.stop.quantile(1) == check
    assert at_last_check.remaining.estimate == 0
    assert forecasts[-1].stop.estimate == check


def scalars(folder):
    """The tags in a folder of TensorBoard events."""
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    tags = EventAccumulator(str(folder)).Reload().Tags()
    return {*tags["scalars"], *tags["tensors"]}


NO_PROCESS = 2**31 - 1
TRAINETA = [sys.executable, "-m", "traineta"]


def other_python(version):
    """A Python of that version, such as "3.9", with tqdm and nothing else."""
    variable = f"PYTHON_{version.replace('.', '_')}"
    return os.environ.get(variable) or tiers.missing(f"Python {version}, named by {variable}")


def traineta(*words, **keywords):
    """Runs a command in a process of its own."""
    settings = {"capture_output": True, "text": True, "timeout": 120, "stdin": subprocess.DEVNULL}
    return subprocess.run([*TRAINETA, *map(str, words)], **settings | keywords)


def call(*words):
    """Runs a command in this process, which spares it a second of imports."""
    words = [str(word) for word in words]
    if words[0] in ("run", "serve") or "--yes" in words:  # these take over the signals
        return traineta(*words)
    output = io.StringIO()
    errors = io.StringIO()
    thresholds = gc.get_threshold()
    streams = {"stdin": io.StringIO(), "stdout": output, "stderr": errors}
    with (
        mock.patch.multiple(sys, argv=["traineta", *words], **streams),
        mock.patch.dict(os.environ),
        mock.patch("traineta.portable.guard.STRICT", False),
        pytest.raises(SystemExit) as exit_,
    ):
        main()
    gc.set_threshold(*thresholds)
    status = exit_.value.code or 0
    return subprocess.CompletedProcess(words, status, output.getvalue(), errors.getvalue())


def answer(*words):
    """The JSON of a command that succeeds."""
    done = call(words[0], "--json", *words[1:])
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def refusal(*words):
    done = call(*words)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (2, "", 1), done.stderr
    return done.stderr


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def processes_in(folder):
    """Those that run there, apart from this one."""
    others = (it for it in psutil.process_iter(["cwd"]) if it.pid != os.getpid())
    return [process for process in others if process.info["cwd"] == str(folder)]


def framed_event(event):
    """An event's bytes as they stand in TensorBoard's file."""
    length = len(event).to_bytes(8, "little")
    return length + checksum(length) + event + checksum(event)


def watched(path, **overrides):
    """The facts of `watch --once --json`, without a process of their own."""
    run = latest_run(path, Overrides(**overrides), to_the_end=True)
    return run.to_dict(run.result(time.time()))


def printed(lines, epochs=None, exits_at=None, **given):
    """The state of a command that prints these lines, each with its time or None."""
    loop = Loop(Overrides(**given), epochs)
    reader = TextReader()
    state = RunState(events.Started("id", "name", 0.0, "auto", loop.first_plan))
    state.apply(events.Launched(0.0, epochs))
    for at, text in lines:
        for facts in reader.read(text):
            for event in itertools.chain(loop.take(at, facts, state), loop.flush(state, True)):
                state.apply(event)
    for event in loop.finish(state, exits_at) if exits_at else ():
        state.apply(event)
    return state


def gist(path, **overrides):
    facts = watched(path, **overrides)
    return facts["checks"], facts["metric"], facts["last"]


@contextlib.contextmanager
def live_run(name, steps, limit_s=None, **environment):
    """A process of its own, with steps of 0.1 s, some of them done."""
    code = f"""if True:
        import time, traineta
        plan = dict(max_steps={steps}, time_limit={limit_s}, name={name!r})
        with traineta.Tracker(**plan, display=False) as eta:
            for step in range({steps}):
                time.sleep(0.1)
                eta.step()
                if step == 8:
                    print(flush=True)
    """
    command = [sys.executable, "-c", code]
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment) as process:
        try:
            process.stdout.readline()
            yield process
        finally:
            process.kill()


@contextlib.contextmanager
def served(*flags):
    """The URL of a dashboard."""
    command = [*TRAINETA, "serve", "--port=0", "--json", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            yield json.loads(server.stdout.readline())["url"]
        finally:
            server.terminate()


def monitored(recording, exits_at, *flags, **given):
    """The journal of a command whose monitor is fed these times and lines, on a clock of ours."""
    clock = Clock()
    clock.now = began = time.time()
    feed = ChildFeed(NO_PROCESS, os.getpid(), began, None, [Output("recorded", [1, 2])], clock)
    job = read_job([sys.executable, "train.py", *map(str, flags)])
    guard = Guard()
    conditions = BackgroundTask(
        "size its data", guard, lambda: job_conditions(job, workload_hash(job), on_slurm=False)
    )
    conditions.join()
    options = checked_options(name=workload_name_for(job))
    monitor = Monitor(feed, job, Overrides(**given), conditions, options, guard)
    for at, line in recording:
        clock.now = began + at
        feed.add_output(at, 0, f"{line}\n".encode())
        monitor.look(at)
    clock.now = began + exits_at
    feed.add_exit(exits_at, 0)
    monitor.follow()
    return journal_paths()[-1]
