"""The routes for cards alone, grace, lost cards, refused cards and an enrolment's card."""

import time
from datetime import date, datetime, timedelta

import pytest

from testbed.harness import wait_until
from testbed.service import ADA, STRANGER
from tests.console.support import (
    TWO_FACTORS,
    Checked,
    cross_with_card,
    show_card,
    teach_by_card,
)

CARD = "212:7041"


@pytest.fixture
def rig(start):
    """A door of two factors, at which Ada has a card."""
    rig = start(console={}, door=TWO_FACTORS | {"lockout_unknowns": 1})
    rig.store.cards.add(rig.store.named("Ada").id, CARD)
    return rig


@pytest.fixture
def ada(rig):
    return f"people/{rig.store.named('Ada').id}"


def seconds_until(iso_time):
    return datetime.fromisoformat(iso_time).timestamp() - time.time()


def test_cards_alone_open_until_they_are_ended(rig, api):
    assert api.get("cards-alone")["until"] is None
    until = api("PUT", "cards-alone", {"minutes": 30}).json["until"]
    assert seconds_until(until) == pytest.approx(1800, abs=120)
    assert api.get("cards-alone")["until"] == until
    assert wait_until(lambda: api.get("status")["door"]["cards_alone_until"]) == until
    show_card(rig, CARD)
    (event,) = api.get("events")["events"]
    assert (event["kind"], event["decision"]) == ("card", None)
    assert (event["door"], event["reason"]) == ("opened", "cards_alone")

    assert [api("DELETE", "cards-alone").status for _ in range(2)] == [204, 204]
    assert api.get("cards-alone")["until"] is None
    actions = [entry["action"] for entry in api.get("audit?limit=2")["entries"]]
    assert actions == ["cards_alone_ended", "cards_alone_begun"]


@pytest.mark.slow
def test_cards_alone_end_by_themselves(api):
    assert api("PUT", "cards-alone", {"minutes": 0.01}).status == 200
    wait_until(lambda: api.get("cards-alone")["until"] is None)
    wait_until(lambda: api.get("status")["door"]["cards_alone_until"] is None)


def test_in_a_grace_period_the_card_is_enough(rig, api, ada):
    until = api("PUT", f"{ada}/grace", {}).json["grace_until"]
    assert seconds_until(until) == pytest.approx(14 * 86_400, abs=120)
    until = api("PUT", f"{ada}/grace", {"days": 2}).json["grace_until"]
    assert seconds_until(until) == pytest.approx(2 * 86_400, abs=120)
    event = show_card(rig, CARD)
    assert (event["door"], event["reason"]) == ("opened", "grace")
    assert api("DELETE", f"{ada}/grace").json["grace_until"] is None
    assert cross_with_card(rig, CARD, STRANGER)["door"] == "claim_mismatch"


def test_learning_someone_who_is_enrolled_is_a_grace_period(api, ada):
    person = api("PATCH", ada, {"entry": "learning"}).json
    assert (person["entry"], person["enrolled_passes"]) == ("walk", 3)
    assert seconds_until(person["grace_until"]) == pytest.approx(14 * 86_400, abs=120)


def test_bad_spans_and_days_are_refused_and_change_nothing(rig, api, ada):
    card = f"{ada}/cards/{api.get(ada)['cards'][0]['id']}"
    by_card = api("POST", "people", {"name": "Cy", "card": "5", "entry": "card_only"}).json
    for method, path, body, status in [
        ("PUT", "cards-alone", {}, 400),
        ("PUT", "cards-alone", {"minutes": 0}, 400),
        ("PUT", "cards-alone", {"minutes": 7 * 24 * 60 + 1}, 400),
        ("PUT", f"{ada}/grace", {"days": 0}, 400),
        ("PUT", f"{ada}/grace", {"days": 91}, 400),
        ("PUT", f"people/{by_card['id']}/grace", {}, 422),
        ("PUT", "people/nobody/grace", {}, 404),
        ("DELETE", f"{card}?lost_on=yesterday", None, 400),
        ("DELETE", f"{card}?lost_on={date.today() + timedelta(days=2)}", None, 422),
        ("PUT", "enrolment/cards/1", None, 409),
        ("PUT", "enrolment/cards/x", None, 404),
    ]:
        assert api(method, path, body).status == status, (path, body)
    reader = Checked(rig.client("claims"))
    assert reader("PUT", "cards-alone", {"minutes": 5}).status == 403
    assert reader("PUT", f"{ada}/grace", {}).status == 403
    person = api.get(ada)["person"]
    assert (person["cards"], person["grace_until"]) == (1, None)
    assert api.get("cards-alone")["until"] is None


def test_a_lost_card_takes_with_it_what_it_taught_from_that_day_on(rig, api, ada):
    card_id = api.get(ada)["cards"][0]["id"]
    api("POST", f"{ada}/cards", {"card": "5"})
    for number, days_ago in ((CARD, 9), (CARD, 1), (CARD, 0), ("5", 0)):
        teach_by_card(rig.store, "Ada", number, days_ago)
    lost_on = date.today() - timedelta(days=4)
    assert api("DELETE", f"{ada}/cards/{card_id}?lost_on={lost_on}").status == 204
    assert api.get(ada)["person"]["passes"] == 3 + 2
    (entry,) = api.get("audit?actions=unlearnt")["entries"]
    assert entry["detail"] == "passes: 2"


@pytest.mark.slow
def test_that_was_her_teaches_a_new_walk_and_ends_the_lockout_of_her_card(rig, api):
    refused = cross_with_card(rig, CARD, STRANGER)  # which stands in for her changed walk
    assert (refused["door"], refused["claimed"]) == ("claim_mismatch", "Ada")
    assert [it["id"] for it in api.get("events?only=cards_refused")["events"]] == [refused["id"]]
    wait_until(lambda: api.get("lockouts")["lockouts"])
    review = f"events/{refused['id']}/review"
    api("PUT", review, {"person": None})
    assert [it["person"] for it in api.get("lockouts")["lockouts"]] == ["Ada"]

    assert api("PUT", review, {"person": "Ada"}).json["in_template"]
    assert api.get("lockouts")["lockouts"] == api.get("events?only=cards_refused")["events"] == []
    assert cross_with_card(rig, CARD, STRANGER, seed=11)["door"] == "opened"


def test_what_a_card_taught_has_no_review_and_can_be_taken_out(rig, api):
    cross_with_card(rig, CARD, ADA)
    learnt = rig.next_message("event_changed")
    assert (learnt["in_template"], learnt["review"]) == (True, None)
    assert rig.store.named("Ada").passes == 4
    assert not api("DELETE", f"events/{learnt['id']}/review").json["in_template"]
    assert rig.store.named("Ada").passes == 3


def test_an_enrolment_takes_only_the_card_that_the_operator_accepted(rig, api):
    draft = api("POST", "enrolment", {"person": "Ben", "consent": "in person"}).json
    assert draft["offered_card"] is None
    for number in ("5", "6"):
        api("POST", "claims", {"card": number})
    assert (api.get("enrolment")["offered_card"], api.get("enrolment")["cards"]) == (2, 0)
    assert api("PUT", "enrolment/cards/1").json["code"] == "wrong_moment"
    accepted = api("PUT", "enrolment/cards/2", If_Match=draft["id"]).json
    assert (accepted["offered_card"], accepted["cards"]) == (None, 1)
    api("POST", "claims", {"card": "7"})  # a passer-by's
    assert api("POST", "enrolment/save", {}).status == 200
    holders = [rig.store.cards.holder(number) for number in ("5", "6", "7")]
    assert [holder and holder.name for holder in holders] == [None, "Ben", None]
