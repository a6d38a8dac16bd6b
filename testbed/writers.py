"""Write one walk in each vendor's layout, without using the readers' mathematics."""

import io
import re
import struct

import numpy as np
import openpyxl

from treadid.gait.analysis import analyse
from treadid.gait.features import features_of
from treadid.signals import LOADS
from treadid.simulator import Walker

RATE_HZ = 500
Y_UP = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])  # from floor axes to such a lab's
MIXING = np.diag([2.0, 2, 8, 900, 900, 400]) + np.triu(np.full((6, 6), 0.1), 1)


def walk(seed=3, **options):
    return Walker(seed).walk(seed=1, rate_hz=RATE_HZ, **options)


def curves_of(recording):
    (crossing,) = analyse(recording).passes
    assert len(crossing.steps) == 2
    return features_of([crossing]).curves[0]


def assert_same_walk(recording, expected, share=0.01):
    """Compare the curves of the pass, as a share of each channel's range."""
    curves, wanted = curves_of(recording), curves_of(expected)
    wanted = wanted[:, : curves.shape[1]]
    error = np.abs(curves - wanted).max(axis=(0, 2))
    np.testing.assert_array_less(error, share * np.ptp(wanted, axis=(0, 2)))


def plate_axes(yaw_rad, z_down=True):
    """Rows are the plate's x, y and z in floor axes."""
    x = np.array([np.cos(yaw_rad), np.sin(yaw_rad), 0])
    z = np.array([0, 0, -1.0 if z_down else 1.0])
    return np.array([x, np.cross(z, x), z])


def centre(recording, plate):
    return np.array([*recording.layout.plates[plate].centre_m, 0])


def corners(recording, plate, axes):
    quadrants = np.array([[1, 1, 0], [-1, 1, 0], [-1, -1, 0], [1, -1, 0]])
    return centre(recording, plate) + 0.3 * quadrants @ axes


def vectors(recording, plate, axes=None):
    """Return the reaction's force, moment, centre of pressure and free torque, from the centre."""
    force, moment = recording.loads[:, plate, :3], recording.loads[:, plate, 3:]
    fz_n = np.where(force[:, 2] != 0, force[:, 2], np.inf)
    point = np.cross([0, 0, 1], moment) / fz_n[:, None]
    torque = (moment - np.cross(point, force)) * [0, 0, 1]
    return [v if axes is None else v @ axes.T for v in (force, moment, point, torque)]


def lines(rows, delimiter):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows)


def numbers(*columns):
    return [[f"{value:.7g}" for value in row] for row in np.column_stack(columns)]


def count(recording):
    return np.arange(len(recording.loads))


def vicon(recording):
    titles, names, units, columns = ["", ""], ["Frame", "Sub Frame"], ["", ""], []
    for device, plate in [("Plate #1 - ", 0), ("Plate #2 - ", 1), ("Combined ", 0)]:
        force, moment, point, _ = vectors(recording, plate)
        columns += [-force, -1000 * moment, 1000 * (point + centre(recording, plate))]
        for title, letter, unit in [
            ("Force", "F", "N"),
            ("Moment", "M", "N.mm"),
            ("CoP", "C", "mm"),
        ]:
            titles += [device + title, "", ""]
            names += [letter + axis for axis in "xyz"]
            units += [unit] * 3
    frames = np.divmod(count(recording) + 503, 5)
    events = [["Events"], [100], ["Subject", "Context", "Name"], ["W", "Left", "Foot Off", 1.2], []]
    devices = [["Devices"], [RATE_HZ], titles, names, units, *numbers(*frames, *columns), []]
    markers = [["Trajectories"], [100], ["Frame", "Sub Frame", "X", "Y", "Z"], [1, 0, 1, 2, 3]]
    return {"walk.csv": lines(events + devices + markers, ",")}


def qualisys(recording, world=False, named=True):
    files = {}
    for plate, yaw_rad in enumerate((0.0, np.pi / 2)):
        axes = plate_axes(yaw_rad)
        force, moment, point, _ = vectors(recording, plate, None if world else axes)
        if world:
            columns = [force, moment, 1000 * (point + centre(recording, plate))]
        else:  # applied, with moments about a sensor 40 mm down
            columns = [-force, -moment - np.cross([0, 0, -0.04], force), 1000 * point]
        rows = [
            ["NO_OF_SAMPLES", len(force)],
            ["FREQUENCY", RATE_HZ],
            ["DESCRIPTION", f"Force data in {'world (lab)' if world else 'local'} coordinates"],
            ["FORCE_PLATE_NAME", f"Plate {plate + 1}"],
        ]
        quadrants = ["POSX_POSY", "NEGX_POSY", "NEGX_NEGY", "POSX_NEGY"]
        for name, corner in zip(quadrants, 1000 * corners(recording, plate, axes), strict=True):
            rows += [
                [f"FORCE_PLATE_CORNER_{name}_{'XYZ'[n]}", f"{corner[n]:.2f}"] for n in range(3)
            ]
        if named:
            signals = [f"{name}_{axis}" for name in ("Force", "Moment", "COP") for axis in "XYZ"]
            rows.append(["SAMPLE", "TIME", *signals])
            columns = [count(recording) + 1, count(recording) / RATE_HZ, *columns]
        files[f"walk_f_{plate + 1}.tsv"] = lines(rows + numbers(*columns), "\t")
    return files


def bioware(recording):
    names = ["Fx", "Fy", "Fz", "|Ft|", "Mx", "My", "Mz", "Ax", "Ay", "COM px"]
    columns = [count(recording) / RATE_HZ]
    for plate, yaw_rad in enumerate((0.0, np.pi)):
        force, moment, point, _ = vectors(recording, plate, plate_axes(yaw_rad))
        about_sensors = -moment - np.cross([0, 0, -0.05], force)
        columns += [-force, force[:, 2], about_sensors, point[:, :2], point[:, 0]]
    rows = [
        ["BioWare Version 5.4.3.0 Export"],
        ["Device:", *["9287CA"] * 20],
        ["Samples (#):", *[len(recording.loads)] * 20],
        ["Rate (Hz):", *[f"{RATE_HZ:.6f}"] * 20],
        ["Name", "Private Person"],
        ["abs time (s)", *names * 2],
        ["", *["N", "N", "N", "N", "N m", "N m", "N m", "m", "m", "m"] * 2],
    ]
    return {"walk.txt": lines(rows + numbers(*columns), "\t")}


def amti(recording, timed=True, force_n=1.0, length_m=1.0):
    columns = [count(recording) / RATE_HZ] if timed else []
    for plate in (0, 1):
        force, moment, _, _ = vectors(recording, plate, plate_axes(0.0))
        columns += [-force / force_n, -moment / force_n / length_m]
    return {"walk.txt": lines(numbers(*columns), ",")}


def opensim(
    recording, patterns=("{}_ground_force_v", "{}_ground_force_p", "{}_ground_torque_"), mm=1
):
    names, columns = ["time"], [count(recording) / RATE_HZ]
    for plate in (0, 1):
        force, _, point, torque = vectors(recording, plate, Y_UP)
        columns += [force, mm * (point + Y_UP @ centre(recording, plate)), mm * torque]
        names += [pattern.format(plate + 1) + axis for pattern in patterns for axis in "xyz"]
    rows = [["walk"], ["version=1"], [f"nRows={len(recording.loads)}"], ["endheader"], names]
    return {"walk.mot": lines(rows + numbers(*columns), "\t")}


def cortex(recording):
    names, columns = ["#Sample"], [count(recording) + 1]
    for plate in (0, 1):
        force, _, point, torque = vectors(recording, plate)
        point = np.where(force[:, 2:] > 0.01, point, 0) + centre(recording, plate)
        columns += [force, 1000 * point, 1000 * torque[:, 2]]
        names += [f"{name}{plate + 1}" for name in ("FX", "FY", "FZ", "X", "Y", "Z", "MZ")]
    rows = [["[Force Data]"], ["NumberOfForcePlates=2"], [f"SampleRate={RATE_HZ:.6f}"]]
    rows += [[f"NumberOfSamples={len(recording.loads)}"], names]
    return {"walk.forces": lines(rows + numbers(*columns), "\t")}


def table(recording, name="{q}{a}{p}", scales=(1, 1), axes=None):
    names, columns = ["time"], [count(recording) / RATE_HZ]
    for plate in (0, 1):
        force, moment, _, _ = vectors(recording, plate, axes)
        columns += [force * scales[0], moment * scales[1]]
        for letter, word in [("F", "Force"), ("M", "Moment")]:
            facts = {"q": letter, "word": word, "p": plate + 1, "side": ("Left", "Right")[plate]}
            names += [name.format(a=axis, A=axis.upper(), **facts) for axis in "xyz"]
    return {"walk.csv": lines([names, *numbers(*columns)], ",")}


def visual3d(recording):
    """With a filtered copy of each force, which is no further plate."""
    header = [
        ["", "", "", "", "ITEM"],
        ["walk.c3d", "ANALOGTIME", "FRAME_NUMBERS", "ORIGINAL", "X"],
    ]
    columns = [count(recording) + 1, count(recording) / RATE_HZ]
    for plate in (0, 1):
        force, _, point, torque = vectors(recording, plate)
        point = np.where(force[:, 2:] > 0.01, point, 0) + centre(recording, plate)
        columns += [force, point, torque, 0.9 * force]
        kinds = [(kind, "ORIGINAL") for kind in ("FORCE", "COFP", "FREEMOMENT")]
        for kind, folder in [*kinds, ("FORCE", "PROCESSED")]:
            header += [["walk.c3d", f"FP{plate + 1}", kind, folder, axis] for axis in "XYZ"]
    return {"walk.txt": lines([*zip(*header, strict=True), *numbers(*columns)], "\t")}


def commented(recording):
    """A header of values with // and their meanings, and no time column."""
    names = ["Sample #", *(f"{name}{plate}" for plate in (1, 2) for name in LOADS)]
    header = [["lab 2", "// User ID"], [f"{RATE_HZ:.3f}", "// Sampling rate"], ["9.5", "// Period"]]
    rows = numbers(count(recording), recording.loads[:, 0], recording.loads[:, 1])
    return {"walk.txt": lines([*header, [], names, *rows], "\t")}


def dflow(recording, stamps_s=None):
    names = [
        f"FP{plate}.{kind}{axis}" for plate in "12" for kind in ("For", "Mom") for axis in "XYZ"
    ]
    stamps_s = count(recording) / RATE_HZ if stamps_s is None else stamps_s
    loads = (np.hstack(vectors(recording, plate, Y_UP)[:2]) for plate in (0, 1))
    rows = numbers(count(recording) + 7000, *loads)
    rows = [[f"{81 + stamp_s:.6f}", *row] for stamp_s, row in zip(stamps_s, rows, strict=True)]
    return {"walk.txt": lines([["TimeStamp", "FrameNumber", *names], *rows], "\t")}


def file_a_plate(recording, name="walk_FP{}.csv"):
    times_s = count(recording) / RATE_HZ
    return {
        name.format(plate + 1): lines(
            [["time", *LOADS], *numbers(times_s, recording.loads[:, plate])], ","
        )
        for plate in (0, 1)
    }


def workbook(files, notes_first=False):
    """Return the same files as .xlsx, with numbers as numbers."""

    def typed(cell):
        try:
            return float(cell)
        except ValueError:
            return cell or None

    saved = {}
    for name, text in files.items():
        book, content = openpyxl.Workbook(write_only=True), io.BytesIO()
        if notes_first:
            book.create_sheet("Notes").append(["Recorded on a Monday"])
        sheet = book.create_sheet("Forces")
        for line in text.splitlines():
            sheet.append(list(map(typed, re.split("[,\t]", line))))
        book.save(content)
        saved[f"{name.rsplit('.', 1)[0]}.xlsx"] = content.getvalue()
    return saved


def save(folder, files):
    """Write a recording's files, and return the last."""
    for name, content in files.items():
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder / name


def c3d_channels(recording, plate, kind, axes, origin_m, length_m):
    """Return one plate's channels as C3D stores them: the reaction, in the plate's axes."""
    force, moment, point, torque = vectors(recording, plate, axes)
    if kind == 1:
        return np.column_stack([force, point[:, :2] / length_m, torque[:, 2] / length_m])
    if kind != 3:
        return np.hstack([force, (moment + np.cross(origin_m, force)) / length_m])
    # Four sensors at (+-a, +-b), each sharing the load as a rigid plate would.
    a, b, depth = origin_m
    (fx, fy, fz), (mx, my, mz) = force.T, (moment + np.cross([0, 0, depth], force)).T
    shear = [fx / 2 - mz / 4 / b, fx / 2 + mz / 4 / b, fy / 2 + mz / 4 / a, fy / 2 - mz / 4 / a]
    quadrants = [(1, 1), (-1, 1), (-1, -1), (1, -1)]
    return np.column_stack(shear + [(fz + y * mx / b - x * my / a) / 4 for x, y in quadrants])


def c3d(
    recording,
    kinds=(2, 2),
    yaws_rad=(0.0, np.pi),
    lab=None,
    unit="mm",
    storage="f4",
    order="<",
    offset=0,
    sign=1,
    z_down=True,
    scans=5,
    changes=None,
    again=None,
    slope=None,
):
    """Return a C3D file.

    `changes` replaces parameters, and drops those set to None. `again` stores some a second time,
    in a second copy of their group. `slope` is a rotation that tilts each plate about its centre.
    """
    length_m = {"mm": 0.001, "m": 1.0}[unit]
    analog, places, origins, numbered = [], [], [], np.zeros((len(kinds), 8))
    for plate, (kind, yaw_rad) in enumerate(zip(kinds, yaws_rad, strict=True)):
        axes = plate_axes(yaw_rad, z_down) @ (np.eye(3) if slope is None else slope).T
        origin_m = np.array([0.12, 0.2, -0.045] if kind == 3 else [0.002, -0.001, -0.04])
        channels = sign * c3d_channels(recording, plate, kind, axes, origin_m, length_m)
        numbered[plate, : channels.shape[1]] = len(analog) + 1 + np.arange(channels.shape[1])
        analog += list(np.linalg.solve(MIXING, channels.T) if kind == 4 else channels.T)
        places.append(corners(recording, plate, axes) @ (np.eye(3) if lab is None else lab).T)
        origins.append(origin_m)
    frames = len(recording.loads) // scans
    analog = np.array(analog).T[: frames * scans]
    scales = np.abs(analog).max(axis=0) / 30000
    stored = analog / scales + offset
    parameters = {
        "POINT:UNITS": unit,
        "ANALOG:USED": np.int16(len(scales)),
        "ANALOG:RATE": np.float32(RATE_HZ),
        "ANALOG:GEN_SCALE": np.float32(0.5),
        "ANALOG:SCALE": np.float32(2 * scales),
        "ANALOG:OFFSET": np.full(len(scales), offset).astype(np.int16),
        "FORCE_PLATFORM:USED": np.int16(len(kinds)),
        "FORCE_PLATFORM:TYPE": np.int16(kinds),
        "FORCE_PLATFORM:CHANNEL": np.int16(numbered),
        "FORCE_PLATFORM:CORNERS": np.float32(places) / length_m,
        "FORCE_PLATFORM:ORIGIN": np.float32(origins) / length_m,
        "FORCE_PLATFORM:CAL_MATRIX": np.float32([MIXING.T] * len(kinds)),
    } | (changes or {})
    section = bytes([1, 80, 4, 84 if order == "<" else 86]) + _parameter_section(parameters, order)
    section += _parameter_section(again, order, first_group=5) if again else b""
    counts = (1, len(scales) * scans, 1, min(frames, 65535), 0)
    scale = -1.0 if storage == "f4" else 1.0
    header = struct.pack(f"{order}BB5HfHHf", 2, 80, *counts, scale, 6, scans, RATE_HZ / scans)
    words = np.hstack([np.zeros((frames, 4)), stored.reshape(frames, -1)])
    samples = (words if storage == "f4" else words.round()).astype(order + storage).tobytes()
    return {"walk.c3d": header.ljust(512, b"\0") + section.ljust(2048, b"\0") + samples}


def _parameter_section(parameters, order, first_group=1):
    def record(name, group, body):
        link = struct.pack(f"{order}h", len(body) + 3)
        return struct.pack("bb", len(name), group) + name.encode() + link + body + b"\0"

    groups = ["POINT", "ANALOG", "FORCE_PLATFORM", "TRIAL"]
    section = b"".join(record(name, -place, b"") for place, name in enumerate(groups, first_group))
    for key, value in parameters.items():
        if isinstance(value, str):
            body = struct.pack("bBB", -1, 1, len(value)) + value.encode()
        elif isinstance(value, list):
            body = struct.pack("bBBB", -1, 2, 4, len(value))
            body += "".join(text.ljust(4) for text in value).encode()
        elif value is not None:
            value = np.asarray(value)
            stored = value.astype(value.dtype.newbyteorder(order)).tobytes()
            body = bytes([value.itemsize, value.ndim, *value.shape[::-1]]) + stored
        else:
            continue
        group, name = key.split(":")
        section += record(name, groups.index(group) + first_group, body)
    return section
