"""Embedded steps: what the scorer is fitted to, and what templates and probes are made of.

Besides its embedding, each step carries two things that say how far it can be compared:

- Its *share* is how much it counts for: 1 for a whole step, and less for one that was partly seen.
- Its *coverage* is what the floor measured besides the vertical force. That settles which values
  of the embedding mean anything. It is a set of bits, so `one & other` is what two steps share.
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

# The bits of a coverage.
SIDE = 1  # the floor could tell whether the foot was the left or the right
_COP = 2
_SHEAR = 4
FULL_COVERAGE = SIDE | _COP | _SHEAR
# The coverages that plates can give, poorest first. Shear always shows the side.
COVERAGES = (0, SIDE, _COP, _COP | SIDE, _SHEAR | SIDE, FULL_COVERAGE)

EmbeddedSteps = NDArray[np.void]  # one person's steps, as records of `step_type`
Counts = tuple[float, float]  # the summed shares of the left steps, and of the right steps
# A probe's counts are rounded to this, so that the terms cached for one probe serve many others.
_COUNT_RESOLUTION = 0.125

_T = TypeVar("_T")


class Probe(NamedTuple):
    """The embedded steps that a crossing has shown so far, with the walker's body weight."""

    embeddings: Floats32  # (steps, values)
    feet: tuple[int, ...]  # of each step: 0 for the left, 1 for the right
    shares: tuple[float, ...]  # of each step
    coverage: int
    log_weight: float
    weight_error: float  # the standard error of `log_weight`

    @property
    def counts(self) -> Counts:
        return foot_averaging(self.feet, self.shares)[1]

    @property
    def is_lone(self) -> bool:
        """Whether it holds one step, and at most a small part of another."""
        return sum(self.shares) < 1.5

    def foot_means(self, by_step: Floats32) -> Floats32:
        """Average an array with a row for each step into one shaped (1, 2 feet, values)."""
        return foot_averaging(self.feet, self.shares)[0] @ by_step

    def joined(self, later: "Probe") -> "Probe":
        """Return a probe with the steps of both, their common coverage, and their mean weight."""
        own, theirs = (sum(probe.shares) / probe.weight_error**2 for probe in (self, later))
        return Probe(
            np.concatenate([self.embeddings, later.embeddings]),
            self.feet + later.feet,
            self.shares + later.shares,
            self.coverage & later.coverage,
            (own * self.log_weight + theirs * later.log_weight) / (own + theirs),
            min(self.weight_error, later.weight_error),
        )

    def as_steps(self, day: float, way: int = 0) -> EmbeddedSteps:
        """Return the steps as records, from which a template can be made."""
        steps = embedded_steps(self.embeddings, np.array(self.feet))
        steps["share"], steps["coverage"] = self.shares, self.coverage
        steps["log_weight"], steps["weight_error"] = self.log_weight, self.weight_error
        steps["day"], steps["way"] = day, way
        return steps


@lru_cache(maxsize=1024)
def foot_averaging(feet: tuple[int, ...], shares: tuple[float, ...]) -> tuple[Floats32, Counts]:
    """Return the (1, 2, steps) matrix that takes the mean of each foot, and each foot's count.

    A foot that was not seen is given the other's mean. That helps the search's rough ranking, and
    the foot's count of zero keeps it out of the exact scores.
    """
    by_foot = np.array(shares) * (np.array(feet) == np.arange(2)[:, None])
    counts = by_foot.sum(axis=1)
    by_foot[counts == 0] = shares
    left, right = (np.round(counts / _COUNT_RESOLUTION) * _COUNT_RESOLUTION).tolist()
    return (by_foot / by_foot.sum(axis=1, keepdims=True))[None].astype(np.float32), (left, right)


class Network(Protocol):
    """A model file, or a network that is being trained."""

    @property
    def info(self) -> ModelInfo: ...

    def embed(self, features: Features, foot: Side | None = None) -> Floats32: ...


def embed_steps(network: Network, features: Features) -> Floats32:
    """Return embeddings shaped (passes, 2, values): the left step's, then the right step's.

    The values of a foot that a pass lacks mean nothing. A network that needs both steps at once
    gives (passes, 1, values), which the scorer treats as a single foot.
    """
    info = network.info
    if info.inputs.step_by_step:
        return network.embed(features).reshape(len(features), 2, -1)
    if not info.inputs.one_step:
        return network.embed(features)[:, None]
    # This network would mix the two feet if it were given both, so it is run once for each.
    left, right = (network.embed(features, foot) for foot in FEET)
    half = (left.shape[1] - info.unused_values) // 2
    return np.stack([left[:, :half], right[:, half : 2 * half]], axis=1)


@lru_cache
def step_type(width: int) -> np.dtype[np.void]:
    """Return the record type of a step whose embedding has this many values."""
    return np.dtype(
        [
            ("embedding", "<f2", width),
            ("foot", "u1"),  # 0 for the left, 1 for the right
            ("coverage", "u1"),
            ("way", "u1"),  # the way of walking, from 1; 0 if the step belongs to none
            ("share", "<f4"),
            ("log_weight", "<f4"),
            ("weight_error", "<f4"),
            ("day", "<f4"),  # when it was stored, in days from 1970
        ]
    )


def embedded_steps(embeddings: Floats32, foot: NDArray[Any]) -> EmbeddedSteps:
    """Return records of whole steps with full coverage and an unknown body weight."""
    steps = np.zeros(embeddings.shape[:-1], step_type(embeddings.shape[-1]))
    steps["embedding"], steps["foot"] = embeddings, foot
    steps["coverage"], steps["share"] = FULL_COVERAGE, 1
    steps["weight_error"] = UNKNOWN_ERROR
    return steps


def steps_of_dataset(
    network: Network, features: Features, foot: Side | None = None
) -> EmbeddedSteps:
    """Embed a dataset into records shaped (passes, feet). With `foot`, use only that foot."""
    weighed = features
    if foot:
        if not network.info.inputs.one_step:
            raise ModelError("this model needs two steps. Use a model of the `default` recipe.")
        # The body weight must not come from the other foot either.
        curves = features.curves.copy()
        curves[:, int(foot == "left")] = np.nan
        weighed = Features(curves, features.channels, features.unit)
    embeddings = embed_steps(network, features)
    feet = np.array([FEET.index(foot)]) if foot else np.arange(embeddings.shape[1])
    steps = embedded_steps(embeddings[:, feet], feet)
    steps["log_weight"].T[:], steps["weight_error"].T[:] = log_weights_of(weighed)
    return steps


def coverage_of(channels: ChannelSet, side_known: bool) -> int:
    return _SHEAR * channels.has_shear | _COP * channels.has_cop | SIDE * side_known


def coverage_used_by(info: ModelInfo) -> int:
    """Return the bits of a coverage that make a difference to a model."""
    used = SIDE * info.inputs.one_step
    for part in info.parts:
        used |= coverage_of(part.needs, part.lateral)
    return used


def is_sided(info: ModelInfo, coverage: int) -> bool:
    """Whether a left foot need only be compared with a left foot.

    That is so if the floor shows the side, or if the model embeds both feet as one.
    """
    return bool(coverage & SIDE) or not info.inputs.one_step


def part_numbers(parts: Sequence[EmbeddingPart], width: int) -> NDArray[np.intp]:
    """Return, for each value of an embedding, the number of the part that it belongs to."""
    sizes = [part.values for part in parts] or [width]
    return np.repeat(np.arange(len(sizes)), sizes)


def covered_values(parts: Sequence[EmbeddingPart], width: int, coverage: int) -> NDArray[np.bool_]:
    """Return a mask of the values of an embedding that mean something with this coverage."""
    needs = np.array([coverage_of(part.needs, part.lateral) for part in parts] or [0])
    return (needs & coverage == needs)[part_numbers(parts, width)]


def joined(people: Sequence[EmbeddedSteps]) -> tuple[EmbeddedSteps, NDArray[np.intp]]:
    """Return everyone's steps as one array, and the index of each step's owner."""
    # np.concatenate is slow for records, since it compares the fields of every pair of arrays.
    steps = np.frombuffer(b"".join(own.tobytes() for own in people), people[0].dtype)
    return steps, np.repeat(np.arange(len(people)), [len(own) for own in people])


def group_sums(values: NDArray[Any], group: NDArray[np.intp], groups: int) -> NDArray[Any]:
    """Return the sum of each group's rows. `group` numbers the group of each row."""
    order = np.argsort(group, kind="stable")
    present, starts = np.unique(group[order], return_index=True)
    sums = np.zeros((groups, *values.shape[1:]), values.dtype)
    sums[present] = np.add.reduceat(values[order], starts)
    return sums


def evenly_spaced(items: Sequence[_T], most: int) -> list[_T]:
    """Return at most this many of the items, evenly spaced through the sequence."""
    count = min(most, len(items))
    return [items[place * len(items) // count] for place in range(count)]
