"""Which row of a members' list is its header, and what each column holds."""

import re
import statistics
import unicodedata
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from treadid.errors import GalleryError
from treadid.gallery.names import quoted


def _pairs(firsts: str, seconds: str) -> list[str]:
    """Join each word of `firsts` to each of `seconds`, in which "_" stands for no word."""
    return [f"{a}{b}".strip("_") for a, b in product(firsts.split(), seconds.split())]


_NUMBER = "number no nr num id"
_PEOPLE = "member membership employee staff student user person personnel customer cardholder"
_CARDS = "card badge fob keyfob keycard accesscard tag token credential"
_SERIALS = "uid csn carduid cardcsn taguid"

# Each field's headings, as `heading_key` gives them.
HEADINGS = {
    "id": ["id", "idnumber", "idno", "externalid", *_pairs(_PEOPLE, _NUMBER)],
    "name": [
        *_pairs("member person cardholder", "_ name"),
        *_pairs("_ full display employee staff student customer", "name"),
    ],
    "first name": ["first", *_pairs("first given fore", "name names")],
    "middle name": _pairs("middle", "name names initial"),
    "last name": ["last", *_pairs("last sur family", "name")],
    "card": _pairs(_CARDS, f"_ {_NUMBER}"),
    "hex card": [
        *_pairs(_SERIALS, "_ hex"),
        *_pairs(_CARDS, "hex numberhex nohex idhex"),
        *_pairs("hex", "card cardnumber uid"),
    ],
    "decimal card": _pairs(f"{_CARDS} {_SERIALS} cardnumber cardno cardid", "dec decimal"),
    "facility": ["facility", "facilitycode", "sitecode", "fc"],
    "card label": _pairs("card badge fob", "label description"),
    "end date": [
        *_pairs("end ends expires expiry expiration deactivation termination", "_ on date"),
        *_pairs("valid active access", "to until till thru through"),
        *_pairs("membership", "end ends enddate expires expiry expirydate expiration"),
        *("lastday", "until", "expdate", "expiredate", "dateofexpiry"),
    ],
    "status": ["active", "isactive", "enabled", *_pairs("_ member membership account", "status")],
    "consent": _pairs("consent consented gaitconsent biometricconsent", "_ note given"),
}
FIELDS = tuple(HEADINGS)
IGNORE = "ignore"
CARD_FIELDS = ("card", "hex card", "decimal card")
NAME_FIELDS = ("name", "first name", "last name")

_FIELD_OF = {heading: field for field, headings in HEADINGS.items() for heading in headings}
# Any other remark may change the meaning, as in "Card (lost)" or "Consent (newsletter)".
_HARMLESS_REMARK = re.compile(
    r"[(\[](optional|required|if any|local|inclusive|y(es)?/no?|[dmy]+([ ./-][dmy]+){2})[)\]]"
)


class Column(NamedTuple):
    heading: str  # as it is shown to the operator. No two columns of a list share one
    field: str | None  # one of FIELDS, or IGNORE, or None if it is not understood


def heading_key(heading: str) -> str:
    """Return what two spellings of a heading share: its letters and digits, in lower case."""
    folded = unicodedata.normalize("NFKC", heading).casefold().replace("#", "number")
    return re.sub(r"[\W_]", "", _HARMLESS_REMARK.sub("", folded)) or folded


def header_number(top: Mapping[int, list[str]], mapping: Mapping[str, str]) -> int:
    """Return the first row that is most like a header. A title is narrower than the table."""
    mapped = set(map(heading_key, mapping))
    filled = {number: sum(map(bool, row)) for number, row in top.items()}
    usual = statistics.median(filled.values())

    def likeness(number: int) -> tuple[int, bool, bool]:
        keys = set(map(heading_key, top[number]))
        has_name = any(_FIELD_OF.get(key) in NAME_FIELDS for key in keys)
        is_wide = filled[number] > max(usual / 2, 1) or filled[number] >= usual
        return len(keys & mapped), has_name, is_wide

    return max(top, key=likeness)


def columns_of(
    header: Sequence[str], filled: set[int], mapping: Mapping[str, str]
) -> dict[int, Column]:
    """Return the columns that have a heading or are `filled` with data, by their positions."""
    keys = list(map(heading_key, header))
    repeats = Counter(keys)
    headings, fields = {}, {}
    for at, heading in enumerate(header):
        if heading or at in filled:
            place = f"column {_letters(at)}"
            shown = f"{heading} ({place})" if repeats[keys[at]] > 1 else heading
            headings[at], fields[at] = shown if heading else place, _FIELD_OF.get(keys[at])
    chosen = {_position(heading, headings): _checked(field) for heading, field in mapping.items()}
    fields |= chosen
    claims = Counter(_claim(field) for field in fields.values())
    chosen_claims = Counter(map(_claim, chosen.values()))
    for at, field in fields.items():
        # The operator's choice beats a heading, but nothing settles it between equals.
        if field != IGNORE and (chosen_claims if at in chosen else claims)[_claim(field)] > 1:
            fields[at] = None
    return {at: Column(heading, fields[at]) for at, heading in headings.items()}


def _claim(field: str | None) -> str | None:
    return "card" if field in CARD_FIELDS else field


def _position(heading: str, headings: dict[int, str]) -> int:
    for at, shown in headings.items():
        if heading_key(shown) == heading_key(heading):
            return at
    raise GalleryError(
        f"the list has no column {quoted(heading)}. Choose from: {', '.join(headings.values())}"
    )


def _checked(field: str) -> str:
    for known in (*FIELDS, IGNORE):
        if heading_key(known) == heading_key(field):
            return known
    raise GalleryError(
        f"a column cannot be read as {quoted(field)}. Choose from: {', '.join(FIELDS)}, {IGNORE}"
    )


def _letters(position: int) -> str:
    """Return a spreadsheet's name for a column: A for 0, and AA for 26."""
    rest, last = divmod(position, 26)
    return (_letters(rest - 1) if rest else "") + chr(ord("A") + last)
