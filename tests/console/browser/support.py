import pytest
from axe_playwright_python.base import AXE_SCRIPT
from playwright.sync_api import expect

from testbed.service import PASSWORD

PAGES = ("Live", "Enrol", "People", "Events", "Rates", "Doors", "Health", "Audit", "Operators")
# The narrowest window that still has tables, and a phone.
SIZES = {"light": {"width": 1110, "height": 800}, "dark": {"width": 360, "height": 740}}
SERIOUS = """async () => (await axe.run({resultTypes: ["violations"]})).violations
    .filter(({impact}) => ["serious", "critical"].includes(impact))
    .map(({id, nodes}) => `${id}: ${nodes[0].html} ${nodes[0].failureSummary}`)"""
OVERFLOWING = """cells => cells.filter(cell => cell.scrollWidth > cell.clientWidth + 1)
    .map(cell => cell.textContent)"""


def button(within, name):
    return within.get_by_role("button", name=name, exact=True)


def press(within, name):
    """Press the one button of that name, once the action before it has settled."""
    button(within, name).click()


def press_and_confirm(within, name):
    """Press a button, and then the one of the same name in the dialog that it opens."""
    press(within, name)
    page = getattr(within, "page", within)
    press(dialog(page), name)
    expect(dialog(page)).to_have_count(0)


def tab_to(target, key="Tab"):
    expect(target).to_be_enabled()
    for _ in range(40):
        if target.evaluate("target => target === document.activeElement"):
            return
        target.page.keyboard.press(key)
    pytest.fail(f"the keyboard cannot reach {target}")


def use(target, key="Tab"):
    """Press a button or follow a link, by keyboard alone."""
    tab_to(target, key)
    expect(target).to_be_enabled()
    target.page.keyboard.press("Enter")


def dialog(page):
    return page.get_by_role("dialog")


def rows(page):
    return page.locator("tbody tr")


def row(page, text):
    return rows(page).filter(has=page.get_by_text(text, exact=True))


def fact(page, term):
    return page.locator(f"dt:text-is('{term}') + dd")


def section(page, title):
    return page.locator("section").filter(has=page.get_by_role("heading", name=title))


def visit(page, title):
    page.locator("nav").get_by_role("link", name=title).click()
    expect(page.locator("h1")).to_have_text(title)


def log_in(page, port, at="live", operator=None):
    page.goto(f"http://127.0.0.1:{port}/#{at}")
    if operator:
        page.get_by_label("Operator").fill(operator)
    page.get_by_label("Password").fill(PASSWORD)
    press(page, "Log in")
    expect(page.locator("#door-name")).not_to_be_empty()
    return page


def start_enrolling(page, name):
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("They have agreed").check()
    press(page, "Start walking")
    expect(page.get_by_role("heading", name=f"Enrolling {name}")).to_be_visible()


def choose_list(page, path, *lines):
    """Save a members' list, and choose it in the open dialog."""
    path.write_text("\n".join(lines))
    page.get_by_label("CSV file or workbook").set_input_files(path)


def examine(page, what):
    """Check that what is in view passes axe-core, fits the window and holds no user's markup."""
    expect(page.get_by_text("Loading…")).to_have_count(0)
    if page.evaluate("window.axe === undefined"):
        page.evaluate(AXE_SCRIPT)
    assert page.evaluate(SERIOUS) == [], what
    assert page.locator("#page script, #page img, dialog script, dialog img").count() == 0
    edges = page.locator("html, main button, main a").evaluate_all(
        "all => all.map(each => each.getBoundingClientRect().left + each.scrollWidth)"
    )
    assert max(edges) <= page.viewport_size["width"], what
    assert page.locator("td, dd, dialog, dialog ul").evaluate_all(OVERFLOWING) == [], what
    widths = page.locator("td:has(.name)").evaluate_all("all => all.map(td => td.offsetWidth)")
    assert min(widths, default=100) >= 100, what
