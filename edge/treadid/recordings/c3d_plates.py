"""Force plates of types 1 to 4 in a C3D file, or else its channels that are labelled as forces."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from treadid import plates
from treadid.errors import RecordingError
from treadid.recordings import geometry, limits, physics, plausible
from treadid.recordings.c3d_file import Analog, C3dFile
from treadid.recordings.c3d_platforms import NotExported, Platform, count_of, platform_of
from treadid.recordings.failed import without_dead
from treadid.recordings.options import FileReading
from treadid.recordings.samples import survey
from treadid.recordings.stream import Stream, stream_of
from treadid.recordings.units import FORCE_UNITS, LENGTH_UNITS, MOMENT_UNITS, unit_size
from treadid.recordings.wiring import ColumnWiring, Vector, as_measured
from treadid.signals import FZ, MX, MZ, Floats

_LONGEST_PLATE_MM = 5000  # a foot's moments in N*mm run to tens of thousands
_PLATE_REACH_M = 0.6


def read(path: Path, reading: FileReading) -> Stream:
    file = C3dFile(path, reading)
    if not (count := count_of(file.parameters)):
        return _read_labelled(file, reading)
    limits.check_plates(count, reading.options)
    if not file.samples():
        raise RecordingError(
            "it declares force plates but holds no analog samples. Export it with its analog data"
        )
    limits.check_rate(rate_hz := reading.rate_hz(file.rate_hz()))
    platforms = _exported(file, count, reading)
    used = [channel for platform in platforms.values() for channel in platform.channels]
    platforms = {  # from here on, a channel is a column of the samples
        at: replace(platform, channels=list(map(used.index, platform.channels)))
        for at, platform in platforms.items()
    }
    analog = Analog(file, used)
    forces = [_vectors(platform, reading)[0] for platform in platforms.values()]
    samples = survey(analog.pieces, forces, file.samples())
    excerpt = samples.excerpt

    platforms = _truly_typed(platforms, excerpt, rate_hz, reading)
    own = {at: _wiring(platform, excerpt, reading) for at, platform in platforms.items()}
    own = {at: without_dead(wiring, excerpt, FZ, rate_hz, reading) for at, wiring in own.items()}
    votes = sum(physics.z_up_votes(wiring.loads(excerpt)) for wiring in own.values())
    corners_m = np.array([platform.corners_m for platform in platforms.values()])
    floor = geometry.floor_under(corners_m, votes, reading)
    if votes > 0 and not corners_m.any():
        geometry.note_vertical(FZ, down=False, shown=True, reading=reading)
    outlines = {at: geometry.outline_of(p.corners_m, floor, votes) for at, p in platforms.items()}
    turned = geometry.onto_floor(own, outlines, excerpt, reading)
    placed = [(outlines[at].plate, turned[at]) if at in turned else None for at in range(count)]
    columns = [platforms[at].channels if at in platforms else [] for at in range(count)]
    stream = stream_of(samples, rate_hz, placed, reading, partial(analog.saturation, columns))
    return replace(stream, first_time_s=file.first_time_s())


def _exported(file: C3dFile, count: int, reading: FileReading) -> dict[int, Platform]:
    """Labs leave plates in their set-up that are not wired to any channel, or not exported."""
    platforms, missing = {}, []
    for at in filter(reading.options.wants, range(count)):
        try:
            platforms[at] = platform_of(file.parameters, at, file.channels, reading)
        except NotExported as error:
            missing.append(error)
            reading.note(f"Plate {at + 1} has no data in the file, so it is skipped (--plates).")
    if missing and (len(reading.options.plates) or not platforms):
        raise missing[0]
    return platforms


def _read_labelled(file: C3dFile, reading: FileReading) -> Stream:
    from treadid.recordings import columns, placing, table
    from treadid.recordings.assembly import Axes

    labels, units = (
        [file.parameters.text(f"ANALOG:{name}", channel) for channel in range(file.channels)]
        for name in ("LABELS", "UNITS")
    )
    if not any(map(columns.names_a_signal, labels)) or not file.samples():
        raise RecordingError(
            "it has no force plates. Use a walking trial, exported with its force plate data"
        )
    layout = columns.in_numbered_order(columns.find_plates(labels, units))
    used = table.signal_columns(layout)
    analog = Analog(file, used)
    found = table.surveyed(analog.pieces, file.samples(), layout, used, reading)
    reading.note(
        "It describes no plates, so they are found from the channels' labels and units (--plates)."
    )
    saturation = partial(analog.saturation, [table.signal_columns([p]) for p in found.plates])
    found = replace(found, rate_hz=file.rate_hz(), axes=Axes.DOWN, start_s=file.first_time_s())
    return placing.stream_table(found, reading, saturation)


def _truly_typed(
    platforms: dict[int, Platform], excerpt: Floats, rate_hz: float, reading: FileReading
) -> dict[int, Platform]:
    """TYPE may lie about whether the calibration matrix has yet to be applied."""

    def vertical() -> list[Floats]:
        return [_vectors(p, reading)[0].of(excerpt)[:, FZ] for p in platforms.values()]

    def retype(old: int, new: int) -> None:
        for at, platform in platforms.items():
            fault = f"Plate {at + 1} claims type {old}, but weighs a person as type {new}"
            if platform.kind == old and platform.calibration.any() and reading.repairs(fault):
                platforms[at] = replace(platform, kind=new)

    platforms = dict(platforms)
    stated = [unit_size(_unit(platform, 0), FORCE_UNITS) for platform in platforms.values()]
    assumed = not reading.options.force_unit and not any(stated)
    as_typed = vertical()
    if plausible.is_too_heavy(as_typed, rate_hz):
        retype(4, 2)
    elif plausible.is_too_light(as_typed):
        # In stated newtons one light contact is the rim of a foot, but two are a walk.
        if assumed or sum(plausible.is_too_light([plate]) for plate in as_typed) > 1:
            retype(2, 4)
        if assumed:
            plausible.check_unstated_unit(vertical())
    return platforms


def _unit(platform: Platform, channel: int) -> str:
    """Return a channel's stated unit. Type 4 states those from before its matrix."""
    return "" if platform.kind == 4 else platform.units[channel]


def _force_unit_n(platform: Platform, reading: FileReading) -> float:
    units = (_unit(platform, 0), reading.options.force_unit)
    return next(filter(None, (unit_size(unit, FORCE_UNITS) for unit in units)), 1.0)


def _vectors(platform: Platform, reading: FileReading) -> tuple[Vector, Vector]:
    """Return the force in N, and the three values after it, scaled by the same unit of force."""
    if platform.kind == 3:
        a_m, b_m, depth_m = np.abs(platform.origin_m)
        matrix = plates.kistler(a_m, b_m, -depth_m)
    else:
        matrix = platform.calibration if platform.kind == 4 else np.eye(6)

    def vector(weights: Floats) -> Vector:
        used = np.flatnonzero(weights.any(axis=1))  # a blank moment must not blank the force
        return Vector([platform.channels[at] for at in used], weights[used])

    weights = matrix.T * _force_unit_n(platform, reading)
    return vector(weights[:, :MX]), vector(weights[:, MX:])


def _wiring(platform: Platform, excerpt: Floats, reading: FileReading) -> ColumnWiring:
    """Return the wiring to SI loads about the centre of the surface, in the plate's own axes."""
    force, rest = (vector.without_blanks(excerpt) for vector in _vectors(platform, reading))
    if platform.kind == 3:
        about_centre = rest if platform.origin_m[:2].all() else None
        wiring = as_measured(ColumnWiring(force, about_centre), excerpt, FZ)
        if not platform.cop_polynomial.any():
            return wiring
        return replace(wiring, correct=partial(_corrected, platform))
    force_n, length_m = _force_unit_n(platform, reading), platform.length_m
    loaded = excerpt[physics.under_load(force.of(excerpt)[:, FZ])]
    fz_n, values = force.of(loaded)[:, FZ], rest.of(loaded)
    travel = physics.spread(values[:, :2] / force_n)
    if _holds_point(platform, travel, reading):
        point_m = reading.unit(
            "centres of pressure", length_m, physics.mend_scale(length_m, travel)
        )
        torque_nm = reading.unit(
            "free moments", length_m, physics.torque_unit(values[:, 2], fz_n, length_m)
        )
        point = rest.scaled(np.array([1, 1, 0]) * point_m / force_n)
        torque = rest.scaled(np.array([0, 0, torque_nm]))
        return as_measured(ColumnWiring(force, None, point, torque), excerpt, FZ)
    stated_nm = unit_size(_unit(platform, MX), MOMENT_UNITS)
    lever_m = stated_nm / force_n if stated_nm else length_m
    shown_m = physics.mend_scale(lever_m, physics.spread(values[:, :2] / fz_n[:, None]))
    moment = rest.scaled(reading.unit("moments", lever_m, shown_m))
    origin_m = platform.origin_m
    # No sensor lies above its surface: many labs store ORIGIN from the surface to the sensor.
    if origin_m[2] > 0 and not reading.options.as_stated:
        origin_m = -origin_m
    return as_measured(ColumnWiring(force, moment), excerpt, FZ).then(
        plates.six_channel(origin_m.tolist())
    )


def _holds_point(platform: Platform, travel: float, reading: FileReading) -> bool:
    """Whether a plate gives a centre of pressure, as type 1 does. Some writers mix up 1 and 2."""
    claimed = platform.kind == 1
    possible = claimed or unit_size(_unit(platform, MX), LENGTH_UNITS) is not None
    shown = possible and travel < _LONGEST_PLATE_MM
    fault = f"A plate claims type {platform.kind}, but has the channels of type {1 if shown else 2}"
    return shown if shown != claimed and reading.repairs(fault) else claimed


def _corrected(platform: Platform, loads: Floats) -> Floats:
    """Take from the centre of pressure the error that the bending of Kistler's plate causes.

    For each axis, with u along it and v across, in the file's unit of length, that is
    (p1 v^4 + p2 v^2 + p3) u^3 + (p4 v^4 + p5 v^2 + p6) u.
    """
    point_m = np.nan_to_num(physics.centre_of_pressure(loads)).clip(-_PLATE_REACH_M, _PLATE_REACH_M)
    x, y = point_m.T / platform.length_m
    x_error, y_error = (
        np.polyval(terms[:3], across**2) * along**3 + np.polyval(terms[3:], across**2) * along
        for terms, along, across in zip(platform.cop_polynomial, (x, y), (y, x), strict=True)
    )
    # On an empty plate the point means nothing, and its error would be tared from every step.
    lever_n = np.where(np.abs(loads[:, FZ]) > physics.LOADED_N / 2, loads[:, FZ], 0.0)
    loads[:, MX:MZ] += np.column_stack([-y_error, x_error]) * platform.length_m * lever_n[:, None]
    return loads
