"""The dashboard in Chromium. Any console message, dialog or outside request fails a test."""

import contextlib
import re
import sys
from datetime import datetime
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

import pytest
from rig import (
    Clock,
    answer,
    learning_curve,
    live_run,
    reports,
    served,
    steps,
    tracker,
    traineta,
    wait_for,
)

from traineta import Job, Patience

NAME = '<script>alert("run")</script>\\\n'


@pytest.fixture
def dashboard(browser):
    """Starts a server, and gives a page of it."""

    @contextlib.contextmanager
    def opened(path="", **context):
        page, trouble = browser.new_page(**context), []
        for event in ("console", "pageerror", "dialog"):
            page.on(event, trouble.append)
        with served() as url:
            page.on("request", lambda it: it.url.startswith(url) or trouble.append(it))
            page.goto(url + path)
            yield page
            assert [it for it in trouble if "status of 404" not in str(it)] == []
        page.close()

    return opened


def finished(name, epochs=2):
    clock = Clock()
    with tracker(clock, max_epochs=epochs, name=name, record=True) as eta:
        reports(eta, clock, learning_curve(epochs), 0.001)


def names(page, section="main"):
    return page.locator(f"{section} .name").all_inner_texts()


def shows(page, expected):
    wait_for(lambda: names(page) == expected, 15)


@pytest.mark.usefixtures("either_database")
def test_what_needs_attention_comes_first_and_names_stay_text(dashboard):
    finished(NAME, 30)
    with dashboard() as page, live_run("fine", 6000):
        with live_run("slow", 90_000, limit_s=600):
            page.locator("#attention").get_by_text("will miss").wait_for()
            shows(page, ["slow", "fine", NAME.strip()])
            assert re.search(r"time limit .*\d\d:\d\d, <1%", page.inner_text("#attention"))
            marks = [
                page.locator(f"#attention i.{it}").bounding_box()["x"] for it in ("limit", "end")
            ]
            assert marks == sorted(marks)
            assert page.get_by_text("When nodes come free").is_visible()
            page.set_viewport_size({"width": 360, "height": 700})
            assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.locator("#attention").get_by_text("died").wait_for()
        page.get_by_text(NAME.strip()).click()
        page.locator("#forecasts figure").get_by_text("truth").wait_for()
        assert page.inner_text("h1") == NAME.strip()
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.get_by_text("All runs").click()
        assert page.inner_text("h1") == "Runs"


def test_times_are_the_browsers_and_colours_its_scheme(dashboard):
    finished("one")
    heard = datetime.fromisoformat(answer("ls")["runs"][0]["last_heard"])
    with dashboard(timezone_id="America/Los_Angeles") as page:
        assert f"{heard.astimezone(ZoneInfo('America/Los_Angeles')):%H:%M}" in page.inner_text(
            "#ended"
        )
        assert "America/Los_Angeles" in page.inner_text("footer")
        light = page.evaluate("getComputedStyle(document.body).backgroundColor")
        page.emulate_media(color_scheme="dark")
        assert page.evaluate("getComputedStyle(document.body).backgroundColor") != light


@pytest.mark.usefixtures("either_database")
def test_search_filter_and_sort_are_kept_in_the_url(dashboard):
    for name, epochs in ("ResNet50 b", 9), ("resnet50 a", 3), ("100%_Ü", 2), *[("other", 2)] * 60:
        finished(name, epochs)
    with dashboard() as page, live_run("resnet50 live", 6000):
        assert "resnet50 a" not in names(page)
        page.keyboard.type("/RESNET")
        shows(page, ["resnet50 live", "resnet50 a", "ResNet50 b"])
        assert len(set(page.locator(".what small").all_inner_texts())) == 3
        page.get_by_label("Filter").select_option("finished")
        page.get_by_label("Sort").select_option("duration")
        shows(page, ["ResNet50 b", "resnet50 a"])
        assert page.url.endswith("/?q=RESNET&state=finished&sort=duration")
        page.reload()
        assert (names(page), page.input_value("[name=q]")) == (
            ["ResNet50 b", "resnet50 a"],
            "RESNET",
        )
        page.get_by_label("Reverse").check()
        shows(page, ["resnet50 a", "ResNet50 b"])
        page.fill("[name=q]", "%_ü")
        shows(page, ["100%_Ü"])
        page.fill("[name=q]", '"><b>')
        page.get_by_text("Show all runs").click()
        page.get_by_text("13 more").click()
        page.get_by_text("ResNet50 b").wait_for()


def test_focus_selection_and_open_parts_outlast_updates(dashboard):
    clock = Clock()
    with Job(["prepare", "train"], name="staged", clock=clock, display=False) as job:
        for _ in range(2):
            with job.begin():
                clock.pass_(0.01)
    with live_run("ticking", 3000), dashboard() as page:
        page.locator("summary").press("Enter")
        page.get_by_text("ticking").focus()
        page.evaluate("getSelection().selectAllChildren(document.activeElement)")
        with live_run("sooner", 600):
            shows(page, ["sooner", "ticking", "staged"])
        page.get_by_text("died").wait_for()
        assert (
            page.evaluate("[document.activeElement.innerText, `${getSelection()}`]")
            == ["ticking"] * 2
        )
        assert page.get_by_text("prepare: finished").is_visible()


def top_of(page, text):
    return page.get_by_text(text, exact=True).bounding_box()["y"]


def test_an_opened_job_stays_open_when_it_ends(dashboard):
    clock = Clock()
    with dashboard() as page:
        with Job(["prepare", "train"], name="staged", clock=clock, display=False) as job:
            with job.begin():
                clock.pass_(60)
            page.locator("#running summary").click()
            with job.begin():
                clock.pass_(60)
        page.locator("#ended summary").wait_for()
        assert page.get_by_text("train: finished").is_visible()


def test_the_rows_in_view_stay_through_more_runs_new_runs_and_a_visit_to_one(dashboard):
    for number in range(30):
        finished(f"filler {number}")
    with dashboard("?q=filler&ended=20") as page:
        # Not every browser anchors its scrolling by itself.
        page.add_style_tag(content="* { overflow-anchor: none; }")
        page.locator("#more").scroll_into_view_if_needed()
        top = top_of(page, "filler 12")
        page.get_by_text("10 more").click()
        page.get_by_text("filler 0").wait_for()
        assert top_of(page, "filler 12") == pytest.approx(top, abs=1)
        finished("filler, the newest")
        page.get_by_text("the newest").wait_for()
        assert top_of(page, "filler 12") == pytest.approx(top, abs=1)
        address = page.url
        page.get_by_text("filler 12").click()
        page.get_by_text("All runs", exact=True).click()
        page.wait_for_url(address)
        assert page.input_value("[name=q]") == "filler"
        assert top_of(page, "filler 12") == pytest.approx(top, abs=1)


def test_rows_with_near_ends_keep_their_order(dashboard):
    clocks = Clock(), Clock()
    with (
        tracker(clocks[0], max_steps=1000, name="one", record=True) as one,
        tracker(clocks[1], max_steps=1030, name="other", record=True) as other,
    ):
        steps(one, clocks[0], 20, 10)
        steps(other, clocks[1], 20, 10)
        with dashboard() as page:
            shows(page, ["one", "other"])
            steps(other, clocks[1], 60, 10)
            page.get_by_text("step 80 of").wait_for()
            assert [run["name"] for run in answer("ls")["runs"]] == ["other", "one"]
            assert names(page) == ["one", "other"]
            steps(other, clocks[1], 500, 10)
            shows(page, ["other", "one"])


def test_a_changed_token_is_told_as_such(browser, monkeypatch):
    page = browser.new_page(http_credentials={"username": "", "password": "the first long token"})
    monkeypatch.setenv("TRAINETA_TOKEN", "the first long token")
    with served() as url:
        page.goto(url)
    monkeypatch.setenv("TRAINETA_TOKEN", "the second long token")
    with served(f"--port={urlsplit(url).port}"):
        page.get_by_text("wants another token").wait_for()
    page.close()


def test_a_lost_server_is_told_in_view(browser):
    for _ in range(40):
        finished("filler")
    page = browser.new_page()
    with served() as url:
        page.goto(url)
        page.keyboard.press("End")
    (warning := page.get_by_text("out of date")).wait_for()
    assert (page.evaluate("scrollY") > 500, warning.bounding_box()["y"]) == (True, 0)


def test_a_runs_page_updates_in_place_and_agrees_with_the_list(dashboard):
    plan = {"max_epochs": 300, "stop": Patience(20), "method": "dong-luo", "name": "live"}
    curve, clock = learning_curve(21), Clock()
    with tracker(clock, **plan, record=True) as eta:
        reports(eta, clock, curve[:20], 3600)
        with dashboard() as page:
            listed = page.inner_text(".ends").partition(" left")[0].rpartition(", ")[2]
            page.get_by_role("link", name="live").click()
            page.locator("#curve figure").get_by_text("forecast stop").wait_for()
            assert f", {listed} left" in page.inner_text("#end")
            page.evaluate("window.isTheSamePage = true")
            # The pointer rests between the last point and the forecast stop, nearer to the point.
            readout = page.get_by_role("tooltip")
            last = page.locator('#curve svg svg path[stroke="var(--ink)"]').bounding_box()
            stop = page.locator("#curve svg svg path[stroke-dasharray]").bounding_box()
            right = last["x"] + last["width"]
            page.mouse.move(right + (stop["x"] - right) / 4, last["y"] + last["height"] / 2)
            assert readout.inner_text().startswith(f"epoch: 20\nvalue: {curve[19]:.5g}")
            reports(eta, clock, curve[20:], 3600)
            # A page that is slow to make is asked for less often.
            page.get_by_text("at epoch 21 of").wait_for(timeout=120_000)
            assert readout.inner_text().startswith(f"epoch: 21\nvalue: {curve[20]:.5g}")
            assert page.evaluate("window.isTheSamePage")


def test_a_command_has_its_curve(dashboard):
    code = "for n in range(1, 6): print(f'Epoch {n}/5 val_loss={1 / n}')"
    traineta("run", "--name", "command", "--", sys.executable, "-c", code)
    with dashboard() as page:
        page.get_by_role("link", name="command").click()
        assert "The best was 0.2, at epoch 5." in page.inner_text("#curve")


def test_an_empty_history_and_a_wrong_address_say_what_to_do(dashboard):
    with dashboard("runs/absent") as page:
        assert page.inner_text("h1") == "Not found"
        page.get_by_text("Go to the list of runs").click()
        assert "traineta run -- python train.py" in page.inner_text("#none")


def test_slurms_job_limit_and_node_are_shown(slurm, dashboard, tmp_path):
    code = """if True:
        import time, traineta
        with traineta.Tracker(max_steps=90_000, name="queued", display=False) as eta:
            while True:
                time.sleep(0.1)
                eta.step()
    """
    (tmp_path / "train.py").write_text(code)
    wrap = f"--wrap={sys.executable} train.py"
    job = slurm.ask("sbatch", "--parsable", "--time=10", wrap).strip()
    with dashboard(f"?q={job}") as page:
        page.get_by_text("will miss").wait_for()
        node = slurm.ask("squeue", "--noheader", "--format=%N", f"--jobs={job}").strip()
        assert f"Slurm job {job} · {node}" in page.inner_text("#attention")
        assert "Slurm limit" in page.inner_text("#attention")
        assert node in page.inner_text("#nodes")
