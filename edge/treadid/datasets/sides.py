"""How a dataset stores a row whose steps are not known to be left or right.

Such a row has a blank `first_foot`. Its first step is stored in the left foot's place, and its
second, mirrored, in the right foot's. So the row keeps the order walked, and claims no side.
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
    known = [all(step.side_known for step in pass_.steps) for pass_ in passes]
    features = features_of(
        [pass_ if own else _left_first(pass_) for pass_, own in zip(passes, known, strict=True)]
    )
    return replace(features, first_foot=np.where(known, np.array(features.first_foot), UNKNOWN))


def unknown(features: Features) -> NDArray[np.bool_]:
    """Mark the rows that have no side."""
    if features.first_foot is None:
        return np.zeros(len(features), bool)
    return features.first_foot == UNKNOWN


def stored_as(steps: Features, foot: Side) -> NDArray[np.bool_]:
    """Mark the rows of single steps whose step is stored in this foot's place."""
    return np.asarray((steps.first_foot == "right") == (foot == "right"))


def unmirror(steps: NDArray[Any], channels: Sequence[str], which: NDArray[np.bool_]) -> None:
    """Undo the mirroring of the steps that `which` marks in (steps, channels, frames), in place."""
    steps[np.ix_(which, np.isin(channels, MIRRORED))] *= -1


def notes_on(first_foot: NDArray[np.str_], files: Sequence[str]) -> list[str]:
    """Return a note if any row has no side. `files` names each row's recording."""
    rows = np.flatnonzero(first_foot == UNKNOWN)
    return [
        f"Nothing shows which foot is which in {len(rows)} of the {len(files)} rows, first in "
        f"{files[row]}, so their side is left blank. Sides need Fx and Fy, or the centre of "
        "pressure with each plate's place and size (--plate-centre, --plate-size)."
        for row in rows[:1]
    ]


def _left_first(pass_: Pass) -> Pass:
    steps = (replace(step, side=foot) for step, foot in zip(pass_.steps, FEET, strict=False))
    return replace(pass_, steps=tuple(steps))
