"""Saying who really walked. A walk that an operator vouches for joins that person's template."""

from treadid.errors import GalleryError
from treadid.gallery.events import Event
from treadid.gallery.records import Lesson
from treadid.recognition.learning import unlearn
from treadid.recognition.recogniser import Recogniser


def review_event(recogniser: Recogniser, event_id: str, name: str | None) -> Event:
    """Confirm or correct an event, replacing any earlier review. No name means a stranger.

    A stranger's steps are left for housekeeping to delete, so that a slip can be undone.
    """
    store = recogniser.store
    with store.transaction():
        event = undo_review(recogniser, event_id)
        if name is None:
            return store.events.review(event_id, None)
        person, pass_id = store.named(name), None
        if walk := store.events.walks(event_id):
            lesson = Lesson(event.time, event_id)
            pass_id = recogniser.learning().from_review(person.id, walk, lesson)
        return store.events.review(event_id, person.id, pass_id)


def undo_review(recogniser: Recogniser, event_id: str) -> Event:
    """Take a review back, and with it all that was learnt from the event."""
    store = recogniser.store
    with store.transaction():
        earlier = store.events.get(event_id)
        if earlier and earlier.pass_id and (taught_id := earlier.actual_id or earlier.claimed_id):
            unlearn(store, taught_id, event_id)
            store.remove_passes(taught_id, [earlier.pass_id])  # release 0.2 noted only this
        store.events.clear_review(event_id)
        if (event := store.events.get(event_id)) is None:
            raise GalleryError("that event is no longer in the log. Reload it")
        return event
