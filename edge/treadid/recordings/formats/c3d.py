"""C3D files: force plates of types 1 to 4, or else analog channels that are labelled as forces.

Type 1 gives Fx Fy Fz, a centre of pressure and a free moment. Type 2 gives Fx Fy Fz Mx My Mz.
Type 3 gives Kistler's eight sensor forces. Type 4 is type 2 before its calibration matrix.
"""

from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from treadid import plates
from treadid.errors import RecordingError
from treadid.recordings import geometry, limits, physics
from treadid.recordings.formats.c3d_file import Analog, C3dFile, Parameters
from treadid.recordings.mending import without_dead
from treadid.recordings.options import FileReading
from treadid.recordings.stream import Stream, stream_of, take_excerpt
from treadid.recordings.units import FORCE_UNITS, LENGTH_UNITS, MOMENT_UNITS, unit_size
from treadid.recordings.wiring import ColumnWiring, Vector, as_measured
from treadid.signals import FZ, MX, MZ, Floats

_CHANNELS_OF_TYPE = {1: 6, 2: 6, 3: 8, 4: 6}

# A centre of pressure in mm varies by less than this, and moments in N*mm by far more.
_LONGEST_PLATE_MM = 5000
_PLATE_REACH_M = 0.6  # the furthest from its centre that Kistler's correction is evaluated


class _NotExportedError(RecordingError):
    """A plate's channels are not in the file."""


@dataclass(frozen=True, eq=False)
class _Platform:
    """What the file's FORCE_PLATFORM parameters say of one plate."""

    kind: int  # the C3D plate type
    channels: list[int]  # from 0
    units: list[str]  # of those channels
    length_m: float  # the size of the file's unit of length
    corners_m: Floats  # (4, 3)
    origin_m: Floats
    calibration: Floats  # (6, 6); zeros if the file gives none
    cop_polynomial: Floats  # (2, 6), Kistler's correction; zeros if the file gives none


def read(path: Path, reading: FileReading) -> Stream:
    """Open a C3D file, and wire each of its plates to the floor's frame."""
    file = C3dFile(path, reading)
    if not (count := _plate_count(file.parameters)):
        return _read_labelled(file, reading)
    limits.check_plates(count, reading.options.plates)
    if not file.samples():
        raise RecordingError(
            "it declares force plates but holds no analog samples. Export it with its analog data"
        )
    limits.check_rate(rate_hz := reading.sample_rate_hz(file.rate_hz()))
    platforms = _exported(file, count, reading)
    used = [channel for platform in platforms.values() for channel in platform.channels]
    platforms = {  # from here on, a channel is a column of the samples
        at: replace(platform, channels=list(map(used.index, platform.channels)))
        for at, platform in platforms.items()
    }
    analog = Analog(file, used)
    forces = [_vectors(platform, reading)[0] for platform in platforms.values()]
    samples = take_excerpt(analog.pieces, forces, file.samples())
    excerpt = samples.excerpt

    platforms = _with_true_types(platforms, excerpt, rate_hz, reading)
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


def _read_labelled(file: C3dFile, reading: FileReading) -> Stream:
    """Read a file that describes no plates as a table, with its channel labels as the header."""
    from treadid.recordings.tabular import columns, table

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
    found = table.table_of_pieces(analog.pieces, file.samples(), layout, used, reading)
    reading.note(
        "It describes no plates, so they are found from the channels' labels and units (--plates)."
    )
    saturation = partial(analog.saturation, [table.signal_columns([p]) for p in found.plates])
    found = replace(
        found, rate_hz=file.rate_hz(), axes=geometry.Axes.DOWN, start_s=file.first_time_s()
    )
    return table.stream_table(found, reading, saturation)


def _exported(file: C3dFile, count: int, reading: FileReading) -> dict[int, _Platform]:
    """Return the wanted plates that have data, by index.

    Labs often leave plates in their set-up that are not connected or not exported. Those are
    skipped with a note, unless the user asked for them or there are no others.
    """
    platforms, missing = {}, []
    for at in filter(reading.options.wants, range(count)):
        try:
            platforms[at] = _platform(file.parameters, at, file.channels, reading)
        except _NotExportedError as error:
            missing.append(error)
            reading.note(f"Plate {at + 1} has no data in the file, so it is skipped (--plates).")
    if missing and (len(reading.options.plates) or not platforms):
        raise missing[0]
    return platforms


def _plate_count(parameters: Parameters) -> int:
    return max(int(parameters.number("FORCE_PLATFORM:USED")), 0)


def _platform(
    parameters: Parameters, plate: int, analog_channels: int, reading: FileReading
) -> _Platform:
    """Read one plate's parameters. Raises _NotExportedError if the file lacks its channels."""

    def parameter(name: str, length: int) -> Floats:
        return _plate_values(parameters.numbers(f"FORCE_PLATFORM:{name}"), plate, length)

    kind, listed = int(parameter("TYPE", 1)[0]), _channels(parameters, plate)
    if kind not in _CHANNELS_OF_TYPE and listed.any():
        raise RecordingError(
            f"plate {plate + 1} is of C3D type {kind}, and treadid reads types 1 to 4. "
            "Export it as type 2, or leave it out with --plates"
        )
    width = _CHANNELS_OF_TYPE.get(kind, 6)
    channels = listed[:width]
    if len(channels) < width or channels.min() < 1 or channels.max() > analog_channels:
        raise _NotExportedError(
            f"plate {plate + 1} needs {width} analog channels that the file does not have. "
            "Export it with all its analog data"
        )
    calibration = _calibration(parameters, plate)
    if kind == 4 and not calibration.any():
        raise RecordingError(
            f"plate {plate + 1} is of type 4 but has no calibration matrix. "
            "Export it with FORCE_PLATFORM:CAL_MATRIX, or as type 2"
        )
    length_m = _length_unit_m(parameters, reading)
    origin_m = parameter("ORIGIN", 3) * length_m
    if kind == 3 and not origin_m[:2].all() and reading.options.channels not in ("forces", "fz"):
        reading.note(
            f"Plate {plate + 1} is of type 3 but has no ORIGIN to say where its sensors are, so "
            "its moments are left out (--channels)."
        )
    indexes = [int(channel) - 1 for channel in channels]
    return _Platform(
        kind,
        indexes,
        [parameters.text("ANALOG:UNITS", index) for index in indexes],
        length_m,
        parameter("CORNERS", 12).reshape(4, 3) * length_m,
        origin_m,
        calibration,
        parameter("FPCOPPOLY", 12).reshape(2, 6),
    )


def _length_unit_m(parameters: Parameters, reading: FileReading) -> float:
    """Return the size of POINT:UNITS, unless that is missing or makes the plates absurd."""
    stated_m = unit_size(parameters.text("POINT:UNITS"), LENGTH_UNITS) or LENGTH_UNITS["mm"]
    corners = _plate_values(
        parameters.numbers("FORCE_PLATFORM:CORNERS"), 0, 12 * _plate_count(parameters)
    )
    corners = corners.reshape(-1, 4, 3)
    diagonal = np.linalg.norm(corners[:, 0] - corners[:, 2], axis=1).max()
    sizes_m = (stated_m, LENGTH_UNITS["mm"], LENGTH_UNITS["m"], LENGTH_UNITS["cm"])
    shown_m = next((size_m for size_m in sizes_m if 0.2 < diagonal * size_m < 4), stated_m)
    return reading.mended_unit("plates' corners", stated_m, shown_m)


def _plate_values(values: Floats, index: int, length: int) -> Floats:
    """Return one plate's values from a parameter that lists all plates', or zeros if absent."""
    own = values[index * length : (index + 1) * length]
    return own if len(own) == length and np.isfinite(own).all() else np.zeros(length)


def _channels(parameters: Parameters, plate: int) -> Floats:
    """Return a plate's analog channel numbers, which count from 1."""
    name = "FORCE_PLATFORM:CHANNEL"
    channels, listed = parameters.numbers(name), parameters.rows(name)
    if listed == len(channels):  # one flat list for all plates
        listed //= _plate_count(parameters)
    return _plate_values(channels, plate, listed)


def _calibration(parameters: Parameters, plate: int) -> Floats:
    """Return a plate's 6 by 6 matrix. In a file with eight-channel plates it is padded."""
    stored = parameters.dimensions("FORCE_PLATFORM:CAL_MATRIX")[:2]
    rows, columns = stored if len(stored) == 2 and set(stored) <= {6, 8} else (6, 6)
    matrix = _plate_values(parameters.numbers("FORCE_PLATFORM:CAL_MATRIX"), plate, rows * columns)
    return matrix.reshape(columns, rows).T[:6, :6]


def _with_true_types(
    platforms: dict[int, _Platform], excerpt: Floats, rate_hz: float, reading: FileReading
) -> dict[int, _Platform]:
    """Swap types 2 and 4 where the forces are a person's only under the other type.

    Files are sometimes wrong about whether the calibration matrix has been applied already.
    """

    def vertical() -> list[Floats]:
        return [_vectors(p, reading)[0].of(excerpt)[:, FZ] for p in platforms.values()]

    def retype(old: int, new: int) -> None:
        for at, platform in platforms.items():
            fault = f"Plate {at + 1} claims type {old}, but weighs a person as type {new}"
            if platform.kind == old and platform.calibration.any() and reading.may_repair(fault):
                platforms[at] = replace(platform, kind=new)

    platforms = dict(platforms)
    stated = [unit_size(_stated_unit(platform, 0), FORCE_UNITS) for platform in platforms.values()]
    assumed = not reading.options.force_unit and not any(stated)
    as_typed = vertical()
    if physics.is_too_heavy(as_typed, rate_hz):
        retype(4, 2)
    elif physics.is_too_light(as_typed):
        # If the file states its unit, one light plate may have caught only the edge of a foot.
        # Two light plates mean that the scale is wrong.
        if assumed or sum(physics.is_too_light([plate]) for plate in as_typed) > 1:
            retype(2, 4)
        if assumed:
            physics.check_unstated_unit(vertical())
    return platforms


def _stated_unit(platform: _Platform, channel: int) -> str:
    """Return a channel's stated unit. Type 4's are ignored: they apply before the matrix."""
    return "" if platform.kind == 4 else platform.units[channel]


def _force_unit_n(platform: _Platform, reading: FileReading) -> float:
    units = (_stated_unit(platform, 0), reading.options.force_unit)
    return next(filter(None, (unit_size(unit, FORCE_UNITS) for unit in units)), 1.0)


def _vectors(platform: _Platform, reading: FileReading) -> tuple[Vector, Vector]:
    """Return the force in N, and the other three channels scaled by the same factor.

    The other three are moments, or for type 1 the centre of pressure and the free moment.
    """
    if platform.kind == 3:
        a_m, b_m, depth_m = np.abs(platform.origin_m)
        matrix = plates.kistler(a_m, b_m, -depth_m)
    else:
        matrix = platform.calibration if platform.kind == 4 else np.eye(6)

    def vector(weights: Floats) -> Vector:
        used = np.flatnonzero(weights.any(axis=1))  # so that a blank moment spoils no force
        return Vector([platform.channels[at] for at in used], weights[used])

    weights = matrix.T * _force_unit_n(platform, reading)
    return vector(weights[:, :MX]), vector(weights[:, MX:])


def _wiring(platform: _Platform, excerpt: Floats, reading: FileReading) -> ColumnWiring:
    """Return the wiring to SI loads about the centre of the surface, in the plate's own axes."""
    force, rest = (vector.without_blanks(excerpt) for vector in _vectors(platform, reading))
    if platform.kind == 3:
        about_centre = rest if platform.origin_m[:2].all() else None
        wiring = as_measured(ColumnWiring(force, about_centre), excerpt, FZ)
        if not platform.cop_polynomial.any():
            return wiring
        return replace(wiring, correct=partial(_bending_corrected, platform))
    force_n, length_m = _force_unit_n(platform, reading), platform.length_m
    loaded = excerpt[physics.under_load(force.of(excerpt)[:, FZ])]
    fz_n, values = force.of(loaded)[:, FZ], rest.of(loaded)
    travel = physics.central_range(values[:, :2] / force_n)
    if _holds_point(platform, travel, reading):
        point_m = reading.mended_unit(
            "centres of pressure", length_m, physics.lever_unit(length_m, travel)
        )
        torque_nm = reading.mended_unit(
            "free moments", length_m, physics.torque_unit(values[:, 2], fz_n, length_m)
        )
        point = rest.scaled(np.array([1, 1, 0]) * point_m / force_n)
        torque = rest.scaled(np.array([0, 0, torque_nm]))
        return as_measured(ColumnWiring(force, None, point, torque), excerpt, FZ)
    stated_nm = unit_size(_stated_unit(platform, MX), MOMENT_UNITS)
    lever_m = stated_nm / force_n if stated_nm else length_m
    shown_m = physics.lever_unit(lever_m, physics.central_range(values[:, :2] / fz_n[:, None]))
    moment = rest.scaled(reading.mended_unit("moments", lever_m, shown_m))
    origin_m = platform.origin_m
    # A positive z would put the sensor above the surface. Many labs store ORIGIN reversed.
    if origin_m[2] > 0 and not reading.options.as_stated:
        origin_m = -origin_m
    return as_measured(ColumnWiring(force, moment), excerpt, FZ).then(
        plates.six_channel(origin_m.tolist())
    )


def _holds_point(platform: _Platform, travel: float, reading: FileReading) -> bool:
    """Whether a plate gives a centre of pressure, as type 1 does. Some writers mix up 1 and 2."""
    claimed = platform.kind == 1
    possible = claimed or unit_size(_stated_unit(platform, MX), LENGTH_UNITS) is not None
    shown = possible and travel < _LONGEST_PLATE_MM
    fault = f"A plate claims type {platform.kind}, but has the channels of type {1 if shown else 2}"
    return shown if shown != claimed and reading.may_repair(fault) else claimed


def _bending_corrected(platform: _Platform, loads: Floats) -> Floats:
    """Correct the moments for the error in centre of pressure as a Kistler plate bends.

    For each axis, with u along it and v across, in the file's unit of length, the error is
    (p1 v^4 + p2 v^2 + p3) u^3 + (p4 v^4 + p5 v^2 + p6) u.
    """
    point_m = np.nan_to_num(plates.centre_of_pressure(loads)).clip(-_PLATE_REACH_M, _PLATE_REACH_M)
    x, y = point_m.T / platform.length_m
    x_error, y_error = (
        np.polyval(terms[:3], across**2) * along**3 + np.polyval(terms[3:], across**2) * along
        for terms, along, across in zip(platform.cop_polynomial, (x, y), (y, x), strict=True)
    )
    # Do not correct an empty plate. Its centre of pressure is noise, and taring would subtract the
    # false correction from every step.
    lever_n = np.where(np.abs(loads[:, FZ]) > physics.LOADED_N / 2, loads[:, FZ], 0.0)
    loads[:, MX:MZ] += np.column_stack([-y_error, x_error]) * platform.length_m * lever_n[:, None]
    return loads
