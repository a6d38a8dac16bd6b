"""An operator's review of a logged event: saying who really walked, and taking that back."""

from treadid.gallery.events import Event
from treadid.gallery.people import LearntFrom
from treadid.recognition.learning import unlearn
from treadid.recognition.recogniser import Recogniser


def review_event(recogniser: Recogniser, event_id: str, name: str | None) -> Event:
    """Confirm or correct an event, replacing any earlier review, and learn from its crossing.

    A `name` of None means that a stranger walked. Their steps are left for housekeeping to delete
    later, so that a mistaken review can be undone.
    """
    store = recogniser.store
    with store.transaction():
        person_id = None if name is None else store.named(name).id
        if (event := store.events.existing(event_id)).review:
            event = undo_review(recogniser, event_id)
        if event.in_template and person_id == event.claimed_id:  # their card has taught it already
            return store.events.review(event_id, person_id, event.pass_id)
        unlearn(store, event)
        pass_id = None
        if person_id and (crossing := store.events.passes(event_id)):
            learnt_from = LearntFrom(event.time, event_id)
            pass_id = recogniser.learning().from_review(person_id, crossing, learnt_from)
        return store.events.review(event_id, person_id, pass_id)


def undo_review(recogniser: Recogniser, event_id: str) -> Event:
    """Take back a review and what it taught. If there was none, take out what the card taught."""
    store = recogniser.store
    with store.transaction():
        store.events.clear_review(event_id, unlearn(store, store.events.existing(event_id)))
        return store.events.existing(event_id)
