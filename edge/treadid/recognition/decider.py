"""The open-set rule: when the closest person is close enough, and alone enough, to be named.

Follows crossings pass by pass, and gives each one answer.

Every pass is a look at all that the crossing has shown so far. The first look that names someone
is the answer, since a door acts on it; later lines repeat it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from uuid import UUID, uuid4

import numpy as np

from treadid.decision import Candidate, Decision
from treadid.gait import reasons
from treadid.gait.step import Pass, Rejection
from treadid.gallery.people import Person
from treadid.model.runtime import Model
from treadid.recognition.probes import extended, refusal
from treadid.recognition.roster import Hit, Roster
from treadid.scoring.embeddings import Probe

LEAST_LEAD = 1.0  # over the next person: a score is a log, so this is nearly three times as likely
MEMBER_SHARE = 0.9  # of the crossings at a door that greets people; the rest are strangers'
RIVALS = 8  # those who are further off hardly change a probability

REASONS = {
    "nobody_enrolled": "Nobody is enrolled with steps like these. Run `treadid enroll`.",
    "below_threshold": "Not close enough to be named.",
    "ambiguous": "Two people are too close to tell apart.",
    "suspended": "The closest person is suspended.",
    "closer_to_another": "Someone else fits better than the person claimed.",
    "needs_two_steps": "Only one step was good, and this model needs two. Walk again.",
    "needs_channels": "This model needs channels that these plates lack. Use the shipped one.",
    "too_little_seen": "Too little of any step was on the plates. Walk again.",
    "unreadable": "The model could make nothing of these steps. Walk again.",
}


def explain(reason: str) -> str:
    return REASONS.get(reason) or reasons.ADVICE[reason]


def reason_to_withhold(best: Hit, rival: Hit | None, threshold: float) -> str | None:
    """Return why `best` may not be named, or None. `rival` is someone else who could be."""
    if not best.score >= threshold:  # NaN names nobody
        return "below_threshold"
    if rival is not None and best.score - rival.score < LEAST_LEAD:
        return "ambiguous" if best.score >= rival.score else "closer_to_another"
    return "suspended" if best.entry.suspended else None


def likeliest_of(closest: list[Hit], people: int) -> tuple[str, float] | None:
    """Return the closest person's name, with the probability that it was they and nobody else."""
    if not closest or closest[0].entry.suspended:
        return None
    # A score is the log of a likelihood over a stranger's.
    members = np.log(MEMBER_SHARE / people) + [hit.score for hit in closest]
    anyone = np.logaddexp.reduce([*members, np.log(1 - MEMBER_SHARE)])
    return closest[0].entry.name, float(np.exp(members[0] - anyone))


def decided(
    walk: Pass,
    walks: tuple[Pass, ...],
    steps: int,
    best: Hit | None,
    reason: str | None,
    threshold: float | None = None,
    listed: list[Hit] | None = None,
) -> Decision:
    named = best.entry if best is not None and reason is None else None
    return Decision(
        decision="match" if named else "unknown",
        person=named.name if named else None,
        score=None if best is None else best.score,
        steps=steps,
        crossing=walk.crossing,
        direction=walk.direction,
        reason=reason,
        threshold=threshold,
        simulated=walk.simulated,
        candidates=None if listed is None else tuple(map(_candidate, listed)),
        person_id=named.id if named else None,
        walk=walk,
        crossing_id=walk.crossing_id,
        walks=walks,
        withheld_id=best.entry.id if best and reason == "suspended" else None,
        provenance=walk.provenance,
    )


def rejected(outcome: Pass | Rejection, reason: str, candidates: int = 0) -> Decision:
    return Decision(
        decision="rejected",
        crossing=outcome.crossing,
        direction=outcome.direction,
        reason=reason,
        simulated=outcome.simulated,
        candidates=() if candidates else None,
        crossing_id=outcome.crossing_id,
        provenance=outcome.provenance,
    )


def _candidate(hit: Hit) -> Candidate:
    return Candidate(hit.entry.name, hit.score)


# Thresholds allow for all the looks of two steps or more. A look at a lone step is one more chance
# for a stranger, so it and any later looks each get this share of the rate. Together they stay
# within it, since the later ones hold that step too.
LONE_LOOK_SHARE = 0.6
OPEN_CROSSINGS = 8  # the passes of people side by side come interleaved
# A treadmill's crossing never ends, and a stranger must not get new chances for ever.
KEPT_PASSES = 12


@dataclass
class _Looks:
    """What one crossing has shown so far."""

    model: Model  # behind `probe`
    probe: Probe | None = None
    walks: tuple[Pass, ...] = ()
    answer: Decision | None = None
    rate_share: float = 1

    @property
    def steps(self) -> int:
        if self.model.one_step and self.probe and len(self.probe.feet) == 1:
            return 1  # too little was seen of any other to count
        return max(len(walk.steps) for walk in self.walks)

    def add(self, walk: Pass) -> None:
        if len(self.walks) < KEPT_PASSES:
            probe = extended(self.model, self.probe, self.walks[-1] if self.walks else None, walk)
            if probe and probe is not self.probe:
                self.probe, self.walks = probe, (*self.walks, walk)
                if probe.is_lone and self.model.one_step:
                    self.rate_share = LONE_LOOK_SHARE


class Decider:
    """Decides on the passes of files or a stream in turn. For one thread."""

    def __init__(
        self, roster: Callable[[], Roster], stranger_percent: float, named: Callable[[str], Person]
    ) -> None:
        self._named = named
        self._roster = roster
        self._stranger_percent = stranger_percent
        self._open: dict[tuple[UUID | None, int, str | None], _Looks] = {}

    def decide(
        self, outcome: Pass | Rejection, candidates: int = 0, claimed_id: str | None = None
    ) -> Decision:
        """Return the crossing's result so far. With a claim, only that person can be named."""
        if isinstance(outcome, Rejection):
            return rejected(outcome, outcome.reason, candidates)
        roster = self._roster()
        crossing = self._crossing_of(outcome, claimed_id, roster.model)
        crossing.add(outcome)
        if crossing.probe is None:
            line = rejected(outcome, refusal(roster.model, outcome) or "unreadable", candidates)
        else:
            line = self._look(roster, crossing, crossing.probe, outcome, candidates, claimed_id)
        if crossing.answer:
            return _repeated(roster, crossing.answer, line)
        if line.person_id:
            crossing.answer = line
        return line

    def decide_crossing(self, walk: Sequence[Pass], claimed_id: str | None = None) -> Decision:
        """Return the one answer to a crossing's passes."""
        crossing_id = uuid4()
        for some in walk:
            line = self.decide(replace(some, crossing_id=crossing_id), claimed_id=claimed_id)
            if line.person_id:
                break
        return replace(line, walks=tuple(walk), crossing_id=walk[0].crossing_id)

    def verify(self, name: str, outcome: Pass | Rejection) -> Decision:
        """As `decide`, for a claim by name. Raises GalleryError if nobody has it."""
        return self.decide(outcome, claimed_id=self._named(name).id)

    def _crossing_of(self, walk: Pass, claimed_id: str | None, model: Model) -> _Looks:
        if walk.crossing_id is None:  # made by hand, so nothing says what it belongs with
            return _Looks(model)
        key = (walk.crossing_id, walk.crossing, claimed_id)
        crossing = self._open[key] = self._open.pop(key, _Looks(model))  # the newest comes last
        if len(self._open) > OPEN_CROSSINGS:
            del self._open[next(iter(self._open))]
        if crossing.model is not model:
            crossing.model, crossing.probe, crossing.walks = model, None, ()
        return crossing

    def _look(
        self,
        roster: Roster,
        crossing: _Looks,
        probe: Probe,
        walk: Pass,
        candidates: int,
        claimed_id: str | None,
    ) -> Decision:
        hits = roster.search(probe, max(2, candidates))
        listed = hits[:candidates] if candidates else None
        best = roster.score(probe, claimed_id) if claimed_id else next(iter(hits), None)
        if best is None:
            reason, threshold = "nobody_enrolled", None
            return decided(walk, crossing.walks, crossing.steps, None, reason, threshold, listed)
        # A claim gives a stranger one template to resemble, not the whole gallery.
        percent = self._stranger_percent * crossing.rate_share
        threshold = best.threshold(probe, percent, 1 if claimed_id else len(roster))
        rival = next((hit for hit in hits if hit.entry.id != best.entry.id), None)
        if claimed_id and rival and not self._outdoes(rival, best, probe, len(roster)):
            rival = None
        withheld = reason_to_withhold(best, rival, threshold)
        return decided(walk, crossing.walks, crossing.steps, best, withheld, threshold, listed)

    def _outdoes(self, rival: Hit, claimed: Hit, probe: Probe, people: int) -> bool:
        """Whether the walk would be named as another member's, were there no claim."""
        named = rival.score >= rival.threshold(probe, self._stranger_percent, people)
        return named and rival.score > claimed.score


def _repeated(roster: Roster, answer: Decision, line: Decision) -> Decision:
    """Return the line for a pass that follows its crossing's answer."""
    if line.person_id == answer.person_id:
        return replace(line, repeated=True)
    again = replace(answer, walk=line.walk, walks=line.walks, repeated=True)
    entry = roster.get(answer.person_id or "")
    if entry and not entry.suspended:
        return replace(again, person=entry.name)
    return replace(
        again,
        decision="unknown",
        person=None,
        person_id=None,
        candidates=line.candidates,
        reason="suspended" if entry else "below_threshold",
        withheld_id=entry.id if entry else None,
    )
