"""Prometheus metrics. Every label is a fixed code, never a name."""

from collections.abc import Iterator, Mapping
from typing import get_args

from aiohttp import web
from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from treadid.console.endpoints import Call, Routes
from treadid.door.outcomes import Outcome
from treadid.service.daemon import Service
from treadid.service.faults import Component

SOURCE_COUNTS = {
    "samples": "Samples received.",
    "lost_samples": "Samples that the stream's counter shows to be missing.",
    "bad_frames": "Frames that failed their check.",
    "skipped_bytes": "Bytes that were no part of a frame.",
    "reconnects": "Times that the source came back.",
    "restarts": "Times that the source's counter began anew.",
}

route = Routes()


class ServiceCollector(Collector):
    def __init__(self, service: Service) -> None:
        self._service = service

    def collect(self) -> Iterator[Metric]:
        service = self._service
        health, faults = service.acquisition.health, service.faults.current()
        verdicts = {str(verdict): service.doorkeeper.verdicts[verdict] for verdict in Outcome}
        yield _counter("decisions", "Decisions made.", "decision", service.decisions)
        yield _counter("door_verdicts", "What the door did.", "verdict", verdicts)
        yield _counter("dropped", "Items that a queue dropped.", "queue", service.drops)
        for name, text in SOURCE_COUNTS.items():
            yield CounterMetricFamily(f"treadid_source_{name}", text, getattr(health, name))
        failing = GaugeMetricFamily("treadid_fault", "1 while a part fails.", labels=["part"])
        for part in get_args(Component):
            failing.add_metric([part], part in faults)
        yield failing
        yield _gauge("source_connected", "1 while samples arrive.", health.connected)
        yield _gauge("locked_out", "1 during a lock-out.", service.doorkeeper.locked_out_s > 0)
        yield _gauge("people", "People enrolled.", service.store.count_people())
        if last := service.housekeeping.last_backup:
            yield _gauge("last_backup_timestamp_seconds", "When the last backup was made.", last)


@route("GET", "/metrics", needs="metrics", gives=str, media="text/plain")
def metrics(call: Call) -> web.Response:
    """Prometheus metrics, each with its help text. No label holds a name."""
    registry = CollectorRegistry()
    registry.register(ServiceCollector(call.service))
    ProcessCollector(registry=registry)
    encode, content_type = choose_encoder(call.request.headers.get("Accept", ""))
    return web.Response(body=encode(registry), headers={"Content-Type": content_type})


def _gauge(name: str, text: str, value: float) -> Metric:
    return GaugeMetricFamily(f"treadid_{name}", text, value)


def _counter(name: str, text: str, label: str, counts: Mapping[str, int]) -> Metric:
    family = CounterMetricFamily(f"treadid_{name}", text, labels=[label])
    for key, count in counts.items():
        family.add_metric([key], count)
    return family
