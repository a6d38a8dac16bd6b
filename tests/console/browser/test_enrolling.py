"""An enrolment stores the walks that the operator saw and approved, and no others."""

import re

import pytest
from playwright.sync_api import expect

from testbed.harness import wait_until
from testbed.service import ADA, NEWCOMER, SPEED, STRANGER, walk_of
from tests.console.browser.support import (
    button,
    dialog,
    examine,
    press,
    press_and_confirm,
    start_enrolling,
    use,
    visit,
)
from tests.console.support import walk_while_enrolling
from treadid.gait.analysis import analyse
from treadid.simulator import Walker
from treadid.simulator.floors import FLOORS

pytestmark = pytest.mark.slow


@pytest.fixture
def page(console, rig):
    page = console(rig, "enrol")
    start_enrolling(page, "Cy")
    return page


def walks(page):
    return page.get_by_role("list", name="Walks").get_by_role("listitem")


def cross(rig, page, *recordings):
    state = walk_while_enrolling(rig, *recordings)
    expect(walks(page)).to_have_count(len(state["walks"]))


def stored_peaks_n(rig, name):
    return sorted(one.pass_.steps[0].peak_n for one in rig.store.passes(rig.store.named(name).id))


def peaks_n(*recordings):
    peaks = (analyse(one).passes[0].steps[0].peak_n for one in recordings)
    return pytest.approx(sorted(peaks), abs=5)


def test_a_passers_by_walk_never_comes_back_and_every_walk_can_be_discarded(rig, page):
    own = [walk_of(4, seed, speed=speed) for seed, speed in enumerate((1, 1, 1.25))]
    expect(page.locator(".prompt strong")).to_have_text("Ask for the first walk")
    cross(rig, page, *own[:2], walk_of(10), own[2], walk_of(NEWCOMER, offset_m=(0, 0.9)))
    tones = ("match", "match", "unknown", "match", "rejected")
    expect(walks(page).locator(".disc")).to_have_class([f"disc {tone}" for tone in tones])
    expect(button(page, "Discard")).to_have_count(5)
    press(page, "Save")
    expect(dialog(page).locator("li strong")).to_have_text(["Walk 1", "Walk 2", "Walk 4"])
    expect(dialog(page)).to_contain_text("leaves out 1 walk in doubt")
    press(dialog(page), "Cancel")
    press(walks(page).nth(2), "Discard")
    expect(page.locator(".prompt strong")).to_have_text("Check the walks, and save")
    press_and_confirm(page, "Save")
    assert stored_peaks_n(rig, "Cy") == peaks_n(*own)


def test_walks_that_arrive_while_save_is_open_are_not_saved(rig, page):
    cross(rig, page, walk_of(NEWCOMER))
    press(page, "Save")
    expect(dialog(page)).to_contain_text("Save as it is?")
    walk_while_enrolling(rig, walk_of(STRANGER, 1), walk_of(STRANGER, 2))
    expect(dialog(page)).to_contain_text("Someone has crossed since")
    expect(dialog(page).locator("li strong")).to_have_text(["Walk 1"])
    press(dialog(page), "Save anyway")
    expect(page.locator("#toasts")).to_have_text("Enrolled Cy, with 1 pass.")
    assert stored_peaks_n(rig, "Cy") == peaks_n(walk_of(NEWCOMER))


def test_two_weights_are_shown_and_the_operator_says_by_keyboard_which_is_theirs(rig, page):
    heavier, lighter = (Walker(4, mass_kg=kg).walk(1) for kg in (64, 53))
    cross(rig, page, heavier, lighter)
    expect(walks(page)).to_contain_text(
        [re.compile(f"{kg} kg In doubt") for kg in ("6[34]", "5[23]")]
    )
    expect(walks(page).locator("time")).to_have_count(2)
    expect(button(page, "Save")).to_be_disabled()
    examine(page, "walks in doubt")
    use(button(walks(page).last, "It was Cy"))
    expect(walks(page).last).to_contain_text("Confirmed")
    expect(walks(page).last.locator(":focus")).to_have_count(1)
    use(button(walks(page).first, "Discard"), "Shift+Tab")
    expect(page.locator(".advice")).to_contain_text("Walk 2 more times")
    use(button(page, "Save"), "Shift+Tab")
    examine(page, "the question before saving")
    use(button(dialog(page), "Save anyway"))
    expect(page.locator("h1")).to_have_text("Live")
    assert stored_peaks_n(rig, "Cy") == peaks_n(lighter)


@pytest.mark.parametrize("choice", [("Save", "Save anyway"), ("Cancel", "Drop it")], ids=str)
def test_the_rest_of_a_crossing_is_no_event_after_an_end_in_its_course(rig, page, choice):
    """The service is held at the crossing's first pass, so that the click falls inside it."""
    enrolling, floor = rig.service.enrolling, FLOORS["four"]
    cross(rig, page, Walker(NEWCOMER).cross(floor, 0))
    offer, taken = enrolling.offer, []

    def offer_and_wait(*arguments):
        taken.append(offer(*arguments))
        wait_until(lambda: not enrolling.active)
        return taken[-1]

    enrolling.offer = offer_and_wait
    rig.bridge.speed = 2  # slowly, so that a busy machine reads the first step before the pass
    played = rig.bridge.play(Walker(NEWCOMER).cross(floor, 1))
    expect(page.locator(".prompt strong")).to_have_text("Someone is crossing…")
    rig.bridge.speed = SPEED
    wait_until(lambda: taken)
    press(page, choice[0])
    press(dialog(page), choice[1])
    wait_until(played.done.is_set)
    rig.bridge.play(Walker(ADA).cross(floor, 2))
    assert rig.next_message("event")["crossing"] == 3
    assert taken[:2] == [True, True]


def test_save_stops_when_the_name_has_become_someone_elses_meanwhile(rig, page):
    cross(rig, page, walk_of(NEWCOMER))
    press(page, "Save")
    rig.store.add_person("Cy")
    expect(dialog(page)).to_contain_text("added the person of this name")
    expect(button(page, "Save anyway")).to_be_disabled()


def test_an_end_in_another_tab_is_told_in_this_one(rig, page):
    other = page.context.new_page()
    other.goto(page.url)
    cross(rig, page, walk_of(NEWCOMER))
    press(page, "Cancel")
    expect(walks(other)).to_have_count(1)
    press(other, "Save")
    press(dialog(other), "Save anyway")
    expect(dialog(page)).to_contain_text("The enrolment was saved by admin.")
    expect(button(page, "Drop it")).to_be_disabled()
    press(dialog(page), "Cancel")

    start_enrolling(page, "Di")
    visit(other, "Enrol")
    press(other, "Cancel")
    expect(page.locator("#page .notice")).to_contain_text("cancelled by admin. Nothing was saved")
    expect(other.locator("#toasts")).to_contain_text("cancelled")
    expect(other.locator(".notice")).to_have_count(0)


def test_people_shows_an_open_enrolment_and_the_enrolment_a_bar(console, rig):
    rig.store.set_allowed_in(rig.store.named("Ada").id, False)
    page = console(rig, "enrol")
    start_enrolling(page, "Ada")
    expect(page.locator("#page .notice.bad")).to_contain_text("does not lift the bar")
    visit(page, "People")
    expect(page.locator("#notices")).to_contain_text("admin is enrolling Ada.")
    page.get_by_role("link", name="Show it").click()
    cross(rig, page, walk_of(ADA, 4, speed=1.2))
    press(page, "Save")
    expect(dialog(page)).to_contain_text("does not lift the bar")
    press(dialog(page), "Save")
    expect(page.locator("#toasts")).to_contain_text("4 passes. They are barred")
    expect(page.locator("#notices")).to_be_empty()
