"""Judges from a door's log whether it is good enough to leave trial mode. It does no I/O.

We know who really walked only where a card or an operator's review checked the crossing. So the
rates of strangers named and of members missed count only such checked crossings.

Which crossings get checked depends on what the door said of them. An operator who reviews every
unknown crossing and no named one will never find a stranger who was named. So each interval is
widened to hold the rate that uniform checking would have given. This is Begg and Greenes's
correction for verification bias, applied to the ends of the interval.

A door with cards sees hardly any strangers, so its members' crossings are also tried as those of
impostors (see recognition/impostor_trials.py). Since the same people come day after day, these
trials are not independent, and they count for no more than that many people could show.
"""

import math
from bisect import bisect_left
from collections import Counter
from dataclasses import dataclass
from statistics import NormalDist
from typing import Literal

from treadid.gallery.events import Check, CrossingResult
from treadid.gallery.tallies import Trial

_CONFIDENCE = 0.95
_MAX_MISSED_PERCENT = 20.0  # at this rate, one crossing in five has to be repeated
_MAX_NO_ANSWER_PERCENT = 10.0
MIN_MISSES = 3  # before a person counts as often missed. Fewer can be one bad day
# The thresholds aim just under the stranger rate that is set, so no door could ever gather enough
# trials to put a whole interval under it. Instead the estimate must be within the setting, and its
# interval within this multiple of the setting.
_ESTIMATE_MARGIN = 2
# One person's trials against others' cards count as at most this many independent ones, because
# some people pass for many others.
_MOST_CARDS_A_PERSON = 50
_MAX_COUNT = 10**9  # bounds the searches for how much evidence is needed
_Z = NormalDist().inv_cdf((1 + _CONFIDENCE) / 2)

Results = tuple[CrossingResult | Trial, ...]
Checks = tuple[Check | None, ...]

_NAMED: Results = ("named", "misnamed", "stranger_named")
_UNKNOWN: Results = ("unknown", "missed", "stranger_unknown")
CROSSINGS: Results = (*_NAMED, *_UNKNOWN, "card_refused", "rejected")
# Until it is reviewed, such a refusal may be of a member who was missed, or of a thief.
UNSURE: Results = ("card_refused", "card_in_doubt")
MISSED: Results = ("missed", "misnamed")
MISSED_OR_REFUSED: Results = (*MISSED, "card_refused")
_CHECKS: Checks = ("review", "card")
_EITHER = (*_CHECKS, None)  # checked or not
_UNIFORM = (1.0, 1.0)  # the `skew` of a rate whose crossings were all checked equally often

Counts = Counter[tuple[CrossingResult | Trial, Check | None]]  # by result and by what checked it
Judgement = Literal["ready", "not_ready", "too_little_evidence"]


@dataclass(frozen=True)
class Rate:
    """`count` of `total` crossings, with a 95% interval."""

    count: int
    total: int
    low_percent: float
    high_percent: float
    limit_percent: float
    verdict: Judgement  # `verdict` is its key in the HTTP API's JSON
    checked: int  # how many of the `checkable` crossings a card or a review checked
    checkable: int  # the crossings that checking could add to `count`
    unsure: int = 0  # refused cards that nobody has reviewed. The interval allows for all of them


@dataclass(frozen=True)
class Rates:
    walks: int
    strangers_named: Rate
    members_missed: Rate  # members taken for unknown, or for someone else
    no_answer: Rate
    wrong_cards: Rate  # trials in which a member's crossing confirmed another member's card
    strangers_estimated: Rate  # trials in which a gallery without the walker named someone
    two_factor: bool

    @property
    def judgement(self) -> Judgement:
        """Not ready if any rate is over its limit; ready if the door is both safe and usable."""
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
    """Work out all rates from the counts. `people` is how many members have checked crossings."""
    cards, strangers = _independent_trials(people, True), _independent_trials(people, False)
    return Rates(
        _sum(counts, CROSSINGS, _EITHER),
        _strangers_named(counts, stranger_percent),
        _members_missed(counts, two_factor),
        _no_answer(counts),
        _from_trials(counts, ("other_card_passed", "other_card_refused"), cards, stranger_percent),
        _from_trials(counts, ("left_out_named", "left_out_unknown"), strangers, stranger_percent),
        two_factor,
    )


def _independent_trials(people: int, with_cards: bool) -> int:
    """Return the most independent impostor trials that this many members can give."""
    if with_cards:
        return min(math.comb(people, 2), _MOST_CARDS_A_PERSON * people)
    # Each member counts once: one who has a lookalike is named as them in nearly every crossing.
    return people


def people_to_show(stranger_percent: float, with_cards: bool) -> int:
    """Return the fewest members whose trials, none of them wrong, could show a door to be ready."""
    needed = crossings_to_show(_ESTIMATE_MARGIN * stranger_percent)
    return bisect_left(range(_MAX_COUNT), needed, key=lambda n: _independent_trials(n, with_cards))


def _from_trials(
    counts: Counts, trials: Results, most_independent: int, set_percent: float
) -> Rate:
    """Return a rate from impostor trials. `trials` names the wrong result, then the right one.

    The rate is wrong / (wrong + right). Its interval is that of the same rate in at most
    `most_independent` trials.
    """
    count, total = _sum(counts, trials[:1], _EITHER), _sum(counts, trials, _EITHER)
    effective = min(total, most_independent)
    low, high = interval(count * effective / total, effective) if effective else (0, 1)
    judgement = _judge(100 * low, 100 * high / _ESTIMATE_MARGIN, set_percent)
    if judgement == "ready" and 100 * count > set_percent * total:
        judgement = "too_little_evidence"
    return Rate(count, total, 100 * low, 100 * high, set_percent, judgement, total, total)


def _strangers_named(counts: Counts, limit_percent: float) -> Rate:
    """Return named / (named + unknown), among the crossings that a review gave to a stranger."""
    # A crossing with a card is taken as its holder's, so only a review can find a stranger.
    named, unknown = (_checked_share(counts, each, ("review",)) for each in (_NAMED, _UNKNOWN))
    count, others = _sum(counts, ("stranger_named",)), _sum(counts, ("stranger_unknown",))
    return _rate(count, count + others, (named, unknown), limit_percent, counts, _NAMED)


def _members_missed(counts: Counts, two_factor: bool) -> Rate:
    """Return missed / (missed + rightly named), among the checked crossings of members."""
    # Where everyone needs a card, every member's attempt is checked, whatever came of it.
    checks: Checks = ("card",) if two_factor else _CHECKS
    count, unsure = _sum(counts, MISSED, checks), _sum(counts, UNSURE, _EITHER)
    total = count + _sum(counts, ("named",), checks)
    if two_factor:
        return _rate(count, total, _UNIFORM, _MAX_MISSED_PERCENT, counts, (), unsure)
    unknown = _checked_share(counts, _UNKNOWN, _CHECKS, unsure)
    named = _checked_share(counts, _NAMED, _CHECKS)
    return _rate(count, total, (unknown, named), _MAX_MISSED_PERCENT, counts, _UNKNOWN, unsure)


def _no_answer(counts: Counts) -> Rate:
    """Return rejected / all crossings. This needs no check of who walked."""
    count, total = _sum(counts, ("rejected",), _EITHER), _sum(counts, CROSSINGS, _EITHER)
    return _rate(count, total, _UNIFORM, _MAX_NO_ANSWER_PERCENT, counts, ())


def often_missed(counts: Counts) -> Rate | None:
    """Return how often one person was missed or their card refused, or None if that is rare.

    Unchecked crossings that named them count as theirs. Otherwise an operator who reviews only the
    misses would make the rate 100%.
    """
    count = _sum(counts, MISSED_OR_REFUSED, _EITHER)
    total = count + _sum(counts, ("named",), _EITHER)
    if count < MIN_MISSES or 100 * count <= _MAX_MISSED_PERCENT * total:
        return None
    return _rate(count, total, _UNIFORM, _MAX_MISSED_PERCENT, counts, ("named", *MISSED))


def crossings_to_show(limit_percent: float) -> int:
    """Return the fewest checked crossings that, with none wrong, show a rate to be in a limit."""
    return bisect_left(
        range(_MAX_COUNT), True, key=lambda n: 100 * interval(0, n)[1] <= limit_percent
    )


def interval(count: float, total: int) -> tuple[float, float]:
    """Return Wilson's 95% interval, with the continuity correction that rare events need.

    With k = count - 1/2 and n = total, the lower end is
    (k + z^2/2 - z sqrt(k (1 - k/n) + z^2/4)) / (n + z^2). The upper end is its mirror image.
    """

    def lower_end(count: float) -> float:
        if count <= 0.5:
            return 0.0
        less = count - 0.5
        half_width = _Z * math.sqrt(less * (1 - less / total) + _Z**2 / 4)
        return (less + _Z**2 / 2 - half_width) / (total + _Z**2)

    return lower_end(count), 1 - lower_end(total - count)


def _rate(
    count: int,
    total: int,
    skew: tuple[float, float],
    limit_percent: float,
    counts: Counts,
    checkable: Results,
    unsure: int = 0,
) -> Rate:
    """Return a rate, with its interval widened for uneven checking and for `unsure` crossings.

    `skew` holds the share that was checked of the crossings that could add to `count`, and then
    the share of all the others. `checkable` names the results of the former.
    """
    low, high = interval(count, total)[0], interval(count + unsure, total + unsure)[1]
    low_percent = 100 * min(low, _corrected(low, *skew, otherwise=0))
    high_percent = 100 * max(high, _corrected(high, *skew, otherwise=1))
    judgement = _judge(low_percent, high_percent, limit_percent)
    checked, in_all = _sum(counts, checkable), _sum(counts, checkable, _EITHER)
    return Rate(
        count, total, low_percent, high_percent, limit_percent, judgement, checked, in_all, unsure
    )


def _judge(low_percent: float, high_percent: float, limit_percent: float) -> Judgement:
    """Say whether an interval lies above its limit, within it, or on both sides."""
    if low_percent > limit_percent:
        return "not_ready"
    return "ready" if high_percent <= limit_percent else "too_little_evidence"


def _corrected(rate: float, share: float, other_share: float, otherwise: float) -> float:
    """Return a rate as it would be if both kinds of crossing had been checked equally often.

    Each kind is weighted by the inverse of the share of it that was checked:
    (rate / share) / (rate / share + (1 - rate) / other_share). If that is 0/0, return `otherwise`.
    """
    counted, others = rate * other_share, (1 - rate) * share
    return counted / (counted + others) if counted + others else otherwise


def _checked_share(counts: Counts, results: Results, checks: Checks, more: int = 0) -> float:
    """Return checked / (checked + unchecked), for the crossings that have these results.

    Only `checks` count as checking. A crossing that was checked in another way is left out of both
    numbers, and `more` further crossings count as checked.
    """
    total = _sum(counts, results, (*checks, None)) + more
    return (_sum(counts, results, checks) + more) / total if total else 1.0


def _sum(counts: Counts, results: Results, checks: Checks = _CHECKS) -> int:
    """Count the crossings that have one of these results and one of these checks."""
    return sum(counts[result, check] for result in results for check in checks)
