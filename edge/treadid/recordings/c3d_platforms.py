"""What a C3D file's FORCE_PLATFORM group says of each plate."""

from dataclasses import dataclass

import numpy as np

from treadid.errors import RecordingError
from treadid.recordings.c3d_parameters import Parameters
from treadid.recordings.options import FileReading
from treadid.recordings.units import LENGTH_UNITS, unit_size
from treadid.signals import Floats

_CHANNELS_OF_TYPE = {1: 6, 2: 6, 3: 8, 4: 6}


class NotExported(RecordingError):
    """A plate's channels are not in the file."""


@dataclass(frozen=True, eq=False)
class Platform:
    kind: int
    channels: list[int]  # from 0
    units: list[str]  # of those channels
    length_m: float  # the size of the file's unit
    corners_m: Floats  # (4, 3)
    origin_m: Floats
    calibration: Floats  # (6, 6); zeros if the file gives none
    cop_polynomial: Floats  # (2, 6); likewise


def platform_of(
    parameters: Parameters, plate: int, analog_channels: int, reading: FileReading
) -> Platform:
    def share(name: str, length: int) -> Floats:
        return _part(parameters.numbers(f"FORCE_PLATFORM:{name}"), plate, length)

    kind, listed = int(share("TYPE", 1)[0]), _channels(parameters, plate)
    if kind not in _CHANNELS_OF_TYPE and listed.any():
        raise RecordingError(
            f"plate {plate + 1} is of C3D type {kind}, and treadid reads types 1 to 4. "
            "Export it as type 2, or leave it out with --plates"
        )
    width = _CHANNELS_OF_TYPE.get(kind, 6)
    channels = listed[:width]
    if len(channels) < width or channels.min() < 1 or channels.max() > analog_channels:
        raise NotExported(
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
    origin_m = share("ORIGIN", 3) * length_m
    if kind == 3 and not origin_m[:2].all() and reading.options.channels not in ("forces", "fz"):
        reading.note(
            f"Plate {plate + 1} is of type 3 but has no ORIGIN to say where its sensors are, so "
            "its moments are left out (--channels)."
        )
    indexes = [int(channel) - 1 for channel in channels]
    return Platform(
        kind,
        indexes,
        [parameters.text("ANALOG:UNITS", index) for index in indexes],
        length_m,
        share("CORNERS", 12).reshape(4, 3) * length_m,
        origin_m,
        calibration,
        share("FPCOPPOLY", 12).reshape(2, 6),
    )


def count_of(parameters: Parameters) -> int:
    return max(int(parameters.number("FORCE_PLATFORM:USED")), 0)


def _length_unit_m(parameters: Parameters, reading: FileReading) -> float:
    """Return the size of POINT:UNITS, unless that is missing or makes the plates absurd."""
    stated_m = unit_size(parameters.text("POINT:UNITS"), LENGTH_UNITS) or LENGTH_UNITS["mm"]
    corners = _part(parameters.numbers("FORCE_PLATFORM:CORNERS"), 0, 12 * count_of(parameters))
    corners = corners.reshape(-1, 4, 3)
    diagonal = np.linalg.norm(corners[:, 0] - corners[:, 2], axis=1).max()
    sizes_m = (stated_m, LENGTH_UNITS["mm"], LENGTH_UNITS["m"], LENGTH_UNITS["cm"])
    shown_m = next((size_m for size_m in sizes_m if 0.2 < diagonal * size_m < 4), stated_m)
    return reading.unit("plates' corners", stated_m, shown_m)


def _part(values: Floats, index: int, length: int) -> Floats:
    """Return one plate's share of a parameter, or zeros if the file lacks it."""
    part = values[index * length : (index + 1) * length]
    return part if len(part) == length and np.isfinite(part).all() else np.zeros(length)


def _channels(parameters: Parameters, plate: int) -> Floats:
    name = "FORCE_PLATFORM:CHANNEL"
    channels, listed = parameters.numbers(name), parameters.rows(name)
    if listed == len(channels):  # one flat list for all plates
        listed //= count_of(parameters)
    return _part(channels, plate, listed)


def _calibration(parameters: Parameters, plate: int) -> Floats:
    """Return a plate's 6 by 6 matrix. Beside eight-channel plates it is stored padded."""
    stored = parameters.dimensions("FORCE_PLATFORM:CAL_MATRIX")[:2]
    rows, columns = stored if len(stored) == 2 and set(stored) <= {6, 8} else (6, 6)
    matrix = _part(parameters.numbers("FORCE_PLATFORM:CAL_MATRIX"), plate, rows * columns)
    return matrix.reshape(columns, rows).T[:6, :6]
