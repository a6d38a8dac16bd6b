"""Bridges the short gaps of a live stream.

A Pi 4's UART drops a byte now and then, which costs the bridge's stream 5 ms.
"""

import numpy as np

from treadid.sampling.bridging import bridge, flank, longest_gap
from treadid.signals import Block
from treadid.sources.base import SourceHealth
from treadid.sources.converter import RawBlock


class GapFiller:
    def __init__(self, health: SourceHealth) -> None:
        self._health = health
        self._before: list[RawBlock] = []  # the end of the last unbroken run
        self._after: list[RawBlock] = []  # held back until there is enough to judge the gap

    def feed(self, blocks: list[Block]) -> list[Block]:
        passed: list[Block] = []
        for block in blocks:
            if not isinstance(block, RawBlock):
                passed.append(block)
                continue
            if self._after and gap_between(self._after[-1], block) != 0:
                passed += self._release()
            self._after.append(block)
            gap = gap_between(self._before[-1], self._after[0]) if self._before else None
            if gap and gap <= longest_gap(block.layout.rate_hz):
                if samples_in(self._after) < flank(block.layout.rate_hz):
                    continue
                if filling := self._filling(gap):
                    self._after.insert(0, filling)
                    self._health.bridged_samples += gap
            passed += self._release()
        return passed

    def _release(self) -> list[RawBlock]:
        released, self._after = self._after, []
        if self._before and gap_between(self._before[-1], released[0]) != 0:
            self._before = []
        self._before += released
        while samples_in(self._before[1:]) >= flank(released[0].layout.rate_hz):
            del self._before[0]
        return released

    def _filling(self, gap: int) -> RawBlock | None:
        last, size = self._before[-1], flank(self._after[0].layout.rate_hz)
        blocks = self._before + self._after
        if samples_in(self._before) < size or any(is_saturated(block) for block in blocks):
            return None
        at = samples_in(self._before)
        counts = np.concatenate([block.counts for block in blocks])[at - size : at + size]
        filled = bridge(counts.astype(np.float64), gap, last.converter.newtons)
        first_sample = last.first_sample + len(last.counts)
        return None if filled is None else last.converter.block(first_sample, filled)


def gap_between(earlier: RawBlock, later: RawBlock) -> int | None:
    """Return the samples lost between two blocks, or None if they are of different streams."""
    if later.restarted or later.converter is not earlier.converter:
        return None
    return later.first_sample - earlier.first_sample - len(earlier.counts)


def samples_in(blocks: list[RawBlock]) -> int:
    return sum(len(block.counts) for block in blocks)


def is_saturated(block: Block) -> bool:
    return block.saturated is not None and bool(block.saturated.any())
