"""Whatever comes in, a parser gives an answer or our own error, and a forecast keeps its order."""

import json
import math
import resource
import time
from datetime import datetime

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from rig import (
    Clock,
    framed_event,
    journal_paths,
    min_deltas,
    modes,
    patiences,
    printed,
    reports,
    tracker,
    traineta,
    watched,
)

from traineta import Patience, TrainetaError
from traineta.cli.times import budget_s, deadline_s
from traineta.cluster.directives import read_request
from traineta.cluster.shell import read_commands
from traineta.forecast.engine import Engine
from traineta.forecast.fitting.corpus import read_corpus
from traineta.forecast.methods import method_named
from traineta.forecast.replay import replay
from traineta.history import journal

reusing_fixtures = settings(
    max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture]
)
NUMBERS = "0", "1", "2", "7", "-1", "0.5", "1,5", "1e999", "nan", "9" * 30, "²"


def texts(*words):
    """Mostly of a format's own words, since random text gets nowhere."""
    return st.lists(
        st.sampled_from([*words, *NUMBERS, " ", "\n"]) | st.text(max_size=2), max_size=40
    ).map("".join)


values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=3),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=2), inner, max_size=2)
    ),
    max_leaves=4,
)


def mutated(data, whole):
    """With one part, at any depth, replaced."""
    if not (isinstance(whole, dict | list) and whole and data.draw(st.integers(0, 5))):
        return data.draw(values)
    key = data.draw(st.sampled_from(list(whole) if isinstance(whole, dict) else range(len(whole))))
    copy = whole.copy()
    copy[key] = mutated(data, whole[key])
    return copy


def json_lines(values):
    return "".join(f"{json.dumps(value)}\n" for value in values)


def read_or_refused(read, given):
    """The reading and None, or None and the words of our refusal."""
    try:
        return read(given), None
    except TrainetaError as error:
        return None, str(error)


def assert_answers_or_refuses(path, text, most_checks):
    """A refusal names the file. An answer is strict JSON, and does not contradict itself."""
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    try:
        facts, refusal = watched(path, patience=3, max_epochs=9), None
    except TrainetaError as error:
        facts, refusal = None, str(error)
    if facts is None:
        assert path.name in refusal
        return
    assert json.loads(json.dumps(facts, allow_nan=False)) == facts
    assert facts["state"] in ("running", "stalled", "finished", "failed")
    assert 0 <= facts["checks"] <= most_checks
    assert facts["checks"] or facts["last"] is None
    assert 0 <= (facts["fraction"] or 0) <= 1
    if stop := facts["stop"]:
        assert facts["checks"] <= stop["low"] <= stop["high"]
    if remaining := facts["remaining"]:
        assert 0 <= remaining["low"] <= remaining["high"]


@reusing_fixtures
@given(
    st.sampled_from(["epoch,val_loss,time\n", "step;val_acc;lr\n", ""]),
    texts(",", ";", '"', "val", "\r"),
)
def test_tables(tmp_path, header, rows):
    assert_answers_or_refuses(tmp_path / "log.csv", header + rows, len(rows.splitlines()))


@reusing_fixtures
@given(
    texts(
        "Epoch 1/9\n",
        "Epoch ",
        "/",
        " - val_loss: ",
        "5/5 - 3s",
        "[1]\t",
        "[",
        "]",
        "a-auc:",
        "v's l2: ",
    )
)
def test_console_output(tmp_path, text):
    assert_answers_or_refuses(tmp_path / "job.out", text, len(text.splitlines()))


STATE = {
    "max_steps": 9,
    "global_step": 2,
    "best_metric": 1,
    "log_history": [{"step": 2, "eval_loss": 1}],
}
STATE["stateful_callbacks"] = {"EarlyStoppingCallback": {"args": {"early_stopping_patience": 2}}}
META = {"iteration_count": 9, "learn_sets": [], "learn_metrics": [], "test_sets": ["test"]}
META["test_metrics"] = [{"name": "AUC", "best_value": "Max"}]
DOCUMENTS = {
    "trainer_state.json": [STATE],
    "catboost_training.json": [META, {"iteration": 0, "passed_time": 1, "test": [0.5]}],
    "log.jsonl": [{"epoch": n, "val_loss": 1, "time": n, "lr": 1} for n in (1, 2)],
    "history.json": [{"val_loss": [2, 1], "epoch": [0, 1]}],
}


@reusing_fixtures
@given(st.sampled_from(list(DOCUMENTS)), st.data())
def test_json_logs(tmp_path, name, data):
    lines = [mutated(data, line) for line in DOCUMENTS[name]]
    assert_answers_or_refuses(tmp_path / name, json_lines(lines), most_checks=3)


@reusing_fixtures
@given(st.lists(st.binary(max_size=30), max_size=4), st.binary(max_size=12))
def test_event_files(tmp_path, messages, rest):
    framed = b"".join(map(framed_event, messages))
    assert_answers_or_refuses(tmp_path / "events.out.tfevents.1", framed + rest, len(messages))


@reusing_fixtures
@given(st.data())
def test_journals(tmp_path, data):
    if not journal_paths():
        with tracker(clock := Clock(), max_epochs=9, stop=Patience(2), record=True) as eta:
            for _ in eta.train(range(3)):
                clock.pass_(1)
            reports(eta, clock, [1, 2])
    lines = [json.loads(line) for line in journal_paths()[0].read_text().splitlines()[:-1]]
    with_another_header = json_lines([mutated(data, lines[0]), *lines[1:]])
    assert_answers_or_refuses(tmp_path / "run.jsonl", with_another_header, most_checks=math.inf)
    changed = data.draw(st.integers(1, len(lines) - 1))
    lines[changed] = mutated(data, lines[changed])
    assert_answers_or_refuses(tmp_path / "run.jsonl", json_lines(lines), most_checks=2)


@reusing_fixtures
@given(st.data())
def test_a_corpus(tmp_path, data):
    run = {
        "id": "a",
        "repo": "a/b",
        "metrics": {"m": [1] * 12},
        "modes": {"m": "min"},
        "max_points": 20,
    }
    run["lr"] = [1] * 12
    path = tmp_path / "runs.jsonl"
    path.write_text(json.dumps(run))
    assert len(read_corpus(path)) == 1
    path.write_text(json.dumps(mutated(data, run)))
    runs, refusal = read_or_refused(read_corpus, path)
    assert refusal is None or "runs.jsonl" in refusal
    assert all(len(series.values) for run in runs or () for series in run.series)


@settings(max_examples=500)
@given(
    texts(
        "#SBATCH ",
        "--time=",
        "-N",
        "--gres=gpu:",
        "N=",
        "$N",
        "${N:-",
        "}",
        "$((",
        "))",
        "(",
        ")",
        '"',
        "'",
        "cd ",
        "f() {",
        "eval ",
        "&&",
        "if ",
        "; then ",
        "fi",
        "[",
        "]",
    )
)
def test_job_scripts(text):
    """Only a directive can be refused, and no command before the text is lost to it."""
    request, refusal = read_or_refused(read_request, text)
    if refusal is None:
        assert request.nodes >= 1
    else:
        assert "#SBATCH" in text
    commands = read_commands(f"python train.py\ntrue\n{text}")
    assert all(command.words for command in commands)
    assert commands[0].words == ("python", "train.py")


@pytest.mark.parametrize("start", ["{", "{1..", "'{", '"{'])
def test_any_letter_may_follow_a_brace_in_a_job_script(start):
    quote = start[0] * (start[0] != "{")
    for letter in map(chr, range(0x10000, 0x110000, 0x800)):
        [command] = read_commands(f"train {start}{letter}}}{quote}")
        assert command.words == ("train", f"{start.removeprefix(quote)}{letter}}}")


@settings(max_examples=500)
@given(
    texts(
        "Epoch ",
        "epoch=",
        "/",
        "%|",
        "loss ",
        "[",
        "]",
        "━━━",
        "val",
        "val_loss=",
        "{'epoch': ",
        "}",
        "\ta-auc:",
    ),
    st.booleans(),
)
def test_printed_progress(text, has_times):
    lines = list(enumerate(text.splitlines() * 2, start=1))
    state = printed([(at if has_times else None, line) for at, line in lines], patience=2)
    status = Engine(method_named("auto")).status(state, len(lines))
    assert len(state.checks.values) == state.progress.checks <= len(lines)
    assert 0 <= status.position.done < math.inf
    assert json.dumps(status.forecast.to_dict(), allow_nan=False)


@given(texts("h", "m", ":", "-", "pm", "tomorrow", "mon", "+", "T"))
def test_deadlines_and_budgets(text):
    for parse, flag in ((budget_s, "--budget"), (seconds_until, "--deadline")):
        seconds, refusal = read_or_refused(parse, text)
        if refusal is None:
            assert 0 < seconds < math.inf
        else:
            assert flag in refusal


@given(st.integers(0, 99), st.integers(1, 59))
def test_any_hours_and_minutes_are_a_deadline_and_a_budget(hours, minutes):
    text = f"{hours}h{minutes}m"
    assert budget_s(text) == seconds_until(text) == 3600 * hours + 60 * minutes


def seconds_until(deadline):
    return deadline_s(deadline, datetime(2027, 1, 8))


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.none() | st.floats(), st.floats(0, 1e4)), min_size=1, max_size=25),
    st.builds(
        Patience, patiences, min_deltas, modes, st.sampled_from(["anchor", "ratchet", "window"])
    ),
    st.integers(1, 40),
)
def test_a_forecast_keeps_its_order_and_its_bounds_and_replays(checks, rule, cap):
    seen, clock = [], Clock()
    with tracker(clock, max_epochs=cap, stop=rule, record=True, on_forecast=seen.append) as eta:
        for value, seconds in checks[:cap]:
            reports(eta, clock, [value], seconds)
            stop, remaining, floor = seen[-1].stop, seen[-1].remaining, eta._run.state.curve.floor
            if eta.should_stop:
                break
            assert min(floor, cap) <= stop.quantile(0) <= stop.estimate <= stop.quantile(1) <= cap
            assert 0 <= remaining.quantile(0.1) <= remaining.quantile(0.9) < math.inf
            assert 0 <= seen[-1].fraction <= 1
    replayed = replay(*journal.read(journal_paths()[-1]), method_named("auto"))
    assert [status.forecast for status in replayed] == seen


PAST_THE_LIMITS = {
    "log.csv": (lambda: "val_loss\n" + "1" * 2**25, "a line of over 16 MB"),
    "wide.csv": (lambda: ",".join(f"val_{n}" for n in range(10**6)) + "\n1,1\n", "columns"),
    "log.jsonl": (lambda: '{"val_loss":' + "[" * 10**6 + "}\n", "no table"),
    "trainer_state.json": (lambda: '{"log_history":' + "[" * 10**6, "no table"),
    "history.json": (lambda: '{"val_loss": [' + "1," * 2**25, "over 32 MB"),
    "job.sbatch": (lambda: "#\n" * 2**22, "larger than 4 MB"),
    "deep.sbatch": (lambda: "( " * 50_000 + "a" + " )" * 50_000, "nests too deeply"),
    "loop.sbatch": (
        lambda: (
            "f() { :; :; }\n"
            + "".join(
                f"{b}() {{ {a}; {a}; }}\n"
                for a, b in zip(
                    ["f", *(f"f{n}" for n in range(40))], [f"f{n}" for n in range(41)], strict=True
                )
            )
            + "f40"
        ),
        "expands",
    ),
}


@pytest.mark.timed
@pytest.mark.parametrize("name", PAST_THE_LIMITS)
def test_past_a_limit_the_refusal_is_quick_and_takes_little_memory(tmp_path, name):
    text, cause = PAST_THE_LIMITS[name]
    (tmp_path / name).write_text(text())
    words = ("estimate", "--dry-run") if name.endswith("sbatch") else ("watch", "--once")
    began = time.monotonic()
    done = traineta(
        *words,
        tmp_path / name,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_DATA, (2**30, 2**30)),
    )
    assert (done.returncode, cause in done.stderr) == (2, True), done.stderr[-500:]
    assert time.monotonic() - began < 20
