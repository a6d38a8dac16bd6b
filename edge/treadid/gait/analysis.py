"""Finds the steps and passes of a whole recording, with the tracker that live plates use.

The one difference is the first tare. A file can be read ahead, so its empty reading is found even
if a foot is on a plate when it begins.
"""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treadid import core
from treadid.gait import limits, reasons
from treadid.gait.provenance import Provenance
from treadid.gait.step import Footprint, Pass, Rejection, Result, Step
from treadid.gait.tracker import GaitTracker
from treadid.signals import FZ, MX, MY, Block, Floats, RecordedLoads

_BLOCK_SAMPLES = 20_000  # a recording is fed in blocks, so that few contacts are held at once


@dataclass(frozen=True, eq=False)
class Analysis:
    """Every step of a recording, good or not, and the passes and rejections that they gave."""

    footprints: list[Footprint]  # in the order in which the feet landed
    results: list[Result]  # as `track` gives them

    @property
    def passes(self) -> list[Pass]:
        """The passes, including those of a lone step."""
        return [result for result in self.results if isinstance(result, Pass)]

    @property
    def rejection(self) -> Rejection | None:
        """The rejection that best says why there is no good step, or None if there is one."""
        if self.passes:
            return None
        by_reason = {each.reason: each for each in self.results if isinstance(each, Rejection)}
        return by_reason.get(reasons.most_telling(by_reason), next(iter(by_reason.values())))

    @property
    def steps(self) -> list[Step]:
        return [footprint.step for footprint in self.footprints]

    @property
    def pairs(self) -> list[list[int]]:
        """For each two-step pass, the indexes of its steps in `steps`."""
        indexes = {in_landing_order(step): index for index, step in enumerate(self.steps)}
        pairs = (each.steps for each in self.passes if len(each.steps) == 2)
        return [[indexes[in_landing_order(step)] for step in steps] for steps in pairs]


def analyse(
    recording: RecordedLoads, threshold_n: float = core.THRESHOLD_N, name: str = "the recording"
) -> Analysis:
    """Find a recording's steps. `name` is what its notes and errors will call it."""
    footprints: list[Footprint] = []
    provenance = Provenance(name, recording.notes)
    results = list(track(blocks_of(recording), footprints.append, threshold_n, provenance))
    footprints.sort(key=lambda footprint: in_landing_order(footprint.step))
    return Analysis(footprints, results)


def track(
    blocks: Iterable[Block],
    on_step: Callable[[Footprint], None] | None = None,
    threshold_n: float = core.THRESHOLD_N,
    provenance: Provenance | None = None,
) -> Iterator[Result]:
    """Yield the results of a recording that is read in blocks, or a rejection if nobody crossed."""
    blocks = iter(blocks)
    opening = _opening_blocks(blocks)
    tare = opening_tare(_joined(opening)) if opening else None
    tracker = GaitTracker(on_step, tare, threshold_n, provenance)
    results = results_of(tracker, itertools.chain(opening, blocks))
    simulated = any(block.layout.simulated for block in opening)
    yield next(results, Rejection(reasons.NO_STEPS, simulated=simulated, provenance=provenance))
    yield from results


def results_of(tracker: GaitTracker, blocks: Iterable[Block]) -> Iterator[Result]:
    """Feed a tracker all the blocks, end the stream, and yield its results."""
    for block in blocks:
        yield from tracker.feed(block)
    yield from tracker.flush()


def in_landing_order(step: Step) -> tuple[float, int]:
    """Return the key that sorts a recording's steps. No two of them have the same key."""
    return step.start_s, step.plate


def blocks_of(recording: RecordedLoads) -> Iterator[Block]:
    """Yield a recording's samples as a stream of blocks."""
    for first in range(0, max(len(recording.loads), 1), _BLOCK_SAMPLES):
        rows = slice(first, first + _BLOCK_SAMPLES)
        saturated = None if recording.saturated is None else recording.saturated[rows]
        yield Block(
            recording.layout, recording.first_sample + first, recording.loads[rows], saturated
        )


def opening_tare(recording: RecordedLoads) -> Floats:
    """Return what each plate reads when empty, (plates, 6), even if a foot is on it at first."""
    rate_hz = recording.layout.rate_hz
    window = max(round(limits.OPENING_WINDOW_S * rate_hz), 1)
    loads = recording.loads[: round(limits.OPENING_SEARCH_S * rate_hz)]
    windows, plates = len(loads) // window, loads.shape[1]
    rows, split = slice(windows * window), (windows, window, plates)
    with np.errstate(all="ignore"):  # damaged numbers overflow, and are left out below
        means = loads[rows].reshape(*split, 6).mean(axis=1)
    valid = (np.abs(means) < core.LARGEST_LOAD_N).all(axis=2)
    if recording.saturated is not None:
        valid &= ~recording.saturated[rows].reshape(split).any(axis=1)
    each_plate = [means[valid[:, plate], plate] for plate in range(plates)]
    walked_on = any(_is_stepped_on(plate[:, FZ]) for plate in each_plate)
    return np.array([_empty_reading(plate, walked_on) for plate in each_plate])


def _opening_blocks(blocks: Iterator[Block]) -> list[Block]:
    """Take the blocks in which the plates' empty reading is looked for."""
    opening, samples = [], 0
    for block in blocks:
        opening.append(block)
        samples += len(block.loads)
        if samples >= limits.OPENING_SEARCH_S * block.layout.rate_hz:
            break
    return opening


def _joined(blocks: list[Block]) -> RecordedLoads:
    saturated = [
        np.zeros(block.loads.shape[:2], bool) if block.saturated is None else block.saturated
        for block in blocks
    ]
    loads = np.concatenate([block.loads for block in blocks])
    return RecordedLoads(blocks[0].layout, loads, np.concatenate(saturated))


def _is_stepped_on(fz_n: Floats) -> bool:
    """Whether the peak is a walker's weight above the lowest tenth of the readings."""
    return len(fz_n) > 0 and fz_n.max() - np.sort(fz_n)[len(fz_n) // 10] > core.LIGHTEST_WALKER_N


def _empty_reading(means: Floats, walked_on: bool) -> Floats:
    """Return one plate's empty reading from its window means, (windows, 6), or 0 if it has none.

    `walked_on` says whether any plate of the recording was stepped on.
    """
    fz_n = means[:, FZ]
    if len(fz_n) < 2:
        return np.zeros(6)
    # The empty level is the lowest steady one, as a foot's load changes quickly near zero.
    change = np.abs(np.diff(means, axis=0))
    # The moments must be steady too. On a treadmill's one plate, Fz rests in each mid-stance.
    steady = change[:, FZ] < limits.OPENING_STEADY_N
    steady &= change[:, MX] + change[:, MY] < limits.OPENING_STEADY_NM
    steady_n = fz_n[:-1][steady]
    if not len(steady_n):
        return np.zeros(6)
    level_n = steady_n.min()
    # A level as high as a person's weight is an offset only if somebody walks in the recording, and
    # this plate never falls a person's weight below it. Otherwise somebody is standing there.
    falls_below = level_n - fz_n.min() > core.LIGHTEST_WALKER_N
    if level_n > core.LIGHTEST_WALKER_N and (not walked_on or falls_below):
        return np.zeros(6)
    # A light and steady opening is the zero. Any lower level comes from a later jump of the zero.
    opening_n = fz_n[: limits.OPENING_WINDOWS]
    opens_light = opening_n[0] < max(level_n, 0) + core.LIGHTEST_WALKER_N
    if opens_light and np.ptp(opening_n) < limits.OPENING_RANGE_N:
        return means[: limits.OPENING_WINDOWS][_near_median(opening_n)].mean(axis=0)
    empty = means[np.abs(fz_n - level_n) < limits.EMPTY_LEVEL_RANGE_N][: limits.MOST_EMPTY_WINDOWS]
    return empty[_near_median(empty[:, FZ])].mean(axis=0)


def _near_median(fz_n: Floats) -> NDArray[np.bool_]:
    """Mark the typical windows, and so leave out those that caught the very start of a step."""
    distance_n = np.abs(fz_n - np.median(fz_n))
    return distance_n <= 3 * np.median(distance_n) + 1e-6
