"""treadid's own bridge on a serial port. docs/reference/protocol.md describes its frames."""

import numpy as np
from numpy.typing import NDArray

from treadid import core, plates
from treadid.core.wire import INT16_RAIL, wrapped
from treadid.errors import SettingsError, SourceError
from treadid.settings import Settings
from treadid.settings.file import CHANNELS_AN_ADC
from treadid.signals import Layout
from treadid.sources.connection import Reconnecting
from treadid.sources.converter import Converter, RawBlock
from treadid.sources.port import Port, PortConnection
from treadid.sources.source import SourceHealth

# Samples cannot be converted before a description arrives, which a bridge sends every second.
_MAX_WAITING_SAMPLES = 20_000


def open(url: str, settings: Settings) -> Reconnecting:
    # The stream outlives each connection, so that samples missed while unplugged are counted.
    stream = BridgeStream(settings)

    def connect(health: SourceHealth) -> PortConnection:
        port = Port(url, settings.bridge.baud)
        return PortConnection(port, lambda data, _: stream.feed(data, health))

    return Reconnecting(url, connect)


class BridgeStream:
    """Turns a bridge's bytes, cut anywhere, into blocks."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._decoder = core.FrameDecoder()
        self._counted = self._decoder.stats
        self._described: tuple[core.Description, Converter] | None = None
        self._last_scan = np.zeros((1, 0), np.int16)
        self._waiting: list[core.Samples] = []

    def feed(self, data: bytes, health: SourceHealth) -> list[RawBlock]:
        """Return the blocks that these bytes complete. Raises SourceError or SettingsError."""
        messages = self._decoder.feed(data)
        self._count(health)
        blocks: list[RawBlock] = []
        for message in messages:
            if isinstance(message, core.Status):
                self._report_adcs(message, health)
                continue
            if isinstance(message, core.Samples):
                self._hold(message, health)
            elif self._described is None or message != self._described[0]:
                self._described = message, self._converter(message)
            blocks += self._release()
        return blocks

    def _count(self, health: SourceHealth) -> None:
        """Add the decoder's losses to `health`, and refuse another version of the protocol."""
        before, now = self._counted, self._decoder.stats
        health.bad_frames += now.bad_frames - before.bad_frames
        health.skipped_bytes += now.skipped_bytes - before.skipped_bytes
        health.lost_samples += now.lost_samples - before.lost_samples
        self._counted = now
        if now.foreign_version is not None:
            self._decoder = core.FrameDecoder()
            self._counted, self._described = self._decoder.stats, None
            raise SourceError(
                f"the bridge speaks version {now.foreign_version} of the protocol, which this "
                "treadid does not. Upgrade treadid, or flash the firmware that came with it"
            )

    def _hold(self, samples: core.Samples, health: SourceHealth) -> None:
        """Keep samples until a description from the same boot has arrived."""
        waiting = sum(len(held.counts) for held in self._waiting)
        if samples.restarted or waiting > _MAX_WAITING_SAMPLES:
            health.lost_samples += waiting
            self._waiting.clear()
        if samples.restarted:
            health.restarts += 1
            health.lost_samples += samples.first_sample  # a bridge counts from 0 when it boots
        self._waiting.append(samples)

    def _release(self) -> list[RawBlock]:
        if self._described is None or not self._waiting:
            return []
        description, converter = self._described
        if description.boot_id != self._waiting[0].boot_id:
            return []
        ready, self._waiting = self._waiting, []
        if any(held.counts.shape[1] != len(description.scales) for held in ready):
            raise SourceError(
                f"the bridge describes {len(description.scales)} channels but sends another "
                "number. Correct its firmware: see docs/reference/protocol.md"
            )
        return [
            converter.block(held.first_sample, self._unwrapped(held), held.restarted)
            for held in ready
        ]

    def _unwrapped(self, samples: core.Samples) -> NDArray[np.int16]:
        """Return the counts, with any that overflowed and wrapped round set to the rail."""
        counts, before = samples.counts, self._last_scan
        self._last_scan = counts[-1:]
        if samples.restarted or before.shape[1] != counts.shape[1]:
            before = counts[:1]
        if max(counts.max(), -int(counts.min())) < INT16_RAIL / 2:
            return counts
        return np.where(wrapped(np.concatenate([before, counts]))[1:], np.int16(INT16_RAIL), counts)

    def _converter(self, description: core.Description) -> Converter:
        rate_hz, scales = description.rate_hz, np.array(description.scales)
        if not (core.MIN_RATE_HZ <= rate_hz <= core.MAX_RATE_HZ and np.isfinite(scales).all()):
            raise SourceError(
                f"the bridge describes a rate ({rate_hz:g} Hz) or scales that cannot be used. "
                f"Its firmware must give finite scales and {core.MIN_RATE_HZ:g} to "
                f"{core.MAX_RATE_HZ:g} Hz"
            )
        if not description.plates:
            self._check_front_end(description)
            return Converter.from_settings(self._settings, rate_hz, scales, description.simulated)
        measured = np.concatenate([plates.measured(plate.channels) for plate in description.plates])
        layout = Layout(rate_hz, description.plates, description.simulated)
        return Converter(layout, np.diag(scales * measured))

    def _check_front_end(self, description: core.Description) -> None:
        others = [plate.type for plate in self._settings.plates if plate.type != "cells"]
        if description.load_cells and others:
            raise SettingsError(
                f'this bridge reads load cells, but the settings have type = "{others[0]}". '
                "Replace the [[plates]] tables with those of `treadid init --plates cells`"
            )

    def _report_adcs(self, status: core.Status, health: SourceHealth) -> None:
        if self._described is None:
            return
        # Only the ADCs in use matter: a bridge for one plate has no second one.
        used = np.flatnonzero(self._described[1].matrix.any(axis=0)) // CHANNELS_AN_ADC
        dead = [chr(ord("A") + adc) for adc in set(used.tolist()) if status.dead_adcs >> adc & 1]
        fault = (
            f"the bridge's ADC {' and '.join(sorted(dead))} does not answer. "
            "Check its power and its wires to the bridge"
        )
        health.report("adc", fault if dead else None)
