"""The manual's examples run, its commands parse, its links lead somewhere, and it is current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest
import typer.main
from rig import digits, journal_paths, watched

import traineta
from traineta.cli.main import app

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def found(pattern):
    return [
        pytest.param(page, text, id=f"{page.stem}-{number}")
        for page in PAGES
        for number, text in enumerate(re.findall(pattern, page.read_text("utf-8"), re.M | re.S))
    ]


def what_a_reader_has(code):
    """The names that an example takes for granted."""
    images, labels = digits()
    names = {"x": images[:200], "y": labels[:200], "held_out": (images[200:], labels[200:])}
    if "keras" in code:
        import keras

        names["model"] = keras.Sequential([keras.layers.Dense(10, "softmax")])
        names["model"].compile(keras.optimizers.Adam(0.1), "sparse_categorical_crossentropy")
    return names | {
        "train_loader": range(9),
        "val_loader": range(3),
        "val_loss": 1,
        "lr": 1,
        "loss": 1,
    }


@pytest.mark.framework
@pytest.mark.parametrize(("page", "code"), found(r"^```python\n(.*?)^```"))
def test_an_example_runs_to_its_early_stop(page, code):
    exec(code, what_a_reader_has(code))
    facts = watched(journal_paths()[-1])
    assert facts["state"] == "finished"
    assert 1 < facts["checks"] < facts["max_checks"]


@pytest.mark.parametrize(("page", "line"), found(r"^\$ traineta ([^\n]*)"))
def test_a_command_parses(page, line):
    name, *words = shlex.split(line, comments=True)
    assert typer.main.get_command(app).commands[name].make_context(name, words).params


@pytest.mark.parametrize(("page", "link"), found(r"\]\((?!https:)([^)]*)\)"))
def test_a_link_leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    assert target.exists()
    if anchor:
        headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
        assert anchor in [re.sub(r"[^\w -]", "", it.lower()).replace(" ", "-") for it in headings]


def test_the_api_reference_is_that_of_the_docstrings():
    generator = runpy.run_path(str(ROOT / "docs" / "make_api.py"))
    assert set(generator["MODULES"]) >= set(traineta.__all__)
    assert generator["PAGE"].read_text("utf-8") == generator["page"](), "run docs/make_api.py"
