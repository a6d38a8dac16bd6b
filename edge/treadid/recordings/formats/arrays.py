"""NumPy arrays and data frames, which are read just as a table with the same numbers is."""

from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from treadid.errors import RecordingError
from treadid.recordings.geometry import Axes
from treadid.recordings.options import FileReading
from treadid.recordings.stream import Stream, samples_of_array
from treadid.recordings.tabular.columns import find_plates, in_numbered_order
from treadid.recordings.tabular.table import ForceTable, signal_columns, stream_table
from treadid.signals import FZ, LOADS, MX

_NAMES_BY_WIDTH = {6: LOADS, 3: LOADS[:MX], 1: LOADS[FZ:MX]}


def read(
    signals: ArrayLike | Mapping[str, ArrayLike], rate_hz: float, reading: FileReading
) -> Stream:
    """Read an array of (samples, plates, channels), or columns by name."""
    if not isinstance(rate_hz, Real) or not rate_hz:
        raise RecordingError(f"its rate is {rate_hz!r}. Give rate_hz as a number, such as 1000")
    # A data frame is not a Mapping, so look for `keys` instead.
    is_named = hasattr(signals, "keys")
    named: Any = signals if is_named else _named(_numbers(signals))
    keys = list(named.keys())
    layout = in_numbered_order(find_plates(list(map(str, keys))))
    used = signal_columns(layout)
    columns = [_numbers(named[keys[at]]) for at in used]
    if len({column.shape for column in columns}) > 1 or columns[0].ndim != 1 or not columns[0].size:
        raise RecordingError("the columns differ in length, or are not lists of samples")
    plates = [plate.moved(used.index) for plate in layout]
    table = ForceTable(samples_of_array(np.column_stack(columns)), plates, float(rate_hz))
    # A bare array is in treadid's own frame and units, where a foot's Fz is positive.
    if not is_named and sum(np.nansum(named[key]) for key in keys if key.startswith("Fz")) > 0:
        table = replace(table, axes=Axes.OWN, in_newtons=True)
    return stream_table(table, reading)


def _numbers(values: Any) -> np.ndarray:
    try:
        return np.asarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise RecordingError(f"the signals are not an array of numbers ({error})") from error


def _named(loads: np.ndarray) -> dict[str, np.ndarray]:
    """Split an array into columns, named Fx1, Fy1 and so on."""
    if loads.ndim != 3 or loads.shape[2] not in _NAMES_BY_WIDTH:
        raise RecordingError(
            f"the array has shape {loads.shape}. Give (samples, plates, 6) for Fx Fy Fz Mx My Mz, "
            "3 for the forces or 1 for Fz; or a dict of columns such as Fz1 and Fz2"
        )
    return {
        f"{name}{plate + 1}": loads[:, plate, at]
        for plate in range(loads.shape[1])
        for at, name in enumerate(_NAMES_BY_WIDTH[loads.shape[2]])
    }
