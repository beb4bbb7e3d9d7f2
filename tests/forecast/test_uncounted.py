"""A time that leaves something out says so, wherever it is shown."""

import math
import re
import time
from dataclasses import replace

import pytest
from rich.console import Console

from traineta import Patience
from traineta.dashboard.metrics import prometheus_metrics
from traineta.forecast.engine import Engine
from traineta.forecast.methods import recorded_method
from traineta.forecast.state import events
from traineta.forecast.state.parts_ahead import record_job
from traineta.forecast.state.run_state import RunState
from traineta.history.entry import entry_at
from traineta.history.listing import Listing
from traineta.history.liveness import Liveness
from traineta.history.snapshot import take_snapshot
from traineta.portable.plan import Plan
from traineta.views import list_wording, terminal, wording
from traineta.views.facts import facts
from traineta.views.notify.messages import message
from traineta.views.notify.outlook import outlook_of
from traineta.views.notify.policy import Told
from traineta.views.templates import TEMPLATES

TEN_EPOCHS = Plan(max_epochs=10)


class Command:
    """A command's state, built event by event."""

    def __init__(self, deadline_s=None):
        began = time.time()
        deadline = deadline_s and began + deadline_s
        self.state = RunState(events.Started("id", "net", began, "auto", Plan(), deadline=deadline))
        self.tell(events.Launched)

    def tell(self, kind, *fields, **keywords):
        self.state.apply(kind(self.state.at, *fields, **keywords))
        return self

    def fit(self, epochs, each_s=60, plan=TEN_EPOCHS):
        self.tell(events.FitBegan, plan, is_new=True)
        for epoch in range(1, epochs + 1):
            self.state.apply(events.Checked(self.state.at + each_s, 1 / epoch))
        return self.tell(events.FitEnded) if epochs == plan.max_epochs else self

    @property
    def status(self):
        return Engine(recorded_method("auto")).status(self.state, self.state.at)

    @property
    def gist(self):
        """The minutes left, the parts in all, and what is left out."""
        row = self.status.forecast.to_dict()
        minutes = round(row["remaining"]["estimate"] / 60)
        return minutes, row.get("parts", {}).get("total"), row["uncounted"]


def first_of_two(deadline_s=None):
    return Command(deadline_s).fit(4).tell(events.Foreseen, 1)


def test_a_later_fit_is_counted_and_not_timed():
    command = first_of_two()
    assert command.gist == (6, 2, "1 later fit")
    assert command.status.forecast.fraction is None


def test_the_latest_of_each_teller_stands_and_they_add_up():
    command = Command().fit(4).tell(events.Foreseen, 5).tell(events.Foreseen, 2, "shell")
    assert command.tell(events.Foreseen, 1).gist == (6, 4, "3 later fits")
    assert command.tell(events.Foreseen, None, "shell").gist == (6, None, "later fits")


def test_a_lone_fit_with_nothing_after_it_is_no_job():
    command = Command().fit(4).tell(events.Foreseen, 0)
    assert command.gist == (6, None, None)
    assert command.status.forecast.fraction == pytest.approx(0.4)


def test_a_second_fit_is_the_last_only_once_that_is_known():
    command = Command().fit(10).fit(4, each_s=240)
    assert command.gist == (24, None, "later fits")
    assert command.tell(events.Foreseen, 0).gist == (24, 2, None)


@pytest.mark.parametrize(
    ("count", "foreseen", "gist"),
    [
        (3, 0, (26, 3, None)),
        (3, 1, (26, 4, "1 later fit")),
        (3, None, (26, None, "later fits")),
        (None, 0, (6, None, "later seeds")),
    ],
)
def test_fits_after_a_loop(count, foreseen, gist):
    command = Command().tell(events.PartsPlanned, 0, "seed", count).tell(events.PartBegan, 1)
    assert command.fit(4).tell(events.Foreseen, foreseen).gist == gist


@pytest.mark.parametrize(
    ("foreseen", "gist"),
    [(1, (46, 2, None)), (None, (46, 2, None)), (2, (46, 3, "1 later fit"))],
)
def test_an_earlier_whole_job_times_the_later_fit(foreseen, gist):
    earlier = Command().fit(10).fit(10, each_s=240).tell(events.Ended, "finished").state
    record = record_job(earlier.job, earlier.at, has_finished=True)
    command = Command().tell(events.JobRecalled, record).fit(4)
    assert command.tell(events.Foreseen, foreseen).gist == gist


def test_the_users_count_of_parts_overrules():
    assert first_of_two().tell(events.JobPlanned, 1).gist == (6, None, None)
    assert first_of_two().tell(events.JobPlanned, 2).gist == (16, 2, None)


def test_a_fit_that_never_came_is_forgotten_at_the_end():
    command = Command().fit(10).tell(events.Foreseen, 1).tell(events.Ended, "finished")
    assert wording.closing(command.status) == "net: finished in 10 min, at epoch 10 of 10."


def listed(command):
    state = command.state
    now = state.started.time + state.at
    liveness = Liveness(state.started.time, now, 60)
    return entry_at(take_snapshot("journal", state, command.status, liveness), now)


def test_every_display_says_at_least_and_gives_no_share_or_chance():
    command = first_of_two(deadline_s=3600)
    status = command.status
    entry = listed(command)
    assert wording.one_line(status) == (
        "net: fit 1 of 2 | epoch 4 of 10 | at least 6 min left | 1 later fit not counted"
    )
    assert re.fullmatch(r"fit 1 of 2, runs at least until .*, 1 later.*", wording.comment(status))
    assert facts(status, "running", [])["fit_chance"] is None
    row = list_wording.run_row(entry)
    assert row["ends"] == "at least 6 min left, 1 later fit not counted"
    assert (row["done"], row["fits limit"]) == ("fit 1 of 2, epoch 4 of 10", "")
    page = TEMPLATES.get_template("entry.html").module.end(entry)
    assert page.strip() == "<b>at least 6 min left</b><small>1 later fit not counted</small>"
    metrics = prometheus_metrics(Listing([entry], 1, [], entry.now)).decode()
    assert re.findall(r'bound="(\w+)"', metrics) == ["at_least"]


def test_a_deadline_that_is_missed_already_is_warned_of():
    command = first_of_two(deadline_s=300)
    status = command.status
    assert (status.limit.chance, listed(command).trouble) == (0, "will miss")
    assert wording.limit_warning(status).endswith("it needs at least 6 min more, and has 1 min.")
    text = message("will_miss", outlook_of(status), Told())["text"]
    assert "it has at least 6 min left, with 1 later fit not counted" in text


def shown(status, width):
    return terminal.rows(Console(color_system=None, width=width), status, 0.0, width)


def test_a_narrow_terminal_keeps_the_advice():
    assert shown(first_of_two(deadline_s=300).status, 30)[:4] == [
        "net fit 1 of 2",
        "at least 6 min left",
        "1 later fit not counted",
        "makes the deadline: <1%",
    ]
    endless = Command().fit(4, plan=Plan()).status
    assert " ".join(shown(endless, 30)[1:]) == endless.forecast.reason


def test_the_display_and_the_json_give_the_best_value_and_the_patience_used():
    command = Command().fit(4, plan=Plan(max_epochs=200, stop=Patience(7)))
    for value in (0.3, math.nan):
        command.state.apply(events.Checked(command.state.at + 60, value))
    assert "best 0.25  patience 2/7" in shown(command.status, 79)[0]
    row = facts(command.status, "running", [])
    keys = "checks max_checks patience last best"
    assert [row[key] for key in keys.split()] == [6, 200, 7, None, 0.25]


def test_checks_that_have_only_the_scripts_counter():
    command = Command().fit(0, plan=Plan(max_epochs=200, stop=Patience(7)))
    for wait in (0, 0, 1, 0, 1, 2, 3, 4, 5):
        command.state.apply(events.Checked(command.state.at + 60, None, wait=wait))
    row = facts(command.status, "running", [])
    assert (row["last"], row["best"], row["stop"]["low"]) == (None, None, 11)
    assert "patience 5/7" in wording.one_line(command.status)


def test_what_was_assumed_names_its_source():
    plan = Plan(max_epochs=200, read_from="epochs", found_at="train.py:88")
    with_rule = replace(plan, stop=Patience(7), metric="val_loss")
    assert wording.assumed(with_rule, "--epochs").endswith(
        "with cap 200 and patience 7, from train.py:88."
    )
    assert wording.assumed(plan, "--epochs") == (
        "This assumes cap 200, from train.py:88, a loop with no early stop."
    )
    command = Command().fit(0, plan=plan)
    for epoch in range(4):
        command.state.apply(events.Reached(60.0 * epoch, epoch, ends_interval=True))
    status = command.status
    assert "train.py:88 has no early stop" in status.forecast.reason
    assert "--patience" not in status.forecast.reason + wording.one_line(status)
