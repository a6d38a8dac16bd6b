"""The walks of one live enrolment, and which of them count as the person's.

Anyone may cross the floor meanwhile. A walk that may be someone else's is put in doubt, and stays
there until an operator confirms it, whatever is walked afterwards.
"""

import math
import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from treadid.errors import GalleryError
from treadid.gait.step import Pass, Rejection
from treadid.recognition.enrolment import Advice, Enrolment, looks_like
from treadid.recognition.likeness import walk_probe
from treadid.recognition.recogniser import Recogniser
from treadid.scoring.weight import UNKNOWN_ERROR
from treadid.signals import GRAVITY_M_S2

# Nobody's weight changes during an enrolment, so two weights differ by their errors alone.
MOST_STANDARD_ERRORS = 3
ENROLLED_WEIGHT_ERROR = 0.03  # of an earlier enrolment's weight, since clothes and bodies change
# A doubt costs an operator one click, so more likeness is asked of a walk than where it is final.
OPERATOR_MARGIN = 0.8
TWO_WALKERS = "Two people seem to have crossed, and either may have walked this."


class Weight(NamedTuple):
    log_n: float
    error: float

    @property
    def kg(self) -> float:
        return math.exp(self.log_n) / GRAVITY_M_S2

    def agrees_with(self, other: "Weight") -> bool:
        error = math.hypot(self.error, other.error)
        return abs(self.log_n - other.log_n) <= MOST_STANDARD_ERRORS * error


@dataclass(eq=False)
class OfferedWalk:
    number: int  # from 1
    time: float
    outcomes: list[Pass | Rejection] = field(default_factory=list)  # of one crossing
    weight: Weight | None = None
    doubt: str | None = None  # why it may be someone else's, as a sentence
    member_id: str | None = None  # whom that sentence names
    confirmed: bool = False  # by the operator

    @property
    def passes(self) -> list[Pass]:
        return [outcome for outcome in self.outcomes if isinstance(outcome, Pass)]


class Sitting:
    """For one thread at a time. Call `review` after each change.

    With an operator at hand, who can confirm a walk at one click, more is put in doubt.
    """

    def __init__(self, recogniser: Recogniser, name: str, has_operator: bool) -> None:
        self.name = name
        self.walks: dict[int, OfferedWalk] = {}  # by number
        self._recogniser = recogniser
        self._has_operator = has_operator
        self._last_number = 0
        # The walks in doubt that are no member's, so that any of them may be the newcomer's.
        self._rivals: set[int] = set()

    @property
    def counted(self) -> list[OfferedWalk]:
        return [walk for walk in self.walks.values() if walk.passes and not walk.doubt]

    def add(self, outcomes: Sequence[Pass | Rejection]) -> OfferedWalk:
        """Take a crossing, or more of one."""
        crossing_id = outcomes[0].crossing_id
        same = (it for it in self.walks.values() if it.outcomes[0].crossing_id == crossing_id)
        if (walk := next(same, None) if crossing_id else None) is None:
            self._last_number += 1
            walk = self.walks[self._last_number] = OfferedWalk(self._last_number, time.time())
        walk.outcomes += outcomes
        probe = walk_probe(self._recogniser.model, walk.passes) if walk.passes else None
        if probe and probe.weight_error < UNKNOWN_ERROR:
            walk.weight = Weight(probe.log_weight, probe.weight_error)
        return walk

    def confirm(self, number: int) -> None:
        self.walks[number].confirmed, self.walks[number].doubt = True, None
        self._rivals.discard(number)

    def discard(self, number: int) -> None:
        self.walks.pop(number, None)
        self._rivals.discard(number)

    def review(self) -> Advice:
        """Put in doubt what may be someone else's, and say what the other walks come to."""
        self._follow_names()
        confirmed = [walk for walk in self.counted if walk.confirmed]
        advice = self._assess(confirmed, OPERATOR_MARGIN if self._has_operator else 0)
        enrolled_weight = _enrolled_weight(advice)
        self._doubt_by_gait(advice)
        self._doubt_by_weight(enrolled_weight if self._has_operator else None)
        # Nothing tells which of two strangers is the newcomer, until one has crossed twice.
        if self._rivals and len(self.counted) == 1 and not (confirmed or enrolled_weight):
            self._doubt(self.counted[0], TWO_WALKERS)
        if not self._has_operator:
            self._rivals.clear()  # nobody can settle them, so the next walk starts afresh
        return self._assess(self.counted)

    def enrol(
        self,
        consent: str | None,
        force: bool,
        card: str | None = None,
        chosen: Sequence[OfferedWalk] | None = None,
    ) -> Enrolment:
        """Store the walks that count, or else just those that an operator has `chosen`."""
        walks = self.counted if chosen is None else chosen
        doubted = [walk for walk in self.walks.values() if walk.doubt and walk not in walks]
        labels = {some: f"Walk {walk.number}" for walk in walks for some in walk.passes}
        if doubted and not (labels or card):
            raise GalleryError("every walk is in doubt, and may be someone else's. Walk again")
        done = self._recogniser.enroll(
            self.name, list(labels), consent, force, labels=labels, card=card, vouched=labels.keys()
        )
        doubts = (f"Walk {walk.number}: {walk.doubt}" for walk in doubted)
        return replace(done, left_out=(*doubts, *done.left_out))

    def _follow_names(self) -> None:
        """A doubt lasts, but the member whom it names may be renamed or forgotten."""
        for walk in self.walks.values():
            if walk.doubt and walk.member_id:
                member = self._recogniser.store.get(walk.member_id)
                walk.doubt = looks_like(member.name if member else None)

    def _assess(self, vouched: Iterable[OfferedWalk], margin: float = 0) -> Advice:
        passes = _passes(self.counted)
        return self._recogniser.assess(passes, self.name, set(_passes(vouched)), margin)

    def _doubt_by_gait(self, advice: Advice) -> None:
        for walk in self.counted:
            for left_out in advice.left_out:
                if left_out.in_doubt and left_out.walk[0] in walk.outcomes:
                    walk.member_id = left_out.member_id
                    self._doubt(walk, left_out.why)

    def _doubt_by_weight(self, enrolled: Weight | None) -> None:
        """Hold each walk to those that were confirmed or came before it."""
        accepted = [walk.weight for walk in self.counted if walk.confirmed and walk.weight]
        for walk in self.counted:
            if walk.confirmed or walk.weight is None:
                continue
            references = accepted or ([enrolled] if enrolled else [])
            if references and not any(map(walk.weight.agrees_with, references)):
                where = "in the other walks" if accepted else "when they were enrolled"
                weights = f"{walk.weight.kg:.0f} kg, against {references[0].kg:.0f} kg {where}"
                self._doubt(walk, f"This walker weighs {weights}.")
            else:
                accepted.append(walk.weight)

    def _doubt(self, walk: OfferedWalk, why: str) -> None:
        walk.doubt = why
        if walk.member_id is None:
            self._rivals.add(walk.number)


def _enrolled_weight(advice: Advice) -> Weight | None:
    """Return what a member weighed before, unless the walks are not like theirs anyway."""
    if advice.enrolled_log_weight is None or advice.other_walker:
        return None
    return Weight(advice.enrolled_log_weight, ENROLLED_WEIGHT_ERROR)


def _passes(walks: Iterable[OfferedWalk]) -> list[Pass]:
    return [some for walk in walks for some in walk.passes]
