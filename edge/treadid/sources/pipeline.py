"""The one live loop: from a source, through the gait tracker, to passes and rejections."""

import time
from collections.abc import Iterator
from dataclasses import dataclass

from treadid.gait import reasons
from treadid.gait.step import Pass, Rejection
from treadid.gait.tracker import GaitTracker
from treadid.signals import Block
from treadid.sources.guard import ChannelGuard
from treadid.sources.source import Source

# Waking costs more than the samples do, so an empty floor is read in batches. A terminal's
# buffer holds 62 ms of the bridge's stream.
GATHER_S = 0.035


@dataclass(frozen=True)
class Update:
    """What one read of a source came to. Both lists may be empty."""

    blocks: list[Block]
    outcomes: list[Pass | Rejection]


def paced_reads(source: Source, tracker: GaitTracker | None = None) -> Iterator[list[Block]]:
    """Yield every read, without delay while `tracker` is busy or samples are queueing up."""
    backlog_s = 0.0
    while True:
        began_s = time.monotonic()
        blocks = source.read()
        yield blocks
        if blocks and backlog_s == 0 and not (tracker and tracker.busy):
            time.sleep(GATHER_S)
        # Only samples that come at over twice their own rate build this up.
        backlog_s += sum(len(block.loads) / block.layout.rate_hz for block in blocks)
        backlog_s = min(max(backlog_s - 2 * (time.monotonic() - began_s), 0.0), 1.0)


def watch(
    source: Source, tracker: GaitTracker | None = None, guard: ChannelGuard | None = None
) -> Iterator[Update]:
    """Yield an update after every read, about each 0.1 s at least, for ever.

    A walk over failed channels comes as a rejection, and `source.health.fault` says which they are.
    """
    tracker, guard = tracker or GaitTracker(), guard or ChannelGuard()
    for blocks in paced_reads(source, tracker):
        outcomes = []
        for block in blocks:
            ended = tracker.feed(block)
            guard.add(block, tracker.tare)
            outcomes += vetted(ended, guard)
        if tracker.busy and not source.health.connected:
            # Otherwise the crossing would be decided when the source returns, however late.
            outcomes += vetted(tracker.flush(), guard)
        source.health.report("channels", guard.fault)
        yield Update(blocks, outcomes)


def vetted(outcomes: list[Pass | Rejection], guard: ChannelGuard) -> list[Pass | Rejection]:
    if not outcomes or guard.trusts_walk():
        return outcomes
    return [
        Rejection(
            reasons.FAULTY_CHANNEL,
            each.steps,
            each.crossing,
            each.direction,
            each.simulated,
            each.crossing_id,
        )
        for each in outcomes
    ]


def read_passes(source: Source) -> Iterator[Pass | Rejection]:
    """Yield each pass, lone step and unusable crossing as it ends, for ever."""
    for update in watch(source):
        yield from update.outcomes
