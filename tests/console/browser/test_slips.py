"""A slip of the hand, or a page that was left open, does nothing that was not meant."""

import pytest
from playwright.sync_api import expect

from testbed.service import ADA, NEWCOMER, walk_of
from tests.console.browser.support import (
    button,
    dialog,
    press,
    press_and_confirm,
    row,
    rows,
    start_enrolling,
    visit,
)
from tests.console.support import log_walks, walk_while_enrolling

pytestmark = pytest.mark.slow


def settle(page):
    expect(button(page, "Log out")).to_be_enabled()


def test_a_second_tab_follows_the_first_and_cannot_overwrite_it(console, rig):
    (event,) = log_walks(rig.store, 1, "Ada")
    first = console(rig, "people")
    second = first.context.new_page()
    second.goto(first.url)
    press(row(second, "Ada"), "Edit")
    press_and_confirm(row(first, "Ada"), "Bar")
    expect(row(second, "Ada")).to_contain_text("Barred")
    second.get_by_label("Name", exact=True).fill("Ada L")
    press(dialog(second), "Save")
    expect(dialog(second).get_by_role("alert")).to_contain_text("Someone else has changed this")
    expect(dialog(second)).to_contain_text("Barred")
    with second.expect_request(lambda request: request.method == "PATCH") as sent:
        press(dialog(second), "Save")
    assert sent.value.post_data_json == {"name": "Ada L"}
    expect(row(first, "Ada L")).to_contain_text("Barred")

    second.route("**/events?ids=*", lambda route: route.abort())  # so that it stays stale
    for tab in (first, second):
        visit(tab, "Events")
        expect(rows(tab)).to_have_count(1)
    press(first, "Change")
    dialog(first).get_by_label("Name").fill("Ben")
    press(dialog(first), "Save")
    expect(rows(first)).to_contain_text("Corrected")
    with second.expect_response("**/review") as answer:
        press(second, "Confirm")
    assert (answer.value.status, rig.store.events.get(event.id).actual) == (412, "Ben")
    second.unroute_all()
    expect(second.locator(".walk strong")).to_have_text("Ben")


def test_a_double_click_or_a_double_enter_acts_once(console, rig):
    (event,) = log_walks(rig.store, 1, "Ada")
    rig.store.events.review(event.id, None)
    page = console(rig, "people")

    def slow_double_click(target):
        """The second click comes when the first has been dealt with."""
        target.hover()
        for count in (1, 2):
            settle(page)
            page.mouse.down(click_count=count)
            page.mouse.up(click_count=count)
        settle(page)

    slow_double_click(button(row(page, "Ada"), "Suspend"))
    assert not rig.store.named("Ada").suspended
    slow_double_click(button(dialog(page), "Suspend"))
    press(row(page, "Ben"), "Suspend")
    settle(page)
    button(dialog(page), "Suspend").evaluate("button => (button.click(), button.click())")
    settle(page)
    assert [person.suspended for person in rig.store.people()] == [True, True]
    assert [entry.action for entry in rig.store.audit.page(limit=3)].count("suspended") == 2

    visit(page, "Events")
    press_and_confirm(page, "Undo")
    press(page, "Confirm")
    slow_double_click(button(page, "Undo"))
    expect(button(page, "Change")).to_be_visible()
    expect(dialog(page)).to_have_count(0)

    visit(page, "Enrol")
    start_enrolling(page, "Cy")
    walk_while_enrolling(rig, *(walk_of(NEWCOMER, seed) for seed in range(3)))
    expect(page.locator(".feed li")).to_have_count(3)
    slow_double_click(button(page, "Discard").first)
    expect(page.locator(".feed strong")).to_have_text(["Walk 2", "Walk 3"])
    expect(page.locator(".feed time")).to_have_count(2)


def test_a_stranger_must_be_chosen_and_undo_gives_the_steps_back(console, rig):
    event_id = rig.cross(ADA)["id"]
    page = console(rig, "events")
    press(page, "Change")
    press(dialog(page), "Save")
    dialog(page).get_by_label("Name").fill("Bne")
    press(dialog(page), "Save")
    expect(dialog(page).get_by_role("alert")).to_have_text("Nobody is called 'Bne'.")
    assert rig.store.events.get(event_id).review is None

    page.get_by_label("A stranger: nobody").check()
    expect(dialog(page)).to_contain_text("erased after an hour")
    press(dialog(page), "Save")
    expect(rows(page).locator(".walk strong")).to_have_text("A stranger")
    press(page, "Undo")
    press(page, "Confirm")
    expect(page.locator(".pill")).to_have_text("Confirmed")
    assert rig.store.named("Ada").passes == 4


def test_an_enrolment_follows_a_rename_and_keeps_its_new_consent_note(console, rig):
    page = console(rig, "enrol")
    page.get_by_label("How they gave consent").fill("Signed anew")
    start_enrolling(page, "Ada")
    walk_while_enrolling(rig, walk_of(ADA, 4), walk_of(ADA, 5, speed=1.2))
    rig.store.rename(rig.store.named("Ada").id, "Ada L")
    expect(page.get_by_role("heading", name="Enrolling Ada L")).to_be_visible()
    expect(page.locator(".feed li")).to_have_count(2)
    press_and_confirm(page, "Save")
    expect(page.locator("#toasts")).to_have_text("Enrolled Ada L, with 5 passes.")
    assert "Signed anew" in rig.store.named("Ada L").consent
