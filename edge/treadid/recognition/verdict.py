"""The open-set rule: when the closest person is close enough, and alone enough, to be named."""

import numpy as np

from treadid.decision import Candidate, Decision
from treadid.gait import reasons
from treadid.gait.step import Pass, Rejection
from treadid.recognition.roster import Hit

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
