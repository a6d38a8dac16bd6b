"""How well walkers hit the plates: the usable crossings, and the edges that feet miss."""

from collections import Counter

import numpy as np

from treadid.checkup.findings import Finding, judged
from treadid.gait import reasons
from treadid.gait.step import Footprint, Pass, Result
from treadid.signals import Floats, Layout, Plate

_USABLE_SHARE = 0.8  # if a smaller share of the crossings is usable, there is a problem
_MISSES = (reasons.PARTIAL_FOOT, reasons.ACROSS_PLATES, reasons.TOO_LIGHT)
_LOPSIDED = 3  # this many times more misses at one edge than at its opposite suggest a move
_NEAR_EDGE_M = 0.1  # half a foot


class Aim:
    """Counts usable crossings and missed edges, from a `GaitTracker`'s results and steps."""

    def __init__(self) -> None:
        self.layout: Layout | None = None
        self.good_steps: dict[int, int] = {}  # for each crossing, the steps in its best pass
        self._reasons: Counter[str] = Counter()
        # Missed steps by plate, by edge (such as "+x"), and by whether that is beside the walker.
        self._missed: Counter[tuple[int, str, bool]] = Counter()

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
        # Some feet miss any floor. That is only a problem if it costs too many crossings.
        ok = usable >= _USABLE_SHARE * total
        detail = (
            f"{usable} of {total} crossings usable: {counts[2]} with a whole pass, "
            f"{counts[1]} with one good step."
        )
        remedy = "Put right what the steps were rejected for, most frequent first."
        findings = [judged("crossings", ok, detail, remedy)]
        for reason, steps in self._reasons.most_common():
            detail = f"Steps rejected as {reason}: {steps}."
            findings.append(judged("steps", ok, detail, reasons.ADVICE[reason]))
        for (plate, edge, is_side), steps in self._missed.most_common():
            detail = f"Steps over the {edge} edge: {steps}."
            findings.append(judged("edge", ok, detail, self._remedy(edge, is_side), plate))
        return findings

    def _remedy(self, edge: str, is_side: bool) -> str:
        """Return one remedy for both ends of an axis, so that no two contradict each other."""
        axis = edge[1]
        misses: Counter[str] = Counter()
        for (_, missed, _), steps in self._missed.items():
            misses[missed] += steps
        rarer, commoner = sorted((f"+{axis}", f"-{axis}"), key=lambda end: misses[end])
        if misses[commoner] > _LOPSIDED * misses[rarer]:
            return f"Move the plates towards {commoner}, or lead walkers the other way."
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
