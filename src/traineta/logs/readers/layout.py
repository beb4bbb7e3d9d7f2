"""Settles which column of a log is which, from a look at its start."""

import itertools
from dataclasses import dataclass
from pathlib import Path

from traineta.logs.readers.cells import is_missing
from traineta.logs.readers.reader import LogError, LogReader, NothingYetError, Record
from traineta.loops import names

RECORDS_AFTER_FIRST_CHECK = 2000
MOST_NAMES = 100_000
MOST_LISTED = 25  # columns in one message


@dataclass(frozen=True)
class Layout:
    """The name of the column that holds each figure, or None where the log has none."""

    metric: str
    epoch: str | None
    step: str | None
    time: str | None
    lr: str | None
    train_loss: str | None
    shares_epochs: bool  # several checks bear one epoch's number, and no step tells them apart

    @property
    def columns(self) -> list[str]:
        """The names of the columns that are read, the metric's first."""
        every = (self.metric, self.epoch, self.step, self.time, self.lr, self.train_loss)
        return [name for name in every if name]


def find_layout(reader: LogReader, wanted: str | None, to_the_end: bool) -> Layout:
    """The layout of a log, with the `wanted` metric or the likeliest. It uses the reader up."""
    recorded, sample = _survey(reader, wanted, to_the_end)
    columns = list(dict.fromkeys([*recorded, *reader.metadata.names]))
    metric = _choose_metric(reader, columns, wanted, recorded)
    epoch = names.epoch_column(columns)
    step = names.step_column(columns)
    return Layout(
        metric=metric,
        epoch=epoch,
        step=step,
        time=names.time_column(columns),
        lr=names.lr_column(columns),
        train_loss=names.train_loss_column(columns),
        shares_epochs=step is None and _repeats_epochs(sample, metric, epoch),
    )


def _repeats_epochs(sample: list[Record], metric: str, epoch: str | None) -> bool:
    """Whether checks bear the same epoch as the one before too often for resumes to explain."""
    epochs = [record.get(epoch or "") for record in sample if not is_missing(record.get(metric))]
    repeats = sum(before == after for before, after in itertools.pairwise(epochs))
    return repeats >= max(2, 0.4 * len(epochs))


def _survey(
    reader: LogReader, wanted: str | None, to_the_end: bool
) -> tuple[list[str], list[Record]]:
    """The names in the log's first records, and those records from the first check on."""
    columns: dict[str, None] = {}  # as a set that keeps its order
    sample: list[Record] = []
    has_metric = False
    for record in reader.records(to_the_end):
        has_new_columns = not record.keys() <= columns.keys()
        if has_new_columns and len(columns) < MOST_NAMES:
            new_columns = [name for name in record if name not in columns]
            columns |= dict.fromkeys(new_columns)
            has_metric |= _includes_metric(new_columns, wanted, reader.metadata.metric)
        if has_metric:
            sample.append(record)
        if len(sample) > RECORDS_AFTER_FIRST_CHECK:
            break
    return list(columns), sample


def _includes_metric(columns: list[str], wanted: str | None, stated: str | None) -> bool:
    """Whether a column is the wanted one or, with none wanted, the log's own or a validation's."""
    if wanted:
        return bool(_columns_named(columns, wanted))
    return stated in columns or any(names.held_out_rank(name) == 2 for name in columns)


def _choose_metric(
    reader: LogReader, all_columns: list[str], wanted: str | None, recorded: list[str]
) -> str:
    """The one column to follow. Raises LogError, with the choices, where there is not just one."""
    # The names that start with "@" are those that the readers add.
    columns = [name for name in all_columns if name and not name.startswith("@")]
    if wanted:
        choices = _columns_named(columns, wanted)
    elif reader.metadata.metric in columns:
        return str(reader.metadata.metric)
    else:
        choices = _validation_columns(columns, reader.path)
    if not choices:
        raise _no_metric_error(reader, columns, wanted, recorded)
    if len(choices) > 1:
        listing = _listing(choices)
        raise LogError(f"{reader.path} has several validation metrics: {listing}; pass --metric")
    return choices[0]


def _validation_columns(columns: list[str], path: Path) -> list[str]:
    """The likeliest validation metrics, by the columns' names or else by the log's own."""
    choices = names.candidates(columns)
    if choices or not names.held_out_rank(path.stem):
        return choices
    # In a log such as validation/ or val.csv, every figure is one of validation.
    as_validation = (f"val {name}" for name in columns if names.implied_mode(name))
    return [name.removeprefix("val ") for name in names.candidates(as_validation)]


def _no_metric_error(
    reader: LogReader, columns: list[str], wanted: str | None, recorded: list[str]
) -> LogError:
    """The error for a log with no column to follow. `recorded` are the columns that have rows."""
    if not columns:
        return NothingYetError(f"{reader.path} is no training log, or has no check yet")
    cause = f"has no column {wanted!r}" if wanted else "has no validation metric"
    # A log that has not declared its columns may yet gain one.
    error_type = LogError if reader.metadata.names else NothingYetError
    # A header with no row of numbers under it may be any line of text, so it is not quoted.
    with_rows = set(recorded)
    quotable = [name for name in columns if name in with_rows or names.is_usual(name)]
    if not quotable:
        return error_type(f"{reader.path} {cause}, and no row of numbers; name another log")
    return error_type(f"{reader.path} {cause}; it has {_listing(quotable)}; name one with --metric")


def _columns_named(columns: list[str], wanted: str) -> list[str]:
    """The columns of that name: exactly, else as shown, else as a name is found in any text."""
    lower = wanted.strip().lower()
    matches = [name for name in columns if name == wanted]
    if not matches:
        matches = [name for name in columns if names.shown_name(name).lower() == lower]
    if not matches:
        matches = [name for name in columns if name.lower() == lower]
    if not matches:
        matches = names.named_so(columns, wanted)
    return matches


def _listing(columns: list[str]) -> str:
    """The columns' names for a message, of which the first `MOST_LISTED` are spelled out."""
    listing = ", ".join(repr(names.shown_name(name)) for name in columns[:MOST_LISTED])
    if len(columns) > MOST_LISTED:
        listing += f" and {len(columns) - MOST_LISTED} more"
    return listing
