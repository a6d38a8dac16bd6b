"""Buttons, counts and messages mean what they seem to, even as the page changes by itself."""

import re
import time
from datetime import date, datetime, timedelta

import pytest
from playwright.sync_api import expect

from testbed.gallery import match
from testbed.postgres import Postgres
from testbed.service import ADA, BEN, PASSWORD, STRANGER, passes_of
from testbed.site import Site
from tests.console.browser.support import (
    button,
    dialog,
    examine,
    log_in,
    press,
    press_and_confirm,
    row,
    rows,
    visit,
)
from tests.console.support import log_walks
from treadid.console.credentials import Credentials, Password
from treadid.decision import Decision
from treadid.gallery.clock import DAY_S
from treadid.gallery.lists.importer import import_members
from treadid.recognition.learning import MAX_CONFIRMED_PASSES
from treadid.recognition.review import review_event

pytestmark = pytest.mark.slow

CLICK_ON_CHANGE = """button => new Promise(resolve => new MutationObserver(
    () => queueMicrotask(() => resolve(button.click()))
).observe(button, {subtree: true, characterData: true}))"""


def changes(page):
    return rows(page).locator(".main strong")


def test_a_click_that_was_meant_for_bar_does_not_lift_another_operators_bar(console, rig):
    page = console(rig, "people")
    bar = row(page, "Ada").get_by_role("button").nth(1)
    bar.evaluate(f"button => void ({CLICK_ON_CHANGE})(button)")
    with rig.store.acting_as("Vic", "console"):
        rig.store.set_allowed_in(rig.store.named("Ada").id, False)
    expect(page.locator("#toasts")).to_contain_text("changed as you pressed it")
    press(row(page, "Ada"), "Unbar")
    expect(dialog(page)).to_contain_text("They were barred by Vic")
    examine(page, "the question before a bar is lifted")
    assert not rig.store.named("Ada").allowed_in
    press(dialog(page), "Unbar")
    expect(page.locator("#toasts")).to_have_text("Ada is no longer barred.")


def test_a_button_that_slides_under_a_resting_pointer_ignores_the_click(console, rig):
    rig.store.add_person("Cy")
    page = console(rig, "people")
    button(row(page, "Ben"), "Export").hover()
    page.wait_for_timeout(600)  # so that the move is not put down to the operator's last click
    button(row(page, "Cy"), "Export").evaluate(
        "button => button.addEventListener('pointerover', () => setTimeout(() => button.click()))"
    )
    rig.store.forget(rig.store.named("Ada").id)
    expect(page.locator("#toasts")).to_contain_text("changed as you pressed it")


def test_one_click_does_not_undo_another_operators_review(console, rig):
    (event,) = log_walks(rig.store, 1, "Ada")
    page = console(rig, "events")
    button(page, "Confirm").hover()
    rig.store.events.review(event.id, event.person_id)
    press(page, "Undo")
    expect(dialog(page)).to_contain_text("Undo this review?")
    examine(page, "the question before a review is undone")
    assert rig.store.events.get(event.id).review == "confirmed"


@pytest.mark.parametrize(
    ("at", "choice"), [("people", "Barred"), ("events", "Alarms"), ("audit", "Reviews")]
)
def test_a_slow_device_shows_no_rows_under_a_filter_that_they_are_not_of(console, rig, at, choice):
    log_walks(rig.store, 1, "Ada")
    page, held = console(rig, at), []
    expect(rows(page).first).to_be_visible()
    page.route(f"**/api/v1/{at}?*", lambda route: held.append(route))
    page.get_by_label("Show", exact=True).or_(page.locator("select").first).select_option(choice)
    expect(page.get_by_text("Loading…")).to_be_visible()
    expect(rows(page)).to_have_count(0)
    page.unroute_all()
    expect(page.get_by_text("Loading…")).to_have_count(0)


def test_undo_on_a_full_template_loses_nothing_and_the_rows_say_what_is_in_it(console, rig):
    def log_ada():
        walk = match(rig.store.named("Ada"), passes_of(ADA)[0])
        return rig.store.events.append(walk, action="opened", keep_steps=True).id

    for _ in range(MAX_CONFIRMED_PASSES):
        review_event(rig.service.recogniser, log_ada(), "Ada")
    log_ada()
    page = console(rig, "events")
    press(page, "Confirm")
    expect(rows(page).first).to_contain_text("This walk was learnt")
    expect(rows(page).last).not_to_contain_text("This walk was learnt")
    press(rows(page).first, "Undo")
    expect(rows(page).last).to_contain_text("This walk was learnt")
    assert rig.store.named("Ada").passes == 13


def test_a_review_says_what_it_files_and_which_walk_it_is_about(console, rig):
    log_walks(rig.store, 1, days_ago=3)
    log_walks(rig.store, 1, claimed_id=rig.store.named("Ben").id, action="claim_mismatch")
    page = console(rig, "events")
    offered = ["That was Ben", "Someone else", "That was a stranger", "Change"]
    expect(rows(page).get_by_role("button")).to_have_text(offered)
    for place, name in enumerate(("Someone else", "Change")):
        shown = [rows(page).nth(place).locator(part).text_content() for part in (".walk", "time")]
        press(page, name)
        expect(dialog(page).locator(".walk, time")).to_have_text(shown)
        press(dialog(page), "Cancel")
    press(page, "That was a stranger")
    expect(rows(page).last).to_contain_text("Reviewed as a stranger's walk.")


@pytest.mark.parametrize("zone", ["Pacific/Kiritimati", "Pacific/Pago_Pago"])
def test_each_link_of_rates_opens_as_many_events_as_it_says_in_any_zone(console, rig, zone):
    monday = date.today() - timedelta(days=date.today().weekday() + 7)
    midnight = datetime.combine(monday, datetime.min.time()).timestamp()
    log, ada = rig.store.events, rig.store.named("Ada")
    for at in (midnight - 60, midnight + 60, midnight + 120):
        log.review(log.append(Decision("unknown"), at=at, action="no_match").id, ada.id)
        log.append(Decision("rejected"), at=at, action="no_match")
        log.append(Decision("rejected", simulated=True), at=at, action="no_match")
        log.append(Decision("unknown"), at=at, action="claim_mismatch", claimed_id=ada.id)
        log.append(None, at=at, kind="card", action="in_doubt", claimed_id=ada.id)
    page = console(rig, "rates", timezone_id=zone)
    links = page.locator("#page a[href^='#events']").filter(has_text=re.compile(r"^\d"))
    expect(links).to_have_count(10)
    for place in range(10):
        count = int(links.nth(place).text_content().split()[0])
        links.nth(place).click()
        expect(rows(page)).to_have_count(count)
        expect(page.locator("#page .notice")).to_contain_text("by the door's calendar")
        page.go_back()
    links.last.click()
    examine(page, "the events behind a count")
    press(page, "Clear")
    expect(rows(page)).to_have_count(6)


def test_new_events_are_offered_only_if_they_fit_the_filter(console, rig):
    log_walks(rig.store, 1, "Ben")
    page = console(rig, f"events?person_id={rig.store.named('Ben').id}")
    expect(rows(page)).to_have_count(1)
    for walker in (ADA, STRANGER):
        with page.expect_response(re.compile(r"events\?person_id=.*&ids=")) as asked:
            rig.cross(walker)
        assert asked.value.json()["events"] == []
    assert button(page, "Show new events").get_attribute("data-off") is not None
    rig.cross(BEN)
    press(page, "Show new events")
    expect(rows(page)).to_have_count(2)
    expect(button(page, "Show new events")).to_have_attribute("data-off", "")


def test_audit_keeps_an_import_to_itself_and_is_filtered_by_operator_action_and_date(console, rig):
    store, credentials = rig.store, Credentials(rig.store)
    with store.acting_as("Vic", "console"):
        credentials.add_operator("Omar", "viewer", Password.choose(PASSWORD))
        credentials.set_role("Omar", "administrator")
        credentials.set_password(PASSWORD, "Omar")
    store.db.run("UPDATE audit SET time = time - ? WHERE action = 'account_added'", 3 * DAY_S)
    with store.acting_as("Omar", "console"):
        import_members(store, b"Name\nCy", "first.csv")
        import_members(store, "\n".join(["Name", *map("M{}".format, range(200))]).encode(), "b.csv")
        store.add_person("Di")
    page = console(rig, "audit")
    page.get_by_label("By").select_option("Omar")
    expect(changes(page)).to_have_text(
        ["Added a person", *["Imported a list", "Began an import"] * 2]
    )
    page.locator("select").first.select_option("Added a person")
    expect(rows(page)).to_have_count(1)
    page.get_by_label("Include each change").check()
    expect(rows(page).locator(".pill")).to_have_text(["Imported"] * 49)

    visit(page, "Audit")
    row(page, "Imported a list").last.get_by_role("link").click()
    expect(rows(page)).to_contain_text(["Imported Added a person"])
    expect(rows(page).get_by_role("link")).to_have_text(["Cy"])
    examine(page, "the rows of one import")
    press(page, "Clear")

    page.get_by_label("By").select_option("Vic")
    expect(rows(page).locator(".main")).to_have_text(
        [
            "Set an operator's passwordOmar",
            "Changed an operatorOmar, role set to administrator",
            "Added an operatorOmar, viewer",
        ]
    )
    page.get_by_label("To", exact=True).fill(date.fromtimestamp(time.time() - DAY_S).isoformat())
    expect(changes(page)).to_have_text(["Added an operator"])


def test_a_message_holds_a_name_as_it_is(console, rig):
    name = """van "O'Neil" a\\b. `treadid people` Run: --now"""
    rig.store.add_person(name)
    log_walks(rig.store, 1)
    page = console(rig, "people")
    press(row(page, "Ada"), "Edit")
    page.get_by_label("Name", exact=True).fill(name)
    press(dialog(page), "Save")
    alert = dialog(page).get_by_role("alert")
    expect(alert).to_have_text(f"Someone is already called '{name}'. Choose another name.")
    press(dialog(page), "Cancel")
    visit(page, "Events")
    press(page, "Change")
    dialog(page).get_by_label("Name").fill(f"{name} 2")
    press(dialog(page), "Save")
    expect(alert).to_have_text(f"Nobody is called '{name} 2'.")


def test_a_session_that_was_logged_out_is_not_told_of_a_restart(console, new_page, rig):
    page, copy = console(rig), new_page()
    copy.context.add_cookies(page.context.cookies())
    copy.goto(page.url)
    expect(copy.locator("h1")).to_have_text("Live")
    press(page, "Log out")
    expect(copy.locator("#why")).to_have_text("You were logged out.")


def test_a_refused_edit_keeps_what_was_typed_and_shows_the_other_change(console, rig):
    page, ada = console(rig, "people"), rig.store.named("Ada").id
    press(row(page, "Ada"), "Edit")
    page.get_by_label("Member ID").fill("7")
    page.get_by_label("How they gave consent").fill("Signed form 9")
    rig.store.rename(ada, "Ada L")
    rig.store.set_member_id(ada, "8")
    press(dialog(page), "Save")
    expect(dialog(page).get_by_role("alert")).to_contain_text("They set “Member ID, if any” to 8.")
    expect(page.get_by_label("Name", exact=True)).to_have_value("Ada L")
    examine(page, "an edit that came second")
    press(dialog(page), "Save")
    expect(page.locator("#toasts")).to_have_text("Saved Ada L.")
    saved = rig.store.get(ada)
    assert (saved.name, saved.member_id, saved.consent) == ("Ada L", "7", "Signed form 9")


def test_a_new_password_outlives_a_clash_and_is_acknowledged_like_each_export(
    console, new_page, rig
):
    credentials = Credentials(rig.store)
    credentials.add_operator("Vic", "viewer", Password.choose("an earlier password"))
    page = console(rig, "operators")
    toast = page.locator("#toasts")
    press(row(page, "Vic"), "Edit")
    page.get_by_label("New password").fill(PASSWORD)
    credentials.set_role("Vic", "administrator")
    press(dialog(page), "Save")
    expect(dialog(page).locator("select")).to_have_value("administrator")
    press(dialog(page), "Save")
    expect(toast).to_have_text("Vic has a new password, and must log in with it.")
    log_in(new_page(), rig.settings.console.port, operator="Vic")

    for title, within, name in (
        ("People", row(page, "Ada"), "Export"),
        ("Events", page, "Export CSV"),
        ("Rates", page, "Export by days enrolled"),
    ):
        visit(page, title)
        with page.expect_download() as download:
            press(within, name)
        expect(toast).to_contain_text(download.value.suggested_filename)


def test_doors_gives_the_reasons_that_events_gives(console, rig, tmp_path):
    with Postgres() as postgres, Site(postgres.new_database(), tmp_path) as site:
        log, ada = rig.store.events.append, rig.store.named("Ada").id
        log(Decision("rejected", reason="two_people"), action="no_match")
        log(Decision("unknown", reason="below_threshold"), action="claim_mismatch", claimed_id=ada)
        log(None, kind="alarm", action="held_open")
        site.door("Front door", rig.store)
        page = console(rig, "events")
        words = page.locator(".walk p, td.words")
        expect(words).to_have_count(6)
        given = words.all_text_contents()
        assert all(given)
        visit(page, "Doors")
        expect(words).to_have_text(given)


def test_each_way_of_stopping_someone_says_when_it_is_the_right_one(console, rig):
    page = console(rig, "people")
    page.get_by_text("When to bar, suspend, end").click()
    expect(page.locator(".choices li")).to_contain_text(["For someone"] * 5)
    examine(page, "the choices")
    for name, when in (
        ("Bar", "must not come in"),
        ("Suspend", "who is away"),
        ("Forget", "asks to be erased"),
        ("Edit", "who is leaving"),
        ("Edit", "as in a wheelchair"),
    ):
        press(row(page, "Ada"), name)
        expect(dialog(page).locator("p").filter(has_text=when)).to_be_visible()
        press(dialog(page), "Cancel")
    press_and_confirm(row(page, "Ada"), "Bar")
    expect(page.locator("#toasts")).to_have_text("Ada is barred.")
