"""Reshapes real walks into crouch gaits, and counts the steps that the quality gate refuses.

These are models, not patients' walks. The first peak is high, the second low, the push-off weak
and the roll short, each by a random amount. Every foot stays whole and where it was put down.
"""

from collections import defaultdict
from dataclasses import replace

import numpy as np

from testbed.harness import DATA
from testbed.steps import index, reasons_of, with_channels, without_geometry
from treadid.gait.analysis import analyse
from treadid.gait.features import features_of
from treadid.plates import centre_of_pressure
from treadid.recordings import read_recording
from treadid.signals import FZ, MX, ChannelSet
from treadid.simulator.foot import smooth_curve

FIRST_PEAKS_BW, SECOND_PEAKS_BW = (1.2, 1.6), (0.6, 0.9)
VALLEYS = (-0.15, 0.5)  # of the way from the second peak up to the first: most curves have none
PUSHES, ROLLS = (0.4, 1.0), (0.7, 1.0)  # shares of the real walk's
EARLIEST, LATEST = (0.2, 0.45, 0.7), (0.32, 0.55, 0.8)  # first peak, valley and second, in a stance


def crouched(recording, random):
    """Return a recording of one clean pass, a plate to a foot, as a crouch gait."""
    analysis, loads = analyse(recording), recording.loads.copy()
    weight_n = features_of(analysis.passes).body_weight_n[0]
    first, second = random.uniform(*FIRST_PEAKS_BW), random.uniform(*SECOND_PEAKS_BW)
    valley = second + random.uniform(*VALLEYS) * (first - second)
    levels_n = weight_n * np.array([first, valley, second])
    landmarks = random.uniform(EARLIEST, LATEST)
    push, roll, steady = random.uniform(*PUSHES), random.uniform(*ROLLS), random.random() < 0.5
    for footprint in analysis.footprints:
        step, forward = footprint.step, np.array([*footprint.forward, 0])
        rows = slice(round(step.start_s * step.rate_hz), round(step.end_s * step.rate_hz))
        stance = loads[rows, step.plate - 1]
        phase = np.linspace(0, 1, len(stance))
        # Outside the two peaks, the foot lands and lifts as it really did.
        between = phase.clip(landmarks[0], landmarks[-1])
        gain = smooth_curve(between, *zip(landmarks, levels_n, strict=True))
        gain /= np.interp(between, phase, stance[:, FZ])

        force_n = stance[:, :MX] * gain[:, None]
        ahead_n = force_n @ forward
        braking_n, pushing_n = ahead_n.clip(max=0), push * ahead_n.clip(min=0)
        if steady:  # else the walker slows down, or the other leg makes up for this one
            braking_n *= pushing_n.sum() / -braking_n.sum()
        force_n += np.outer(braking_n + pushing_n - ahead_n, forward)

        cop_m = np.column_stack([centre_of_pressure(stance), 0 * phase])
        along_m = cop_m @ forward
        cop_m -= np.outer((1 - roll) * (along_m - np.median(along_m)), forward)
        stance[:] = np.hstack([force_n, np.cross(cop_m, force_n)])
    return replace(recording, loads=loads)


def real_recordings(data):
    rows = [row for row in index(data / "walks") if row["expect"] == "pass"]
    return [read_recording(data / "walks" / row["file"]) for row in rows]


def trials(recordings, repeats, seed=0):
    """Return, by kind of plate, each step's reason."""
    random, reasons = np.random.default_rng(seed), defaultdict(list)
    for recording in recordings * repeats:
        crouch = crouched(recording, random)
        for channels in ChannelSet:
            if channels.has_cop:
                reasons[f"{channels}, with corners"] += reasons_of(with_channels(crouch, channels))
            reasons[str(channels)] += reasons_of(with_channels(without_geometry(crouch), channels))
    return reasons


if __name__ == "__main__":
    for kind, reasons in trials(real_recordings(DATA), repeats=20, seed=1).items():
        refused = np.array(reasons).astype(bool)
        print(f"{kind:24}{refused.sum():5} of {len(refused):5} refused  {refused.mean():.1%}")
