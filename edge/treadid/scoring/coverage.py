"""What a floor showed of a step besides its vertical force, and so which values can be compared.

A coverage is a set of bits, so `one & other` is what two steps share.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from treadid.model.metadata import ModelInfo, Part
from treadid.signals import ChannelSet

SIDE = 1  # whether the foot was the left or the right
COP = 2
SHEAR = 4
EVERYTHING = SIDE | COP | SHEAR
# What plates can give, poorest first. Shear always shows the side.
COVERAGES = (0, SIDE, COP, COP | SIDE, SHEAR | SIDE, EVERYTHING)


def coverage_of(channels: ChannelSet, side_known: bool) -> int:
    return SHEAR * channels.has_shear | COP * channels.has_cop | SIDE * side_known


def is_sided(info: ModelInfo, coverage: int) -> bool:
    """Whether a left foot need only be compared with a left. A model of pairs has one "foot"."""
    return bool(coverage & SIDE) or not info.inputs.one_step


def used_by(info: ModelInfo) -> int:
    """Return the bits that make a difference to a model."""
    used = SIDE * info.inputs.one_step
    for part in info.parts:
        used |= coverage_of(part.needs, part.lateral)
    return used


def part_numbers(parts: Sequence[Part], width: int) -> NDArray[np.intp]:
    """Return the part that each of a step's values belongs to."""
    sizes = [part.values for part in parts] or [width]
    return np.repeat(np.arange(len(sizes)), sizes)


def covered_values(parts: Sequence[Part], width: int, coverage: int) -> NDArray[np.bool_]:
    """Mark the values of a step that mean something with this coverage."""
    needs = np.array([coverage_of(part.needs, part.lateral) for part in parts] or [0])
    return (needs & coverage == needs)[part_numbers(parts, width)]
