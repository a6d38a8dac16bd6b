"""The `[[plates]]` tables: how each make of plate turns its channels into loads on the floor."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from treadid import plates
from treadid.settings.sections import Section
from treadid.signals import ChannelSet, Floats, Plate

_NEWTONS_A_POUND = 4.4482216152605
_METRES_AN_INCH = 0.0254
_SI_FROM = {
    "si": np.ones(6),
    "lb": np.repeat([_NEWTONS_A_POUND, _NEWTONS_A_POUND * _METRES_AN_INCH], 3),
}


def _not_zero(value: float) -> float:
    if value == 0:
        raise ValueError("expected a number other than 0")
    return value


def _independent(rows: tuple[tuple[float, ...], ...]) -> tuple[tuple[float, ...], ...]:
    if np.linalg.matrix_rank(rows) < len(rows):
        raise ValueError("expected six independent rows, but one is zero or repeats others")
    return rows


def _for_each_channel(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value] * 6


_MOST_CELLS = 8
_LEAST_OFF_LINE_M = 0.02  # cells nearer to one line than this cannot place a load
_SIX = Field(min_length=6, max_length=6)
_EIGHT = Field(min_length=8, max_length=8)
_TWELVE = Field(min_length=12, max_length=12)
_Channel = Annotated[int, Field(ge=1, le=64, strict=True)]
_Positive = Annotated[float, Field(gt=0, strict=True)]
_Scale = Annotated[float, Field(strict=True), AfterValidator(_not_zero)]
_OneOrSix = Annotated[tuple[_Positive, ...], _SIX, BeforeValidator(_for_each_channel)]
_Matrix6x6 = Annotated[
    tuple[Annotated[tuple[float, ...], _SIX], ...], _SIX, AfterValidator(_independent)
]
_Matrix6x12 = Annotated[
    tuple[Annotated[tuple[float, ...], _TWELVE], ...], _SIX, AfterValidator(_independent)
]
# The bounds on lengths catch millimetres, which is how calibration sheets give them.
_Position = Annotated[float, Field(ge=-50, le=50)]
_Edge = Annotated[float, Field(ge=0.1, le=3)]
_Offset = Annotated[float, Field(ge=-0.3, le=0.3)]
_Depth = Annotated[float, Field(ge=-0.3, le=0)]
_HalfSpacing = Annotated[float, Field(gt=0, le=1.5)]

_SixChannels = Annotated[
    tuple[_Channel, ...], _SIX, Field(description="The ADC inputs of Fx Fy Fz Mx My Mz, from 1.")
]
_Origin = Annotated[
    tuple[_Offset, _Offset, _Depth],
    Field(description="From the sensor to the middle of the surface, in plate axes (z is down)."),
]
_MatrixUnits = Annotated[
    Literal["si", "lb"],
    Field(description='What the matrix yields: "si" for N and N*m, "lb" for lb and lb*in.'),
]


class Placement(Section):
    """What every make of plate has."""

    centre_m: tuple[_Position, _Position] = Field(
        default=(0, 0), description="The middle of the plate, as x and y on the floor."
    )
    size_m: tuple[_Edge, _Edge] = Field(description="Along the plate's own x and y.")
    rotation_deg: float = Field(
        default=0,
        ge=-360,
        le=360,
        description="From the floor's x axis to the plate's, anticlockwise from above.",
    )
    measures: ChannelSet = Field(
        default=ChannelSet.SIX_AXIS,
        description='The most that is used of it: "six_axis", "forces", "fz_cop" or "fz".',
    )
    zero: Annotated[tuple[float, ...], _SIX] = Field(
        default=(0,) * 6, description="The empty plate's loads; `treadid calibrate` sets them."
    )
    correction: float = Field(
        default=1, ge=0.8, le=1.25, description="Multiplies all loads; `treadid calibrate` sets it."
    )

    def sensed(self) -> ChannelSet:
        """Return all that this plate could measure."""
        return ChannelSet.SIX_AXIS

    def sensor_matrix(self) -> Floats:
        """Return (6, the plate's channels), giving loads about the sensor, in the plate's axes."""
        raise NotImplementedError

    def surface_m(self) -> tuple[float, float, float]:
        """Return the middle of the surface, as seen from the sensor."""
        return (0, 0, 0)

    def floor_matrix(self) -> Floats:
        """Return (6, the plate's channels), giving loads in the floor's frame."""
        plate = self.plate()
        # Unused loads are dropped before the moments are moved to the surface as well as after.
        # Otherwise unused shear would leak into the moments, by the sensor's depth.
        kept = np.diag(plates.measured(plate.channels))
        own = kept @ plates.six_channel(self.surface_m()) @ kept @ self.sensor_matrix()
        return self.correction * plates.to_floor(plate.yaw_rad) @ own

    def plate(self) -> Plate:
        yaw_rad = math.radians(self.rotation_deg)
        return Plate(self.centre_m, self.size_m, yaw_rad, self.measures & self.sensed())


class _SunkenSensor(Placement):  # a plate with one sensor, which may lie below its surface
    origin_m: _Origin = (0, 0, 0)

    def surface_m(self) -> tuple[float, float, float]:
        return self.origin_m


class AmtiPlate(_SunkenSensor):
    type: Literal["amti"]
    channels: _SixChannels
    output: Literal["msa6", "conditioned"] = Field(
        description='"msa6" needs matrix, gain and excitation_v. "conditioned" means that the '
        "amplifier has applied the matrix, and needs sensitivity_mv instead."
    )
    matrix: _Matrix6x6 | None = Field(
        default=None,
        description="The calibration sheet's matrix: a row a load, a column a channel.",
    )
    matrix_units: _MatrixUnits = "si"
    gain: _OneOrSix | None = Field(
        default=None, description="The amplifier's gain: one for all channels, or six."
    )
    excitation_v: _OneOrSix | None = Field(
        default=None, description="The bridge excitation: one for all channels, or six."
    )
    sensitivity_mv: Annotated[tuple[_Scale, ...], _SIX] | None = Field(
        default=None,
        description="Millivolts for each N or N*m of Fx Fy Fz Mx My Mz.",
        examples=[[5, 5, 2, 10, 10, 20]],
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        raw = ["matrix", "gain", "excitation_v"]
        needed = raw if self.output == "msa6" else ["sensitivity_mv"]
        for key in (*raw, "sensitivity_mv"):
            if key in needed and getattr(self, key) is None:
                raise ValueError(f'output = "{self.output}" needs the key {key}')
            if key not in needed and getattr(self, key) is not None:
                raise ValueError(f'output = "{self.output}" does not use the key {key}; remove it')
        return self

    def sensor_matrix(self) -> Floats:
        if self.sensitivity_mv is not None:
            return np.diag(1000 / np.array(self.sensitivity_mv))
        # The sheet's matrix takes microvolts for each volt of excitation, before the gain.
        volts = 1e-6 * np.array(self.excitation_v) * np.array(self.gain)
        return _SI_FROM[self.matrix_units][:, None] * np.array(self.matrix) / volts


class BertecPlate(_SunkenSensor):
    type: Literal["bertec"]
    channels: _SixChannels
    scales: Annotated[tuple[_Scale, ...], _SIX] = Field(
        description="N or N*m for each volt of Fx Fy Fz Mx My Mz at gain 1, from the data sheet."
    )
    gain: _OneOrSix = Field(
        default=(1,) * 6, description="The amplifier's gain: one for all channels, or six."
    )

    def sensor_matrix(self) -> Floats:
        return np.diag(np.divide(self.scales, self.gain))


class KistlerPlate(Placement):
    type: Literal["kistler"]
    channels: Annotated[tuple[_Channel, ...], _EIGHT] = Field(
        description="The ADC inputs of fx12 fx34 fy14 fy23 fz1 fz2 fz3 fz4, from 1."
    )
    scales: Annotated[tuple[_Scale, ...], _EIGHT] = Field(
        description="N for each volt of those channels, at the amplifier's chosen range."
    )
    a_m: _HalfSpacing = Field(description="Half the spacing of the sensors along the plate's x.")
    b_m: _HalfSpacing = Field(description="Half the spacing of the sensors along the plate's y.")
    az0_m: _Depth = Field(description="From the sensors up to the surface, so negative.")

    def sensor_matrix(self) -> Floats:
        return plates.kistler(self.a_m, self.b_m, 0) @ np.diag(self.scales)

    def surface_m(self) -> tuple[float, float, float]:
        return (0, 0, self.az0_m)


class AccuswayPlate(_SunkenSensor):
    type: Literal["accusway"]
    matrix: _Matrix6x12 = Field(
        description="The plate's calibration matrix: a row a load, a column a channel, for a count."
    )
    matrix_units: _MatrixUnits

    @property
    def channels(self) -> tuple[int, ...]:
        return tuple(range(1, 13))

    def sensor_matrix(self) -> Floats:
        return _SI_FROM[self.matrix_units][:, None] * np.array(self.matrix)


class CellsPlate(Placement):
    """A stiff top on load cells that bear vertical force only."""

    type: Literal["cells"]
    channels: Annotated[tuple[_Channel, ...], Field(min_length=1, max_length=_MOST_CELLS)] = Field(
        description="Each cell's ADC input, or its place in a line of numbers, from 1."
    )
    scales: tuple[_Scale, ...] = Field(
        description="N for each volt or printed unit of each cell; `treadid calibrate` finds them."
    )
    places_m: tuple[tuple[_Position, _Position], ...] = Field(
        default=(),
        description="Each cell's x and y from the tile's middle, seen from above. `treadid "
        "calibrate` finds which is where. Without them the tile gives Fz alone.",
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        cells = len(self.channels)
        for key, found in [("scales", len(self.scales)), ("places_m", len(self.places_m))]:
            if found != cells and (found or key == "scales"):
                raise ValueError(f"expected {cells} {key}, one a channel, but found {found}")
        if self.places_m and (np.abs(self.places_m) > self.size_m).any():
            raise ValueError("places_m lie far outside size_m. They are metres from the middle")
        return self

    def sensed(self) -> ChannelSet:
        if len(self.places_m) < 3:
            return ChannelSet.FZ
        about_middle_m = self.places_m - np.mean(self.places_m, axis=0)
        spans_area = np.linalg.matrix_rank(about_middle_m, tol=_LEAST_OFF_LINE_M) == 2
        return ChannelSet.of(shear=False, cop=bool(spans_area))

    def sensor_matrix(self) -> Floats:
        places_m = np.array(self.places_m or [(0, 0)] * len(self.scales), np.float64)
        return plates.load_cells(places_m) * self.scales


PlateSettings = AmtiPlate | BertecPlate | KistlerPlate | AccuswayPlate | CellsPlate
PLATE_TYPES: dict[str, type[PlateSettings]] = {
    "amti": AmtiPlate,
    "bertec": BertecPlate,
    "kistler": KistlerPlate,
    "accusway": AccuswayPlate,
    "cells": CellsPlate,
}
