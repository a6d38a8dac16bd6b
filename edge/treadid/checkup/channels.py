"""Checks of each plate's signals: noise, offset, saturation, and dead or swapped channels."""

import numpy as np
from numpy.typing import NDArray

from treadid.checkup.capture import Capture
from treadid.checkup.findings import Finding, judged
from treadid.checkup.wiring import Signals, check_wiring
from treadid.core.calibration import INT16_RAIL
from treadid.sampling.stillness import ROW_HZ, in_windows
from treadid.signals import FZ, Floats
from treadid.sources.contacts import CALM_S
from treadid.sources.guard import PlateDoubt
from treadid.sources.mistakes import named

NOISE_LIMIT_N = 5.0  # ten times this reaches the 50 N that starts a step
UNSCALED_N = 1000.0  # of noise, as when a board's counts are taken for volts
OFFSET_LIMIT_N = 150.0  # more is taken for someone standing there, for the first 30 s


def check_plates(capture: Capture, doubts: list[PlateDoubt]) -> list[Finding]:
    converter, counts = capture.converter, capture.counts()
    rate_hz = converter.layout.rate_hz
    windows = in_windows(counts, round(CALM_S * rate_hz))
    spread, empty = windows.std(axis=1), np.median(windows.mean(axis=1), axis=0)
    quiet = []
    for matrix in converter.matrix.reshape(capture.plates, 6, -1):
        # A plate's calmer windows show it empty, even though someone walks over it meanwhile.
        gains = np.linalg.norm(matrix, axis=0)
        unrest = spread @ gains
        quiet.append(windows[unrest <= np.quantile(unrest, 0.2)])
        empty = np.where(gains, np.median(quiet[-1].mean(axis=1), axis=0), empty)
    slow = in_windows(counts, max(round(rate_hz / ROW_HZ), 1)).mean(axis=1) - empty
    signals = Signals(converter, slow, np.quantile(spread, 0.1, axis=0))
    peaks = np.abs(counts.astype(np.float64)).max(axis=0)
    railed = np.flatnonzero(np.isin(peaks, (INT16_RAIL, INT16_RAIL + 1)))

    findings = []
    for plate, saturated in enumerate(capture.saturated_samples()):
        vertical = converter.matrix[6 * plate + FZ]
        if signals.is_on_cells(plate) and (quiet[plate] @ vertical).std(axis=1).mean() > UNSCALED_N:
            detail = "The tile's `scales` are far too large for what this source sends."
            remedy = "Find them with `treadid calibrate --weight KG`, then run this again."
            findings.append(Finding("scale", "problem", detail, remedy, plate + 1))
            continue
        zero_n = 0.0 if converter.zero is None else converter.zero[plate, FZ]
        findings += [
            check_noise(quiet[plate] @ vertical, plate),
            check_offset(float(empty @ vertical - zero_n), plate),
            check_saturation(signals, int(saturated), railed, plate),
            *check_wiring(signals, plate, doubts[plate]),
        ]
    return findings


def check_noise(quiet_fz_n: Floats, plate: int) -> Finding:
    noise_n = quiet_fz_n.std(axis=1).mean()
    power = (np.abs(np.fft.rfft(quiet_fz_n)) ** 2).mean(axis=0)
    frequencies_hz = np.arange(len(power)) / CALM_S
    hum = power[np.isin(frequencies_hz.round(), (50, 60))].sum() > power[1:].sum() / 2
    return judged(
        "noise",
        noise_n <= NOISE_LIMIT_N,
        f"Fz varies by {noise_n:.1f} N RMS when empty{', mostly mains hum' if hum else ''}.",
        "Look for a ground loop: join the amplifier's and the ADC's grounds at one point only."
        if hum
        else "Shield and shorten the analogue wires, raise the gain, and bed the plate firmly.",
        plate + 1,
    )


def check_offset(offset_n: float, plate: int) -> Finding:
    return judged(
        "offset",
        abs(offset_n) < OFFSET_LIMIT_N,
        f"Fz reads {round(offset_n)} N when empty.",
        "Clear the plate and zero its amplifier, or run `treadid calibrate`.",
        plate + 1,
    )


def check_saturation(
    signals: Signals, samples: int, railed: NDArray[np.intp], plate: int
) -> Finding:
    inputs = np.intersect1d(railed, signals.inputs(plate))
    where = f" on {named(tuple(inputs))}" if samples and len(inputs) else ""
    return judged(
        "saturated",
        samples == 0,
        f"{samples} samples at the end of the range{where}.",
        "Check that cell's four wires, and that it is rated for the load."
        if signals.is_on_cells(plate)
        else "Zero the amplifier. Then lower its gain, in the settings too, or widen the ADC's "
        "range.",
        plate + 1,
    )
