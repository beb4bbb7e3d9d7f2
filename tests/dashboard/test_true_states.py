"""Real processes that end, hang, are killed or diverge, side by side, while their pages are open.

They run here, on another host that shares only PostgreSQL, and as the tasks of a Slurm array.
"""

import contextlib
import json
import os
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

import psutil
import pytest
from rig import TRAINETA, served, wait_for

ENDS_IN_A_ROW = int(os.environ.get("TRAINETA_TEST_ENDS", "2"))
# It trains until a file of its name tells it its fate.
LOOP = """
import os, pathlib, sys, time
order = pathlib.Path(sys.argv[1] + os.environ.get("SLURM_ARRAY_TASK_ID", ""))
for epoch in range(1, 9001):
    time.sleep(0.25)
    fate = order.read_text() if order.exists() and epoch > 4 else ""
    loss = float("nan") if fate == "nan" else 1 / epoch
    print(f"Epoch {epoch}/9000 val_loss {loss:.5f}", flush=True)
    if fate == "hang":
        time.sleep(600)
    if fate == "kill":
        os.kill(os.getpid(), 9)
    if fate == "end":
        break
"""
ON_ANOTHER_HOST = """
import platform
platform.node = lambda: "elsewhere"
from traineta.cli.main import main
main()
"""
# For each fate: the state that is shown, and the message's event.
FATES = {
    "hang": ("stalled", "stalled"),
    "kill": ("died", "failed"),
    "nan": ("diverged", "diverged"),
}


@pytest.fixture
def start(tmp_path, monkeypatch):
    """Starts the loop under `traineta run`, and kills all its processes after the test."""
    monkeypatch.chdir(tmp_path)
    Path("train.py").write_text(LOOP)
    waiters = []

    def started(name, *flags, program=TRAINETA, **variables):
        command = [*program, "run", "--name", name, *flags, "--", sys.executable, "train.py", name]
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        waiters.append(psutil.Popen(command, env=os.environ | variables, **quiet))
        return waiters[-1]

    yield started
    for waiter in waiters:
        with contextlib.suppress(psutil.NoSuchProcess):
            for process in [*waiter.children(), waiter]:
                process.kill()
        waiter.wait()


def listed(url):
    """The runs by name, and each task of an array by its name and number."""
    with urllib.request.urlopen(f"{url}api/runs") as response:
        runs = json.load(response)["runs"]
    tasks = [task for run in runs for task in run.get("tasks", ())]
    by_name = {run["name"]: run for run in runs}
    return by_name | {task["name"] + task["job"].partition("_")[2]: task for task in tasks}


def open_pages(browser, url, names):
    """The page of each of these runs, once all are under way."""

    def are_under_way():
        runs = listed(url)
        time.sleep(0.5)
        return all(name in runs and runs[name]["done"] > 2 for name in names)

    wait_for(are_under_way, 180)
    runs = listed(url)
    context = browser.new_context()
    pages = {name: context.new_page() for name in names}
    for name, page in pages.items():
        page.goto(f"{url}runs/{runs[name]['id']}")
    return pages


def badge(page):
    return page.locator(".badge").first.inner_text()


def shows(page, state):
    page.locator(".badge", has_text=state).first.wait_for(timeout=120_000)


def test_a_page_shows_the_true_end_by_itself(browser, start, receiver):
    with served(f"--notify={receiver.url}") as url:
        for number in range(ENDS_IN_A_ROW):
            name = f"run{number}"
            start(name)
            page = open_pages(browser, url, [name])[name]
            Path(name).write_text("end")
            # The page is asked for far more often than it would by itself, to meet any lag.
            while badge(page) in ("running", "overdue"):
                page.evaluate("refresh()")
            assert badge(page) == "finished"
            page.context.close()
        wait_for(lambda: receiver.events.count("finished") == ENDS_IN_A_ROW)
    assert "failed" not in receiver.events


def test_a_lost_monitor_is_no_failed_job(start, receiver):
    waiter = start("lost", f"--notify={receiver.url}")
    with served() as url:
        wait_for(lambda: listed(url).get("lost", {}).get("remaining"))
        [monitor] = [child for child in waiter.children() if child.cmdline() == waiter.cmdline()]
        monitor.send_signal(signal.SIGKILL)
        wait_for(lambda: not listed(url)["lost"]["remaining"])
        assert listed(url)["lost"]["state"] == "running"
        Path("lost").write_text("end")
        assert waiter.wait() == 0
        assert wait_for(lambda: {listed(url)["lost"]["state"]} - {"running"}) == {"finished"}
    wait_for(lambda: "finished" in receiver.events)
    assert "failed" not in receiver.events


def test_a_hang_a_kill_and_a_nan_show_in_the_list_on_the_page_and_in_one_message(
    browser, postgres, slurm, start, receiver, tmp_path, monkeypatch
):
    monkeypatch.setenv("TRAINETA_DATABASE", postgres.new_database())
    far_home = str(tmp_path / "far")
    fates = {}
    with served(f"--notify={receiver.url}") as url:
        for number, fate in enumerate(FATES):
            start(f"here-{fate}")
            far_program = [sys.executable, "-c", ON_ANOTHER_HOST]
            start(f"far-{fate}", program=far_program, TRAINETA_HOME=far_home)
            fates |= {f"here-{fate}": fate, f"far-{fate}": fate, f"task{number}": fate}
        task = " ".join([*TRAINETA, "run --name task --", sys.executable, "train.py task"])
        slurm.ask("sbatch", "--array=0-2", f"--wrap={task}")
        pages = open_pages(browser, url, fates)
        front = browser.new_page()
        front.goto(url)

        for name, fate in fates.items():
            Path(name).write_text(fate)
        began = time.monotonic()
        for name, fate in fates.items():
            shows(pages[name], FATES[fate][0])
            if not name.startswith("task"):
                shows(front.locator("tr", has_text=name), FATES[fate][0])
        shows(front.locator("tr", has_text="task"), "task failed")

        def alerts():
            alerting = [it for it in receiver.messages if it["event"] not in ("forecast", "moved")]
            return sorted(message["event"] for message in alerting)

        wait_for(lambda: len(alerts()) >= len(fates))
        print(f"All had shown after {time.monotonic() - began:.0f} s.")
        assert alerts() == sorted(FATES[fate][1] for fate in fates.values())
        texts = [message["text"] for message in receiver.messages if message["event"] == "failed"]
        assert all("died (signal 9, SIGKILL)" in text for text in texts)
        front.close()
        pages["task0"].context.close()
