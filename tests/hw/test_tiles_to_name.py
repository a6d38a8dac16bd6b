"""From the volts of flawed tiles, through the firmware's own driver, to a name."""

import numpy as np
import pytest

from testbed.harness import invoke_json, json_lines
from testbed.hw.firmware import CELLS_RATE_HZ, HostBoard
from tests.checkup.tiles import WEIGHT_KG, BuiltTiles, invoke_on
from treadid.signals import RecordedLoads
from treadid.simulator import Walker
from treadid.simulator.floors import FLOORS


@pytest.mark.slow
def test_tiles_are_calibrated_and_their_walkers_enrolled_and_named(tmp_path, home):
    board, tiles = HostBoard(tmp_path, "ads131m08"), BuiltTiles(CELLS_RATE_HZ)

    def live(recording, *command):
        result = invoke_on(board.replay(tiles.volts(recording)).data, *command)
        assert result.exit_code == 0, result.output
        return json_lines(result.stdout)

    def crossings(*walks):
        crossed = [Walker(n).cross(FLOORS["four"], seed, rate_hz=1000) for n, seed in walks]
        loads = [np.pad(each.loads, [(500, 2000), (0, 0), (0, 0)]) for each in crossed]
        return RecordedLoads(crossed[0].layout, np.concatenate(loads))

    invoke_json("init", "--plates", "cells")
    fits = live(tiles.calibration(), "calibrate", "--weight", WEIGHT_KG)
    assert [fit["ok"] for fit in fits] == [True] * 4

    for number in (1, 2, 3):
        walks = crossings(*((number, seed) for seed in range(4)))
        live(walks, "enroll", f"Walker {number}", "--passes", 8)

    visits = tmp_path / "visits.tread"
    live(crossings(*((number, 20) for number in (3, 1, 40, 2))), "record", visits)
    answers = {line["crossing"]: line for line in invoke_json("identify", visits)}
    names = [answers[crossing]["person"] for crossing in (1, 2, 3, 4)]
    assert names == ["Walker 3", "Walker 1", None, "Walker 2"]
    assert answers[3]["decision"] == "unknown"
