"""Every page with awkward contents, under axe-core, on a phone and by keyboard."""

import pytest
from playwright.sync_api import expect

from testbed.service import ADA, AWKWARD_NAMES, NEWCOMER, PASSWORD, walk_of
from tests.console.browser.support import (
    PAGES,
    SIZES,
    button,
    choose_list,
    dialog,
    examine,
    fact,
    press,
    row,
    rows,
    start_enrolling,
    tab_to,
    use,
    visit,
)
from tests.console.support import log_walks, set_clock_back, walk_while_enrolling
from treadid.decision import Decision

pytestmark = pytest.mark.slow

NAMES = (*AWKWARD_NAMES, "<img src=x onerror=alert(1)>", "W" * 100)
LONG_NOTE = "https://forms.example/" + "x" * 900


def fill_awkwardly(rig):
    store = rig.store
    for name in NAMES:
        person = store.add_person(name, LONG_NOTE)
        (event,) = log_walks(store, 1, name)
    store.events.review(event.id, person.id)
    store.set_allowed_in(person.id, False)
    store.cards.add(person.id, "1:2")
    store.cards.add(store.named("Ada").id, "1:3")  # for the widest label that a person can get
    for _ in range(3):
        store.events.append(Decision("unknown"), at=event.time, claimed_id=person.id, action="x")


@pytest.mark.parametrize("scheme", SIZES)
def test_every_page_fits_keeps_names_as_text_and_passes_axe(console, rig, scheme):
    fill_awkwardly(rig)
    page = console(rig, color_scheme=scheme, viewport=SIZES[scheme])
    rig.service.faults.report("mqtt", "the broker does not answer")
    expect(page.locator("#notices")).to_contain_text("MQTT")

    for title in PAGES:
        visit(page, title)
        for name in NAMES if title in ("People", "Events", "Audit") else ():
            expect(page.locator("#page").get_by_text(name, exact=True).first).to_be_visible()
        examine(page, title)
    visit(page, "Events")
    button(page, f"That was {NAMES[-1]}").first.click()
    examine(page, "the review of a refused card")
    press(dialog(page), "Cancel")
    visit(page, "Enrol")
    start_enrolling(page, NAMES[-1])
    rig.service.doorkeeper.claim_card("9:9")
    expect(button(page, "Accept card")).to_be_visible()
    walk_while_enrolling(rig, walk_of(ADA))
    expect(page.locator(".feed li")).to_have_count(1)
    examine(page, "an enrolment")
    visit(page, "Rates")
    page.get_by_role("link", name=NAMES[-1]).click()
    expect(page.locator("h1")).to_have_text(NAMES[-1])
    examine(page, "a person")
    press(page, "Edit")
    examine(page, "a dialog")
    press(dialog(page), "Cancel")
    press(page, "Log out")
    expect(page.get_by_label("Password")).to_be_visible()
    examine(page, "the login")


@pytest.mark.parametrize("scheme", SIZES)
def test_each_step_of_an_import_fits_keeps_names_as_text_and_passes_axe(
    console, rig, scheme, tmp_path
):
    fill_awkwardly(rig)
    page = console(rig, "people", color_scheme=scheme, viewport=SIZES[scheme])
    press(page, "Import a list")
    examine(page, "no file")
    namesakes = [f"{name},{number},,x" for number, name in enumerate(NAMES[1:], 1)]
    newcomers = [f"Member {number},{number},2040-12-31," for number in range(100, 350)]
    header, refused = f"Name,Card,End date,{NAMES[-2]}{NAMES[-1]}", "Cy,99,soon,"
    choose_list(page, tmp_path / f"{NAMES[-1]}.csv", header, *namesakes, *newcomers, refused)
    expect(dialog(page)).to_contain_text("1 column is not understood")
    examine(page, "an unknown column")
    dialog(page).get_by_label(NAMES[-2]).select_option("ignore")
    page.get_by_label("Held rows").get_by_label(NAMES[-2]).check()
    expect(page.get_by_label("Changes")).to_contain_text(NAMES[-2])
    examine(page, "a dry run")
    press(dialog(page), "Import")
    expect(button(page, "Close")).to_be_visible()
    examine(page, "the result")


@pytest.mark.parametrize("scheme", SIZES)
def test_a_persons_dialogs_and_the_clocks_fit_and_pass_axe(console, rig, scheme):
    fill_awkwardly(rig)
    store = rig.store
    person = store.add_person("M" * 100, entry="card_only")
    store.set_member_id(person.id, "W" * 64)
    store.cards.add(person.id, "1:4", NAMES[-2] + "W" * 70)
    store.cards.note_use(person.id, "1:4")
    store.accounts.add(NAMES[-1], "viewer", "damaged")
    set_clock_back(rig, days=3)
    page = console(rig, "health", color_scheme=scheme, viewport=SIZES[scheme])

    def examine_dialogs(*names):
        for name in names:
            press(page, name)
            expect(dialog(page)).to_be_visible()
            examine(page, name)
            press(dialog(page), "Cancel")

    examine(page, "Health with a clock in doubt")
    examine_dialogs("The clock is right")
    visit(page, "Operators")
    examine(page, "Operators with one who cannot log in")
    visit(page, "People")
    examine(page, "People with a long ID")
    examine_dialogs("Add by card", "Remove a card by its number")
    page.get_by_role("link", name=person.name).click()
    expect(fact(page, "Member ID")).to_have_text("W" * 64)
    examine(page, "a person with a labelled card")
    examine_dialogs("Add a card", "Label", "Record consent", "Withdraw consent", "Merge with…")
    press(page, "Edit")
    page.get_by_label("They get in by").select_option("learning")
    examine(page, "Edit with a warning")
    press(dialog(page), "Cancel")
    press(page, "Merge with…")
    page.get_by_label("The other entry").fill(NAMES[-1])
    press(dialog(page), "Next")
    expect(fact(page, "Goes")).to_contain_text(NAMES[-1])
    examine(page, "a merge")


def test_the_jobs_are_done_by_keyboard_without_losing_the_place(console, rig):
    log_walks(rig.store, 2, "Ada")
    page = console(rig)
    keys = page.keyboard

    def go_to(title):
        use(page.locator("nav").get_by_role("link", name=title), "Shift+Tab")
        expect(page.get_by_role("heading", name=title, exact=True)).to_be_focused()

    use(page.locator("nav").get_by_role("link", name="Events"))
    use(button(rows(page).last, "Confirm"))
    expect(button(rows(page).last, "Undo")).to_be_focused()
    rig.cross(ADA)
    expect(button(page, "Show new events")).to_be_enabled()
    expect(button(rows(page).last, "Undo")).to_be_focused()

    go_to("People")
    use(button(row(page, "Ada"), "Edit"))
    keys.press("Control+a")
    keys.type("Zed")  # which will move the row
    use(button(dialog(page), "Save"))
    expect(button(row(page, "Zed"), "Edit")).to_be_focused()
    use(button(row(page, "Zed"), "Bar"))
    use(button(dialog(page), "Bar"))
    expect(button(row(page, "Zed"), "Unbar")).to_be_focused()
    use(button(row(page, "Zed"), "Forget"))
    keys.press("Escape")
    expect(button(row(page, "Zed"), "Forget")).to_be_focused()
    use(button(row(page, "Zed"), "Forget"))
    use(button(dialog(page), "Forget"))
    expect(row(page, "Ben")).to_be_focused()

    use(button(row(page, "Ben"), "Edit"))
    expect(dialog(page)).to_be_visible()
    page.go_back()
    expect(dialog(page)).to_have_count(0)

    go_to("Enrol")
    tab_to(page.get_by_label("Name", exact=True))
    keys.type("Cy")
    tab_to(page.get_by_label("They have agreed"))
    keys.press("Space")
    use(button(page, "Start walking"))
    expect(page.locator(".advice")).to_be_visible()
    walk_while_enrolling(rig, walk_of(NEWCOMER, 0))
    tab_to(button(page, "Discard"))
    walk_while_enrolling(rig, walk_of(NEWCOMER, 1))
    expect(page.locator(".feed li")).to_have_count(2)
    expect(button(page, "Discard").first).to_be_focused()
    use(button(page, "Save"), "Shift+Tab")
    use(button(dialog(page), "Save anyway"))
    expect(page.get_by_role("heading", name="Live")).to_be_focused()
    assert rig.store.named("Cy").passes == 2


def type_in(field, text, key="Tab"):
    tab_to(field, key)
    field.page.keyboard.type(text)


def test_a_list_is_imported_and_found_in_audit_by_keyboard(console, rig, tmp_path):
    (tmp_path / "list.csv").write_text("Name,Card,Locker\nAda,5,1\nCy,6,2")
    page = console(rig, "people")
    # Playwright takes a moment to start watching for the picker, and a key press can overtake it.
    with page.expect_file_chooser() as chooser:
        use(button(page, "Import a list"))
        tab_to(page.get_by_label("CSV file or workbook"))
        page.keyboard.press("Space")
    chooser.value.set_files(tmp_path / "list.csv")
    type_in(dialog(page).get_by_label("Locker"), "Ignore")
    for label in ("Row 2: Ada", "This is the full list"):
        tab_to(page.get_by_label(label))
        page.keyboard.press("Space")
    expect(fact(page, "End")).to_have_text("1")
    use(button(dialog(page), "Import"))
    use(button(dialog(page), "Close"))
    expect(button(page, "Import a list")).to_be_focused()
    assert [rig.store.named(name).cards for name in ("Ada", "Cy")] == [1, 1]

    use(page.locator("nav").get_by_role("link", name="Audit"), "Shift+Tab")
    type_in(page.locator("select").first, "Imports")
    expect(page.get_by_label("By").locator("option", has_text="admin")).to_be_attached()
    type_in(page.get_by_label("By"), "admin")
    expect(rows(page)).to_have_count(2)
    use(rows(page).first.get_by_role("link"))
    use(rows(page).get_by_role("link", name="Cy").first)
    expect(page.locator("h1")).to_have_text("Cy")


@pytest.mark.parametrize("scheme", SIZES)
def test_operators_are_managed_by_keyboard_in_dialogs_that_pass_axe(console, rig, scheme):
    page = console(rig, "operators", color_scheme=scheme, viewport=SIZES[scheme])
    name = NAMES[-1]
    use(button(page, "Add an operator"))
    type_in(page.get_by_label("Name"), name)
    type_in(page.get_by_label("Password"), PASSWORD)
    examine(page, "a new operator")
    use(button(dialog(page), "Add"))
    use(button(row(page, name), "Edit"))
    type_in(dialog(page).locator("select"), "Administrator")
    type_in(page.get_by_label("New password"), PASSWORD[::-1])
    examine(page, "an operator's changes")
    use(button(dialog(page), "Save"))
    expect(page.locator("#toasts")).to_contain_text("role Administrator")
    expect(button(row(page, name), "Edit")).to_be_focused()
    use(button(row(page, name), "Remove"))
    examine(page, "the removal of an operator")
    use(button(dialog(page), "Remove"))
    expect(row(page, "admin")).to_be_focused()


def test_a_persons_page_and_rates_are_worked_by_keyboard(console, rig):
    log_walks(rig.store, 2, "Ada")
    rig.store.add_person("Ada L")
    page = console(rig, "people")
    use(page.get_by_role("link", name="Ada", exact=True))
    for name, field, text, verbs in (
        ("Add a card", "Card number", "212:7041", ["Add"]),
        ("Label", "Card label", "Fob", ["Save"]),
        ("Record consent", "How they gave consent", "Form 4", ["Record"]),
        ("Give a grace period", "Days from now", "", ["Start"]),
        ("Merge with…", "The other entry", "Ada L", ["Next", "Merge"]),
    ):
        use(button(page, name))
        type_in(dialog(page).get_by_label(field), text)
        for verb in verbs:
            use(button(dialog(page), verb))
        expect(dialog(page)).to_have_count(0)
    for name in ("Suspend", "Resume"):
        use(button(page, name))
        examine(page, name)
        use(button(dialog(page), name))
        expect(dialog(page)).to_have_count(0)
    ada = rig.store.named("Ada")
    assert (ada.cards, ada.consent, rig.store.count_people()) == (1, "Form 4", 2)
    assert ada.grace_until

    use(page.locator("nav").get_by_role("link", name="Rates"), "Shift+Tab")
    type_in(page.get_by_label("Period"), "Last 4")
    use(rows(page).get_by_role("link", name="2", exact=True))
    expect(rows(page)).to_have_count(2)
    use(button(page, "Clear"))
    expect(page.locator("#page .notice")).to_have_count(0)
