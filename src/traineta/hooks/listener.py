"""What the hooks tell of a script goes to a listener: in this process, or in `traineta run`."""

from __future__ import annotations

import sys
from _thread import allocate_lock, get_ident

from ..portable.ranks import is_rank_zero

TYPE_CHECKING = False
if TYPE_CHECKING:
    from ..portable.events import OfParts
    from ..portable.guard import Guard
    from ..portable.observations import Observation
    from ..portable.plan import Plan
    from .adapters.base import Run

# The script's own traineta, if it has loaded one. Under `traineta run` these hooks are a copy
# under another name, so they cannot import it.
JOBS_MODULE = "traineta.session.tracking.tracked_run"
TRACKER_MODULE = "traineta.tracker"


class Listener:
    """Receives a framework's fits, and between them the bars and values of plain loops."""

    def __init__(self) -> None:
        self.fitting = allocate_lock()  # held through a fit, of which one is followed at a time

    def open_run(self, plan: Plan, guard: Guard, leads: bool) -> Run:
        """Opens the run that receives the events of a fit."""
        raise NotImplementedError

    def observe(self, observation: Observation) -> None:
        """Receives a bar's position, or logged values, of a plain loop."""
        raise NotImplementedError

    def observe_settings(self, settings: dict[str, float]) -> None:
        """Receives the settings that the script states, such as its cap and its patience."""
        raise NotImplementedError

    def observe_parts(self, event: OfParts) -> None:
        """Receives an event of a loop over parts, from any thread. Its times are POSIX seconds."""
        raise NotImplementedError

    @property
    def follows_loops(self) -> bool:
        """Whether the calling thread's loop may be the training, and nothing else tells of it."""
        if self.fitting.locked() or has_open_tracker():
            return False
        return _is_main_thread() and is_rank_zero()

    def tell_settings(self, settings: dict[str, float]) -> None:
        """Reports the settings, if this process speaks for its run."""
        if is_rank_zero():
            self.observe_settings(settings)

    def tell_parts(self, event: OfParts) -> None:
        """Reports an event of parts, unless another rank or a `Job` in the script does that."""
        if is_rank_zero() and not has_open_job():
            self.observe_parts(event)


def _is_main_thread() -> bool:
    # Asking for `current_thread` would make `threading` list one that it did not start.
    threading = sys.modules.get("threading")
    return threading is None or threading.main_thread().ident == get_ident()


def has_open_job() -> bool:
    """Whether the script has a `Job` at work."""
    module = sys.modules.get(JOBS_MODULE)
    return any(job.is_explicit for job in getattr(module, "OPEN_JOBS", ()))


def has_open_tracker() -> bool:
    """Whether the script has a `Tracker` at work."""
    # The function is missing while another thread is still importing its module.
    any_is_open = getattr(sys.modules.get(TRACKER_MODULE), "any_is_open", None)
    return any_is_open is not None and any_is_open()
