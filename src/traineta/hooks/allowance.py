"""The bound on how often a hook reports."""

from .clock import now

NOTABLE_S = 0.1  # a bar, part or fit that lasts so long is told even without a token


class Allowance:
    """A token bucket: `burst` reports may come at once, and then `per_second` of them."""

    def __init__(self, burst: float, per_second: float) -> None:
        self._burst = burst
        self._per_second = per_second
        self._tokens = burst
        self._counted_at = now()

    def spend(self) -> bool:
        """Takes a token, and says whether there was one."""
        at = now()
        tokens = self._tokens + abs(at - self._counted_at) * self._per_second
        self._counted_at = at
        if tokens < 1:
            self._tokens = tokens
            return False
        self._tokens = min(tokens, self._burst) - 1
        return True
