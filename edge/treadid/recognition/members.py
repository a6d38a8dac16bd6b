"""A person's passes as embedded steps, which the gallery caches and the scorer is fitted to."""

import hashlib
import struct
from collections import defaultdict
from collections.abc import Sequence
from functools import reduce
from operator import and_
from typing import NamedTuple

import numpy as np

from treadid.gallery.clock import DAY_S
from treadid.gallery.records import StoredPass
from treadid.model.runtime import Model
from treadid.recognition.probes import aligned, crossing_probe
from treadid.recognition.walks import PACE_RATIO, stance_s, walks_of
from treadid.scoring.coverage import COVERAGES, SIDE
from treadid.scoring.probe import Probe
from treadid.scoring.steps import Steps, bare_steps, step_type

# Part of the stamp, so that steps which were cached in another form are embedded again.
CACHE_FORMAT = 3
MOST_WAYS = 4  # of walking: the newest have templates of their own
CONFIRMED_SHARE = 0.5  # confirmed passes count for at most this much of the enrolled ones
_HEADER = struct.Struct("<fBB")


class Member(NamedTuple):
    log_weight: float  # puts members in an order that every door agrees on
    usual_coverage: int  # the fullest that half of their enrolled steps have
    least_coverage: int  # that all their steps have
    steps: Steps

    @classmethod
    def from_bytes(cls, packed: bytes, width: int) -> "Member":
        steps = np.frombuffer(packed, step_type(width), offset=_HEADER.size)
        return cls._make((*_HEADER.unpack_from(packed), steps))

    def to_bytes(self) -> bytes:
        return _HEADER.pack(*self[:3]) + self.steps.tobytes()

    def steps_with(self, coverage: int) -> Steps:
        if self.least_coverage & coverage == coverage:
            return self.steps
        return self.steps[self.steps["coverage"] & coverage == coverage]


class _Crossing(NamedTuple):
    probe: Probe
    day: float
    way: int  # from 1; 0 for a confirmed pass, which must not start a way of its own


def stamp_of(model: Model) -> str:
    return hashlib.sha256(f"{model.hash} {CACHE_FORMAT}".encode()).hexdigest()


def member_of(model: Model, passes: Sequence[StoredPass]) -> Member | None:
    """Embed a person's passes, oldest first. None if the model can use no enrolled one."""
    crossings = _crossings(model, passes)
    if not (ways := max((crossing.way for crossing in crossings), default=0)):
        return None
    # Crossings whose sides are known come first, for the others to be aligned with.
    crossings.sort(key=lambda crossing: (not crossing.probe.coverage & SIDE, not crossing.way))
    so_far, records = None, []
    for probe, day, way in crossings:
        probe = aligned(probe, so_far) if so_far else probe
        so_far = so_far.joined(probe) if so_far else probe
        records.append(steps_of(probe, day, max(way - max(ways - MOST_WAYS, 0), 0)))
    steps = np.concatenate(records)
    enrolled = np.repeat([crossing.way > 0 for crossing in crossings], list(map(len, records)))
    shares, coverages = steps["share"], steps["coverage"]
    own = shares[enrolled].sum()
    shares[~enrolled] *= CONFIRMED_SHARE * own / max(shares[~enrolled].sum(), CONFIRMED_SHARE * own)
    usual = max(c for c in COVERAGES if 2 * shares[enrolled & (coverages & c == c)].sum() >= own)
    least = reduce(and_, coverages.tolist())
    return Member(float(steps["log_weight"][enrolled].mean()), usual, least, steps)


def steps_of(probe: Probe, day: float = 0, way: int = 0) -> Steps:
    steps = bare_steps(probe.embeddings, np.array(probe.feet))
    steps["share"] = probe.shares
    steps["log_weight"], steps["weight_error"] = probe.log_weight, probe.weight_error
    steps["coverage"], steps["day"], steps["way"] = probe.coverage, day, way
    return steps


def _crossings(model: Model, passes: Sequence[StoredPass]) -> list[_Crossing]:
    """A way of walking is the crossings of one enrolment at one pace."""
    crossings, way = [], 0
    batches = defaultdict(list)
    for some in passes:
        if some.origin != "candidate":
            batches[some.batch, some.origin].append(some)
    for stored in batches.values():
        first, slowest_s = stored[0], 0.0
        for walk in sorted(walks_of(some.walk for some in stored), key=stance_s):
            if (probe := crossing_probe(model, walk)) is None:
                continue
            if enrolled := first.origin == "enrolled":
                way += stance_s(walk) > PACE_RATIO * slowest_s
                slowest_s = stance_s(walk)
            crossings.append(_Crossing(probe, first.time / DAY_S, way * enrolled))
    return crossings
