"""Embedded steps: what the scorer is fitted to, and what templates and probes are made of."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from treadid.errors import ModelError
from treadid.gait.features import Features
from treadid.gait.step import FEET, Side
from treadid.model.inputs import Floats32
from treadid.model.metadata import ModelInfo
from treadid.scoring.coverage import EVERYTHING
from treadid.scoring.weight import UNKNOWN_ERROR, weights_of

Steps = NDArray[np.void]  # one person's, as records of `step_type`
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


def bare_steps(embeddings: Floats32, foot: NDArray[Any]) -> Steps:
    """Return records of whole steps, of which nothing else is known."""
    steps = np.zeros(embeddings.shape[:-1], step_type(embeddings.shape[-1]))
    steps["embedding"], steps["foot"] = embeddings, foot
    steps["coverage"], steps["share"] = EVERYTHING, 1
    steps["weight_error"] = UNKNOWN_ERROR
    return steps


def steps_of_dataset(network: Network, features: Features, foot: Side | None = None) -> Steps:
    """Return records shaped (passes, feet): of one foot, or of all that the network embeds."""
    if foot:
        if not network.info.inputs.one_step:
            raise ModelError("this model needs two steps. Use a model of the `default` recipe.")
        curves = features.curves.copy()
        curves[:, int(foot == "left")] = np.nan
        weighed = Features(curves, features.channels, features.unit)
    embeddings = embed_steps(network, features)
    feet = np.array([FEET.index(foot)]) if foot else np.arange(embeddings.shape[1])
    steps = bare_steps(embeddings[:, feet], feet)
    steps["log_weight"].T[:], steps["weight_error"].T[:] = weights_of(weighed if foot else features)
    return steps


def joined(people: Sequence[Steps]) -> tuple[Steps, NDArray[np.intp]]:
    """Return everyone's steps as one array, and whose each is."""
    # np.concatenate would compare the fields of every pair of arrays.
    steps = np.frombuffer(b"".join(own.tobytes() for own in people), people[0].dtype)
    return steps, np.repeat(np.arange(len(people)), [len(own) for own in people])


def whole(steps: Steps) -> Steps:
    """Leave out the steps that count for far less than the person's best, as glimpses do."""
    kept = steps["share"] >= steps["share"].max() / 2
    return steps if kept.all() else steps[kept]


def totals(values: NDArray[Any], group: NDArray[np.intp], groups: int) -> NDArray[Any]:
    """Return the sum of each group's rows."""
    order = np.argsort(group, kind="stable")
    present, starts = np.unique(group[order], return_index=True)
    sums = np.zeros((groups, *values.shape[1:]), values.dtype)
    sums[present] = np.add.reduceat(values[order], starts)
    return sums


def evenly(items: Sequence[T], most: int) -> list[T]:
    """Return at most this many of the items, from all through the list."""
    count = min(most, len(items))
    return [items[place * len(items) // count] for place in range(count)]
