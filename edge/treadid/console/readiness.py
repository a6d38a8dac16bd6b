"""Whether a door is good enough to leave trial mode, judged from its log. No I/O.

Only a walk that a card or a review checked says who walked, so the rates of strangers named and
members missed count those alone. Which walks get checked depends on what the door said of them:
someone who reviews each unknown walk and no named one will never find a stranger named. So an
interval is widened to hold the rate that even checking would have given (the correction for
verification bias of Begg and Greenes, applied to the interval's ends).

A door with cards sees hardly any strangers, so the members stand in for them: see
impostor_trials.py. The same people come day after day, and so those trials count as no more
independent ones than so many people can give.
"""

import math
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from treadid.gallery.events import Check, CrossingResult
from treadid.gallery.tallies import Trial

CONFIDENCE = 0.95
MAX_MISSED_PERCENT = 20.0  # one walk in five has to be repeated
MAX_NO_ANSWER_PERCENT = 10.0
MIN_MISSES = 3  # fewer can be one bad day
# Thresholds aim just under the setting, and no door could show a rate to lie in that narrow gap.
# So an estimate must lie within the setting, and its interval within this multiple of it.
ESTIMATE_MARGIN = 2
MOST_CARDS_A_PERSON = 50  # some people pass for many others
MAX_WALKS = 10**9
Z = NormalDist().inv_cdf((1 + CONFIDENCE) / 2)

Outcomes = tuple[CrossingResult | Trial, ...]
Checks = tuple[Check | None, ...]

NAMED: Outcomes = ("named", "misnamed", "stranger_named")
UNKNOWN: Outcomes = ("unknown", "missed", "stranger_unknown")
WALKS: Outcomes = (*NAMED, *UNKNOWN, "card_refused", "rejected")
UNSURE: Outcomes = ("card_refused", "card_in_doubt")  # a member was missed, or a thief kept out
MISSED: Outcomes = ("missed", "misnamed")
MISSED_OR_REFUSED: Outcomes = (*MISSED, "card_refused")
CHECKS: Checks = ("review", "card")
EITHER = (*CHECKS, None)
EVEN = (1.0, 1.0)

Counts = Counter[tuple[CrossingResult | Trial, Check | None]]  # by outcome and by what checked it
Verdict = Literal["ready", "not_ready", "too_little_evidence"]


@dataclass(frozen=True)
class Rate:
    """`count` of `total` walks, with a 95% interval."""

    count: int
    total: int
    low_percent: float
    high_percent: float
    limit_percent: float
    verdict: Verdict
    checked: int  # how many a card or a review checked...
    checkable: int  # ...of the walks that could belong to `count`
    unsure: int = 0  # refused cards that nobody has reviewed. The interval allows for all of them


@dataclass(frozen=True)
class Rates:
    walks: int
    strangers_named: Rate
    members_missed: Rate  # as unknown, or as someone else
    no_answer: Rate
    wrong_cards: Rate  # members' crossings that confirm another member's card
    strangers_estimated: Rate  # and that are named by a gallery without them
    two_factor: bool

    @property
    def verdict(self) -> Verdict:
        by_gait = (self.strangers_named, self.strangers_estimated)
        wrong_people = (self.wrong_cards,) if self.two_factor else by_gait
        others = (self.members_missed, self.no_answer)
        if any(it.verdict == "not_ready" for it in (self.strangers_named, *wrong_people, *others)):
            return "not_ready"
        is_safe = any(rate.verdict == "ready" for rate in wrong_people)
        is_usable = all(rate.verdict == "ready" for rate in others)
        return "ready" if is_safe and is_usable else "too_little_evidence"


def rates_of(
    counts: Counts, stranger_percent: float, two_factor: bool = False, people: int = 0
) -> Rates:
    """`people` are the members who have checked walks."""
    cards, strangers = independent_trials(people, True), independent_trials(people, False)
    return Rates(
        _sum(counts, WALKS, EITHER),
        strangers_named(counts, stranger_percent),
        members_missed(counts, two_factor),
        no_answer(counts),
        estimate(counts, ("other_card_passed", "other_card_refused"), cards, stranger_percent),
        estimate(counts, ("left_out_named", "left_out_unknown"), strangers, stranger_percent),
        two_factor,
    )


def independent_trials(people: int, with_cards: bool) -> int:
    if with_cards:
        return min(math.comb(people, 2), MOST_CARDS_A_PERSON * people)
    return people  # whoever has a lookalike is named as them in nearly every crossing


def people_to_show(stranger_percent: float, with_cards: bool) -> int:
    """Return the fewest members whose trials, none of them wrong, could show a door to be ready."""
    needed = walks_to_show(ESTIMATE_MARGIN * stranger_percent)
    return bisect_left(range(MAX_WALKS), needed, key=lambda n: independent_trials(n, with_cards))


def estimate(counts: Counts, trials: Outcomes, most_independent: int, set_percent: float) -> Rate:
    """`trials` are the wrong outcome, and then the right one."""
    count, total = _sum(counts, trials[:1], EITHER), _sum(counts, trials, EITHER)
    worth = min(total, most_independent)
    low, high = interval(count * worth / total, worth) if worth else (0, 1)
    verdict = _verdict(100 * low, 100 * high / ESTIMATE_MARGIN, set_percent)
    if verdict == "ready" and 100 * count > set_percent * total:
        verdict = "too_little_evidence"
    return Rate(count, total, 100 * low, 100 * high, set_percent, verdict, total, total)


def strangers_named(counts: Counts, limit_percent: float) -> Rate:
    # A walk with a card is its holder's, so only the others can hide a stranger.
    named, unknown = (_share(counts, each, ("review",)) for each in (NAMED, UNKNOWN))
    count, others = _sum(counts, ("stranger_named",)), _sum(counts, ("stranger_unknown",))
    return _rate(count, count + others, (named, unknown), limit_percent, counts, NAMED)


def members_missed(counts: Counts, two_factor: bool) -> Rate:
    # Where everyone needs a card, every member's attempt is checked, whatever came of it.
    checks: Checks = ("card",) if two_factor else CHECKS
    count, unsure = _sum(counts, MISSED, checks), _sum(counts, UNSURE, EITHER)
    total = count + _sum(counts, ("named",), checks)
    skew = _share(counts, UNKNOWN, CHECKS, unsure), _share(counts, NAMED, CHECKS)
    checkable = () if two_factor else UNKNOWN
    return _rate(
        count, total, EVEN if two_factor else skew, MAX_MISSED_PERCENT, counts, checkable, unsure
    )


def no_answer(counts: Counts) -> Rate:
    count, total = _sum(counts, ("rejected",), EITHER), _sum(counts, WALKS, EITHER)
    return _rate(count, total, EVEN, MAX_NO_ANSWER_PERCENT, counts, ())


def often_missed(counts: Counts) -> Rate | None:
    """Return how often one person was missed or their card refused, if that needs looking into.

    Their unchecked matches count as theirs, or reviewing their misses alone would make it 100%.
    """
    count = _sum(counts, MISSED_OR_REFUSED, EITHER)
    total = count + _sum(counts, ("named",), EITHER)
    if count < MIN_MISSES or 100 * count <= MAX_MISSED_PERCENT * total:
        return None
    return _rate(count, total, EVEN, MAX_MISSED_PERCENT, counts, ("named", *MISSED))


def walks_to_show(limit_percent: float) -> int:
    """Return the fewest checked walks, none of them wrong, whose interval lies within a limit."""
    return bisect_left(
        range(MAX_WALKS), True, key=lambda n: 100 * interval(0, n)[1] <= limit_percent
    )


def interval(count: float, total: int) -> tuple[float, float]:
    """Wilson's interval with the continuity correction, which keeps its cover for rare events."""

    def lower_end(count: float) -> float:
        if count <= 0.5:
            return 0.0
        less = count - 0.5
        spread = Z * math.sqrt(less * (1 - less / total) + Z**2 / 4)
        return (less + Z**2 / 2 - spread) / (total + Z**2)

    return lower_end(count), 1 - lower_end(total - count)


def _rate(
    count: int,
    total: int,
    skew: tuple[float, float],
    limit_percent: float,
    counts: Counts,
    checkable: Outcomes,
    unsure: int = 0,
) -> Rate:
    """`skew` holds the shares checked of the walks that could count, and of the others."""
    low, high = interval(count, total)[0], interval(count + unsure, total + unsure)[1]
    low_percent = 100 * min(low, _evened(low, *skew, otherwise=0))
    high_percent = 100 * max(high, _evened(high, *skew, otherwise=1))
    verdict = _verdict(low_percent, high_percent, limit_percent)
    checked, walks = _sum(counts, checkable), _sum(counts, checkable, EITHER)
    return Rate(
        count, total, low_percent, high_percent, limit_percent, verdict, checked, walks, unsure
    )


def _verdict(low_percent: float, high_percent: float, limit_percent: float) -> Verdict:
    if low_percent > limit_percent:
        return "not_ready"
    return "ready" if high_percent <= limit_percent else "too_little_evidence"


def _evened(rate: float, share: float, other_share: float, otherwise: float) -> float:
    """Return a rate among checked walks as it would be had both kinds been checked alike."""
    counted, others = rate * other_share, (1 - rate) * share
    return counted / (counted + others) if counted + others else otherwise


def _share(counts: Counts, outcomes: Outcomes, checks: Checks, more: int = 0) -> float:
    """Return the share of walks that had these checks, among those that had them or none.

    `more` walks count as checked.
    """
    walks = _sum(counts, outcomes, (*checks, None)) + more
    return (_sum(counts, outcomes, checks) + more) / walks if walks else 1.0


def _sum(counts: Counts, outcomes: Outcomes, checks: Checks = CHECKS) -> int:
    return sum(counts[outcome, check] for outcome in outcomes for check in checks)
