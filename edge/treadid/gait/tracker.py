"""Turns a stream of blocks into passes and rejections, as they happen."""

from collections.abc import Callable
from typing import NamedTuple
from uuid import UUID

from treadid import core
from treadid.gait.crossings import Crossings
from treadid.gait.provenance import Provenance
from treadid.gait.step import Footprint, Result
from treadid.signals import Block, Floats, Layout


class _Stages(NamedTuple):
    """The state that belongs to one layout, and is made anew if the layout changes."""

    layout: Layout
    detector: core.StanceDetector
    crossings: Crossings


class GaitTracker:
    """Finds the passes and rejections in a stream of blocks.

    It gives the same results however the samples are cut into blocks, and its memory is bounded.
    `on_step` is called once for every step, good or not, when nothing can change it any more.
    `tare`, (plates, 6), is the first layout's empty reading. Without it the first quiet samples
    give one.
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
        self._stages: _Stages | None = None
        self._next_sample = 0

    @property
    def busy(self) -> bool:
        """Whether a foot is down or a crossing is open."""
        return self._stages is not None and self._stages.crossings.busy

    @property
    def under_way(self) -> frozenset[UUID]:
        """The crossings that have begun, and that may still give a pass or a rejection."""
        return self._stages.crossings.under_way if self._stages else frozenset()

    @property
    def tare(self) -> Floats | None:
        """What the empty plates read now, (plates, 6); None before the first block."""
        return self._stages.detector.tare if self._stages else None

    def feed(self, block: Block) -> list[Result]:
        """Return the passes and rejections that this block completes."""
        stages, results = self._stages, []
        if stages is None:
            stages = self._begin(block.layout, self._first_tare, 0)
        elif block.layout is not stages.layout and block.layout != stages.layout:
            results = self.flush()
            stages = self._begin(block.layout, None, stages.crossings.counted)
        elif block.restarted or block.first_sample < self._next_sample:
            results = self.flush()
        layout, detector, crossings = stages
        for change in detector.follow(block.first_sample, block.loads, block.saturated):
            results += crossings.follow(change)
        self._next_sample = block.first_sample + len(block.loads)
        return results + crossings.advance(self._next_sample / layout.rate_hz)

    def flush(self) -> list[Result]:
        """Settle everything, as the stream has ended or broken off. Feeding may go on after."""
        if self._stages is None:
            return []
        _, detector, crossings = self._stages
        results = [result for contact in detector.flush() for result in crossings.add(contact)]
        return results + crossings.end()

    def _begin(self, layout: Layout, tare: Floats | None, crossings_counted: int) -> _Stages:
        detector = core.StanceDetector(layout.rate_hz, layout.plates, tare, self._threshold_n)
        crossings = Crossings(layout, self._on_step, crossings_counted, self._provenance)
        self._stages = _Stages(layout, detector, crossings)
        return self._stages
