"""The steps and passes of a whole recording, found as they would be live.

The empty reading of a recording's plates. Unlike a stream, a file can be read ahead.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treadid import core
from treadid.gait import reasons
from treadid.gait.provenance import Provenance
from treadid.gait.step import Footprint, Pass, Rejection, Step
from treadid.gait.tracker import GaitTracker
from treadid.signals import FZ, MX, MY, Block, Floats, RecordedLoads

BLOCK_SAMPLES = 20_000  # bounds the contacts that are held at once


@dataclass(frozen=True, eq=False)
class Analysis:
    footprints: list[Footprint]  # in the order in which the feet landed
    outcomes: list[Pass | Rejection]  # as `track` gives them

    @property
    def passes(self) -> list[Pass]:
        """Lone steps included."""
        return [outcome for outcome in self.outcomes if isinstance(outcome, Pass)]

    @property
    def rejection(self) -> Rejection | None:
        """The one that best says why there is no good step, or None if there is a good step."""
        if self.passes:
            return None
        by_reason = {each.reason: each for each in self.outcomes if isinstance(each, Rejection)}
        return by_reason.get(reasons.most_telling(by_reason), next(iter(by_reason.values())))

    @property
    def steps(self) -> list[Step]:
        return [footprint.step for footprint in self.footprints]

    @property
    def pairs(self) -> list[list[int]]:
        """For each two-step pass, the places of its steps in `steps`."""
        places = {(step.start_s, step.plate): place for place, step in enumerate(self.steps)}
        pairs = (walk.steps for walk in self.passes if len(walk.steps) == 2)
        return [[places[step.start_s, step.plate] for step in steps] for steps in pairs]


def analyse(
    recording: RecordedLoads, threshold_n: float = core.THRESHOLD_N, name: str = "the recording"
) -> Analysis:
    """Find a recording's steps. `name` is what its notes and errors will call it."""
    footprints: list[Footprint] = []
    provenance = Provenance(name, recording.notes)
    outcomes = list(track(blocks_of(recording), footprints.append, threshold_n, provenance))
    footprints.sort(key=lambda footprint: in_landing_order(footprint.step))
    return Analysis(footprints, outcomes)


def track(
    blocks: Iterable[Block],
    on_step: Callable[[Footprint], None] | None = None,
    threshold_n: float = core.THRESHOLD_N,
    provenance: Provenance | None = None,
) -> Iterator[Pass | Rejection]:
    """Yield what live plates would for these samples, or one rejection if nobody crossed."""
    blocks = iter(blocks)
    opening = opening_blocks(blocks)
    tare = opening_tare(joined(opening)) if opening else None
    tracker = GaitTracker(on_step, tare, threshold_n, provenance)
    outcomes = results_of(tracker, itertools.chain(opening, blocks))
    simulated = any(block.layout.simulated for block in opening)
    yield next(outcomes, Rejection(reasons.NO_STEPS, simulated=simulated, provenance=provenance))
    yield from outcomes


def results_of(tracker: GaitTracker, blocks: Iterable[Block]) -> Iterator[Pass | Rejection]:
    for block in blocks:
        yield from tracker.feed(block)
    yield from tracker.flush()


def in_landing_order(step: Step) -> tuple[float, int]:
    return step.start_s, step.plate


def blocks_of(recording: RecordedLoads) -> Iterator[Block]:
    for first in range(0, max(len(recording.loads), 1), BLOCK_SAMPLES):
        rows = slice(first, first + BLOCK_SAMPLES)
        saturated = None if recording.saturated is None else recording.saturated[rows]
        yield Block(
            recording.layout, recording.first_sample + first, recording.loads[rows], saturated
        )


def opening_blocks(blocks: Iterator[Block]) -> list[Block]:
    """Take the blocks in which the plates' empty reading is looked for."""
    opening, samples = [], 0
    for block in blocks:
        opening.append(block)
        samples += len(block.loads)
        if samples >= SEARCHED_S * block.layout.rate_hz:
            break
    return opening


def joined(blocks: list[Block]) -> RecordedLoads:
    saturated = [
        np.zeros(block.loads.shape[:2], bool) if block.saturated is None else block.saturated
        for block in blocks
    ]
    loads = np.concatenate([block.loads for block in blocks])
    return RecordedLoads(blocks[0].layout, loads, np.concatenate(saturated))


SEARCHED_S = 30.0  # the detector follows drift and jumps from there on
WINDOW_S = 0.03
STEADY_N = 8.0  # between the means of windows that read the same
STEADY_NM = 4.0
OPENING_WINDOWS = 10
LIGHTEST_N = 150.0  # no walker weighs less


def opening_tare(recording: RecordedLoads) -> Floats:
    """Return what each plate reads when empty, (plates, 6), even if a foot is on it at first."""
    rate_hz = recording.layout.rate_hz
    window = max(round(WINDOW_S * rate_hz), 1)
    loads = recording.loads[: round(SEARCHED_S * rate_hz)]
    windows, plates = len(loads) // window, loads.shape[1]
    rows, split = slice(windows * window), (windows, window, plates)
    with np.errstate(all="ignore"):  # damaged numbers overflow, and are left out below
        means = loads[rows].reshape(*split, 6).mean(axis=1)
    sound = (np.abs(means) < 1e9).all(axis=2)
    if recording.saturated is not None:
        sound &= ~recording.saturated[rows].reshape(split).any(axis=1)
    each_plate = [means[sound[:, plate], plate] for plate in range(plates)]
    walked_on = any(is_stepped_on(plate[:, FZ]) for plate in each_plate)
    return np.array([empty_reading(plate, walked_on) for plate in each_plate])


def is_stepped_on(fz_n: Floats) -> bool:
    return len(fz_n) > 0 and fz_n.max() - np.sort(fz_n)[len(fz_n) // 10] > LIGHTEST_N


def empty_reading(means: Floats, walked_on: bool) -> Floats:
    """Choose among one plate's window means, (windows, 6). Zero if it was never empty."""
    fz_n = means[:, FZ]
    if len(fz_n) < 2:
        return np.zeros(6)
    # A foot's load changes quickly on its way to and from zero.
    change = np.abs(np.diff(means, axis=0))
    # On a treadmill's one plate the force rests in each trough, but its point of action does not.
    steady = (change[:, FZ] < STEADY_N) & (change[:, MX] + change[:, MY] < STEADY_NM)
    steady_n = fz_n[:-1][steady]
    if not len(steady_n):
        return np.zeros(6)
    level_n = steady_n.min()
    # A high level is an offset if the walking is on top of it or on other plates.
    if level_n > LIGHTEST_N and (not walked_on or level_n - fz_n.min() > LIGHTEST_N):
        return np.zeros(6)  # someone stands there throughout
    opening_n = fz_n[:OPENING_WINDOWS]
    opens_light = opening_n[0] < max(level_n, 0) + LIGHTEST_N
    if opens_light and np.ptp(opening_n) < 2 * STEADY_N:  # a lower level comes from a later jump
        return means[:OPENING_WINDOWS][near_median(opening_n)].mean(axis=0)
    empty = means[np.abs(fz_n - level_n) < 2.5 * STEADY_N][: 3 * OPENING_WINDOWS]
    return empty[near_median(empty[:, FZ])].mean(axis=0)


def near_median(fz_n: Floats) -> NDArray[np.bool_]:
    """Mark the typical windows, and so leave out those that caught the very start of a step."""
    distance_n = np.abs(fz_n - np.median(fz_n))
    return distance_n <= 3 * np.median(distance_n) + 1e-6
