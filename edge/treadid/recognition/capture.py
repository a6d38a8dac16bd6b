"""Collects the passes for an enrolment, from recordings or as they are walked.

The walks of one enrolment that an operator watches, and which of them count as the person's.

Anyone may cross the floor meanwhile. A walk that may be someone else's is put in doubt, and stays
there until the operator confirms it, whatever is walked afterwards.
"""

import math
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple
from uuid import UUID

from treadid.errors import GalleryError
from treadid.gait.step import Pass, Rejection
from treadid.recognition.decider import explain
from treadid.recognition.enrolment import (
    Advice,
    Enrolment,
    looks_like,
    passes_to_enrol,
    provenances_of,
    walk_probe,
)
from treadid.recognition.passes import crossings_of
from treadid.recognition.recogniser import Recogniser
from treadid.signals import GRAVITY_M_S2

Outcome = Pass | Rejection
Tell = Callable[[str], object]


def enrol_recorded(
    recogniser: Recogniser,
    name: str,
    recordings: Iterable[tuple[str, Sequence[Outcome]]],
    consent: str | None,
    force: bool,
    one_step: bool,
    tell: Tell,
) -> Enrolment:
    """Enrol the usable passes of named recordings. `tell` is given their readers' notes."""
    labels: dict[Pass, str] = {}
    unused: list[str] = []
    notes: list[str] = []
    for recording, outcomes in recordings:
        for file in provenances_of(passes_to_enrol(outcomes, one_step)):
            file.refuse_guesses()  # now, or the error would repeat a note
        for file in provenances_of(outcomes):
            file.tell(tell)
            notes += file.named_notes
        for label, crossing in _crossings(recording, outcomes):
            usable = passes_to_enrol(crossing, one_step)
            labels |= dict.fromkeys(usable, label)
            if not usable:
                unused.append(f"{label}: {_why_unused(crossing[0])}")
    if unused and not labels:
        raise GalleryError(f"no good pass to enrol. {unused[0]} `treadid inspect` shows the steps")
    done = recogniser.enroll(name, list(labels), consent, force, labels=labels)
    return replace(done, left_out=(*unused, *done.left_out), notes=tuple(dict.fromkeys(notes)))


def _crossings(recording: str, outcomes: Sequence[Outcome]) -> Iterator[tuple[str, list[Outcome]]]:
    """Yield each crossing's outcomes, after the words to find it by."""
    crossings: dict[tuple[UUID | None, int], list[Outcome]] = {}
    for outcome in outcomes:
        crossings.setdefault((outcome.crossing_id, outcome.crossing), []).append(outcome)
    for (_, number), crossing in crossings.items():
        yield (recording if len(crossings) == 1 else f"{recording}, crossing {number}"), crossing


def capture_live(
    recogniser: Recogniser,
    name: str,
    outcomes: Iterable[Outcome],
    wanted: int | None,
    one_step: bool,
    tell: Tell,
) -> list[Pass]:
    """Take passes until `wanted` of them, or else enough, are one person's, or until Ctrl-C."""
    passes: list[Pass] = []
    try:
        for outcome in outcomes:
            if not (usable := passes_to_enrol([outcome], one_step)):
                tell(f"Not used: {_why_unused(outcome)}")
                continue
            passes += usable
            advice = recogniser.assess(passes, name)
            if doubt := next((out.why for out in advice.left_out if outcome in out.walk), None):
                tell(f"Walk {len(crossings_of(passes))} is set aside. {doubt}")
                continue
            good = len(advice.kept)
            if good >= wanted if wanted else advice.enough:
                break
            tell(f"Pass {good} is good. {f'{wanted - good} to go.' if wanted else advice.message}")
    except KeyboardInterrupt:
        if not passes:
            raise
    return passes


def _why_unused(outcome: Outcome) -> str:
    if isinstance(outcome, Rejection):
        return explain(outcome.reason)
    return "Only one step was good, and enrolment needs two in a row (or --one-step)."


# Nobody's weight changes during an enrolment, so two weights differ by their errors alone.
MOST_STANDARD_ERRORS = 3
ENROLLED_WEIGHT_ERROR = 0.03  # of an earlier enrolment's weight, since clothes and bodies change
# Walks must be this much more alike than recordings must, as a needless doubt costs only a click.
LIKENESS_MARGIN = 0.8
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
class OfferedCrossing:
    number: int  # from 1
    time: float
    outcomes: Sequence[Pass | Rejection]  # of one crossing
    weight: Weight | None = None
    doubt: str | None = None  # why it may be someone else's, as a sentence
    member_id: str | None = None  # whom that sentence names
    confirmed: bool = False  # by the operator

    @property
    def passes(self) -> list[Pass]:
        return [outcome for outcome in self.outcomes if isinstance(outcome, Pass)]

    def weighs_like(self, other: "OfferedCrossing") -> bool:
        return not (self.weight and other.weight) or self.weight.agrees_with(other.weight)


class SupervisedEnrolment:
    """For one thread at a time. Call `review` after each change."""

    def __init__(self, recogniser: Recogniser, name: str) -> None:
        self.name = name
        self.walks: dict[int, OfferedCrossing] = {}  # by number
        self._recogniser = recogniser
        self._last_number = 0

    @property
    def counted(self) -> list[OfferedCrossing]:
        return [walk for walk in self.walks.values() if walk.passes and not walk.doubt]

    def add(self, crossing: Sequence[Pass | Rejection]) -> None:
        self._last_number += 1
        walk = self.walks[self._last_number] = OfferedCrossing(
            self._last_number, time.time(), crossing
        )
        walk.weight = self._weigh(walk.passes)

    def confirm(self, number: int) -> None:
        self.walks[number].confirmed, self.walks[number].doubt = True, None

    def discard(self, number: int) -> None:
        self.walks.pop(number, None)

    def review(self) -> Advice:
        """Put in doubt what may be someone else's, and say what the other walks come to."""
        self._follow_names()
        confirmed = [walk for walk in self.counted if walk.confirmed]
        advice = self._assess(confirmed, LIKENESS_MARGIN)
        enrolled_weight = _enrolled_weight(advice)
        self._doubt_by_gait(advice)
        self._doubt_by_weight(enrolled_weight)
        if not (confirmed or enrolled_weight):
            self._doubt_if_outnumbered()
        return self._assess(self.counted)

    def enrol(
        self,
        consent: str | None,
        force: bool,
        card: str | None = None,
        chosen: Sequence[OfferedCrossing] | None = None,
    ) -> Enrolment:
        """Store the walks that count, or else just those that the operator has `chosen`."""
        walks = self.counted if chosen is None else chosen
        doubted = [walk for walk in self.walks.values() if walk.doubt and walk not in walks]
        labels = {some: f"Walk {walk.number}" for walk in walks for some in walk.passes}
        if doubted and not (labels or card):
            raise GalleryError("every walk is in doubt. Confirm those that were theirs")
        done = self._recogniser.enroll(
            self.name, list(labels), consent, force, labels=labels, card=card, vouched=labels.keys()
        )
        doubts = (f"Walk {walk.number}: {walk.doubt}" for walk in doubted)
        return replace(done, left_out=(*doubts, *done.left_out))

    def _weigh(self, passes: Sequence[Pass]) -> Weight | None:
        """A step that fell partly off the plates can put a weight out by a third."""
        strides = [some for some in passes if all(step.whole for step in some.steps)]
        steps = [replace(one, steps=(step,)) for one in passes for step in one.steps if step.whole]
        probe = walk_probe(self._recogniser.model, strides or steps)
        return Weight(probe.log_weight, probe.weight_error) if probe else None

    def _follow_names(self) -> None:
        """A doubt lasts, but the member whom it names may be renamed or forgotten."""
        for walk in self.walks.values():
            if walk.doubt and walk.member_id:
                member = self._recogniser.store.get(walk.member_id)
                walk.doubt = looks_like(member.name if member else None)

    def _assess(self, vouched: Iterable[OfferedCrossing], margin: float = 0) -> Advice:
        passes = _passes(self.counted)
        return self._recogniser.assess(passes, self.name, set(_passes(vouched)), margin)

    def _doubt_by_gait(self, advice: Advice) -> None:
        for walk in self.counted:
            for left_out in advice.left_out:
                if left_out.in_doubt and left_out.walk[0] in walk.outcomes:
                    walk.doubt, walk.member_id = left_out.why, left_out.member_id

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
                walk.doubt = f"This walker weighs {weights}."
            else:
                accepted.append(walk.weight)

    def _doubt_if_outnumbered(self) -> None:
        """Doubt all that counts if someone else who is not a member has crossed as often."""
        if not (counted := self.counted):
            return
        doubted = [walk for walk in self.walks.values() if walk.doubt and not walk.member_id]
        same = [it for it in doubted if it.doubt == TWO_WALKERS and it.weighs_like(counted[0])]
        others = [walk for walk in doubted if walk not in same]
        most_by_another = max((sum(map(walk.weighs_like, others)) for walk in others), default=0)
        if len(counted) + len(same) <= most_by_another:
            for walk in counted:
                walk.doubt = TWO_WALKERS


def _enrolled_weight(advice: Advice) -> Weight | None:
    """Return what a member weighed before, unless the walks are not like theirs anyway."""
    if advice.enrolled_log_weight is None or advice.other_walker:
        return None
    return Weight(advice.enrolled_log_weight, ENROLLED_WEIGHT_ERROR)


def _passes(walks: Iterable[OfferedCrossing]) -> list[Pass]:
    return [some for walk in walks for some in walk.passes]
