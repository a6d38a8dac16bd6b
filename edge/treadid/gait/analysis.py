"""The steps and passes of a whole recording, found as they would be live."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from treadid import core
from treadid.gait import reasons
from treadid.gait.footprint import Footprint
from treadid.gait.provenance import Provenance
from treadid.gait.step import Pass, Rejection, Step
from treadid.gait.tare import SEARCHED_S, opening_tare
from treadid.gait.tracker import GaitTracker
from treadid.signals import Block, Recording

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
    recording: Recording, threshold_n: float = core.THRESHOLD_N, name: str = "the recording"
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
    outcomes = outcomes_of(tracker, itertools.chain(opening, blocks))
    simulated = any(block.layout.simulated for block in opening)
    yield next(outcomes, Rejection(reasons.NO_STEPS, simulated=simulated, provenance=provenance))
    yield from outcomes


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
