"""What a members' list may change, and what it must leave to the operator."""

from datetime import date, timedelta

import pytest

from testbed.gallery import PASSPHRASE, enrol, match, names, noise_pass
from testbed.harness import invoke, invoke_json, json_lines

LIST = """name,card,end date,consent
Ann,101,2090-01-01,yes
Bob,102,2090-01-01,yes
Cy,103,2090-01-01,yes
Di,104,2090-01-01,yes
"""
YESTERDAY = date.today() - timedelta(days=1)


@pytest.fixture
def run(tmp_path):
    def import_text(text, *options):
        (tmp_path / "members.csv").write_text(text)
        return invoke("people", "import", tmp_path / "members.csv", *options)

    return import_text


def holders(store, *numbers):
    return [getattr(store.cards.holder(str(number)), "name", None) for number in numbers]


def decide_against_the_list():
    invoke_json("people", "card", "Ann", "--remove", 1)
    invoke_json("people", "forget", "Bob", "--yes")
    invoke_json("people", "end", "Cy", "2020-01-01")
    invoke_json("people", "card-only", "Di")


def undone(store):
    """Say for each of those four decisions whether it has come undone."""
    return [
        holders(store, 101) == ["Ann"],
        store.find("Bob") is not None,
        store.named("Cy").last_day.year == 2090,
        store.named("Di").learning,
    ]


def test_the_same_list_again_undoes_no_decision(store, run):
    run(LIST)
    decide_against_the_list()
    result = run(LIST)
    assert undone(store) == [False] * 4
    assert "0 members added, 0 updated, 0 unchanged; 4 rows held" in result.stdout
    assert result.exit_code == 1


@pytest.mark.parametrize("row", [2, 3, 4, 5])
def test_accepting_a_row_overrules_that_row_alone(store, run, row):
    run(LIST)
    decide_against_the_list()
    run(LIST, "--accept", row)
    assert undone(store) == [number == row for number in (2, 3, 4, 5)]
    assert "1 unchanged; 3 rows held" in run(LIST).stdout


def test_a_list_may_change_what_a_list_said_and_what_was_accepted(store, run):
    run(LIST)
    invoke_json("people", "end", "Cy", "2020-01-01")
    run(LIST, "--accept", "4")
    assert run(LIST.replace("2090", "2091")).exit_code == 0
    assert {person.last_day.year for person in store.people()} == {2091}


def test_a_held_change_does_not_hold_up_the_rows_others(store, run):
    run(LIST)
    invoke_json("people", "card", "Ann", "--remove", 1)
    run("name,card,end date\nAnn,101,2020-01-01\n")
    assert (holders(store, 101), store.named("Ann").last_day.year) == ([None], 2020)


def test_a_lost_card_does_not_come_back_as_someone_elses(store, run):
    run(LIST)
    invoke_json("people", "card", "Ann", "--remove", 1)
    run("name,card\nEd,101\n")
    assert holders(store, 101) == [None]


def test_a_renamed_and_barred_member_does_not_come_back_as_a_new_one(store, run):
    run("name\nAnn\n")
    store.set_allowed_in(store.rename(store.named("Ann").id, "Anna").id, False)
    run("name\nAnn\n")
    assert names(store) == ["Anna"]


def test_a_gallery_that_takes_no_lists_keeps_nothing_of_the_forgotten_but_their_uuid(store, home):
    store.forget((ann := enrol(store, "Ann")).id)
    assert (home / "forgotten.txt").read_text().splitlines()[1:] == [ann.id]


def test_the_dry_run_and_the_result_say_who_changes_and_how(store, run):
    run(LIST)
    changed = LIST.replace("Bob,102,2090", "Bob,102,2031") + "Ed,105,,\nFay,oops,,\n"
    dry, real = run(changed, "--dry-run"), run(changed)
    assert (dry.exit_code, real.exit_code) == (1, 1)
    assert real.stdout.splitlines()[:2] == [
        "Row 3, Bob: last day 2031-01-01 (was 2090-01-01).",
        "Row 6, Ed: new member; gets a card.",
    ]
    assert dry.stdout.replace("A dry run, which changed nothing: ", "") == real.stdout
    assert "Row 7 is refused" in real.stdout


def test_namesakes_in_two_lists_are_never_merged_by_guess(store, run):
    run("name,card\nJohn Smith,101\n")
    result = run("name,card,end date\nJohn Smith,102,2020-01-01\n")
    assert (holders(store, 102), store.named("John Smith").last_day) == ([None], None)
    assert "only the name agrees" in result.stdout


def test_a_row_in_doubt_shows_each_decision_that_accepting_it_would_overrule(store, run):
    store.set_last_day(store.add_person("Ann").id, date(2020, 1, 1))
    lines = json_lines(run("name,card,end date\nAnn,5,2090-01-01\n", "--json").stdout)
    assert "set 2020-01-01" in " ".join(lines[0]["reasons"])


def test_an_id_tells_namesakes_apart_and_follows_a_change_of_name(store, run):
    run("Member #,Name,Surname,Card\n1,John,Smith,101\n2,John,Smith,102\n")
    assert holders(store, 101, 102) == ["John Smith", "John Smith (2)"]
    assert "2 unchanged" in run("id,name,card\n002,John Smith,102\n1,John Smith,101\n").stdout
    run("id,name\n2,John Jones\n")
    assert holders(store, 101, 102) == ["John Smith", "John Jones"]


@pytest.mark.parametrize("newcomer", ["Bob Roy", "Bob Lee"])
def test_a_newcomer_with_a_leavers_id_does_not_inherit_their_walk(store, run, newcomer):
    store.set_member_id(enrol(store, "Ann Lee").id, "7")
    assert "is held" in run(f"id,name,card\n7,{newcomer},102\n").stdout
    assert (names(store), holders(store, 102)) == (["Ann Lee"], [None])


def test_two_entries_merge_on_purpose_and_the_stricter_word_stands(store):
    ann, twin = enrol(store, "Ann", 1), enrol(store, "Ann Lee", 2, 3)
    store.cards.add(twin.id, "101", "fob")
    store.set_last_day(ann.id, date(2090, 1, 1))
    store.set_last_day(store.set_allowed_in(twin.id, False).id, date(2095, 1, 1))
    store.set_member_id(twin.id, "7")
    store.events.append(match(twin, noise_pass(4)), keep_steps=True)
    invoke_json("people", "merge", "Ann Lee", "Ann", "--yes")
    (merged,) = store.people()
    assert (merged.id, merged.passes, merged.allowed_in) == (ann.id, 3, False)
    assert (merged.last_day.year, merged.member_id) == (2090, "7")
    assert (holders(store, 101), store.cards.of(ann.id)[0].label) == (["Ann"], "fob")
    assert [(event.person, event.has_steps) for event in store.events.page()] == [("Ann", True)]
    assert "2095-01-01" in [entry.detail for entry in store.audit.page(person_id=ann.id)]


@pytest.mark.parametrize(
    "text",
    [
        "Name,Card,Expiration Date\nAnn,101,2020-01-01\n",
        "Name,Card,Valid To\nAnn,101,2020-01-01\n",
        "Name,Card,Last day\nAnn,101,2020-01-01\n",
        "Name,Card,Status\nAnn,101,Lapsed\n",
        "Name,Card,Active,End date\nAnn,101,No,2090-01-01\n",
    ],
)
def test_a_lapsed_member_has_ended_and_stays_so(store, run, set_clock, text):
    run(text)
    assert (store.named("Ann").last_day or date.max) <= YESTERDAY
    set_clock(0.99)
    assert "1 unchanged" in run(text).stdout


def test_nothing_is_imported_until_each_column_is_mapped_or_ignored(store, run):
    text = "Name,Team,Paid through\nAnn,A,2020-01-01\n"
    for options in ((), ("--ignore", "Team")):
        result = run(text, *options)
        assert (result.exit_code, names(store)) == (1, [])
        assert "'Paid through'" in result.stderr
    assert run(text, "--ignore", "team", "--map", "Paid through=end date").exit_code == 0
    assert store.named("Ann").last_day == date(2020, 1, 1)


def test_a_lists_new_card_replaces_its_old_one_but_not_an_operators(store, run):
    run("name,card,id\nAnn,101,1\n")
    store.cards.add(store.named("Ann").id, "102")
    result = run("name,card,id\nAnn,103,1\n")
    assert holders(store, 101, 102, 103) == [None, "Ann", "Ann"]
    assert "stops working" in result.stdout
    assert "still works" in result.stdout


def test_a_card_has_a_label_and_is_removed_by_its_number(store, run):
    run("name,card,card label\nAnn,212:7041,Blue fob\n")
    invoke("people", "card", "Ann", "--add", "--label", "Phone", input="5\n")
    assert [line["label"] for line in invoke_json("people", "card", "Ann")] == ["Blue fob", "Phone"]
    assert "from Ann" in invoke("people", "remove-card", input="0xD41B81\n").stdout
    assert holders(store, "212:7041", 5) == [None, "Ann"]
    assert "nobody has that card" in invoke("people", "remove-card", input="6\n").stderr


def test_those_whom_a_full_list_lacks_are_ended_only_on_request(store, run):
    run(LIST)
    invoke_json("people", "end", "Di", "2095-01-01")
    shorter = "".join(LIST.splitlines(keepends=True)[:3])
    assert "Not on the list: Cy, Di" in run(shorter).stdout
    for unfit in (shorter + "Cy,oops,,\n", "name\n"):
        run(unfit, "--end-missing")
        assert store.count_people(standing="ended") == 0
    assert "Di is not on the list, and is not ended" in run(shorter, "--end-missing").stdout
    assert [person.name for person in store.people(standing="ended")] == ["Cy"]
    run(LIST)
    assert store.count_people(standing="ended") == 0


def test_a_list_withdraws_the_consent_that_a_list_gave_but_not_an_operators(store, run):
    run("name,consent\nAnn,yes\n")
    store.add_passes(store.named("Ann").id, [noise_pass(1)], "confirmed")
    enrol(store, "Bob")
    run("name,consent\nAnn,no\nBob,no\n")
    assert [(one.passes, one.learning) for one in store.people()] == [(0, False), (1, False)]


def test_a_member_who_was_barred_since_the_last_backup_is_not_imported_afresh(
    store, run, tmp_path, monkeypatch
):
    monkeypatch.setenv("TREADID_BACKUP_PASSPHRASE", PASSPHRASE)
    run("name\nZed\n")
    invoke_json("backup", tmp_path / "door.backup")
    run(LIST)
    invoke_json("people", "bar", "Ann")
    monkeypatch.setenv("TREADID_HOME", str(tmp_path / "blank"))
    invoke_json("restore", tmp_path / "door.backup")
    run(LIST)
    assert [line["person"] for line in invoke_json("people", "list")] == ["Bob", "Cy", "Di", "Zed"]


def test_a_merge_keeps_the_second_factor_and_leaves_the_end_date_to_the_list(store, run):
    run("id,name,end date\n1,Ann Lee,2090-01-01\n2,Bob Roy,2090-01-01\n")
    for name in ("Ann", "Bob"):
        enrol(store, name)
    invoke_json("people", "merge", "Ann", "Ann Lee", "--yes")
    invoke_json("people", "merge", "Bob Roy", "Bob", "--yes")
    assert run("id,name,status\n1,Ann Lee,lapsed\n2,Bob Roy,lapsed\n").exit_code == 0
    found = [(one.name, one.card_only, one.last_day) for one in store.people()]
    assert found == [("Ann Lee", False, YESTERDAY), ("Bob", False, YESTERDAY)]


def test_a_list_knows_a_member_by_the_name_and_id_that_an_operator_changed(store, run):
    listed = "id,name,card\n,Ann Lee,111\n,Robert Smith,901\n77,Dee Roy,777\n"
    run(listed)
    invoke_json("people", "add", "Bob Smith")
    invoke_json("people", "add", "Dee Smith", "--id", 88)
    invoke_json("people", "rename", "Ann Lee", "Anna Lee")
    invoke_json("people", "merge", "Robert Smith", "Bob Smith", "--yes")
    invoke_json("people", "merge", "Dee Smith", "Dee Roy", "--yes")
    assert "3 unchanged" in run(listed).stdout
    run("id,name,card\n,Ann Lee,112\n88,Dee Smith,888\n")
    assert names(store) == ["Anna Lee", "Bob Smith", "Dee Roy"]
    assert (holders(store, 112, 888), store.named("Dee Roy").member_id) == ([None, "Dee Roy"], "77")


def test_a_card_that_a_list_replaced_can_be_stopped_for_good(store, run):
    for number in (111, 112):
        run(f"id,name,card\n1,Ann,{number}\n")
    assert invoke("people", "remove-card", input="111\n").exit_code == 0
    run("id,name,card\n1,Ann,111\n")
    assert holders(store, 111, 112) == [None, "Ann"]


def test_a_clock_that_has_leapt_gives_no_leaver_another_year(store, run, set_clock):
    run(LIST)
    set_clock(365)
    run("name,card,status\nAnn,101,lapsed\n", "--end-missing")
    set_clock(0)
    assert store.count_people(standing="ended") == 4
