"""Nothing that is shown or stored holds a log's text, or the secret of a URL."""

import json
import socket
import sys
from pathlib import Path

import pytest
from rig import traineta

from traineta.cli import main
from traineta.loops.names import shown_name
from traineta.loops.text.reader import TextReader
from traineta.redaction import without_secrets

SECRET = "hunterTwo"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def host():
    """A port that is held, and refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{held.getsockname()[1]}"


@pytest.fixture
def said(monkeypatch, capsys):
    """All that a command prints. It runs in this process, which saves a start for each."""
    monkeypatch.setattr(main.gc, "set_threshold", lambda _: None)
    monkeypatch.setattr(main.atexit, "register", lambda _: None)

    def said(*words):
        monkeypatch.setattr(sys, "argv", ["traineta", *words])
        with pytest.raises(SystemExit):
            main.main()
        return "".join(capsys.readouterr())

    return said


def stored(home):
    return b"".join(file.read_bytes() for file in home.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    "text",
    [
        "https://user:{}@host",
        "https://host/val_{0}?acc_{0}=0.5",
        "user:{}@host",
        "key={}",
        "key = {}",
        "key={}acc",
        "KEY=12+sk-{}",
        "key=dev{},",
        "api_key: {}",
        "Authorization: Bearer {}",
        "--login {}",
        "ghp_{}81x7Yq2",
    ],
)
def test_no_secret_becomes_a_part_of_a_name(text):
    line = f"Epoch 3/9 {text.format(SECRET.title())} loss=0.4 {text.format(SECRET)} val_loss=0.5"
    figures = TextReader().read(line)[0].values
    assert sorted(figures.values()) == [0.4, 0.5]
    assert "hunter" not in " ".join(map(shown_name, figures)).lower()


@pytest.mark.parametrize(
    "name",
    [
        "val loss",
        "Val Box Loss",
        "val_acc@1",
        "val/mAP@IoU=0.50:0.95",
        "val_recall(k=5)",
        "metrics/mAP50-95(B)",
        "ResNet50ValAccuracy",
        "validation_0-mlogloss",
        "val_loss/dataloader_idx_0",
    ],
)
def test_a_usual_name_is_shown_as_it_is(name):
    assert shown_name(name) == name


def test_a_setting_that_names_the_split_stays_in_the_name():
    assert TextReader().read("epoch=3 split=val loss=0.5")[0].values == {"val loss": 0.5}


@pytest.mark.parametrize(
    ("name", "header", "row"),
    [
        ("out.log", "", "Epoch {n}/9 to https://me:{secret}@host key={secret} val_loss={value}"),
        ("out.log", "", "[{n}]\tvalid-rmse:{value}\tkey={secret}:1"),
        ("log.csv", "epoch,note,val_loss https://me:{secret}@host", "{n},{secret},{value}"),
        ("log.jsonl", "", '{{"epoch": {n}, "val_loss/key={secret}": {value}}}'),
    ],
)
def test_no_command_quotes_a_log(said, home, name, header, row):
    rows = [row.format(n=n, secret=SECRET, value=f"{1 / n:.3f}") for n in range(1, 10)]
    Path(name).write_text("\n".join([header.format(secret=SECRET), *rows, ""]))
    answer = said("watch", "--once", "--json", name)
    assert json.loads(answer)["last"] == 0.111
    shown = answer + said("watch", "--once", name, "--metric", "absent")
    shown += said("report", name, "-o", "report.html") + Path("report.html").read_text()
    shown += said("import", name)
    assert SECRET not in shown
    assert SECRET.encode() not in stored(home)


def test_a_cell_that_is_no_number_is_not_quoted(said):
    Path("log.csv").write_text(f"epoch,val_loss\n1,0.5\n2,{SECRET}\n")
    refusal = said("watch", "--once", "log.csv")
    assert "no number for val_loss in check 2" in refusal
    assert SECRET not in refusal


def test_a_line_of_text_is_not_listed_as_the_names_of_columns(said):
    Path("logins.csv").write_text(f"user,password\nalice,{SECRET}\n")
    refusal = said("watch", "--once", "logins.csv")
    assert "no row of numbers" in refusal
    assert SECRET not in refusal


def test_the_history_of_a_run_holds_none_of_its_text(home):
    line = f"Epoch $n/3 key={SECRET} val_loss=0.$n"
    done = traineta("run", "--", "sh", "-c", f"for n in 1 2 3; do echo {line}; done")
    assert b'"metric":"val_loss"' in stored(home)
    assert SECRET.encode() not in stored(home) + done.stderr.encode()


@pytest.mark.parametrize(
    "url",
    [
        "redis://:{secret}@{host}/0",
        "redis://me:a b//{secret}@x?y#z@{host}/",
        "postgresql://me:{secret}@{host}/db",
        "postgresql://{host}/db?password=a@{secret}",
        "postgresql://me:{secret}",
        "mysql://{host}/db;pwd={secret}",
        "http://me:{secret}#/x@{host}",
        "http://{host}/?token={secret}",
        "unknown://{secret}/channel",
        "me:{secret}@{host}/db",
        "host={host} password={secret}",
    ],
)
def test_no_command_echoes_the_secret_of_a_url(said, host, url):
    url = url.format(secret=SECRET, host=host)
    for words in (
        ["watch", "--once", url],
        ["import", url],
        ["report", url],
        ["storage", url],
        ["score", url],
        ["watch", "log", url],
        ["watch", f"--patience={url}"],
        ["watch", "--deadline", url],
        [url],
    ):
        refusal = said(*words)
        assert refusal.startswith("traineta: ")
        assert SECRET not in refusal, words


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:{secret}@{host}/db",
        "postgresql://me:a@{host}/{secret}@{host}/db",
        "postgresql://{host}/db?sslpassword={secret}",
    ],
)
def test_the_database_is_named_without_its_password(said, host, url, monkeypatch):
    monkeypatch.setenv("TRAINETA_DATABASE", url.format(secret=SECRET, host=host))
    refusal = said("ls")
    assert "TRAINETA_DATABASE" in refusal
    assert SECRET not in refusal


def test_a_traceback_shows_no_secret(host, monkeypatch):
    monkeypatch.setenv("TRAINETA_DEBUG", "1")
    done = traineta("watch", "--once", f"redis://:{SECRET}@{host}/{'x' * 5000}")
    assert "Traceback" in done.stderr
    assert SECRET not in done.stderr


def test_a_url_from_elsewhere_loses_its_login_and_its_query():
    text = f"the dataset s3:/me:{SECRET}@bucket/a?sig={SECRET} does not exist"
    assert without_secrets(text) == "the dataset s3:/***@bucket/a?*** does not exist"
