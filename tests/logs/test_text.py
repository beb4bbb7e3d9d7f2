import pytest
from rig import gist, watched

from traineta.errors import TrainetaError
from traineta.logs.readers.text import TextLines

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le"]
KERAS = "Epoch {0}/9\r\n5/5 ━━━ 30s - loss: 0.5000 - val_loss: 0.{0}000\r\n"


@pytest.fixture
def path(tmp_path):
    (tmp_path / "job.out").touch()
    return tmp_path / "job.out"


def append(path, data):
    with path.open("ab") as file:
        file.write(data)


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_file_that_grows_byte_by_byte_gives_each_line_once(path, encoding):
    text, found = TextLines(path), []
    for byte in "first ━\r\n\r\n上 5%\r9%\nlast".encode(encoding):  # 上 holds a byte 10 in UTF-16
        append(path, bytes([byte]))
        assert not text.was_replaced
        found += text.read(to_the_end=False)
    assert found == [("first ━", True), ("上 5%", True), ("9%", True)]
    assert list(text.read(to_the_end=True)) == [("last", False)]


def test_a_line_that_was_given_with_no_end_and_then_grows_counts_as_replaced(path):
    append(path, b"1,0.8")
    text = TextLines(path)
    assert (list(text.read(to_the_end=True)), text.was_replaced) == ([("1,0.8", False)], False)
    append(path, b"75\n")
    assert text.was_replaced


def test_nul_bytes_cut_a_line_short(path):
    append(path, bytes(9) + b"whole\ntor" + bytes(300) + b"next\n" + bytes(2**25))
    assert list(TextLines(path).read(True)) == [("whole", True), ("tor", False), ("next", True)]


def test_an_endless_line_is_refused(path):
    append(path, b"x" * (2**24 + 1))
    with pytest.raises(TrainetaError, match="a line of over 16 MB"):
        list(TextLines(path).read(True))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("gap", ["", "\0" * 300])
def test_a_console_log_from_powershell_or_after_a_crash(path, encoding, gap):
    append(path, (KERAS.format(1) + gap + KERAS.format(2) + gap).encode(encoding))
    assert gist(path) == gist(path.parent) == (2, "val_loss", 0.2)


def test_yolo_results_with_a_header_alone(tmp_path):
    (tmp_path / "args.yaml").write_text("epochs: 30\nimgsz: 640\n")
    header = "epoch,time,metrics/mAP50(B),metrics/mAP50-95(B),val/box_loss,val/cls_loss\n"
    (tmp_path / "results.csv").write_text(header)
    facts = watched(tmp_path / "results.csv")
    assert (facts["checks"], facts["max_checks"], facts["metric"]) == (0, 30, "fitness")
