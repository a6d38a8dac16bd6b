"""From a table's named columns to each plate's wiring, in SI units.

Units that the file leaves out are inferred, or else asked for. Columns of load cells are summed
into tiles, and totals or copies that an analyst added are dropped.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from treadid import plates
from treadid.errors import RecordingError
from treadid.recordings import physics
from treadid.recordings.options import FileReading, ReadOptions
from treadid.recordings.tabular.columns import (
    CORNER,
    FORCE,
    MOMENT,
    POINT,
    TORQUE,
    UNITS,
    PlateColumns,
)
from treadid.recordings.units import FORCE_UNITS, LENGTH_UNITS, unit_size
from treadid.recordings.wiring import ColumnWiring, Vector, as_measured
from treadid.signals import FZ, MX, ChannelSet, Floats

_FEWEST_CELLS = 3
_USUAL_CELLS = 4
_CORNERS = [(-1, -1), (-1, 1), (1, -1), (1, 1)]
_EMPTY_SHARE = 0.05  # a cell is taken to be unloaded for at least this share of the time
_MOST_OF_THE_TIME = 0.7
_LEAST_SHARE = 0.02  # a cell counts as loaded when it bears this share of its tile's load

_Groups = list[list[int]]


def force_of(plate: PlateColumns, options: ReadOptions) -> Vector:
    """Return a plate's force in newtons, by the unit that the file or else the user states."""
    return _vector(plate, FORCE, unit_size(options.force_unit, FORCE_UNITS) or 1.0)


def wire(
    layout: list[PlateColumns], excerpt: Floats, in_newtons: bool, reading: FileReading
) -> tuple[list[ColumnWiring], int]:
    """Return each plate's wiring in the file's axes, and which of those axes is vertical."""
    options = reading.options
    blank = np.count_nonzero(~np.isnan(excerpt), axis=0) == 0
    layout = [_without_blanks(plate, blank) for plate in layout]
    forces = [force_of(plate, options).of(excerpt) for plate in layout]
    up = "xyz".index(options.vertical[0]) if options.vertical else physics.vertical_axis(forces)
    physics.check_vertical(forces, up)
    if not options.force_unit and not any(_is_stated(plate, FORCE) for plate in layout):
        vertical = [force[:, up] for force in forces]
        physics.check_unstated_unit(vertical)
        if not in_newtons and physics.may_be_pounds(vertical):
            reading.guess(
                "The forces have no unit, and are assumed to be a child's in newtons. They may be "
                "an adult's in pounds. Give --force-unit N or --force-unit lbf."
            )
    wirings = [as_measured(_wiring(plate, excerpt, up, options), excerpt, up) for plate in layout]
    not_tiles = [at for at, plate in enumerate(layout) if not plate.cells]
    for quantity in (POINT, MOMENT, TORQUE):
        # All the plates that have a quantity are taken to give it in the same unit.
        if having := [at for at in not_tiles if getattr(wirings[at], quantity)]:
            stated = any(_is_stated(layout[at], quantity) for at in having)
            signals = [(forces[at], getattr(wirings[at], quantity).of(excerpt)) for at in having]
            force_n = np.abs(force_of(layout[having[0]], options).weights).max()
            size = _factor_to_si(signals, quantity, up, stated, force_n, reading)
            for at in having:
                scaled: dict[str, Any] = {quantity: getattr(wirings[at], quantity).scaled(size)}
                wirings[at] = replace(wirings[at], **scaled)
    return wirings, up


def tiles_of(
    layout: list[PlateColumns], vertical_n: Floats, reading: FileReading
) -> list[PlateColumns]:
    """Return the plates, with each group of load cells made into one tile. Tiles come first.

    `vertical_n` is (rows, plates). Cells that are named as corners are recognised by name. Numbered
    cells are recognised by bearing each step together.
    """
    keys = {
        at: plate.key for at, plate in enumerate(layout) if plate.columns.keys() == {(FORCE, FZ)}
    }
    names = [" ".join(plate.key) for plate in layout]
    places = {at: _corner_signs(corner) for at in keys if (corner := CORNER.search(names[at]))}
    if len(set(places.values())) >= _FEWEST_CELLS:  # with only LF and RF, they are two feet
        groups = _grouped(names, [(at, CORNER.sub("", names[at]).strip()) for at in places])
        whole = all(sorted(places[at] for at in group) == _CORNERS for group in groups)
        advice = "" if reading.options.plate_size_m else " --plate-size gives a centre of pressure."
        reading.note(f"Each plate is the sum of its four corners.{advice}")
    else:
        shown = (each for each in _groupings(keys, names) if _bear_together(each, vertical_n))
        groups, places = next(shown, []), {}
        fault = "Columns that bear each step together are taken for one plate's cells, and summed"
        if not groups or not reading.may_repair(fault):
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


def without_derived(wirings: list[ColumnWiring], excerpt: Floats, up: int) -> list[ColumnWiring]:
    """Leave out each plate that is a copy of another, or the sum of all the others."""
    forces = {plate: np.nan_to_num(plate.force.of(physics.thinned(excerpt))) for plate in wirings}
    kept: list[ColumnWiring] = []
    for plate in sorted(wirings, key=lambda plate: not plate.channels.has_cop):
        if not any(_is_same(forces[plate], forces[earlier], up) for earlier in kept):
            kept.append(plate)
    kept.sort(key=wirings.index)
    total = np.sum([forces[plate] for plate in kept], axis=0)
    return [p for p in kept if len(kept) < 3 or not _is_same(forces[p], total - forces[p], up)]


def _without_blanks(plate: PlateColumns, blank: np.ndarray) -> PlateColumns:
    """Return the plate without its blank columns."""
    filled = {slot: column for slot, column in plate.columns.items() if not blank[column.index]}
    kept = replace(plate, columns=filled)
    # A plate with no force at all was switched off. Keep it, so the others keep their numbers.
    return kept if kept.axes(FORCE) else plate


def _vector(plate: PlateColumns, quantity: str, unstated: float = 1.0) -> Vector:
    """Return one of a plate's quantities in SI. `unstated` scales a column without a unit."""
    axes = plate.axes(quantity) * max(len(plate.cells), 1)
    columns = plate.cells or [plate.columns[quantity, axis] for axis in axes]
    sizes = [unit_size(column.unit, UNITS[quantity]) or unstated for column in columns]
    return Vector([c.index for c in columns], np.eye(3)[axes] * np.reshape(sizes, (-1, 1)))


def _is_stated(plate: PlateColumns, quantity: str) -> bool:
    """Whether the file gives a unit for a quantity. Moments and torques count as one."""
    kinds = (MOMENT, TORQUE) if quantity in (MOMENT, TORQUE) else (quantity,)
    return any(column.unit for slot, column in plate.columns.items() if slot[0] in kinds)


def _wiring(plate: PlateColumns, excerpt: Floats, up: int, options: ReadOptions) -> ColumnWiring:
    """Sort a plate's columns into force, moment, centre of pressure and free moment."""
    if plate.cells:
        return _tile_wiring(plate, force_of(plate, options), options.plate_size_m)
    level = {axis for axis in range(3) if axis != up}
    plate = PlateColumns(plate.key, {s: c for s, c in plate.columns.items() if s != (POINT, up)})
    point = _vector(plate, POINT) if level <= set(plate.axes(POINT)) else None
    moment = torque = None
    # Mz without the other two is the free moment, as are Mx My Mz whose first two are empty.
    for quantity in filter(plate.axes, (TORQUE, MOMENT)):
        axes, vector = plate.axes(quantity), _vector(plate, quantity)
        if len(axes) == 1:
            torque = Vector(vector.columns, vector.weights.sum() * np.eye(3)[[up]])
        elif point and (quantity == TORQUE or _is_free_moment(vector.of(excerpt), up)):
            torque = vector
        elif level <= set(axes):
            moment = vector
    declared = ChannelSet.of(shear=False, cop=bool(plate.axes(POINT)))
    return ColumnWiring(force_of(plate, options), moment, point, torque, declared=declared)


def _is_free_moment(moment: Floats, up: int) -> bool:
    """Whether a moment is mostly about the vertical, as a free moment is."""
    sizes = np.nan_to_num(np.abs(physics.thinned(moment)), posinf=0).sum(axis=0)
    return bool(sizes[up] > 0.5 * sizes.sum())


def _factor_to_si(
    signals: list[tuple[Floats, Floats]],
    quantity: str,
    up: int,
    stated: bool,
    force_n: float,
    reading: FileReading,
) -> float:
    """Return the factor to SI, given the force and the quantity of each plate that has it.

    `force_n` is the size of the forces' unit.
    """
    options = reading.options
    flag, given = "--moment-unit", options.moment_unit
    if quantity == POINT:
        flag, given = "--length-unit", options.length_unit
    size = 1.0 if stated else unit_size(given, UNITS[quantity])
    if quantity == TORQUE:
        pairs = np.concatenate([np.column_stack([f[:, up], t[:, up]]) for f, t in signals])
        vertical_n, torque = pairs[physics.under_load(pairs[:, 0])].T
        shown = physics.torque_unit(torque, vertical_n, size or 1.0)
        if size is not None:
            return reading.mended_unit("free moments", size, shown)
        if shown != 1.0:
            reading.note(f"The free moments have no unit, and their size shows N*mm ({flag}).")
        return shown
    # The centre of pressure on the two level axes, or else the level moments over the weight.
    levers = [
        (force[:, up], np.delete(values / (force[:, [up]] if quantity == MOMENT else 1), up, 1))
        for force, values in signals
    ]
    travel, whole_travel, reach = physics.lever_travel(levers)
    what = "centres of pressure" if quantity == POINT else "moments"
    if size is not None:
        return reading.mended_unit(what, size, physics.lever_unit(size, travel))
    # Unstated moments are taken to be in the same unit of force as the forces.
    force_n = force_n if quantity == MOMENT else 1.0
    unit = physics.unstated_length_unit(
        travel * force_n, whole_travel * force_n, reach * force_n, force_n, flag
    )
    if force_n in (FORCE_UNITS["lbf"], FORCE_UNITS["kgf"]) and unit != "in":
        # A foot's roll shows only the order of magnitude, and 1 lbf*ft is close to 1 N*m.
        reading.guess(
            f"The moments have no unit, and are assumed to be in the forces' unit times {unit}. "
            f"Give {flag}."
        )
    elif unit != "m":
        reading.note(f"The {what} have no unit, and the feet show lengths in {unit} ({flag}).")
    return force_n * LENGTH_UNITS[unit]


def _tile_wiring(
    tile: PlateColumns, force: Vector, size_m: tuple[float, float] | None
) -> ColumnWiring:
    """Return a tile's wiring. It has moments if its cells are at the corners of a known size."""
    if not tile.corners or size_m is None:
        return ColumnWiring(force)
    to_loads = plates.to_floor() @ plates.load_cells(np.multiply(tile.corners, size_m) / 2)
    return ColumnWiring(force, Vector(force.columns, to_loads[MX:].T * force.weights[:, [FZ]]))


def _corner_signs(corner: re.Match[str]) -> tuple[int, int]:
    """Return a corner's signs, with x to the right and y to the front."""
    named = {name.rstrip("_") for name, text in corner.groupdict().items() if text}
    return 1 if "right" in named else -1, 1 if "front" in named else -1


def _grouped(names: list[str], tiles: Iterable[tuple[int, Hashable]]) -> _Groups:
    """Group (column, tile) pairs by their tile. A name that repeats begins another tile."""
    groups: dict[Hashable, list[int]] = defaultdict(list)
    repeats: Counter[str] = Counter()
    for at, tile in tiles:
        repeats[names[at]] += 1
        groups[tile, repeats[names[at]]].append(at)
    return list(groups.values())


def _groupings(keys: dict[int, tuple[str, ...]], names: list[str]) -> Iterator[_Groups]:
    """Yield the possible groupings of numbered cells into tiles: by name, or four at a time."""
    words = max(map(len, keys.values()), default=0)
    cells = [at for at in keys if len(keys[at]) == words]  # a shorter name is a total
    for word in reversed(range(words)):  # suppose that this word of the name numbers the cell
        groups = _grouped(names, [(at, keys[at][:word] + keys[at][word + 1 :]) for at in cells])
        if len(groups) > 1:
            yield groups
    if cells and len(cells) % _USUAL_CELLS == 0:
        yield np.reshape(cells, (-1, _USUAL_CELLS)).tolist()


def _bear_together(groups: _Groups, vertical_n: Floats) -> bool:
    """Whether three or more columns of a group are loaded at once for most of each step.

    That is so for the cells of a tile, whereas a step seldom loads more than two separate plates.
    """
    if min(map(len, groups)) < _FEWEST_CELLS:
        return False
    loads = np.nan_to_num(vertical_n)
    loads *= np.sign(loads.sum())  # make weight positive, whichever sign the file gives it
    changes = loads - np.quantile(loads, _EMPTY_SHARE, axis=0)
    heaviest = max(physics.span(changes[:, group].sum(axis=1)) for group in groups)
    bearing = []
    for group in groups:
        total = changes[:, group].sum(axis=1, keepdims=True)
        shared = (changes[:, group] > _LEAST_SHARE * total)[total[:, 0] > heaviest / 2]
        bearing += (shared.sum(axis=1) >= _FEWEST_CELLS).tolist()
    return sum(bearing) > _MOST_OF_THE_TIME * len(bearing)


def _is_same(force: Floats, other: Floats, up: int) -> bool:
    """Whether two forces are one signal, perhaps filtered.

    All three axes are compared: two feet in a jump bear much the same weight, but push opposite
    ways.
    """
    if physics.span(force[:, up]) < physics.LOADED_N:
        return False
    error, size = (np.abs(values).mean(axis=0) for values in (force - other, force))
    if not size.all():
        return bool(error[up] < 0.02 * size[up])
    return bool(np.all(error < np.where(np.arange(3) == up, 0.1, 0.5) * size))
