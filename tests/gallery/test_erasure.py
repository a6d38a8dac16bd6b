import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from testbed.gallery import (
    decrypted,
    enrol,
    match,
    noise_pass,
    pieces,
    read_without_unlocking,
    still_there,
    ways_to,
)
from testbed.harness import wait_until
from treadid.decision import Decision
from treadid.errors import GalleryError
from treadid.gallery import erasure, ledger
from treadid.gallery.personal_data import personal_data
from treadid.gallery.store import Store


def test_nothing_is_readable_without_the_key(store, home):
    ann = enrol(store, "Annabel Quist", 1)
    store.events.append(match(ann, noise_pass(1)), keep_steps=True)
    secrets = [b"Annabel", b"annabel", ann.id.encode(), *pieces(noise_pass(1))[:3]]
    on_disk = b"".join(read_without_unlocking(path) for path in home.iterdir())
    assert not any(secret in on_disk for secret in secrets)
    assert still_there(home, ways_to(store, secrets)) == secrets


def fill(store, people, chance):
    """Enrol, rename and log in a jumble, so that SQLite moves rows between pages.

    Returns, for each person, byte strings that only their data holds.
    """
    marks = {}
    with store.transaction():
        for number in range(people):
            person = store.add_person(f"n{chance.getrandbits(64):x}", f"consent-{number:04}")
            walk = noise_pass(number, samples=chance.randint(20, 120))
            (pass_id,) = store.add_passes(person.id, [walk])
            texts = (person.name, person.consent, pass_id)
            marks[person.id] = [*(text.encode() for text in texts), *pieces(walk)]
        for _ in range(3 * people):
            person = store.get(chance.choice(list(marks)))
            name = f"n{chance.getrandbits(chance.randint(64, 300)):x}"
            event = store.events.append(match(store.rename(person.id, name)))
            marks[person.id] += [name.encode(), event.id.encode()]
        entries = [
            e._replace(packed=chance.randbytes(640)) for e in store.embeddings.load("m").entries
        ]
        store.embeddings.save("m", chance.sample(entries, len(entries)))
    for entry in entries:
        marks[entry.id] += [entry.packed[:16], entry.packed[-16:]]
    return marks


def traces_after_forgetting(store, marks, chance, at_once):
    """Forget most people, in batches, and return those of their marks that stay on disk."""
    order = list(marks)
    chance.shuffle(order)
    ways, traces = ways_to(store, [mark for theirs in marks.values() for mark in theirs]), []
    for start in range(0, len(order) - at_once, at_once):
        batch = order[start : start + at_once]
        with store.transaction():
            for person_id in batch:
                store.forget(person_id)
        traces += still_there(
            store.home, {mark: ways[mark] for who in batch for mark in marks[who]}
        )
    return traces


# Stale copies are rare. With this seed SQLite 3.53 leaves some unless the tables are rebuilt.
SEED = 3


@pytest.mark.slow
def test_a_forgotten_person_is_in_no_page_even_with_the_key(store):
    chance = random.Random(SEED)
    assert traces_after_forgetting(store, fill(store, 150, chance), chance, at_once=30) == []
    assert [bool(entry.packed) for entry in store.embeddings.load("m").entries] == [True] * 30


@pytest.mark.slow
def test_without_the_rebuild_that_search_finds_traces(store, monkeypatch):
    monkeypatch.setattr(erasure, "CLEAR_TABLES", ())
    chance = random.Random(SEED)
    assert traces_after_forgetting(store, fill(store, 150, chance), chance, at_once=30) != []


@pytest.mark.slow
def test_no_start_of_a_forgotten_step_stays_behind(store):
    chance, marks = random.Random(SEED), {}
    with store.transaction():
        for number in range(400):
            walk, person = (
                noise_pass(number, chance.randint(84, 110)),
                store.add_person(str(number)),
            )
            store.add_passes(person.id, [walk])
            marks[person.id] = pieces(walk)[:1]
    assert traces_after_forgetting(store, marks, chance, at_once=60) == []


def test_forgetting_takes_every_event_that_mentions_them(store, home):
    ann, bob = enrol(store, "Ann", 1), enrol(store, "Bob", 2)
    log = store.events
    kept = log.append(match(bob))
    log.append(Decision("unknown", walk=noise_pass(3)), claimed_id=ann.id, keep_steps=True)
    log.review(log.append(match(bob, noise_pass(4)), keep_steps=True).id, ann.id)
    ways = ways_to(store, [*pieces(noise_pass(3)), *pieces(noise_pass(4))])
    store.forget(ann.id)
    assert log.page() == [kept]
    assert log.append(match(ann)) is None
    assert still_there(home, ways) == []
    assert ann.id in (home / "forgotten.txt").read_text()


def test_the_next_opening_finishes_an_interrupted_forgetting(store, home):
    ann = enrol(store, "Annabel")
    store.facts.change(ann.id, forgotten=True)
    assert b"Annabel" in decrypted(home)
    Store.open(home).close()
    assert b"Annabel" not in decrypted(home)


def test_forgetting_waits_for_a_reader_without_holding_up_the_log(store, home):
    ann, bob = enrol(store, "Annabel"), enrol(store, "Bob")
    reading, finish = threading.Event(), threading.Event()

    def read_for_long():
        with store.snapshot():
            store.people()
            reading.set()
            finish.wait(60)

    with ThreadPoolExecutor(2) as pool:
        pool.submit(read_for_long)
        reading.wait()
        forgetting = pool.submit(store.forget, ann.id)
        wait_until(lambda: store.get(ann.id) is None)
        assert store.events.append(match(bob)) is not None
        assert not forgetting.done()
        finish.set()
        forgetting.result()
    assert b"Annabel" not in decrypted(home)


@pytest.mark.parametrize("text", ["", "# treadid: forgotten people, format 2\n", "\0" * 40])
def test_a_ledger_that_cannot_be_read_is_not_taken_for_empty(tmp_path, text):
    (tmp_path / "forgotten.txt").write_text(text)
    with pytest.raises(GalleryError, match="damaged, or comes from a newer"):
        ledger.read_forgotten(tmp_path)


def test_a_suspended_persons_tries_are_in_their_export_and_go_with_them(store, home):
    ann = enrol(store, "Ann")
    tried = Decision("unknown", reason="suspended", withheld_id=ann.id)
    event = store.events.append(tried)
    assert ann.id not in event
    assert [one["reason"] for one in personal_data(store, ann.id)["events"]] == ["suspended"]
    store.forget(ann.id)
    assert (store.events.page(), store.events.append(tried)) == ([], None)
    assert event.id.encode() not in decrypted(home)
