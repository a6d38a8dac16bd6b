"""Importing a members' list does exactly what its preview showed."""

import json
from datetime import date
from urllib.parse import parse_qs, urlsplit

import pytest
from playwright.sync_api import expect

from tests.console.browser.support import button, choose_list, dialog, fact, press, row, visit
from treadid.gallery.lists.importer import import_members

pytestmark = pytest.mark.slow


@pytest.fixture
def page(console, rig):
    page = console(rig, "people")
    press(page, "Import a list")
    return page


@pytest.fixture
def path(tmp_path):
    return tmp_path / "members.csv"


def entries(page, title):
    return page.get_by_role("list", name=title).get_by_role("listitem")


def import_it(page):
    """Press Import, close the result, and return the parameters that were sent."""
    with page.expect_request(lambda sent: "import?" in sent.url and "dry" not in sent.url) as sent:
        press(dialog(page), "Import")
    press(dialog(page), "Close")
    return {name: value for name, (value,) in parse_qs(urlsplit(sent.value.url).query).items()}


def test_the_dry_run_and_the_result_show_who_changes_and_the_result_stays(rig, page, path):
    def expect_the_rows():
        expect(dialog(page)).to_contain_text("Row 2: CyNew member. Gets a card.")
        expect(dialog(page)).to_contain_text("Row 3: AdaLast day 2040-12-31.")
        expect(page.get_by_label("Refused rows")).to_contain_text("Row 4")

    page.clock.install()
    choose_list(page, path, "name,card,end date", "Cy,5,", "Ada,,2040-12-31", "Di,6,soon")
    expect_the_rows()
    assert rig.store.find("Cy") is None
    press(dialog(page), "Import")
    expect(dialog(page)).to_contain_text("Imported members.csv")
    page.clock.fast_forward(60_000)
    expect_the_rows()
    press(dialog(page), "Close")
    expect(row(page, "Cy")).to_be_visible()
    visit(page, "Audit")
    row(page, "Imported a list").get_by_role("link").click()
    expect(row(page, "Set the last day")).to_contain_text("A members' list")


def test_a_corrected_file_is_read_again_and_only_what_was_shown_is_imported(rig, page, path):
    choose_list(page, path, "name,card", "Cy,5", "Dj,six!")
    expect(fact(page, "Refuse")).to_have_text("1")
    choose_list(page, path, "name,card", "Cy,5", "Di,6")
    expect(dialog(page).locator("dd")).to_have_text(["2", "0", "0", "0"])
    path.write_text("name,card\nEd,7")
    import_it(page)
    assert [person.name for person in rig.store.people()] == ["Ada", "Ben", "Cy", "Di"]


def test_nothing_is_imported_until_each_column_is_understood(rig, page, path):
    choose_list(page, path, "Name,Card,Slutt,constructor", "Cy,10,2040-12-31,9")
    expect(dialog(page)).to_contain_text("2 columns are not understood")
    page.get_by_label("constructor").select_option("ignore")
    expect(dialog(page)).to_contain_text("1 column is not understood")
    expect(button(page, "Import")).to_be_disabled()
    page.get_by_label("Slutt").select_option("end date")
    expect(entries(page, "Changes")).to_contain_text("Last day 2040-12-31")
    dialog(page).get_by_role("combobox", name="Card").select_option("hex card")
    chosen = {"constructor": "ignore", "Slutt": "end date", "Card": "hex card"}
    assert json.loads(import_it(page)["columns"]) == chosen
    assert rig.store.cards.holder("16").last_day == date(2040, 12, 31)


def test_only_the_held_rows_that_are_ticked_overrule_an_operator(rig, page, path):
    lines = ("ID,Name,Card", "1,Cy,5", "2,Di,6", "3,Ed,7")
    import_members(rig.store, "\n".join(lines).encode(), path.name)
    for number in "567":
        rig.store.cards.remove_number(number)
    choose_list(page, path, *lines)
    expect(entries(page, "Held rows")).to_contain_text(["removed that card"] * 3)
    expect(button(page, "Import")).to_be_disabled()

    page.get_by_label("Accept all 3 shown").check()
    expect(fact(page, "Update")).to_have_text("3")
    page.get_by_label("Row 3: Di").uncheck()
    page.get_by_label("Row 3: Di").press("Enter")
    expect(entries(page, "Changes")).to_contain_text(["Cy", "Ed"])
    expect(page.get_by_label("Accept all 3 shown")).not_to_be_checked()
    assert import_it(page)["accept"] == "2 4"
    assert [rig.store.named(name).cards for name in ("Cy", "Di", "Ed")] == [1, 0, 1]


def test_ticks_do_not_carry_over_to_another_file_or_another_reading(page, path):
    ticks = dialog(page).get_by_role("checkbox", checked=True)
    for change in (
        lambda: choose_list(page, path, "Name,Card", "Ben,5"),
        lambda: dialog(page).get_by_role("combobox", name="Card").select_option("hex card"),
    ):
        choose_list(page, path, "Name,Card", "Ada,5")
        page.get_by_label("Row 2: Ada").check()
        page.get_by_label("This is the full list").check()
        dialog(page).locator("summary").click()
        expect(ticks).to_have_count(2)
        change()
        expect(fact(page, "Hold")).to_have_text("1")
        expect(ticks).to_have_count(0)


def test_import_waits_for_a_dry_run_of_the_latest_choice(rig, page, path):
    choose_list(page, path, "Name,Card", "Cy,5")
    expect(button(page, "Import")).to_be_enabled()
    waiting = []
    page.route("**/people/import?*", lambda route: waiting.append(route), times=1)
    with page.expect_request("**/people/import?*"):
        page.get_by_label("This is the full list").check()
    page.get_by_label("This is the full list").uncheck()
    expect(button(page, "Import")).to_be_disabled()
    waiting[0].continue_()
    expect(button(page, "Import")).to_be_enabled()
    expect(fact(page, "End")).to_have_count(0)

    page.route("**/people/import?*", lambda route: route.abort(), times=1)
    page.get_by_label("This is the full list").check()
    expect(dialog(page)).to_contain_text("The device does not answer")
    expect(button(page, "Import")).to_be_disabled()
    press(page, "Check again")
    expect(fact(page, "End")).to_have_text("2")


def test_those_whom_the_list_lacks_are_ended_only_on_request(rig, page, path):
    rig.store.set_last_day(rig.store.named("Ben").id, date(2040, 1, 1))
    choose_list(page, path, "Name,Card", "Cy,5")
    missing = entries(page, "Not on the list")
    expect(missing).to_have_text(["Ada", "BenKept, as an operator set their end date."])
    page.get_by_label("This is the full list").check()
    expect(missing.first).to_have_text("Ada Membership ends")
    import_it(page)
    expect(row(page, "Ada")).to_contain_text("Ended")
    expect(row(page, "Ben")).to_contain_text("Allowed in")


def test_ten_thousand_rows_are_paged_and_searched(page, path):
    choose_list(page, path, "Name,Card", *(f"Member {n},{n}" for n in range(1, 10_000)), "Zoë,1:1")
    changes = entries(page, "Changes")
    expect(fact(page, "Add")).to_have_text("10,000")
    expect(changes).to_have_count(200)
    press(dialog(page), "Next")
    expect(changes.first).to_contain_text("Row 202: Member 201")
    for search in ("zoe", "10001"):
        page.get_by_label("Find a name").fill(search)
        page.get_by_label("Find a name").press("Enter")
        expect(changes).to_contain_text(["Zoë"])
        expect(changes).to_have_count(1)
    import_it(page)
    expect(page.get_by_text("10,002 people")).to_be_visible()


def test_more_ticks_than_a_request_can_carry_are_told_and_a_run_of_rows_is_short(page):
    check = """async step => {
        const { ListImport } = await import("/static/parts/list-import.js");
        const list = new ListImport(new File(["Name\\nCy"], "members.csv"));
        list.accept(Array.from({ length: 5000 }, (_, at) => ({ row: 2 + step * at })), true);
        while (list.isChecking) await new Promise(resolve => setTimeout(resolve, 10));
        return list.isReady || list.error.message;
    }"""
    assert page.evaluate(check, 1) is True
    assert "Too many scattered rows" in page.evaluate(check, 2)
