"""Where on the floor a step fell."""

from dataclasses import dataclass

import numpy as np

from treadid import core
from treadid.gait.step import Step
from treadid.signals import FZ, MX, MY, Floats


@dataclass(frozen=True, eq=False)
class Footprint:
    """A judged step, and where it fell."""

    step: Step
    forward: tuple[float, float]  # the walker's heading: a unit vector in the floor's axes
    edge_m: float | None  # the least distance from the centre of pressure to the floor's edge

    def path_m(self, points: int = 50) -> Floats:
        """Return the centre of pressure, (points or fewer, 2), from the centre of `step.plate`.

        The axes are the floor's. The path is empty if the plate gives no moments.
        """
        loads = self.step.loads
        loaded = np.flatnonzero((loads[:, FZ] >= core.THRESHOLD_N) & self.step.channels.has_cop)
        starts = np.unique(np.arange(points) * len(loaded) // points)[: len(loaded)]
        x, y = self.forward
        sums = core.turn(np.add.reduceat(loads[loaded], starts), -x, y)
        return np.column_stack([-sums[:, MY], sums[:, MX]]) / sums[:, FZ, None]
