"""The checks that `treadid doctor` makes of the door's equipment. None of them opens the door."""

from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from treadid.checkup.findings import Finding
from treadid.door.equipment.errors import EquipmentError, explained
from treadid.door.equipment.gpio import DoorContact, Outputs
from treadid.door.equipment.readers import open_reader
from treadid.errors import TreadidError
from treadid.settings import Settings


def check_equipment(settings: Settings, home: Path) -> list[Finding]:
    """Return a finding for each device that the settings name. The service must be stopped."""
    has_outputs = any(pin is not None for key, pin in settings.door if key.endswith("_pin"))
    checks: dict[str, tuple[object, Callable[[Settings, Path], str]]] = {
        "outputs": (has_outputs, _check_outputs),
        "reader": (settings.reader.type, _check_reader),
        "panel": (settings.panel.port, _check_panel),
        "contact": (settings.contact.pin is not None, _check_door_contact),
    }
    findings = []
    for device, (set_up, check) in checks.items():
        if set_up:
            try:
                with explained(device):
                    findings.append(Finding(device, "ok", check(settings, home)))
            except TreadidError as error:
                cause, _, remedy = str(error).partition(". ")
                findings.append(Finding(device, "problem", cause, remedy))
    return findings


def _check_outputs(settings: Settings, _: Path) -> str:
    Outputs(settings.door).close()
    return "the pins of the relay and the lights can be driven"


def _check_reader(settings: Settings, home: Path) -> str:
    with closing(open_reader(settings.reader, home)) as reader:
        while not reader.connected:  # `read` raises if that takes too long
            reader.read()
    secure = ", over a secure channel" if settings.reader.type == "osdp" else ""
    return f"the {settings.reader.type} reader is there{secure}"


def _check_panel(settings: Settings, home: Path) -> str:
    from treadid.door.equipment.osdp import Panel

    with closing(Panel(settings.panel, home)) as panel:
        while not panel.connected:
            if fault := panel.fault:
                raise EquipmentError(fault)
            panel.wait()
            panel.serve()
    return "the panel polls treadid, over a secure channel"


def _check_door_contact(settings: Settings, _: Path) -> str:
    with closing(DoorContact(settings.contact)) as door_contact:
        if door_contact.read().open:
            raise EquipmentError("the contact reads open. If the door is shut, check its wiring")
    return "the contact reads shut"
