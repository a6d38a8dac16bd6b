"""The `default` networks of releases 0.1 and 0.2, so that their checkpoints can be exported.

Nothing here is trained, and what it computes must not change. Both networks end their embedding
with a body weight and a confidence in it, which the scorer ignores.
"""

import numpy as np
import torch
from scipy.linalg import block_diag
from torch import Tensor, nn

from treadid.model.inputs import CONTEXT
from treadid.signals import Floats
from treadid_training.recipes.default.network import basis_for_slopes, constant, cosine_basis

_FORCE_TERMS = 36  # cosine terms of each force
_DETAIL_TERMS = 12  # of the twist, and of each centre of pressure
_MEAN_FZ_PER_WEIGHT = 0.78  # an unknown body weight is guessed as mean Fz over this
_GUESS_TRUST = 0.45  # the confidence in that guess. A measured weight has 1

# Release 0.1 only
_OTHER_FOOT = 0.15  # this share of the other foot's embedding is added to each foot's

# Release 0.2 only
_SLOPE_TERMS = 24
# How many values describe Fz, Fx, Fy, Cx, Cy, the twist and Fz's slope. Then comes the stance time.
_CURVES = (*[_FORCE_TERMS] * 3, *[_DETAIL_TERMS] * 3, _SLOPE_TERMS)
_WIDTH = sum(_CURVES) + 1
_FZ_OFFSET = 0.1  # in units of mean Fz. The network reads log(Fz + offset)
_SHEAR_OFFSET = 3.0  # in units of mean Fz. The network reads shear / (Fz + offset)
_GENTLE_SLOPE = 0.045  # of mean Fz a frame. Steeper slopes all count alike
_LEAST_TWIST_M = 3e-4  # a smaller mean twist shows that the file had no free moment
_NEIGHBOURHOOD = 0.055  # in stances: the standard deviation of the window in `_surroundings`
_DIFFERENCE_GAIN = 0.6  # the feet's difference repeats less well than their sum, so it counts less
_SOFTNESS = 0.4  # keeps that sum and difference from being scaled all the way to the same length
_TINY = 1e-6  # the ONNX exporter takes a much smaller term for zero, and drops it


class FirstNetwork(nn.Module):
    """The network of release 0.1.

    Its channels are `forces` forces, of which Fz is the last, then three moments if `moments`, and
    then `cops` centres of pressure.
    """

    def __init__(self, forces: int, moments: bool, cops: int, width: int) -> None:
        super().__init__()
        self.forces, self.moments, self.cops = forces, moments, cops
        self.blocks = (2 * forces * _FORCE_TERMS, moments * _DETAIL_TERMS, cops * _DETAIL_TERMS, 1)
        force_basis = cosine_basis(_FORCE_TERMS, 1)
        self.force_basis = constant(force_basis)
        self.slope_basis = constant(basis_for_slopes(force_basis))
        # The first term is left out: it holds only the offset of the noisy first point.
        self.detail_basis = constant(cosine_basis(_DETAIL_TERMS + 1, 1)[:, 1:])
        self.slope_gain = nn.Buffer(torch.ones(forces, 1))
        self.whiten = nn.Linear(sum(self.blocks), sum(self.blocks))
        self.squash_gain = nn.Buffer(torch.ones(()))
        self.project = nn.Linear(sum(self.blocks), width, bias=False)
        self.foot_blend = constant(np.array([[1, _OTHER_FOOT], [_OTHER_FOOT, 1]]))

    def forward(self, curves: Tensor, context: Tensor) -> Tensor:
        """Return each foot's gait, then the log of the body weight and the confidence in it."""
        forces, details, mean_fz = self.signals(curves)
        features = self.features(forces, details, context[:, :2, None])
        gait = (self.foot_blend @ self.project(self.hidden(features))).flatten(1)
        return torch.cat([gait, *_weight_and_trust(mean_fz.flatten(1), context)], dim=1)

    def signals(self, curves: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the forces over mean Fz, the twist and centre of pressure, and mean Fz."""
        forces, moments, cops = curves.split([self.forces, 3 * self.moments, self.cops], dim=2)
        mean_fz = forces[:, :, -1:].mean(dim=3, keepdim=True)
        forces = forces / mean_fz
        if not self.moments:
            return forces, cops, mean_fz
        # Of the moments, only the component along the force is the same wherever the foot lands.
        twist = (forces * moments).sum(dim=2, keepdim=True) / mean_fz
        return forces, torch.cat([twist, cops], dim=2), mean_fz

    def features(self, forces: Tensor, details: Tensor, stance_s: Tensor) -> Tensor:
        slopes = torch.tanh((forces[..., 1:] - forces[..., :-1]) * self.slope_gain)
        terms = [forces @ self.force_basis, slopes @ self.slope_basis]
        if self.moments or self.cops:
            terms.append(details @ self.detail_basis)
        return torch.cat([*(part.flatten(-2) for part in terms), stance_s.log()], dim=-1)

    def hidden(self, features: Tensor) -> Tensor:
        """Whiten, then saturate so that one odd event cannot decide the match."""
        absent = features.isnan()
        white = self.whiten(features.masked_fill(absent, 0)).masked_fill(absent, 0)
        return torch.tanh(white * (self.squash_gain / (white.norm(dim=-1, keepdim=True) + 1e-6)))


class SecondNetwork(nn.Module):
    """The network of release 0.2. It reads the same channels as `GaitNetwork`."""

    def __init__(self) -> None:
        super().__init__()
        self.force_basis = constant(cosine_basis(_FORCE_TERMS, 0.75))
        # The first term is left out: it holds only the offset of the noisy first point.
        self.detail_basis = constant(cosine_basis(_DETAIL_TERMS + 1, 1)[:, 1:])
        self.slope_basis = constant(basis_for_slopes(cosine_basis(_SLOPE_TERMS, 1)))
        self.centre = nn.Buffer(torch.zeros(_WIDTH))
        self.whiten = nn.Linear(_WIDTH, _WIDTH, bias=False)
        self.gain = nn.Buffer(torch.ones(_WIDTH))
        self.lengths = nn.Buffer(torch.ones(len(_CURVES)))
        self.surroundings = constant(_surroundings())
        groups = _groups()
        self.gather, self.scatter = constant(groups), constant(groups.T)
        self.sum_and_difference = constant(np.array([[1, 1], [1, -1]]))
        self.feet = constant(np.array([[1, _DIFFERENCE_GAIN], [1, -_DIFFERENCE_GAIN]]))

    def forward(self, curves: Tensor, context: Tensor) -> Tensor:
        """Return each foot's gait, then the log of the body weight and the confidence in it."""
        forces, details, mean_fz = self.signals(curves)
        stance_s = torch.where(mean_fz.isnan(), mean_fz, context[:, :2])
        features = self.features(forces, details, stance_s[..., None]) - self.centre
        absent = features.isnan()
        white = self.whiten(features.masked_fill(absent, 0)).masked_fill(absent, 0)
        # Dividing by the local energy stops one odd event from deciding the match.
        even = self.gain * white / (white * white @ self.surroundings + _TINY).sqrt()
        mixed = self.sum_and_difference @ even
        energy = mixed * mixed @ self.gather
        share = energy / (energy.mean(dim=1, keepdim=True) + _TINY)
        gait = self.feet @ (mixed * ((share + _SOFTNESS).rsqrt() @ self.scatter))
        length = ((gait * gait).sum(dim=1, keepdim=True) @ self.gather + _TINY).sqrt()
        gait = gait * (self.lengths / length @ self.scatter)
        return torch.cat([gait.flatten(1), *_weight_and_trust(mean_fz, context)], dim=1)

    def signals(self, curves: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """Return the forces over mean Fz, the twist and centre of pressure, and mean Fz."""
        loads, cops = curves.split([6, 2], dim=2)
        mean_fz = loads[:, :, :1].mean(dim=3, keepdim=True)
        forces, moments = (loads / mean_fz).split(3, dim=2)
        # Of the moments, only the component along the force is the same wherever the foot lands.
        twist = (forces * moments).sum(dim=2, keepdim=True)
        twist = twist.masked_fill(twist.abs().mean(dim=3, keepdim=True) < _LEAST_TWIST_M, torch.nan)
        return forces, torch.cat([cops, twist], dim=2), mean_fz.flatten(1)

    def features(self, forces: Tensor, details: Tensor, stance_s: Tensor) -> Tensor:
        fz, shear = forces.split([1, 2], dim=-2)
        fz = fz.clip(min=0)
        forces = torch.cat([(fz + _FZ_OFFSET).log(), shear / (fz + _SHEAR_OFFSET)], dim=-2)
        slopes = ((fz[..., 1:] - fz[..., :-1]) / _GENTLE_SLOPE).tanh()
        terms = (forces @ self.force_basis, details @ self.detail_basis, slopes @ self.slope_basis)
        return torch.cat([*(part.flatten(-2) for part in terms), stance_s.log()], dim=-1)


def _groups() -> Floats:
    """Return the 0/1 matrix that assigns each value to its curve. The stance time joins Fz."""
    return np.eye(len(_CURVES))[[*np.repeat(range(len(_CURVES)), _CURVES), 0]]


def _surroundings() -> Floats:
    """Return the matrix that gives each value's local average.

    Half of the weight is spread over the value's whole curve, and half over the instants near it.
    """
    windows = []
    for values in _CURVES:
        time = (np.arange(values) + 0.5) / values
        near = np.exp(-(((time[:, None] - time) / _NEIGHBOURHOOD) ** 2) / 2)
        windows.append((near / near.sum(axis=0) + 1 / values) / 2)
    surroundings = block_diag(*windows, 0)
    surroundings[:_FORCE_TERMS, -1] = 1 / _FORCE_TERMS
    return surroundings


def _weight_and_trust(mean_fz: Tensor, context: Tensor) -> tuple[Tensor, Tensor]:
    """Return the log of the body weight, estimated from Fz if unknown, and the confidence in it."""
    feet = torch.where(mean_fz.isnan(), mean_fz.flip(1), mean_fz)
    column, in_newtons = CONTEXT.index("body_weight_n"), CONTEXT.index("in_newtons")
    measured = context[:, column : column + 1]
    unknown = measured.isnan()
    weight = torch.where(unknown, feet.mean(dim=1, keepdim=True) / _MEAN_FZ_PER_WEIGHT, measured)
    return weight.log(), torch.where(unknown, _GUESS_TRUST * context[:, in_newtons:], 1.0)
