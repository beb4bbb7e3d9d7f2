"""A script that looks for the hooks finds none, and one that floods them gets few reports."""

import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from rig import answer, journal_paths, recorded_events, traineta, watched

from traineta.forecast.methods import method_named
from traineta.forecast.replay import replay
from traineta.forecast.state import events
from traineta.history import journal

pytestmark = pytest.mark.slow

SCRIPT = Path("project/train.py")
FREED = """
import weakref
class Data(list):
    def __float__(self): return 0.5
def made(name):
    data = Data(range(3))
    weakref.finalize(data, print, name, "is freed")
    return data
"""
SCRIPTS = {
    "tqdm's data": FREED
    + """
from tqdm import tqdm
for disable in False, True:
    data = made("data")
    for _ in tqdm(data, disable=disable): pass
    del data; print("after a loop")
    data = made("data")
    for _ in tqdm(data, disable=disable): break
    del data; print("after a break")
    for item in tqdm(map(made, "ab"), disable=disable):
        del item; print("after an item")
    bar = tqdm(total=3, disable=disable)
    bar.set_postfix(loss=made("a value")); print("after a postfix")
    bar.kept = made("a bar's attribute")
    del bar; print("after a bar")
""",
    "rich's tasks": FREED
    + """
import gc, io
from rich.console import Console
from rich.progress import Progress
bars = Progress(console=Console(file=io.StringIO()))
task = bars.add_task("Epochs", loss=made("a field"))
bars.update(task, loss=made("a later field"))
bars.update(task, loss=None); print("after an update")
bars.update(task, loss=made("a last field"))
for _ in bars.track(made("data")): break
print("after a break")
del bars; gc.collect(); print("after a Progress that never stopped")
""",
    "variables and files": """
import copy, os, pathlib, sys, traceback
def frames(error):
    return [entry.name for entry in traceback.extract_tb(error.__traceback__)]
for call in (lambda: os.environ["ABSENT"], lambda: open("absent.yaml"), lambda: open("a\\0.yaml")):
    try: call()
    except Exception as error: print(repr(error), frames(error))
try: os.environ[1]
except TypeError as error: print(error, sys.version_info < (3, 11) or frames(error))
os.environ["SIZE"] = "3"
print(type(os.environ), open, os.getenv("SIZE"), copy.deepcopy(os.environ)["SIZE"])
os.mkdir("gone"); os.chdir("gone"); os.rmdir("../gone")
try: pathlib.Path("a.yaml").read_text()
except OSError as error: print(error)
""",
    "a signal's handler": """
import signal, sys, traceback
def handle(number, frame): raise KeyError(frame.f_code.co_name)
print(signal.signal(signal.SIGTERM, handle), signal.getsignal(signal.SIGTERM) is handle)
try: signal.raise_signal(signal.SIGTERM)
except KeyError as error:
    print(error, sys.version_info < (3, 11) or len(traceback.extract_tb(error.__traceback__)))
print(signal.signal(signal.SIGTERM, signal.SIG_IGN) is handle, signal.getsignal(signal.SIGTERM))
print(signal.signal.__doc__, signal.signal.__module__)
""",
    "a mocked clock": """
import argparse, time
from unittest import mock
from tqdm import trange
with mock.patch("time.time", side_effect=[1, 2]) as clock:
    for _ in trange(3, disable=True): pass
    print(time.time(), time.time(), clock.call_count)
""",
    "signatures, pickles and wrong calls": """
import argparse, inspect, pickle
from rich.progress import Progress
from tqdm import tqdm
hooked = tqdm.update, tqdm.set_postfix, Progress.update, argparse.ArgumentParser.parse_known_args
for function in (*hooked, tqdm.__init__, Progress.track):
    print(inspect.getfullargspec(function), inspect.signature(function), function.__qualname__)
print([pickle.loads(pickle.dumps(function)) is function for function in hooked])
try: tqdm(disable=True).update(1, 2)
except TypeError as error: print(error)
""",
    "the place of a warning": """
import argparse, warnings
from tqdm import tqdm
def items(level):
    warnings.warn("from the data", stacklevel=level)
    yield
with warnings.catch_warnings(record=True) as heard:
    warnings.simplefilter("always")
    for level in 2, 3: list(tqdm(items(level), disable=True))
    for level in range(2, 9):
        parser = argparse.ArgumentParser()
        parser.add_argument("--x", type=lambda _: warnings.warn("of a flag", stacklevel=level))
        parser.parse_known_args(["--x=1"])
print([(warning.filename, warning.lineno) for warning in heard])
""",
}
EPOCHS = """
import time
from tqdm import trange
def helper(samples=4000):
    for _ in range(samples):
        for _ in trange(1, desc="Batches", disable=True): pass
"""
AMONG_HIDDEN_BARS = {
    "printed": """
for epoch in range(1, 6):
    helper(20_000)
    print(f"Epoch {epoch}/5 val_loss {1 / epoch}", flush=True)
""",
    "a drawn bar": """
helper()
for epoch in (bar := trange(1, 6, desc="Epochs")):
    helper(20_000)
    bar.set_postfix(val_loss=1 / epoch)
""",
    "a hidden bar": """
helper()
for epoch in (bar := trange(1, 6, desc="Epochs", disable=True)):
    helper(); time.sleep(0.15); helper()
    bar.set_postfix(val_loss=1 / epoch)
""",
    "a bar for each epoch": """
for epoch in range(1, 6):
    for _ in trange(10, desc=f"Epoch {epoch}/5"): time.sleep(0.02)
    helper()
    print("val_loss", 1 / epoch, flush=True)
""",
}
# The last line of a script, which prints how many reports it has made.
COUNT_REPORTS = """
import os, pathlib, time
time.sleep(0.3)
reports = pathlib.Path(os.environ["TRAINETA_MONITOR"]).glob("*.hooks")
print(sum(path.read_text().count("\\n") for path in reports))
"""


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    SCRIPT.parent.mkdir()


def run(code, *flags):
    """What a script prints under `traineta run`."""
    SCRIPT.write_text(textwrap.dedent(code))
    done = traineta("run", "--quiet", *flags, "--", sys.executable, SCRIPT, timeout=400)
    assert (done.returncode, "training goes on" in done.stderr) == (0, False), done.stderr
    return done.stdout


def assert_as_bare(code):
    printed = run(code)
    bare = subprocess.run([sys.executable, SCRIPT], capture_output=True, text=True, check=True)
    assert printed == bare.stdout != ""


def reports_of(code, *flags):
    return int(run(textwrap.dedent(code) + COUNT_REPORTS, *flags).split()[-1])


@pytest.mark.parametrize("name", SCRIPTS)
def test_a_script_sees_what_it_sees_bare(name):
    assert_as_bare(SCRIPTS[name])


def test_a_clock_that_is_frozen_in_every_module_does_not_stop_ours():
    run("""
        import sys, time
        from tqdm import trange
        list(trange(1, disable=True))
        real = time.time
        for module in list(sys.modules.values()):
            for name, value in list(vars(module).items()):
                if value is real: setattr(module, name, lambda: 0.0)
        for epoch in (bar := trange(1, 6, desc="Epochs")):
            time.sleep(0.1)
            bar.set_postfix(val_loss=1 / epoch)
    """)
    assert watched(journal_paths()[0])["checks"] == 5
    assert min(event.at for event in recorded_events()) >= 0


def test_the_scripts_modules_that_are_named_like_the_librarys_stay_its_own():
    for name in ("queue", "json", "dataclasses"):
        SCRIPT.with_name(f"{name}.py").write_text(f"print('its own {name}')")
    assert_as_bare("""
        import argparse, queue, time
        parser = argparse.ArgumentParser()
        parser.add_argument("--epochs", default=7)
        parser.parse_args()
        print("parsed")
        import json, queue
        for epoch in range(1, abs(4)): time.sleep(0.1); print(f"Epoch {epoch} val_loss {1 / epoch}")
    """)
    assert watched(journal_paths()[0])["max_checks"] == 7


@pytest.mark.framework
def test_torch_compile_breaks_its_graph_as_often_as_bare():
    assert_as_bare("""
        import os, torch, tqdm
        from torch.utils.tensorboard import SummaryWriter
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(torch.optim.SGD([torch.zeros(1)]))
        board = SummaryWriter()
        def stepped(x):
            plateau.step(x.sum())
            return x + 1
        def logged(x):
            board.add_scalar("val_loss", x.sum(), 1)
            return x + 1
        def looped(x):
            for _ in (bar := tqdm.trange(2, disable=True)):
                x = x + 1
                bar.set_postfix(val_loss=x.sum())
            return x
        weight = torch.ones(2, requires_grad=True)
        weight.grad = torch.ones(2)
        optimiser = torch.optim.Adam([weight])
        def updated(x):
            optimiser.step()
            optimiser.zero_grad()
            return x + 1
        loader = torch.utils.data.DataLoader(torch.ones(4, 2), batch_size=2)
        def loaded(x):
            for batch in loader:
                x = x + batch.sum()
            return x
        batches = iter(loader)
        def fetched(x):
            return (x + 1) * next(batches).sum()
        def configured(x):
            x = x + 1
            return x * int(os.environ.get("FACTOR", "2"))
        for function in stepped, logged, looped, updated, loaded, fetched, configured:
            graphs = []
            torch._dynamo.utils.counters.clear()
            backend = lambda graph, _: graphs.append(graph) or graph
            result = torch.compile(function, backend=backend)(torch.ones(2))
            print(result, len(graphs), sum(torch._dynamo.utils.counters["graph_break"].values()))
    """)


@pytest.mark.framework
def test_a_loader_that_is_timed_acts_as_bare():
    assert_as_bare("""
        import pickle, sys, traceback, warnings, weakref, torch
        from torch.utils.data import DataLoader, IterableDataset
        class Longer(IterableDataset):
            def __len__(self): return 1
            def __iter__(self): return iter(range(2))
        loader = DataLoader(Longer())
        with warnings.catch_warnings(record=True) as caught:
            len(loader)
            for _ in loader: pass
        print([(warning.filename, warning.lineno) for warning in caught])
        try:
            next(iter(DataLoader([0], collate_fn=lambda _: 1 / 0)))
        except ZeroDivisionError:
            print(traceback.format_exc() if sys.version_info >= (3, 11) else "")
        for workers in 0, 1:
            loader = DataLoader(range(4), shuffle=True, num_workers=workers)
            torch.manual_seed(0)
            batches = iter(loader)
            batch = weakref.ref(next(batches))
            print(list(batches), batch(), sorted(vars(batches)), len(pickle.dumps(loader)))
            batches = weakref.ref(batches)
            print(batches())
        print(torch.cuda.is_initialized())
    """)


@pytest.mark.framework
def test_a_compiled_loop_is_looked_at_and_never_compiled_again():
    assert_as_bare("""
        import time, torch
        graphs = []
        weight = torch.ones(2, requires_grad=True)
        optimiser = torch.optim.SGD([weight], lr=0.1)
        @torch.compile(backend=lambda graph, _: graphs.append(graph) or graph)
        def fit(epochs):
            for epoch in range(epochs):
                loss = (weight * weight).sum()
                loss.backward()
                optimiser.step()
                optimiser.zero_grad()
                time.sleep(0.05)
                print("Epoch", epoch, "loss", loss.item())
        fit(12)
        print(len(graphs))
    """)


@pytest.mark.framework
def test_coverage_measures_the_same_lines_of_a_loop_that_is_looked_at():
    assert_as_bare("""
        import coverage, time
        EPOCHS = 3
        def fit(total):
            for epoch in range(EPOCHS):
                total += epoch
                time.sleep(0.15)
                print("Epoch", epoch, "loss", total)
                if total > 99:
                    print("never")
        for is_timid in False, True:  # its tracer in C, and that in Python
            meter = coverage.Coverage(data_file=None, timid=is_timid, include=[__file__])
            meter.start()
            fit(1)
            meter.stop()
            print(sorted(meter.get_data().lines(__file__)))
    """)


@pytest.mark.parametrize("name", AMONG_HIDDEN_BARS)
def test_epochs_are_followed_among_a_flood_of_hidden_bars(name):
    assert reports_of(EPOCHS + AMONG_HIDDEN_BARS[name]) < 4000
    facts = watched(journal_paths()[0])
    assert (facts["checks"], facts["max_checks"], facts["last"]) == (5, 5, 0.2)


@pytest.mark.framework
def test_flags_values_and_a_scheduler_in_a_tight_loop_give_few_reports():
    assert (
        reports_of("""
        import argparse, torch, tqdm
        parser = argparse.ArgumentParser()
        parser.add_argument("--epochs", type=int)
        plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(torch.optim.SGD([torch.zeros(1)]))
        list(closed := tqdm.trange(2, disable=True))
        for number in range(5000):
            parser.parse_args([f"--epochs={number}"])
            plateau.step(1.0)
            closed.set_postfix(val_loss=1.0)
    """)
        < 4000
    )


@pytest.mark.timed
@pytest.mark.framework
def test_thousands_of_splits_are_counted_and_forecast_from_few_reports():
    assert (
        reports_of("""
        import time
        from sklearn.model_selection import LeaveOneOut
        for _ in LeaveOneOut().split(range(8000)): time.sleep(0.0002)
    """)
        < 3000
    )
    assert answer("ls")["runs"][0]["parts"] == {"done": 8000, "total": 8000}
    statuses = replay(*journal.read(journal_paths()[0]), method_named("auto"))
    half_way = next(status for status in statuses if status.job and status.job.position.done > 4000)
    ended_at = max(event.at for event in recorded_events() if isinstance(event, events.OfParts))
    left_s = ended_at - half_way.elapsed_s
    assert left_s / 3 < half_way.forecast.remaining.estimate < left_s * 3


@pytest.mark.framework
@pytest.mark.timed
@pytest.mark.parametrize(
    ("loop", "slack"),
    [("list(map(fit, [2] * {}))", 0), ("for _ in range({}): fit(2)", 20)],
    ids=["counted by the hook", "sampled from frames"],
)
def test_tiny_fits_are_counted_and_a_long_one_after_them_is_followed(loop, slack):
    code = f"""
        import time, lightgbm, numpy
        data = lightgbm.Dataset(numpy.eye(4), numpy.arange(4.0), params=dict(verbose=-1))
        def fit(rounds, seconds=0):
            settings = dict(verbose=-1, num_threads=1)
            lightgbm.train(settings, data, rounds, callbacks=[lambda _: time.sleep(seconds)])
        {loop.format(1500)}
        fit(7, 0.05)
        {loop.format(499)}
    """
    assert reports_of(code, "--parts", 2000) < 2500
    parts = answer("ls")["runs"][0]["parts"]
    assert parts == pytest.approx({"done": 2000, "total": 2000}, abs=slack)
    plans = [event.plan for event in recorded_events() if isinstance(event, events.FitBegan)]
    assert 7 in [plan.max_epochs for plan in plans]


@pytest.mark.framework
def test_very_fast_trials_are_all_counted():
    assert (
        reports_of("""
        import optuna
        optuna.logging.disable_default_handler()
        study = optuna.create_study(sampler=optuna.samplers.RandomSampler())
        study.optimize(lambda trial: trial.suggest_float("x", 0, 1), n_trials=3000, n_jobs=2)
    """)
        < 3500
    )
    assert answer("ls")["runs"][0]["parts"] == {"done": 3000, "total": 3000}


@pytest.mark.framework
def test_lightnings_spawned_workers_are_followed_and_its_tuner_is_not():
    run("""
        import lightning, torch
        class Net(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.layer, self.lr = torch.nn.Linear(2, 1), 0.1
            def training_step(self, batch): return self.layer(batch).sum() ** 2
            def configure_optimizers(self): return torch.optim.SGD(self.parameters(), self.lr)
            def train_dataloader(self): return torch.utils.data.DataLoader(torch.ones(8, 2))
        if __name__ == "__main__":
            usual = dict(accelerator="cpu", logger=False, enable_progress_bar=False)
            tuner = lightning.pytorch.tuner.Tuner(lightning.Trainer(max_epochs=9, **usual))
            tuner.lr_find(Net(), num_training=5, update_attr=False)
            lightning.Trainer(max_epochs=3, strategy="ddp_spawn", devices=1, **usual).fit(Net())
    """)
    plans = [event.plan for event in recorded_events() if isinstance(event, events.FitBegan)]
    assert [(plan.hook, plan.max_epochs) for plan in plans if plan.hook] == [("Lightning", 3)]
