"""Bars, suspensions, cards and events, as a program reaches them."""

from datetime import UTC, datetime

import pytest

import treadid
from testbed.gallery import match


@pytest.fixture
def gallery(store):
    for name in ("Ann", "Bob"):
        store.add_person(name)
    with treadid.Gallery(store.home) as opened:
        yield opened


def test_a_bar_and_a_suspension_are_lifted_apart_and_audited(gallery, store):
    def standing():
        return store.named("Ann").allowed_in, store.named("Ann").suspended

    gallery.bar("Ann")
    gallery.suspend("ann")
    assert standing() == (False, True)
    gallery.bar("Ann", False)
    assert standing() == (True, True)
    gallery.suspend("Ann", False)
    assert standing() == (True, False)
    assert [(entry.action, entry.via) for entry in store.audit.page(limit=4)] == [
        (action, "python") for action in ("resumed", "unbarred", "suspended", "barred")
    ]


def test_a_card_is_taken_by_its_number_or_itself_and_only_from_its_holder(gallery, store):
    first, second = gallery.add_card("Ann", "212:7041"), gallery.add_card("Ann", 5)
    assert gallery.cards("Ann") == [first, second]
    with pytest.raises(treadid.GalleryError, match="belongs to Ann"):
        gallery.add_card("Bob", 13900673)
    for card in (first, "212:7041"):
        with pytest.raises(treadid.GalleryError, match="Bob has no such card"):
            gallery.remove_card("Bob", card)
    gallery.remove_card("Ann", "0xD41B81")
    assert (gallery.cards("Ann"), store.cards.holder("212:7041")) == ([second], None)
    gallery.remove_card("Ann", second)
    assert gallery.cards("Ann") == []


def test_events_come_newest_first_by_person_and_time(gallery, store):
    days = [datetime(2030, 1, day, tzinfo=UTC) for day in (1, 2, 3)]
    for name, day in zip(("Ann", "Bob", "Ann"), days, strict=True):
        store.events.append(match(store.named(name)), at=day.timestamp(), action="opened")
    assert [event.time for event in gallery.events("Ann")] == [days[2], days[0]]
    assert [event.person for event in gallery.events(since=days[1], until=days[2])] == ["Bob"]
    assert [event.time for event in gallery.events(limit=1)] == [days[2]]
