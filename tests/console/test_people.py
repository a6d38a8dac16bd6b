"""The routes for members' lists, IDs, cards, consent, merging and the clock."""

import json
from urllib.parse import urlencode

from testbed.service import ADA
from tests.console.support import set_clock_back
from treadid.console.routing import FILE


def upload(api, *lines, **options):
    query = urlencode({"filename": "members.csv", **options})
    return api("POST", f"people/import?{query}", "\n".join(lines).encode(), Content_Type=FILE)


def test_a_list_is_refused_until_its_columns_are_mapped(rig, api):
    lines = ("Name,Card,Slutt,Locker", "Cy,5,2040-12-31,9")
    assert upload(api, *lines, dry_run=True).json["unknown_columns"] == ["Slutt", "Locker"]
    for options, code in [
        ({}, "unknown_columns"),
        ({"columns": "{"}, "bad_request"),
        ({"columns": json.dumps({"Slutt": "colour"})}, "refused"),
        ({"accept": "9-4"}, "refused"),
    ]:
        assert upload(api, *lines, **options).json["code"] == code
    assert rig.store.find("Cy") is None
    done = upload(api, *lines, columns=json.dumps({"Slutt": "end date", "Locker": "ignore"})).json
    assert done["ignored_columns"] == ["Locker"]
    assert api.get("people?search=Cy")["people"][0]["last_day"] == "2040-12-31"


def test_a_list_gives_back_a_removed_card_only_if_its_row_is_accepted(rig, api):
    lines = ("ID,Name,Card", "1,Cy,5", "2,Di,6")
    upload(api, *lines)
    for number, name in (("5", "Cy"), ("6", "Di")):
        assert api("POST", "cards/removals", {"card": number}).json["people"] == [name]
    assert [held["row"] for held in upload(api, *lines).json["held"]] == [2, 3]

    planned = upload(api, *lines, accept="3", end_missing=True, dry_run=True).json
    assert rig.store.cards.holder("6") is None
    assert upload(api, *lines, accept="3", end_missing=True).json == planned
    people = {each["name"]: (each["cards"], each["ended"]) for each in api.get("people")["people"]}
    assert people == {"Ada": (0, True), "Ben": (0, True), "Cy": (0, False), "Di": (1, False)}


def test_a_member_id_is_one_persons_and_finds_them(rig, api):
    member = {"name": "Cy", "card": "5", "label": "Fob", "member_id": "0017", "entry": "card_only"}
    cy = api("POST", "people", member).json
    assert api.get("people?search=17")["people"] == [cy]
    assert api.get(f"people/{cy['id']}")["cards"][0]["label"] == "Fob"
    clash = api("POST", "people", member | {"name": "Di", "card": "6"})
    assert "Cy has that ID" in clash.json["error"]
    assert rig.store.find("Di") is None
    assert api("PATCH", f"people/{cy['id']}", {"member_id": None}).json["member_id"] is None


def test_no_consent_is_recorded_that_nobody_stated(rig, api):
    member = {"name": "Cy", "card": "5"}
    assert api("POST", "people", member | {"entry": "learning"}).status == 400
    cy = api("POST", "people", member | {"entry": "card_only"}).json
    api("PATCH", f"people/{cy['id']}", {"consent": cy["consent"]})
    assert (cy["agreed"], rig.store.facts.current(cy["id"], "consent_note")) == (None, None)


def test_after_consent_is_withdrawn_the_card_opens_and_the_walk_does_not(rig, api):
    ada = f"people/{rig.store.named('Ada').id}"
    api("POST", f"{ada}/cards", {"card": "5"})
    seen = api("PUT", f"{ada}/consent", {"note": "form 3"}).json["version"]
    withdrawn = api("DELETE", f"{ada}/consent", If_Match=seen).json
    assert (withdrawn["agreed"], withdrawn["passes"]) == (False, 0)
    assert api("PUT", f"{ada}/consent", {"note": "form 4"}, If_Match=seen).status == 412
    assert rig.cross(ADA)["person"] is None  # after her card, the walk would have no event
    api("POST", "claims", {"card": "5"})
    assert rig.next_message("event")["door"] == "opened"


def test_a_merge_keeps_the_stricter_rule_and_needs_two_entries(rig, api):
    ada, ben = (person.id for person in rig.store.people())
    api("PATCH", f"people/{ben}", {"allowed_in": False})
    assert api("POST", f"people/{ada}/merge", {"duplicate_id": ada}).status == 422
    merged = api("POST", f"people/{ada}/merge", {"duplicate_id": ben}).json
    assert (merged["name"], merged["allowed_in"], merged["passes"]) == ("Ada", False, 6)
    assert api("POST", f"people/{ada}/merge", {"duplicate_id": ben}).status == 404


def test_a_clock_that_went_back_is_a_fault_until_it_is_confirmed(rig, api):
    set_clock_back(rig, days=3)
    assert api("GET", "health").json["faults"] == ["clock"]
    assert api("PUT", "clock").status == 204
    assert api.get("health")["ok"]
