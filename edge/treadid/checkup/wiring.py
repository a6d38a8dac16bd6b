"""Dead, swapped, inverted and unloaded inputs, as the guard of every live source finds them."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treadid.checkup.findings import Finding, judged
from treadid.sampling.stillness import LEAST_STEP_N
from treadid.signals import FZ, Floats
from treadid.sources.converter import Converter, named
from treadid.sources.guard import PlateDoubt
from treadid.sources.mistakes import Mistake

DOUBT = 0.45  # less than stops a door: here one walk should be enough, and an alarm costs little
MOVED = 10  # times an input's noise
LEAST_NOISE_N = 0.1
IN_THE_AIR_N = 3.0  # a cell that stays this near its lowest reading touches nothing
IN_THE_AIR_SHARE = 0.05  # of the time under load
DUE_SHARE = 0.1  # of the load. A cell far from the foot bears next to none on a sound tile too
CALIBRATE = "`treadid calibrate --weight KG` finds each cell's sign and place on its tile."
NO_STEP = "Run `treadid doctor` again, and walk over the plate while it listens."


@dataclass(frozen=True, eq=False)
class Signals:
    converter: Converter
    counts: Floats  # (samples, channels): tared, and averaged down to about 100 Hz
    noise: Floats  # (channels,): RMS counts

    def inputs(self, plate: int) -> NDArray[np.intp]:
        return np.flatnonzero(self.converter.newtons[plate])

    def vertical(self, plate: int) -> Floats:
        """Return the Fz of a count on each of the plate's inputs."""
        return self.converter.matrix[6 * plate + FZ, self.inputs(plate)]

    def is_on_cells(self, plate: int) -> bool:
        shear = self.converter.layout.plates[plate].channels.has_shear
        return not shear and bool(self.vertical(plate).all())


def check_wiring(signals: Signals, plate: int, doubt: PlateDoubt) -> list[Finding]:
    """Return findings up to the first problem, which would only confuse the later checks."""
    mistakes = doubt.suspected(DOUBT)
    cause = mistakes[0].kind if mistakes else None
    findings = (
        [check_unloaded(signals, plate)] if doubt.contacts and signals.is_on_cells(plate) else []
    )
    if findings and findings[0].status == "problem":
        return findings
    dead = [each.inputs[0] for each in mistakes if each.kind == "dead"] if cause == "dead" else []
    findings.append(check_dead(signals, plate, dead, doubt.contacts > 0))
    if findings[-1].status != "ok":
        return findings
    findings.append(check_swapped(signals, plate, [] if cause == "turned" else mistakes))
    if findings[-1].status == "ok" and doubt.pairs:
        findings.append(check_placement(signals, plate, cause == "turned"))
    return findings


def check_unloaded(signals: Signals, plate: int) -> Finding:
    inputs = signals.inputs(plate)
    cells_n = signals.counts[:, inputs] * signals.vertical(plate)
    loaded_n = cells_n[cells_n.sum(axis=1) > LEAST_STEP_N]
    in_the_air = np.zeros(len(inputs), bool)
    if len(loaded_n):
        lowest_n, highest_n = np.quantile(loaded_n, [0.02, 0.98], axis=0)
        # Under a rigid top, the cells would bear the least loads that give the same Fz and moments.
        levers = signals.converter.matrix[6 * plate :][:6, inputs] / signals.vertical(plate)
        due_n = loaded_n @ np.linalg.pinv(levers) @ levers
        is_due = due_n > DUE_SHARE * loaded_n.sum(axis=1, keepdims=True)
        idle = (is_due & (loaded_n < lowest_n + IN_THE_AIR_N)).mean(axis=0) > IN_THE_AIR_SHARE
        in_the_air = idle & (lowest_n < IN_THE_AIR_N) & (highest_n > LEAST_STEP_N / 10)
    return judged(
        "unloaded",
        not in_the_air.any(),
        f"The top lifts off the cell of {named(tuple(inputs[in_the_air]))} under part of a step."
        if in_the_air.any()
        else "Every cell bears its share.",
        "If the tile is calibrated, it rocks. Screw out that foot until all four stand firmly.",
        plate + 1,
    )


def check_dead(signals: Signals, plate: int, dead: list[int], stepped_on: bool) -> Finding:
    if not stepped_on:
        dead = [int(i) for i in signals.inputs(plate) if np.ptp(signals.counts[:, i]) == 0]
    if not dead:
        if stepped_on:
            return Finding("dead", "ok", "Every input responds.", plate=plate + 1)
        return Finding("dead", "skipped", "No step was seen.", NO_STEP, plate + 1)
    moved = np.abs(signals.counts).max(axis=0) > MOVED * (signals.noise + LEAST_NOISE_N)
    stray = tuple(np.flatnonzero(moved & ~signals.converter.newtons.any(axis=0)).tolist())
    if stray:
        remedy = (
            f"There is a signal on {named(stray)}, which no plate uses: move the wire or correct "
            "`channels`."
        )
    elif signals.is_on_cells(plate):
        remedy = "Check the cell's four wires, that its foot stands on the floor, and `channels`."
    else:
        remedy = "Check the wire, the amplifier's power, and `channels` in the settings."
    detail = f"No signal on {named(tuple(sorted(dead)))}."
    return Finding("dead", "problem", detail, remedy, plate + 1)


def check_swapped(signals: Signals, plate: int, mistakes: list[Mistake]) -> Finding:
    if not mistakes:
        return Finding("swapped", "ok", "The inputs agree with each other.", plate=plate + 1)
    mending = [str(each) for each in mistakes if each.kind in ("swapped", "inverted")]
    if mistakes[0].kind == "unexplained" or not mending:
        detail = "The loads cannot come from a walk, and no single swap explains them."
        remedy = "Compare the wires with `channels`, and the calibration sheet with the settings."
    else:
        detail = f"It looks as if {', or '.join(mending[:3])}."
        remedy = "Correct the wires, or in the settings the order of `channels` or a scale's sign."
    if signals.is_on_cells(plate):
        remedy = CALIBRATE
    return Finding("swapped", "problem", detail, remedy, plate + 1)


def check_placement(signals: Signals, plate: int, turned: bool) -> Finding:
    return judged(
        "placement",
        not turned,
        f"Steps {'point away from' if turned else 'agree with'} the way the walker went.",
        CALIBRATE
        if signals.is_on_cells(plate)
        else "Correct `rotation_deg`. If both plates are 180 off, exchange their `centre_m`.",
        plate + 1,
    )
