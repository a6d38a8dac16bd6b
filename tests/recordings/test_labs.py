"""Real files from many labs."""

import csv
import itertools
import json

import c3d
import numpy as np
import pytest

from testbed.writers import assert_same_walk, curves_of
from treadid.errors import RecordingError
from treadid.recordings import ReadOptions, read_recording
from treadid.recordings.formats.c3d_file import Analog, C3dFile
from treadid.recordings.options import FileReading
from treadid.signals import FZ

CAUSES = {
    "sydney_static_noplates.c3d": "no force plates",
    "standing_cop_only.txt": "centre of pressure but no force",
    "treadmill_volts.csv": "uncalibrated volts",
}


def test_every_file_is_read_at_its_rate_and_force_or_refused_with_its_cause(data):
    with (data / "labs" / "index.csv").open() as file:
        rows = list(csv.DictReader(file))
    assert {row["file"] for row in rows if row["expect"] == "error"} == set(CAUSES)
    for row in rows:
        path = data / "labs" / row["file"]
        if row["expect"] == "error":
            with pytest.raises(RecordingError, match=CAUSES[row["file"]]):
                read_recording(path)
            continue
        recording, rate_hz = read_recording(path), float(row["rate_hz"])
        assert recording.layout.rate_hz == rate_hz, path
        for plate, start_s, end_s, peak_n in json.loads(row["contacts"])[:2]:
            fz_n = recording.loads[round(start_s * rate_hz) : round(end_s * rate_hz), plate - 1, FZ]
            assert fz_n.max() == pytest.approx(peak_n, abs=1), path


@pytest.mark.parametrize(
    ("original", "copy"),
    [
        ("s10_type2_walk.c3d", "s10_type4_walk.c3d"),
        ("qualisys_amti_walk.c3d", "resaved_vicon.csv"),
        ("qualisys_amti_walk.c3d", "resaved_qualisys_f_1.tsv"),
        ("qualisys_amti_walk.c3d", "resaved_qualisys_f_2.tsv"),
    ],
)
def test_the_same_walk_gives_the_same_curves(data, original, copy):
    expected, curves = (
        curves_of(read_recording(data / "labs" / name)) for name in (original, copy)
    )
    weight_n = expected[:, FZ].mean()  # a fifth under body weight, so the check is strict
    error = np.abs(curves - expected).max(axis=(0, 2))
    # Moments are held to that force on a lever of a metre, and the centre of pressure to 5 mm.
    np.testing.assert_array_less(error, [0.01 * weight_n] * 6 + [0.005] * 2)


@pytest.mark.parametrize(
    "name", ["qualisys_amti_walk.c3d", "opensim_walk2.c3d", "s10_type4_walk.c3d"]
)
def test_loads_agree_with_ezc3d(data, name, ezc3d):
    oracle = ezc3d.c3d(str(data / "labs" / name), extract_forceplat_data=True)
    loads = read_recording(data / "labs" / name).loads
    for plate, platform in enumerate(oracle["data"]["platform"]):
        np.testing.assert_allclose(loads[:, plate, :3], platform["force"].T, atol=0.01)
        np.testing.assert_allclose(loads[:, plate, 3:], platform["moment"].T / 1000, atol=0.01)


@pytest.mark.filterwarnings("ignore")
def test_parameters_and_samples_agree_with_the_c3d_package(data):
    """These files are from Intel, DEC and MIPS machines, in integers and in floats."""
    processors = set()
    for path in (data / "labs").glob("*.c3d"):
        ours = C3dFile(path, FileReading(ReadOptions()))
        with path.open("rb") as file:
            oracle = c3d.Reader(file)
            frames = [analog.T for _, _, analog in itertools.islice(oracle.read_frames(), 50)]
        processors.add(oracle.proc_type)
        if corners := oracle.get("FORCE_PLATFORM:CORNERS"):
            stated = corners.float_array.ravel() if corners.num_elements else []
            np.testing.assert_array_equal(ours.parameters.numbers("FORCE_PLATFORM:CORNERS"), stated)
        if oracle.analog_used:
            expected = np.vstack(frames)
            samples = next(Analog(ours, range(ours.channels)).pieces())(1)[: len(expected)]
            np.testing.assert_allclose(samples, expected, rtol=1e-6, atol=1e-9, err_msg=path.name)
    assert processors >= {"INTEL", "DEC"}


@pytest.mark.parametrize(
    ("name", "wrong_type"),
    [("auc_type4_walk.c3d", 2), ("bmc_type4_walk.c3d", 2), ("s10_type2_walk.c3d", 4)],
)
def test_a_type_that_lies_about_the_calibration_matrix(data, tmp_path, name, wrong_type, ezc3d):
    file = ezc3d.c3d(str(data / "labs" / name))
    del file["data"]["meta_points"]
    file["parameters"]["FORCE_PLATFORM"]["TYPE"]["value"] = np.array([wrong_type] * 2)
    file.write(str(tmp_path / name))
    assert_same_walk(read_recording(tmp_path / name), read_recording(data / "labs" / name))
