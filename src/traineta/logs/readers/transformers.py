"""Transformers: the trainer_state.json of the newest checkpoint."""

from pathlib import Path
from typing import Any

from traineta.logs.readers.cells import or_nan
from traineta.logs.readers.json_table import JsonTable, is_written
from traineta.logs.readers.reader import Candidate, Certainty, Claim, Record, as_count
from traineta.loops.columns import STEP, WAIT

STATE = "trainer_state.json"


def _state_files(folder: Path) -> list[Path]:
    return [
        path for path in (folder / STATE, *folder.glob(f"checkpoint-*/{STATE}")) if path.is_file()
    ]


def claim(candidate: Candidate) -> Claim | None:
    """A Trainer's output folder, or one state file under any name."""
    path = candidate.path
    if candidate.is_folder:
        states = _state_files(path)
        return Claim(Certainty.CERTAIN, path, states) if states else None
    is_own = path.name == STATE or '"log_history":' in candidate.start
    return Claim(Certainty.CERTAIN, path) if is_own else None


class Transformers(JsonTable):
    """The reader of a Trainer's state. `place` is the output folder, or one state file."""

    def __init__(self, place: Path) -> None:
        self._place = place
        super().__init__(self._newest())

    @property
    def was_replaced(self) -> bool:
        newest = self._newest()
        return super().was_replaced if newest == self.path else is_written(newest)

    def _newest(self) -> Path:
        """The state to read: the final one in the folder itself, unless a later run has begun."""
        states = _state_files(self._place) or [self._place]
        numbered = [path for path in states if path.parent != self._place] or states
        furthest = max(numbered, key=lambda path: as_count(path.parent.name[11:]) or 0)
        latest = max(states, key=lambda path: path.stat().st_mtime)
        if latest.stat().st_mtime > furthest.stat().st_mtime + 60:
            return latest
        is_final = states[0].stat().st_mtime > furthest.stat().st_mtime - 60
        return states[0] if states[0].parent == self._place and is_final else furthest

    def _rows(self, state: dict[str, Any]) -> list[Record]:
        """The entries, but for an evaluation before the first step or after the end of training."""
        entries: list[Record] = []
        ended_at = None
        for entry in state["log_history"]:
            if "train_runtime" in entry:
                ended_at = entry.get("step")
            elif entry.get("step") not in (0, None, ended_at):
                ended_at = None
                figures = {name: it for name, it in entry.items() if name not in ("step", "epoch")}
                entries.append({STEP: entry["step"], **figures})
        callbacks = state.get("stateful_callbacks", {})
        control = callbacks.get("TrainerControl", {}).get("args", {})
        is_at_cap = 0 < state.get("max_steps", 0) <= state.get("global_step", 0)
        if ended_at is not None or is_at_cap or control.get("should_training_stop"):
            self.metadata.outcome = "finished"
        self._note_schedule(state)
        self._note_metric(state.get("best_metric"), entries)
        self._note_stopper(callbacks.get("EarlyStoppingCallback", {}), entries)
        return entries

    def _note_schedule(self, state: dict[str, Any]) -> None:
        self.metadata.cap, self.metadata.cap_is_steps = as_count(state.get("max_steps")), True
        self.metadata.unit = "check"
        save_steps, eval_steps = state.get("save_steps") or 1, state.get("eval_steps") or 1
        self.metadata.checks_per_write = max(save_steps / eval_steps, 1)

    def _note_metric(self, best: float | None, entries: list[Record]) -> None:
        """The file does not name the stopper's metric, so it is found by its best value."""
        if best is None:
            return
        for name in dict.fromkeys(it for entry in entries for it in entry if it.startswith("eval")):
            values = [or_nan(entry[name]) for entry in entries if name in entry]
            if best in values:
                self.metadata.metric = name
                if (best == min(values)) != (best == max(values)):
                    self.metadata.mode = "min" if best == min(values) else "max"
                return

    def _note_stopper(self, stoppers: Any, entries: list[Record]) -> None:
        """Notes the rule, and gives the last check the stopper's counter, which a resume restarts.

        A counter of zero is not passed on: the values tell of a gain by themselves, and the first
        versions that saved the counter never moved it.
        """
        stopper, metadata = stoppers[0] if isinstance(stoppers, list) else stoppers, self.metadata
        settings = stopper.get("args", {})
        metadata.patience = as_count(settings.get("early_stopping_patience"))
        metadata.min_delta = float(settings.get("early_stopping_threshold") or 0)
        metadata.kind = "ratchet"
        wait = as_count(stopper.get("attributes", {}).get("early_stopping_patience_counter"))
        checks = [index for index, entry in enumerate(entries) if metadata.metric in entry]
        if wait and checks:
            entries[checks[-1]] = {**entries[checks[-1]], WAIT: wait}
