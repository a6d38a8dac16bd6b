"""One lab's steps, in the form in which the `default` network is fitted to them."""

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
from treadid_training.recipes.default.network import FRAMES, INPUTS


@dataclass(frozen=True, eq=False)
class LabSteps:
    """The steps of one dataset, a row a step. Invented walkers count as a lab of their own."""

    curves: Tensor  # (steps, 8, FRAMES), as the network reads them
    stance_s: Tensor  # (steps, 1)
    person: NDArray[Any]
    foot: NDArray[Any]  # 0 for the left, 1 for the right
    # (steps, conditions): numbers for each step's day, pace and shoes, as far as they are labelled
    conditions: NDArray[np.intp]
    invented: bool = False
    importance: float = 1.0  # how much the lab counts in fitting, beside the others
    centre_importance: float = 1.0  # how much it counts in the prior's mean embedding

    @classmethod
    def of(cls, passes: Features, person: NDArray[Any], *conditions: NDArray[Any]) -> "LabSteps":
        """Take passes apart into steps. `person` and each condition hold a label for each pass."""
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
    def person_foot(self) -> NDArray[np.intp]:
        """A number for each step's person and foot. Feet differ, so each is learnt by itself."""
        return group_numbers(self.person, self.foot)

    def subset(self, rows: NDArray[Any]) -> "LabSteps":
        return replace(
            self,
            curves=self.curves[rows],
            stance_s=self.stance_s[rows],
            person=self.person[rows],
            foot=self.foot[rows],
            conditions=self.conditions[rows],
        )


def group_numbers(*labels: NDArray[Any]) -> NDArray[np.intp]:
    """Number the distinct combinations of labels from 0."""
    numbers = np.zeros(len(labels[0]), np.intp)
    for label in labels:
        values, own = np.unique(label, return_inverse=True)
        numbers = np.unique(numbers * len(values) + own, return_inverse=True)[1]
    return numbers
