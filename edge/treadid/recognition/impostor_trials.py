"""Measures how often a wrong person would pass, at a door that sees too few of them to tell.

Each member's checked crossings are tried against a gallery without them, and against the cards of
those who are in it. That gallery's scorer is fitted without them too, as it would be without a
stranger. A scorer that has met two people tells them apart too well.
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

FOLDS = 6  # members are left out in this many groups, since each needs a fit
CROSSINGS_AT_ONCE = 1000
# Only the closest members' cards are really tried: several times as many as may be confirmed.
CARDS_TRIED_PER_RATE, FEWEST_CARDS_TRIED = 5, 5


def try_impostors(recogniser: Recogniser) -> None:
    """Try the crossings that have not been tried, and count what came of it."""
    store = recogniser.store
    if not (events := store.events.untried(CROSSINGS_AT_ONCE)):
        return
    everyone = recogniser.roster()
    fold_of = {person_id: place % FOLDS for place, person_id in enumerate(sorted(everyone.ids))}
    by_fold: dict[int, list[Event]] = defaultdict(list)
    for event in events:
        by_fold[fold_of.get(event.actual_id or event.claimed_id or "", 0)].append(event)
    for fold, own in by_fold.items():
        left_out = [person_id for person_id, theirs in fold_of.items() if theirs == fold]
        others = everyone.updated((), left_out).refitted(everyone.fitted_on)
        trials = [_trials(recogniser, others, store.events.walks(event.id)) for event in own]
        with store.transaction():
            for event, counts in zip(own, trials, strict=True):
                store.tallies.add_trials(event.time, event.simulated, counts)
                store.events.mark_tried(event.id)


def _trials(recogniser: Recogniser, others: Roster, walk: Sequence[Pass]) -> Counter[Trial]:
    if not (walk and len(others)):
        return Counter()
    percent = recogniser.stranger_percent
    decider = Decider(lambda: others, percent, recogniser.store.named)
    count = max(math.ceil(CARDS_TRIED_PER_RATE * len(others) * percent / 100), FEWEST_CARDS_TRIED)
    if not (closest := others.closest_to(walk, count)):
        return Counter()
    passed = sum(decider.decide_crossing(walk, hit.entry.id).decision == "match" for hit in closest)
    named = decider.decide_crossing(walk).decision == "match"
    return Counter(
        {
            "other_card_passed": passed,
            "other_card_refused": len(others) - passed,
            "left_out_named" if named else "left_out_unknown": 1,
        }
    )
