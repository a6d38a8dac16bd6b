"""Asks everything that the manual of release 0.1 offered over HTTP, and notes the answers.

python -m tests.console.conversation PYTHON records them, given that release's interpreter.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlencode

from prometheus_client.parser import text_string_to_metric_families

from testbed.harness import Child, free_port, wait_until
from testbed.service import SPEED, Client
from tests.console.support import listen, read_csv
from tests.released.test_stored import EXPECTED, SECRET, STORED
from treadid.console.routing import FILE
from treadid.simulator import Bridge, Walker

RECORDED = STORED / "http.json"
NEWCOMER = Walker(20, mass_kg=140)
# Of these only the type is noted: they vary by run, by model or by wording.
VARYING = """
    id person_id time enrolled_at week before version uptime_s disk_free_bytes samples crossing
    score threshold progress advice feedback error faults fz_n cop_m
""".split()  # noqa: SIM905


def steady(value, key=None):
    if key in VARYING:
        return type_of(value)
    if isinstance(value, dict):
        return {name: steady(item, name) for name, item in value.items()}
    return list(map(steady, value)) if isinstance(value, list) else value


def type_of(value):
    if isinstance(value, list):
        return [type_of(item) for item in value[:1]]
    return "float" if type(value) is int else type(value).__name__


class Conversation:
    def __init__(self, port, bridge):
        self.notes = {}
        self.api = Client(port, {"Authorization": f"Bearer {EXPECTED['token']}"})
        self._bridge = bridge
        self._ids = {}

    def ask(self, method, path, body=None, read=lambda answer: answer.json, client=None):
        answer = (client or self.api)(method, path.format(**self._ids), body)
        label = f"{len(self.notes)}: {method} {path} {json.dumps(body, default=repr)[:60]}"
        self.notes[label] = [answer.status, steady(read(answer)) if answer.body else None]
        return answer

    def hold(self):
        self.log_in()
        self.enrol()
        self.walk()
        self.look()
        self.manage()
        return self.notes

    def log_in(self):
        stranger = self.api._replace(headers={})
        self.ask("GET", "people", client=stranger)
        self.ask("POST", "session", {"password": "not this one"}, client=stranger)
        login = self.ask("POST", "session", {"password": SECRET}, client=stranger)
        browser = stranger._replace(headers={"Cookie": login.headers["Set-Cookie"].split(";")[0]})
        for method, path in (("GET", "enrolment"), ("DELETE", "session"), ("GET", "enrolment")):
            self.ask(method, path, client=browser)

    def enrol(self):
        start = {"person": "Cy", "consent": "form 12"}
        self.ask("POST", "enrolment/save", {"force": False})
        self.ask("POST", "enrolment", start)
        self.ask("DELETE", "enrolment")
        self.ask("POST", "enrolment", start)
        self.ask("POST", "enrolment", start)
        for seed, speed in enumerate((1, 1, 1.25, 1)):
            self._bridge.play(NEWCOMER.walk(seed, speed=speed))
        wait_until(lambda: len(self.api.get("enrolment")["walks"]) == 4)
        self.ask("GET", "enrolment")
        self.ask("DELETE", "enrolment/walks/4")
        self.ask("POST", "enrolment/save", {"force": True})

    def walk(self):
        walk = NEWCOMER.walk(10, first_foot="left")
        for kind in ("step", "event"):
            messages, _ = listen(self.api, "?traces=true", lambda: self._bridge.play(walk), kind)
            for message in messages:
                if message["type"] != "status":
                    self.notes.setdefault(f"stream: {message['type']}", steady(message))
        events = wait_until(lambda: self.api.get("events?person=Cy")["events"][1:])
        self._ids = {"event": events[0]["id"], "cy": events[0]["person_id"]}

    def look(self):
        span = "since=2020-01-01T00:00:00Z&until=2999-01-01T00:00:00%2B01:00"
        self.ask("GET", f"events?decision=match&person=cY&{span}&before=99999&limit=1")
        self.ask("GET", f"events.csv?decision=match&person=Cy&{span}", read=first_row)
        self.ask("GET", "rates?weeks=2", read=rates_of_cy)
        self.ask("GET", "/metrics", read=metric_labels)
        self.ask("GET", "people/{cy}/export", read=lambda answer: dict.fromkeys(answer.json))
        health = wait_until(lambda: (answer := self.api("GET", "health")).status == 200 and answer)
        self.notes["health"] = health.json
        for path in ("status", "doors", "doors/events?limit=5", "people?search=d&limit=1&offset=1"):
            self.ask("GET", path)

    def manage(self):
        for person in ("Cy", "Barred", None, "Nobody"):
            self.ask("PUT", "events/{event}/review", {"person": person}, read=review_of)
        self.ask("DELETE", "events/{event}/review", read=review_of)
        for name in ("Cy", "Nobody"):
            self.ask("POST", "claims", {"person": name})
        self.ask("DELETE", "lockout")
        self.ask("PATCH", "people/{cy}", {"name": "Cyd", "suspended": True, "allowed_in": False})
        self.ask("PATCH", "people/{cy}", {"name": "Zoë"})
        self.ask("PATCH", "people/{cy}", {"colour": "red"})
        self.ask("PATCH", "people/{cy}", "name=Cy")
        self.ask("POST", "claims", {"person": "x" * 20_000})
        for method in ("PUT", "DELETE", "DELETE"):
            self.ask(method, "people/{cy}")
        for path in ("events?limit=1001", "people?colour=red", "nowhere"):
            self.ask("GET", path)

    def hold_later(self):
        """Ask the routes that release 0.1 lacked, of the people whom it stored."""
        stored = {person["name"]: person["id"] for person in self.api.get("people")["people"]}
        self._ids = {"zoe": stored["Zoë"]}
        self.ask("PATCH", "people/{zoe}", {"member_id": "1042"})
        listed = "ID,Name,Card,Locker\n1042,Zoë,212:7041,9\n".encode()
        options = urlencode({"filename": "a.csv", "columns": json.dumps({"Locker": "ignore"})})
        uploader = self.api._replace(headers=self.api.headers | {"Content-Type": FILE})
        self.ask("POST", f"people/import?{options}", listed, client=uploader)
        self._ids["card"] = self.ask("GET", "people/{zoe}").json["cards"][0]["id"]
        self.ask("PATCH", "people/{zoe}/cards/{card}", {"label": "Blue fob"})
        self.ask("POST", "cards/removals", {"card": "212:7041"})
        self.ask("POST", "people/{zoe}/merge", {"duplicate_id": stored["Barred"]})
        self.ask("DELETE", "people/{zoe}/consent")
        self.ask("PUT", "people/{zoe}/consent", {"note": "form 13"})
        self.ask("PUT", "clock")
        self.ask("GET", "audit?actions=upgraded")
        return self.notes


def first_row(answer):
    """The first columns, in order. Release 0.1 wrongly put a quote before the direction."""
    row = read_csv(answer)[0]
    return {"columns": list(row)[:14], **row, "direction": row["direction"].lstrip("'")}


def rates_of_cy(answer):
    return [row for row in answer.json.get("rates", []) if row["person"] == "Cy"]


def review_of(answer):
    """A walk that is another's no longer joins a template, nor loses its steps at once."""
    return answer.json | dict.fromkeys({"in_template", "has_steps"} & answer.json.keys())


def metric_labels(answer):
    families = text_string_to_metric_families(answer.body.decode())
    return {
        f"{sample.name}{sample.labels}": family.type
        for family in families
        for sample in family.samples
    }


def converse(python, folder, script=Conversation.hold):
    """Run a service on the gallery that release 0.1 stored, and return the notes."""
    home, port = shutil.copytree(STORED / "home", folder / "home"), free_port()
    (home / "settings.toml").write_text(f"[console]\nport = {port}\n")
    with Bridge(folder / "bridge", SPEED) as bridge:
        command = [python, "-m", "treadid", "run", "--source", bridge.link, "--console"]
        pipes = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}
        with Child([*command, "--home", home], cwd=folder, **pipes) as service:
            assert any(line.startswith("Console:") for line in service.stderr)
            notes = script(Conversation(port, bridge))
            service.terminate()
    return notes


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        notes = converse(sys.argv[1], Path(scratch))
    lines = (f"{json.dumps(label)}: {json.dumps(note)}" for label, note in notes.items())
    RECORDED.write_text("{\n" + ",\n".join(lines) + "\n}\n")
