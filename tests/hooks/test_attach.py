"""Unchanged scripts under `traineta run`, or after `traineta.attach()`."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from rig import (
    answer,
    journal_paths,
    learning_curve,
    other_python,
    stop_check,
    stops_by_check,
    traineta,
    watched,
)

from traineta import Patience
from traineta.forecast.methods import method_named
from traineta.forecast.replay import replay
from traineta.forecast.state import events
from traineta.history import journal

pytestmark = pytest.mark.slow


VALUES = learning_curve(60, best_at=5)
STOP = stop_check(Patience(3), VALUES)
PREAMBLE = f"""
import argparse, time
VALUES = {VALUES}
parser = argparse.ArgumentParser()
parser.add_argument("--epochs", type=int, default=60)
parser.add_argument("--token", default="hunter2")
"""
PATIENCE = 'parser.add_argument("--patience", type=int, default=3)\n'
LOOP = """
args = parser.parse_args()
best, wait = 9, 0
{setup}
for epoch in {epochs}:
    for batch in {batches}:
        time.sleep(0.004)
    for batch in {held_out}:
        time.sleep(0.002)
    value = VALUES[epoch]
    {tell}
    best, wait = (value, 0) if value < best else (best, wait + 1)
    if wait >= {patience}:
        break
"""
TQDM = "from tqdm import tqdm"
NESTED = {
    "setup": f"{TQDM}; outer = tqdm(range(args.epochs))",
    "epochs": "outer",
    "batches": "tqdm(range(12), leave=False)",
    "held_out": "tqdm(range(4), leave=False)",
    "tell": "outer.set_postfix(loss=0.4, val_loss=value)",
}
PRINTED = 'print(f"Epoch {epoch + 1}/{args.epochs} val_loss={value:.4f}")'
LOOPS = {
    "nested bars": NESTED,
    "nested bars that are not drawn": NESTED
    | {
        "setup": f"{TQDM}; outer = tqdm(range(args.epochs), disable=True)",
        "batches": "tqdm(range(12), disable=True)",
    },
    "a bar of epochs alone": {"setup": NESTED["setup"], "epochs": "outer", "tell": NESTED["tell"]},
    "bars with labels, and a print": {
        "setup": TQDM,
        "batches": 'tqdm(range(12), desc=f"Epoch {epoch}")',
        "held_out": 'tqdm(range(12), desc="Validating")',
        "tell": 'print("val loss:", value)',
    },
    "bars, a postfix and a print of the same check": NESTED
    | {"tell": f"{NESTED['tell']}; {PRINTED}"},
    "a bar that is updated by hand": {
        "setup": f"{TQDM}; outer = tqdm(total=args.epochs, desc='Epochs')",
        "tell": "outer.set_postfix_str(f'val_loss={value}'); outer.update()",
    },
    "a bar whose count is set by hand": {
        "setup": f"{TQDM}; outer = tqdm(total=args.epochs)",
        "tell": "print('val_loss', value); outer.n = epoch + 1; outer.refresh()",
    },
    "a bar of batches that is made first, after a download that is not drawn": {
        "setup": f"{TQDM}; inner = tqdm(total=12)\n"
        "for _ in tqdm(range(9), unit='B', disable=True): time.sleep(0.1)",
        "epochs": "tqdm(range(args.epochs))",
        "batches": "inner.reset() or (inner.update() for _ in range(12))",
        "tell": "print('val_loss', value)",
    },
    "bars after thirty that were never closed": NESTED
    | {"setup": f"{TQDM}; left = [tqdm(disable=True) for _ in range(30)]; {NESTED['setup']}"},
    "rich, stopped and started again": {
        "setup": "from rich.progress import Progress; bars = Progress(); bars.start(); "
        "task = bars.add_task('Epochs', total=args.epochs)",
        "tell": "bars.stop(); print('val_loss', value); bars.start(); bars.advance(task)",
    },
    "rich": {
        "setup": "from rich.progress import Progress; bars = Progress(); bars.start()",
        "epochs": "bars.track(range(args.epochs), description='[green]Epochs')",
        "batches": "bars.track(range(12), description='Training')",
        "tell": "print('val_loss', value)",
    },
}
WITH_LOGGERS = {
    "tensorboard, before the epoch's line": {
        "setup": "from torch.utils.tensorboard import SummaryWriter; board = SummaryWriter()",
        "tell": "board.add_scalar('Acc/val', epoch, epoch); "
        "board.add_scalar('Loss/val', value, epoch); " + PRINTED,
    },
    "wandb, and nothing printed": {
        "setup": "import wandb; wandb.init(mode='offline', "
        "config={'early_stopping': {'patience': 3}})",
        "tell": "wandb.log({'train/loss': 0.4, 'val/loss': value})",
        "patience": 3,
    },
    "two loggers, and nothing printed": {
        "setup": "import wandb; wandb.init(mode='offline'); "
        "from torch.utils.tensorboard import SummaryWriter; board = SummaryWriter()",
        "tell": "wandb.log({'val_loss': value}); board.add_scalar('val_loss', value, epoch)",
    },
    "mlflow, under a header": {
        "setup": "import mlflow; mlflow.set_tracking_uri('sqlite:///m.db'); "
        "mlflow.log_params({'patience': 3})",
        "batches": "print(f'Epoch {epoch + 1}/60') or range(12)",
        "tell": "mlflow.log_metric('val_loss', value, step=epoch)",
        "patience": 3,
    },
    "a scheduler, and bars that only gradients tell apart": NESTED
    | {
        "setup": f"import torch; {NESTED['setup']}; updates = torch.optim.SGD([torch.zeros(1)]); "
        "plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(updates, patience=1)",
        "held_out": "torch.no_grad()(lambda: list(tqdm(range(30), leave=False)))()",
        "tell": "plateau.step(value)",
    },
}


@pytest.fixture(autouse=True)
def _in_a_folder_of_its_own(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_script(first="", last="", **parts):
    usual = {
        "setup": "",
        "epochs": "range(args.epochs)",
        "batches": "range(12)",
        "held_out": "range(4)",
    }
    flags = PATIENCE if "args" in str(parts.get("patience", "args")) else ""
    loop = LOOP.format(**usual | {"patience": "args.patience"} | parts)
    Path("train.py").write_text(first + PREAMBLE + flags + loop + last)


def run(*flags, command=(sys.executable, "train.py"), **keywords):
    done = traineta("run", *flags, "--", *command, **keywords)
    assert (done.returncode, "training goes on" in done.stderr) == (0, False), done.stderr
    return done


def assert_the_stop_was_foreseen(path):
    state, stops = stops_by_check(path)
    assert state.checks.values == pytest.approx(VALUES[:STOP], abs=1e-4)
    assert (state.plan.stop, state.unit.cap, state.unit.done) == (Patience(3), 60, STOP)
    assert watched(path)["max_checks"] == 60
    assert stops[STOP - 2].quantile(0.9) < 30
    assert stops[STOP].quantile(1) == STOP
    return state


@pytest.mark.parametrize("parts", (LOOPS | WITH_LOGGERS).values(), ids=LOOPS | WITH_LOGGERS)
def test_a_plain_loop_has_its_stop_foreseen_on_its_first_run(parts):
    write_script(**parts)
    os.utime("train.py", (4e9, 4e9))  # as if it was edited since, so that its frames are not read
    run()
    [path] = journal_paths()
    state = assert_the_stop_was_foreseen(path)
    assert (state.fits, state.plan.found_at) == (1, None)
    assert "hunter2" not in path.read_text()


@pytest.mark.parametrize("parts", [NESTED, {"tell": PRINTED}], ids=["bars", "prints"])
@pytest.mark.parametrize("python", ["3.9", "3.14"])
def test_the_frames_give_a_cap_and_a_patience_that_nothing_states(parts, python):
    write_script(**parts, patience=3)
    run(command=(other_python(python), "train.py"))
    [path] = journal_paths()
    assert assert_the_stop_was_foreseen(path).plan.found_at == "train.py:11"


def test_a_silent_script_is_followed_by_its_own_value_and_counter():
    write_script(tell="time.sleep(0.4)", patience=3)
    run()
    state, _ = stops_by_check(*journal_paths())
    assert state.checks.values[:5] == pytest.approx(VALUES[:5])
    assert (state.progress.checks, state.plan.stop) == (STOP, Patience(3))


def test_a_patience_that_no_break_heeds_is_none():
    script = "import time\nfor epoch in range(5): time.sleep(0.1); print(f'val_loss {epoch}.5')"
    Path("train.py").write_text(script)
    run(command=(sys.executable, "train.py", "--patience", "9"))
    facts = watched(*journal_paths())
    assert (facts["checks"], facts["max_checks"], facts["patience"]) == (5, 5, None)


def test_a_patience_that_nothing_states_is_learnt_by_the_second_run():
    slower = NESTED | {"held_out": "time.sleep(0.2) or range(0)"}
    write_script(**slower, patience="abs(3)")  # which the frames cannot read
    assert "no early stop (--patience)" in run().stderr
    estimate = answer("estimate", "--dry-run", "--", sys.executable, "train.py")
    assert estimate["seconds"]["estimate"] < estimate["seconds_to_cap"]["estimate"] / 2
    assert (
        "patience 3, as learnt from where earlier runs ended" in run("--json-file", "shown").stderr
    )
    assert_the_stop_was_foreseen(journal_paths()[1])
    assert "that patience was learnt" in Path("shown").read_text()
    assert "no early stop (--patience)" in run("--patience", 0).stderr


@pytest.mark.framework
def test_the_patience_of_a_scheduler_is_not_taken_for_the_stoppers():
    setup = "import torch; updates = torch.optim.SGD([torch.zeros(1)]); "
    setup += "torch.optim.lr_scheduler.ReduceLROnPlateau(updates, patience=args.patience)"
    write_script(setup=setup, tell=PRINTED, patience="abs(args.patience)")
    run()
    assert watched(journal_paths()[0])["patience"] is None


@pytest.mark.parametrize("way", ["--no-attach", "TRAINETA_DISABLE"])
def test_the_child_can_be_left_untouched(way, monkeypatch):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    code = "import os, sys; print(os.environ.get('PYTHONPATH'), '_traineta' in sys.modules)"
    assert run(command=[sys.executable, "-c", code]).stdout.endswith(" True\n")
    monkeypatch.setenv(way.strip("-"), "1")
    flags = [way] if way.startswith("-") else []
    assert run(*flags, command=[sys.executable, "-c", code]).stdout == "None False\n"


def test_the_hooks_import_nothing_heavy_and_leave_the_path_as_it_was():
    code = "import argparse, sys; argparse.ArgumentParser().parse_args(); "
    code += "print(sys.path, *sys.modules)"
    bare = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True)
    added = set(run(command=[sys.executable, "-c", code]).stdout.split()) - set(bare.stdout.split())
    assert {it for it in added if not it.startswith("_traineta")} <= {
        "sitecustomize",
        "__future__",
        "atexit",
        "_ast",
    }


def test_a_python_of_its_own_under_a_shell_keeps_its_sitecustomize(tmp_path, monkeypatch):
    (packages := tmp_path / "packages").mkdir()
    (packages / "sitecustomize.py").write_text("print('its own ran')")
    monkeypatch.setenv("PYTHONPATH", str(packages))
    first = "import importlib.util as it; assert not any(map(it.find_spec, ['numpy', 'traineta']))"
    write_script(first, tell=PRINTED)
    Path("train.sh").write_text(f"{other_python('3.9')} -s train.py")
    assert run(command=["sh", "train.sh"]).stdout.count("its own ran") == 1
    assert_the_stop_was_foreseen(journal_paths()[0])


def test_every_module_of_the_hooks_loads_in_python_3_9():
    code = """if True:
        import pkgutil, sys, types
        from unittest.mock import MagicMock
        for name in "lightgbm", "xgboost", "transformers", "transformers.trainer_callback":
            sys.modules[name] = MagicMock()
        import _traineta.hooks, _traineta.portable
        names = [
            module.name
            for package in (_traineta.hooks, _traineta.portable)
            for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}.")
        ]
        print(len([__import__(name) for name in names]))
    """
    assert int(run(command=[other_python("3.9"), "-c", code]).stdout) > 25


def test_where_the_hooks_cannot_load_the_output_is_read():
    write_script(tell=PRINTED)
    run("--patience", 3, command=[sys.executable, "-I", "-u", "train.py"])
    assert_the_stop_was_foreseen(journal_paths()[0])


def test_the_hooks_stand_aside_for_a_tracker():
    setup = f"{NESTED['setup']}; import traineta; eta = traineta.Tracker(max_epochs=77)"
    write_script(**NESTED | {"setup": setup, "tell": f"{NESTED['tell']}; eta.report(-value)"})
    run()
    for path in journal_paths():
        state, _ = stops_by_check(path)
        assert (state.checks.values, state.unit.cap) == ([-it for it in VALUES[:STOP]], 77)


def test_a_fault_removes_that_hook_with_one_line_and_the_output_is_read():
    first = "import tqdm, _traineta.hooks.passes as it; it.Pass.report = lambda *_: 1 / 0"
    last = "assert not hasattr(tqdm.update, '__wrapped__')"
    write_script(first, last, **NESTED | {"tell": PRINTED})
    done = traineta("run", "--", sys.executable, "train.py")
    assert (
        done.returncode,
        done.stderr.count("removed its hook from tqdm (ZeroDivisionError"),
    ) == (0, 1)
    assert_the_stop_was_foreseen(journal_paths()[0])


@pytest.mark.skipif(
    sys.version_info < (3, 11), reason="a wrapper cannot hide its frame before 3.11"
)
def test_a_traceback_is_that_of_the_bare_command():
    Path("train.py").write_text(
        f"{TQDM}\nfor _ in tqdm((1 / n for n in (1, 0)), disable=True): pass"
    )
    bare = subprocess.run([sys.executable, "train.py"], capture_output=True, text=True, check=False)
    assert traineta("run", "--quiet", "--", sys.executable, "train.py").stderr == bare.stderr


DATA = """
import numpy as np
random = np.random.default_rng(0)
x = random.normal(size=(600, 5))
y = x[:, 0] + random.normal(size=600)
"""


@pytest.mark.framework
def test_catboost_is_followed_through_its_log_and_its_model_is_the_same():
    Path("train.py").write_text(DATA + textwrap.dedent("""
        import catboost, json
        for iterations in (3, 5000):
            model = catboost.CatBoostRegressor(iterations, 0.01, early_stopping_rounds=30)
            model.fit(x[:300], y[:300], eval_set=(x[300:], y[300:]), verbose=0)
        values = model.get_evals_result()["validation"]["RMSE"]
        print(json.dumps([values, model.get_metadata()["params"], *model.predict(x)]))
    """))  # fmt: skip
    bare = subprocess.run([sys.executable, "train.py"], capture_output=True, text=True, check=True)
    assert run().stdout == bare.stdout
    state, stops = stops_by_check(journal_paths()[0])
    values = json.loads(bare.stdout)[0]
    assert state.checks.values == pytest.approx(values)
    assert (state.plan.stop, state.unit.cap) == (Patience(30), 5000)
    assert stops[len(values)].quantile(1) == len(values) < 5000


@pytest.mark.framework
def test_the_reason_names_catboosts_p_value():
    Path("train.py").write_text(DATA + textwrap.dedent("""
        import catboost
        model = catboost.CatBoostRegressor(5000, 0.1, depth=2, od_pval=0.01)
        model.fit(x[:300], y[:300], eval_set=(x[300:], y[300:]), verbose=0)
    """))  # fmt: skip
    run()
    statuses = replay(*journal.read(journal_paths()[0]), method_named("auto"))
    assert any("Its od_pval may end it sooner" in it.forecast.reason for it in statuses)


@pytest.mark.framework
def test_catboost_counts_the_rounds_that_a_metric_period_leaves_out_of_its_log():
    Path("train.py").write_text(DATA + textwrap.dedent("""
        import catboost
        model = catboost.CatBoostRegressor(
            450, 0.002, depth=2, metric_period=100, early_stopping_rounds=30
        )
        model.fit(x[:300], y[:300], eval_set=(x[:300], y[:300]), verbose=0)
        print(model.get_evals_result()["validation"]["RMSE"][-1])
    """))  # fmt: skip
    last = float(run().stdout.split()[-1])
    state, _ = stops_by_check(journal_paths()[0])
    assert (state.unit.done, state.unit.cap) == (450, 450)
    assert state.checks.values[-1] == pytest.approx(last)
    assert state.plan.stop == Patience(30)


@pytest.mark.framework
def test_a_loop_that_follows_a_fit_is_followed_in_its_turn():
    first = (
        DATA
        + "import xgboost; xgboost.train({}, xgboost.DMatrix(x, y), 5)\nimport time; time.sleep(1)"
    )
    write_script(first, **NESTED)
    run()
    assert_the_stop_was_foreseen(journal_paths()[0])
    plans = [
        it.plan for it in journal.read(journal_paths()[0])[1] if isinstance(it, events.FitBegan)
    ]
    assert [plan.hook for plan in plans] == ["XGBoost", None]


@pytest.mark.framework
def test_a_bar_that_follows_a_fit_is_not_taken_for_another():
    bar = f"{TQDM}\nfor _ in (bar := tqdm(range(30))): time.sleep(0.03); bar.set_postfix(loss=1)"
    fit = "import time, xgboost; xgboost.train({}, xgboost.DMatrix(x, y), 5)"
    Path("train.py").write_text(f"{DATA}{fit}\n{bar}")
    run()
    assert watched(journal_paths()[0])["checks"] == 5


@pytest.mark.framework
def test_a_fit_for_each_epoch_is_one_training():
    first = DATA + "import xgboost; data = xgboost.DMatrix(x, y)"
    write_script(first, tell=f"xgboost.train({{}}, data, 1); time.sleep(0.3); {PRINTED}")
    run()
    assert_the_stop_was_foreseen(journal_paths()[0])


@pytest.mark.framework
def test_the_hooks_stand_aside_for_a_callback_and_not_for_the_fit_after_it():
    Path("train.py").write_text(DATA + textwrap.dedent("""
        import time, lightgbm
        from traineta.integrations.lightgbm import ETA
        for rounds, callbacks in (7, [ETA()]), (9, None):
            lightgbm.train({"verbose": -1}, lightgbm.Dataset(x, y), rounds, callbacks=callbacks)
            time.sleep(1)
    """))  # fmt: skip
    run()
    plans = [
        it.plan for it in journal.read(journal_paths()[0])[1] if isinstance(it, events.FitBegan)
    ]
    assert [(plan.hook, plan.max_epochs) for plan in plans] == [(None, 7), ("LightGBM", 9)]


@pytest.mark.parametrize("style", ["nested bars", "bars with labels, and a print"])
def test_attach_follows_a_plain_loop_in_its_own_process(style):
    first = "import tqdm, traineta; traineta.attach(); traineta.attach(); list(tqdm.trange(50))"
    write_script(first, **LOOPS[style])
    done = subprocess.run([sys.executable, "train.py"], capture_output=True, text=True, check=True)
    [path] = journal_paths()
    assert assert_the_stop_was_foreseen(path).ended.outcome == "finished"
    assert done.stderr.count(f"at epoch {STOP} of 60.") == 1


@pytest.mark.framework
def test_in_a_notebook_each_fit_has_one_output_that_is_named_for_the_notebook(monkeypatch):
    import nbclient
    import nbformat

    monkeypatch.setenv("JPY_SESSION_NAME", str(Path("study.ipynb").absolute()))
    loop = f"""import time
for epoch, value in enumerate({VALUES[:6]}, 1):
    time.sleep(0.1); print(f"Epoch {{epoch}}/6 val_loss {{value}}")"""
    fits = """xgboost.XGBRegressor(n_estimators=20).fit(x, y)
_ = xgboost.XGBRegressor(n_estimators=30).fit(x, y)"""
    cells = [
        DATA + "import xgboost",
        "%load_ext traineta",
        fits,
        loop,
        loop + "\n    assert epoch < 4",
        "for rounds in 20, 30: xgboost.XGBRegressor(n_estimators=rounds).fit(x, y)",
    ]
    book = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(it) for it in cells])
    nbclient.NotebookClient(book, timeout=120, allow_errors=True).execute()
    shown = [
        [it.data["text/plain"] for it in cell.outputs if it.output_type == "display_data"]
        for cell in book.cells
    ]
    assert [len(it) for it in shown] == [0, 0, 2, 1, 1, 1]
    assert "2 of 2 fits done" in shown[5][0]
    assert all("/study: finished" in text for text in shown[2] + shown[3])
    assert "at round 30 of 30" in shown[2][1]
    assert "failed (AssertionError)" in shown[4][0]
