"""What the list of runs holds and says, without a browser."""

import contextlib
import json
import re
import time
from unittest import mock

import pytest
from rig import Clock, reports, steps, tracker, traineta

from traineta import Job
from traineta.cli.ls import ls
from traineta.dashboard.runs_page import runs_page
from traineta.history import database, index, listing
from traineta.history.home import journal_folder
from traineta.history.search import Search

SEARCHES = [
    Search(),
    Search("absent"),
    Search(state="finished"),
    Search(state="live"),
    Search(sort="name"),
    Search(sort="duration", is_reversed=True),
]


def ended(name, error=None):
    clock = Clock()
    with (
        contextlib.suppress(MemoryError),
        tracker(clock, max_epochs=2, name=name, record=True) as eta,
    ):
        reports(eta, clock, [2, 1], 0.001)
        if error:
            raise error


def ended_tasks(count, of):
    """Ends that many runs named "array", and makes all of that name tasks of a Slurm array."""
    for _ in range(count):
        ended("array")
    paths = list(journal_folder("array").glob("*.jsonl"))
    for task, path in enumerate(paths):
        first_line, _, events = path.read_text().partition("\n")
        header = json.loads(first_line)
        header["place"] |= {"job": f"70_{task}", "array_tasks": of}
        path.write_text(f"{json.dumps(header)}\n{events}")
    with database.connect() as connection:
        index.catch_up(connection, paths)


@contextlib.contextmanager
def running(name, left_s, **plan):
    """A run of this process, with about that many seconds left."""
    clock = Clock()
    with tracker(clock, max_steps=20 + left_s // 10, name=name, record=True, **plan) as eta:
        steps(eta, clock, 20, 10)
        yield


def listed(search=listing.EVERY_RUN, most=50, later_s=0):
    with database.connect() as connection:
        index.catch_up_on_all(connection)
        return listing.list_runs(connection, time.time() + later_s, most, search)


def text_of(part, search=listing.EVERY_RUN, **keywords):
    """The words in the page's element of that id."""
    page = runs_page(listed(search, **keywords), search, {})
    element = re.search(rf'<(\w+) id="{part}".*?</\1>', page, re.DOTALL)
    return " ".join(re.sub("<[^>]+>", " ", element[0]).split()) if element else ""


def names(entries):
    return sorted(entry.snapshot.name for entry in entries)


@pytest.mark.usefixtures("either_database")
def test_failed_runs_need_attention_for_a_day_whatever_the_search_or_the_newer_runs():
    failed = [f"broken-{number}" for number in range(5)]
    for name in failed:
        ended(name, MemoryError())
    for _ in range(22):
        ended("newer")
    for search in SEARCHES:
        assert re.findall(r"broken-\d", text_of("attention", search, most=3)).count("broken-0") == 1
        assert names(listed(search, 3, later_s=86_000).attention) == failed
        assert listed(search, 3, later_s=86_500).attention == []
    assert listed(Search("absent")).runs == []
    assert listed(most=3).total == 27
    first_rows = traineta("ls").stdout.splitlines()[1:6]
    assert all("broken" in row and "MemoryError" in row for row in first_rows)


def test_mishaps_beyond_the_most_are_counted_and_linked(monkeypatch):
    monkeypatch.setattr(listing, "MOST_MISHAPS", 2)
    for _ in range(5):
        ended("broken", MemoryError())
    assert text_of("more-mishaps", most=1) == "3 more"
    assert len(listed(most=8).attention) == 5


def test_the_headline_is_of_all_runs_whatever_the_search():
    with running("one", 3600), running("other", 7200):
        for search in SEARCHES:
            pattern = r"2 running\. The next ends about .+, and the last ends about .+\."
            assert re.fullmatch(pattern, text_of("glance", search))


def test_the_headline_ends_a_run_at_the_limit_that_will_kill_it():
    with running("fits", 3600), running("doomed", 90_000, time_limit=1200):
        pattern = r"2 running\. The next is cut off by its limit at .+, and the last ends about .+"
        assert re.fullmatch(pattern, text_of("glance"))


def test_the_headline_claims_no_next_or_last_end_beside_uncounted_stages():
    clock = Clock()
    with (
        running("long", 7200),
        Job(["first", "second"], name="staged", clock=clock, display=False) as job,
        job.begin(),
        tracker(clock, max_steps=40, record=True) as eta,
    ):
        steps(eta, clock, 20, 10)
        glance = text_of("glance")
    assert "Of those with a known end, the next" in glance
    assert "last" not in glance


@pytest.mark.usefixtures("either_database")
def test_an_array_with_no_task_running_is_seen_whatever_the_search_or_the_newer_runs():
    ended_tasks(2, of=5)
    for _ in range(4):
        ended("newer")
    for search in SEARCHES:
        assert text_of("glance", search, most=1).startswith("1 running")
        assert names(listed(search, 1, later_s=600).attention) == ["array"]
        assert listed(search, 1, later_s=86_500).attention == []
    assert names(listed(Search(state="live")).runs) == ["array"]
    assert names(listed(most=1, later_s=600).runs) == ["array", "newer"]
    assert listed(most=1).total == 5


def test_an_opened_sweep_shows_its_slowest_running_trial():
    clock = Clock()
    with Job(40, workers=2, name="sweep", clock=clock, display=False) as job, job.begin("slowest"):
        for _ in range(30):
            with job.begin():
                clock.pass_(10)
        parts = text_of("running")
    assert "slowest: running, 5 min" in parts
    assert "and 18 more" in parts


def test_an_opened_array_shows_its_slowest_running_task(monkeypatch):
    monkeypatch.setattr("traineta.dashboard.runs_page.MOST_TASKS", 2)
    with running("array", 600):
        ended_tasks(3, of=4)
        tasks = text_of("running")
    assert re.search(r"70_\d : running, \d+%, step 20 of 80", tasks)
    assert "and 2 more" in tasks


def test_the_ended_table_gives_the_cause_of_a_failure():
    ended("broken", MemoryError())
    assert "MemoryError" in text_of("attention")
    assert "MemoryError" in text_of("ended", later_s=2 * 86_400)


def test_asking_for_no_ended_runs_does_not_deny_that_there_are_some():
    ended("one")
    assert (text_of("none", most=0), text_of("more", most=0)) == ("", "1 more")


@pytest.mark.usefixtures("either_database")
@pytest.mark.parametrize("has_ended", [True, False])
def test_a_short_word_finds_no_run_by_the_middle_of_its_id(has_ended):
    with contextlib.ExitStack() as runs:
        with mock.patch("os.urandom", lambda size: bytes.fromhex("ab5050cd" * size)[:size]):
            runs.enter_context(running("resnet 18", 600))
        if has_ended:
            runs.close()
        [run] = listed().runs
        run_id = run.snapshot.run_id
        for text in ("resnet 50", "5050", "ab", run_id[:4]):
            assert listed(Search(text)).runs == []
        for text in ("resnet 18", "ab50", "AB5050CD", run_id):
            assert listed(Search(text)).total == 1


@pytest.mark.parametrize("columns", [60, 80, 100])
def test_ls_fits_a_terminal_and_keeps_ids_states_causes_and_the_ends_of_names(
    columns, monkeypatch, capsys
):
    ended("a long name of a workload that goes on and on, seed 7", MemoryError())
    monkeypatch.setenv("COLUMNS", str(columns))
    monkeypatch.setattr("sys.stdout.isatty", lambda: True)
    with running("doomed", 90_000, time_limit=1200):
        ls()
        short_ids = [run.snapshot.run_id[-8:] for run in listed().runs]
    heading, doomed, failed = capsys.readouterr().out.splitlines()[:3]
    assert max(map(len, (heading, doomed, failed))) <= columns
    assert re.match(f"{short_ids[0]} .*will miss", doomed)
    assert re.match(f"{short_ids[1]} .* 7 +failed", failed)
    assert failed.endswith("rror")
