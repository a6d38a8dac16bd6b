"""A roster that has followed changes knows the same people as one made afresh."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.door import entries_of, roster_of
from tests.recognition.walkers import pass_of, passes_of
from treadid.bench.workload import Population
from treadid.gallery.embeddings import PersonEntry
from treadid.model.runtime import Model
from treadid.recognition.probes import probe_of
from treadid.scoring.scorer import Scorer

WALKERS, PEOPLE = 3, 60


@pytest.fixture(scope="module")
def vectors():
    people = {str(number): passes_of(number) for number in range(WALKERS)}
    return [entry.packed for entry in entries_of(Model.shipped(), people).values()]


@pytest.fixture(scope="module")
def large(vectors):
    others = [member.to_bytes() for member in Population().members(PEOPLE - WALKERS)]
    roster = roster_of(Model.shipped(), map(entry, range(PEOPLE), vectors + others))
    roster.prepare()
    return roster


@pytest.fixture(scope="module")
def probe():
    return probe_of(Model.shipped(), pass_of(0, 9))


def entry(number, packed):
    return PersonEntry(str(number), f"Person {number}", 3, 0, 1, packed)


CHANGE = st.tuples(st.sampled_from([0, 1, 2, PEOPLE]), st.sampled_from([0, 1, None, b"", "gone"]))


@pytest.mark.slow
@settings(max_examples=30)
@given(changes=st.lists(CHANGE, min_size=1, max_size=5))
def test_changes_take_effect_at_once_under_the_same_fit(large, vectors, probe, changes):
    by_vector = {hit.entry.packed: hit.score for hit in large.search(probe, PEOPLE)}
    roster = large
    for number, change in changes:
        packed = vectors[change] if isinstance(change, int) else change
        gone = [str(number)] if change == "gone" else []
        roster = roster.updated([] if gone else [entry(number, packed)], gone)
    people = list(filter(None, map(roster.get, map(str, range(PEOPLE + 1)))))
    expected = {one: pytest.approx(by_vector[one.packed], abs=1e-3) for one in people if one.packed}
    hits = roster.search(probe, PEOPLE + 1)
    assert {hit.entry: hit.score for hit in hits} == expected
    assert roster.search(probe, 2)[0].score == pytest.approx(hits[0].score, abs=1e-3)
    fresh = roster_of(large.model, people)
    assert (len(roster), roster.waiting) == (len(fresh), fresh.waiting)
    for person_id in ("0", "1", "9", str(PEOPLE)):
        claimed = roster.score(probe, person_id)
        assert (claimed and claimed.score) == expected.get(roster.get(person_id))


def test_a_change_prepares_only_the_people_who_changed(large, vectors, probe, monkeypatch):
    sizes, templates = [], Scorer.templates
    monkeypatch.setattr(Scorer, "templates", lambda *a: sizes.append(len(a[1])) or templates(*a))
    roster = large.updated([entry(PEOPLE, vectors[0])], ["0"])
    (hit,) = roster.search(probe, 1)
    assert (hit.entry.id, sizes) == (str(PEOPLE), [1])


def test_a_new_name_or_a_suspension_needs_no_fit(large, vectors, probe):
    roster = large.updated([entry(0, vectors[0])._replace(name="Ava", suspended=1)])
    (hit,) = roster.search(probe, 1)
    assert (hit.entry.name, hit.entry.suspended, roster.changed) == ("Ava", 1, frozenset())
