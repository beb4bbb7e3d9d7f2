"""The trials in Optuna's storages: a database, or the file of a `JournalStorage`.

Both are read directly, and only read: Optuna's client would create tables, and need not be here.
"""

import json
import os
import re
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime, timezone
from pathlib import Path
from typing import Any

from traineta.history.tail import FileTail
from traineta.logs.readers.reader import Candidate, Certainty, Claim, LogError

MOST_TRIALS = 5000  # the latest; older ones are only counted
STATES = ("RUNNING", "COMPLETE", "PRUNED", "FAIL", "WAITING")  # in the order of their codes
FIRST_IN_UTC = 5  # earlier versions stamp a database in local time
CREATE_STUDY, DELETE_STUDY, CREATE_TRIAL, SET_PARAM, SET_STATE = 0, 1, 4, 5, 6
_URL = re.compile(r"(sqlite|postgres(?:ql)?|mysql|mariadb)(\+\w+)?:/+(.*)", re.DOTALL)
# The "host:5432/db" of "user:password@host:5432/db?query", where nothing else could be meant.
_PLACE = re.compile(r"(?:[^?;]*@)?([\w.-]+(?::\d{1,5})?(?:/[\w./ -]*)?)(?:\?[^@]*)?")


@dataclass
class Trial:
    """One trial. Its times are POSIX seconds."""

    state: str
    began: float | None
    ended: float | None = None
    value: float | None = None
    params: dict[str, float | str] = field(default_factory=dict)


@dataclass
class Study:
    """A study's latest trials, and how many have ended before those."""

    name: str
    trials: list[Trial] = field(default_factory=list)
    ended_before: int = 0


def claim(candidate: Candidate) -> Claim | None:
    start = candidate.start
    is_database = start.startswith("SQLite format 3") and "trial_params" in start
    is_journal = re.match(r'\{"op_code": ?0, ?"worker_id"', start)
    return Claim(Certainty.CERTAIN, candidate.path) if is_database or is_journal else None


def is_url(path: Path) -> bool:
    return bool(_URL.fullmatch(path.as_posix()))


def without_login(path: Path) -> str:
    """A storage's name as it may be shown."""
    url = _URL.fullmatch(path.as_posix())
    if url is None:
        return str(path)
    place = _PLACE.fullmatch(url[3])
    return place[1] if place else f"the {url[1]} storage"


def latest_study(path: Path) -> tuple[Study | None, int]:
    """The study in which a trial began last, and the number of studies."""
    if is_url(path):
        return _from_database(path)
    with path.open("rb") as file:
        return _from_journal(path) if file.read(1) == b"{" else _from_database(path)


def _from_database(path: Path) -> tuple[Study | None, int]:
    import sqlalchemy as sa  # slow to load

    shown = without_login(path)
    try:
        with sa.create_engine(_url(path), poolclass=sa.NullPool).connect() as connection:

            def ask(query: str, **values: int) -> list[Any]:
                return list(connection.execute(sa.text(query), values))

            return _study_by(ask), len(ask("select study_id from studies"))
    except ImportError as error:
        raise LogError(
            f"{shown} needs the driver {error.name}; install it beside traineta"
        ) from None
    except (sa.exc.SQLAlchemyError, ValueError) as error:  # its message may show the login
        cause = type(getattr(error, "orig", error)).__name__
        raise LogError(f"{shown} cannot be read as Optuna's storage ({cause})") from None


def _url(path: Path) -> str:
    """A path holds a URL with its slashes run together."""
    if not (found := _URL.fullmatch(path.as_posix())):
        return f"sqlite:///{path.absolute().as_uri()}?mode=ro&uri=true"
    kind, driver, rest = found.groups()
    if kind == "sqlite":
        return _url(Path(rest if os.path.exists(rest) else f"/{rest}"))  # noqa: PTH110
    is_postgres = kind.startswith("postgres")
    return f"postgresql+psycopg://{rest}" if is_postgres else f"{kind}{driver or ''}://{rest}"


def _study_by(ask: Any) -> Study | None:
    latest = ask(
        "select study_id, study_name from trials join studies using (study_id) "
        "where datetime_start is not null order by trial_id desc limit 1"
    )
    if not latest:
        return None
    (study_id, name), [(version,)] = latest[0], ask("select library_version from version_info")
    is_utc = int(version.partition(".")[0]) >= FIRST_IN_UTC
    rows = ask(
        "select trial_id, state, datetime_start, datetime_complete from trials "
        "where study_id = :study order by trial_id desc limit :most",
        study=study_id,
        most=MOST_TRIALS,
    )[::-1]
    trials = {
        key: Trial(state, _time(began, is_utc), _time(ended, is_utc))
        for key, state, began, ended in rows
    }
    ours = {"study": study_id, "first": rows[0][0]}
    of_ours = "join trials using (trial_id) where study_id = :study and trial_id >= :first"
    for key, value in ask(
        f"select trial_id, value from trial_values {of_ours} and objective = 0", **ours
    ):
        if key in trials:
            trials[key].value = value
    columns = "trial_id, param_name, param_value, distribution_json"
    for key, param, value, distribution in ask(
        f"select {columns} from trial_params {of_ours}", **ours
    ):
        if key in trials:
            trials[key].params[param] = _param(value, distribution)
    [(before,)] = ask(
        "select count(*) from trials where study_id = :study and trial_id < :first "
        "and datetime_complete is not null",
        **ours,
    )
    return Study(name, list(trials.values()), before)


def _from_journal(path: Path) -> tuple[Study | None, int]:
    """Studies and trials are numbered in the order of the lines that create them."""
    names: dict[int, str] = {}
    trials: list[Trial] = []
    by_study: dict[int, list[Trial]] = defaultdict(list)
    created, latest, tail = 0, None, FileTail(path)
    for line in tail.lines():
        try:
            entry = json.loads(line)
            if (code := entry["op_code"]) == CREATE_STUDY and entry[
                "study_name"
            ] not in names.values():
                names[created], created = entry["study_name"], created + 1
            elif code == DELETE_STUDY:
                names.pop(entry["study_id"], None)
            elif code == CREATE_TRIAL and entry["study_id"] in names:
                trials.append(Trial("RUNNING", None))
                by_study[latest := entry["study_id"]].append(trials[-1])
                _update(trials[-1], entry)
            elif code == SET_STATE and trials[entry["trial_id"]].ended is None:
                _update(trials[entry["trial_id"]], entry)
            elif code == SET_PARAM:
                value = _param(entry["param_value_internal"], entry["distribution"])
                trials[entry["trial_id"]].params[entry["param_name"]] = value
        except (ValueError, LookupError, TypeError):
            raise LogError(f"{path} is damaged at line {tail.number}") from None
    return Study(names[latest], by_study[latest]) if latest in names else None, len(names)


def _update(trial: Trial, entry: dict[str, Any]) -> None:
    trial.state = STATES[entry.get("state", 0)]
    trial.began = _time(entry.get("datetime_start"), False) or trial.began
    trial.ended = _time(entry.get("datetime_complete"), False)
    trial.value = (entry.get("values") or [entry.get("value")])[0]


def _time(stamp: str | datetime | None, is_utc: bool) -> float | None:
    if stamp is None:
        return None
    moment = datetime.fromisoformat(stamp) if isinstance(stamp, str) else stamp
    return (moment.replace(tzinfo=timezone.utc) if is_utc else moment).timestamp()


def _param(value: float, distribution: str) -> float | str:
    """A choice is stored as its place among the choices."""
    return f"choice {value:g}" if "Categorical" in distribution[:50] else float(value)
