"""One normal form for a card's number, however a reader, a claim or a spreadsheet spells it."""

import re
import unicodedata

from treadid.errors import GalleryError

MAX_CARD_LENGTH = 80
NUMBER_BITS = 16  # what follows the facility code in 26- and 34-bit Wiegand

# After a comma come five digits, as printed on a card. Three, as after a space, could be thousands.
FACILITY_AND_NUMBER = re.compile(r"(\d+)(?: ?[:/-] ?| (?!\d{3}$)|, ?(?=\d{5}$))(\d+)", re.ASCII)
DECIMAL = re.compile(r"(\d+)(?:\.0)?", re.ASCII)
HEX = re.compile(r"(?:0x)?([0-9a-f]+)|([0-9a-f]{2}(?:[ :-][0-9a-f]{2}){2,})")


class BadCardNumber(GalleryError):
    """The text is no card number. The message never repeats it."""


class ZeroCardNumber(BadCardNumber):
    """Lists write 0 for no card, and a faulty reader sends it for any card."""


def normal_card_number(text: str) -> str:
    """Return the card's data bits as a decimal: 212:7041, 0013900673 and 0xD41B81 are one card.

    Digits alone are decimal. A number too large for 16 bits, as 37-bit Wiegand allows, stays
    apart from its facility code, or it would run into the next facility's.
    """
    number = _number(" ".join(unicodedata.normalize("NFKC", text).lower().split()))
    if number == "0":
        raise ZeroCardNumber("no card has the number zero. Give the number that is printed on it")
    return number


def _number(text: str) -> str:
    if len(text) <= MAX_CARD_LENGTH:
        if found := FACILITY_AND_NUMBER.fullmatch(text):
            facility, number = map(int, found.groups())
            fits = facility == 0 or number < 1 << NUMBER_BITS
            return str(facility << NUMBER_BITS | number) if fits else f"{facility}:{number}"
        if found := DECIMAL.fullmatch(text):
            return str(int(found[1]))
        if found := HEX.fullmatch(text):
            return str(int(found[1] or re.sub("[ :-]", "", found[2]), 16))
    raise BadCardNumber(
        "that is not a card number. Give it in decimal, as FACILITY:NUMBER, or in hex after 0x"
    )
