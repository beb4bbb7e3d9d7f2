"""Who can read the history."""

import os
import stat
import struct
import sys
from pathlib import Path

import pytest

from traineta import Tracker
from traineta.history import database
from traineta.history.home import create_file, home, live_reports, make_folder, write_file

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")

ACL = "system.posix_acl_access"
OLD_JOURNAL = "runs/old-0123456789/20260101-000000-0a1b2c3d.jsonl"


@pytest.fixture(autouse=True)
def usual_umask():
    before = os.umask(0o022)
    yield
    os.umask(before)


def fill_history():
    """All that is then in the home, and was not before."""
    before = set(home().rglob("*"))
    with Tracker(max_epochs=2, name="mine", display=False) as eta:
        eta.report(1.0)
    make_folder(live_reports())
    write_file(home() / "sizes" / ("0" * 64), b"")
    with database.connect() as connection:
        connection.exec_driver_sql("PRAGMA journal_mode=WAL")
        connection.exec_driver_sql("SELECT * FROM traineta_runs")
        made = {path: mode_of(path) for path in set(home().rglob("*")) - before}
    assert {".jsonl", ".summary", ".sqlite", ".sqlite-wal"} <= {path.suffix for path in made}
    assert os.umask(0o022) == 0o022
    return made


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def leave(folder, name):
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    (folder / name).touch()


def test_a_new_home_is_private():
    assert set(fill_history().values()) == {0o600, 0o700}
    assert mode_of(home()) == 0o700


@pytest.mark.parametrize("earlier", [None, OLD_JOURNAL])
def test_a_home_that_others_could_read_is_closed(earlier):
    home().mkdir()
    if earlier:
        leave(home(), earlier)
    assert set(fill_history().values()) == {0o600, 0o700}
    assert mode_of(home()) == 0o700


def test_a_folder_with_other_files_keeps_its_mode_and_ours_are_closed():
    leave(home(), "runs/tensorboard/events")
    leave(home(), OLD_JOURNAL)
    assert set(fill_history().values()) == {0o600, 0o700}
    assert {mode_of(home() / name) for name in ("", "runs", "runs/tensorboard")} == {0o755}
    assert mode_of((home() / OLD_JOURNAL).parent) == 0o700


@pytest.mark.parametrize(("mode", "is_working_folder"), [(0o1777, False), (0o755, True)])
def test_a_folder_that_is_plainly_not_ours_keeps_its_mode(mode, is_working_folder, monkeypatch):
    folder = home()
    folder.mkdir()
    folder.chmod(mode)
    if is_working_folder:
        monkeypatch.chdir(folder)
        monkeypatch.setenv("TRAINETA_HOME", ".")
    assert set(fill_history().values()) == {0o600, 0o700}
    assert mode_of(folder) == mode


@pytest.mark.parametrize(
    ("mode", "modes_within"),
    [(0o2775, {0o2770, 0o660}), (0o770, {0o770, 0o660}), (0o2750, {0o2750, 0o640})],
)
def test_the_home_of_a_group_stays_shared(mode, modes_within):
    home().mkdir()
    group = 4242 if os.geteuid() == 0 else max([os.getgid(), *os.getgroups()])
    os.chown(home(), -1, group)
    home().chmod(mode)
    made = fill_history()
    assert set(made.values()) == modes_within
    assert {path.stat().st_gid for path in made if path.exists()} == {group}
    assert mode_of(home()) == mode


def acl_for(user, rights):
    """The attribute that `setfacl -m u:USER:RIGHTS` gives to what was its owner's alone."""
    entries = [(1, rights, -1), (2, 7, user), (4, 0, -1), (16, rights, -1), (32, 0, -1)]
    return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)


def test_the_acl_of_a_home_is_passed_on():
    home().mkdir()
    try:
        os.setxattr(home(), ACL, acl_for(4242, 7))
    except (AttributeError, OSError):
        pytest.skip("this file system has no ACLs")
    create_file(home() / OLD_JOURNAL).close()
    assert os.getxattr(home() / "runs", ACL) == acl_for(4242, 7)
    assert os.getxattr(home() / OLD_JOURNAL, ACL) == acl_for(4242, 6)


def test_a_database_that_the_user_names_is_private(tmp_path, monkeypatch):
    monkeypatch.setenv("TRAINETA_DATABASE", f"sqlite:///{tmp_path}/named.db")
    with database.connect():
        assert mode_of(Path(tmp_path, "named.db")) == 0o600
