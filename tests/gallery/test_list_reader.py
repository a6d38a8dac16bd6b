from datetime import date, time

import pytest

from tests import workbooks
from treadid.errors import GalleryError
from treadid.gallery.lists.reader import MembersList

NEW_YEARS_EVE = date(2027, 12, 31)


def listed(content, *mapping):
    return MembersList(content.encode() if isinstance(content, str) else content, "a.csv", *mapping)


def read(content, attribute, *mapping):
    """Return each row's value, or the error that refuses it."""
    members, values = listed(content, *mapping), []
    for number in members.rows:
        try:
            values.append(getattr(members.member(number), attribute))
        except GalleryError as error:
            values.append(error)
    return values


def column(heading, cells, attribute, *mapping):
    return read(f"Name;{heading}\n" + "".join(f"Ann;{c}\n" for c in cells), attribute, *mapping)


def is_refused(value, reason):
    return isinstance(value, GalleryError) and reason in str(value)


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("Name,Surname\nAnn,Lee", "Ann Lee"),
        ("Name,Surname\nLee,Lee", "Lee Lee"),
        ("Name,First name\nLee,Ann", "Ann Lee"),
        ("Name,Surname\nAnn Lee,Lee", "Ann Lee"),
        ("Name,First name,Last name\nAnn,Ann,Lee", "Ann Lee"),
        ("Name,First name,Last name\nAnn B. Lee,Ann,Lee", "Ann B. Lee"),
        ("Last,First,Middle name\nLee,Ann,May", "Ann May Lee"),
        ("Name,Surname\nMadonna,-", "Madonna"),
    ],
)
def test_no_part_of_a_name_is_lost_or_doubled(text, name):
    assert read(text, "name") == [name]


@pytest.mark.parametrize("name", ["José", "Zoë", "Søren", "Müller", "O\u2019Neil", "Þórður"])
def test_excels_plain_csv_keeps_its_accents(name):
    assert read(f"Name,Card\r\n{name},1\r\n".encode("cp1252"), "name") == [name]


@pytest.mark.parametrize(
    "name", [b"?ukasz", "Łukasz".encode("cp1250"), "Иван".encode("cp1251"), b"Zo\xc3\xab Jos\xe9"]
)
def test_a_name_from_another_code_page_is_refused(name):
    assert is_refused(read(b"name\n" + name, "name")[0], "CSV (UTF-8)")


@pytest.mark.parametrize("write", workbooks.WRITERS)
def test_any_workbook_is_read_whatever_it_is_called(write):
    rows = [["Members"], [], ["Name", "Card", "Expires"], ["Zoë", 4455667, NEW_YEARS_EVE]]
    member = listed(write(workbooks.cells_of(rows))).member(4)
    assert (member.name, member.card, member.last_day) == ("Zoë", "4455667", NEW_YEARS_EVE)


@pytest.mark.parametrize(
    ("headings", "cell", "attribute", "value"),
    [
        ("Expiration Date|Valid To|Last day|VALID_THRU", "2027-12-31", "last_day", NEW_YEARS_EVE),
        ("Status|Active|Active?|Membership status|Active (Y/N)", "no", "active", False),
        ("Member #|Member ID|Employee No|Staff no.|ID", "M7", "member_id", "M7"),
        ("Card #|Badge ID|Fob|UID (decimal)", "0077", "card", "77"),
    ],
)
def test_the_usual_headings_are_read(headings, cell, attribute, value):
    for heading in headings.split("|"):
        assert column(heading, [cell], attribute) == [value]


def test_columns_with_data_that_are_not_understood_are_listed():
    members = listed(
        "Name,Card,Badge,Inactive,Consent (newsletter),,Empty,Team,Team,\nAnn,1,2,yes,yes,x,,A,B,\n"
    )
    assert members.unknown_columns == [
        *("Card", "Badge", "Inactive", "Consent (newsletter)"),
        *("column F", "Team (column H)", "Team (column I)"),
    ]
    assert members.columns[:2] == [("Name", "name"), ("Card", None)]
    assert listed("Name,Card\nAnn,1,left\nBob,2,\n").unknown_columns == ["column C"]


def test_a_mapping_settles_columns():
    text = "Liste 2027\nNom,Card,Badge,,Fin\nAnn,1,2,lapsed,2027-12-31\n"
    assert listed(text).unknown_columns == ["Nom", "Card", "Badge", "column D", "Fin"]
    assert is_refused(read(text, "name")[0], "Map one to 'name'")
    mapping = {" NOM ": "name", "card": "ignore", "Column D": "status", "Fin": "End_Date"}
    members = listed(text, mapping)
    assert [field for _, field in members.columns] == [
        *("name", "ignore", "card", "status", "end date")
    ]
    ann = members.member(3)
    assert (members.unknown_columns, ann.card, ann.active) == ([], "2", False)


def test_a_mapping_beats_a_heading_but_not_another_mapping():
    text = "Name,Card,Key\nAnn,1,2\n"
    assert listed(text, {"Key": "hex card"}).unknown_columns == ["Card"]
    assert listed(text, {"Key": "card", "Card": "card"}).unknown_columns == ["Card", "Key"]


@pytest.mark.parametrize(
    ("mapping", "cause"),
    [({"Team": "ignore"}, "no column 'Team'"), ({"Name": "nom"}, "cannot be read as 'nom'")],
)
def test_a_wrong_mapping_is_an_error(mapping, cause):
    with pytest.raises(GalleryError, match=cause):
        listed("Name\nAnn\n", mapping)


@pytest.mark.parametrize("text", ["Ann,1\nBob,2\n", "Surname,Card\nLee,1\n"])
def test_a_list_without_a_heading_for_names_is_refused(text):
    with pytest.raises(GalleryError, match="no header row"):
        listed(text)


def test_a_printed_report_loses_its_repeated_titles_and_its_total_is_no_member():
    page = "Member\nName,Card,Status\n"
    ann, bob, total = read(f"{page}Ann,1,active\n{page}Bob,2,active\nTotal,2,\n", "name")
    assert (ann, bob, is_refused(total, "total")) == ("Ann", "Bob", True)


def test_an_id_is_the_same_however_a_spreadsheet_spells_it():
    spellings = ["1042", "1042.0", "001042", "1,042"]
    assert column("ID", [*spellings, "A007", ""], "member_id") == [*["1042"] * 4, "A007", None]
    assert is_refused(column("ID", ["1.23457E+11"], "member_id")[0], "rounded")


@pytest.mark.parametrize(
    ("heading", "others"),
    [("Card (hex)", []), ("UID", []), ("CSN", ["04A1B2C3"]), ("Card", ["04:A1:B2:C3"])],
)
def test_digits_in_a_hex_column_are_hex(heading, others):
    assert column(heading, ["04512345", *others], "card")[0] == str(0x04512345)


@pytest.mark.parametrize(
    ("heading", "cells"),
    [
        ("Card", ["4455667", "D41B81"]),
        ("Card", ["04512345", "04512346", "04512347", "04A1B2C3"]),
        ("UID", ["0013900673"]),
        ("UID", ["13900673", "13900674", "13900675"]),
    ],
)
def test_digits_that_may_be_hex_are_refused_until_the_operator_says(heading, cells):
    assert is_refused(column(heading, cells, "card")[0], "decimal or hex")
    assert column(heading, cells, "card", {heading: "hex card"})[0] == str(int(cells[0], 16))
    assert column(heading, cells, "card", {heading: "decimal card"})[0] == str(int(cells[0]))


def test_a_prefixed_number_leaves_its_column_decimal():
    assert column("Card", ["04512345", "0xD41B81"], "card") == ["4512345", "13900673"]


def test_zero_is_no_card():
    assert column("Card", ["0", "0:0", "000000", "0x00", "0.0"], "card") == [None] * 5
    assert read("Name,Facility,Card\nAnn,212,0\nBob,0,7", "card") == [None, "7"]


def test_a_card_has_its_label():
    assert read("Name,Card,Card label\nAnn,7,blue fob\nBob,,lost", "card_label") == [
        *("blue fob", None)
    ]


@pytest.mark.parametrize(
    ("heading", "cell", "reason"),
    [
        ("Card", time(12, 34), "for a time"),
        ("Card", 36068523442134916.0, "rounded"),
        ("Card (hex)", 1234e4, "power of ten"),
        ("End date", "#N/A", "error #N/A"),
    ],
)
def test_what_a_workbook_has_spoilt_is_refused(heading, cell, reason):
    content = workbooks.xlsx(workbooks.cells_of([["Name", heading], ["Ann", cell]]))
    assert is_refused(read(content, "name")[0], reason)


def test_a_status_is_a_known_word_or_refuses_its_row():
    words = ["Active", "yes", "CURRENT.", "Inactive", "no", "Lapsed", "suspended", ""]
    assert column("Status", words, "active") == [True] * 3 + [False] * 4 + [None]
    for cells in (["pending", "active - unpaid", "none"], ["x", ""]):
        assert all(is_refused(value, "neither") for value in column("Active", cells, "active"))


@pytest.mark.parametrize(
    "note",
    [
        *("- withdrawn", ", revoked 3 May", ": refused", ", pending", ", expired", ", not signed"),
        *(
            ", until 2026",
            ", form 12?",
            ", changed her mind",
            ", card only",
            ", no",
            "- widerrufen",
        ),
    ],
)
def test_a_yes_that_is_qualified_is_no_consent(note):
    assert is_refused(column("Consent", [f"Yes {note}"], "agreed")[0], "may qualify")


def test_a_note_may_say_how_and_when_they_agreed():
    notes = ["form 12", "signed at the desk on 3 May 2026", "by e-mail", "form no. A12"]
    assert column("Consent", [f"Yes - {note}" for note in notes], "consent") == notes
    answers = ["yes", "X", "1", "No - withdrawn", "0", "n/a", ""]
    assert column("Consent", answers, "agreed") == [True] * 3 + [False] * 2 + [None] * 2
    assert all(
        is_refused(value, "neither")
        for value in column("Consent", ["1-2-26", "no objection"], "agreed")
    )


@pytest.mark.parametrize(
    "text",
    [
        *("31/12/27", "12/31/27", "31.12.27", "31-Dec-27", "31DEC2027", "Dec 31, 2027"),
        *("Friday, 31st December 2027", "12/31/27 11:59 PM", "2027-12-31T00:00:00", "2027/12/31"),
    ],
)
def test_ordinary_dates_are_read(text):
    assert column("End date", [text], "last_day") == [NEW_YEARS_EVE]


@pytest.mark.parametrize(
    ("cells", "first"),
    [
        (["01/02/28", "31/12/27"], date(2028, 2, 1)),
        (["01/02/28", "12/31/2027"], date(2028, 1, 2)),
        (["31-12-27", "30-06-2028"], NEW_YEARS_EVE),
    ],
)
def test_the_column_settles_the_order_of_a_date(cells, first):
    assert column("End date", cells, "last_day")[0] == first


@pytest.mark.parametrize(
    "cells", [["01/02/28"], ["01/02/28", "31/12/27", "12/31/27"], ["27-12-31"]]
)
def test_a_date_that_nothing_settles_is_refused(cells):
    assert is_refused(column("End date", cells, "last_day")[0], "may be")


@pytest.mark.parametrize(
    ("row", "reason"),
    [
        (",987654,,", "name is empty"),
        ("987654,Di,,", "has no letter"),
        ("Di,987654x,,", "not a card number"),
        ("Di,987654.000,,", "not a card number"),
        ("Di,9.87654E+11,,", "rounded"),
        ("Di,987654,01/02/2030,", "may be 2030-01-02 or 2030-02-01"),
        ("Di,,987654,", "not a date"),
        ("Di,987654,31/12/99,", "not a date"),
        ("Di,987654,47484,", "bare number"),
        ("Di,987654,,withdrawn", "neither yes nor no"),
        ("Marsh, Di,987654,,yes", "more cells"),
        ('"Di\nEd\nFlo",987654,,', "unclosed quote"),
    ],
)
def test_a_bad_row_is_refused_alone_and_its_card_is_not_repeated(row, reason):
    ann, refused = read(f"name,card,end date,consent\nAnn,1,,\n{row}", "name")
    assert (ann, is_refused(refused, reason)) == ("Ann", True)
    assert "987654" not in str(refused)


@pytest.mark.parametrize("last", ["Di,4", 'Di",4'])
def test_an_unclosed_quote_never_makes_three_rows_one_name(last):
    with pytest.raises(GalleryError, match="quote in row 3"):
        listed(f'name,card\nAnn,1\n"Bob,2\nCy,3\n{last}\n')
