"""The stop as a hazard over the time of the last gain.

Bin 0 is "no gain is to come", which stops the run on its floor. The other bins hold the checks
until the last gain, in units of the checks so far plus the patience. A logit z gives a bin the
hazard softplus(z), so that the run outlasts the bin with chance sigmoid(-z).
"""

from dataclasses import dataclass

import numpy as np

from traineta.distribution import Floats
from traineta.forecast.stopping.curve import Curve

EDGES = np.concatenate([[0.0], np.geomspace(0.01, 150.0, 36)])
BINS = len(EDGES)


@dataclass(frozen=True)
class HazardBins:
    """The hazard's bins for one curve at one moment, and their place in checks."""

    floor: int
    origin: int  # a last gain g checks from now stops the run at origin + g
    unit: int

    @classmethod
    def for_curve(cls, curve: Curve) -> "HazardBins":
        """The bins as they lie after the curve's latest check."""
        rule = curve.rule
        floor = curve.floor
        # Under the window rule a gain may free no more than one check of patience.
        frees_one_check = rule.kind == "window" and rule.min_delta
        freed = 0 if frees_one_check else curve.wait
        return cls(floor, floor + freed, len(curve) + rule.patience)

    def passed(self, check: float) -> Floats:
        """The share of each bin that lies at or before `check`."""
        shares = np.empty(BINS)
        shares[0] = check >= self.floor
        shares[1:] = ((check - self.origin) / self.unit - EDGES[:-1]) / (EDGES[1:] - EDGES[:-1])
        return shares.clip(0.0, 1.0)

    def bin_ends(self) -> Floats:
        """The last stop that each bin holds."""
        ends: Floats = self.origin + EDGES * self.unit
        ends[0] = self.floor
        return ends

    def stops_at(self, levels: Floats, logits: Floats) -> Floats:
        """The quantiles of the stop."""
        cumulative = np.cumsum(np.logaddexp(0.0, logits))
        ahead = np.ceil(np.interp(-np.log1p(-levels), cumulative, EDGES) * self.unit)
        return np.where(ahead > 0, self.origin + ahead, self.floor)
