"""The steps that the network learns from: one lab's, or invented ones."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from treadid.gait.features import Features
from treadid.model.inputs import input_batches
from treadid.signals import CHANNELS
from treadid_training.recipes.default.network import FRAMES, INPUTS, GaitNetwork
from treadid_training.recipes.default.synthesis import Synthesiser


def group_numbers(*labels: NDArray[Any]) -> NDArray[np.intp]:
    """Number the distinct combinations of labels from 0."""
    numbers = np.zeros(len(labels[0]), np.intp)
    for label in labels:
        values, own = np.unique(label, return_inverse=True)
        numbers = np.unique(numbers * len(values) + own, return_inverse=True)[1]
    return numbers


STEPS_AN_INVENTED_WALKER = 3


@dataclass(frozen=True, eq=False)
class Source:
    curves: Tensor  # (steps, 8, FRAMES), as the network reads them
    stance_s: Tensor  # (steps, 1)
    person: NDArray[Any]
    foot: NDArray[Any]
    # (steps, kinds of change): the number of each step's day, pace and shoes, where they are known
    conditions: NDArray[np.intp]
    invented: bool = False
    share: float = 1.0  # how much it counts beside the other sources
    centre_share: float = 1.0  # and how much it says of a typical step at a new site

    @classmethod
    def of(cls, passes: Features, person: NDArray[Any], *conditions: NDArray[Any]) -> "Source":
        rows, feet = np.nonzero(np.isfinite(passes.curves[:, :, passes.channels.index("Fz"), 0]))
        curves = np.empty((len(rows), len(CHANNELS), FRAMES), np.float32)
        stance_s, done = np.empty((len(rows), 1), np.float32), 0
        for feeds in input_batches(INPUTS, passes):
            present = np.isfinite(feeds["curves"][:, :, 0, 0])
            steps = slice(done, done + int(present.sum()))
            curves[steps] = feeds["curves"][present]
            stance_s[steps, 0] = feeds["context"][:, :2][present]
            done = steps.stop
        numbers = np.array([group_numbers(labels) for labels in conditions], np.intp)
        by_step = numbers.reshape(len(conditions), len(passes)).T[rows]
        return cls(
            torch.from_numpy(curves), torch.from_numpy(stance_s), person[rows], feet, by_step
        )

    @cached_property
    def identity(self) -> NDArray[np.intp]:
        """Number each person's two feet apart, since they differ and each is compared by itself."""
        return group_numbers(self.person, self.foot)

    def subset(self, rows: NDArray[Any]) -> "Source":
        return replace(
            self,
            curves=self.curves[rows],
            stance_s=self.stance_s[rows],
            person=self.person[rows],
            foot=self.foot[rows],
            conditions=self.conditions[rows],
        )


def invent(real: Source, walkers: int, seed: int, share: float) -> Source:
    """Bend real steps into walkers, each of whom takes a few steps."""
    signals = torch.cat(GaitNetwork(hidden=1).signals(real.curves), dim=1).double().numpy()
    synthesiser = Synthesiser(np.random.default_rng(seed))
    typical = synthesiser.walkers(np.nan_to_num(signals), real.stance_s[:, 0].numpy(), walkers)
    steps = [synthesiser.step(*typical) for _ in range(STEPS_AN_INVENTED_WALKER)]
    made, stance_s = (torch.tensor(np.concatenate(x)).float() for x in zip(*steps, strict=True))
    made[:, np.isnan(signals).all(axis=(0, 2))] = torch.nan
    forces, cop, twist = made.split([3, 2, 1], dim=1)
    # Moments along the force give back this twist.
    moments = twist * forces / forces.square().sum(dim=1, keepdim=True).clip(min=1e-4)
    person = np.tile(np.arange(walkers), STEPS_AN_INVENTED_WALKER)
    curves = torch.cat([forces, moments, cop], dim=1)
    return Source(
        curves,
        stance_s[:, None],
        person,
        np.zeros_like(person),
        np.empty((len(person), 0), np.intp),
        invented=True,
        share=share,
        centre_share=1 - real.centre_share,
    )
