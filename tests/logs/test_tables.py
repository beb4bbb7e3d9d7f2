import json
import re
from datetime import date, timedelta

import pytest
from rig import gist, learning_curve, watched

from traineta.logs.readers.csv_table import CsvTable
from traineta.logs.readers.reader import LogError

CLEAN = "epoch,loss,val_loss,time\n1,0.9,0.85,10.5\n2,0.7,0.65,21.0\n3,0.5,0.625,31.5\n"

SAVED_AS = {
    "semicolons and decimal commas": lambda text: text.replace(",", ";").replace(".", ","),
    "quoted decimal commas": lambda text: re.sub(r"(\d+)\.(\d+)", r'"\1,\2"', text),
    "tabs": lambda text: text.replace(",", "\t"),
    "spaces": lambda text: text.replace(",", "   "),
    "a byte-order mark": lambda text: "\ufeff" + text,
    "CRLF": lambda text: text.replace("\n", "\r\n"),
    "CR": lambda text: text.replace("\n", "\r"),
    "padding": lambda text: text.replace(",", " ,   "),
    "full-width points": lambda text: text.replace(".", "\uff0e"),
    "upper case": str.upper,
    "blank rows": lambda text: "\n" + text.replace("\n", "\n\n,,,\n"),
    "a title": lambda text: "Run 7, second try\n\n" + text,
    "a title from a spreadsheet": lambda text: "Results,,,\n2026,,,\n" + text,
    "a row of totals": lambda text: text + "Mean,0.7,0.708,21\n",
    "no last line end": str.rstrip,
    "a repeated header": lambda text: text.replace("\n3,", "\nepoch,loss,val_loss,time\n3,"),
}


@pytest.fixture
def log(tmp_path):
    def write(text, name="log.csv"):
        (tmp_path / name).write_bytes(text.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("form", SAVED_AS)
def test_a_table_reads_the_same_however_it_was_saved(log, form):
    facts = watched(log(SAVED_AS[form](CLEAN)), max_epochs=10)
    assert (facts["checks"], facts["metric"].lower(), facts["last"]) == (3, "val_loss", 0.625)
    assert facts["remaining"]["estimate"] == pytest.approx(7 * 10.5, abs=1)


@pytest.mark.parametrize(
    ("epochs", "checks"),
    [
        ([0, 1, 2, 3], 4),
        ([1, 2, 3, 4, 1, 2], 2),
        ([1, 2, 3, 4, 5, 6, 7, 8, 9, 6], 6),
        ([1, 2, 3, 3, 4], 4),
        ([-1, 0, 1], 2),
        ([5, 10, 15], 3),
    ],
)
def test_only_the_checks_of_the_latest_run_count(log, epochs, checks):
    rows = "".join(f"{epoch},{1 / (row + 1)}\n" for row, epoch in enumerate(epochs))
    assert gist(log("epoch,val_loss\n" + rows)) == (checks, "val_loss", 1 / len(epochs))


@pytest.mark.parametrize(
    ("header", "metric", "mode"),
    [
        ("loss,val_accuracy,val_loss", "val_loss", "min"),
        ("Train Loss,Valid Loss,Test Loss", "Valid Loss", "min"),
        ("train_acc,lr,validationAccuracy", "validationAccuracy", "max"),
        ("val_box_loss,val_loss,eval_runtime", "val_loss", "min"),
        ("train_loss,test_acc,test_loss", "test_loss", "min"),
    ],
)
def test_the_metric_and_its_direction_are_found_by_name(log, header, metric, mode):
    facts = watched(log(f"{header}\n1,2,3\n"))
    assert (facts["metric"], facts["mode"]) == (metric, mode)


@pytest.mark.parametrize(
    "times",
    ["60 120 180", "60 60 60", "0:01:00 0:02:00 0:03:00", "4102444800 4102444860 4102444920"],
)
def test_times_may_be_a_clock_or_durations(log, times):
    rows = "".join(f"{epoch},0.5,{time}\n" for epoch, time in enumerate(times.split()))
    assert watched(log("epoch,val_loss,time\n" + rows), max_epochs=5)["speed"] == pytest.approx(
        1 / 60
    )


@pytest.mark.parametrize(
    ("column", "times"), [("timestamp", "70000 70000.125 70000.25"), ("time", "inf 21600 32400")]
)
def test_a_spreadsheets_dates_and_an_infinite_time(log, column, times):
    rows = "".join(f"{epoch},0.5,{time}\n" for epoch, time in enumerate(times.split()))
    facts = watched(log(f"epoch,val_loss,{column}\n{rows}"), max_epochs=5)
    assert facts["speed"] == pytest.approx(1 / 10800)


@pytest.mark.parametrize("form", ["%d/%m/%Y", "%m/%d/%Y", "%d-%m-%y", "%d.%m.%Y", "%Y/%m/%d"])
@pytest.mark.parametrize("first_day", [1, 11, 29])
@pytest.mark.parametrize("columns", ["epoch,val_loss", "step,total_steps"])
def test_dates_may_have_the_day_or_the_month_first(log, form, first_day, columns):
    days = [date(2026, 3, first_day) + timedelta(days=count) for count in range(5)]
    rows = "".join(f"{row},90,{day:{form}} 09:15:00\n" for row, day in enumerate(days, 1))
    assert watched(log(f"{columns},timestamp\n{rows}"))["speed"] == pytest.approx(1 / 86400)


@pytest.mark.parametrize("spell", [int, float, str])
def test_a_trainers_state_may_spell_its_numbers_in_any_way(log, spell):
    stopper = {"args": {"early_stopping_patience": spell(4)}}
    state = {
        "best_metric": spell(2),
        "eval_steps": spell(50),
        "global_step": spell(100),
        "max_steps": spell(1000),
        "log_history": [{"step": spell(50 * n), "eval_f1": spell(n)} for n in (1, 2)],
        "stateful_callbacks": {"EarlyStoppingCallback": stopper},
    }
    facts = watched(log(json.dumps(state), "trainer_state.json"))
    assert (facts["checks"], facts["max_checks"], facts["patience"]) == (2, 20, 4)


def test_json_that_is_not_valid_is_refused_with_its_line(log):
    with pytest.raises(LogError, match="is not valid JSON at line 3"):
        watched(log('[\n{"val_loss": 0.5},\n{"val_loss": 0.4,}\n]', "history.json"))


@pytest.mark.parametrize(
    ("name", "text", "fault"),
    [
        ("config.json", '{\n// the cap\n"epochs": 12}', "JSON at line 2"),
        ("config.yaml", "key: hunter2\ntrainer:\n\tepochs: 12", "YAML at line 3"),
    ],
)
@pytest.mark.parametrize("rows", [CLEAN, "Epoch 1 val_loss 0.5\nEpoch 2 val_loss 0.4\n"])
def test_a_settings_file_that_is_not_valid_is_named_with_its_line(log, name, text, fault, rows):
    log(text, name)
    said = " ".join(watched(log(rows, "train.log"))["assumptions"])
    assert f"no setting from {name}, which is not valid {fault}" in said
    assert "hunter2" not in said


def test_json_lines_among_other_output(log):
    records = [
        {"epoch": n, "phase": it, "loss": n + len(it)} for n in (1, 2) for it in ("val", "train")
    ]
    text = (
        "starting\n" + "".join(f"{json.dumps(record)}\n" for record in records) + '{"epoch": 3, "ph'
    )
    assert gist(log(text, "log.jsonl")) == (2, "val/loss", 5)


@pytest.mark.parametrize(
    "text",
    [
        '[\n  {"val_loss": 0.5},\n  {"val_loss": 0.25}\n]',
        '{"loss": [1, 2], "val_loss": [0.5, 0.25]}\n',
        '{"sizes": [1], "val_loss": 0.5}\n{"sizes": [1], "val_loss": 0.25,}\n',
        " 5%|# | 5/99 [00:01]{'val_loss': 1, 'epoch': 0.5}\n{'val_loss': '0.25', 'epoch': 1.0}\n",
    ],
)
def test_other_shapes_of_json(log, text):
    assert gist(log(text, "log.txt")) == (2, "val_loss", 0.25)


@pytest.mark.parametrize("name", ["history.json", "history.txt"])
@pytest.mark.parametrize(
    "wrapping", ["```json\n{}\n```\n", "# history\n{}", "// a\n\n// b\n{}", "{}"]
)
@pytest.mark.parametrize("indent", [None, 2])
@pytest.mark.parametrize(
    "table",
    [
        [{"epoch": 1, "val_loss": 0.5}, {"epoch": 2, "val_loss": 0.25}],
        {"epoch": [1, 2], "val_loss": [0.5, 0.25]},
    ],
)
def test_a_json_table_is_read_behind_a_fence_or_comments(log, name, wrapping, indent, table):
    text = wrapping.format(json.dumps(table, indent=indent))
    assert gist(log(text, name)) == (2, "val_loss", 0.25)


def test_a_fault_in_a_fenced_table_is_named_by_the_files_own_line(log):
    with pytest.raises(LogError, match="is not valid JSON at line 4"):
        watched(log('```json\n[{\n"val_loss": 0.5},\n{"val_loss": 0.4,}\n]\n```', "history.json"))


@pytest.mark.parametrize("blank", [" ", "NA", " - "])
def test_a_sparse_table_reads_the_same_however_its_gaps_are_spelt(log, blank):
    text = "epoch,step,lr,train_loss,val_loss\n"
    for epoch, value in enumerate(learning_curve(30)):
        step = 10 * epoch + 9
        text += f"{epoch},{step},{0.9**epoch},{0.8**epoch},_\n{epoch},{step},_,_,{value}\n"
    plain, spelt = (
        watched(log(text.replace(",_", f",{it}")), patience=20, max_epochs=300)
        for it in ("", blank)
    )
    assert (spelt["checks"], spelt["stop"]) == (30, plain["stop"])


@pytest.mark.parametrize("name", ["job.out", "log.csv"])
@pytest.mark.parametrize(
    "line",
    [
        "Epoch {0}/100 | Train Loss: 0.41 | Val Loss: 0.5{0}",
        "epoch {0}, train loss 0.41, val loss 0.5{0}",
        "epoch {0} train_loss 0.41 val_loss 0.5{0}",
        "epoch={0} train_loss=0.41 val_loss=0.5{0}",
        "{0}\ttrain: 0.41\tval: 0.5{0}",
    ],
)
def test_lines_that_state_values_are_no_table(log, name, line):
    table = CsvTable(log("".join(line.format(n) + "\n" for n in range(1, 9)), name))
    assert (list(table.records(True)), table.metadata.names) == ([], [])


@pytest.mark.parametrize(
    "text",
    [
        "Starting validation now\nLoaded 500 images\n",
        "    for x, y in val_loader:\nRuntimeError: shape (3, 4, 5, 6) is invalid\n",
        "Data: train, val, test\n",
    ],
)
def test_prose_is_no_log(log, text):
    with pytest.raises(LogError, match="no training log"):
        watched(log(text, "job.out"))


def test_a_table_among_other_output(log):
    text = "Using 2 GPUs, 8 workers\nepoch val_loss\n1 0.5\nsaved 1\nsaving the model\n2 0.25\n"
    assert gist(log(text, "job.out").parent) == (2, "val_loss", 0.25)


def test_nan_is_a_check_and_a_gap_is_none(log):
    assert gist(log("epoch,val_loss\n0,0.5\n1,NA\n2,\n3,nan\n")) == (2, "val_loss", None)


def test_with_no_times_the_forecast_is_in_checks(log):
    path = log("epoch,val_loss\n0,3\n1,2\n2,2.5\n3,2.6\n")
    facts = watched(path, patience=3, max_epochs=50)
    assert (facts["stop"]["low"], facts["remaining"], facts["state"]) == (5, None, "running")
    assert "no times" in facts["reason"]
    assert watched(path, patience=2)["state"] == "finished"
    assert "--max-epochs" in watched(path)["reason"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("name,age\nAda,36\n", r"no validation metric; it has 'name', 'age'; .* --metric"),
        ("epoch,val_f1,val_auc\n1,0.5,0.5\n", r"several .* 'val_f1', 'val_auc'; pass --metric"),
        ("epoch,val_loss\n1,0.5\n2,broken\n", r"no number for val_loss in check 2"),
        ("", "no training log"),
        ("\0\1\2", "not UTF-8"),
    ],
)
def test_a_file_that_cannot_be_followed_names_the_cause(log, text, cause):
    with pytest.raises(LogError, match=cause):
        watched(log(text))
