"""Looks at the main thread's stack: ten times a second at first, and at each printed line."""

from __future__ import annotations

import _ast
import atexit
import os
import sys
from _thread import allocate_lock, get_ident

from ...portable.ranks import is_rank_zero
from ..allowance import Allowance
from ..clock import now
from ..listener import has_open_job, has_open_tracker
from ..thread import THREAD
from .expressions import truth_of
from .later import trainings_after
from .sites import Line
from .turns import Turns
from .variables import Scope
from .walks import walk_of

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from types import FrameType
    from typing import Any

    from .sites import Site
    from .syntax import Node

SHORTEST_PAUSE_S = 0.1
LONGEST_PAUSE_S = 2.0
CORE_SHARE = 0.002  # the looks space out so as to stay within it
FLOOD_S = 0.003  # lines that come closer together share a look
DEEPEST_STACK = 200
MOST_FAULTS = 20  # the script runs on during a look, so some come by chance
MOST_LINES = 5000
# Their loops are no part of a training's structure, or have a hook of their own.
_FRAMEWORKS = """
    keras tf_keras lightning pytorch_lightning transformers xgboost lightgbm catboost ultralytics
""".split()  # noqa: SIM905
_LIBRARIES = """
    traineta _traineta torch torchvision torchmetrics numpy scipy pandas sklearn joblib optuna tqdm
    rich tensorflow jax lightning_fabric datasets accelerate wandb mlflow matplotlib PIL IPython
    ipykernel tornado traitlets _pytest pluggy click fire absl omegaconf yaml pip conda gymnasium
""".split()  # noqa: SIM905
_PASSED_OVER = frozenset(("", *_LIBRARIES, *_FRAMEWORKS))
_WITHIN_A_STEP = ("forward", "call", "__getitem__", "__iter__", "__next__", "collate_fn")
_STANDARD_LIBRARY = os.path.dirname(os.__file__)


class Looks:
    """Tells `send` the fields of a `StackSeen`, whenever the loops on the stack have moved."""

    def __init__(
        self, send: Callable[[dict[str, Any]], None], is_fitting: Callable[[], bool]
    ) -> None:
        """`is_fitting` says whether a hook follows a framework's fit."""
        self._send = send
        self._is_fitting = is_fitting
        self._main_thread = get_ident()
        self._pid = os.getpid()  # a process that is forked from it is not looked at
        self._began = now()
        self._lines: dict[tuple[str, str, int], Line] = {}
        self._passes: list[tuple[int, Turns]] = []  # with the identity of each one's frame
        self._numbered = 0
        self._told: object = {"loops": [], "is_fitting": False, "later": 0}
        self._told_outermost: int | None = None
        self._is_traced = False
        self._faults = 0
        self._looking = allocate_lock()
        self._prompt_looks = Allowance(burst=300, per_second=2)
        self._prompted_at = 0.0
        self._cost_s = 0.0

    def start(self) -> None:
        THREAD.repeat(self._look_from_the_thread)
        atexit.register(self._look_at_the_exit)

    def look_before(self, at: float) -> None:
        """Looks from the script's own thread, so that a line is placed in its very turn."""
        THREAD.resume()
        if abs(at - self._prompted_at) < FLOOD_S or get_ident() != self._main_thread:
            return
        if self._pid == os.getpid() and self._prompt_looks.spend():
            self._is_traced |= bool(sys.gettrace() or sys.getprofile())
            self._look(at - 2e-6)
            self._prompted_at = now()

    def _look_at_the_exit(self) -> None:
        if self._pid == os.getpid():
            self._look(now())

    def _look_from_the_thread(self) -> float:
        """Gives the pause until the next look."""
        began = now()
        self._look(began)
        cost_s = min(now() - began, 2 * self._cost_s + 1e-4)  # a file is parsed only once
        self._cost_s = cost_s
        pause_s = max(cost_s / CORE_SHARE, (began - self._began) / 600)
        return min(max(pause_s, SHORTEST_PAUSE_S), LONGEST_PAUSE_S)

    def _look(self, at: float) -> None:
        if self._faults >= MOST_FAULTS or not self._looking.acquire(False):
            return
        try:
            if not (has_open_tracker() or has_open_job()):
                self._tell(at)
        except Exception as error:  # the other sources go on as before
            self._faults += 1
            if get_ident() == self._main_thread and _is_from_a_signal_handler(error):
                raise
        finally:
            self._looking.release()

    def _tell(self, at: float) -> None:
        is_fitting = self._is_fitting()
        frames = self._frames(is_fitting)
        loops = self._loops(frames)
        trains = is_fitting or any(map(_may_train, loops))
        was_told = bool(loops) and loops[0]["number"] == self._told_outermost
        if not (trains or was_told or any(loop["fits"] for loop in loops)):
            loops = []
        news = {
            "loops": loops,
            "is_fitting": is_fitting,
            "later": self._later(frames) if trains else 0,
        }
        if news != self._told and is_rank_zero():
            self._told = news
            self._told_outermost = loops[0]["number"] if loops else None
            self._send({"at": at, **news})

    def _frames(self, is_fitting: bool) -> list[tuple[FrameType, Line]]:
        """The script's own frames, the outermost first, and none of a library that is loading."""
        frames: list[FrameType] = []
        frame: FrameType | None = sys._current_frames().get(self._main_thread)
        for _ in range(DEEPEST_STACK):
            if frame is None:
                break
            code = frame.f_code
            is_a_tracer = code.co_argcount >= 3 and {"frame", "event"} <= {*code.co_varnames[:4]}
            self._is_traced |= is_a_tracer or frame.f_trace is not None
            if code.co_filename.startswith("<frozen importlib"):
                frames = [inner for inner in frames if not _is_a_librarys(inner)]
            elif is_fitting and _package_of(frame) in _FRAMEWORKS:
                frames = []  # they are of its callbacks and its model
            elif _may_hold_loops(frame):
                frames.append(frame)
            frame = frame.f_back
        return [(frame, self._line(frame)) for frame in reversed(frames)]

    def _scope(self, frame: FrameType, line: Line) -> Scope:
        return Scope.of(frame, self._is_traced or line.uses_locals)

    def _line(self, frame: FrameType) -> Line:
        key = frame.f_code.co_filename, frame.f_code.co_name, frame.f_lineno or 0
        if key not in self._lines:
            if len(self._lines) >= MOST_LINES:
                self._lines.clear()
            self._lines[key] = Line(*key)
        return self._lines[key]

    def _loops(self, frames: list[tuple[FrameType, Line]]) -> list[dict[str, Any]]:
        """A loop is in the same pass as before, unless it went back or one around it has turned."""
        earlier = self._passes
        self._passes = []
        loops = []
        for frame, line in frames:
            scope = self._scope(frame, line) if line.sites else Scope({})
            for site in line.sites:
                identity, turns = earlier.pop(0) if earlier else (0, None)
                turn_before = turns.turn if turns else None
                is_same = turns is not None and (identity, turns.site) == (id(frame), site)
                seen = turns.follow(scope) if turns and is_same else None
                if turns is None or seen is None:
                    self._numbered += 1
                    turns = Turns(os.getpid() << 24 | self._numbered % 2**24, site, scope)
                    seen = turns.follow(scope)
                    earlier = []
                if turns.turn != turn_before:
                    earlier = []
                if site.holds_updates and self._passes:
                    self._passes[-1][1].site.see_a_pass()
                self._passes.append((id(frame), turns))
                assert seen
                loops.append(seen | {"is_a_librarys": _is_a_librarys(frame)})
        return loops

    def _later(self, frames: list[tuple[FrameType, Line]]) -> int | None:
        """How many fits follow the outermost loop that holds the training."""
        count = 0
        for frame, line in frames:
            if _is_a_librarys(frame):
                continue
            site: Site | None = line.sites[0] if line.sites else None
            statements = trainings_after(line, site)
            scope = self._scope(frame, line) if statements else Scope({})
            counts = [_fits_in(statement, scope) for statement in statements]
            if None in counts:
                return None
            count += sum(filter(None, counts))
            if site:
                break
        return count


def _fits_in(statement: Node, scope: Scope) -> int | None:
    """How many fits a later statement holds: none if a setting turns it off."""
    if isinstance(statement, _ast.If) and not statement.orelse:
        return int(truth_of(statement.test, scope) is not False)
    if isinstance(statement, _ast.For) and "epoch" not in str(getattr(statement.target, "id", "")):
        return walk_of(statement.iter, statement.target, scope).length
    return 1


def _is_from_a_signal_handler(error: Exception) -> bool:
    """Whether the script's own code has raised it, which a look never calls."""
    entry = error.__traceback__
    while entry and entry.tb_next:
        entry = entry.tb_next
    return entry is not None and _may_hold_loops(entry.tb_frame)


def _may_train(loop: dict[str, Any]) -> bool:
    return bool(loop["learns"] or loop["noun"] == "epoch")


def _is_a_librarys(frame: FrameType) -> bool:
    return "-packages" in frame.f_code.co_filename


def _may_hold_loops(frame: FrameType) -> bool:
    filename = frame.f_code.co_filename
    is_standard = filename.startswith(_STANDARD_LIBRARY) and not _is_a_librarys(frame)
    if frame.f_code.co_name in _WITHIN_A_STEP:
        return False
    return not is_standard and _package_of(frame) not in _PASSED_OVER


def _package_of(frame: FrameType) -> str:
    module = frame.f_globals.get("__name__")
    return module.partition(".")[0] if type(module) is str else ""
