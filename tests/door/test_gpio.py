import importlib.machinery
import sys
from unittest.mock import MagicMock

import pytest
from gpiozero import Device
from gpiozero.pins.local import LocalPiFactory

from testbed.harness import wait_until
from treadid.door.equipment import gpio
from treadid.errors import SettingsError
from treadid.settings.sections import DoorSettings

PI_5_REVISION = 0xD04170
CHIP_LABELS = {0: "gpio-brcmstb@107d508500", 4: "gpio-brcmstb@107d517c00", 15: "pinctrl-rp1"}
IS_OUTPUT = 2


@pytest.mark.parametrize("active_high", [True, False])
def test_a_relay_left_on_is_switched_off_at_the_start_and_at_the_end(pins, active_high):
    pin = pins.pin(17)
    pin.output_with_state(active_high)
    outputs = gpio.Outputs(DoorSettings(relay_pin=17, relay_active_high=active_high, pulse_s=30))
    assert pin.state != active_high
    outputs.pulse_relay()
    wait_until(lambda: pin.state == active_high)
    pin.clear_states()
    outputs.close()
    assert pin.states[1].state != active_high


def test_a_pin_in_use_is_explained(pins):
    first = gpio.Outputs(DoorSettings(relay_pin=17))
    with pytest.raises(SettingsError, match="cannot drive GPIO 17"):
        gpio.Outputs(DoorSettings(match_light_pin=17))
    first.close()


@pytest.fixture
def driven(monkeypatch):
    """Puts a Pi 5 under gpiozero's real lgpio pins, and lists each (chip, pin, level) driven."""
    lgpio = MagicMock(error=LookupError, __spec__=importlib.machinery.ModuleSpec("lgpio", None))
    levels = []

    def drive(chip, pin, level=0, lFlags=0):  # lgpio's own signature
        levels.append((chip, pin, int(level)))

    lgpio.gpiochip_open = lambda chip: CHIP_LABELS[chip] and chip
    lgpio.gpio_get_chip_info = lambda chip: [0, 54, f"gpiochip{chip}", CHIP_LABELS[chip]]
    lgpio.gpio_get_mode = lambda *_: IS_OUTPUT
    lgpio.gpio_claim_output = lgpio.gpio_write = drive
    monkeypatch.setitem(sys.modules, "lgpio", lgpio)
    monkeypatch.delenv("GPIOZERO_PIN_FACTORY", raising=False)
    monkeypatch.setattr(Device, "pin_factory", None)
    monkeypatch.setattr(LocalPiFactory, "_get_revision", lambda _: PI_5_REVISION)
    yield levels
    gpio._header_pins.cache_clear()
    LocalPiFactory.pins.clear()
    del sys.modules["gpiozero.pins.lgpio"]


@pytest.mark.parametrize(("active_high", "off"), [(True, 0), (False, 1)])
def test_the_relay_is_claimed_on_the_header_s_chip_at_its_off_level(driven, active_high, off):
    gpio.Outputs(DoorSettings(relay_pin=17, relay_active_high=active_high)).close()
    assert set(driven) == {(15, 17, off)}
