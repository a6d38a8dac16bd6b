"""Saying who really walked. A walk that someone vouches for joins that person's template."""

from treadid.errors import GalleryError
from treadid.gallery.events import Event
from treadid.recognition.recogniser import Recogniser


def review_event(recogniser: Recogniser, event_id: str, name: str | None) -> Event:
    """Confirm or correct an event, replacing any earlier review. No name means a stranger.

    A stranger's steps are left for housekeeping to delete, so that a slip can be undone.
    """
    store = recogniser.store
    with store.transaction():
        undo_review(recogniser, event_id)
        if name is None:
            return store.events.review(event_id, None)
        person, walk = store.named(name), store.events.walk(event_id)
        pass_id = None if walk is None else recogniser.confirm(person.id, walk)
        return store.events.review(event_id, person.id, pass_id)


def undo_review(recogniser: Recogniser, event_id: str) -> Event:
    """Take a review back, and its walk out of the template."""
    store = recogniser.store
    with store.transaction():
        if (earlier := store.events.get(event_id)) and earlier.pass_id and earlier.actual_id:
            store.remove_pass(earlier.actual_id, earlier.pass_id)
        store.events.clear_review(event_id)
        if (event := store.events.get(event_id)) is None:
            raise GalleryError("that event is no longer in the log. Reload it")
        return event
