"""Routes for the state of the device: its health, its status and its Prometheus metrics.

Health and status do not read the gallery, since that may be the part that has failed.
"""

import shutil
import time
from collections.abc import Iterator, Mapping
from functools import cache
from importlib.metadata import version
from typing import get_args

from fastapi import Request, Response
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from treadid.console.routing import Call, answers_text, api_router, needs
from treadid.console.schemas import Answer, Time, with_fields_of
from treadid.door.outcomes import Outcome
from treadid.service.broadcast import plates_of
from treadid.service.daemon import Service
from treadid.service.faults import SHUTTING, Component
from treadid.sources.source import SourceHealth

# The counters of the plates' source, each with its help text for Prometheus.
_SOURCE_COUNTS = {
    "samples": "Samples received.",
    "lost_samples": "Samples that the stream's counter shows to be missing.",
    "bad_frames": "Frames that failed their check.",
    "skipped_bytes": "Bytes that were no part of a frame.",
    "reconnects": "Times that the source came back.",
    "restarts": "Times that the source's counter began anew.",
}

router = api_router("status")
metrics_router = api_router("metrics", prefix="")

_installed_version = cache(version)


class Health(Answer):
    ok: bool
    faults: list[str]
    """The parts that fail. `deciding` means that the door has stopped answering walks."""


class DoorStatus(Answer):
    name: str
    trial: bool
    """The door is in trial mode, by its settings or because a restore is not yet confirmed."""
    shadow: bool
    """During the trial, every card is passed on to the panel."""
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


@with_fields_of(SourceHealth, "connected", *_SOURCE_COUNTS)
class SourceStatus(Answer):
    rate_hz: float | None
    simulated: bool | None
    plates: list[PlatePlace]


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
    """Gather the status, which both its route and the stream send."""
    settings, doorkeeper, layout = service.settings, service.doorkeeper, service.acquisition.layout
    counts, faults = vars(service.acquisition.health), service.faults.current()
    return DeviceStatus.model_validate(
        {
            "version": _installed_version("treadid"),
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


@router.get("/health", responses={503: {"model": Health}})
@needs(None)
async def health(call: Call, response: Response) -> Health:
    """Which parts fail, without details since anyone may ask. The status is 503 if any does."""
    faults = sorted(call.service.faults.current())
    response.status_code = 503 if faults else 200
    return Health.model_validate({"ok": not faults, "faults": faults})


@router.get("/status")
async def status(call: Call) -> DeviceStatus:
    """The device, its door and its plates."""
    return status_of(call.service)


class _ServiceCollector(Collector):
    """Reads the service's counters for Prometheus. Every label is a fixed code, never a name."""

    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service = self._service
        health, faults = service.acquisition.health, service.faults.current()
        outcomes = {str(outcome): service.doorkeeper.outcomes[outcome] for outcome in Outcome}
        yield _counter("decisions", "Decisions made.", "decision", service.decisions)
        yield _counter("door_verdicts", "What the door did.", "verdict", outcomes)
        yield _counter("dropped", "Items that a queue dropped.", "queue", service.drops)
        for name, text in _SOURCE_COUNTS.items():
            yield CounterMetricFamily(f"treadid_source_{name}", text, getattr(health, name))
        failing = GaugeMetricFamily("treadid_fault", "1 while a part fails.", labels=["part"])
        for component in get_args(Component):
            failing.add_metric([component], component in faults)
        yield failing
        yield _gauge("source_connected", "1 while samples arrive.", health.connected)
        yield _gauge("locked_out", "1 during a lock-out.", service.doorkeeper.locked_out_s > 0)
        yield _gauge("people", "People enrolled.", service.store.count_people())
        if last := service.housekeeping.last_backup:
            yield _gauge("last_backup_timestamp_seconds", "When the last backup was made.", last)


@metrics_router.get("/metrics", **answers_text("text/plain"))
@needs("metrics")
def metrics(call: Call, request: Request) -> Response:
    """Prometheus metrics, each with its help text. No label holds a name."""
    registry = CollectorRegistry()
    registry.register(_ServiceCollector(call.service))
    ProcessCollector(registry=registry)
    encode, content_type = choose_encoder(request.headers.get("Accept", ""))
    return Response(encode(registry), headers={"Content-Type": content_type})


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"treadid_{name}", text, value)


def _counter(name: str, text: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(f"treadid_{name}", text, labels=[label])
    for key, count in counts.items():
        family.add_metric([key], count)
    return family
