"""A service's decisions never wait for the gallery to be embedded, nor for a fit."""

import threading

import pytest

from benchmarks.real_steps import on
from tests.recognition.walkers import STRANGER, pass_of, passes_of
from treadid.gait.analysis import analyse
from treadid.model.runtime import Model
from treadid.recognition import roster
from treadid.recognition.recogniser import QUICK_PEOPLE, Recogniser
from treadid.recognition.roster import stamp_of
from treadid.scoring import impostors
from treadid.signals import ChannelSet
from treadid.simulator import Walker

# Protobuf skips a field that it does not know, so this is the same network under another hash.
OTHER_MODEL = Model.shipped().content + b"\xf8\x07\x01"


class Rebuild:
    """Holds a refresh, on a thread of its own, at the start of its embedding."""

    def __init__(self):
        self.begun, self.allowed = threading.Event(), threading.Event()

    def progress(self, people):
        assert threading.current_thread() is self.thread, "a decision waited for a rebuild"
        self.begun.set()
        assert self.allowed.wait(60)
        return people

    def begin(self, service):
        self.thread = threading.Thread(target=service.refresh, daemon=True)
        self.thread.start()
        assert self.begun.wait(60)

    def finish(self):
        self.allowed.set()
        self.thread.join(60)


@pytest.fixture
def rebuild():
    return Rebuild()


@pytest.fixture
def service(recogniser, home, rebuild):
    with Recogniser.open(home, rebuild.progress) as service:
        service.refresh()
        service.defer_rebuilds()
        yield service


def add_crowd(store):
    for number in range(QUICK_PEOPLE + 1):
        walks = analyse(Walker(100 + number).walk()).passes
        store.add_passes(store.add_person(f"Person {number}").id, walks)


def named(service, *numbers):
    return [service.identify(pass_of(number, 9)).person for number in numbers]


def test_people_change_at_once_while_a_new_model_is_put_in(recogniser, service, rebuild):
    store = recogniser.store
    add_crowd(store)
    store.scoring.set_model(OTHER_MODEL)
    rebuild.begin(service)
    assert (named(service, 0, 1, 2), service.rebuilding) == (["Ada", "Ben", "Cy"], True)
    store.forget(store.named("Ada").id)
    store.set_suspended(store.named("Ben").id, True)
    store.add_passes(store.add_person("Di").id, passes_of(STRANGER))
    assert named(service, 0, 1, 2, STRANGER) == [None, None, "Cy", "Di"]
    assert service.model is Model.shipped()

    rebuild.finish()
    assert (service.model.content, service.rebuilding) == (OTHER_MODEL, False)
    assert named(service, 0, 1, 2, STRANGER) == [None, None, "Cy", "Di"]


def test_a_large_sync_leaves_only_its_own_people_waiting(recogniser, service, rebuild):
    store = recogniser.store
    add_crowd(store)
    store.add_passes(store.add_person("Di").id, passes_of(STRANGER))
    assert (named(service, 0, STRANGER), service.waiting_people) == (["Ada", None], 10)
    rebuild.begin(service)
    rebuild.finish()
    assert (named(service, 0, STRANGER), service.waiting_people) == (["Ada", "Di"], 0)
    assert all(entry.packed for entry in store.embeddings.load(stamp_of(service.model)).entries)


def test_no_walk_on_any_floor_waits_for_a_fit(recogniser, service, monkeypatch):
    store, walk = recogniser.store, pass_of(STRANGER, 9)
    store.add_passes(store.add_person("Di").id, passes_of(STRANGER))
    store.forget(store.named("Ada").id)
    with monkeypatch.context() as patch:
        patch.setattr(roster, "Scorer", None)
        patch.setattr(impostors, "held_out_scores", None)
        for channels in ChannelSet:
            for steps in (1, 2):
                (closest,) = service.identify(on(walk, channels, steps), 1).candidates
                assert closest.person == "Di"
        assert named(service, 0, 1, STRANGER) == [None, "Ben", "Di"]
        before = service.identify(walk).score
    service.refresh()
    assert service.identify(walk).score == recogniser.identify(walk).score != before
