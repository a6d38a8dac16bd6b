import time
from datetime import date, datetime

import pytest

from testbed.gallery import enrol, match, noise_pass
from testbed.harness import invoke, invoke_json
from treadid.gallery.people import LearntFrom
from treadid.gallery.store import Store


@pytest.fixture
def store(home):
    with Store.open(home) as opened:
        yield opened


def hours_left(until):
    return (datetime.fromisoformat(until).timestamp() - time.time()) / 3600


def test_events_has_a_row_for_each_attempt_and_a_card_is_no_rejected_walk(store):
    ann, cy = enrol(store, "Ann"), store.add_person("[bold]Cy", entry="card_only")
    store.events.append(match(ann), action="opened", claimed_id=ann.id, at=time.time() - 3 * 86_400)
    store.events.append(None, action="opened", claimed_id=cy.id, kind="card", reason="card_only")
    lines = invoke_json("events")
    assert [(line["claimed"], line["decision"], line["door"]) for line in lines] == [
        ("[bold]Cy", None, "opened"),
        ("Ann", "match", "opened"),
    ]
    assert invoke_json("events", "ann") == lines[1:]
    assert invoke_json("events", "--since", date.today().isoformat()) == lines[:1]
    table = invoke("events").stdout
    assert ("[bold]Cy" in table, "rejected" in table) == (True, False)


def test_cards_alone_is_switched_shown_ended_and_audited(store):
    assert invoke_json("cards-alone") == [{"until": None}]
    (line,) = invoke_json("cards-alone", "--minutes", "90")
    assert hours_left(line["until"]) == pytest.approx(1.5, abs=0.1)
    assert invoke_json("cards-alone") == [line]
    assert invoke_json("cards-alone", "--end") == [{"until": None}]
    actions = [entry.action for entry in store.audit.page()]
    assert actions == ["cards_alone_ended", "cards_alone_begun"]
    assert invoke("cards-alone", "--minutes", "20000").exit_code == 2


def test_learning_an_enrolled_member_again_keeps_their_second_factor(store):
    enrol(store, "Ann")
    (line,) = invoke_json("people", "card-only", "Ann", "--learn")
    assert (line["card_only"], round(hours_left(line["grace_until"]) / 24)) == (False, 14)
    (line,) = invoke_json("people", "grace", "Ann", "--days", "2")
    assert round(hours_left(line["grace_until"])) == 48
    assert "in grace" in invoke("people", "list").stdout
    assert invoke_json("people", "grace", "Ann", "--end")[0]["grace_until"] is None


def test_a_lost_card_is_removed_with_what_it_taught(store):
    ann, walk = enrol(store, "Ann"), noise_pass(5)
    lesson = LearntFrom(time.time(), "an event", store.cards.add(ann.id, "1:1").digest)
    store.add_passes(ann.id, [walk], "confirmed", {walk: lesson})
    remove = ("people", "card", "Ann", "--remove", "1", "--lost-on")
    assert "yet to come" in invoke(*remove, "2999-01-01").stderr
    assert store.named("Ann").cards == 1
    assert "the 1 pass that" in invoke(*remove, "2020-01-01").stderr
    assert (store.named("Ann").passes, store.named("Ann").cards) == (ann.passes, 0)
