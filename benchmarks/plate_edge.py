"""Cuts real steps at a simulated plate edge. `make measure WHAT=plate_edge` prints the rates.

A plate records no pressure map, so one is invented around the measured centre of pressure. Three
unlike soles keep the gate from suiting just one.
"""

from collections import defaultdict

import numpy as np

from testbed.harness import DATA
from testbed.soles import patch
from testbed.steps import alone, whole_steps, without_geometry
from treadid.gait.analysis import analyse
from treadid.plates import centre_of_pressure
from treadid.signals import FZ, Plate
from treadid.simulator.foot import RIM_M, SHORTEST_SOLE_M, pads

HALF_WIDTH_M = 0.04
PLATE_M = 1.0
POINTS = np.linspace(0, 1, 61)
EDGES = {"heel": (1, 1), "toe": (1, -1), "left": (0, 1), "right": (0, -1)}  # axis, way inwards


def point(cop_m, back_m, front_m):
    """Put all the load at the centre of pressure, so that the force stops dead at the edge."""
    return cop_m[:, None], np.ones((len(cop_m), 1))


def across(cop_m):
    """Return places across the sole, and the share of the load at each."""
    shares = POINTS * (1 - POINTS)
    return cop_m[:, None] + HALF_WIDTH_M * (2 * POINTS - 1), shares / shares.sum()


SOLES = (pads, patch, point)


def cut(step, sole, edge, depth):
    """Return the recording and the share of the impulse lost, `depth` of the sole being off."""
    thinning = max(int(step.rate_hz // 250), 1)
    loads = step.loads[::thinning]
    fz_n = loads[:, FZ].clip(1e-6)
    cop_m = centre_of_pressure(loads, 1e-6)
    loaded = np.flatnonzero(fz_n > 0.15 * fz_n.max())
    cop_m = cop_m[np.arange(len(cop_m)).clip(loaded[0], loaded[-1])]
    axis, inwards = EDGES[edge]
    rim_m = RIM_M if axis else HALF_WIDTH_M
    low_m, high_m = np.percentile(cop_m[:, axis], [1, 99]) + np.array([-rim_m, rim_m])
    if axis:
        low_m = min(low_m, high_m - SHORTEST_SOLE_M)  # a toe walker's heel is in the air
    if axis or sole is point:
        at_m, shares = sole(cop_m[:, axis], low_m, high_m)
    else:
        at_m, shares = across(cop_m[:, axis])

    edge_m = (low_m if inwards > 0 else high_m) + inwards * depth * (high_m - low_m)
    borne = shares * (inwards * (at_m - edge_m) > 0)
    share = borne.sum(axis=1)
    centre_m = np.median(cop_m, axis=0)
    centre_m[axis] = edge_m + inwards * PLATE_M / 2
    cop_m[:, axis] = (borne * at_m).sum(axis=1) / share.clip(1e-9)
    force_n = loads[:, :3] * share[:, None]
    moment_nm = np.cross(np.column_stack([cop_m - centre_m, np.zeros(len(loads))]), force_n)
    plate = Plate((0.0, 0.0), (PLATE_M, PLATE_M))
    recording = alone(np.hstack([force_n, moment_nm]), step.rate_hz / thinning, plate)
    return recording, 1 - (share * fz_n).sum() / fz_n.sum()


def trials(steps, repeats, seed=0):
    """Return, by kind of trial, whether each one was rejected."""
    random = np.random.default_rng(seed)
    rejected = defaultdict(list)
    for step in steps * repeats:
        for sole in SOLES:
            for edge in EDGES:
                recording, lost = cut(step, sole, edge, random.uniform(0, 0.8))
                caught = not analyse(recording).passes
                if lost >= 0.1:
                    for kind in ("cut", f"cut: {sole.__name__}", f"cut: {edge}"):
                        rejected[kind].append(caught)
                    blind = not analyse(without_geometry(recording)).passes
                    way = "heel or toe" if EDGES[edge][0] else "side"
                    for kind in ("size unknown", f"size unknown: {way}"):
                        rejected[kind].append(blind)
                    if lost < 0.2:
                        rejected["cut: a tenth to a fifth lost"].append(caught)
        for edge in EDGES:
            recording, _ = cut(step, pads, edge, random.uniform(-0.2, 0))
            rejected["whole, close to an edge"].append(not analyse(recording).passes)
    rejected["whole, as recorded"] = [not step.ok for step in steps]
    return rejected


if __name__ == "__main__":
    for kind, rejected in sorted(trials(whole_steps(DATA), repeats=10, seed=1).items()):
        print(f"{kind:32}{sum(rejected):6} of {len(rejected):5} rejected  {np.mean(rejected):.1%}")
