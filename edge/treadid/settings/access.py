"""The tables for the building's own equipment: `[reader]`, `[panel]` and `[contact]`."""

from typing import Literal, Self

from pydantic import Field, model_validator

from treadid.settings.section import Section
from treadid.settings.service import Pin, UserPath

NEEDED_KEYS = {
    "osdp": ("port", "key_file"),
    "wiegand": ("d0_pin", "d1_pin"),
    "keyboard": ("port",),
}


class OsdpSettings(Section):
    port: str | None = None
    baud: Literal[9600, 19_200, 38_400, 57_600, 115_200, 230_400] = Field(
        default=9600, description="The speed of the OSDP line."
    )
    address: int = Field(default=0, ge=0, le=126, description="The reader's OSDP address.")
    key_file: UserPath | None = None


class ReaderSettings(OsdpSettings):
    type: Literal["osdp", "wiegand", "keyboard"] | None = Field(
        default=None,
        description='"osdp", "wiegand" or "keyboard". Without it no reader is read.',
        examples=["osdp"],
    )
    port: str | None = Field(
        default=None,
        min_length=1,
        description="The card reader's RS-485 adapter, or a keyboard's /dev/input/by-id/ entry.",
        examples=["/dev/ttyUSB1"],
    )
    key_file: UserPath | None = Field(
        default=None,
        description="A file with the OSDP reader's secure channel key, as 32 hexadecimal digits.",
        examples=["reader-key"],
    )
    place: Literal["before_floor", "at_door"] | None = Field(
        default=None,
        description='Where cards are shown, by whichever way they come: "before_floor" or '
        '"at_door". Without it a card may come before its walk or after, and refusals are slower.',
        examples=["at_door"],
    )
    d0_pin: Pin | None = Field(default=None, description="The GPIO of Wiegand's D0.", examples=[5])
    d1_pin: Pin | None = Field(default=None, description="The GPIO of Wiegand's D1.", examples=[6])

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.type is None and self.model_fields_set & {"port", "d0_pin", "d1_pin"}:
            raise ValueError('a reader needs type: "osdp", "wiegand" or "keyboard"')
        for key in NEEDED_KEYS.get(self.type or "", ()):
            if getattr(self, key) is None:
                raise ValueError(f'type = "{self.type}" needs {key}')
        return self


class PanelSettings(OsdpSettings):
    port: str | None = Field(
        default=None,
        min_length=1,
        description="The RS-485 adapter on which the building's panel polls treadid as a reader.",
        examples=["/dev/ttyUSB2"],
    )
    key_file: UserPath | None = Field(
        default=None,
        description="A file with the secure channel's key, as 32 hexadecimal digits.",
        examples=["panel-key"],
    )
    wiegand_bits: Literal[26, 34, 37] = Field(
        default=26, description="The format in which a typed or claimed card is passed on."
    )
    pass_unknown_cards: bool = Field(
        default=False,
        description="Pass on the cards that treadid has never known, such as visitors', with no "
        "walk. A card that was removed never passes.",
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.port and not self.key_file:
            raise ValueError("port needs key_file")
        if self.pass_unknown_cards and not self.port:
            raise ValueError("pass_unknown_cards needs port")
        return self


class ContactSettings(Section):
    pin: Pin | None = Field(
        default=None,
        description="The GPIO of a contact that joins it to ground while the door is shut.",
        examples=[26],
    )
    exit_pin: Pin | None = Field(
        default=None,
        description="The GPIO of a request-to-exit switch, which joins it to ground when used.",
        examples=[16],
    )
    held_open_s: float = Field(
        default=30, gt=0, le=3600, description="How long the door may stand open."
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.exit_pin is not None and self.pin is None:
            raise ValueError("exit_pin needs pin")
        return self


def check_pins(*tables: Section) -> None:
    """Raise ValueError if two of the tables' keys name one GPIO."""
    pins = [
        pin for table in tables for key, pin in table if key.endswith("pin") and pin is not None
    ]
    for pin in pins:
        if pins.count(pin) > 1:
            raise ValueError(f"each input and output needs a pin of its own, but {pin} repeats")
