"""Settles which column of a log is which, from a look at its start."""

import itertools
from dataclasses import dataclass

from traineta.logs.readers.cells import is_missing
from traineta.logs.readers.reader import LogError, LogReader, NothingYetError, Record
from traineta.loops import names

RECORDS_AFTER_FIRST_CHECK = 2000
MOST_NAMES, MOST_LISTED = 100_000, 25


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


def find_layout(reader: LogReader, wanted: str | None, to_the_end: bool) -> Layout:
    """The layout of a log, with the `wanted` metric or the likeliest. It uses the reader up."""
    in_records, sample = _survey(reader, wanted, to_the_end)
    found = list(dict.fromkeys([*in_records, *reader.metadata.names]))
    metric = _metric(reader, found, wanted, in_records)
    epoch = names.epoch_column(found)
    step = names.step_column(found)
    epochs = [record.get(epoch or "") for record in sample if not is_missing(record.get(metric))]
    repeats = sum(before == after for before, after in itertools.pairwise(epochs))
    return Layout(
        metric=metric,
        epoch=epoch,
        step=step,
        time=names.time_column(found),
        lr=names.lr_column(found),
        train_loss=names.train_loss_column(found),
        shares_epochs=step is None and repeats >= max(2, 0.4 * len(epochs)),
    )


def _survey(
    reader: LogReader, wanted: str | None, to_the_end: bool
) -> tuple[list[str], list[Record]]:
    """The names in the log's first records, and those records from the first check on."""
    seen: dict[str, None] = {}
    sample: list[Record] = []
    has_metric = False
    for record in reader.records(to_the_end):
        if not record.keys() <= seen.keys() and len(seen) < MOST_NAMES:
            new = [name for name in record if name not in seen]
            seen |= dict.fromkeys(new)
            has_metric |= bool(_named(new, wanted) if wanted else reader.metadata.metric in new)
            has_metric |= not wanted and any(names.held_out_rank(name) == 2 for name in new)
        if has_metric:
            sample.append(record)
        if len(sample) > RECORDS_AFTER_FIRST_CHECK:
            break
    return list(seen), sample


def _metric(reader: LogReader, found: list[str], wanted: str | None, in_records: list[str]) -> str:
    """The one column to follow. Raises LogError, with the choices, where there is not just one."""
    columns = [name for name in found if name and not name.startswith("@")]
    if wanted:
        choices, cause = _named(columns, wanted), f"has no column {wanted!r}"
    elif reader.metadata.metric in columns:
        return str(reader.metadata.metric)
    else:
        choices, cause = names.candidates(columns), "has no validation metric"
        if not choices and names.held_out_rank(reader.path.stem):  # as in validation/ or val.csv
            figures = [name for name in columns if names.implied_mode(name)]
            choices = [name[4:] for name in names.candidates(f"val {name}" for name in figures)]
    if len(choices) == 1:
        return choices[0]
    if choices:
        listed = _listed(choices)
        raise LogError(f"{reader.path} has several validation metrics: {listed}; pass --metric")
    if not columns:
        raise NothingYetError(f"{reader.path} is no training log, or has no check yet")
    error = LogError if reader.metadata.names else NothingYetError
    # A header with no row of numbers under it may be any line of text.
    headings = set(in_records)
    columns = [name for name in columns if name in headings or names.is_usual(name)]
    if not columns:
        raise error(f"{reader.path} {cause}, and no row of numbers; name another log")
    raise error(f"{reader.path} {cause}; it has {_listed(columns)}; name one with --metric")


def _named(columns: list[str], wanted: str) -> list[str]:
    """The columns of that name: exactly, else as shown or in any case, else after a folder."""
    lower = wanted.strip().lower()
    return (
        [name for name in columns if name == wanted]
        or [name for name in columns if names.shown_name(name).lower() == lower]
        or [name for name in columns if name.lower() == lower]
        or [name for name in columns if name.lower().endswith(f"/{lower}")]
    )


def _listed(columns: list[str]) -> str:
    more = f" and {len(columns) - MOST_LISTED} more" if len(columns) > MOST_LISTED else ""
    return ", ".join(repr(names.shown_name(name)[:60]) for name in columns[:MOST_LISTED]) + more
