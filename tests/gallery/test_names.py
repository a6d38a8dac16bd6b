import pytest
from hypothesis import given
from hypothesis import strategies as st

from treadid.errors import GalleryError
from treadid.gallery.names import clean_name, distinct_name, name_key


@pytest.mark.parametrize(
    "typed",
    ["Zoe\u0308 O'Neil", "  Zoë   O'Neil\r\n", "\ufeffZoë\u00a0O'Neil", "ZOË O\u2019NEIL"],
)
def test_spellings_of_a_name_find_one_person(store, typed):
    person = store.add_person("Zoë O'Neil")
    assert store.find(typed) == person


@pytest.mark.parametrize("name", ["<script>", "=1+1", "a/#", "李雷", "می\u200cشود", "x" * 100])
def test_odd_names_stay_as_typed(name):
    assert clean_name(name) == name


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        (" ", "empty"),
        ("\u200d", "empty"),
        ("x" * 101, "101 characters"),
        ("a\nb", r"U\+000A"),
        ("a\x00b", r"U\+0000"),
        ("\x1b[2J", r"U\+001B"),
        ("a\u202eb", r"U\+202E"),
        ("Zo\udceb", r"U\+DCEB"),  # a Latin-1 argument in a UTF-8 locale
    ],
)
def test_bad_names_are_refused_with_the_cause(name, cause):
    with pytest.raises(GalleryError, match=cause):
        clean_name(name)


@given(st.text(st.characters(categories=["L", "M", "N", "P", "S", "Zs"]), max_size=30))
def test_a_clean_name_stays_clean_when_made_distinct(text):
    name = clean_name(f"a{text}".ljust(100, "z")[:60])
    other = distinct_name(name, "0123abcd-0000")
    assert (clean_name(name), clean_name(other)) == (name, other)
    assert name_key(other) != name_key(name)


@pytest.mark.parametrize(
    ("name", "typed"),
    [
        ("Søren", "soren"),
        ("Łukasz", "lukasz"),
        ("Đorđe", "dorde"),
        ("Þóra Ægisdóttir", "thora aegis"),
        ("Iş\u0131l", "isil"),
        ("Weiß", "weiss"),
        ("Nguyễn", "NGUYEN"),
        ("Soren", "Søren"),
        ("Ἑλένη", "ελενη"),
        ("李明", "李"),
    ],
)
def test_a_search_needs_no_letter_that_a_keyboard_lacks(store, name, typed):
    for each in (name, "Li Na"):
        store.add_person(each)
    assert [person.name for person in store.people(typed)] == [name]


def test_people_and_operators_sort_by_their_plain_letters(store):
    in_order = ["adam", "Álvaro", "Łukasz", "Mia", "Øystein", "Zoe", "Zoë"]
    for name in reversed(in_order):
        store.add_person(name)
        store.accounts.add(name, "viewer", "hash")
    assert [person.name for person in store.people()] == in_order
    assert [account.name for account in store.accounts.all()] == in_order


@pytest.mark.parametrize("name", ["a\\b", 'O\'Neil "Jr"', "می\u200cرود"])
def test_a_message_holds_a_name_as_it_was_typed(store, name):
    with pytest.raises(GalleryError) as unknown:
        store.named(name)
    store.add_person(name)
    with pytest.raises(GalleryError) as taken:
        store.add_person(name)
    assert name in str(unknown.value)
    assert name in str(taken.value)
