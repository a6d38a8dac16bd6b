"""A stretch of a live source, kept whole for the checks to read."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadid.errors import SourceError
from treadid.signals import Block
from treadid.sources.base import Source
from treadid.sources.converter import Converter, RawBlock

KEPT_S = 120.0  # the checks need no more, so a long `doctor --walk` stays small


class Capture:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._blocks: list[RawBlock] = []
        self.kept_s = 0.0
        self._saturated: NDArray[np.int64] | int = 0
        self.health = replace(source.health)
        self.seconds = 0.0  # of signal
        self.reads: list[tuple[float, int]] = []  # each one's time, and the samples sent by then

    def add(self, blocks: list[Block]) -> None:
        """Take one read. Raises SourceError once the source has gone."""
        self.health = replace(require_connected(self._source).health)
        for block in blocks:
            assert isinstance(block, RawBlock)
            alike = not self._blocks or block.layout == self.converter.layout
            if not alike:  # the checks are of the plates that the source has now
                self._blocks, self.kept_s, self._saturated = [], 0.0, 0
            if self.kept_s < KEPT_S:
                self._blocks.append(block)
                self.kept_s += len(block.loads) / block.layout.rate_hz
            if block.saturated is not None:
                self._saturated += block.saturated.sum(axis=0)
            self.seconds += len(block.loads) / block.layout.rate_hz
        if blocks and self.kept_s < KEPT_S:
            self.reads.append((time.monotonic(), self.health.samples + self.health.lost_samples))

    @property
    def converter(self) -> Converter:
        return self._blocks[0].converter

    def counts(self) -> NDArray[Any]:
        return np.concatenate([block.counts for block in self._blocks])

    def saturated_samples(self) -> NDArray[np.int64]:
        """Return how many samples of each plate had a channel at the end of its range."""
        return self._saturated + np.zeros(self.plates, np.int64)

    @property
    def plates(self) -> int:
        return len(self.converter.layout.plates)


def require_connected(source: Source) -> Source:
    if not source.health.connected:
        raise SourceError(str(source.health.fault))
    return source
