"""How well walkers hit the plates: the usable crossings, and the edges that feet miss."""

from collections import Counter

import numpy as np

from treadid.checkup.findings import Finding, judged
from treadid.gait import reasons
from treadid.gait.step import Footprint, Pass, Result
from treadid.signals import Floats, Layout, Plate

_USABLE_SHARE = 0.8  # of the crossings, below which there is a problem
_MISSES = (reasons.PARTIAL_FOOT, reasons.ACROSS_PLATES, reasons.TOO_LIGHT)
_LOPSIDED = 3  # this many times more misses at one edge than at its opposite suggest a move
_NEAR_EDGE_M = 0.1  # half a foot


class Aim:
    """Counts usable crossings and missed edges, from a `GaitTracker`'s results and steps."""

    def __init__(self) -> None:
        self.layout: Layout | None = None
        self.good_steps: dict[int, int] = {}  # for each crossing, the steps in its best pass
        self._reasons: Counter[str] = Counter()
        self._missed: Counter[tuple[int, str, bool]] = Counter()  # plate, edge, whether a side

    def add_result(self, result: Result) -> None:
        steps = len(result.steps) if isinstance(result, Pass) else 0
        self.good_steps[result.crossing] = max(steps, self.good_steps.get(result.crossing, 0))

    def add_step(self, footprint: Footprint) -> None:
        step = footprint.step
        if step.reason is not None:
            self._reasons[step.reason] += 1
        if step.reason in _MISSES and self.layout and step.plate <= len(self.layout.plates):
            outward = _nearest_edge(footprint.path_m(), self.layout.plates[step.plate - 1])
            if outward is not None:
                is_side = bool(abs(outward @ footprint.forward) < np.sqrt(0.5))
                self._missed[step.plate, _axis_name(outward), is_side] += 1

    def findings(self) -> list[Finding]:
        counts, total = Counter(self.good_steps.values()), len(self.good_steps)
        if not total:
            remedy = "Walk over the plates while `treadid doctor --walk` listens."
            return [Finding("crossings", "skipped", "Nobody crossed.", remedy)]
        usable = counts[2] + counts[1]
        ok = usable >= _USABLE_SHARE * total
        # Some feet miss any floor. That is only a problem if it costs too many crossings.
        return [
            judged(
                "crossings",
                ok,
                f"{usable} of {total} crossings usable: {counts[2]} with a whole pass, "
                f"{counts[1]} with one good step.",
                "Put right what the steps were rejected for, most frequent first.",
            ),
            *(
                judged("steps", ok, f"Steps rejected as {reason}: {steps}.", reasons.ADVICE[reason])
                for reason, steps in self._reasons.most_common()
            ),
            *(
                judged(
                    "edge",
                    ok,
                    f"Steps over the {edge} edge: {steps}.",
                    self._remedy(edge, side),
                    plate,
                )
                for (plate, edge, side), steps in self._missed.most_common()
            ),
        ]

    def _remedy(self, edge: str, is_side: bool) -> str:
        """Return one remedy for both ends of an axis, so that no two contradict each other."""
        axis = edge[1]
        misses: Counter[str] = Counter()
        for (_, missed, _), steps in self._missed.items():
            misses[missed] += steps
        (most, more), (_, fewer) = sorted(
            ((end + axis, misses[end + axis]) for end in "+-"), key=lambda each: -each[1]
        )
        if more > _LOPSIDED * fewer:
            return f"Move the plates towards {most}, or lead walkers the other way."
        if is_side:
            return "Feet miss both sides. Widen the floor, or mark a lane."
        return "Feet miss both ends. Lengthen the floor."


def _nearest_edge(path_m: Floats, plate: Plate) -> Floats | None:
    """Return the outward direction, on the floor, of the edge that a foot's path is near."""
    if plate.size_m is None or not len(path_m):
        return None
    yaws = plate.yaw_rad + np.arange(4) * np.pi / 2
    outward = np.column_stack([np.cos(yaws), np.sin(yaws)])
    gaps_m = np.quantile(np.tile(plate.size_m, 2) / 2 - path_m @ outward.T, 0.1, axis=0)
    return outward[gaps_m.argmin()] if gaps_m.min() < _NEAR_EDGE_M else None


def _axis_name(direction: Floats) -> str:
    axis = int(np.abs(direction).argmax())
    return ("+" if direction[axis] > 0 else "-") + "xy"[axis]
