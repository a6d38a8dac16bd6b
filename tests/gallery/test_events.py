import random
import time
from collections import Counter
from datetime import datetime

import pytest

from testbed.gallery import PASSPHRASE, enrol, match, noise_pass
from treadid.decision import Decision
from treadid.errors import GalleryError
from treadid.gallery.backup import write_backup
from treadid.gallery.events import week_of
from treadid.gallery.personal_data import personal_data
from treadid.gallery.restore import restore_backup
from treadid.gallery.store import Store

UNKNOWN = Decision("unknown", score=0.1, steps=2, walk=noise_pass(9))


def test_steps_are_kept_only_on_request(store):
    plain = store.events.append(UNKNOWN)
    kept = store.events.append(UNKNOWN, keep_steps=True)
    assert store.events.passes(plain.id) == []
    assert (store.events.passes(kept.id)[0].steps[1].loads == UNKNOWN.walk.steps[1].loads).all()
    store.events.append(UNKNOWN, amends=kept.id)
    assert not store.events.get(kept.id).has_steps
    assert store.db.value("SELECT count(*) FROM blobs") == 0


def test_the_log_follows_a_rename(store):
    ann = enrol(store, "Ann")
    event = store.events.append(match(ann), action="opened", claimed_id=ann.id)
    store.rename(ann.id, "Anne")
    event = store.events.get(event.id)
    assert (event.person, event.claimed, event.action) == ("Anne", "Anne", "opened")


def test_pages_and_filters(store):
    ann = enrol(store, "Ann")
    for second in range(10):
        store.events.append(match(ann) if second % 2 else UNKNOWN, at=second)

    def times(**filters):
        return [event.time for event in store.events.page(**filters)]

    first = store.events.page(limit=4)
    assert times(before=first[-1].number, limit=4) == [5, 4, 3, 2]
    assert times(decision="unknown", since=0, until=6) == [4, 2, 0]
    assert times(person_id=ann.id, since=7) == [9, 7]


def test_a_review_confirms_or_corrects(store):
    ann, bob = enrol(store, "Ann"), enrol(store, "Bob")
    log = store.events
    named, unknown = log.append(match(ann)).id, log.append(UNKNOWN).id
    assert [log.review(named, who).review for who in (ann.id, bob.id, None)] == [
        "confirmed",
        "corrected",
        "corrected",
    ]
    assert [log.review(unknown, who).review for who in (None, bob.id)] == ["confirmed", "corrected"]
    log.clear_review(unknown)
    assert (log.get(unknown).review, log.get(unknown).actual) == (None, None)
    with pytest.raises(GalleryError, match="no longer in the log"):
        log.review("absent", None)


def test_retention_takes_old_events_with_their_steps(store):
    store.events.append(UNKNOWN, at=time.time() - 31 * 86_400, keep_steps=True)
    recent = store.events.append(UNKNOWN, at=time.time() - 29 * 86_400)
    assert store.events.prune(30) == 1
    assert store.events.page() == [recent]
    assert store.db.value("SELECT count(*) FROM blobs") == 0


def test_steps_may_expire_before_their_events(store):
    for days in (8, 6):
        store.events.append(UNKNOWN, at=time.time() - days * 86_400, keep_steps=True)
    assert store.events.prune_steps(7) == 1
    assert [event.has_steps for event in store.events.page()] == [True, False]
    assert store.db.value("SELECT count(*) FROM blobs") == 1


def test_weeks_start_on_monday_and_count_who_really_walked(store):
    ann, bob = enrol(store, "Ann"), enrol(store, "Bob")
    log = store.events
    sunday, monday = datetime(2024, 3, 10, 23, 59).timestamp(), datetime(2024, 3, 11).timestamp()
    log.append(match(ann), at=sunday)
    log.append(match(ann), at=monday)
    log.review(log.append(UNKNOWN, at=monday, claimed_id=ann.id).id, ann.id)
    log.review(log.append(match(ann), at=monday).id, bob.id)
    log.append(Decision("rejected"), at=monday)
    assert [(row.key, row.result, row.crossings) for row in store.tallies.by("week", 0)] == [
        ("2024-03-04", "named", 1),
        *(("2024-03-11", result, 1) for result in ("misnamed", "missed", "named", "rejected")),
    ]
    assert [(row.name, row.crossings) for row in store.tallies.of_missed_people(monday, 1)] == [
        ("Ann", {("named", None): 1, ("missed", "card"): 1}),
        ("Bob", {("misnamed", "review"): 1}),
    ]


def test_a_persons_filter_follows_corrections_and_their_export_does_not(store):
    ann, bob = enrol(store, "Ann"), enrol(store, "Bob")
    mistake = store.events.review(store.events.append(match(ann)).id, bob.id)
    assert store.events.page(person_id=ann.id) == []
    assert store.events.page(person_id=bob.id) == [mistake]
    assert len(personal_data(store, ann.id)["events"]) == 1


def result_of(named, claimed, review):
    """A review is (who,) or None."""
    if review is None:  # a card shows who walked only if the walk confirmed it
        return "named" if named else "card_refused" if claimed else "unknown"
    (walker,) = review
    if walker is None:
        return "stranger_named" if named else "stranger_unknown"
    return "missed" if named is None else "named" if named == walker else "misnamed"


def test_the_tallies_and_filters_agree_with_the_log_whatever_happens_to_it(store):
    chance, log = random.Random(1), store.events
    people = [enrol(store, name) for name in ("Ann", "Bob", "Cy")]
    anyone, walks, forgotten = [None, *people], {}, Counter()
    with store.transaction():
        for _ in range(300):
            named, claimed, actual = chance.choices(anyone, k=3)
            event = log.append(
                match(named) if named else UNKNOWN,
                at=time.time() + chance.choice((-40, 3.5, 20.5)) * 86_400,
                claimed_id=claimed and claimed.id,
                kind=chance.choice(("walk", "walk", "card")),
            )
            log.review(event.id, actual and actual.id)
            if (review := chance.choice((None, (actual,)))) is None:
                log.clear_review(event.id)
            if event.kind != "walk" or event.time < time.time():
                continue
            if people[2] in (named, claimed, *(review or ())):
                forgotten[result_of(named, claimed, review)] += 1
            else:
                walks[event.id] = result_of(named, claimed, review)
    log.prune(retention_days=30)
    store.forget(people[2].id)
    counted = Counter()
    for row in store.tallies.by("week", 0):
        counted[row.result] += row.crossings
    assert counted == Counter(walks.values()) + forgotten
    assert len(counted) == 7
    counted -= forgotten
    for result in counted:
        expected = {event for event in walks if walks[event] == result}
        assert {event.id for event in log.page(results=[result], limit=None)} == expected
    by_days = store.tallies.by("days_enrolled", 0)
    assert {row.key for row in by_days} == {3, 20}
    assert sum(row.crossings for row in by_days if row.result == "missed") == counted["missed"]
    by_person = store.tallies.of_missed_people(0, fewest_misses=1)
    assert [row.name for row in by_person] == ["Ann", "Bob"]
    for row in by_person:
        theirs = log.page(kind="walk", mentioning=row.id, limit=None)
        assert row.crossings == Counter(
            (event.result, event.checked_by)
            for event in theirs
            if row.id == (event.actual_id if event.review else event.person_id or event.claimed_id)
        )
    departed = "SELECT 1 FROM person_tallies WHERE person NOT IN (SELECT number FROM people)"
    assert store.db.rows(departed) == []
    assert store.db.value("SELECT min(week) FROM person_tallies") >= week_of(time.time())


def test_a_crossing_counts_once_however_often_its_answer_changed(store):
    first = store.events.append(UNKNOWN)
    store.events.append(match(enrol(store, "Ann")), amends=first.id)
    assert [(event.id, event.person) for event in store.events.page()] == [(first.id, "Ann")]
    assert [(row.result, row.crossings) for row in store.tallies.by("week", 0)] == [("named", 1)]


def test_the_counts_of_a_forgotten_member_outlive_a_restore_but_not_the_retention(store, tmp_path):
    ann = enrol(store, "Ann")
    for days_ago in (0, 0, 60):
        event = store.events.append(match(ann), at=time.time() - days_ago * 86_400)
        store.events.review(event.id, None)
    store.forget(ann.id)
    store.events.prune(retention_days=30)
    write_backup(store, tmp_path / "backup", PASSPHRASE)
    for _ in range(2):
        restore_backup(tmp_path / "blank", tmp_path / "backup", PASSPHRASE)
    with Store.open(tmp_path / "blank") as blank:
        for gallery in (store, blank):
            counts = [(row.result, row.crossings) for row in gallery.tallies.by("week", 0)]
            assert (counts, gallery.events.page()) == ([("stranger_named", 2)], [])


def test_a_strangers_steps_stay_only_while_the_review_may_be_undone(store):
    ann = enrol(store, "Ann")
    for actual_id in (None, ann.id):
        store.events.review(store.events.append(UNKNOWN, keep_steps=True).id, actual_id)
    assert store.events.prune_strangers_steps(after_s=3600) == 0
    assert store.events.prune_strangers_steps(after_s=-2) == 1
    assert [event.has_steps for event in store.events.page()] == [True, False]
