"""The earlier runs of a workload, read from their journals with no database."""

import contextlib
from dataclasses import replace
from pathlib import Path

import msgspec

from traineta.errors import logger
from traineta.history.home import journal_folder, write_file
from traineta.history.indexer import JournalIndexer
from traineta.history.summary import Summary

_DECODER = msgspec.msgpack.Decoder(tuple[int, Summary])


def latest_journals(name: str, most: int, but: str) -> list[Path]:
    """A workload's journals, the latest first, without that of the run whose id is `but`."""
    paths = [path for path in journal_folder(name).glob("*.jsonl") if path.stem != but]
    return sorted(paths, key=lambda path: path.name, reverse=True)[:most]


def read_summaries(name: str, most: int, but: str) -> list[Summary]:
    """The summaries of `latest_journals`. A journal that cannot be read is passed over."""
    summaries = []
    for path in latest_journals(name, most, but):
        try:
            summaries.append(_summary_of(path))
        except Exception:  # no journal may keep a run from the others
            logger.debug("passed over the journal %s", path, exc_info=True)
    return sorted(summaries, key=lambda run: -run.started)


def summary_cache(journal: Path) -> Path:
    """The file that saves later runs from replaying a journal."""
    return journal.with_suffix(".summary")


def cache_summary(journal: Path, size: int, summary: Summary) -> None:
    """Keeps what later runs forecast from. It holds for as long as the journal has that size."""
    needed = replace(summary, lrs=[], train_losses=[], profile=None)
    with contextlib.suppress(OSError, TypeError, ValueError):
        write_file(summary_cache(journal), msgspec.msgpack.encode((size, needed)))


def _summary_of(journal: Path) -> Summary:
    """A journal's summary, from its cache if that is current, and else by replaying it."""
    size = journal.stat().st_size
    # The cache may be missing, or torn.
    with contextlib.suppress(OSError, ValueError, msgspec.MsgspecError):
        cached_size, summary = _DECODER.decode(summary_cache(journal).read_bytes())
        if cached_size == size:
            return summary
    indexer = JournalIndexer(journal)
    indexer.catch_up()
    summary = indexer.summary()
    cache_summary(journal, size, summary)
    return summary
