"""Learning from passes that a card or the operator vouches for.

They keep a template fresh. For a member who has only a card they are candidates, which name nobody
until enough of them agree to be enrolled.
"""

from treadid.gait.step import Pass
from treadid.gallery.records import StoredPass
from treadid.gallery.store import Store
from treadid.recognition.assessment import Assessment
from treadid.recognition.likeness import fits
from treadid.recognition.roster import Roster
from treadid.recognition.walks import count_steps, walks_of

MAX_CONFIRMED_PASSES = 10
AGREEING_WALKS = 3  # of two steps; twice as many lone steps


def learn(
    store: Store, roster: Roster, stranger_percent: float, person_id: str, walk: Pass
) -> str | None:
    """Store a pass and return its id, or None if it is not fit to join."""
    with store.transaction():
        person = store.get(person_id)
        if person is None or person.entry == "card_only" or person.agreed is False:
            return None  # they have not agreed to be known by their walk
        passes = store.passes(person_id)
        enrolled = [stored.walk for stored in passes if stored.origin == "enrolled"]
        confirmed = [stored for stored in passes if stored.origin == "confirmed"]
        # Judged by the enrolled passes alone, or each small step could lead to the next.
        if enrolled and not fits(roster, [walk], walks_of(enrolled)):
            return None
        if not enrolled:
            candidates = [*(stored.walk for stored in confirmed), walk]
            advice = Assessment(roster, stranger_percent, person_id, ()).advise(candidates)
            walks, strides = len(walks_of(advice.kept)), count_steps(advice.kept) // 2
            if min(walks, strides) >= AGREEING_WALKS and not advice.looks_like:
                _remove(store, person_id, confirmed)
                pass_ids = store.add_passes(person_id, advice.kept)
                return dict(zip(advice.kept, pass_ids, strict=True)).get(walk)
        _remove(store, person_id, confirmed[: 1 - MAX_CONFIRMED_PASSES])
        return store.add_passes(person_id, [walk], "confirmed")[0]


def _remove(store: Store, person_id: str, passes: list[StoredPass]) -> None:
    for stored in passes:
        store.remove_pass(person_id, stored.id)
