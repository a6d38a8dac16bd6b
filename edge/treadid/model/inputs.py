"""Converts features into what a model's graph reads. Training and the device both use it."""

from collections.abc import Iterator
from dataclasses import fields
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadid.errors import ModelError
from treadid.gait.features import MIRRORED, Features
from treadid.gait.step import Side
from treadid.model.metadata import Inputs

Floats32 = NDArray[np.float32]

# The columns of the graph's `context` input. An unknown value is NaN. `in_newtons` is 1, or 0 if
# the loads are in body weights.
CONTEXT = ("left_stance_s", "right_stance_s", "step_s", "body_weight_n", "in_newtons")
_LENGTH_CHANNELS = ("Cx", "Cy")  # in metres, whatever the unit of the loads
BATCH_PASSES = 256  # bounds the memory that a large dataset or network takes


def graph_inputs(
    inputs: Inputs, features: Features, foot: Side | None = None
) -> dict[str, Floats32]:
    """Return the graph's inputs by name: `curves`, and `context` if the model reads that.

    With `foot`, everything that depends on the other foot is NaN. Raises ModelError, naming what
    the data lacks.
    """
    if foot and not inputs.one_step:
        raise ModelError("this model needs two steps. Use a model of the `default` recipe.")
    names = inputs.channels + inputs.optional_channels
    rows, absent = _channel_rows(inputs.channels, inputs.optional_channels, features.channels)
    curves = features.curves.take(rows, axis=2).astype(np.float32, copy=False)
    if curves.shape[3] != inputs.frames:
        # One large product is faster than the small one for each foot that NumPy would do.
        rows_of_frames = curves.reshape(-1, curves.shape[3])
        resampled = rows_of_frames @ _interpolation(curves.shape[3], inputs.frames)
        curves = resampled.reshape(*curves.shape[:3], inputs.frames)
    if absent:
        curves[:, :, absent] = np.nan
    unit = _convert_unit(curves, names, features, inputs.unit)
    if inputs.order == "walked":
        _restore_order_walked(curves, names, features)
    if foot:
        curves[:, int(foot == "left")] = np.nan
    if not inputs.context:
        return {"curves": curves}
    return {"curves": curves, "context": _context(features, unit, foot)}


def input_batches(
    inputs: Inputs, features: Features, foot: Side | None = None, passes: int = BATCH_PASSES
) -> Iterator[dict[str, Floats32]]:
    """Yield `graph_inputs` for a few passes at a time."""
    for start in range(0, len(features), passes):
        yield graph_inputs(inputs, passes_of(features, slice(start, start + passes)), foot)


def passes_of(features: Features, rows: slice) -> Features:
    """Return the features of some of the passes."""
    columns: dict[str, Any] = {f.name: getattr(features, f.name) for f in fields(Features)}
    columns |= {name: x[rows] for name, x in columns.items() if isinstance(x, np.ndarray)}
    return Features(**columns)


@lru_cache
def _channel_rows(
    required: tuple[str, ...], optional: tuple[str, ...], present: tuple[str, ...]
) -> tuple[NDArray[np.intp], list[int]]:
    """Return where the data has each of the model's channels, and which of them it lacks."""
    if missing := [name for name in required if name not in present]:
        raise ModelError(
            f"the model needs {' '.join(missing)}, and the data has only {' '.join(present)}. "
            "Use a model trained on these channels."
        )
    names = required + optional
    rows = np.array([present.index(name) if name in present else 0 for name in names])
    return rows, [row for row, name in enumerate(names) if name not in present]


@lru_cache
def _interpolation(frames: int, wanted: int) -> Floats32:
    """Return the (frames, wanted) matrix that resamples a curve by linear interpolation."""
    distance = np.arange(frames)[:, None] - np.linspace(0, frames - 1, wanted)
    return np.maximum(1 - np.abs(distance), 0).astype(np.float32)


def _convert_unit(curves: Floats32, names: tuple[str, ...], features: Features, unit: str) -> str:
    """Scale the loads in place, and return the unit that they are then in."""
    if unit == "any":
        unit = features.unit if features.body_weight_n is None else "N"
    if unit == features.unit:
        return unit
    if features.body_weight_n is None:
        raise ModelError(
            f"the model needs forces in {unit}, and the data is in {features.unit} without "
            f"body_weight_n. Add it, or use a model trained on data in {features.unit}."
        )
    scale = features.body_weight_n if unit == "N" else 1 / features.body_weight_n
    curves[:, :, [name not in _LENGTH_CHANNELS for name in names]] *= scale[:, None, None, None]
    return unit


def _restore_order_walked(curves: Floats32, names: tuple[str, ...], features: Features) -> None:
    """Undo the right foot's mirror and put the leading foot first, in place.

    If the data does not say which foot led, the left is taken to.
    """
    curves[:, 1, [name in MIRRORED for name in names]] *= -1
    if features.first_foot is not None:
        right_first = features.first_foot == "right"
        curves[right_first] = curves[right_first, ::-1]


def _context(features: Features, unit: str, foot: Side | None) -> Floats32:
    context = np.empty((len(features), len(CONTEXT)), np.float32)
    context[:, :2] = np.nan if features.stance_s is None else features.stance_s
    context[:, 2] = np.nan if foot or features.step_s is None else features.step_s
    context[:, 3] = np.nan if foot or features.body_weight_n is None else features.body_weight_n
    context[:, 4] = unit == "N"
    if foot:
        context[:, int(foot == "left")] = np.nan
    return context
