"""The console never shows a state that is false."""

import re
import signal
import subprocess
import threading
import time
from contextlib import contextmanager
from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
from playwright.sync_api import expect

from testbed.gallery import match
from testbed.harness import PATIENCE_S, ROOT, free_port, spawn, wait_until
from testbed.postgres import Postgres
from testbed.service import ADA, ARMED, BEN, PASSWORD, SPEED, STRANGER, walk_of
from testbed.site import Site, sync
from tests.console.browser.support import (
    button,
    dialog,
    fact,
    log_in,
    press,
    press_and_confirm,
    row,
    rows,
    start_enrolling,
    visit,
)
from tests.console.support import abandon_enrolment, log_walks, walk_while_enrolling
from treadid.console.app import STATIC
from treadid.decision import Decision
from treadid.door.outcomes import Outcome
from treadid.service.faults import Component
from treadid.simulator import Bridge, Walker
from treadid.simulator.crossing import Route, walk_over
from treadid.simulator.floors import FLOORS
from treadid.simulator.walker import RATE_HZ
from treadid.site.admin import revoke_door

pytestmark = pytest.mark.slow

TECHNICAL = re.compile(r"`|--\w|treadid \w+ \w|Errno|Input should")
CENTRES = """shapes => shapes.map(shape => shape.getBoundingClientRect())
    .map(({x, y, width, height}) => [x + width / 2, y + height / 2])"""


@contextmanager
def running(bridge):
    with spawn("run", "--source", bridge.link, "--console") as process:
        try:
            assert any(line.startswith("Console:") for line in process.stderr)
            yield process
        finally:
            process.kill()
        assert "Traceback" not in process.stderr.read()


def test_a_hung_service_a_restart_and_the_enrolment_it_lost_are_all_told(new_page, home, tmp_path):
    port, page = free_port(), new_page(viewport={"width": 800, "height": 400})
    spawn("console", "password", stdin=subprocess.PIPE).communicate(PASSWORD)
    (home / "settings.toml").write_text(f"[console]\nport = {port}\n")
    state = page.locator(".page-head .pill")
    with Bridge(tmp_path / "bridge", SPEED) as bridge:
        with running(bridge) as process:
            log_in(page, port, "enrol")
            start_enrolling(page, "Cy")
            visit(page, "Health")
            expect(state).to_have_text("No faults")
            process.send_signal(signal.SIGSTOP)
            expect(state).to_have_text("No contact")
            expect(page.locator("#page .pill.match")).to_have_count(0)
            process.send_signal(signal.SIGCONT)
            expect(page.get_by_text("Connected", exact=True)).to_be_visible()
            visit(page, "Live")
        expect(page.locator(".hero h2")).to_have_text("No contact")
        expect(page.locator("#page .pill")).to_have_text(["No signal"])
        page.evaluate("scrollTo(0, 10000)")
        expect(page.locator("#notices .notice")).to_be_in_viewport(ratio=1)

        with running(bridge):
            expect(page.locator("#why")).to_have_text(re.compile("as the device restarted"))
            log_in(page, port)
            expect(page.locator("#notices")).to_contain_text("restarted during an enrolment")
            press(page, "Dismiss")
            expect(page.locator("#notices")).to_be_empty()


def test_lockouts_of_gait_and_of_a_card_and_a_lost_bridge_are_shown(console, start):
    rig = start(console={}, door=ARMED | {"lockout_unknowns": 1, "claim_window_s": 60})
    page = console(rig, "health")
    lockout = fact(page, "Lock-out")
    rig.service.doorkeeper.claim("Ben")
    rig.cross(STRANGER)
    expect(lockout).to_contain_text("1 card")
    press(page.locator(".notice").filter(has_text="gait alone"), "End now")
    expect(lockout).to_have_text("1 card")
    press(page.locator(".notice").filter(has_text="The card of Ben"), "End now")
    expect(lockout).to_have_text("No")
    rig.service.doorkeeper.claim("Ben")
    assert rig.cross(BEN)["door"] == "opened"

    rig.bridge.__exit__()
    plates = page.locator("section:has(h2:text-is('Plates'))")
    expect(plates.locator(".pill")).to_have_text("Disconnected")
    expect(page.locator("#notices")).to_contain_text(re.compile("Plates: .* Plug the bridge in"))
    expect(page.locator("#notices")).not_to_contain_text(TECHNICAL)
    visit(page, "Live")
    expect(page.locator(".hero h2")).to_have_text("Not deciding")
    expect(page.locator(".hero")).to_contain_text("Cards that need no walk still work")
    expect(page.get_by_text("No signal", exact=True)).to_be_visible()


def test_doors_follow_the_server_and_a_correction_whatever_the_browsers_clock(
    console, rig, tmp_path
):
    with Postgres() as postgres, Site(postgres.new_database(), tmp_path) as site:
        back = site.door("Back door")
        event = back.events.append(match(back.add_person("Cy", "in person")), action="opened")
        back.events.review(event.id, back.add_person("Di", "in person").id)
        sync(back)
        site.door("Front door", rig.store)
        page = console(rig)
        page.clock.set_system_time(time.time() + 600)
        visit(page, "Doors")
        states, log = page.locator("tbody").first.locator(".pill"), page.locator(".walk strong")
        expect(states.first).to_have_text("In step")
        sync(back)
        expect(states).to_have_text(["In step"] * 2)
        expect(log).to_have_text(["Di"])

        postgres.crash()
        expect(states).to_have_text(["Out of contact", "Not known"])
        expect(page.get_by_text("The site's log is out of reach")).to_be_visible()
        assert rig.client()("GET", "doors/events").json["code"] == "site_offline"
        postgres.start()
        expect(log).to_have_text(["Di"])
        expect(page.locator(".notice")).to_have_count(0)

        revoke_door(site.url, "Front door")
        expect(states.first).to_have_text("Revoked")
        assert rig.cross(ADA)["door"] == "site_offline"


def test_a_failure_or_a_wrong_filter_never_reads_as_no_events(console, rig):
    ada = rig.store.named("Ada")
    rig.store.events.append(replace(match(ada), direction="+y"), at=1_900_000_000, action="opened")
    page = console(rig, "events", timezone_id="Asia/Tokyo")  # where it is 18 March by then
    body = page.locator("#page")

    def set_filter(label, text):
        page.get_by_label(label, exact=True).fill(text)
        page.get_by_label(label, exact=True).press("Enter")

    set_filter("Person", "Be")
    expect(body.locator(".empty p")).to_have_text("Nothing in the log fits these filters.")
    set_filter("Person", "ada ")
    set_filter("From", "2030-03-18")
    set_filter("To", "2030-03-17")
    expect(body.locator(".notice")).to_contain_text("From is later than To")
    set_filter("To", "2030-03-18")
    page.reload()
    expect(page.get_by_label("To", exact=True)).to_have_value("2030-03-18")
    expect(rows(page)).to_contain_text("18 Mar 2030, 02:46:40")
    with page.expect_download() as download:
        press(page, "Export CSV")
    assert '"2030-03-18T02:46:40.000+09:00"' in download.value.path().read_text()

    page.route("**/api/v1/events?*", lambda route: route.abort())
    page.get_by_label("Decision").select_option("match")
    expect(body.locator(".empty p")).to_have_text("The device does not answer.")
    page.unroute_all()
    expect(rows(page)).to_have_count(1)
    page.goto(f"{page.url}&only=nonsense")
    expect(body.locator(".empty strong")).to_have_text("Could not load this")
    expect(body).not_to_contain_text(TECHNICAL)


def test_events_that_came_while_contact_was_lost_are_offered(console, rig):
    log_walks(rig.store, 1, "Ada")
    page, sockets = console(rig, "events"), []
    page.route_web_socket("**/stream*", lambda socket: sockets.append(socket.connect_to_server()))
    page.reload()
    expect(page.locator("#door-name")).not_to_be_empty()
    expect(rows(page)).to_have_count(1)
    log_walks(rig.store, 1, "Ben")  # which the stream does not tell of
    sockets[-1].close()
    press(page, "Show new events")
    expect(page.locator(".walk strong")).to_have_text(["Ben", "Ada"])


def test_an_export_that_stalls_is_told_and_frees_the_buttons(console, rig, monkeypatch):
    ended = threading.Event()

    def stalling(*_, **criteria):
        yield b"time\n"
        ended.wait(PATIENCE_S)

    monkeypatch.setattr(rig.store.events, "as_csv", stalling)
    page = console(rig, "events")
    page.clock.install()
    press(page, "Export CSV")
    expect(page.locator("#toasts")).to_contain_text("Fetching the file")
    page.clock.fast_forward(10_000)
    expect(page.locator("#toasts")).to_have_text("The device does not answer.")
    expect(button(page, "Export CSV")).to_be_enabled()
    ended.set()


def test_marks_standings_and_names_follow_the_gallery(console, rig):
    store, ada = rig.store, rig.store.named("Ada")
    store.events.append(Decision("rejected", reason="faulty_channel"), action="no_match")
    for action in ("opened", "wrong_way"):
        log_walks(store, 1, "Ben", action=action)
    store.set_allowed_in(ada.id, False)
    page = console(rig)
    assert rig.cross(ADA)["door"] == "not_allowed"
    expect(page.locator(".feed .disc")).to_have_class(
        ["disc bad", "disc rejected", "disc match", "disc rejected"]
    )
    expect(page.locator(".feed li").last).to_contain_text("A channel of the plates")
    expect(page.locator(".feed")).not_to_contain_text(TECHNICAL)
    expect(page.locator(".hero time")).to_have_text(re.compile(r"^\d+ \w+, \d\d:"))

    visit(page, "People")
    press_and_confirm(row(page, "Ada"), "Suspend")
    expect(row(page, "Ada").locator(".pills .pill")).to_have_text(["Barred", "Suspended"])
    press_and_confirm(row(page, "Ada"), "Resume")

    visit(page, "Enrol")
    start_enrolling(page, "Cy")
    walk_while_enrolling(rig, walk_of(ADA))
    expect(page.locator("#page .notice .name")).to_have_text("Ada")
    store.forget(ada.id)
    expect(page.locator("#page")).not_to_contain_text("Ada")
    press(page, "Save")
    expect(dialog(page)).to_contain_text("too few walks")
    press(dialog(page), "Cancel")
    abandon_enrolment(rig)
    expect(page.locator("#notices")).to_contain_text("ran out after 10 minutes")


def test_live_draws_the_feet_where_they_fell_and_tells_their_direction(console, start):
    rig = start(console={}, door={"open_on_simulated": True})
    page, floor, random = console(rig), FLOORS["four"], np.random.default_rng(1)
    walk, feet = walk_over(Walker(ADA).footfalls(random), floor, RATE_HZ, random, Route("-y"))
    rig.bridge.play(walk)
    expect(page.locator(".hero")).to_contain_text("Direction -y.")

    fell_m = np.array([(foot.cop_m[0] + foot.cop_m[-1]) / 2 for _, foot in feet])
    fell_m = fell_m[np.abs(fell_m[:, 1]) < floor.length_m / 2]

    def furthest_from_a_sole_m():
        plates, soles = (
            np.array(page.locator(f".floor {shape}").evaluate_all(CENTRES))
            for shape in ("polygon", ".sole")
        )
        # The picture has the floor's y to the right, and so its x downwards.
        metres_a_pixel = floor.plates[0].size_m[1] / (plates[1, 0] - plates[0, 0])
        drawn_m = (soles - plates.mean(axis=0))[:, ::-1] * metres_a_pixel
        return np.linalg.norm(fell_m[:, None] - drawn_m, axis=2).min(axis=1).max()

    expect(page.locator(".floor polygon")).to_have_count(4)
    expect(page.locator(".floor .sole").first).to_be_visible()
    wait_until(lambda: furthest_from_a_sole_m() < 0.06)


def test_the_console_and_the_manual_have_words_for_every_verdict_and_part():
    def worded(script):
        return set(re.findall(r'^  (\w+): "', (STATIC / script).read_text(), re.MULTILINE))

    manual = "".join((ROOT / f"docs/door/{page}.md").read_text() for page in ("rules", "readers"))
    assert worded("parts/decisions.js") >= set(Outcome)
    assert worded("parts/notices.js") == set(get_args(Component))
    assert [verdict for verdict in Outcome if f"`{verdict}`" not in manual] == []
