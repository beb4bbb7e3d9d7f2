import sys

import pytest
from rig import answer, journal_paths, learning_curve, loop, refusal, stop_check, tracker, traineta

from traineta import Patience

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
    assert f"at epoch {stop} of 300. Forecasts of the time left were" in page.inner_text("#summary")
    assert f"at check {stop - 20}" in page.inner_text("#curve")
    for label in ("forecast", "its range", "truth", "plain progress bar"):
        assert page.locator("#forecasts svg").get_by_text(label, exact=True).is_visible()
    assert page.locator("#others h2").all_inner_texts() == ["Cost", "Speed", "Fraction done"]
    assert [row[::2] for row in cells(page, "uses")] == [["training", "75%"], ["validation", "25%"]]
    hours, minutes = divmod(2 * (stop - sooner), 60)
    saved = f"{hours} h {minutes} min".removeprefix("0 h ")
    assert ["5", str(sooner), saved, f"{min(curve[:sooner]):.5g}"] in [
        it[:4] for it in cells(page, "patience")
    ]


def test_it_is_dark_and_fits_on_a_phone(opened, journal):
    colours = set()
    for scheme in ("light", "dark"):
        page = opened(journal, color_scheme=scheme, viewport={"width": 360, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        label = page.locator("#curve svg").get_by_text("best check")
        assert label.bounding_box()["height"] >= 11
        colours.add(label.evaluate("it => getComputedStyle(it).fill"))
    assert len(colours) == 2


@pytest.mark.parametrize(
    "values", [[0.5], [1, 1, 1], ["nan", "inf", 2e300, -1], learning_curve(60)]
)
def test_a_log_with_no_times_is_told_in_checks(opened, tmp_path, values):
    (tmp_path / "log.tsv").write_text(f"val {MARKUP}\tx\n" + "".join(f"{it}\t1\n" for it in values))
    page = opened("log.tsv", "--patience", 30, "--max-epochs", 99, "--output", "out.html")
    assert page.inner_text("#curve h2") == f"val {MARKUP}"
    assert page.locator("#forecasts svg").get_by_text("last check").is_visible()
    assert page.locator("#uses").count() == 0


def test_a_monitored_command_has_a_report_too(opened, script):
    traineta("run", sys.executable, "train.py", "--epochs", 5)
    page = opened(journal_paths()[0])
    assert "at epoch 5 of 5" in page.inner_text("#summary")
    assert page.locator("#forecasts svg").get_by_text("truth").is_visible()


def test_it_does_not_write_over_the_log(tmp_path):
    (log := tmp_path / "log.csv").write_text("val_loss\n1\n")
    assert "--output" in refusal("report", log, "--output", log)
    assert log.read_text() == "val_loss\n1\n"
