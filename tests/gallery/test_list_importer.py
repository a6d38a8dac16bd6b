import io
from datetime import date, datetime

import openpyxl
import pytest

from testbed.gallery import decrypted, enrol, names
from testbed.harness import invoke, json_lines
from treadid.errors import GalleryError
from treadid.gallery.lists.importer import import_members

LIST = """name,card,end date,consent
Zoë O'Neil,212:7041,2027-03-31,"yes, form 12"
Bob,0004455667,2028-01-02,no
Cy,,,
"""


def imported(store, text, **options):
    return import_members(store, text.encode(), "members.csv", **options)


def assert_holds_the_list(store):
    zoe, bob = store.cards.holder("13900673"), store.cards.holder("4455667")
    assert names(store) == ["Bob", "Cy", "Zoë O'Neil"]
    assert (zoe.name, zoe.last_day, zoe.consent) == ("Zoë O'Neil", date(2027, 3, 31), "form 12")
    assert (bob.name, bob.last_day) == ("Bob", date(2028, 1, 2))
    assert [(p.card_only, p.learning) for p in store.people()] == [(1, 0), (1, 0), (1, 1)]


@pytest.mark.parametrize(
    "text",
    [
        LIST,
        "\ufeffMembers\r\n\r\n"
        "Surname;First name;Facility code;Card No.;Expires (local);Consent;Team\r\n"
        "O'Neil;Zoë;212;7041;31.03.2027 00:00;Yes: form 12;A\r\n"
        ";Bob;;4455667;02.01.2028;FALSE;B\r\n;;;;;;\r\n;Cy;;-;never;;\r\n",
        "Consent\tName\tCard\tEnd\nyes - form 12\tZoë O'Neil\t0xD41B81\t3/31/2027\n"
        "n\tBob\t4455667.0\t1/2/2028\n\tCy\n",
    ],
    ids=["plain", "European export", "American tabs"],
)
def test_a_list_gives_the_same_members_however_it_was_saved(store, text):
    mapping = {"Team": "ignore"} if "Team" in text else {}
    done = imported(store, text, mapping=mapping)
    assert (done.added, done.refused) == (3, [])
    assert_holds_the_list(store)
    again = imported(store, text, mapping=mapping)
    assert (again.added, again.updated, again.unchanged) == (0, 0, 3)


def test_a_workbook_keeps_its_dates_and_numbers_and_owns_up_to_rounding(store):
    workbook, content = openpyxl.Workbook(), io.BytesIO()
    for row in (
        ["Name", "Card", "End date", "Consent"],
        ["Zoë O'Neil", "212:7041", date(2027, 3, 31), "yes, form 12"],
        ["Bob", 4455667, datetime(2028, 1, 2, 18), False],
        ["Cy"],
        ["Di", 36068523442134916.0],
    ):
        workbook.active.append(row)
    workbook.save(content)
    ((row, reason),) = import_members(store, content.getvalue(), "Members.XLSX").refused
    assert (row, "rounded" in reason) == (5, True)
    assert_holds_the_list(store)


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        ("BOB,987654,,", "row 3 has the same name"),
        ("Di,67:64755,,", "row 3 has the same card"),
        ("Di,987654x,,", "not a card number"),
        ("Di,555,,", "belongs to someone else"),
    ],
)
def test_a_bad_row_is_refused_alone_with_its_reason(store, row, reason):
    store.cards.add(enrol(store, "Ann").id, "555")
    for dry_run in (True, False):
        done = imported(store, LIST + row, dry_run=dry_run)
        assert (done.added, [refused.row for refused in done.refused]) == (3, [5])
        assert reason in done.refused[0].reason
        assert "987654" not in done.refused[0].reason
        assert store.count_people() == (1 if dry_run else 4)
    assert store.cards.holder("987654") is None


def test_an_import_never_lets_an_enrolled_member_in_on_less_than_before(store):
    ann = store.set_allowed_in(enrol(store, "Ann").id, False)
    assert imported(store, "name,card,consent\nann,77,yes", accept=[2]).updated == 1
    assert store.cards.holder("77") == ann


def test_consent_can_be_withdrawn_before_any_walk_is_learnt(store):
    imported(store, LIST)
    assert imported(store, "name,consent\nZoë O'Neil,no").updated == 1
    assert not store.named("Zoë O'Neil").learning


@pytest.mark.parametrize(
    ("content", "name", "cause"),
    [
        (b"", "a.csv", "no header row"),
        ("name\nZoë".encode("utf-16-le"), "a.csv", "UTF-8"),
        (b"PK\x03\x04name\nAnn", "a.xlsx", "not a whole workbook"),
        (b"name\n" + b"a\n" * 100_001, "a.csv", "over 100,000 rows"),
    ],
    ids=["empty", "not text", "no workbook", "too long"],
)
def test_a_file_that_is_no_list_changes_nothing(store, content, name, cause):
    with pytest.raises(GalleryError, match=cause):
        import_members(store, content, name)
    assert store.audit.page() == []


def test_the_command_has_a_dry_run_and_leaves_no_number_behind(store, home, tmp_path):
    path = tmp_path / "members.csv"
    path.write_text(LIST + "Di,oops\n")
    assert "Row 5 is refused" in invoke("people", "import", path, "--dry-run").stdout
    assert (store.people(), store.audit.page()) == ([], [])
    result = invoke("people", "import", path, "--json")
    *_, refused, summary = json_lines(result.stdout)
    assert result.exit_code == 1
    assert (refused["row"], summary["added"], summary["refused"]) == (5, 3, 1)
    assert_holds_the_list(store)
    pages = decrypted(home)
    numbers = (b"212:7041", b"13900673", b"4455667")
    assert not [number for number in numbers if number in pages]
