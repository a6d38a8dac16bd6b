"""One walk gives the same curves as C3D, as arrays and in each text layout."""

from dataclasses import replace

import numpy as np
import pytest

import treadid
from testbed import writers
from tests.recordings.test_text import FORMATS
from treadid.signals import LOADS

# The writers print seven digits. N, N*m and m, for Fx Fy Fz Mx My Mz Cx Cy.
ROUNDING = np.array([0.005] * 6 + [1e-5] * 2)
# These give a centre of pressure in lab axes and no moments, so the plates' centres are asked for.
IN_LAB_AXES = {"opensim": (1, -1), "cortex": (1, 1), "visual3d": (1, 1)}


@pytest.fixture(scope="module")
def walk():
    """Tared, as an empty plate's offset has no centre of pressure that a file could hold."""
    walk = writers.walk()
    loads = walk.loads - np.median(walk.loads[:50], axis=0)
    return replace(walk, loads=np.where(loads[..., 2:3] > 10, loads, 0.0))


def curves_of(recording):
    assert [step.ok for step in recording.steps] == [True, True]
    return np.array([step.curves() for step in recording.steps])


@pytest.mark.parametrize("layout", ["c3d", "workbook", "columns", *FORMATS])
def test_a_layout_gives_the_curves_of_the_arrays(walk, tmp_path, layout):
    arrays = treadid.Recording.from_arrays(walk.loads, writers.RATE_HZ)
    if layout == "columns":
        columns = {
            f"{name}{plate + 1}": walk.loads[:, plate, at]
            for plate in (1, 0)
            for at, name in enumerate(LOADS)
        }
        recording = treadid.Recording.from_arrays(columns, writers.RATE_HZ)
    else:
        files = getattr(writers, layout.replace("workbook", "table"))(walk)
        path = writers.save(tmp_path, writers.workbook(files) if layout == "workbook" else files)
        centres_m = [
            np.multiply(plate.centre_m, IN_LAB_AXES[layout])
            for plate in walk.layout.plates
            if layout in IN_LAB_AXES
        ]
        recording = treadid.Recording.read(path, treadid.ReadOptions(plate_centres_m=centres_m))
    assert [step.side for step in recording.steps] == [step.side for step in arrays.steps]
    error = np.abs(curves_of(recording) - curves_of(arrays)).max(axis=(0, 2))
    np.testing.assert_array_less(error, ROUNDING)
