"""What a crossing has shown so far, ready to be scored."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from treadid.model.inputs import Floats32

Counts = tuple[float, float]  # of left and right steps
COUNT_RESOLUTION = 0.125  # counts are rounded to it, so that few kinds of probe need preparing


class Probe(NamedTuple):
    embeddings: Floats32  # (steps, values)
    feet: tuple[int, ...]  # 0 for the left, 1 for the right
    shares: tuple[float, ...]  # of a whole step's evidence
    coverage: int
    log_weight: float
    weight_error: float

    @property
    def counts(self) -> Counts:
        return averaging(self.feet, self.shares)[1]

    @property
    def is_lone(self) -> bool:
        """Whether it is one step, with at most a glimpse of another."""
        return sum(self.shares) < 1.5

    def foot_means(self, steps: Floats32) -> Floats32:
        """Average a row for each step into (1, 2, values)."""
        return averaging(self.feet, self.shares)[0] @ steps

    def joined(self, later: "Probe") -> "Probe":
        """Return the probe of both. It has the coverage that they share."""
        own, theirs = (sum(probe.shares) / probe.weight_error**2 for probe in (self, later))
        return Probe(
            np.concatenate([self.embeddings, later.embeddings]),
            self.feet + later.feet,
            self.shares + later.shares,
            self.coverage & later.coverage,
            (own * self.log_weight + theirs * later.log_weight) / (own + theirs),
            min(self.weight_error, later.weight_error),
        )


@lru_cache(maxsize=1024)
def averaging(feet: tuple[int, ...], shares: tuple[float, ...]) -> tuple[Floats32, Counts]:
    """Return the (1, 2, steps) matrix that takes each foot's mean, and the steps behind each.

    A foot that was not seen gets the other's mean. That helps to find the templates to score, and
    its count of zero keeps it out of their scores.
    """
    by_foot = np.array(shares) * (np.array(feet) == np.arange(2)[:, None])
    counts = by_foot.sum(axis=1)
    by_foot[counts == 0] = shares
    left, right = (np.round(counts / COUNT_RESOLUTION) * COUNT_RESOLUTION).tolist()
    return (by_foot / by_foot.sum(axis=1, keepdims=True))[None].astype(np.float32), (left, right)
