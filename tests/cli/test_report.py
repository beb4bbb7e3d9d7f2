import sys
from datetime import datetime, timedelta, timezone

import numpy as np
import pytest
from rig import (
    answer,
    journal_paths,
    learning_curve,
    loop,
    refusal,
    reports,
    stop_check,
    tracker,
    traineta,
)

from traineta import Job, Patience
from traineta.history.journal import read
from traineta.views.report.chart import INK, Chart

MARKUP = '<img src=x onerror="alert(1)"> $a_b$ {{ 7*7 }}'


@pytest.fixture
def opened(browser, tmp_path, monkeypatch):
    """Offline, and failing on any console message, dialog or request but the page's own."""
    monkeypatch.chdir(tmp_path)
    trouble = []

    def open_report(*words, **context):
        address = (tmp_path / answer("report", *words)["output"]).as_uri()
        page = browser.new_context(offline=True, **context).new_page()
        for event in ("console", "pageerror", "dialog"):
            page.on(event, trouble.append)
        page.on("request", lambda request: request.url == address or trouble.append(request))
        page.goto(address)
        return page

    yield open_report
    assert trouble == []


@pytest.fixture
def journal(clock):
    """Epochs of 90 s of training and 30 s of validation."""
    with tracker(clock, max_epochs=300, stop=Patience(20), name=MARKUP, record=True) as eta:
        for value in learning_curve(300):
            loop(eta.train(range(9)), clock, 10)
            loop(eta.validate(range(3)), clock, 10)
            eta.report(value)
            if eta.should_stop:
                break
    return journal_paths()[0]


def cells(page, section):
    rows = page.locator(f"#{section} tr").all()
    return [row.locator("td").all_inner_texts() for row in rows]


def test_a_journal_gets_every_view(opened, journal):
    page, curve = opened(journal), learning_curve(300)
    stop, sooner = (stop_check(Patience(patience), curve) for patience in (20, 5))
    assert page.inner_text("h1") == MARKUP
    assert f"by early stopping at epoch {stop} of 300." in page.inner_text("#summary")
    assert "Forecasts of the time left were" in page.inner_text("#forecasts")
    assert "Validation took 25% of the time" in page.inner_text("#advice")
    assert f"at epoch {stop - 20}" in page.inner_text("#curve")
    for label in ("forecast", "its range", "truth", "plain progress bar"):
        assert page.locator("#forecasts svg").get_by_text(label, exact=True).is_visible()
    assert page.locator("#others h2").all_inner_texts() == ["Total work", "Speed", "Share done"]
    assert [row[::2] for row in cells(page, "uses")] == [["training", "75%"], ["validation", "25%"]]
    hours, minutes = divmod(2 * (stop - sooner), 60)
    saved = f"{hours} h {minutes} min".removeprefix("0 h ")
    assert ["5", str(sooner), saved, f"{min(curve[:sooner]):.5g}"] in [
        it[:4] for it in cells(page, "patience")
    ]


def test_a_chart_shows_its_values_under_the_pointer(opened, journal):
    page = opened(journal)
    curve = learning_curve(300)
    best = stop_check(Patience(20), curve) - 20
    readout = page.get_by_role("tooltip")
    assert not readout.is_visible()

    page.locator("#curve .hover").scroll_into_view_if_needed()
    dot = page.locator('#curve svg svg path[stroke="var(--rival)"]').bounding_box()
    page.mouse.move(dot["x"] + dot["width"] / 2, dot["y"] + dot["height"] / 2)
    value = f"{curve[best - 1]:.5g}"
    assert readout.inner_text() == f"epoch: {best}\nvalue: {value}\nbest value: {value}"

    page.hover("#forecasts .hover")
    names = [line.partition(":")[0] for line in readout.inner_text().splitlines()]
    assert names[1:] == ["forecast", "its range", "truth", "plain progress bar"]

    page.hover("h1")
    assert not readout.is_visible()


def test_a_tap_shows_values_within_a_phones_screen(opened, journal):
    page = opened(journal, has_touch=True, viewport={"width": 360, "height": 700})
    page.tap("#forecasts .hover")
    box = page.get_by_role("tooltip").bounding_box()
    assert 0 <= box["x"] < box["x"] + box["width"] <= 360


def test_markup_among_the_values_stays_text(opened, journal):
    page = opened(journal)
    chart = Chart(MARKUP)
    chart.draw("line", [1], [2], INK, f"'>{MARKUP}")
    page.locator("#curve figure").evaluate("(figure, svg) => figure.innerHTML = svg", chart.svg())
    page.hover("#curve .hover")
    assert page.get_by_role("tooltip").inner_text() == f"{MARKUP}: 1\n'>{MARKUP}: 2"
    assert page.locator("img").count() == 0


def test_it_is_dark_and_fits_on_a_phone(opened, journal):
    colours = set()
    for scheme in ("light", "dark"):
        page = opened(journal, color_scheme=scheme, viewport={"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        label = page.locator("#curve svg").get_by_text("best value")
        assert label.bounding_box()["height"] >= 11
        colours.add(label.evaluate("it => getComputedStyle(it).fill"))
    assert len(colours) == 2


@pytest.mark.parametrize(
    "values", [[0.5], [1, 1, 1], ["nan", "inf", 2e300, -1], learning_curve(60)]
)
def test_a_log_with_no_times_is_told_in_checks(opened, tmp_path, values):
    (tmp_path / "log.tsv").write_text(f"val {MARKUP}\tx\n" + "".join(f"{it}\t1\n" for it in values))
    page = opened("log.tsv", "--patience", 30, "--max-epochs", 99, "--output", "out.html")
    assert page.inner_text("#curve h2") == "val <img src=*** onerror=*** $a_b$ {{ 7*7 }}"
    assert page.locator("#forecasts svg").get_by_text("last check").is_visible()
    assert "It was not measured" in page.inner_text("#uses")


def test_a_monitored_command_has_a_report_too(opened, script):
    traineta("run", sys.executable, "train.py", "--epochs", 5)
    page = opened(journal_paths()[0])
    assert "at epoch 5 of 5" in page.inner_text("#summary")
    assert page.locator("#forecasts svg").get_by_text("truth").is_visible()


def test_a_saved_report_says_what_ran_when_and_as_of_when(opened, journal):
    page = opened(journal, timezone_id="Asia/Tokyo")
    started = datetime.fromtimestamp(read(journal)[0].time, timezone(timedelta(hours=9)))
    assert f"{started.year}, {started:%H:%M} GMT+9" in page.inner_text("#started")
    assert journal.stem in page.inner_text("#id")
    assert "own record" in page.inner_text("#source")
    assert "GMT+9" in page.inner_text("#as-of")


def test_a_rising_accuracy_has_its_best_at_the_top(opened, clock):
    with tracker(clock, max_epochs=30, record=True) as eta:
        reports(eta, clock, np.linspace(0.116, 0.915, 30))
    page = opened(journal_paths()[0])
    assert "The best was 0.915, at epoch 30. Higher is assumed" in page.inner_text("#curve")
    assert "A higher cap may do better" in page.inner_text("#advice")
    assert "0.116, at epoch 1. Lower is" in opened(journal_paths()[0], "--mode=min").inner_text(
        "#curve"
    )


def test_a_run_long_past_its_best_is_told_of_early_stopping(opened, clock):
    with tracker(clock, max_epochs=30, record=True) as eta:
        reports(eta, clock, [9, *(abs(it - 10) / 10 for it in range(2, 31))])
    advice = opened(journal_paths()[0]).inner_text("#advice")
    assert "a patience of 2 would have ended it 18 min sooner, with the same best" in advice


@pytest.mark.parametrize("unit", ["epoch", "step"])
def test_spaced_checks_are_told_in_the_logs_own_numbers(opened, tmp_path, unit):
    rows = "".join(f"{50 * it},{abs(it - 4) + 1}\n" for it in range(1, 6))
    (tmp_path / "log.csv").write_text(f"{unit},val_loss\n{rows}")
    page = opened("log.csv", "--patience", 5)
    assert f"at {unit} 250 of ~" in page.inner_text("#summary")
    assert f"at {unit} 200" in page.inner_text("#curve")


def test_it_does_not_write_over_the_log(tmp_path):
    (log := tmp_path / "log.csv").write_text("val_loss\n1\n")
    assert "--output" in refusal("report", log, "--output", log)
    assert log.read_text() == "val_loss\n1\n"


def test_300_trials_are_drawn_and_sorted_on_a_phone(opened, clock):
    floors = 1 + np.random.default_rng(0).permutation(300) / 100
    with Job(300, clock=clock, display=False) as job:
        for trial in job.each(range(300)):
            with tracker(clock, max_epochs=3) as eta:
                reports(eta, clock, floors[trial] + np.array([2, 1, 0]), seconds=1 + trial % 299)
    page = opened(journal_paths()[0], viewport={"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360
    assert page.locator(".curves svg svg path").count() == 300

    def first_after_sorting_by(column):
        page.click(f"#parts th[data-column={column}] button")
        return page.inner_text("#parts tbody td")

    assert first_after_sorting_by("value") == f"part {floors.argmin() + 1}"
    assert first_after_sorting_by("value") == f"part {floors.argmax() + 1}"
    assert first_after_sorting_by("time") == "part 299"
    assert first_after_sorting_by("part") == "part 1"
