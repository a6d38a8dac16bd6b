"""A stretch of a live source, kept whole for the checks to read.

Checks of the stream itself: its rate, its losses and what the device says of itself.

Checks of each plate's signals: noise, offset, saturation, and dead or swapped channels.

Listens to a source, and says what is wrong with it.
"""

import time
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadid.checkup.aim import Aim
from treadid.checkup.findings import Finding, judged
from treadid.checkup.wiring import Signals, check_wiring
from treadid.core.wire import INT16_RAIL
from treadid.errors import SourceError
from treadid.gait.tracker import GaitTracker
from treadid.sampling.stillness import ROW_HZ, in_windows
from treadid.signals import FZ, Block, Floats
from treadid.sources import watch
from treadid.sources.contacts import CALM_S
from treadid.sources.converter import Converter, RawBlock, named
from treadid.sources.guard import ChannelGuard, PlateDoubt
from treadid.sources.source import Source, require_connected

KEPT_S = 120.0  # the checks need no more, so a long `doctor --walk` stays small


class Capture:
    def __init__(self, source: Source) -> None:
        self._source = source
        self._blocks: list[RawBlock] = []
        self.kept_s = 0.0
        self._saturated: NDArray[np.int64] | int = 0
        self.health = replace(source.health)
        self.seconds = 0.0  # of signal
        self.reads: list[tuple[float, int]] = []  # each one's time, and the samples sent by then

    def add(self, blocks: list[Block]) -> None:
        """Take one read. Raises SourceError once the source has gone."""
        self.health = replace(require_connected(self._source).health)
        for block in blocks:
            assert isinstance(block, RawBlock)
            alike = not self._blocks or block.layout == self.converter.layout
            if not alike:  # the checks are of the plates that the source has now
                self._blocks, self.kept_s, self._saturated = [], 0.0, 0
            if self.kept_s < KEPT_S:
                self._blocks.append(block)
                self.kept_s += len(block.loads) / block.layout.rate_hz
            if block.saturated is not None:
                self._saturated += block.saturated.sum(axis=0)
            self.seconds += len(block.loads) / block.layout.rate_hz
        if blocks and self.kept_s < KEPT_S:
            self.reads.append((time.monotonic(), self.health.samples + self.health.lost_samples))

    @property
    def converter(self) -> Converter:
        return self._blocks[0].converter

    def counts(self) -> NDArray[Any]:
        return np.concatenate([block.counts for block in self._blocks])

    def saturated_samples(self) -> NDArray[np.int64]:
        """Return how many samples of each plate had a channel at the end of its range."""
        return self._saturated + np.zeros(self.plates, np.int64)

    @property
    def plates(self) -> int:
        return len(self.converter.layout.plates)


RATE_TOLERANCE = 0.02
ARRIVAL_JITTER_S = 0.1
FILLED_SHARE = 0.01  # more is a bad line, though no step suffers yet
UNFILLED_SHARE = 0.0001  # a frame in 50 s, which costs about one step in 70


def check_line(capture: Capture) -> list[Finding]:
    findings = [check_rate(capture), check_loss(capture)]
    # A fault of the channels is told in full by the checks of each plate.
    if fault := capture.health.fault_besides("channels"):
        cause, _, remedy = fault.partition(". ")
        findings.append(Finding("device", "problem", f"{cause[0].upper()}{cause[1:]}.", remedy))
    return findings


def check_rate(capture: Capture) -> Finding:
    layout = capture.converter.layout
    stated = f"{layout.rate_hz:g} Hz stated" + (" by a simulator" if layout.simulated else "")
    third = len(capture.reads) // 3
    if not third:
        return Finding("rate", "skipped", f"{stated}, but too little arrived to time it.")
    # A busy machine reads late, never early, so the promptest read at each end is the one to time.
    (first_s, first_sent), (last_s, last_sent) = (
        min(reads, key=lambda read: read[0] - read[1] / layout.rate_hz)
        for reads in (capture.reads[:third], capture.reads[-third:])
    )
    measured_hz = (last_sent - first_sent) / (last_s - first_s)
    tolerance = RATE_TOLERANCE + ARRIVAL_JITTER_S / (last_s - first_s)
    return judged(
        "rate",
        abs(measured_hz / layout.rate_hz - 1) <= tolerance,
        f"{stated}, {measured_hz:.0f} Hz by this machine's clock.",
        "Stance times will be wrong by as much. Check the device's clock, or correct ?rate= in "
        "the source.",
    )


def check_loss(capture: Capture) -> Finding:
    health = capture.health
    sent = health.samples + health.lost_samples
    unfilled = health.lost_samples - health.bridged_samples
    tolerable = unfilled <= UNFILLED_SHARE * sent and health.bridged_samples <= FILLED_SHARE * sent
    return judged(
        "loss",
        tolerable and not (health.restarts or health.reconnects),
        f"{health.lost_samples} of {sent} samples lost, {health.bridged_samples} of them filled "
        f"in; {health.bad_frames} bad frames, {health.restarts} restarts.",
        "Give the bridge a steadier supply: it restarted."
        if health.restarts
        else "Shorten the cable and check its ground. On a Pi, use the PL011, not the mini UART.",
    )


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


SHORTEST_S = 1
WIRING_CHECKS = ("scale", "dead", "swapped", "placement", "unloaded")


class Examination:
    """Lasts for `goal` crossings if `walk`, or else for `goal` seconds of signal."""

    def __init__(self, source: Source, goal: int, walk: bool = False) -> None:
        self._source, self._goal, self._walk = source, goal, walk
        self._capture, self._aim, self._guard = Capture(source), Aim(), ChannelGuard()

    def listen(self) -> Iterator[float]:
        """Yield the progress towards the goal. Raises SourceError if the source is lost."""
        capture, aim = self._capture, self._aim
        tracker = GaitTracker(aim.add_step)
        for update in watch(self._source, tracker, self._guard):
            capture.add(update.blocks)
            if update.blocks:
                aim.layout = update.blocks[-1].layout
            for outcome in update.outcomes:
                aim.add_outcome(outcome)
            done = len(aim.good_steps) if self._walk else capture.seconds
            yield done
            settled = capture.kept_s >= SHORTEST_S and not (self._walk and tracker.busy)
            if done >= self._goal and settled:
                return

    def findings(self) -> list[Finding]:
        """Return what was found so far. Raises SourceError if too little was heard."""
        if self._capture.kept_s < SHORTEST_S:
            raise SourceError(f"under {SHORTEST_S} s of signal was heard. Listen for longer")
        findings = check_line(self._capture) + check_plates(self._capture, self._guard.settled())
        if not self._walk:
            return findings
        if any(each.check in WIRING_CHECKS and each.status == "problem" for each in findings):
            detail = "Where feet land cannot be told from these inputs."
            return [
                *findings,
                Finding("crossings", "skipped", detail, "Mend them, and walk again."),
            ]
        return findings + self._aim.findings()
