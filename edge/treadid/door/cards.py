"""A card's number as bits on a wire and as text."""

from dataclasses import dataclass, field
from typing import Self

from treadid.door.errors import BadRead
from treadid.gallery.cards import FACILITY_AND_NUMBER, normal_card_number

# By a Wiegand frame's length: the bits of the card's number, which follow the facility code's.
NUMBER_BITS = {26: 16, 34: 16, 37: 19}
OWN_NUMBER_BITS = 56  # as long as the serial number of a DESFire card


@dataclass(frozen=True)
class ShownCard:
    """Its number is kept out of `repr`, so that no traceback or log can show it."""

    text: str = field(repr=False)
    bits: str | None = field(default=None, repr=False)  # ones and zeros, if it was read as such

    @classmethod
    def from_bits(cls, bits: str) -> Self:
        """Read a Wiegand frame as FACILITY:NUMBER, and any other bits as hexadecimal."""
        if "1" not in (bits[1:-1] if is_wiegand(bits) else bits):
            raise BadRead("the reader sent a number that is all zeros. Check its card format")
        if not is_wiegand(bits):
            return cls(f"{int(bits, 2):#x}", bits)
        facility, number = divmod(int(bits[1:-1], 2), 2 ** NUMBER_BITS[len(bits)])
        return cls(f"{facility}:{number}", bits)

    def as_bits(self, wiegand_bits: int) -> str | None:
        """Return the bits as read, or the text as a Wiegand frame if it fits into one."""
        if self.bits:
            return self.bits
        if parts := FACILITY_AND_NUMBER.fullmatch(self.text.strip()):
            facility, number = map(int, parts.groups())
            if number >> NUMBER_BITS[wiegand_bits]:
                return None
            value = facility << NUMBER_BITS[wiegand_bits] | number
        elif (normal := normal_card_number(self.text)).isdigit():
            value = int(normal)
        else:
            return None
        data = f"{value:0{wiegand_bits - 2}b}"
        return with_parity(data) if len(data) == wiegand_bits - 2 else None


def with_parity(data: str) -> str:
    """Even parity leads the first half, and odd parity follows the second. They may share a bit."""
    half = (len(data) + 1) // 2
    return f"{data[:half].count('1') % 2}{data}{1 - data[-half:].count('1') % 2}"


def is_wiegand(bits: str) -> bool:
    return len(bits) in NUMBER_BITS and with_parity(bits[1:-1]) == bits


def own_number_bits(number: int) -> str:
    """Return a person's own number as the panel hears it."""
    return f"{number:0{OWN_NUMBER_BITS}b}"
