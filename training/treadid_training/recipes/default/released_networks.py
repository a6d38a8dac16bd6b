"""The `default` networks of releases 0.1 and 0.2, so that their checkpoints can be exported.

Both end their embedding with a body weight and the trust in it, which the scorer leaves unused.
"""

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor, nn

from treadid.model.inputs import CONTEXT
from treadid.signals import Floats
from treadid_training.recipes.default.network import constant, cosine_basis

FORCE_TERMS, DETAIL_TERMS, SLOPE_TERMS = 36, 12, 24
OTHER_FOOT = 0.15
# The values of Fz, Fx, Fy, Cx, Cy, the twist and the slope of Fz. The stance time follows them.
CURVES = (*[FORCE_TERMS] * 3, *[DETAIL_TERMS] * 3, SLOPE_TERMS)
WIDTH = sum(CURVES) + 1
FZ_OFFSET, SHEAR_OFFSET, GENTLE_SLOPE, LEAST_TWIST_M = 0.1, 3.0, 0.045, 3e-4
NEIGHBOURHOOD, DIFFERENCE_GAIN, SOFTNESS, TINY = 0.055, 0.6, 0.4, 1e-6
MEAN_FZ_PER_WEIGHT, GUESS_TRUST = 0.78, 0.45
WEIGHT, IN_NEWTONS = CONTEXT.index("body_weight_n"), CONTEXT.index("in_newtons")


class FirstNetwork(nn.Module):
    """Reads `forces` channels that end with Fz, perhaps three moments, then `cops` channels."""

    def __init__(self, forces: int, moments: bool, cops: int, width: int) -> None:
        super().__init__()
        self.forces, self.moments, self.cops = forces, moments, cops
        self.blocks = (2 * forces * FORCE_TERMS, moments * DETAIL_TERMS, cops * DETAIL_TERMS, 1)
        force_basis = cosine_basis(FORCE_TERMS, 1)
        self.force_basis = constant(force_basis)
        # The terms of the running sum of the slopes, without taking that sum.
        self.slope_basis = constant(np.cumsum(force_basis[:0:-1], axis=0)[::-1])
        # The first term is left out: it only says where the noisy first point happened to lie.
        self.detail_basis = constant(cosine_basis(DETAIL_TERMS + 1, 1)[:, 1:])
        self.slope_gain = nn.Buffer(torch.ones(forces, 1))
        self.whiten = nn.Linear(sum(self.blocks), sum(self.blocks))
        self.squash_gain = nn.Buffer(torch.ones(()))
        self.project = nn.Linear(sum(self.blocks), width, bias=False)
        self.foot_blend = constant(np.array([[1, OTHER_FOOT], [OTHER_FOOT, 1]]))

    def forward(self, curves: Tensor, context: Tensor) -> Tensor:
        """Return each foot's gait, then the log of the body weight and the trust in it."""
        forces, details, mean_fz = self.signals(curves)
        features = self.features(forces, details, context[:, :2, None])
        gait = (self.foot_blend @ self.project(self.hidden(features))).flatten(1)
        return torch.cat([gait, *weight_and_trust(mean_fz.flatten(1), context)], dim=1)

    def signals(self, curves: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the forces and the details, both free of the walker's weight, and mean Fz."""
        forces, moments, cops = curves.split([self.forces, 3 * self.moments, self.cops], dim=2)
        mean_fz = forces[:, :, -1:].mean(dim=3, keepdim=True)
        forces = forces / mean_fz
        if not self.moments:
            return forces, cops, mean_fz
        # Of the moments, only the part along the force does not depend on where the foot landed.
        twist = (forces * moments).sum(dim=2, keepdim=True) / mean_fz
        return forces, torch.cat([twist, cops], dim=2), mean_fz

    def features(self, forces: Tensor, details: Tensor, stance_s: Tensor) -> Tensor:
        slopes = torch.tanh((forces[..., 1:] - forces[..., :-1]) * self.slope_gain)
        terms = [forces @ self.force_basis, slopes @ self.slope_basis]
        if self.moments or self.cops:
            terms.append(details @ self.detail_basis)
        return torch.cat([*(part.flatten(-2) for part in terms), stance_s.log()], dim=-1)

    def hidden(self, features: Tensor) -> Tensor:
        """The tanh stops one odd moment, such as a hard heel strike, from deciding the match."""
        absent = features.isnan()
        white = self.whiten(features.masked_fill(absent, 0)).masked_fill(absent, 0)
        return torch.tanh(white * (self.squash_gain / (white.norm(dim=-1, keepdim=True) + 1e-6)))


class SecondNetwork(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.force_basis = constant(cosine_basis(FORCE_TERMS, 0.75))
        # The first term is left out: it only says where the noisy first point happened to lie.
        self.detail_basis = constant(cosine_basis(DETAIL_TERMS + 1, 1)[:, 1:])
        # The terms of the running sum of the slopes, without taking that sum.
        self.slope_basis = constant(np.cumsum(cosine_basis(SLOPE_TERMS, 1)[:0:-1], axis=0)[::-1])
        self.centre = nn.Buffer(torch.zeros(WIDTH))
        self.whiten = nn.Linear(WIDTH, WIDTH, bias=False)
        self.gain = nn.Buffer(torch.ones(WIDTH))
        self.lengths = nn.Buffer(torch.ones(len(CURVES)))
        self.surroundings = constant(_surroundings())
        groups = _groups()
        self.gather, self.scatter = constant(groups), constant(groups.T)
        self.sum_and_difference = constant(np.array([[1, 1], [1, -1]]))
        self.feet = constant(np.array([[1, DIFFERENCE_GAIN], [1, -DIFFERENCE_GAIN]]))

    def forward(self, curves: Tensor, context: Tensor) -> Tensor:
        """Return each foot's gait, then the log of the body weight and the trust in it."""
        forces, details, mean_fz = self.signals(curves)
        stance_s = torch.where(mean_fz.isnan(), mean_fz, context[:, :2])
        features = self.features(forces, details, stance_s[..., None]) - self.centre
        absent = features.isnan()
        white = self.whiten(features.masked_fill(absent, 0)).masked_fill(absent, 0)
        # Evening out stops one odd moment, such as a hard heel strike, from deciding the match.
        even = self.gain * white / (white * white @ self.surroundings + TINY).sqrt()
        mixed = self.sum_and_difference @ even
        energy = mixed * mixed @ self.gather
        share = energy / (energy.mean(dim=1, keepdim=True) + TINY)
        gait = self.feet @ (mixed * ((share + SOFTNESS).rsqrt() @ self.scatter))
        length = ((gait * gait).sum(dim=1, keepdim=True) @ self.gather + TINY).sqrt()
        gait = gait * (self.lengths / length @ self.scatter)
        return torch.cat([gait.flatten(1), *weight_and_trust(mean_fz, context)], dim=1)

    def signals(self, curves: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the forces and the details, both free of the walker's weight, and mean Fz."""
        loads, cops = curves.split([6, 2], dim=2)
        mean_fz = loads[:, :, :1].mean(dim=3, keepdim=True)
        forces, moments = (loads / mean_fz).split(3, dim=2)
        # Of the moments, only the part along the force does not depend on where the foot landed.
        twist = (forces * moments).sum(dim=2, keepdim=True)
        twist = twist.masked_fill(twist.abs().mean(dim=3, keepdim=True) < LEAST_TWIST_M, torch.nan)
        return forces, torch.cat([cops, twist], dim=2), mean_fz.flatten(1)

    def features(self, forces: Tensor, details: Tensor, stance_s: Tensor) -> Tensor:
        fz, shear = forces.split([1, 2], dim=-2)
        fz = fz.clip(min=0)
        forces = torch.cat([(fz + FZ_OFFSET).log(), shear / (fz + SHEAR_OFFSET)], dim=-2)
        slopes = ((fz[..., 1:] - fz[..., :-1]) / GENTLE_SLOPE).tanh()
        terms = (forces @ self.force_basis, details @ self.detail_basis, slopes @ self.slope_basis)
        return torch.cat([*(part.flatten(-2) for part in terms), stance_s.log()], dim=-1)


def _groups() -> Floats:
    """Return the 0/1 matrix that assigns each value to its curve. The stance time joins Fz."""
    return np.eye(len(CURVES))[[*np.repeat(range(len(CURVES)), CURVES), 0]]


def _surroundings() -> Floats:
    """Return (WIDTH, WIDTH), whose columns average half over a curve and half near one moment."""
    windows = []
    for values in CURVES:
        time = (np.arange(values) + 0.5) / values
        near = np.exp(-(((time[:, None] - time) / NEIGHBOURHOOD) ** 2) / 2)
        windows.append((near / near.sum(axis=0) + 1 / values) / 2)
    surroundings = block_diag(*windows, 0)
    surroundings[:FORCE_TERMS, -1] = 1 / FORCE_TERMS
    return surroundings


def weight_and_trust(mean_fz: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
    """Weight is kept out of the gait, where a bag would move every value."""
    feet = torch.where(mean_fz.isnan(), mean_fz.flip(1), mean_fz)
    measured = context[:, WEIGHT : WEIGHT + 1]
    unknown = measured.isnan()
    weight = torch.where(unknown, feet.mean(dim=1, keepdim=True) / MEAN_FZ_PER_WEIGHT, measured)
    return weight.log(), torch.where(unknown, GUESS_TRUST * context[:, IN_NEWTONS:], 1.0)
