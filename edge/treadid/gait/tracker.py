"""From blocks of samples to passes, as they happen."""

from collections.abc import Callable
from typing import NamedTuple
from uuid import UUID

from treadid import core
from treadid.gait.crossings import Crossings
from treadid.gait.provenance import Provenance
from treadid.gait.step import Footprint, Result
from treadid.signals import Block, Floats, Layout


class Stages(NamedTuple):
    layout: Layout
    detector: core.StanceDetector
    crossings: Crossings


class GaitTracker:
    """Gives the same passes however the samples are cut into blocks, in bounded memory.

    `on_step` is called once for every step, good or not, when its verdict is final. `tare`,
    (plates, 6), is the first layout's empty reading; without it the first quiet samples give one.
    """

    def __init__(
        self,
        on_step: Callable[[Footprint], None] | None = None,
        tare: Floats | None = None,
        threshold_n: float = core.THRESHOLD_N,
        provenance: Provenance | None = None,
    ) -> None:
        self._on_step = on_step
        self._first_tare = tare
        self._threshold_n = threshold_n
        self._provenance = provenance
        self._stages: Stages | None = None
        self._next_sample = 0

    @property
    def busy(self) -> bool:
        """Whether a foot is down or a crossing is open."""
        return self._stages is not None and self._stages.crossings.busy

    @property
    def under_way(self) -> frozenset[UUID]:
        """The crossings that have begun, and that may still give a pass or a rejection."""
        crossings = self._stages.crossings.open if self._stages else []
        return frozenset(crossing.id for crossing in crossings)

    @property
    def tare(self) -> Floats | None:
        """What the empty plates read now, (plates, 6); None before the first block."""
        return self._stages.detector.tare if self._stages else None

    def feed(self, block: Block) -> list[Result]:
        """Return the passes and rejections that this block completes."""
        stages, outcomes = self._stages, []
        if stages is None:
            stages = self._begin(block.layout, self._first_tare, 0)
        elif block.layout is not stages.layout and block.layout != stages.layout:
            outcomes = self.flush()
            stages = self._begin(block.layout, None, stages.crossings.counted)
        elif block.restarted or block.first_sample < self._next_sample:
            outcomes = self.flush()
        layout, detector, crossings = stages
        for change in detector.follow(block.first_sample, block.loads, block.saturated):
            outcomes += crossings.follow(change)
        self._next_sample = block.first_sample + len(block.loads)
        return outcomes + crossings.advance(self._next_sample / layout.rate_hz)

    def flush(self) -> list[Result]:
        """Settle everything, as the stream has ended or broken off. Feeding may go on after."""
        if self._stages is None:
            return []
        _, detector, crossings = self._stages
        outcomes = [outcome for contact in detector.flush() for outcome in crossings.add(contact)]
        return outcomes + crossings.end()

    def _begin(self, layout: Layout, tare: Floats | None, crossings_counted: int) -> Stages:
        detector = core.StanceDetector(layout.rate_hz, layout.plates, tare, self._threshold_n)
        crossings = Crossings(layout, self._on_step, crossings_counted, self._provenance)
        self._stages = Stages(layout, detector, crossings)
        return self._stages
