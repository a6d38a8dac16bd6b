"""Adds up two real plates as if they were one, separates the feet again, and prints the error."""

import numpy as np

from testbed.harness import DATA
from testbed.steps import on_one_plate, real_passes
from treadid.gait.analysis import analyse
from treadid.gait.features import features_of
from treadid.signals import FZ, GRAVITY_M_S2


def fz_n(step, times_s):
    """Return a step's Fz at these times. Its loads have equal margins before and after it."""
    margin_s = (len(step.loads) / step.rate_hz - (step.end_s - step.start_s)) / 2
    own_s = step.start_s - margin_s + np.arange(len(step.loads)) / step.rate_hz
    return np.interp(times_s, own_s, step.loads[:, FZ], 0, 0)


def pairs(recording):
    """Return the passes of two whole steps."""
    return [
        each
        for each in analyse(recording).passes
        if [step.whole for step in each.steps] == [True] * 2
    ]


def errors_n_kg(data):
    """Return each pass's rms error of Fz in double support, or None if it was not separated."""
    errors = []
    for recording in real_passes(data):
        for real in pairs(recording)[:1]:
            times_s = np.arange(real.steps[1].start_s, real.steps[0].end_s, 0.001)
            mass_kg = features_of([real]).body_weight_n[0] / GRAVITY_M_S2
            if separated := pairs(on_one_plate(recording)):
                feet = zip(separated[0].steps, real.steps, strict=True)
                errors_n = [fz_n(found, times_s) - fz_n(true, times_s) for found, true in feet]
                errors.append(float(np.sqrt(np.mean(np.square(errors_n))) / mass_kg))
            else:
                errors.append(None)
    return errors


if __name__ == "__main__":
    errors = errors_n_kg(DATA)
    found = [error for error in errors if error is not None]
    median, worst = np.percentile(found, [50, 100])
    print(f"{len(found)} of {len(errors)} walks separated")
    rms = np.sqrt(np.mean(np.square(found)))
    print(f"N/kg: rms {rms:.2f}, median {median:.2f}, worst {worst:.2f}")
