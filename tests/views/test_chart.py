import json
from xml.etree import ElementTree

import numpy as np
import pytest

from traineta.views.report.chart import INK, WIDTH, Chart, Scale


def drawn(values, label=""):
    chart = Chart("check")
    chart.draw("line", np.arange(len(values)), values, INK, label)
    return ElementTree.fromstring(chart.svg())


@pytest.mark.parametrize(
    ("values", "ticks"),
    [([0, 100], [0, 20, 40, 60, 80, 100]), ([0.31, 0.52], [0.3, 0.35, 0.4, 0.45, 0.5])],
)
def test_ticks_are_round(values, ticks):
    assert Scale(values).ticks == pytest.approx(ticks)


def test_a_value_that_is_not_finite_leaves_a_gap():
    [line] = drawn([3, 2, np.nan, np.inf, 1, 0]).findall(".//svg/path")
    assert (line.get("d").count("M"), line.get("d").count("L")) == (2, 2)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("values", [[0], [5, 5], [1e308, -1e308], [1e-320, 0], [1, 1 + 1e-15]])
def test_any_values_are_drawn_at_finite_places(values):
    [line] = drawn(values).findall(".//svg/path")
    assert set(line.get("d")) <= set("MLh0123456789.- ")


def test_a_label_stays_text():
    assert "<b>" in [text.text for text in drawn([1, 2], "<b>").iter("text")]


def readouts(svg):
    return [lines for _, lines in json.loads(svg.find(".//rect").get("data-readouts"))]


def test_each_finite_point_has_a_readout():
    assert readouts(drawn([1_250_000, np.nan, 0.314159])) == [
        ["check: 0", "value: 1,250,000"],
        ["check: 2", "value: 0.31416"],
    ]


def test_a_band_is_read_out_by_its_ends():
    chart = Chart("check")
    chart.band(np.array([1.0, 2.0]), np.array([3.0, np.nan]), np.array([5.0, 6.0]), "range")
    assert readouts(ElementTree.fromstring(chart.svg())) == [["check: 1", "range: 3 to 5"]]


def test_a_long_curve_has_few_readouts_and_keeps_that_of_its_dot():
    chart = Chart("step")
    chart.draw("line", np.arange(100_000), np.ones(100_000), INK)
    chart.draw("dots", [54_321], [0.5], INK, "best value")
    shown = readouts(ElementTree.fromstring(chart.svg()))
    assert len(shown) <= WIDTH
    assert ["step: 54,321", "best value: 0.5"] in shown
