"""Channels that a file has, but that are dead or stuck. The law is that of live plates."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from treadid import plates
from treadid.errors import RecordingError
from treadid.recordings import geometry, physics
from treadid.recordings.options import FileReading
from treadid.recordings.wiring import ColumnWiring, as_measured
from treadid.sampling import stillness
from treadid.signals import FZ, MX, MZ, Block, ChannelSet, Floats, Layout, Plate

_OWN_SHARE = 0.5  # of an input's worth: a load that gets less of it has only its crosstalk
_LEAST_SWING = 0.05  # of its peak, by which a foot's load varies

Still = NDArray[np.bool_]  # for each input


def without_dead(
    wiring: ColumnWiring, excerpt: Floats, up: int, rate_hz: float, reading: FileReading
) -> ColumnWiring:
    """Leave out the loads that rest on a dead column. The wiring is in SI units already."""
    if reading.options.as_stated:
        return wiring
    vertical = np.arange(3) == up
    loads = wiring.loads(excerpt) @ plates.rotation(geometry.floor_axes(vertical * 1.0)).T
    worth = np.zeros((excerpt.shape[1], 6))  # of each column's unit to each load
    for vector, part in [(wiring.force, slice(MX)), (wiring.moment, slice(MX, 6))]:
        if vector:
            worth[vector.columns, part] += np.abs(vector.weights)
    if wiring.point and not wiring.moment:
        worth[wiring.point.columns, MX:] += np.abs(wiring.point.weights) * physics.span(
            loads[:, FZ]
        )
    worth /= plates.LEVERS_M
    used = np.flatnonzero(worth.any(axis=1))
    newtons = np.linalg.norm(worth[used], axis=1)
    dead = _mostly(_still_inputs(excerpt[:, used], newtons, loads, rate_hz).values(), len(used))
    spoilt = (worth[used] > _OWN_SHARE * newtons[:, None])[dead].any(axis=0)
    if spoilt[up]:
        raise RecordingError(
            "one of a plate's vertical sensors is dead or stuck under load. Mend it, leave the "
            "plate out with --plates, or give --as-stated"
        )
    if spoilt[:MX].any():
        wiring = replace(wiring, force=wiring.force.scaled(vertical * 1.0))
    if spoilt[MX:][~vertical].any():
        wiring = replace(wiring, moment=None, point=None)
    elif spoilt[MX + up] and wiring.moment:
        wiring = replace(wiring, moment=wiring.moment.scaled(~vertical * 1.0))
    return as_measured(wiring, excerpt, up) if spoilt.any() else wiring


def alive_in(blocks: Iterable[Block], layout: Layout) -> list[ChannelSet]:
    """Return each plate's channels, less those that its steps show to be dead."""
    stills: list[list[Still]] = [[] for _ in layout.plates]
    for block in blocks:
        for at, still in enumerate(stills):
            still += _still_loads(block.loads[:, at], layout.plates[at], layout.rate_hz).values()
    return [
        _alive(plate, _mostly(still, 6)) for plate, still in zip(layout.plates, stills, strict=True)
    ]


def spoilt_steps(layout: Layout, loads: Floats) -> Iterator[tuple[int, int]]:
    """Yield the middle row and the plate of each step under which a channel is dead."""
    for at, plate in enumerate(layout.plates):
        if plate.channels is not ChannelSet.FZ:
            for row, still in _still_loads(loads[:, at], plate, layout.rate_hz).items():
                if _alive(plate, still) is not plate.channels:
                    yield row, at


def note_lost(at: int, declared: ChannelSet, alive: ChannelSet, reading: FileReading) -> None:
    """Say what a plate has lost, of the channels that the user wants."""
    wanted = declared & ChannelSet(reading.options.channels or declared)
    shear, cop = wanted.has_shear > alive.has_shear, wanted.has_cop > alive.has_cop
    if lost := " and ".join(["the shear"] * shear + ["the centre of pressure"] * cop):
        reading.repairs(
            f"Plate {at + 1} has a dead or missing channel in {lost}, so it is read as {alive}"
        )


def _alive(plate: Plate, dead: Still) -> ChannelSet:
    return plate.channels & ChannelSet.of(shear=not dead[:FZ].any(), cop=not dead[MX:MZ].any())


def _mostly(stills: Collection[Still], inputs: int) -> Still:
    """Mark the inputs that are still under half of the steps or more."""
    return np.mean(list(stills), axis=0) >= 0.5 if stills else np.zeros(inputs, bool)


def _still_loads(loads: Floats, plate: Plate, rate_hz: float) -> dict[int, Still]:
    in_plate_axes = loads @ plates.to_floor(plate.yaw_rad) if plate.yaw_rad else loads
    return _still_inputs(in_plate_axes, 1 / plates.LEVERS_M, loads, rate_hz)


def _still_inputs(
    inputs: Floats, newtons: Floats, loads: Floats, rate_hz: float
) -> dict[int, Still]:
    """Mark the inputs that stay still under each step, by its middle row. `loads` has z up."""
    size = max(round(rate_hz / stillness.ROW_HZ), 1)
    sign = physics.load_sign(loads[::size, FZ])
    load_n = sign * loads[::size, FZ]
    load_n -= physics.extremes(load_n)[0]
    found = {}
    for contact in physics.contacts(np.flatnonzero(load_n > physics.LOADED_N)):
        seconds, peak_n = len(contact) * size / rate_hz, load_n[contact].max()
        walked = stillness.CONTACT_S[0] <= seconds <= stillness.CONTACT_S[1]
        if not (walked and stillness.is_telling(seconds, peak_n)):
            continue
        samples = slice(contact[0] * size, (contact[-1] + 1) * size)
        rows = stillness.in_windows(inputs[samples], size).mean(axis=1)
        still = stillness.movement(rows) <= stillness.least_movement(_noise(rows), newtons, peak_n)
        if not still.any() or _is_foot(
            sign * stillness.in_windows(loads[samples], size).mean(1), seconds
        ):
            found[(samples.start + samples.stop) // 2] = still
    return found


def _noise(rows: Floats) -> Floats:
    """Return a contact's own roughness, since a file's empty plate may be zeroed or absent."""
    return stillness.movement(np.diff(rows, 2, axis=0)) / np.sqrt(6)


def _is_foot(loads: Floats, seconds: float) -> bool:
    """A parcel's weight is steady, and wheels roll on: sound inputs are still under both."""
    fz_n = loads[:, FZ]
    least_n = max(_LEAST_SWING * fz_n.max(), stillness.MOVED * float(_noise(fz_n)))
    varies = stillness.movement(fz_n) > least_n
    return bool(varies) and not stillness.is_wheeled(loads, seconds)
