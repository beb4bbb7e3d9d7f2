"""How a history of 10,000 runs, all of one name, bears on a new run.

python benchmarks/large_history.py
"""

import os
import tempfile
import time

import traineta
from traineta.history import database, index
from traineta.history.home import journals

RUNS = 10_000
PLAN = {"max_epochs": 100, "stop": traineta.Patience(5), "name": "sweep", "display": False}


def fill():
    with traineta.Tracker(**PLAN) as eta:
        for check in range(40):
            eta.report(abs(check - 35))
    [first] = journals().glob("*/*.jsonl")
    for number in range(RUNS - 1):
        run_id = f"20200101-000000-{number:08}"
        first.with_stem(run_id).write_text(first.read_text().replace(first.stem, run_id))
    began = time.perf_counter()
    with database.connect() as connection:
        index.catch_up(connection, journals().glob("*/*.jsonl"))
    print(f"index built from the journals  {time.perf_counter() - began:8.1f} s")


def main():
    fill()
    began = time.perf_counter()
    with traineta.Tracker(**PLAN) as eta:
        eta.step()
        print(f"first step done after          {(time.perf_counter() - began) * 1e3:8.1f} ms")
        reason = eta.forecast().reason
        print(f"earlier runs recalled after    {(time.perf_counter() - began) * 1e3:8.1f} ms")
    print(reason)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["TRAINETA_HOME"] = home
        main()
