"""Recordings as the readings of a floor's inputs, and a source that plays them without a port."""

from dataclasses import replace

import numpy as np

from treadid import plates
from treadid.simulator.tiles import CORNERS, Tiles, averaged, reach_m
from treadid.sources import watch
from treadid.sources.converter import Converter
from treadid.sources.source import SourceHealth

PAUSE_S = 2


def with_pauses(recording):
    pause = round(PAUSE_S * recording.layout.rate_hz)
    return replace(recording, loads=np.pad(recording.loads, [(pause // 4, pause), (0, 0), (0, 0)]))


def on_plates(recording, rate_hz=500):
    """Return a converter and its readings, which are noisy loads, six a plate."""
    loads = averaged(with_pauses(recording).loads, recording.layout.rate_hz / rate_hz)
    loads += np.random.default_rng(len(loads)).normal(0, [1, 1, 1, 0.2, 0.2, 0.2], loads.shape)
    layout = replace(recording.layout, rate_hz=rate_hz)
    measured = np.concatenate([plates.measured(plate.channels) for plate in layout.plates])
    return Converter(layout, np.diag(measured), volts=np.ones(len(measured))), loads.reshape(
        len(loads), -1
    )


def on_cells(recording, rate_hz=320):
    """Return a converter and its readings, which are each cell's newtons, four a tile."""
    tiles = Tiles(recording.layout.plates, rate_hz)
    count = len(tiles.layout.plates)
    matrix = np.zeros((count, 6, count, 4))
    for index, tile in enumerate(tiles.layout.plates):
        own = plates.load_cells(CORNERS * reach_m(tile))
        matrix[index, :, index] = plates.to_floor(tile.yaw_rad) @ own
    cells_n = tiles.cell_loads_n(with_pauses(recording))
    converter = Converter(tiles.layout, matrix.reshape(6 * count, -1), volts=np.ones(4 * count))
    return converter, cells_n.reshape(len(cells_n), -1)


class Played:
    """Delivers readings a tenth of a second at a time, one stretch after another."""

    def __init__(self):
        self.health = SourceHealth(connected=True)
        self._updates, self._blocks, self._sample = None, [], 0

    def queue(self, converter, counts):
        size = round(converter.layout.rate_hz / 10)
        for first in range(0, len(counts), size):
            self._blocks.append(converter.block(self._sample + first, counts[first : first + size]))
        self._sample += len(counts)

    def read(self):
        if not self._blocks:
            raise KeyboardInterrupt
        blocks, self._blocks = self._blocks[:100], self._blocks[100:]
        return blocks

    def results(self, converter, counts):
        """Play a stretch through `watch`, and return what came of it."""
        self.queue(converter, counts)
        self._updates = self._updates or watch(self)
        found = []
        while self._blocks:
            found += next(self._updates).results
        return found
