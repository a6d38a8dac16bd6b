"""The settings file as a whole."""

import itertools
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from treadid.errors import SettingsError
from treadid.settings.access import ContactSettings, PanelSettings, ReaderSettings, check_pins
from treadid.settings.plates import PlateSettings
from treadid.settings.recognition import RecognitionSettings
from treadid.settings.section import Section
from treadid.settings.service import (
    BackupSettings,
    ConsoleSettings,
    DoorSettings,
    LogSettings,
    MqttSettings,
)
from treadid.signals import Floats, Plate

VERSION = 1
FILE_NAME = "settings.toml"
CHANNELS_AN_ADC = 8  # on the bridge
OVERLAP_TOLERANCE_M = 0.02  # positions come from a tape measure


@dataclass(frozen=True, eq=False)
class Wiring:
    """The plates behind a source that delivers volts."""

    plates: tuple[Plate, ...]
    matrix: Floats  # (plates * 6, channels): loads in the floor's frame for each volt
    zero: Floats  # (plates, 6): what the empty plates read


class BridgeSettings(Section):
    baud: int = Field(
        default=1_000_000, ge=9600, le=12_000_000, description="The speed of the bridge's port."
    )


class Settings(Section):
    version: int = Field(default=VERSION, ge=1, description="The version of this file's format.")
    bridge: BridgeSettings = BridgeSettings()
    recognition: RecognitionSettings = RecognitionSettings()
    door: DoorSettings = DoorSettings()
    reader: ReaderSettings = ReaderSettings()
    panel: PanelSettings = PanelSettings()
    contact: ContactSettings = ContactSettings()
    console: ConsoleSettings = ConsoleSettings()
    mqtt: MqttSettings = MqttSettings()
    log: LogSettings = LogSettings()
    backup: BackupSettings = BackupSettings()
    plates: tuple[Annotated[PlateSettings, Field(discriminator="type")], ...] = ()

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_pins(self.door, self.reader, self.contact)
        if self.door.shadow and not self.panel.port:
            raise ValueError("door.shadow: expected a [panel] with a port, to pass the cards on to")
        used = [channel for plate in self.plates for channel in plate.channels]
        for channel in used:
            if used.count(channel) > 1:
                raise ValueError(
                    f"plates: expected each ADC input once in channels, but {channel} repeats"
                )
        for (i, one), (j, other) in itertools.combinations(enumerate(self.plates, 1), 2):
            if overlap(one, other):
                raise ValueError(
                    f"plates: expected plates {i} and {j} to lie apart, but by their centre_m, "
                    "size_m and rotation_deg they overlap"
                )
        return self

    @property
    def takes_cards(self) -> bool:
        """Whether cards are expected at this door. Any door takes one that comes by HTTP."""
        reader = self.reader
        return bool(self.door.two_factor or reader.type or reader.place or self.mqtt.accept_claims)

    def secret_files(self) -> list[Path]:
        """Return the keys, passwords and certificates that a door needs beside its settings."""
        paths = (
            *(self.reader.key_file, self.panel.key_file),
            *(self.mqtt.password_file, self.mqtt.ca_file),
            *(self.console.tls_certificate, self.console.tls_key),
            self.backup.passphrase_file,
        )
        return [path for path in paths if path]

    def wiring(self, channels: int) -> Wiring:
        """Return how a source with that many channels is wired. Raises SettingsError."""
        if not self.plates:
            raise SettingsError(
                f"this source sends raw readings, and {FILE_NAME} describes no plates. "
                "Write it with `treadid init`, then fill in the [[plates]] tables"
            )
        matrix = np.zeros((len(self.plates), 6, channels))
        for index, plate in enumerate(self.plates):
            if max(plate.channels) > channels:
                raise SettingsError(
                    f"{FILE_NAME}: plates[{index + 1}].channels: expected 1 to {channels}, "
                    f"which is what the source sends, but found {max(plate.channels)}"
                )
            matrix[index][:, np.array(plate.channels) - 1] = plate.floor_matrix()
        return Wiring(
            tuple(plate.plate() for plate in self.plates),
            matrix.reshape(-1, channels),
            np.array([plate.zero for plate in self.plates], np.float64),
        )


def overlap(one: PlateSettings, other: PlateSettings) -> bool:
    """Two rectangles overlap unless the direction of one of their edges separates them."""
    yaws = np.radians([one.rotation_deg, other.rotation_deg])[:, None] + [0, np.pi / 2]
    edges = np.column_stack([np.cos(yaws.ravel()), np.sin(yaws.ravel())])
    reach_m = np.abs(edges @ edges.T) @ np.array([*one.size_m, *other.size_m]) / 2
    apart_m = np.abs(edges @ np.subtract(one.centre_m, other.centre_m))
    return bool((apart_m < reach_m - OVERLAP_TOLERANCE_M).all())
