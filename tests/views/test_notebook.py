import nbformat
import pytest
from nbclient import NotebookClient

pytestmark = pytest.mark.framework


TRAINING = """
import time, traineta
with traineta.Tracker(max_steps=100, name="<b>net") as eta:
    for step in range(100):
        time.sleep(0.02)
        eta.step()
"""


def test_a_real_kernel_gets_one_output_that_updates():
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(TRAINING)])
    updates = []

    class Listening(NotebookClient):
        def process_message(self, message, *rest):
            if message["msg_type"] == "update_display_data":
                updates.append(message["content"]["data"]["text/html"])
            return super().process_message(message, *rest)

    Listening(notebook, timeout=120).execute()
    [output] = notebook.cells[0].outputs
    assert "&lt;b&gt;net: finished" in output.data["text/html"]
    assert "<progress" in updates[0]
    assert "ends about" in updates[0]
    assert "<b>net" not in "".join(updates)


def test_a_tracker_with_no_with_block_finishes_with_the_cell_that_it_stops_in():
    cells = [
        "import traineta; eta = traineta.Tracker(max_epochs=99, stop=traineta.Patience(2))",
        "eta.report(1), eta.report(2)",
        "print(eta.forecast().reason)",
        "while not eta.should_stop: eta.report(2)",
        "print(eta.forecast().reason)",
    ]
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    NotebookClient(notebook, timeout=120).execute()
    assert notebook.cells[2].outputs[0].text.startswith("The stop is forecast")
    assert notebook.cells[4].outputs[0].text == "The run has finished.\n"
