"""What users may rely on. An entry may be added here, and never changed or taken away."""

import ast
import importlib.metadata
import importlib.util
import inspect
import sys
from pathlib import Path

import pytest
import typer.main
from rig import answer, live_run, python

import traineta
from traineta.cli.main import app

LOG_FLAGS = "--metric --mode --patience --min-delta --max-epochs"
JOB_FLAGS = "--epochs --data --nodes --budget --yes -y"
FLAGS = {
    "watch": f"{LOG_FLAGS} --once --json --pid --slurm-job --parts --deadline --notify",
    "report": f"{LOG_FLAGS} --output -o --json",
    "import": "--name --metric --mode --json",
    "estimate": f"{JOB_FLAGS} --method --fresh --here --dry-run --json",
    "submit": f"{JOB_FLAGS} --confidence --fresh --comment --tighten --dry-run --json",
    "plan": f"{JOB_FLAGS} --deadline --storage --confidence --json",
    "run": "--epochs --data --method --json-file --quiet "
    "--patience --min-delta --metric --mode --name --no-attach --parts --deadline --notify",
    "storage": "--peak --measure --json",
    "ls": "--all -a --json",
    "rm": "--name --json",
    "serve": "--host --port --json --notify",
    "notify": "--notify --json",
    "fit": "--output --folds --json",
    "score": "--method --earlier-runs --json",
}
SIGNATURES = {
    "Patience": "patience min_delta mode kind warmup",
    "Tracker": "max_epochs max_steps validate_every accumulate samples_per_step stop start_epoch "
    "start_step time_limit method lr_plan name record display on_forecast clock max_time notify",
    "Job": "parts workers mode max_time time_limit method name record display on_forecast clock "
    "notify",
}
FORECAST = "made_at stop remaining finish fraction cost speed uncounted reason"
ESTIMATE = (
    "seconds seconds_to_cap suggested_time_s basis reason bound_by loader_wait_s storage_wait_s "
    "interference_factor uncounted job"
)


def has_keys(found, names):
    return set(found) == set(names.split())


def members(thing):
    return [name for name in dir(thing) if not name.startswith("_")]


def test_the_names():
    assert has_keys(
        traineta.__all__, "Distribution Forecast Job Patience Tracker TrainetaError attach"
    )
    assert issubclass(traineta.TrainetaError, ValueError)
    for name, parameters in SIGNATURES.items():
        assert list(inspect.signature(getattr(traineta, name)).parameters) == parameters.split()
    eta = traineta.Tracker(max_epochs=1, display=False)
    calls = "train validate step report should_stop forecast state_dict load_state_dict close"
    assert has_keys(members(eta), calls)
    assert has_keys(members(eta.forecast()), f"{FORECAST} chance_by to_dict")
    assert has_keys(members(eta.forecast().stop), "estimate quantile")
    with traineta.Job(parts=2, display=False) as job:
        assert has_keys(members(job), "each begin forecast close")
        assert has_keys(members(job.begin()), "end")
        assert has_keys(job.forecast().to_dict(), f"{FORECAST} parts")
        assert has_keys(job.forecast().to_dict()["parts"], "done total")


def test_the_flags():
    commands = typer.main.get_command(app).commands
    assert set(commands) == set(FLAGS)
    for name, command in commands.items():
        flags = [flag for it in command.params for flag in it.opts if flag.startswith("-")]
        assert has_keys(flags, FLAGS[name]), name


def test_the_version():
    code = "import sys; sys.argv[1:] = ['--version']; import traineta.__main__"
    assert python(code).stdout == f"traineta {importlib.metadata.version('traineta')}\n"


def test_the_json_keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text("val_loss\n3\n2\n1\n")
    (tmp_path / "job.sh").write_text(f"{sys.executable} -c pass --epochs 2")
    watch = answer("watch", "log.csv", "--once", "--patience", 2)
    own = "state checks max_checks patience metric mode last best fit_chance assumptions"
    assert has_keys(watch, f"{FORECAST} {own}")
    assert has_keys(watch["stop"], "estimate low high")
    assert has_keys(answer("report", "log.csv"), "output")
    assert has_keys(answer("import", "log.csv"), "name imported already_imported skipped")
    assert has_keys(answer("storage", "."), "storage peak_bytes_per_s taken_bytes_per_s runs")
    assert has_keys(answer("submit", "--dry-run", "job.sh"), f"{ESTIMATE} job_id")
    assert has_keys(estimate := answer("estimate", "--yes", "job.sh"), ESTIMATE)
    assert has_keys(estimate["job"], "time_limit_s nodes gpus_per_node epochs data")
    assert has_keys(
        plan := answer("plan", "--deadline", "1h", "job.sh"), "deadline choices cheapest notes"
    )
    assert has_keys(plan["cheapest"], "nodes storage basis seconds wait_s finish node_hours chance")
    with live_run("a", 600):
        assert has_keys(listing := answer("ls"), "runs total nodes")
    assert has_keys(listing["nodes"][0], "name runs free_in")
    assert has_keys(
        listing["runs"][0],
        "id name state user job nodes slowest_node started last_heard unit done cap fraction stop "
        "remaining finish uncounted limit fit_chance trouble",
    )
    assert has_keys(answer("rm", "--name", "a"), "removed")


def test_the_routes():
    code = """
        from traineta.dashboard.app import app_for
        print(*(route.path for route in app_for(None).routes))
    """
    assert has_keys(
        python(code).stdout.split(),
        "/ /live.js /runs/{run} /api/runs /api/runs/{run} /metrics",
    )


@pytest.mark.parametrize(
    ("missing", "words", "extra"),
    [("uvicorn", ["serve"], "serve"), ("psycopg", ["ls"], "postgres")],
)
def test_a_missing_extra_names_its_command(missing, words, extra):
    code = f"""
        import sys
        sys.modules[{missing!r}], sys.argv[1:] = None, {words}
        import traineta.__main__
    """
    done = python(code, env={"TRAINETA_DATABASE": "postgresql://127.0.0.1/history"})
    assert (done.returncode, f"pip install '.[{extra}]'" in done.stderr) == (2, True)


CALLBACK_KEYWORDS = (
    "time_limit method lr_plan name record display on_forecast clock max_time notify"
)
CALLBACKS = {
    "keras": "stopper",
    "lightning": "stopper",
    "transformers": "stopper",
    "xgboost": "stopper max_rounds",
    "lightgbm": "stopper max_rounds",
    "ultralytics": "model",
    "optuna": "n_trials timeout",
    "ray": "n_trials",
}


@pytest.mark.parametrize("framework", CALLBACKS)
def test_the_integrations(framework):
    """Read from the source, so that this needs no framework."""
    from traineta.integrations._base import FIGURES
    from traineta.session.options import Keywords

    source = Path(importlib.util.find_spec(f"traineta.integrations.{framework}").origin).read_text()
    [eta] = [it for it in ast.parse(source).body if getattr(it, "name", None) == "ETA"]
    [taken] = [it.args for it in eta.body if getattr(it, "name", None) == "__init__"]
    assert '__all__ = ["ETA"]' in source
    assert [it.arg for it in taken.args[1:] + taken.kwonlyargs] == CALLBACKS[framework].split()
    assert "Unpack[Keywords]" in ast.unparse(taken.kwarg.annotation)
    assert set(Keywords.__annotations__) >= set(CALLBACK_KEYWORDS.split())
    assert has_keys(FIGURES, "eta_s eta_low_s eta_high_s eta_stop")
