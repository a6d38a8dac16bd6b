"""What a floor showed of a step besides its vertical force, and so which values can be compared.

A coverage is a set of bits, so `one & other` is what two steps share.

Embedded steps: what the scorer is fitted to, and what templates and probes are made of.

What a crossing has shown so far, ready to be scored.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from treadid.errors import ModelError
from treadid.gait.features import Features
from treadid.gait.step import FEET, Side
from treadid.model.inputs import Floats32
from treadid.model.metadata import EmbeddingPart, ModelInfo
from treadid.scoring.weight import UNKNOWN_ERROR, log_weights_of
from treadid.signals import ChannelSet

SIDE = 1  # whether the foot was the left or the right
COP = 2
SHEAR = 4
FULL_COVERAGE = SIDE | COP | SHEAR
# What plates can give, poorest first. Shear always shows the side.
COVERAGES = (0, SIDE, COP, COP | SIDE, SHEAR | SIDE, FULL_COVERAGE)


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


def part_numbers(parts: Sequence[EmbeddingPart], width: int) -> NDArray[np.intp]:
    """Return the part that each of a step's values belongs to."""
    sizes = [part.values for part in parts] or [width]
    return np.repeat(np.arange(len(sizes)), sizes)


def covered_values(parts: Sequence[EmbeddingPart], width: int, coverage: int) -> NDArray[np.bool_]:
    """Mark the values of a step that mean something with this coverage."""
    needs = np.array([coverage_of(part.needs, part.lateral) for part in parts] or [0])
    return (needs & coverage == needs)[part_numbers(parts, width)]


EmbeddedSteps = NDArray[np.void]  # one person's, as records of `step_type`
T = TypeVar("T")


class Network(Protocol):
    """A model file, or a network that is being trained."""

    @property
    def info(self) -> ModelInfo: ...

    def embed(self, features: Features, foot: Side | None = None) -> Floats32: ...


@lru_cache
def step_type(width: int) -> np.dtype[np.void]:
    return np.dtype(
        [
            ("embedding", "<f2", width),
            ("foot", "u1"),  # 0 for the left, 1 for the right
            ("coverage", "u1"),
            ("way", "u1"),  # of walking, from 1; 0 counts only towards the person as a whole
            ("share", "<f4"),  # of a whole step's evidence
            ("log_weight", "<f4"),
            ("weight_error", "<f4"),
            ("day", "<f4"),  # when it was stored, from 1970
        ]
    )


def embed_steps(network: Network, features: Features) -> Floats32:
    """Return (passes, 2, values): the left step, then the right. An absent foot's mean nothing.

    A network that needs both steps at once gives (passes, 1, values).
    """
    info = network.info
    if info.inputs.step_by_step:
        return network.embed(features).reshape(len(features), 2, -1)
    if not info.inputs.one_step:
        return network.embed(features)[:, None]
    # Such a network mixes the feet when it is given both.
    left, right = (network.embed(features, foot) for foot in FEET)
    half = (left.shape[1] - info.unused_values) // 2
    return np.stack([left[:, :half], right[:, half : 2 * half]], axis=1)


def embedded_steps(embeddings: Floats32, foot: NDArray[Any]) -> EmbeddedSteps:
    """Return records of whole steps, of which nothing else is known."""
    steps = np.zeros(embeddings.shape[:-1], step_type(embeddings.shape[-1]))
    steps["embedding"], steps["foot"] = embeddings, foot
    steps["coverage"], steps["share"] = FULL_COVERAGE, 1
    steps["weight_error"] = UNKNOWN_ERROR
    return steps


def steps_of_dataset(
    network: Network, features: Features, foot: Side | None = None
) -> EmbeddedSteps:
    """Return records shaped (passes, feet): of one foot, or of all that the network embeds."""
    if foot:
        if not network.info.inputs.one_step:
            raise ModelError("this model needs two steps. Use a model of the `default` recipe.")
        curves = features.curves.copy()
        curves[:, int(foot == "left")] = np.nan
        weighed = Features(curves, features.channels, features.unit)
    embeddings = embed_steps(network, features)
    feet = np.array([FEET.index(foot)]) if foot else np.arange(embeddings.shape[1])
    steps = embedded_steps(embeddings[:, feet], feet)
    steps["log_weight"].T[:], steps["weight_error"].T[:] = log_weights_of(
        weighed if foot else features
    )
    return steps


def joined(people: Sequence[EmbeddedSteps]) -> tuple[EmbeddedSteps, NDArray[np.intp]]:
    """Return everyone's steps as one array, and whose each is."""
    # np.concatenate would compare the fields of every pair of arrays.
    steps = np.frombuffer(b"".join(own.tobytes() for own in people), people[0].dtype)
    return steps, np.repeat(np.arange(len(people)), [len(own) for own in people])


def whole(steps: EmbeddedSteps) -> EmbeddedSteps:
    """Leave out the steps that count for far less than the person's best, as glimpses do."""
    kept = steps["share"] >= steps["share"].max() / 2
    return steps if kept.all() else steps[kept]


def group_sums(values: NDArray[Any], group: NDArray[np.intp], groups: int) -> NDArray[Any]:
    """Return the sum of each group's rows."""
    order = np.argsort(group, kind="stable")
    present, starts = np.unique(group[order], return_index=True)
    sums = np.zeros((groups, *values.shape[1:]), values.dtype)
    sums[present] = np.add.reduceat(values[order], starts)
    return sums


def evenly_spaced(items: Sequence[T], most: int) -> list[T]:
    """Return at most this many of the items, from all through the list."""
    count = min(most, len(items))
    return [items[place * len(items) // count] for place in range(count)]


Counts = tuple[float, float]  # of left and right steps
COUNT_RESOLUTION = 0.125  # counts are rounded to it, so that few kinds of probe need preparing


class Probe(NamedTuple):
    embeddings: Floats32  # (steps, values)
    feet: tuple[int, ...]  # 0 for the left, 1 for the right
    shares: tuple[float, ...]  # of a whole step's evidence
    coverage: int
    log_weight: float
    weight_error: float

    @property
    def counts(self) -> Counts:
        return foot_averaging(self.feet, self.shares)[1]

    @property
    def is_lone(self) -> bool:
        """Whether it is one step, with at most a glimpse of another."""
        return sum(self.shares) < 1.5

    def foot_means(self, steps: Floats32) -> Floats32:
        """Average a row for each step into (1, 2, values)."""
        return foot_averaging(self.feet, self.shares)[0] @ steps

    def joined(self, later: "Probe") -> "Probe":
        """Return the probe of both. It has the coverage that they share."""
        own, theirs = (sum(probe.shares) / probe.weight_error**2 for probe in (self, later))
        return Probe(
            np.concatenate([self.embeddings, later.embeddings]),
            self.feet + later.feet,
            self.shares + later.shares,
            self.coverage & later.coverage,
            (own * self.log_weight + theirs * later.log_weight) / (own + theirs),
            min(self.weight_error, later.weight_error),
        )


@lru_cache(maxsize=1024)
def foot_averaging(feet: tuple[int, ...], shares: tuple[float, ...]) -> tuple[Floats32, Counts]:
    """Return the (1, 2, steps) matrix that takes each foot's mean, and the steps behind each.

    A foot that was not seen gets the other's mean. That helps to find the templates to score, and
    its count of zero keeps it out of their scores.
    """
    by_foot = np.array(shares) * (np.array(feet) == np.arange(2)[:, None])
    counts = by_foot.sum(axis=1)
    by_foot[counts == 0] = shares
    left, right = (np.round(counts / COUNT_RESOLUTION) * COUNT_RESOLUTION).tolist()
    return (by_foot / by_foot.sum(axis=1, keepdims=True))[None].astype(np.float32), (left, right)
