"""Transformers: the trainer_state.json of the newest checkpoint."""

import math
from pathlib import Path
from typing import Any

from traineta.logs.readers.cells import or_nan
from traineta.logs.readers.json_table import JsonTable, has_second_object, is_written
from traineta.logs.readers.reader import Candidate, Certainty, Claim, Record, as_count
from traineta.loops.columns import STEP, WAIT

STATE = "trainer_state.json"
CHECKPOINT_PREFIX = "checkpoint-"
SAME_SAVE_S = 60  # files that were written this close together are not ordered by their times


def _state_files(folder: Path) -> list[Path]:
    """The state files in an output folder: its own first, and then its checkpoints'."""
    paths = [folder / STATE, *folder.glob(f"{CHECKPOINT_PREFIX}*/{STATE}")]
    return [path for path in paths if path.is_file()]


def _checkpoint_step(state_file: Path) -> int:
    """The number in the name of a state file's checkpoint, or 0 if it has none."""
    return as_count(state_file.parent.name[len(CHECKPOINT_PREFIX) :]) or 0


def _modified_at(file: Path) -> float:
    return file.stat().st_mtime


def claim(candidate: Candidate) -> Claim | None:
    """Claims a Trainer's output folder, or one state file under any name."""
    path = candidate.path
    if candidate.is_folder:
        states = _state_files(path)
        return Claim(Certainty.CERTAIN, path, states) if states else None
    is_a_state = '"log_history":' in candidate.start and not has_second_object(candidate.start)
    if path.name == STATE or is_a_state:
        return Claim(Certainty.CERTAIN, path)
    return None


class Transformers(JsonTable):
    """The reader of a Trainer's state. `place` is the output folder, or one state file."""

    def __init__(self, place: Path) -> None:
        self._place = place
        super().__init__(self._newest())

    @property
    def was_replaced(self) -> bool:
        newest = self._newest()
        if newest == self.path:
            return super().was_replaced
        return is_written(newest)

    def _newest(self) -> Path:
        """The state to read: the final one in the folder itself, unless a later run has begun."""
        states = _state_files(self._place) or [self._place]
        checkpoints = [path for path in states if path.parent != self._place]
        furthest = max(checkpoints or states, key=_checkpoint_step)
        latest = max(states, key=_modified_at)
        if _modified_at(latest) > _modified_at(furthest) + SAME_SAVE_S:
            return latest
        final = self._place / STATE
        if final in states and _modified_at(final) > _modified_at(furthest) - SAME_SAVE_S:
            return final
        return furthest

    def _rows(self, state: dict[str, Any]) -> list[Record]:
        """The records of the state's history. What else it states goes into the metadata."""
        entries, has_ended = _training_entries(state["log_history"])
        callbacks = state.get("stateful_callbacks", {})
        control = callbacks.get("TrainerControl", {}).get("args", {})
        is_at_cap = 0 < or_nan(state.get("max_steps")) <= or_nan(state.get("global_step"))
        if has_ended or is_at_cap or control.get("should_training_stop"):
            self.metadata.outcome = "finished"
        self._note_schedule(state)
        self._note_metric(or_nan(state.get("best_metric")), entries)
        self._note_stopper(callbacks.get("EarlyStoppingCallback", {}), entries)
        return entries

    def _note_schedule(self, state: dict[str, Any]) -> None:
        """Notes the cap, and how many checks pass between two checkpoints."""
        metadata = self.metadata
        metadata.cap = as_count(state.get("max_steps"))
        metadata.cap_is_steps = True
        metadata.unit = "check"
        save_steps = or_nan(state.get("save_steps") or 1)
        eval_steps = or_nan(state.get("eval_steps") or 1)
        metadata.checks_per_write = max(1, save_steps / eval_steps)

    def _note_metric(self, best: float, entries: list[Record]) -> None:
        """Notes the stopper's metric. The file does not name it, so its best value shows it."""
        if math.isnan(best):
            return
        eval_names = (name for entry in entries for name in entry if name.startswith("eval"))
        for name in dict.fromkeys(eval_names):
            values = [or_nan(entry[name]) for entry in entries if name in entry]
            if best not in values:
                continue
            self.metadata.metric = name
            is_lowest = best == min(values)
            is_highest = best == max(values)
            if is_lowest != is_highest:
                self.metadata.mode = "min" if is_lowest else "max"
            return

    def _note_stopper(self, stoppers: Any, entries: list[Record]) -> None:
        """Notes the rule, and gives the last check the stopper's counter, which a resume restarts.

        A counter of zero is not passed on: the values tell of a gain by themselves, and the first
        versions that saved the counter never moved it.
        """
        stopper = stoppers[0] if isinstance(stoppers, list) else stoppers
        metadata = self.metadata
        settings = stopper.get("args", {})
        metadata.patience = as_count(settings.get("early_stopping_patience"))
        metadata.min_delta = float(settings.get("early_stopping_threshold") or 0)
        metadata.kind = "ratchet"
        wait = as_count(stopper.get("attributes", {}).get("early_stopping_patience_counter"))
        check_indices = [index for index, entry in enumerate(entries) if metadata.metric in entry]
        if wait and check_indices:
            last = check_indices[-1]
            entries[last] = {**entries[last], WAIT: wait}


def _training_entries(history: list[dict[str, Any]]) -> tuple[list[Record], bool]:
    """The entries that were logged in training, and whether the training has ended since.

    An evaluation before the first step, or after the end, is left out.
    """
    entries: list[Record] = []
    final_step = None
    for entry in history:
        if "train_runtime" in entry:
            final_step = entry.get("step")
        elif entry.get("step") not in (0, None, final_step):
            # A step after an end shows that the run was resumed.
            final_step = None
            figures = {name: cell for name, cell in entry.items() if name not in ("step", "epoch")}
            entries.append({STEP: entry["step"], **figures})
    return entries, final_step is not None
