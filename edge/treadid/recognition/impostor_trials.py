"""Measures how often a wrong person would pass, at a door that sees too few of them to tell.

Members stand in for impostors. Each crossing whose walker is known, from a card or a review, is
tried against a gallery without that walker: once with no card, and once with each other member's.
That gallery's scorer is fitted without the walker too, as it would be without a stranger. A scorer
that was fitted to two people tells them apart better than it would tell a stranger from either.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence

from treadid.gait.step import Pass
from treadid.gallery.events import Event
from treadid.gallery.tallies import Trial
from treadid.recognition.decider import Decider
from treadid.recognition.recogniser import Recogniser
from treadid.recognition.roster import Roster

_FOLDS = 6  # members are left out in this many groups, since each needs a fit
_CROSSINGS_AT_ONCE = 1000
# Only the closest members' cards are tried, and the rest count as refused. The number tried is this
# many times the number that the stranger rate would let pass, with a minimum.
_CARDS_TRIED_PER_RATE, _FEWEST_CARDS_TRIED = 5, 5


def try_impostors(recogniser: Recogniser) -> None:
    """Try the crossings that have not been tried, and add the results to the tallies."""
    store = recogniser.store
    if not (events := store.events.untried(_CROSSINGS_AT_ONCE)):
        return
    everyone = recogniser.roster()
    fold_of = {person_id: place % _FOLDS for place, person_id in enumerate(sorted(everyone.ids))}
    by_fold: dict[int, list[Event]] = defaultdict(list)
    for event in events:
        by_fold[fold_of.get(event.actual_id or event.claimed_id or "", 0)].append(event)
    for fold, own in by_fold.items():
        left_out = [person_id for person_id, theirs in fold_of.items() if theirs == fold]
        others = everyone.updated((), left_out).refitted(everyone.fitted_on)
        trials = [
            _trials(others, recogniser.stranger_percent, store.events.passes(event.id))
            for event in own
        ]
        with store.transaction():
            for event, counts in zip(own, trials, strict=True):
                store.tallies.add_trials(event.time, event.simulated, counts)
                store.events.mark_tried(event.id)


def _trials(others: Roster, percent: float, crossing: Sequence[Pass]) -> Counter[Trial]:
    if not (crossing and len(others)):
        return Counter()
    decider = Decider(lambda: others, percent)
    count = max(math.ceil(_CARDS_TRIED_PER_RATE * len(others) * percent / 100), _FEWEST_CARDS_TRIED)
    if not (closest := others.closest_to(crossing, count)):
        return Counter()
    passed = sum(
        decider.decide_crossing(crossing, hit.entry.id).decision == "match" for hit in closest
    )
    named = decider.decide_crossing(crossing).decision == "match"
    return Counter(
        {
            "other_card_passed": passed,
            "other_card_refused": len(others) - passed,
            "left_out_named" if named else "left_out_unknown": 1,
        }
    )
