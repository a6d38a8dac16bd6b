"""How a dataset stores steps whose side the plates did not show.

Such a row has a blank `first_foot`. Its first step lies where a left foot would, and its second,
mirrored, where a right foot would. So the row keeps the order walked, and claims no side.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadid.gait.features import MIRRORED, Features, features_of
from treadid.gait.step import FEET, Pass, Side

UNKNOWN = ""


def stored(passes: Sequence[Pass]) -> Features:
    """Return the passes as a dataset's rows."""
    known = [all(step.side_known for step in walk.steps) for walk in passes]
    features = features_of(
        [walk if own else _left_first(walk) for walk, own in zip(passes, known, strict=True)]
    )
    return replace(features, first_foot=np.where(known, np.array(features.first_foot), UNKNOWN))


def _left_first(walk: Pass) -> Pass:
    steps = (replace(step, side=foot) for step, foot in zip(walk.steps, FEET, strict=False))
    return replace(walk, steps=tuple(steps))


def unknown(features: Features) -> NDArray[np.bool_]:
    """Mark the rows that have no side."""
    if features.first_foot is None:
        return np.zeros(len(features), bool)
    return features.first_foot == UNKNOWN


def stored_as(steps: Features, foot: Side) -> NDArray[np.bool_]:
    """Mark the single steps that lie in this foot's place."""
    return np.asarray((steps.first_foot == "right") == (foot == "right"))


def unmirror(steps: NDArray[Any], channels: Sequence[str], which: NDArray[np.bool_]) -> None:
    """Undo the mirror of some of (steps, channels, frames), in place."""
    steps[np.ix_(which, np.isin(channels, MIRRORED))] *= -1


def notes_on(first_foot: NDArray[np.str_], files: Sequence[str]) -> list[str]:
    rows = np.flatnonzero(first_foot == UNKNOWN)
    return [
        f"Nothing shows which foot is which in {len(rows)} of the {len(files)} rows, first in "
        f"{files[row]}, so their side is left blank. Sides need Fx and Fy, or the centre of "
        "pressure with each plate's place and size (--plate-centre, --plate-size)."
        for row in rows[:1]
    ]
