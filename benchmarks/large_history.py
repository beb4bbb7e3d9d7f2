"""How a long history, all of one name, bears on a new run, on `ls` and on the dashboard.

    python benchmarks/large_history.py [RUNS [LIVE [FOLDER]]]

LIVE more runs go on meanwhile, in one process, with a check every half minute each. It uses
TRAINETA_DATABASE if that is set, so name an empty database there. The history is kept in
FOLDER/RUNS-runs, if a folder is given, and the next time is not built again.
"""

import json
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import urllib.request
from pathlib import Path
from statistics import median

import psutil

import traineta
from traineta.history import database
from traineta.history.home import journals

PLAN = {"max_epochs": 100, "stop": traineta.Patience(5), "name": "sweep", "display": False}
TRAINETA = sys.executable, "-m", "traineta"
PAGES = ("", "?q=sweep", "?q=00001234", "?q=absent&sort=name", "?state=finished&sort=duration")
CHECK_GAP_S, INDEXED = 30, 2000


def fill(runs):
    """The journals are copies of one. So are the rows of all but the first, to save minutes."""
    with traineta.Tracker(**PLAN) as eta:
        for check in range(40):
            eta.report(abs(check - 35))
    [first] = journals().glob("*/*.jsonl")
    ids, text = [f"20200101-000000-{number:08}" for number in range(runs - 1)], first.read_text()

    def copy_journals(ids):
        for run_id in ids:
            first.with_stem(run_id).write_text(text.replace(first.stem, run_id))

    copy_journals(ids[:INDEXED])
    show(f"indexing {INDEXED:,} journals", ls, 1, childrens_cpu_s)
    copy_journals(ids[INDEXED:])
    with database.connect() as connection:
        runs = database.RUNS
        row = connection.execute(runs.select().where(runs.c.run_id == first.stem)).one()
        row = dict(zip(runs.c.keys(), row, strict=True))
        texts = {key: it for key, it in row.items() if isinstance(it, str)}
        for start in range(INDEXED, len(ids), INDEXED):
            rows = [
                row | {key: it.replace(first.stem, run_id) for key, it in texts.items()}
                for run_id in ids[start : start + INDEXED]
            ]
            database.upsert(connection, runs, rows)


def remove_runs_since(moment):
    """Takes out the runs and the caches that an earlier measurement has added."""
    with database.connect() as connection:
        connection.execute(database.RUNS.delete().where(database.RUNS.c.started > moment))
        connection.commit()
    for path in journals().glob("*/*"):
        if path.stat().st_mtime > moment:
            path.unlink()


def train(count, have_begun):
    plan = PLAN | {"max_epochs": 1000}
    trackers = [traineta.Tracker(**plan | {"name": f"live-{it}"}) for it in range(count)]
    for check in range(1000):
        for eta in trackers:
            eta.report(1 / (1 + check))
            time.sleep(CHECK_GAP_S / count if check >= 20 else 0)
        if check == 20:
            have_begun.set()


def show(label, work, repeats=7, cpu_s=time.process_time, pause_s=0):
    """Prints the median time of the work, on the wall and by that CPU clock."""
    walls, cpus = [], []
    for _ in range(repeats):
        time.sleep(pause_s)
        began, cpu_began = time.perf_counter(), cpu_s()
        work()
        walls.append(time.perf_counter() - began)
        cpus.append(cpu_s() - cpu_began)
    print(
        f"{label:40}{median(walls) * 1e3:10,.0f} ms{median(cpus) * 1e3:10,.0f} ms of CPU",
        flush=True,
    )


def childrens_cpu_s():
    times = os.times()
    return times.children_user + times.children_system


def ls():
    subprocess.run([*TRAINETA, "ls"], check=True, stdout=subprocess.DEVNULL)


def time_the_lists():
    show("traineta ls", ls, cpu_s=childrens_cpu_s)
    show("the same, once all live runs have moved", ls, 1, childrens_cpu_s, pause_s=CHECK_GAP_S)
    with subprocess.Popen(
        [*TRAINETA, "serve", "--port=0", "--json"], stdout=subprocess.PIPE
    ) as server:
        url = json.loads(server.stdout.readline())["url"]
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(f"{url}live.js").read()  # the server is up

        def servers_cpu_s():
            times = psutil.Process(server.pid).cpu_times()
            return times.user + times.system

        show("the dashboard's very first page", lambda: direct.open(url).read(), 1, servers_cpu_s)
        for page in PAGES:
            show(f"/{page}", lambda page=page: direct.open(url + page).read(), cpu_s=servers_cpu_s)
        print(len(json.load(direct.open(f"{url}api/runs?state=live"))["runs"]), "were live")
        server.terminate()


def time_the_lists_beside(live):
    context = multiprocessing.get_context("spawn")
    training = context.Process(target=train, args=(live, have_begun := context.Event()))
    training.start()
    try:
        have_begun.wait()
        time_the_lists()
    finally:
        training.kill()


def main(folder, runs=100_000, live=200):
    home = Path(folder, f"{runs}-runs")
    os.environ["TRAINETA_HOME"] = str(home)
    filled = home / "filled"
    if filled.exists():
        remove_runs_since(filled.stat().st_mtime)
    else:
        fill(runs)
        filled.touch()
    time_the_lists_beside(live)
    with traineta.Tracker(**PLAN | {"name": "warm-up"}) as eta:  # so that no import is timed
        eta.step()
    trackers = []
    show(
        "a new run's first step",
        lambda: trackers.append(it := traineta.Tracker(**PLAN)) or it.step(),
        1,
    )
    show("its earlier runs, after that", trackers[0].forecast, 1)
    trackers[0].report(1)
    print(trackers[0].forecast().reason)
    trackers[0].close()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[3] if len(sys.argv) > 3 else scratch, *map(int, sys.argv[1:3]))
