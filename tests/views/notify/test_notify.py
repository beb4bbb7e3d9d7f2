import copy
import multiprocessing
import pickle
import signal
import subprocess
import sys
import time

import pytest
import servers
from rig import (
    TRAINETA,
    answer,
    live_run,
    python,
    refusal,
    reports,
    served,
    steps,
    tracker,
    traineta,
    wait_for,
)

from traineta import Job, TrainetaError
from traineta.forecast import silence

pytestmark = pytest.mark.slow


EPOCHS = """import sys, time
for epoch in range(1, int(sys.argv[1]) + 1):
    time.sleep(0.2)
    print(f"Epoch {epoch}/5000 val_loss={1 / epoch:.5f}", flush=True)
sys.exit(3)"""


def through_apprise(receiver):
    return receiver.url.replace("http", "json")


def slows_down(clock, **keywords):
    """An hour's work, which takes three times as long from a third on."""
    with tracker(clock, max_steps=3600, name="@channel", **keywords) as eta:
        steps(eta, clock, 1200, 1)
        steps(eta, clock, 2400, 3)


def test_each_event_comes_once(receiver, clock):
    slows_down(clock, notify=receiver.url, time_limit=3 * 3600)
    assert receiver.events == ["forecast", "moved", "finished"]
    first, moved, last = receiver.messages
    assert first.keys() == {"event", "name", "text", "forecast"}
    assert first["forecast"]["remaining"]["estimate"] == pytest.approx(3600, 0.02)
    assert "later than was forecast" in moved["text"]
    assert last["text"] == "@\u200bchannel finished in 2 h 20 min, at step 3,600 of 3,600."


def test_apprise_gets_each_too(receiver, clock):
    slows_down(clock, notify=through_apprise(receiver), time_limit=2 * 3600)
    wait_for(lambda: len(receiver.messages) >= 3)
    titles = [it["title"].removeprefix("traineta: ") for it in receiver.messages]
    assert titles == ["forecast", "will miss", "finished"]
    assert "will probably miss its time limit" in receiver.messages[1]["message"]


def test_an_error_is_named(receiver, clock, monkeypatch):
    monkeypatch.setenv("TRAINETA_NOTIFY", receiver.url)
    with tracker(clock, max_steps=9, notify="") as eta:
        eta.step()
    with pytest.raises(MemoryError), tracker(clock, max_steps=9) as eta:  # noqa: PT012
        eta.step()
        raise MemoryError
    assert receiver.events == ["failed"]
    assert "failed (MemoryError)" in receiver.messages[0]["text"]


def test_a_stall_is_told_while_the_training_hangs(receiver, monkeypatch):
    monkeypatch.setattr(silence, "LEAST_STALL_S", 0.5)
    with tracker(max_steps=9, notify=receiver.url) as eta:
        eta.step()
        wait_for(lambda: receiver.events)
        time.sleep(1.5)
        eta.step()
    assert receiver.events == ["stalled", "finished"]


@pytest.mark.parametrize("giver", ["job", "runs", "environment"])
def test_a_job_speaks_and_not_its_parts(receiver, clock, monkeypatch, giver):
    given = {it: receiver.url if it == giver else None for it in ("job", "runs")}
    monkeypatch.setenv("TRAINETA_NOTIFY", receiver.url if giver == "environment" else "")
    with Job(name="cv", clock=clock, display=False, record=False, notify=given["job"]) as job:
        for _ in job.each(range(5)):
            with tracker(clock, max_epochs=10, notify=given["runs"]) as eta:
                reports(eta, clock, range(10, 0, -1))
    assert receiver.events == ["forecast", "finished"]
    assert {it["name"] for it in receiver.messages} == {"cv"}
    assert receiver.messages[0]["forecast"]["parts"]["total"] == 5


@pytest.mark.usefixtures("guard_on")
@pytest.mark.filterwarnings("ignore:traineta could not send")
@pytest.mark.parametrize("is_apprise", [False, True])
def test_a_receiver_that_hangs_holds_up_neither_the_training_nor_others(
    receiver, clock, is_apprise
):
    with servers.receiver() as hanging:
        hanging.hangs = True
        url = through_apprise(hanging) if is_apprise else hanging.url
        with tracker(clock, max_steps=3600, notify=[url, receiver.url]) as eta:
            steps(eta, clock, 100, 1)
            wait_for(lambda: hanging.messages)
            steps(eta, clock, 3500, 1)
        assert receiver.events == ["forecast", "finished"]


@pytest.mark.usefixtures("guard_on")
@pytest.mark.parametrize("status", [500, 302])
def test_a_refusal_costs_one_warning_without_the_url(receiver, clock, status):
    receiver.status = status
    with pytest.warns(RuntimeWarning) as warned:
        slows_down(clock, notify=receiver.url)
    [warning] = [str(it.message) for it in warned]
    assert (f"HTTP status {status}" in warning, "s3cret" in warning) == (True, False)


def test_the_url_is_never_stored(receiver, clock, home):
    with tracker(clock, max_epochs=3, notify=receiver.url, record=True) as eta:
        reports(eta, clock, [3, 2, 1])
    answer("ls")
    files = [it.read_bytes() for it in home.rglob("*") if it.is_file()]
    for kept in (*files, pickle.dumps(eta), repr(vars(eta)).encode()):
        assert b"s3cret" not in kept


def test_a_copy_and_a_spawned_process_keep_the_url(receiver):
    eta = tracker(max_steps=1, notify=receiver.url)
    pickle.loads(pickle.dumps(eta)).close()
    copy.deepcopy(eta).close()
    process = multiprocessing.get_context("spawn").Process(target=eta.close)
    process.start()
    process.join()
    assert receiver.events == ["finished"] * 2


@pytest.mark.parametrize("url", ["s3cret", "http:///s3cret", "slak://s3cret", ["http://a", 5]])
def test_a_wrong_url_raises_at_once_and_is_not_shown(url, caplog):
    with pytest.raises(TrainetaError, match="notify") as raised:
        tracker(notify=url)
    assert "s3cret" not in f"{raised.value} {caplog.text}"


def test_a_missing_apprise_is_named():
    code = "import sys, traineta; sys.modules['apprise'] = None; traineta.Job(notify='ntfy://a')"
    assert "pip install '.[notify]'" in python(code).stderr


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_tracker_that_is_killed_is_reported(receiver, number):
    with live_run("doomed", 600, TRAINETA_NOTIFY=receiver.url) as process:
        process.send_signal(number)
        [message] = wait_for(lambda: receiver.messages)
    assert (message["event"], message["forecast"]["remaining"]) == ("failed", None)
    assert message["text"].startswith("doomed has died or was killed")


def test_the_test_message(receiver, monkeypatch):
    assert "TRAINETA_NOTIFY" in refusal("notify")
    assert answer("notify", receiver.url.replace("//", "//me:p%40ss@")) == {"sent": 1}
    assert (receiver.events, receiver.headers[0]["Authorization"]) == (
        ["test"],
        "Basic bWU6cEBzcw==",
    )
    monkeypatch.setenv("TRAINETA_NOTIFY", through_apprise(receiver))
    receiver.status = 404
    assert "did not take the message" in (line := refusal("notify"))
    assert "s3cret" not in line


def test_run_tells_of_a_deadline_and_of_the_exit_status(receiver, tmp_path):
    flags = "--notify", receiver.url, "--deadline", "5m", "--json-file", tmp_path / "out"
    done = traineta("run", *flags, "--", sys.executable, "-c", EPOCHS, 60)
    assert (done.returncode, receiver.events) == (3, ["will_miss", "failed"])
    assert "will probably miss the deadline" in done.stderr
    assert "exit status 3" in receiver.messages[1]["text"]
    assert '"fit_chance": 0' in (tmp_path / "out").read_text()


def test_a_tracker_under_run_is_reported_once(receiver, monkeypatch):
    monkeypatch.setenv("TRAINETA_NOTIFY", receiver.url)
    code = "import traineta\nwith traineta.Tracker(max_steps=1) as eta: eta.step()"
    traineta("run", "--", sys.executable, "-c", code)
    assert receiver.events == ["finished"]


def test_run_that_is_itself_killed_is_reported(receiver, tmp_path):
    flags = "--notify", receiver.url, "--json-file", (out := tmp_path / "out")
    command = [*TRAINETA, "run", *flags, "--", sys.executable, "-c", EPOCHS, "5000"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        wait_for(lambda: out.exists() and out.read_text().count("\n") > 8)
        process.kill()
    assert wait_for(lambda: receiver.events) == ["failed"]


def test_watch_outlives_a_run_and_weighs_a_deadline(receiver):
    with live_run("watched", 6000) as process:
        [run] = wait_for(lambda: [it for it in answer("ls")["runs"] if it["remaining"]])
        chances = [answer("watch", run["id"], "--once", "--deadline", it) for it in ("1m", "9h")]
        assert [it["fit_chance"] for it in chances] == [0, 1]
        assert "--once" in refusal("watch", run["id"], "--once", "--notify", receiver.url)
        process.kill()
    traineta("watch", run["id"], "--notify", receiver.url)
    assert receiver.events == ["failed"]


@pytest.mark.usefixtures("either_database")
def test_serve_tells_of_all_runs_but_not_of_the_past(receiver):
    with tracker(max_steps=1, name="before", record=True) as eta:
        eta.step()
    with served("--notify", receiver.url):
        with live_run("doomed", 9000, limit_s=600):
            wait_for(lambda: receiver.events)
        with tracker(max_steps=1, name="brief", record=True) as eta:
            eta.step()
        wait_for(lambda: len(receiver.events) >= 3)
        time.sleep(3)
    told = sorted((it["name"], it["event"]) for it in receiver.messages)
    assert told == [("brief", "finished"), ("doomed", "failed"), ("doomed", "will_miss")]


def test_serve_does_not_repeat_what_a_run_sends_itself(receiver, monkeypatch):
    monkeypatch.setenv("TRAINETA_NOTIFY", receiver.url)
    with served():
        for name, urls in ("own", receiver.url), ("mute", ""):
            monkeypatch.setenv("TRAINETA_NOTIFY", urls)
            with tracker(max_steps=1, name=name, record=True) as eta:
                eta.step()
        wait_for(lambda: "mute" in [it["name"] for it in receiver.messages])
        time.sleep(1)
    assert [it["name"] for it in receiver.messages] == ["own", "mute"]
