"""Real people's passes, for the benchmarks that play them to a door or lay them on floors."""

import csv
from collections import defaultdict
from dataclasses import replace

import numpy as np

from testbed.harness import DATA
from testbed.real_steps import pass_of
from treadid.datasets.format import Dataset
from treadid.gait.analysis import analyse
from treadid.gait.features import features_of
from treadid.gait.step import FEET, Pass, Step
from treadid.recordings import read_recording
from treadid.signals import FX, FZ, LOADS, ChannelSet

# GaitRec gives neither weights nor times. Invented ones tell nothing of a person's gait.
WEIGHT_N, STANCE_S = 750.0, 0.68
LOG_WEIGHT_N, LOG_WEIGHT_DEVIATION = 6.53, 0.17  # of a population of adults
WEIGHT_REPEATS_WITHIN = 0.01
RATE_HZ, MARGIN_SAMPLES = 500.0, 5
STEP_PER_STANCE = 0.8  # where the body weight is unknown


def two_paces() -> dict[str, list[list[Pass]]]:
    """Each person's pass at their preferred pace, then at a fast one."""
    people = defaultdict(list)
    with (DATA / "walks" / "two-paces.csv").open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            recording = read_recording(DATA / "walks" / row["file"])
            people[row["person"]].append(analyse(recording).passes)
    return people


def gaitrec_people(fold: int, equal_weights: bool = True) -> dict[str, list[Pass]]:
    """Each person's five passes, with invented centres of pressure."""
    data, random = dict(np.load(DATA / "curves" / "gaitrec140.npz")), np.random.default_rng(fold)
    people, scales = {}, np.random.default_rng([fold, 1])
    for name in np.unique(data["person"][data["fold"] == fold]):
        own = data["curves"][data["person"] == name]
        weights_n = _weights_n(len(own), equal_weights, scales)
        people[str(name)] = [
            pass_of(forces, weight_n, STANCE_S, random)
            for forces, weight_n in zip(own, weights_n, strict=True)
        ]
    return people


def dataset_people(dataset: Dataset, equal_weights: bool = False) -> dict[str, list[list[Pass]]]:
    """Turn curves back into each person's passes, session by session."""
    random, people = np.random.default_rng(0), {}
    sessions = np.zeros(len(dataset)) if dataset.session is None else dataset.session
    for name in dataset.people.tolist():
        rows = np.flatnonzero(dataset.person == name)
        weights_n = _weights_n(len(rows), equal_weights, random)
        passes = np.array([_pass(dataset, *some) for some in zip(rows, weights_n, strict=True)])
        people[name] = [passes[sessions[rows] == s].tolist() for s in np.unique(sessions[rows])]
    return people


def on(pass_: Pass, channels: ChannelSet, steps: int = 2) -> Pass:
    """Return a pass as plates with no more than these channels give it.

    Fz alone never shows the side, and the centre of pressure does only for two steps. A side that
    is not shown is wrong for half of all passes.
    """
    kept = pass_.steps[:steps]
    shown = channels.has_shear or (channels.has_cop and len(kept) == 2)
    swapped = not shown and kept[0].side_known and round(1000 * kept[0].peak_n) % 2
    return Pass(
        tuple(
            replace(
                step,
                channels=step.channels & channels,
                side_known=step.side_known and shown,
                side=FEET[step.side == "left"] if swapped else step.side,
            )
            for step in kept
        )
    )


def with_bag(pass_: Pass, bag_kg: float) -> Pass:
    """Scale the loads as a bag of this mass would. A real bag would change the gait too."""
    (weight_n,) = np.nan_to_num(features_of([pass_]).body_weight_n, nan=WEIGHT_N)
    gain = 1 + 9.81 * bag_kg / weight_n
    return Pass(tuple(replace(step, loads=step.loads * gain) for step in pass_.steps))


def _weights_n(passes: int, equal: bool, random: np.random.Generator) -> np.ndarray:
    if equal:
        return np.full(passes, WEIGHT_N)
    usual_n = random.lognormal(LOG_WEIGHT_N, LOG_WEIGHT_DEVIATION)
    return usual_n * random.normal(1, WEIGHT_REPEATS_WITHIN, passes)


def _pass(dataset: Dataset, row: int, weight_n: float) -> Pass:
    curves, in_newtons = dataset.curves[row], dataset.unit == "N"
    stances_s = [STANCE_S] * 2 if dataset.stance_s is None else dataset.stance_s[row].tolist()
    # Each foot carries the walker for one step's time.
    carried = STEP_PER_STANCE if in_newtons else curves[:, dataset.channels.index("Fz")].mean()
    channels, steps = ChannelSet.of(shear="Fx" in dataset.channels, cop=False), []
    for side, forces, stance_s in zip(FEET, curves, stances_s, strict=True):
        samples = round(stance_s * RATE_HZ)
        time = np.arange(-MARGIN_SAMPLES, samples + MARGIN_SAMPLES + 1) / samples
        loads = np.zeros((len(time), len(LOADS)))
        for channel, curve in zip(dataset.channels, forces, strict=True):
            frames = np.linspace(0, 1, len(curve))
            loads[:, LOADS.index(channel)] = np.interp(time, frames, curve, 0, 0)
        loads *= 1 if in_newtons else weight_n
        loads[:, FX] *= -1 if side == "right" else 1
        start_s, peak_n = float(carried) * stances_s[0] * len(steps), float(loads[:, FZ].max())
        steps.append(Step(1, RATE_HZ, start_s, start_s + stance_s, peak_n, side, loads, channels))
    return on(Pass(tuple(steps)), channels)
