"""What is left of a storage's bandwidth beside the runs that already read from it."""

from dataclasses import dataclass

SATURATED = 0.9  # of the peak


@dataclass(frozen=True)
class Load:
    """The load that other runs put on a storage. Bandwidths are in bytes a second."""

    peak: float | None = None
    taken: float = 0.0
    other_runs: int = 0

    @property
    def is_saturated(self) -> bool:
        return self.peak is not None and self.taken >= SATURATED * self.peak

    @property
    def remaining(self) -> float | None:
        """I/O-ETEM's RemainingBW, the peak less what is taken.

        Where that leaves next to nothing, the others take all they can get and would have to
        share. The paper's time is then infinite; here the newcomer gets an equal part.
        """
        if self.peak is None:
            return None
        if self.is_saturated:
            return self.peak / (self.other_runs + 1)
        return self.peak - self.taken

    def interference_factor(self, optimal: float) -> float | None:
        """The remaining bandwidth over a run's `optimal` one. Below 1, the run is held back."""
        if not self.remaining or not optimal:
            return None
        return self.remaining / optimal
