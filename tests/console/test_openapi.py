"""Every operation against the document, and against the audit log."""

import re

import pytest
from jsonschema import Draft202012Validator

from testbed.service import ADA, NEWCOMER, PASSWORD, walk_of
from tests.console.support import Checked, operation_of, walk_while_enrolling
from treadid.console.app import STATIC

# Logins, claims and unsaved enrolments store nothing. The last two are audited only if there is a
# lock-out or a restore to end, and this test has neither.
UNAUDITED = {"log_in", "log_out", "claim", "start_enrolment", "discard_walk", "cancel_enrolment"}
UNAUDITED |= {"accept_card", "confirm_walk", "end_lockout", "accept_restore"}


class Audited(Checked):
    """`audited` gathers the operations that left an entry in their caller's name."""

    def __init__(self, rig):
        super().__init__(rig.client())
        self.audited, self._log = set(), rig.store.audit

    def __call__(self, method, path, *body, **headers):
        (before,) = self._log.page(limit=1)
        answer = super().__call__(method, path, *body, **headers)
        (last,) = self._log.page(limit=1)
        if last.number > before.number and (last.via, last.actor[:4]) == ("api", "full"):
            self.audited.add(operation_of(method, path)["operationId"])
        return answer


@pytest.mark.slow
def test_every_operation_answers_as_the_served_document_says_and_each_change_is_audited(rig):
    """The client checks each answer against the document, so this only has to call every route."""
    api = Audited(rig)
    served = api.get("openapi.json")
    member = {"name": "Cy", "card": "1:2", "consent": "form 3", "entry": "learning"}
    cy = "people/" + api("POST", "people", member | {"last_day": "2040-02-29"}).json["id"]
    card = api("POST", f"{cy}/cards", {"card": "1:3"}).json
    assert api.get(cy)["person"]["last_day"] == "2040-02-29"
    assert api("PATCH", cy, {"last_day": None, "entry": "card_only"}).json["last_day"] is None
    api("PATCH", f"{cy}/cards/{card['id']}", {"label": "Spare"})
    api("DELETE", f"{cy}/cards/{card['id']}")
    api("POST", "cards/removals", {"card": "1:2"})
    api("PATCH", cy, {"member_id": "7"})
    api("PUT", f"{cy}/consent", {"note": "form 4"})
    api("DELETE", f"{cy}/consent")
    a_file = {"Content_Type": "application/octet-stream"}
    api("POST", "people/import?filename=a.csv", b"name,card\nDi,5\n,6\n", **a_file)
    api("POST", f"{cy}/merge", {"duplicate_id": rig.store.named("Di").id})
    api("PUT", "clock")
    for path, body in (
        ("cards-alone", {"minutes": 5}),
        (f"people/{rig.store.named('Ben').id}/grace", {}),
    ):
        api("PUT", path, body)
        api("DELETE", path)

    review = f"events/{rig.cross(ADA)['id']}/review"
    api("PUT", review, {"person": "Ada"})
    for path in (
        *("health", "status", "/metrics", "session", "lockouts", "restore", "people", "audit"),
        *(f"{cy}/export", "events", "events.csv", "readiness", "readiness/days.csv"),
        *("doors", "doors/events", "enrolment", "cards-alone", "audit/actors"),
    ):
        api("GET", path)
    for path in (review, cy, "lockouts/gait", "restore", "session", "enrolment"):
        api("DELETE", path)

    api("POST", "enrolment", {"person": "Eve", "consent": "in person"})
    walk_while_enrolling(rig, walk_of(NEWCOMER, 0), walk_of(NEWCOMER, 1))
    api("DELETE", "enrolment/walks/1")
    api("PUT", "enrolment/walks/2")
    api("POST", "claims", {"card": "1:4"})
    api("PUT", "enrolment/cards/1")
    api("POST", "enrolment/save", {})
    eve = f"people/{rig.store.named('Eve').id}"
    api("DELETE", f"{eve}/batches/{api.get(eve)['batches'][0]['id']}")
    assert rig.store.named("Eve").passes == 0
    api("POST", "claims", {"person": "Ada"})

    for name, role in (("Ann", "administrator"), ("Vic", "viewer")):
        added = api("POST", "operators", {"name": name, "role": role, "password": PASSWORD}).json
    api("POST", "session", {"operator": "Vic", "password": PASSWORD})
    api("GET", "operators")
    api("PATCH", f"operators/{added['id']}", {"role": "administrator"})
    api("DELETE", f"operators/{added['id']}")

    operations = [each for path in served["paths"].values() for each in path.values()]
    assert {each["operationId"] for each in operations} - api.succeeded == {"stream"}
    changes = {
        operation["operationId"]
        for path in served["paths"].values()
        for method, operation in path.items()
        if method != "get"
    }
    assert api.audited == changes - UNAUDITED | {"export"}
    words = (STATIC / "pages/audit.js").read_text()
    assert [
        e.action for e in rig.store.audit.page(limit=None) if f" {e.action}:" not in words
    ] == []


def test_the_document_is_whole(api):
    answer = api("GET", "openapi.json")
    schemas = answer.json["components"]["schemas"]
    assert set(re.findall(r'"\$ref": "(.*?)"', answer.body.decode())) == {
        f"#/components/schemas/{name}" for name in schemas
    }
    for schema in schemas.values():
        Draft202012Validator.check_schema(schema)
