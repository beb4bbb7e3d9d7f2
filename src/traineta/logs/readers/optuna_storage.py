"""The trials in Optuna's storages: a database, or the file of a `JournalStorage`.

Both are read directly, and only read: Optuna's client would create tables, and need not be here.
"""

import json
import math
import re
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol

from traineta.history.tail import FileTail
from traineta.logs.readers.optuna_times import posix_time, true_spans
from traineta.logs.readers.reader import Candidate, Certainty, Claim, LogError

MOST_TRIALS = 5000  # the latest; older ones are only counted
STATES = ("RUNNING", "COMPLETE", "PRUNED", "FAIL", "WAITING")  # in the order of their codes
FIRST_IN_UTC = 5  # earlier versions stamp a database in local time
LOST_AFTER_S = 300  # from a trial's last heartbeat, beyond which another worker has failed it

# The codes of the operations in a journal.
CREATE_STUDY = 0
DELETE_STUDY = 1
CREATE_TRIAL = 4
SET_PARAM = 5
SET_STATE = 6
SET_SYSTEM_ATTRIBUTE = 9

# Matches the start of a journal: {"op_code": 0, "worker_id": ...
_JOURNAL_START = re.compile(r'\{"op_code": ?0, ?"worker_id"')
# Matches "mysql+pymysql://user:password@host/db", also with its slashes run together.
_URL = re.compile(
    r"""
    (?P<dialect> postgres(?:ql)? | mysql | mariadb)
    (?P<driver> \+\w+)?
    :/+
    (?P<rest> .*)
    """,
    re.VERBOSE | re.DOTALL,
)
# Matches "user:password@host:5432/db?query", where nothing else could be meant by the place.
_PLACE = re.compile(
    r"""
    (?: [^?;]* @ )?           # the login
    (?P<place>
        [\w.-]+               # the host
        (?: :\d{1,5} )?       # the port
        (?: /[\w./ -]* )?     # the database
    )
    (?: \? [^@]* )?           # the query
    """,
    re.VERBOSE,
)


@dataclass
class Trial:
    """One trial. Its times are POSIX seconds."""

    state: str
    began: float | None
    ended: float | None = None
    value: float | None = None
    params: dict[str, float | str] = field(default_factory=dict)
    was_lost: bool = False  # its worker died, and its end is only when that was noticed
    is_on_grid: bool = False


@dataclass
class Study:
    """A study's latest trials, and how many have ended before those."""

    name: str
    trials: list[Trial] = field(default_factory=list)
    ended_before: int = 0
    grid_points: int | None = None  # of the latest `GridSampler`


def claim(candidate: Candidate) -> Claim | None:
    """Claims an SQLite file with Optuna's tables, or the file of a `JournalStorage`."""
    start = candidate.start
    is_database = start.startswith("SQLite format 3") and "trial_params" in start
    if is_database or _JOURNAL_START.match(start):
        return Claim(Certainty.CERTAIN, candidate.path)
    return None


def is_url(path: Path) -> bool:
    """Whether a path is in fact the URL of a database."""
    return bool(_URL.fullmatch(path.as_posix()))


def without_login(path: Path) -> str:
    """A storage's name as it may be shown."""
    url = _URL.fullmatch(path.as_posix())
    if url is None:
        return str(path)
    parts = _PLACE.fullmatch(url["rest"])
    if parts is None:
        return f"the {url['dialect']} storage"
    return parts["place"]


def latest_study(path: Path) -> tuple[Study | None, int]:
    """The study in which a trial began last, and the number of studies."""
    if is_url(path):
        return _from_database(path)
    with path.open("rb") as file:
        is_journal = file.read(1) == b"{"
    if is_journal:
        return _from_journal(path)
    return _from_database(path)


class _Select(Protocol):
    """Runs a query with named parameters, and returns its rows."""

    def __call__(self, query: str, **values: int) -> list[Any]: ...


def _from_database(path: Path) -> tuple[Study | None, int]:
    # It is imported here because it is slow to load.
    import sqlalchemy as sa

    storage = without_login(path)
    try:
        with sa.create_engine(_engine_url(path), poolclass=sa.NullPool).connect() as connection:

            def select(query: str, **values: int) -> list[Any]:
                return list(connection.execute(sa.text(query), values))

            study = _select_latest_study(select, _written_by(path))
            return study, len(select("select study_id from studies"))
    except ImportError as error:
        raise LogError(
            f"{storage} needs the driver {error.name}; install it beside traineta"
        ) from None
    except (sa.exc.SQLAlchemyError, ValueError) as error:
        # Only the kind of error is named, since its message may show the login.
        cause = type(getattr(error, "orig", error)).__name__
        advice = "; for MLflow's, name its tracking server" if is_url(path) else ""
        raise LogError(f"{storage} cannot be read as Optuna's storage ({cause}){advice}") from None


def _written_by(path: Path) -> float:
    """A time by which a database was last written: its file's, or for a server the present."""
    if is_url(path):
        return time.time()
    files = (path, path.with_name(f"{path.name}-wal"))
    return max(file.stat().st_mtime for file in files if file.exists())


def _engine_url(path: Path) -> str:
    """SQLAlchemy's URL for a file, or for a URL whose slashes a path has run together."""
    url = _URL.fullmatch(path.as_posix())
    if url is None:
        return f"sqlite:///{path.absolute().as_uri()}?mode=ro&uri=true"
    dialect, driver, rest = url.groups(default="")
    if dialect.startswith("postgres"):
        return f"postgresql+psycopg://{rest}"
    return f"{dialect}{driver}://{rest}"


def _select_latest_study(select: _Select, written_by: float) -> Study | None:
    latest = select(
        "select study_id, study_name from trials join studies using (study_id) "
        "where datetime_start is not null order by trial_id desc limit 1"
    )
    if not latest:
        return None
    study_id, name = latest[0]
    trials = _select_trials(select, study_id, written_by)
    _add_values_and_params(select, study_id, trials)
    [(ended_before,)] = select(
        "select count(*) from trials where study_id = :study and trial_id < :first "
        "and datetime_complete is not null",
        study=study_id,
        first=min(trials),
    )
    grid_points = _mark_grid(select, study_id, trials)
    return Study(name, list(trials.values()), ended_before, grid_points)


def _select_trials(select: _Select, study_id: int, written_by: float) -> dict[int, Trial]:
    """A study's latest trials by their ids, the oldest first, with their states and times."""
    [(version,)] = select("select library_version from version_info")
    was_made_in_utc = int(version.partition(".")[0]) >= FIRST_IN_UTC
    newest_first = select(
        "select trial_id, state, datetime_start, datetime_complete, heartbeat from trials "
        "left join trial_heartbeats using (trial_id) "
        "where study_id = :study order by trial_id desc limit :most",
        study=study_id,
        most=MOST_TRIALS,
    )
    stamps = [(began, ended) for _, _, began, ended, _ in newest_first]
    spans = true_spans(stamps, was_made_in_utc, written_by)
    trials = {}
    for (trial_id, state, _, _, heartbeat), (began, ended) in zip(newest_first, spans, strict=True):
        trial = Trial(state, began, ended)
        beat_at = posix_time(heartbeat, is_utc=True)
        if state == "FAIL" and ended and beat_at:
            trial.was_lost = ended - beat_at > LOST_AFTER_S
        trials[trial_id] = trial
    return dict(reversed(trials.items()))


def _mark_grid(select: _Select, study_id: int, trials: dict[int, Trial]) -> int | None:
    """Marks the trials that a `GridSampler` chose, and returns the size of the latest grid."""
    attributes = "from trial_system_attributes as attribute join trials using (trial_id)"
    on_grid = select(
        f"select trial_id {attributes} "
        "where study_id = :study and trial_id >= :first and attribute.key = 'grid_id'",
        study=study_id,
        first=min(trials),
    )
    trial_ids = [trial_id for (trial_id,) in on_grid if trial_id in trials]
    if not trial_ids:
        return None
    for trial_id in trial_ids:
        trials[trial_id].is_on_grid = True
    spaces = select(
        f"select value_json {attributes} "
        "where trial_id = :trial and attribute.key = 'search_space'",
        trial=max(trial_ids),
    )
    return _grid_points(json.loads(spaces[0][0])) if spaces else None


def _grid_points(search_space: dict[str, list[Any]]) -> int:
    return math.prod(map(len, search_space.values()))


def _add_values_and_params(select: _Select, study_id: int, trials: dict[int, Trial]) -> None:
    """Fills in each trial's first objective and its parameters. Newer trials are passed over."""
    bounds = {"study": study_id, "first": min(trials)}
    in_bounds = "join trials using (trial_id) where study_id = :study and trial_id >= :first"
    values_query = f"select trial_id, value from trial_values {in_bounds} and objective = 0"
    for trial_id, value in select(values_query, **bounds):
        if trial_id in trials:
            trials[trial_id].value = value
    params_query = (
        f"select trial_id, param_name, param_value, distribution_json from trial_params {in_bounds}"
    )
    for trial_id, name, value, distribution in select(params_query, **bounds):
        if trial_id in trials:
            trials[trial_id].params[name] = _param(value, distribution)


def _from_journal(path: Path) -> tuple[Study | None, int]:
    replay = _JournalReplay()
    tail = FileTail(path)
    damaged_line = None
    for line in filter(bytes.strip, tail.lines()):
        # As Optuna does, this passes over a last line that cannot be read.
        if damaged_line:
            raise LogError(f"{path} is damaged at line {damaged_line}")
        try:
            replay.apply(json.loads(line))
        except (ValueError, LookupError, TypeError, AttributeError):
            damaged_line = tail.number
    return replay.latest_study(), len(replay.studies)


class _JournalReplay:
    """The studies that a journal's operations have built so far.

    Studies and trials are numbered in the order of the lines that create them.
    """

    def __init__(self) -> None:
        self.studies: dict[int, Study] = {}  # by id, without those that were deleted
        self._trials: list[Trial] = []  # of all studies, by id
        self._study_of_trial: list[Study] = []
        self._next_study_id = 0
        self._latest_study_id: int | None = None

    def apply(self, operation: dict[str, Any]) -> None:
        """Carries out one line's operation, unless Optuna would have refused it."""
        code = operation["op_code"]
        if code == CREATE_STUDY:
            self._create_study(operation["study_name"])
        elif code == DELETE_STUDY:
            self.studies.pop(operation["study_id"], None)
        elif code == CREATE_TRIAL:
            self._create_trial(operation)
        elif code == SET_STATE:
            trial = self._trials[operation["trial_id"]]
            if trial.ended is None:
                _update(trial, operation)
        elif code == SET_PARAM:
            trial = self._trials[operation["trial_id"]]
            value = _param(operation["param_value_internal"], operation["distribution"])
            trial.params[operation["param_name"]] = value
        elif code == SET_SYSTEM_ATTRIBUTE:
            self._note_grid(operation["trial_id"], operation["system_attr"])

    def latest_study(self) -> Study | None:
        """The study in which a trial was created last, unless it has been deleted."""
        if self._latest_study_id is None:
            return None
        return self.studies.get(self._latest_study_id)

    def _note_grid(self, trial_id: int, attributes: dict[str, Any]) -> None:
        if "search_space" in attributes:
            self._trials[trial_id].is_on_grid = True
            self._study_of_trial[trial_id].grid_points = _grid_points(attributes["search_space"])

    def _create_study(self, name: str) -> None:
        if any(study.name == name for study in self.studies.values()):
            return
        self.studies[self._next_study_id] = Study(name)
        self._next_study_id += 1

    def _create_trial(self, operation: dict[str, Any]) -> None:
        study_id = operation["study_id"]
        if study_id not in self.studies:
            return
        trial = Trial("RUNNING", None)
        _update(trial, operation)
        self._trials.append(trial)
        self._study_of_trial.append(self.studies[study_id])
        self.studies[study_id].trials.append(trial)
        self._latest_study_id = study_id


def _update(trial: Trial, operation: dict[str, Any]) -> None:
    """Gives a trial the state, times and first value that a journal's operation states."""
    trial.state = STATES[operation.get("state", 0)]
    began = posix_time(operation.get("datetime_start"), is_utc=False)
    if began:
        trial.began = began
    trial.ended = posix_time(operation.get("datetime_complete"), is_utc=False)
    values = operation.get("values")
    trial.value = values[0] if values else operation.get("value")


def _param(value: float, distribution: str) -> float | str:
    """A parameter's number or, for a choice, a label made of its place among the choices."""
    if "Categorical" in distribution[:50]:
        return f"choice {value:g}"
    return float(value)
