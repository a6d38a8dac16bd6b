"""What a dataset must satisfy. Each check raises DatasetError with the cause."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadid.datasets import sides
from treadid.errors import DatasetError
from treadid.gait.features import Features
from treadid.gait.step import FEET
from treadid.signals import CHANNELS

MIN_FRAMES = 8

# Each key with a row a pass: the NumPy kinds it may have, what to call them, and a row's shape.
COLUMNS: dict[str, tuple[str, str, tuple[int, ...]]] = {
    "person": ("U", "text", ()),
    "session": ("Uiu", "text or whole numbers", ()),
    "speed": ("Uiu", "text or whole numbers", ()),
    "footwear": ("Uiu", "text or whole numbers", ()),
    "same_footwear": ("b", "true or false", ()),
    "recording": ("Uiu", "text or whole numbers", ()),
    "first_foot": ("U", "text", ()),
    "stance_s": ("fiu", "numbers", (2,)),
    "step_s": ("fiu", "numbers", ()),
    "body_weight_n": ("fiu", "numbers", ()),
    "fold": ("iu", "whole numbers", ()),
    "fingerprint": ("U", "text", ()),
}
UNLABELLED = "unknown"
LABEL_PREFIX = "label_"  # of the key of any further label
MEASURES = ("stance_s", "step_s", "body_weight_n")


def check(dataset: Features, columns: Mapping[str, NDArray[Any]]) -> None:
    _check_curves(dataset)
    for key, column in columns.items():
        _check_column(key, column, len(dataset))
    absent = absent_feet(dataset)
    _check_numbers(dataset, absent)
    _check_values(columns, absent)


def absent_feet(dataset: Features) -> NDArray[np.bool_]:
    """Mark (rows, 2). A foot is absent only if every row is a single step, that of `first_foot`."""
    blank = np.isnan(dataset.curves[:, :, 0]).all(axis=-1)
    if dataset.first_foot is None:
        return np.zeros_like(blank)
    others = (dataset.first_foot == "right")[:, None] != [False, True]
    return others & bool(np.array_equal(blank, others))


def _check_curves(dataset: Features) -> None:
    curves, channels = dataset.curves, dataset.channels
    if curves.ndim != 4 or curves.shape[1] != 2 or curves.dtype.kind != "f":
        raise DatasetError(
            f"'curves' is {curves.dtype} {curves.shape}; "
            "it must be floats of shape (passes, 2, channels, frames)"
        )
    if not channels or len(set(channels)) < len(channels) or not set(channels) <= set(CHANNELS):
        raise DatasetError(
            f"'channels' is {list(channels)}; use each of {' '.join(CHANNELS)} at most once"
        )
    if curves.shape[2] != len(channels):
        raise DatasetError(
            f"'curves' has {curves.shape[2]} channels but 'channels' names {len(channels)}: "
            "a channel is missing from one of them"
        )
    if not len(curves):
        raise DatasetError("there are no passes")
    if curves.shape[-1] < MIN_FRAMES:
        raise DatasetError(f"a stance has {curves.shape[-1]} frames; it needs {MIN_FRAMES} or more")
    if dataset.unit not in ("N", "BW"):
        raise DatasetError(f"'unit' is {dataset.unit!r}; it must be 'N' or 'BW'")


def _check_numbers(dataset: Features, absent: NDArray[np.bool_]) -> None:
    channels = dataset.channels
    # Each curve's extremes tell as much as its every value, without a copy of them all.
    extreme = np.maximum(dataset.curves.max(axis=-1), -dataset.curves.min(axis=-1))
    sound = extreme <= np.finfo(np.float32).max
    if len(bad := np.argwhere(~(sound | absent[..., None]))):
        row, foot, channel = bad[0]
        raise DatasetError(
            f"'curves' has NaN or infinity, first in row {row} ({FEET[foot]} foot, "
            f"{channels[channel]}); drop those passes or that channel"
        )


def _check_column(key: str, column: NDArray[Any], passes: int) -> None:
    kinds, kinds_in_words, row_shape = COLUMNS.get(key, COLUMNS["session"])
    if column.shape != (passes, *row_shape):
        raise DatasetError(
            f"rows are misaligned: 'curves' has {passes} passes, so '{key}' must have shape "
            f"{(passes, *row_shape)}, not {column.shape}"
        )
    if column.dtype.kind not in kinds:
        raise DatasetError(f"'{key}' is {column.dtype}; it must hold {kinds_in_words}")


def _check_values(columns: Mapping[str, NDArray[Any]], absent: NDArray[np.bool_]) -> None:
    def refuse(key: str, bad: NDArray[np.bool_], rule: str) -> None:
        if bad.any():
            row = np.argwhere(bad)[0, 0]
            raise DatasetError(f"'{key}' is {columns[key][row].tolist()!r} in row {row}; {rule}")

    refuse("person", np.strings.strip(columns["person"]) == "", "every pass needs a person")
    if "first_foot" in columns:
        named = np.isin(columns["first_foot"], (*FEET, sides.UNKNOWN))
        refuse("first_foot", ~named, "use left or right, or '' if the sides are unknown")
    if "fold" in columns:
        refuse("fold", columns["fold"] < -1, "use 0 and up, or -1 for people never tested")
    for key in MEASURES:
        if key in columns:
            usable = np.isfinite(columns[key]) & (columns[key] > 0)
            usable |= absent if key == "stance_s" else False
            refuse(key, ~usable, "it must be above zero and not NaN, or be left out")
    _, first_row, person = np.unique(columns["person"], return_index=True, return_inverse=True)
    for key in ("fold", "same_footwear"):
        if key in columns:
            differs = columns[key] != columns[key][first_row][person]
            refuse(key, differs, "it must be the same for all of a person's passes")
