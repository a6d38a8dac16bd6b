"""Tables with a column for each load cell."""

import numpy as np
import pytest

from testbed import writers
from tests.recordings.test_lab_tables import table
from treadid.errors import RecordingError
from treadid.signals import FZ, MX, MY
from treadid.simulator.floors import tiled

SIZE_M = (0.6, 0.5)
SIGNS = [(-1, 1), (1, 1), (-1, -1), (1, -1)]  # top left, top right, bottom left, bottom right
CORNERS = {
    "{c} {p} (N)": ["TopLeft", "TopRight", "BottomLeft", "BottomRight"],
    "board{p}_{c}": ["front_left", "front_right", "rear_left", "rear_right"],
    "{c}{p}": ["TL", "TR", "BL", "BR"],
    "Fz_{c}_{p}": ["FL", "FR", "RL", "RR"],
    "P{p}_Fz_{c}": ["LF", "RF", "LB", "RB"],
    "Tile {p} {c}": ["left front", "right front", "left back", "right back"],
    "{c}": ["NW", "NE", "SW", "SE"],
}


def on_cells(walk, name, order=(0, 1, 2, 3)):
    """A rigid top shares its load among four cells. `name` takes a plate and a cell."""
    fz, mx, my = np.moveaxis(walk.loads[..., [FZ, MX, MY]], -1, 0)
    cells = [(fz - x * my * 2 / SIZE_M[0] + y * mx * 2 / SIZE_M[1]) / 4 for x, y in SIGNS]
    return [([name(p + 1, c)], cells[c][:, p]) for p in (0, 1) for c in order]


@pytest.mark.parametrize("style", CORNERS)
def test_named_corners_give_fz_and_with_a_size_the_centre_of_pressure(walk, read, style):
    files = table(
        *on_cells(walk, lambda p, c: style.format(p=p, c=CORNERS[style][c]), (2, 0, 3, 1))
    )
    np.testing.assert_allclose(read(files).loads, walk.loads * [0, 0, 1, 0, 0, 0], atol=0.01)
    sized = read(files, plate_size_m=SIZE_M)
    np.testing.assert_allclose(sized.loads, walk.loads * [0, 0, 1, 1, 1, 0], atol=0.01)
    assert sized.notes == ("Each plate is the sum of its four corners.",)


@pytest.mark.parametrize(
    "style", ["FP{p}_Fz{c}", "Fz{c}_{p}", "tile{p}_cell{c}", "Fz{p}{letter}", "Fz{n}", "LC{n}"]
)
def test_numbered_cells_are_known_by_bearing_together(walk, read, style):
    def name(p, c):
        return style.format(p=p, c=c + 1, letter="abcd"[c], n=4 * p + c - 3)

    files = table(*on_cells(walk, name))
    np.testing.assert_allclose(read(files).loads[..., FZ], walk.loads[..., FZ], atol=0.01)
    assert len(read(files, as_stated=True, force_unit="N").layout.plates) == 8


@pytest.mark.parametrize("cells", ["1234", ["FL", "FR", "RL", "RR"]])
def test_beside_cells_a_total_is_left_out_and_another_plate_is_kept(walk, read, cells):
    tiles = on_cells(walk, lambda p, c: f"P{p}_Fz_{cells[c]}")
    first, second = (([f"P{at + 1}_Fz"], walk.loads[:, at, FZ]) for at in (0, 1))
    for columns in ([first, second, *tiles], [*tiles[:4], second]):
        fz_n = read(table(*columns)).loads[..., FZ]
        np.testing.assert_allclose(fz_n, walk.loads[..., FZ], atol=0.01)


def test_a_floor_of_eight_tiles_is_no_two_tiles_of_cells(read):
    walk = writers.Walker(1).cross(tiled(4, (0.5, 0.5), 2), 0, rate_hz=writers.RATE_HZ)
    names = [f"Fz{row}_{column}" for column in "12" for row in "1234"]
    assert len(read(table((names, walk.loads[..., FZ]))).layout.plates) == 8


@pytest.mark.parametrize("feet", [("LF", "RF"), ("LT", "RT"), ("left_front", "right_rear")])
def test_two_plates_named_like_corners_are_no_tile(walk, read, feet):
    recording = read(table(([f"Fz_{foot}" for foot in feet], walk.loads[..., FZ])))
    np.testing.assert_allclose(recording.loads[..., FZ], walk.loads[..., FZ], atol=0.01)
    assert recording.notes == ()


def test_a_missing_or_dead_corner_is_refused(walk, read):
    cells = on_cells(walk, lambda p, c: f"{CORNERS['{c}{p}'][c]}{p}")
    with pytest.raises(RecordingError, match="lacks one of its cells"):
        read(table(*cells[:-1]))
    numbered = on_cells(walk, lambda p, c: f"P{p}_Fz{c}")
    for last in ([], [(numbered[-1][0], numbered[-1][1] * np.nan)]):
        with pytest.raises(RecordingError, match="lacks one of its cells"):
            read(table(*numbered[:-1], *last))
    cells[0][1][:] = 2.0
    with pytest.raises(RecordingError, match="dead or stuck"):
        read(table(*cells))
