"""The relay, the lights and the door contact. gpiozero is imported only when a pin is set."""

import os
import warnings
from collections.abc import Callable
from functools import cache
from importlib.util import find_spec
from typing import Any

from treadid.door.alarms import DoorState
from treadid.door.outcomes import LIGHT_S, Light
from treadid.errors import SettingsError
from treadid.settings.sections import DoorContactSettings, DoorSettings

# The label of the gpiochip behind the 40-pin header, on a Pi 5, a Pi 4 and earlier models. The
# chip is found by its label, because its number changes with the kernel.
_HEADER_LABELS = ("pinctrl-rp1", "pinctrl-bcm2711", "pinctrl-bcm2835")
_MAX_CHIPS = 64


class Outputs:
    """The relay and the lights. Each is off at first, ends its pulses itself, and is left off."""

    def __init__(self, settings: DoorSettings) -> None:
        self._pulse_s = settings.pulse_s
        self._relay: Any = None
        self._lights: dict[Light, Any] = {}
        pins = {
            Light.MATCH: settings.match_light_pin,
            Light.UNKNOWN: settings.unknown_light_pin,
            Light.WALK_AGAIN: settings.walk_again_light_pin,
        }
        try:
            if settings.relay_pin is not None:
                self._relay = _open_output(settings.relay_pin, settings.relay_active_high)
            for light, pin in pins.items():
                if pin is not None:
                    self._lights[light] = _open_output(pin, active_high=True)
        except SettingsError:
            self.close()
            raise

    def pulse_relay(self) -> None:
        if self._relay is not None:
            self._relay.blink(on_time=self._pulse_s, off_time=0, n=1)

    def show(self, light: Light) -> None:
        """Light one lamp, and put the others out."""
        for name, lamp in self._lights.items():
            if name == light:
                lamp.blink(on_time=LIGHT_S, off_time=0, n=1)
            else:
                lamp.off()

    def close(self) -> None:
        devices = filter(None, (self._relay, *self._lights.values()))
        self._relay, self._lights = None, {}
        for device in devices:
            device.off()  # closing alone leaves an interrupted pulse on
            device.close()


class DoorContact:
    """The door contact and the exit switch.

    Each connects its pin to ground, so a cut wire reads as an open door, or as no request to exit.
    """

    def __init__(self, settings: DoorContactSettings) -> None:
        self._switches: list[Any] = []
        try:
            for pin in (settings.pin, settings.exit_pin):
                if pin is not None:
                    self._switches.append(_open("InputDevice", pin, "contact", pull_up=True))
        except SettingsError:
            self.close()
            raise

    def read(self) -> DoorState:
        shut, *exits = (switch.is_active for switch in self._switches)
        return DoorState(open=not shut, exit_requested=any(exits))

    def close(self) -> None:
        for switch in self._switches:
            switch.close()


def header_chip(label_of: Callable[[int], str | None]) -> int:
    """Return the number of the header's gpiochip. `label_of` gives None for one that is absent."""
    for chip in range(_MAX_CHIPS):
        if label_of(chip) in _HEADER_LABELS:
            return chip
    raise OSError("no gpiochip that this user may open is a Raspberry Pi's header")


def _open_output(pin: int, active_high: bool) -> Any:
    return _open("DigitalOutputDevice", pin, "door", active_high=active_high, initial_value=False)


def _open(kind: str, pin: int, table: str, **options: object) -> Any:
    import gpiozero

    wanted = os.environ.get("GPIOZERO_PIN_FACTORY", "lgpio")
    try:
        if gpiozero.Device.pin_factory is None and wanted == "lgpio" and find_spec("lgpio"):
            options["pin_factory"] = _header_pins()
        with warnings.catch_warnings(action="ignore", category=gpiozero.PinFactoryFallback):
            return getattr(gpiozero, kind)(pin, **options)
    except Exception as error:  # each pin library raises errors of its own
        raise SettingsError(
            f"cannot drive GPIO {pin} ({error}). On a Pi, install lgpio and join the gpio group; "
            f"elsewhere, remove the pins from [{table}] in settings.toml"
        ) from error


@cache
def _header_pins() -> Any:
    """Return a factory of lgpio pins that mends two flaws of gpiozero's own.

    gpiozero guesses the chip's number. It also drives a new output low at first, which would
    pulse a relay that is active low.
    """
    import lgpio
    from gpiozero.pins.lgpio import LGPIOFactory, LGPIOPin

    class Pin(LGPIOPin):  # type: ignore[misc]
        def output_with_state(self, state: bool) -> None:
            lgpio.gpio_claim_output(self.factory._handle, self._number, int(state))

    def label_of(chip: int) -> str | None:
        try:
            handle = lgpio.gpiochip_open(chip)
        except lgpio.error:
            return None
        try:
            *_, label = lgpio.gpio_get_chip_info(handle)
        finally:
            lgpio.gpiochip_close(handle)
        return label

    factory = LGPIOFactory(header_chip(label_of))
    factory.pin_class = Pin
    return factory
