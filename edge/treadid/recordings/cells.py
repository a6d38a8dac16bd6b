"""Tables with a column for each load cell. A tile's cells are summed, as a live tile's are."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace

import numpy as np

from treadid import plates
from treadid.errors import RecordingError
from treadid.recordings import physics
from treadid.recordings.columns import CORNER, FORCE, PlateColumns
from treadid.recordings.options import FileReading
from treadid.recordings.wiring import ColumnWiring, Vector
from treadid.signals import FZ, MX, Floats

_FEWEST_CELLS, _USUAL_CELLS = 3, 4
_CORNERS = [(-1, -1), (-1, 1), (1, -1), (1, 1)]
_EMPTY_SHARE = 0.05  # of the time, at least
_MOST_OF_THE_TIME = 0.7
_LEAST_SHARE = 0.02  # of a tile's load, on a cell that is bearing some

Groups = list[list[int]]


def tiles_of(
    layout: list[PlateColumns], vertical_n: Floats, reading: FileReading
) -> list[PlateColumns]:
    """Return the plates: first a tile for each group of cells, and then any others.

    `vertical_n` is (rows, plates). Names tell corners, and the loads tell numbered cells.
    """
    keys = {
        at: plate.key for at, plate in enumerate(layout) if plate.columns.keys() == {(FORCE, FZ)}
    }
    names = [" ".join(plate.key) for plate in layout]
    places = {at: _place(corner) for at in keys if (corner := CORNER.search(names[at]))}
    if len(set(places.values())) >= _FEWEST_CELLS:  # LF and RF alone are two feet
        groups = _grouped(names, [(at, CORNER.sub("", names[at]).strip()) for at in places])
        whole = all(sorted(places[at] for at in group) == _CORNERS for group in groups)
        advice = "" if reading.options.plate_size_m else " --plate-size gives a centre of pressure."
        reading.note(f"Each plate is the sum of its four corners.{advice}")
    else:
        shown = (each for each in _groupings(keys, names) if _bear_together(each, vertical_n))
        groups, places = next(shown, []), {}
        fault = "Columns that bear each step together are taken for one plate's cells, and summed"
        if not groups or not reading.repairs(fault):
            return layout
        whole = len(set(map(len, groups))) == 1
    summed = np.concatenate(groups)
    if not whole or np.isnan(vertical_n[:, summed]).all(axis=0).any():
        raise RecordingError("a tile lacks one of its cells. Export a column of values for each")
    tiles = [
        replace(
            layout[group[0]],
            cells=[layout[at].columns[FORCE, FZ] for at in group],
            corners=[places[at] for at in group if places],
        )
        for group in groups
    ]
    return tiles + [plate for at, plate in enumerate(layout) if at not in summed]


def tile_wiring(
    tile: PlateColumns, force: Vector, size_m: tuple[float, float] | None
) -> ColumnWiring:
    """Add the moments, if the cells are known to be at the corners of a plate of this size."""
    if not tile.corners or size_m is None:
        return ColumnWiring(force)
    to_loads = plates.to_floor() @ plates.load_cells(np.multiply(tile.corners, size_m) / 2)
    return ColumnWiring(force, Vector(force.columns, to_loads[MX:].T * force.weights[:, [FZ]]))


def _place(corner: re.Match[str]) -> tuple[int, int]:
    """Return a corner's signs, with x to the right and y to the front."""
    named = {name.rstrip("_") for name, text in corner.groupdict().items() if text}
    return 1 if "right" in named else -1, 1 if "front" in named else -1


def _grouped(names: list[str], tiles: Iterable[tuple[int, Hashable]]) -> Groups:
    """Group columns by their tile. A name that repeats begins another tile."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    repeats: Counter[str] = Counter()
    for at, tile in tiles:
        repeats[names[at]] += 1
        groups[tile, repeats[names[at]]].append(at)
    return list(groups.values())


def _groupings(keys: dict[int, tuple[str, ...]], names: list[str]) -> Iterator[Groups]:
    """Yield the ways in which names may number cells: by one of their words, or four at a time."""
    words = max(map(len, keys.values()), default=0)
    cells = [at for at in keys if len(keys[at]) == words]  # a tile's total lacks a cell's number
    for word in reversed(range(words)):
        groups = _grouped(names, [(at, keys[at][:word] + keys[at][word + 1 :]) for at in cells])
        if len(groups) > 1:
            yield groups
    if cells and len(cells) % _USUAL_CELLS == 0:
        yield np.reshape(cells, (-1, _USUAL_CELLS)).tolist()


def _bear_together(groups: Groups, vertical_n: Floats) -> bool:
    """A step loads most of a tile's cells most of the time, but seldom more than two plates."""
    if min(map(len, groups)) < _FEWEST_CELLS:
        return False
    loads = np.nan_to_num(vertical_n)
    loads *= np.sign(loads.sum())  # the applied force and its reaction are alike here
    changes = loads - np.quantile(loads, _EMPTY_SHARE, axis=0)
    heaviest = max(physics.span(changes[:, group].sum(axis=1)) for group in groups)
    bearing = []
    for group in groups:
        total = changes[:, group].sum(axis=1, keepdims=True)
        shared = (changes[:, group] > _LEAST_SHARE * total)[total[:, 0] > heaviest / 2]
        bearing += (shared.sum(axis=1) >= _FEWEST_CELLS).tolist()
    return sum(bearing) > _MOST_OF_THE_TIME * len(bearing)
