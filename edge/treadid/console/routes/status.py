"""The state of the device. None of this reads the gallery, which may be what is wrong."""

import shutil
import time
from functools import cache
from importlib.metadata import version

from aiohttp import web

from treadid.console.endpoints import Call, Routes
from treadid.console.handling import Answer, Time
from treadid.service.broadcast import plates_of
from treadid.service.daemon import Service
from treadid.service.faults import SHUTTING

route = Routes()
installed_version = cache(version)


class Health(Answer):
    ok: bool
    faults: list[str]
    """The parts that fail. `deciding` means that the door has stopped answering walks."""


class DoorStatus(Answer):
    name: str
    trial: bool
    """By the settings, or until a restore is confirmed."""
    shadow: bool
    """The trial passes every card on to the panel."""
    cards_alone_until: Time | None
    two_factor: bool
    direction: str | None
    reader_place: str | None
    relay_pin: int | None
    locked_out_s: float
    """How long gait alone will not open the door."""
    lockouts: int
    """How many lock-outs are running, those of cards included."""


class PlatePlace(Answer):
    centre_m: tuple[float, float]
    size_m: tuple[float, float]
    yaw_rad: float


class SourceStatus(Answer):
    connected: bool
    rate_hz: float | None
    simulated: bool | None
    plates: list[PlatePlace]
    samples: int
    lost_samples: int
    bad_frames: int
    skipped_bytes: int
    reconnects: int
    restarts: int


class ReaderStatus(Answer):
    type: str
    connected: bool
    cards: int
    bad_reads: int


class PanelStatus(Answer):
    connected: bool
    sent: int


class ContactStatus(Answer):
    open: bool | None
    """Null while the contact cannot be read."""


class Equipment(Answer):
    """Each is null unless it is set up."""

    reader: ReaderStatus | None
    panel: PanelStatus | None
    contact: ContactStatus | None


class BackupStatus(Answer):
    scheduled: bool
    last: Time | None


class DeviceStatus(Answer):
    version: str
    time: Time
    """By the device's clock."""
    uptime_s: int
    faults: dict[str, str]
    """A message for each part that fails."""
    deciding: bool
    """False while a fault keeps the door from answering walks."""
    enrolling: bool
    door: DoorStatus
    source: SourceStatus
    equipment: Equipment
    mqtt_connected: bool | None
    backup: BackupStatus
    retention_days: float
    stranger_percent: float
    disk_free_bytes: int
    dropped: dict[str, int]
    """What each queue has dropped since the start."""


def status_of(service: Service) -> DeviceStatus:
    settings, doorkeeper, layout = service.settings, service.doorkeeper, service.acquisition.layout
    counts, faults = vars(service.acquisition.health), service.faults.current()
    return DeviceStatus.model_validate(
        {
            "version": installed_version("treadid"),
            "time": time.time(),
            "uptime_s": round(time.monotonic() - service.started_at),
            "faults": faults,
            "deciding": faults.keys().isdisjoint((*SHUTTING, "deciding")),
            "enrolling": service.enrolling.state["active"],
            "door": {
                **settings.door.model_dump(include=set(DoorStatus.model_fields)),
                "reader_place": settings.reader.place,
                "trial": bool(doorkeeper.trial),
                "cards_alone_until": doorkeeper.cards_alone_until,
                "locked_out_s": round(doorkeeper.locked_out_s, 1),
                "lockouts": len(doorkeeper.lockouts()),
            },
            "source": {
                **{name: counts[name] for name in counts.keys() & SourceStatus.model_fields},
                "rate_hz": layout and layout.rate_hz,
                "simulated": layout and layout.simulated,
                "plates": plates_of(layout),
            },
            "equipment": service.equipment(),
            "mqtt_connected": service.mqtt and service.mqtt.connected,
            "backup": {
                "scheduled": settings.backup.folder is not None,
                "last": service.housekeeping.last_backup,
            },
            "retention_days": settings.log.retention_days,
            "stranger_percent": settings.recognition.stranger_percent,
            "disk_free_bytes": shutil.disk_usage(service.store.home).free,
            "dropped": dict(service.drops),
        }
    )


@route("GET", "health", needs=None, gives=Health, also=503)
async def health(call: Call) -> web.Response:
    """The failing parts and no more, since anyone may ask. The status is 503 if there are any."""
    faults = sorted(call.service.faults.current())
    answer = Health.model_validate({"ok": not faults, "faults": faults})
    return web.json_response(answer.model_dump(), status=503 if faults else 200)


@route("GET", "status")
async def status(call: Call) -> DeviceStatus:
    """The device, its door and its plates."""
    return status_of(call.service)
