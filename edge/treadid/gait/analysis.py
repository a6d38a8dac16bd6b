"""The steps and passes of a whole recording, found as they would be live."""

import itertools
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from treadid import core
from treadid.gait import reasons
from treadid.gait.footprint import Footprint
from treadid.gait.step import Pass, Rejection, Step
from treadid.gait.tare import SEARCHED_S, opening_tare
from treadid.gait.tracker import GaitTracker
from treadid.signals import Block, Recording

BLOCK_SAMPLES = 20_000  # bounds the contacts that are held at once
KEPT_STEPS = 1000  # in the rejection of a file
TOLD_BESIDE_PASSES = (reasons.TWO_PEOPLE, reasons.NOT_A_WALK)


@dataclass(frozen=True, eq=False)
class Analysis:
    footprints: list[Footprint]  # in the order in which the feet landed
    passes: list[Pass]  # lone steps included
    rejection: Rejection | None  # when there is no good step

    @property
    def steps(self) -> list[Step]:
        return [footprint.step for footprint in self.footprints]

    @property
    def pairs(self) -> list[list[int]]:
        """For each two-step pass, the places of its steps in `steps`."""
        places = {(step.start_s, step.plate): place for place, step in enumerate(self.steps)}
        pairs = (walk.steps for walk in self.passes if len(walk.steps) == 2)
        return [[places[step.start_s, step.plate] for step in steps] for steps in pairs]


def analyse(recording: Recording, threshold_n: float = core.THRESHOLD_N) -> Analysis:
    return analyse_blocks(blocks_of(recording), threshold_n)


def analyse_blocks(blocks: Iterable[Block], threshold_n: float = core.THRESHOLD_N) -> Analysis:
    """Keep the steps of a file, but not the samples between them."""
    footprints: list[Footprint] = []
    outcomes = list(track(blocks, footprints.append, threshold_n))
    footprints.sort(key=lambda footprint: in_landing_order(footprint.step))
    passes = [walk for walk in outcomes if isinstance(walk, Pass)]
    rejections = [outcome for outcome in outcomes if isinstance(outcome, Rejection)]
    return Analysis(footprints, passes, None if passes else rejections[0])


def track(
    blocks: Iterable[Block],
    on_step: Callable[[Footprint], None] | None = None,
    threshold_n: float = core.THRESHOLD_N,
) -> Iterator[Pass | Rejection]:
    """Yield a file's passes or, if it has none, one rejection, in bounded memory.

    Beside passes, only two people at once or wheels are worth a rejection of its own.
    """
    blocks = iter(blocks)
    opening = opening_blocks(blocks)
    simulated = bool(opening) and opening[0].layout.simulated
    rejected: deque[Step] = deque(maxlen=KEPT_STEPS)
    given: set[str | None] = set()

    def note(footprint: Footprint) -> None:
        given.add(footprint.step.reason)
        if None not in given:
            rejected.append(footprint.step)
        if on_step:
            on_step(footprint)

    tracker = GaitTracker(note, opening_tare(joined(opening)) if opening else None, threshold_n)
    held: deque[Rejection] = deque(maxlen=KEPT_STEPS)  # held until the file shows a pass
    for outcome in outcomes_of(tracker, itertools.chain(opening, blocks)):
        if isinstance(outcome, Rejection) and outcome.reason in TOLD_BESIDE_PASSES:
            held.append(outcome)
        while held and None in given:
            yield held.popleft()
        if isinstance(outcome, Pass):
            yield outcome
    if None not in given:
        steps = tuple(sorted(rejected, key=in_landing_order))
        yield Rejection(reasons.most_telling(given), steps, simulated=simulated)


def outcomes_of(tracker: GaitTracker, blocks: Iterable[Block]) -> Iterator[Pass | Rejection]:
    for block in blocks:
        yield from tracker.feed(block)
    yield from tracker.flush()


def in_landing_order(step: Step) -> tuple[float, int]:
    return step.start_s, step.plate


def blocks_of(recording: Recording) -> Iterator[Block]:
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


def joined(blocks: list[Block]) -> Recording:
    saturated = [
        np.zeros(block.loads.shape[:2], bool) if block.saturated is None else block.saturated
        for block in blocks
    ]
    loads = np.concatenate([block.loads for block in blocks])
    return Recording(blocks[0].layout, loads, np.concatenate(saturated))
