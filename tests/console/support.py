"""Logs with known contents, and a client that holds each answer to the OpenAPI document."""

import csv
import io
import json
import re
import socket
import time
from collections import Counter
from contextlib import suppress
from functools import cache

from jsonschema import Draft202012Validator
from websockets import ConnectionClosed
from websockets.sync.client import connect

from testbed.gallery import match
from testbed.harness import wait_until
from testbed.service import ARMED, STRANGER, passes_of
from treadid.console.app import openapi_document
from treadid.decision import Decision
from treadid.gallery.people import LearntFrom
from treadid.service.enrolment import TIME_LIMIT_S

# The long window lets a slow machine's walk still reach its card.
TWO_FACTORS = ARMED | {"two_factor": True, "claim_window_s": 60}


def read_csv(answer):
    assert answer.status == 200
    return list(csv.DictReader(io.StringIO(answer.body.decode("utf-8-sig"))))


def walk_while_enrolling(rig, *walks):
    """Return the enrolment once it holds these walks too."""
    enrolling = rig.service.enrolling
    before = len(enrolling.state["walks"])
    for walk in walks:
        rig.bridge.play(walk)
    wait_until(lambda: len(enrolling.state["walks"]) == before + len(walks))
    return enrolling.state


def abandon_enrolment(rig, now=None):
    """Let the enrolment run out. `expire` is retried, as it skips its turn when locked."""
    enrolling, now = rig.service.enrolling, now or time.monotonic() + TIME_LIMIT_S + 1
    wait_until(lambda: enrolling.expire(now) or not enrolling.active)


def show_card(rig, number):
    """Show a card that needs no walk, and return its event."""
    rig.service.doorkeeper.claim_card(number)
    return rig.next_message("event")


def cross_with_card(rig, number, walker, **options):
    rig.service.doorkeeper.claim_card(number)
    return rig.cross(walker, **options)


def listen(api, query, on_connected, last, count=1, then=None):
    """Return the stream's messages up to `count` of type `last`, and its close code.

    With `then`, the messages go on to the next one of that type.
    """
    url, messages = f"ws://127.0.0.1:{api.port}/api/v1/stream{query}", []
    with connect(url, additional_headers=api.headers, proxy=None, max_queue=None) as stream:
        on_connected()
        with suppress(ConnectionClosed):
            while len(of_type(messages, last)) < count:
                messages.append(json.loads(stream.recv()))
            while then and messages[-1]["type"] != then:
                messages.append(json.loads(stream.recv()))
    return messages, stream.close_code


def of_type(messages, kind):
    return [message for message in messages if message["type"] == kind]


def stalled_browser(api):
    """Open the stream, and never read it."""
    browser = socket.create_connection(("127.0.0.1", api.port))
    browser.sendall(
        f"GET /api/v1/stream?traces=true HTTP/1.1\r\nHost: door\r\nUpgrade: websocket\r\n"
        f"Connection: Upgrade\r\nAuthorization: {api.headers['Authorization']}\r\n"
        "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: MDEyMzQ1Njc4OWFiY2RlZg==\r\n\r\n".encode()
    )
    return browser


def log_walks(store, count, named=None, days_ago=0, **options):
    """Log matches of a person, or else unknown walks, and return the events."""
    decision = match(store.named(named)) if named else Decision("unknown", score=0.3, steps=2)
    options = {"action": "opened" if named else "no_match", **options}
    at = time.time() - days_ago * 86_400
    with store.transaction():
        return [store.events.append(decision, at=at, **options) for _ in range(count)]


def log_checked_members(store, people, walks_each=1):
    """Add members whose cards have confirmed their walks."""
    with store.transaction():
        for number in range(people):
            member = store.add_person(f"Member {number}")
            log_walks(store, walks_each, member.name, claimed_id=member.id)


def add_trials(store, **trials):
    store.tallies.add_trials(time.time(), False, Counter(trials))


def teach_by_card(store, name, number, days_ago=0, origin="confirmed"):
    """Leave the gallery as if a card had taught the door one pass, and return the card's event."""
    person, at = store.named(name), time.time() - days_ago * 86_400
    (card,), walk = store.cards.with_number(person.id, number), passes_of(STRANGER)[0]
    options = {"kind": "card", "reason": "grace", "action": "opened", "claimed_id": person.id}
    event = store.events.append(None, at=at, **options)
    lessons = {walk: LearntFrom(at, event.id, card.digest)}
    (pass_id,) = store.add_passes(person.id, [walk], origin, lessons)
    return store.events.set_pass(event.id, pass_id)


def set_clock_back(rig, days):
    """Leave the gallery as if the device's clock had been this much later before."""
    seen_at = time.time() + days * 86_400
    rig.store.db.run("UPDATE clock SET seen_at = ?, confirmed_at = ?", seen_at, seen_at)
    rig.service.housekeeping.check_clock()


def _closed(schema):
    """Return a schema that forbids undocumented fields, which the served document allows."""
    if not isinstance(schema, dict):
        return schema
    closing = {"additionalProperties": False} if "properties" in schema else {}
    return {key: _closed(value) for key, value in schema.items()} | closing


@cache
def document():
    return _closed(openapi_document())


def check(value, schema):
    Draft202012Validator(schema | {"components": document()["components"]}).validate(value)


class Checked:
    """Wraps a client. `succeeded` gathers the operations that gave their ordinary answer."""

    def __init__(self, client):
        self.port, self.headers = client
        self.succeeded = set()
        self._client = client

    def __call__(self, method, path, body=None, **headers):
        answer = self._client(method, path, body, **headers)
        if operation := operation_of(method, path):
            responses = operation["responses"]
            if answer.status < 400:
                self.succeeded.add(operation["operationId"])
                assert str(answer.status) in responses
                if isinstance(body, dict):
                    check(body, operation["requestBody"]["content"]["application/json"]["schema"])
            content = responses.get(str(answer.status), responses["default"]).get("content")
            if content is None:
                assert answer.body == b""
            else:
                schema = content[media := answer.headers.get_content_type()]["schema"]
                check(answer.json if media == "application/json" else answer.body.decode(), schema)
        return answer

    def get(self, path):
        answer = self("GET", path)
        assert answer.status == 200, answer.body
        return answer.json


def operation_of(method, path):
    path = path.partition("?")[0]
    path = path if path.startswith("/") else f"/api/v1/{path}"
    for template, operations in document()["paths"].items():
        if re.fullmatch(re.sub("{.*?}", "[^/]+", template), path) and method.lower() in operations:
            return operations[method.lower()]
    return None
