"""Converts a card's number between text and the bits that readers and panels exchange."""

from dataclasses import dataclass, field
from typing import Self

from treadid.errors import TreadidError
from treadid.gallery.cards import FACILITY_AND_NUMBER, normal_card_number

# A Wiegand frame holds a parity bit, the facility code, the card's number and another parity bit.
# This gives the bits in the card's number, for each length of frame.
_NUMBER_BITS = {26: 16, 34: 16, 37: 19}
_PANEL_NUMBER_BITS = 56  # as long as the serial number of a DESFire card


class BadRead(TreadidError):
    """A reader sent something that is no card. The reader stays open, and can be read again."""


@dataclass(frozen=True)
class ShownCard:
    """A card as a reader gave it. Its number is kept out of `repr`, so that no log can show it."""

    text: str = field(repr=False)
    bits: str | None = field(default=None, repr=False)  # ones and zeros, if it was read as such

    @classmethod
    def from_bits(cls, bits: str) -> Self:
        """Read a Wiegand frame as FACILITY:NUMBER, and any other bits as hexadecimal."""
        if "1" not in (bits[1:-1] if is_wiegand(bits) else bits):
            raise BadRead("the reader sent a number that is all zeros. Check its card format")
        if not is_wiegand(bits):
            return cls(f"{int(bits, 2):#x}", bits)
        facility, number = divmod(int(bits[1:-1], 2), 2 ** _NUMBER_BITS[len(bits)])
        return cls(f"{facility}:{number}", bits)

    def as_bits(self, wiegand_bits: int) -> str | None:
        """Return the bits as read, or the text as a Wiegand frame if it fits into one."""
        if self.bits:
            return self.bits
        if match := FACILITY_AND_NUMBER.fullmatch(self.text.strip()):
            facility, number = map(int, match.groups())
            if number >> _NUMBER_BITS[wiegand_bits]:
                return None
            value = facility << _NUMBER_BITS[wiegand_bits] | number
        elif (normal := normal_card_number(self.text)).isdigit():
            value = int(normal)
        else:
            return None
        data = f"{value:0{wiegand_bits - 2}b}"
        return _with_parity(data) if len(data) == wiegand_bits - 2 else None


def _with_parity(data: str) -> str:
    """Put even parity of the first half in front, and odd parity of the second half behind.

    With an odd number of bits, the middle one belongs to both halves.
    """
    half = (len(data) + 1) // 2
    return f"{data[:half].count('1') % 2}{data}{1 - data[-half:].count('1') % 2}"


def is_wiegand(bits: str) -> bool:
    return len(bits) in _NUMBER_BITS and _with_parity(bits[1:-1]) == bits


def panel_number_bits(number: int) -> str:
    """Return the bits that stand for a person at the panel when they show no card."""
    return f"{number:0{_PANEL_NUMBER_BITS}b}"
