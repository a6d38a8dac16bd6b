"""Who is let in, and what is refused before any handler runs."""

import gzip
import http.client
import re
import socket
import ssl

import pytest

from testbed.harness import invoke, invoke_json, wait_until
from testbed.service import PASSWORD
from treadid.console import access
from treadid.console.app import LOGIN_FILES, App
from treadid.console.credentials import PASSWORD_KEY, Credentials
from treadid.console.routing import MAX_BODY_BYTES
from treadid.console.schemas import Refusal

UPGRADE = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec_WebSocket_Version": "13",
    "Sec_WebSocket_Key": "MDEyMzQ1Njc4OWFiY2RlZg==",
}


def all_routes(rig):
    """Return the method and path of every route. The WebSocket's counts as a GET."""
    return {
        (method, route.path)
        for route in App(rig.service, listener=None).routes
        for method in getattr(route, "methods", {"GET"}) - {"HEAD"}
    }


def let_in(client, routes):
    """Return the routes that do not turn the client away."""
    answers = {(m, path): client(m, re.sub("{.*?}", "1", path)) for m, path in routes}
    return {route for route, answer in answers.items() if answer.status not in (303, 401, 403)}


def log_in(rig, **who):
    answer = rig.anonymous()("POST", "session", {"password": PASSWORD, **who})
    assert answer.status == 204
    return rig.anonymous()._replace(headers={"Cookie": answer.headers["Set-Cookie"].split(";")[0]})


@pytest.mark.slow
def test_only_health_and_the_login_answer_strangers_and_a_scope_adds_one_route(rig):
    routes = all_routes(rig)
    public = {("GET", "/api/v1/health"), ("POST", "/api/v1/session")}
    public |= {("GET", path) for path in LOGIN_FILES}
    assert let_in(rig.anonymous(), routes) == public
    cookie = f"treadid_session_{rig.settings.console.port}=wrong"
    for header in ({"Authorization": "Bearer wröng"}, {"Cookie": cookie}):
        assert let_in(rig.anonymous()._replace(headers=header), routes) == public
    assert let_in(rig.client("metrics"), routes) == public | {("GET", "/metrics")}
    assert let_in(rig.client("claims"), routes) == public | {("POST", "/api/v1/claims")}
    assert let_in(rig.client("full"), routes) == routes
    assert rig.anonymous().get("health") == {"ok": True, "faults": []}


@pytest.mark.slow
def test_a_viewer_may_only_look_until_made_an_administrator(rig):
    invoke("console", "operator", "add", "Véra", "--role", "viewer", input=PASSWORD)
    viewer, routes = log_in(rig, operator="VÉRA "), all_routes(rig)
    routes -= {("POST", "/api/v1/session"), ("DELETE", "/api/v1/session")}
    private = {"/api/v1/audit", "/api/v1/operators", "/api/v1/people/{id}/export"}
    private.add("/api/v1/audit/actors")
    assert let_in(viewer, routes) == {r for r in routes if r[0] == "GET" and r[1] not in private}
    invoke_json("console", "operator", "role", "véra", "administrator")
    assert let_in(viewer, routes) == routes
    invoke_json("console", "operator", "remove", "Véra")
    assert "your account was removed" in viewer("GET", "status").json["error"]


def test_each_operator_has_their_own_password_and_one_administrator_stays(rig):
    Credentials(rig.store).set_password(PASSWORD)
    admin = log_in(rig)
    new = {"name": "Omar", "role": "administrator", "password": PASSWORD[::-1]}
    omar = admin("POST", "operators", new).json
    for name in ("omar", "Admin"):
        assert "is taken" in admin("POST", "operators", new | {"name": name}).json["error"]
    for name in ("Omar", "Nobody", ""):
        answer = rig.anonymous()("POST", "session", {"operator": name, "password": PASSWORD})
        assert answer.json["code"] == "wrong_password"
    assert admin("PATCH", f"operators/{omar['id']}", {"password": PASSWORD}).status == 200
    assert admin("DELETE", "operators/admin").status == 204
    assert admin("GET", "status").status == 401

    last = log_in(rig, operator="Omar")
    assert last("PATCH", f"operators/{omar['id']}", {"role": "viewer"}).status == 422
    assert last("DELETE", f"operators/{omar['id']}").status == 422
    assert invoke_json("console", "operator", "list") == [{"name": "Omar", "role": "administrator"}]


def test_changes_are_audited_as_their_authors_by_console_api_and_command(rig):
    invoke("console", "password", input=PASSWORD)
    token = invoke_json("console", "token", "add", "Robot", "--scope", "full")[0]["token"]
    robot = rig.anonymous()._replace(headers={"Authorization": f"Bearer {token}"})
    admin, ben = log_in(rig), f"people/{rig.store.named('Ben').id}"
    admin("PATCH", ben, {"allowed_in": False})
    robot("PATCH", ben, {"allowed_in": True})
    assert admin("PATCH", ben, {"name": "Ada", "suspended": True}).status == 422  # not audited
    invoke_json("console", "token", "remove", "Robot")
    entries = admin.get("audit?limit=5")["entries"][::-1]
    assert [(entry["via"], entry["action"], entry["person"]) for entry in entries] == [
        ("command", "password_set", None),
        ("command", "token_added", None),
        ("console", "barred", "Ben"),
        ("api", "unbarred", "Ben"),
        ("command", "token_removed", None),
    ]
    assert [entry["actor"] for entry in entries[2:4]] == ["admin", "Robot"]
    admin("DELETE", ben)
    assert b"Ben" not in admin("GET", "audit").body


def test_there_is_no_password_until_one_is_set_and_a_new_one_logs_everyone_out(rig):
    for guess in ("", PASSWORD):
        assert rig.anonymous()("POST", "session", {"password": guess}).json["code"] == "no_password"
    assert "Use 10 to" in invoke("console", "password", input="short\n").stderr
    assert invoke("console", "password", input=f"\ufeff{PASSWORD}\r\n").exit_code == 0
    assert PASSWORD not in rig.store.secrets.get(PASSWORD_KEY)
    leaving, staying = log_in(rig), log_in(rig)
    assert leaving("DELETE", "session").status == 204
    assert (leaving("GET", "status").status, staying("GET", "status").status) == (401, 200)
    invoke("console", "password", input=PASSWORD)
    assert staying("GET", "status").status == 401


def test_a_session_expires(rig, monkeypatch):
    Credentials(rig.store).set_password(PASSWORD)
    monkeypatch.setattr(access, "SESSION_S", -1)
    assert log_in(rig)("GET", "status").status == 401


def test_a_token_works_from_when_it_is_added_until_it_is_removed(rig):
    (made,) = invoke_json("console", "token", "add", "Reader", "--scope", "full")
    client = rig.anonymous()._replace(headers={"Authorization": f"Bearer {made['token']}"})
    assert client("GET", "people").status == 200
    assert made["token"] not in str(rig.store.secrets.starting_with("console"))
    assert "already" in invoke("console", "token", "add", "Reader", "--scope", "claims").stderr
    assert [line["name"] for line in invoke_json("console", "token", "list")] == ["Reader"]
    invoke_json("console", "token", "remove", "Reader")
    assert client("GET", "people").status == 401
    assert "no token" in invoke("console", "token", "remove", "Reader").stderr


UNREADABLE = pytest.mark.parametrize(
    "stored", ["{not json", '{"version": 2, "salt": "", "digest": ""}'], ids=["damaged", "newer"]
)


def assert_kept_out(rig, operator):
    answer = rig.anonymous()("POST", "session", {"operator": operator, "password": PASSWORD})
    assert (answer.status, answer.json["code"]) == (401, "wrong_password")


@UNREADABLE
def test_an_unreadable_password_keeps_out_only_its_operator_and_can_be_mended(rig, stored):
    Credentials(rig.store).set_password(PASSWORD)
    ids = {name: rig.store.accounts.add(name, "administrator", stored).id for name in "ABCD"}
    admin = log_in(rig)
    assert_kept_out(rig, "A")
    listed = admin.get("operators")["operators"]
    assert [each["can_log_in"] for each in listed] == [True, False, False, False, False]
    assert "no administrator" in admin("DELETE", "operators/admin").json["error"]
    assert "password of A cannot be read" in invoke("console", "operator", "list").stderr

    assert admin("PATCH", f"operators/{ids['A']}", {"password": PASSWORD}).json["can_log_in"]
    assert admin("DELETE", f"operators/{ids['B']}").status == 204
    invoke_json("console", "operator", "role", "C", "viewer")
    assert invoke("console", "password", "C", input=PASSWORD).exit_code == 0
    invoke_json("console", "operator", "remove", "D")
    may_change = [log_in(rig, operator=name).get("session")["may_change"] for name in "AC"]
    assert may_change == [True, False]


@UNREADABLE
@pytest.mark.parametrize("mended_by", ["route", "command"])
def test_the_first_administrators_unreadable_password_blocks_nobody_else(rig, stored, mended_by):
    invoke("console", "operator", "add", "Omar", "--role", "administrator", input=PASSWORD)
    rig.store.secrets.set(PASSWORD_KEY, stored)
    omar = log_in(rig, operator="Omar")
    assert_kept_out(rig, "admin")
    assert len(invoke_json("console", "operator", "list")) == 2
    if mended_by == "route":
        assert omar("PATCH", "operators/admin", {"password": PASSWORD}).status == 200
    else:
        assert invoke("console", "password", input=PASSWORD).exit_code == 0
    assert log_in(rig).get("session")["name"] == "admin"


@UNREADABLE
def test_an_unreadable_token_opens_nothing_and_blocks_no_other(rig, stored):
    damaged = rig.client()
    (key,) = Credentials(rig.store).tokens()
    rig.store.secrets.set(key, stored)
    (made,) = invoke_json("console", "token", "add", "Robot", "--scope", "full")
    robot = rig.anonymous()._replace(headers={"Authorization": f"Bearer {made['token']}"})
    assert (damaged("GET", "people").status, robot("GET", "people").status) == (401, 200)
    assert [line["name"] for line in invoke_json("console", "token", "list")] == ["Robot"]
    invoke_json("console", "token", "remove", "Robot")


def test_after_five_wrong_passwords_even_the_right_one_must_wait(rig, monkeypatch):
    monkeypatch.setattr(access, "THROTTLE_S", 3600)
    Credentials(rig.store).set_password(PASSWORD)
    log_in(rig)  # which does not count
    tries = [rig.anonymous()("POST", "session", {"password": p}) for p in (*"abcde", PASSWORD)]
    assert [answer.status for answer in tries] == [401] * 5 + [429]
    assert int(tries[-1].headers["Retry-After"]) > 0


def test_a_forwarded_address_gets_no_tries_of_its_own(rig, monkeypatch):
    monkeypatch.setattr(access, "THROTTLE_S", 3600)
    Credentials(rig.store).set_password(PASSWORD)
    tries = [
        rig.anonymous()("POST", "session", {"password": "a"}, X_Forwarded_For=f"192.0.2.{number}")
        for number in range(6)
    ]
    assert [answer.status for answer in tries] == [401] * 5 + [429]


def test_the_throttle_limits_each_address_and_all_together_for_a_minute():
    throttle = access.Throttle()
    for address in range(6):
        for _ in range(5):
            throttle.take(str(address), now=0)
        with pytest.raises(Refusal):
            throttle.take(str(address), now=59)
    with pytest.raises(Refusal, match="in 1 s"):
        throttle.take("fresh", now=59)
    throttle.take("0", now=60)


def test_doors_tunnelled_to_two_ports_of_one_machine_keep_their_cookies_apart(rig):
    Credentials(rig.store).set_password(PASSWORD)
    hosts = ("localhost:8470", "localhost:8471", "door.local", "[::1]")
    logins = [rig.anonymous()("POST", "session", {"password": PASSWORD}, Host=h) for h in hosts]
    cookies = [login.headers["Set-Cookie"].split(";")[0] for login in logins]
    assert cookies[0].split("=")[0] != cookies[1].split("=")[0]
    for host, cookie in zip(hosts, cookies, strict=True):
        assert rig.anonymous()("GET", "people", Host=host, Cookie=cookie).status == 200


def test_other_sites_are_refused_even_with_the_cookie(rig):
    Credentials(rig.store).set_password(PASSWORD)
    browser, own = log_in(rig), f"http://127.0.0.1:{rig.settings.console.port}"
    ada = f"people/{rig.store.named('Ada').id}"
    for origin in ("http://other.example", "null", "http://127.0.0.1:1", f"{own}.other.example"):
        assert browser("DELETE", ada, Origin=origin).status == 403
        assert browser("GET", "stream", Origin=origin, **UPGRADE).status == 403
        assert browser("POST", "session", {"password": PASSWORD}, Origin=origin).status == 403
    assert browser("GET", "people", Sec_Fetch_Site="same-site").status == 403
    assert browser("POST", "claims", '{"person": "Ada"}', Content_Type="text/plain").status == 415
    assert rig.store.find("Ada")

    assert browser("GET", "/", Sec_Fetch_Site="cross-site").status == 200  # a link to the console
    assert browser("GET", "stream", Origin=own, **UPGRADE).status == 101
    assert browser("DELETE", ada, Origin=own).status == 204


def test_a_caller_is_checked_before_their_body_or_query(rig):
    as_json = {"Content_Type": "application/json"}
    assert rig.anonymous()("POST", "claims", "{", **as_json).status == 401
    assert rig.client("metrics")("POST", "claims", "{", **as_json).status == 403
    assert rig.anonymous()("GET", "stream?colour=red", **UPGRADE).json["code"] == "unauthorised"


def test_refusals_and_streams_carry_the_safety_headers_too(rig):
    for client, path, headers in [
        (rig.anonymous(), "nowhere", {}),
        (rig.anonymous(), "health", {"Origin": "null"}),
        (rig.anonymous(), "stream", UPGRADE),
        (rig.client(), "stream", UPGRADE),
    ]:
        answer = client("GET", path, **headers)
        assert answer.headers.get_all("Server") == ["treadid"]
        assert answer.headers["Cache-Control"] == "no-store"


def test_oversized_bodies_are_refused_however_they_are_sent(rig):
    client, as_json = rig.anonymous(), {"Content_Type": "application/json"}
    assert client("POST", "session", b"", Content_Length=10**9, **as_json).status == 413
    chunks = iter([b" " * (MAX_BODY_BYTES + 1)])
    assert client("POST", "session", chunks, **as_json).json["code"] == "too_large"
    packed = gzip.compress(b" " * 10**7 + b'{"password": ""}')
    assert client("POST", "session", packed, Content_Encoding="gzip", **as_json).status == 400


def test_the_console_listens_on_loopback_alone(rig):
    with socket.socket() as neighbour:  # binding fails if the console is on all addresses
        neighbour.bind(("127.0.0.2", rig.settings.console.port))
    assert next(rig.service.console.introduction()).startswith("Console: http://127.0.0.1:")


def test_tls_is_served_with_a_secure_cookie(start, certificate):
    rig = start(console={"tls_certificate": certificate[0], "tls_key": certificate[1]})
    Credentials(rig.store).set_password(PASSWORD)
    context = ssl.create_default_context(cafile=certificate[0])
    client = http.client.HTTPSConnection("127.0.0.1", rig.settings.console.port, context=context)
    login = f'{{"password": "{PASSWORD}"}}'
    client.request("POST", "/api/v1/session", login, {"Content-Type": "application/json"})
    headers = client.getresponse().headers
    client.close()
    assert {"HttpOnly", "SameSite=Strict", "Secure"} <= set(headers["Set-Cookie"].split("; "))
    assert "default-src 'self'" in headers["Content-Security-Policy"]
    with pytest.raises((ConnectionError, http.client.HTTPException)):
        rig.anonymous()("GET", "health")


@pytest.mark.slow
def test_without_its_gallery_the_device_lets_nobody_in_and_health_says_so(rig, api, home):
    (home / "gallery.db").unlink()
    answer = api("GET", "people")
    assert (answer.status, answer.json["code"]) == (503, "gallery_fault")
    assert str(home) not in answer.json["error"]
    wait_until(lambda: "gallery" in api("GET", "health").json["faults"])
    assert api("GET", "health").status == 503
