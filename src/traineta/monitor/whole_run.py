"""The signs that a command which has exited well did not do its job's work."""

import re

from traineta.cluster.job_spec import JobSpec
from traineta.forecast.job_forecast import is_a_job
from traineta.forecast.profiling import units_done
from traineta.forecast.state.run_state import RunState
from traineta.hooks.ending import MARK
from traineta.hooks.install import MONITOR
from traineta.monitor.command.feed import ChildFeed
from traineta.monitor.command.process_tree import commands_marked
from traineta.session.workload.identity import CODE, files_of

_TRAINING_LOOP = re.compile(rb"\b(for|while) \w*(epoch|step|iter)", re.IGNORECASE)
_RESUMING = re.compile(rb"resum|checkpoint|ckpt|range\([a-z_][^,\n]*,", re.IGNORECASE)


def was_interrupted(feed: ChildFeed, state: RunState) -> bool:
    """Whether it was asked to end, and had not come to its cap."""
    has_handled = feed.folder is not None and (feed.folder / MARK).exists()
    cap = state.unit.cap
    is_at_cap = cap and not is_a_job(state.job) and (units_done(state) or 0) >= cap
    return (feed.was_asked_to_end or has_handled) and not is_at_cap


def may_resume(job: JobSpec) -> bool:
    """Whether a file of the job has a training loop, and seems able to take up an earlier run."""
    return any(_TRAINING_LOOP.search(code) and _RESUMING.search(code) for _, code in files_of(job))


def has_shown_work(state: RunState) -> bool:
    """Whether anything was trained in this run, as far as it has told."""
    latest = state.timeline.latest
    if state.job.ended > 1 or state.timeline.intervals():
        return True
    if latest is None:
        return False
    return latest.done > (state.timeline.marks[0].done if state.has_a_past else 0)


def has_left_its_work_running(feed: ChildFeed, state: RunState) -> bool:
    """Whether a script that it started lives on. A mere helper, such as a logger's, may."""
    commands = commands_marked(MONITOR, str(feed.folder)) if feed.folder else []
    if not has_shown_work(state):
        return any("multiprocessing" not in " ".join(words) for words in commands)
    return any(_is_a_script(word) for words in commands for word in words)


def _is_a_script(word: str) -> bool:
    return word.lower().endswith(CODE) and "-packages" not in word
