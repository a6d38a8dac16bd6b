"""Times a decision's way to a panel, which libosdp plays behind a pseudo-terminal.

make measure WHAT="panel --walks 100"

The peer is a bare libosdp reader that is handed the same credential, with no log and no rules.
"""

import argparse
import random
import tempfile
import time
from contextlib import closing
from pathlib import Path

import numpy as np
import osdp
from rich.progress import track

from testbed.harness import wait_until
from testbed.osdp_ends import KEY, AccessPanel
from testbed.service import ADA, ARMED, Rig, enrol_regulars, walk_of

# libosdp polls 50 ms after its last reply, on its next turn. Its Python wrapper turns every 20 ms,
# which alone gives delays from 20 to 100 ms. A panel's firmware would turn far more often.
PANEL_TURNS_MS = (2, 20)
POLL_CYCLE_S = 0.1  # each crossing waits a random part of this, to be out of step with the polls


def delays_ms(panel, decide, count, label):
    """Return each delay until the panel hears. `decide` causes a decision, and returns its time."""
    delays, rng = [], random.Random(0)
    for index in track(range(count), label):
        time.sleep(rng.uniform(0, POLL_CYCLE_S))
        decided_at = decide()
        wait_until(lambda index=index: len(panel.heard_at) > index)
        delays.append(1000 * (panel.heard_at[index] - decided_at))
    return delays


def through_treadid(folder, count):
    enrol_regulars(folder / "home")
    door = ARMED | {"relay_pin": None}
    with (
        closing(AccessPanel(folder / "panel")) as panel,
        Rig(folder / "home", folder / "bridge", door=door, panel=panel.table) as rig,
    ):
        panel.switch_on()
        wait_until(lambda: rig.service.panel.connected)

        def decide():
            before = len(rig.decided_at)
            rig.bridge.play(walk_of(ADA))
            return wait_until(lambda: rig.decided_at[before:])[0]

        return delays_ms(panel, decide, count, "treadid")


def through_bare_reader(folder, count):
    with closing(AccessPanel(folder / "bare")) as panel:
        line = osdp.SerialChannel(panel.table["port"])
        info = osdp.PDInfo(0, line, KEY, flags=[osdp.LibFlag.EnforceSecure])
        reader = osdp.PeripheralDevice(info, osdp.PDCapabilities(), osdp.LogLevel.Emergency)
        reader.start()
        panel.switch_on()
        wait_until(reader.is_sc_active)

        def decide():
            now = time.monotonic()
            reader.submit_event(osdp.events.CardRead(data=bytes(7)))
            return now

        try:
            return delays_ms(panel, decide, count, "libosdp alone")
        finally:
            reader.teardown()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--walks", type=int, default=100)
    count = parser.parse_args().walks
    for turn_ms in PANEL_TURNS_MS:
        osdp.control_panel.REFRESH_INTERVAL = turn_ms / 1000
        for name, measure in (("treadid", through_treadid), ("libosdp alone", through_bare_reader)):
            with tempfile.TemporaryDirectory() as folder:
                median, p99, most = np.percentile(measure(Path(folder), count), [50, 99, 100])
            print(
                f"{name}, to a panel that turns every {turn_ms} ms: median {median:.0f} ms, "
                f"99th percentile {p99:.0f} ms, longest {most:.0f} ms"
            )


if __name__ == "__main__":
    main()
