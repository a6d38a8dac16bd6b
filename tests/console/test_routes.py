"""The API's routes as a client uses them: people, events, enrolment, claims and metrics."""

import re
import time
from dataclasses import replace
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families

from testbed.gallery import match
from testbed.harness import wait_until
from testbed.service import ADA, ARMED, AWKWARD_NAMES, BEN, NEWCOMER, STRANGER, walk_of
from tests.console.support import (
    Checked,
    abandon_enrolment,
    log_walks,
    read_csv,
    walk_while_enrolling,
)
from treadid.console.routing import FILE
from treadid.decision import Decision
from treadid.gallery.personal_data import personal_data


def test_people_are_listed_changed_exported_and_forgotten(rig, api):
    assert api.get("people?limit=1&offset=1")["people"][0]["name"] == "Ben"
    (ada,) = api.get("people?search=AD")["people"]
    path = f"people/{ada['id']}"
    clash = api("PATCH", path, {"name": "ben", "suspended": True})
    assert (clash.status, api.get("people")["people"][0]) == (422, ada)

    assert api("PATCH", path, {"suspended": True}).json["suspended"]
    assert rig.cross(ADA)["reason"] == "suspended"
    api("PATCH", path, {"suspended": False, "allowed_in": False})
    assert rig.cross(ADA)["door"] == "not_allowed"
    held = personal_data(rig.store, ada["id"])
    assert api.get(f"{path}/export") == held
    assert api.get("audit?limit=1")["entries"][0]["action"] == "exported"

    assert [api("DELETE", path).status for _ in range(2)] == [204, 404]
    assert b"Ada" not in api("GET", "events.csv").body + api("GET", "readiness").body


@pytest.mark.slow
def test_names_stay_text_in_queries_json_csv_and_headers(rig, api):
    ada = rig.store.named("Ada")
    rig.store.events.append(match(ada))
    for name in (*AWKWARD_NAMES, "@SUM(A1)", '-2,"3"', "100% _"):
        assert api("PATCH", f"people/{ada.id}", {"name": name}).json["name"] == name
        assert api.get(f"people?search={quote(name)}")["total"] == 1
        assert api.get(f"events?person={quote(name)}")["events"][0]["person"] == name
        (row,) = read_csv(api("GET", "events.csv"))
        assert row["person"] == (f"'{name}" if name[0] in "=@-" else name)
        export = api("GET", f"people/{ada.id}/export")
        assert export.headers["Content-Disposition"].endswith(f'"treadid-{ada.id}.json"')


def test_bad_input_gets_a_reason_and_changes_nothing(rig, api):
    ada = f"people/{rig.store.named('Ada').id}"
    as_json = {"Content_Type": "application/json"}
    for method, path, body, status, reason in [
        ("PATCH", ada, "{", 400, "JSON"),
        ("PATCH", ada, b"\xff", 400, "JSON"),
        ("PATCH", ada, "[" * 5000, 400, "JSON"),
        ("PATCH", ada, '{"name": "\\ud800"}', 400, "JSON"),
        ("PATCH", ada, {"suspended": "no"}, 400, "suspended"),
        ("PATCH", ada, {"nmae": "x"}, 400, "nmae"),
        ("PATCH", ada, {"name": " "}, 422, "empty"),
        ("PATCH", ada, {"name": "a\r\nb"}, 422, "unprintable"),
        ("GET", "people?limit=0", None, 400, "limit"),
        ("GET", f"events?before={2**64}", None, 400, "before"),
        ("GET", "events?since=2026-01-02", None, 400, "timezone"),
        ("GET", "events.csv?person=Nobody", None, 422, "nobody is called"),
        ("GET", "people/%00%ff/export", None, 404, "not in the gallery"),
        ("PUT", "events/1/review", {"person": None}, 404, "not in the log"),
        ("POST", "enrolment", {"person": "Cy"}, 400, "consent"),
        ("POST", "enrolment", {"person": "Cy", "consent": " "}, 422, "consent"),
        ("POST", "enrolment/save", {}, 409, "nobody is enrolling"),
        ("POST", "claims", {"person": "Nobody"}, 404, "names nobody"),
        ("POST", "claims", {}, 400, "either person or card"),
        ("POST", "claims", {"person": "Ada", "card": "1"}, 400, "either person or card"),
        ("PATCH", ada, {"last_day": "31/12/2030"}, 400, "last_day"),
        ("GET", "events.csv?zone=Mars/Olympus", None, 400, "zone"),
        ("GET", "events.csv?zone=Europe", None, 400, "zone"),
        ("GET", "events?ids=1&limit=2", None, 400, "no other"),
        ("DELETE", "enrolment/walks/x", None, 404, "no walk"),
        ("POST", "people/import?filename=a.csv", "name", 415, "octet-stream"),
        ("GET", "stream", None, 400, "bad request"),
        ("GET", "/static/../../pages.py", None, 404, "not found"),
        ("GET", "/docs", None, 404, "not found"),
        ("GET", "people/", None, 404, "not found"),
        ("PUT", "people", None, 405, "not allowed"),
    ]:
        answer = api(method, path, body, **as_json)
        assert (answer.status, reason in answer.json["error"]) == (status, True), (path, answer)
    assert [person.name for person in rig.store.people()] == ["Ada", "Ben"]


def test_events_are_filtered_and_paged_and_the_csv_has_them_all(rig, api, monkeypatch):
    monkeypatch.setattr("treadid.gallery.events._CSV_PAGE", 200)
    count, first = 401, 1_900_000_000  # 2030-03-17T17:46:40Z
    with rig.store.transaction():
        for index in range(count):
            decision = match(rig.store.named("Ben")) if index % 4 == 0 else Decision("unknown")
            rig.store.events.append(decision, at=first + index)
    page = api.get("events?limit=300")
    rest = api.get(f"events?limit=300&before={page['before']}")
    ids = [event["id"] for event in page["events"] + rest["events"]]
    assert (len(set(ids)), rest["before"]) == (count, None)
    assert [row["id"] for row in read_csv(api("GET", "events.csv"))] == ids
    assert len(read_csv(api("GET", "events.csv?decision=unknown"))) == 300
    window = "since=2030-03-17T17:46:44Z&until=2030-03-17T18:46:52%2B01:00"
    times = [event["time"][11:19] for event in api.get(f"events?person=ben&{window}")["events"]]
    assert times == ["17:46:48", "17:46:44"]


def test_the_csv_has_plain_directions_the_askers_times_and_a_persons_own_walks(rig, api):
    ada = rig.store.named("Ada")
    for at in (1_900_000_000, 1_910_000_000):  # in Oslo's winter and summer
        event = rig.store.events.append(replace(match(ada), direction="+y"), at=at)
    rows = read_csv(api("GET", "events.csv?zone=Europe/Oslo"))
    assert [(row["direction"], row["time"]) for row in rows] == [
        ("+y", "2030-07-11T13:33:20.000+02:00"),
        ("+y", "2030-03-17T18:46:40.000+01:00"),
    ]
    api("PUT", f"events/{event.id}/review", {"person": "Ben"})
    for name, time_shown in (("Ada", "2030-03-17T17:46:40"), ("Ben", "2030-07-11T11:33:20")):
        (row,) = read_csv(api("GET", f"events.csv?person={name}"))
        assert row["time"] == f"{time_shown}.000+00:00"


def test_a_write_to_a_row_that_has_changed_is_refused(rig, api):
    ada, (event,) = api.get("people")["people"][0], log_walks(rig.store, 1, "Ada")
    person, review = f"people/{ada['id']}", f"events/{event.id}/review"
    unreviewed = api.get("events")["events"][0]["version"]
    rig.cross(ADA)  # a crossing does not change her version
    assert api("PATCH", person, {"allowed_in": False}, If_Match=ada["version"]).status == 200
    assert api("PUT", review, {"person": "Ben"}, If_Match=unreviewed).status == 200
    for method, path, body, seen in [
        ("PATCH", person, {"allowed_in": True}, ada["version"]),
        ("DELETE", person, None, ada["version"]),
        ("PUT", review, {"person": "Ada"}, unreviewed),
        ("DELETE", review, None, unreviewed),
    ]:
        assert api(method, path, body, If_Match=f'"{seen}"').json["code"] == "changed"
    assert not rig.store.named("Ada").allowed_in
    assert rig.store.events.get(event.id).actual == "Ben"

    first = api("POST", "enrolment", {"person": "Cy", "consent": "in person"}).json["id"]
    api("DELETE", "enrolment")
    api("POST", "enrolment", {"person": "Di", "consent": "in person"})
    assert api("DELETE", "enrolment", If_Match=first).status == 409
    assert api.get("enrolment")["person"] == "Di"


@pytest.mark.slow
def test_a_card_claims_for_its_holder_and_no_answer_repeats_its_number(start):
    rig = start(console={}, door=ARMED | {"two_factor": True, "claim_window_s": 60})
    api, ada = Checked(rig.client()), rig.store.named("Ada")
    answers = [
        api("POST", f"people/{ada.id}/cards", {"card": "212:7041"}),
        api("POST", "claims", {"card": "7041777"}),
        api("POST", "claims", {"card": 7041777}),
        api("POST", "claims", {"card": "13900673"}),
    ]
    assert [answer.status for answer in answers] == [201, 404, 400, 202]
    member = {"name": "Cy", "card": "212:7041", "consent": "form 3", "entry": "card_only"}
    listed = b"name,card,end date\nDi,212:7041,\nEd,7041777!,\nFlo,,7041777\n7041777,Gus,\n"
    answers += [
        api("POST", "people", member),
        api("POST", f"people/{ada.id}/cards", {"card": "no. 7041777"}),
        api("POST", "people/import?filename=a.csv", listed, Content_Type=FILE),
    ]
    assert len(answers[-1].json["refused"]) == 4
    assert rig.next_message("event")["door"] == "unknown_card"
    assert rig.cross(ADA)["door"] == "opened"
    assert [event["door"] for event in api.get("events?only=cards")["events"]] == ["unknown_card"]
    paths = ("people", f"people/{ada.id}", f"people/{ada.id}/export", "audit", "status", "events")
    answers += [api("GET", path) for path in (*paths, "events.csv", "/metrics")]
    numbers = rb"(?i)(?<![\w.])(212:7041|7041777|13900673|(0x)?0*D41B81)\b"
    assert not re.search(numbers, b" ".join(each.body for each in answers))


def test_a_review_adds_the_pass_to_a_template_and_the_rates_follow(rig, api):
    review = f"events/{rig.cross(ADA)['id']}/review"

    def outcome():
        rates, (event,) = api.get("readiness")["rates"], api.get("events?limit=1")["events"]
        passes = [person.passes for person in rig.store.people()]
        assert rates["walks"] == 1
        checked, missed = (rates["members_missed"][key] for key in ("total", "count"))
        return passes, event["actual"], checked, missed, rates["strangers_named"]["count"]

    assert outcome() == ([3, 3], None, 0, 0, 0)  # a match alone joins no template
    for _ in range(2):
        assert api("PUT", review, {"person": "Ada"}).json["review"] == "confirmed"
    assert api("PUT", review, {"person": "Nobody"}).status == 422
    assert outcome() == ([4, 3], "Ada", 1, 0, 0)
    assert api("PUT", review, {"person": "Ben"}).json["review"] == "corrected"
    assert outcome() == ([3, 3], "Ben", 1, 1, 0)  # it would let Ada in as him
    assert api("DELETE", review).json["review"] is None
    assert outcome() == ([3, 3], None, 0, 0, 0)
    api("PUT", review, {"person": None})
    assert outcome() == ([3, 3], None, 0, 0, 1)
    assert api("DELETE", review).json["has_steps"]


@pytest.mark.slow
def test_enrolment_gives_feedback_and_stores_nothing_until_saved(rig, api):
    start = {"person": "Cy", "consent": "signed form 12"}
    assert [api("POST", "enrolment", start).status for _ in range(2)] == [201, 409]
    assert api("POST", "enrolment/save", {}).status == 422
    misstep, whole = walk_of(NEWCOMER, offset_m=(0, 0.9)), walk_of(NEWCOMER)
    lone_step = replace(whole, loads=whole.loads * [[1], [0]])
    state = walk_while_enrolling(rig, misstep, lone_step, walk_of(ADA))
    assert [walk["usable"] for walk in state["walks"]] == [False, False, True]
    assert (state["looks_like"], state["enough"]) == ("Ada", False)
    assert api("POST", "enrolment/save", {}).json["code"] == "duplicate_walker"

    api("DELETE", "enrolment/walks/3")
    walks = [walk_of(NEWCOMER, seed, speed=speed) for seed, speed in enumerate((1, 1, 1.25))]
    state = walk_while_enrolling(rig, *walks)
    assert (state["looks_like"], state["enough"], state["progress"]) == (None, True, 1)
    assert (rig.store.find("Cy"), rig.decisions) == (None, [])

    assert api("POST", "enrolment/save", {}).json["passes"] == 3
    assert rig.store.named("Cy").consent == "signed form 12"
    assert rig.cross(NEWCOMER)["person"] == "Cy"


def test_a_single_plate_enrols_from_lone_steps(rig, api):
    api("POST", "enrolment", {"person": "Cy", "consent": "in person"})
    assert walk_while_enrolling(rig, walk_of(NEWCOMER, plates=1))["walks"][0]["usable"]


@pytest.mark.parametrize("ending", ["cancelled", "abandoned"])
def test_an_unfinished_enrolment_gives_the_door_back(rig, api, ending):
    state = api("POST", "enrolment", {"person": "Ben", "consent": "in person"}).json
    assert (state["already_enrolled"], state["enough"]) == (True, False)
    limit = time.monotonic() + 600
    walk_while_enrolling(rig, walk_of(ADA))  # a passer-by does not prolong it
    if ending == "cancelled":
        api("DELETE", "enrolment")
    else:
        abandon_enrolment(rig, limit)
    assert rig.cross(ADA)["door"] == "opened"


def test_a_card_reader_claims_and_the_operator_ends_a_lockout(start):
    rig = start(console={}, door=ARMED | {"lockout_unknowns": 1, "claim_window_s": 60})
    api = Checked(rig.client())
    rig.cross(STRANGER)
    assert api.get("status")["door"]["locked_out_s"] > 0
    assert rig.cross(BEN)["door"] == "locked_out"
    assert rig.client("claims")("POST", "claims", {"person": "Ada"}).status == 202
    assert rig.cross(ADA)["door"] == "opened"
    assert api("DELETE", "lockouts/gait").status == 204
    (entry,) = api.get("audit?limit=1")["entries"]
    assert (entry["via"], entry["action"]) == ("api", "lockout_ended")
    assert rig.cross(BEN)["door"] == "opened"


def test_claims_that_pile_up_are_refused(rig, api):
    with rig.store.transaction():  # the doorkeeper waits for this
        rig.bridge.play(walk_of(ADA))
        wait_until(lambda: rig.decisions)
        statuses = [api("POST", "claims", {"person": "Ben"}).status for _ in range(20)]
    assert (statuses[0], statuses[-1]) == (202, 429)


def test_health_says_when_the_door_is_not_deciding(rig, api, monkeypatch):
    with rig.store.transaction():  # the doorkeeper waits for this
        rig.bridge.play(walk_of(ADA))
        wait_until(lambda: rig.decisions)
        with monkeypatch.context() as patch:
            patch.setattr("treadid.door.rules.MAX_DELAY_S", 0.5)
            wait_until(lambda: rig.anonymous()("GET", "health").json["faults"] == ["deciding"])
            wait_until(lambda: not api.get("status")["deciding"])
    assert api.get("health")["ok"]
    assert api.get("status")["deciding"]
    rig.service.faults.report("mqtt", "the broker does not answer")
    assert api.get("status")["deciding"]


def test_metrics_count_decisions_and_name_nobody(rig):
    for walker in (ADA, STRANGER, ADA):
        rig.cross(walker)
    text = rig.client("metrics")("GET", "/metrics").body.decode()
    values = {
        (sample.name, *sample.labels.values()): sample.value
        for family in text_string_to_metric_families(text)
        for sample in family.samples
    }
    assert values["treadid_decisions_total", "match"] == 2
    assert values["treadid_door_verdicts_total", "no_match"] == 1
    assert values["treadid_dropped_total", "stream"] == 0
    assert values["treadid_people",] == 2
    assert values["treadid_source_samples_total",] > 0
    assert "Ada" not in text
    assert rig.store.named("Ada").id not in text
