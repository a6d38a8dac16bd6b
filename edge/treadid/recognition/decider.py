"""Turns the passes of a crossing into its decision: a match, unknown or rejected.

Each pass adds its steps to the crossing's probe, and the probe is then scored again. Each such
scoring is a *look*. Without a card, a look names the best-scoring person if all of these hold:

1. Their score reaches its threshold. `scoring/scorer.py` explains both.
2. It leads the next person's score by at least `_LEAST_LEAD`.
3. They are not suspended.

With a card, only its holder can be named. They need no lead, but they are refused if someone else
scores higher and reaches the threshold for being named without a card.

The first look that names someone is the crossing's answer, since a door acts on it at once. The
decisions on later passes repeat it.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from uuid import UUID, uuid4

import numpy as np

from treadid.decision import Candidate, Decision
from treadid.gait import reasons
from treadid.gait.step import Pass, Rejection, Result
from treadid.model.runtime import Model
from treadid.recognition.probes import extended, why_unreadable
from treadid.recognition.roster import Hit, Roster
from treadid.scoring.embeddings import Probe

_LEAST_LEAD = 1.0  # a score is a logarithm, so this lead means nearly three times as likely
# A crossing that is first judged by a lone step gives a stranger two chances: that look, and all
# the later looks together. Each chance gets this share of the stranger rate. It is above 0.5
# because both use the same first step. The value was chosen, and no benchmark measures it alone.
LONE_LOOK_FACTOR = 0.6
# Only this many passes of a crossing are scored. On a treadmill a crossing never ends, and a
# stranger must not get new chances for ever.
KEPT_PASSES = 12
# This many crossings are remembered at once, since the passes of people side by side interleave.
_OPEN_CROSSINGS = 8

# For `likeliest`: the share of a door's crossings that members make, and how many of the closest
# people are weighed. Those who are further off hardly change the probability.
_MEMBER_SHARE, _PEOPLE_WEIGHED = 0.9, 8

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


@dataclass
class _Evidence:
    """What one crossing has shown so far."""

    model: Model  # that embedded `probe`
    probe: Probe | None = None
    passes: tuple[Pass, ...] = ()  # those that added to `probe`
    rate_factor: float = 1  # multiplies the stranger rate
    answer: Decision | None = None  # the first match

    def add(self, pass_: Pass) -> None:
        if len(self.passes) >= KEPT_PASSES:
            return
        probe = extended(self.model, self.probe, self.passes[-1] if self.passes else None, pass_)
        if probe and probe is not self.probe:
            self.probe, self.passes = probe, (*self.passes, pass_)
            if probe.is_lone and self.model.one_step:
                self.rate_factor = LONE_LOOK_FACTOR

    @property
    def steps(self) -> int:
        """A decision's `steps`: 2 if any pass had two that could be used, and otherwise 1."""
        if self.model.one_step and self.probe and len(self.probe.feet) == 1:
            return 1
        return max(len(pass_.steps) for pass_ in self.passes)


class Decider:
    """Decides on the passes of files or of a stream, in the order in which they come.

    `roster` is called for each pass, so that a change to the gallery counts at once. A decider
    remembers the crossings that are under way, and is for one thread.
    """

    def __init__(self, roster: Callable[[], Roster], stranger_percent: float) -> None:
        self._roster = roster
        self._stranger_percent = stranger_percent
        self._open: dict[tuple[UUID | None, int, str | None], _Evidence] = {}

    def decide(
        self, result: Result, candidates: int = 0, claimed_id: str | None = None
    ) -> Decision:
        """Add a pass to its crossing, and return the decision on that crossing so far.

        `candidates` is how many of the closest people to list. With `claimed_id`, as from a card,
        only that person can be named.
        """
        if isinstance(result, Rejection):
            return rejected(result, result.reason, candidates)
        roster = self._roster()
        evidence = self._evidence_for(result, claimed_id, roster.model)
        evidence.add(result)
        decision = self._look(roster, evidence, result, candidates, claimed_id)
        if evidence.answer:
            return _repeat(roster, evidence.answer, decision)
        if decision.person_id:
            evidence.answer = decision
        return decision

    def decide_crossing(self, passes: Sequence[Pass], claimed_id: str | None = None) -> Decision:
        """Return the one answer to a whole crossing."""
        crossing_id = uuid4()  # stored passes have none, and would each count as a crossing
        for pass_ in passes:
            decision = self.decide(replace(pass_, crossing_id=crossing_id), claimed_id=claimed_id)
            if decision.person_id:
                break
        return replace(decision, walks=tuple(passes), crossing_id=passes[0].crossing_id)

    def _look(
        self,
        roster: Roster,
        evidence: _Evidence,
        latest: Pass,
        candidates: int,
        claimed_id: str | None,
    ) -> Decision:
        """Score the crossing's probe, and decide on that alone."""
        if (probe := evidence.probe) is None:
            return rejected(latest, why_unreadable(roster.model, latest), candidates)
        hits = roster.search(probe, max(2, candidates))
        best = roster.score(probe, claimed_id) if claimed_id else next(iter(hits), None)
        threshold: float | None = None
        reason: str | None = "nobody_enrolled"
        if best is not None:
            # A claim gives a stranger one person to resemble, and not the whole gallery.
            people = 1 if claimed_id else len(roster)
            threshold = best.threshold(probe, self._stranger_percent * evidence.rate_factor, people)
            rival = next((hit for hit in hits if hit.entry.id != best.entry.id), None)
            if claimed_id and rival and not self._overrides_claim(rival, best, probe, len(roster)):
                rival = None
            reason = _reason_not_to_name(best, threshold, rival)
        named = best.entry if best is not None and reason is None else None
        return Decision(
            decision="match" if named else "unknown",
            person=named.name if named else None,
            person_id=named.id if named else None,
            withheld_id=best.entry.id if best and reason == "suspended" else None,
            score=None if best is None else best.score,
            threshold=threshold,
            reason=reason,
            candidates=tuple(map(_candidate, hits[:candidates])) if candidates else None,
            steps=evidence.steps,
            walk=latest,
            walks=evidence.passes,
            crossing=latest.crossing,
            crossing_id=latest.crossing_id,
            direction=latest.direction,
            simulated=latest.simulated,
            provenance=latest.provenance,
        )

    def _overrides_claim(self, rival: Hit, claimed: Hit, probe: Probe, people: int) -> bool:
        """Whether another member scores higher, and high enough to be named without any claim."""
        named = rival.score >= rival.threshold(probe, self._stranger_percent, people)
        return named and rival.score > claimed.score

    def _evidence_for(self, pass_: Pass, claimed_id: str | None, model: Model) -> _Evidence:
        """Return what this pass's crossing has shown before it."""
        if pass_.crossing_id is None:  # made by hand, so nothing says which passes it belongs with
            return _Evidence(model)
        key = (pass_.crossing_id, pass_.crossing, claimed_id)
        # Taking it out and putting it back keeps the least recently used crossing first.
        evidence = self._open[key] = self._open.pop(key, _Evidence(model))
        if len(self._open) > _OPEN_CROSSINGS:
            del self._open[next(iter(self._open))]
        if evidence.model is not model:  # two models' embeddings cannot be joined
            evidence.model, evidence.probe, evidence.passes = model, None, ()
        return evidence


def _reason_not_to_name(best: Hit, threshold: float, rival: Hit | None) -> str | None:
    """Return why `best` may not be named, or None if they may. `rival` is the next person."""
    if not best.score >= threshold:  # written so that a NaN names nobody
        return "below_threshold"
    if rival is not None and best.score - rival.score < _LEAST_LEAD:
        return "ambiguous" if best.score >= rival.score else "closer_to_another"
    return "suspended" if best.entry.suspended else None


def _repeat(roster: Roster, answer: Decision, latest: Decision) -> Decision:
    """Return the decision on a pass that comes after its crossing's answer.

    It names the same person, whatever the latest look found, unless they have since been suspended
    or forgotten.
    """
    if latest.person_id == answer.person_id:
        return replace(latest, repeated=True)
    again = replace(answer, walk=latest.walk, walks=latest.walks, repeated=True)
    entry = roster.get(answer.person_id or "")
    if entry and not entry.suspended:
        return replace(again, person=entry.name)
    return replace(
        again,
        decision="unknown",
        person=None,
        person_id=None,
        candidates=latest.candidates,
        reason="suspended" if entry else "below_threshold",
        withheld_id=entry.id if entry else None,
    )


def _candidate(hit: Hit) -> Candidate:
    return Candidate(hit.entry.name, hit.score)


def rejected(result: Result, reason: str, candidates: int = 0) -> Decision:
    """Return the decision on a crossing that could not be scored."""
    return Decision(
        decision="rejected",
        crossing=result.crossing,
        direction=result.direction,
        reason=reason,
        simulated=result.simulated,
        candidates=() if candidates else None,
        crossing_id=result.crossing_id,
        provenance=result.provenance,
    )


def explain(reason: str) -> str:
    """Return the sentence that tells a user what a decision's reason code means."""
    return REASONS.get(reason) or reasons.ADVICE[reason]


def likeliest(roster: Roster, passes: Sequence[Pass]) -> tuple[str, float] | None:
    """Return the name of the member who most probably made a crossing, and that probability.

    No threshold applies, so this is for greetings and must never open a door.
    """
    closest = roster.closest_to(passes, _PEOPLE_WEIGHED)
    if not closest or closest[0].entry.suspended:
        return None
    # Bayes' rule in logarithms: a score is the log of a member's likelihood over a stranger's.
    members = np.log(_MEMBER_SHARE / len(roster)) + [hit.score for hit in closest]
    anyone = np.logaddexp.reduce([*members, np.log(1 - _MEMBER_SHARE)])
    return closest[0].entry.name, float(np.exp(members[0] - anyone))
