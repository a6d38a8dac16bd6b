"""The `default` network, a fully connected one (FCNN). Each step goes through it by itself.

    curves -> slopes, less a typical step's -> cosine terms -> whiten -> tanh -> x
    embedding = x + linear(ELU(linear(x, what was seen)))

A slope is a signal's change from one frame to the next. The pace is log(stance time / 0.7 s), so it
is higher for a slower step.

The embedding has five parts: Fz, the shear, the two centres of pressure, and the twist. Each
depends only on its own signals and on Fz. So on a floor that lacks some channels the other parts
stay the same, and steps from different floors can be compared by the parts that both have.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from treadid.model.metadata import EmbeddingPart, Inputs
from treadid.signals import ChannelSet, Floats

FRAMES = 101  # enough to resolve a stance filtered at 30 Hz
INPUTS = Inputs(
    channels=("Fz",),
    optional_channels=("Fx", "Fy", "Mz", "Mx", "My", "Cx", "Cy"),
    frames=FRAMES,
    unit="any",
    context=True,
    one_step=True,
    step_by_step=True,
)


class _Signal(NamedTuple):
    terms: int  # how many cosine terms describe it
    embedding_part: int


FZ_PART = 0
SIGNALS = {
    "Fz": _Signal(52, FZ_PART),
    "Fx": _Signal(40, 1),
    "Fy": _Signal(40, 1),
    "Cx": _Signal(12, 2),
    "Cy": _Signal(12, 3),
    "twist": _Signal(12, 4),
}
TERMS = SIGNALS["Fz"].terms  # so many are computed of every signal, though the others use fewer
# The signal and the part of each value of an embedding. The first value, the pace, counts as Fz.
SIGNAL_OF = np.r_[0, np.repeat(range(len(SIGNALS)), [s.terms for s in SIGNALS.values()])]
PART_OF = np.array([signal.embedding_part for signal in SIGNALS.values()])[SIGNAL_OF]
_WIDTH = len(PART_OF)
_PART_WIDTHS = np.bincount(PART_OF).tolist()
# A lateral part can be compared only if it is known which foot made the step.
PARTS = (
    EmbeddingPart(values=_PART_WIDTHS[0], needs=ChannelSet.FZ, lateral=False),  # Fz and the pace
    EmbeddingPart(values=_PART_WIDTHS[1], needs=ChannelSet.FORCES, lateral=True),  # the shear
    EmbeddingPart(values=_PART_WIDTHS[2], needs=ChannelSet.FZ_COP, lateral=True),  # Cx
    EmbeddingPart(values=_PART_WIDTHS[3], needs=ChannelSet.FZ_COP, lateral=False),  # Cy
    EmbeddingPart(values=_PART_WIDTHS[4], needs=ChannelSet.SIX_AXIS, lateral=True),  # the twist
)

# The network reads log(Fz + offset), which brings out heel strike and toe-off. Those change least
# with the pace.
_FZ_OFFSET = 0.5  # in units of mean Fz
_USUAL_STANCE_S = 0.7
# A heel strike rings for the same time at any pace, and so over fewer frames of a longer stance. To
# undo part of that, the first frames are stretched by about (stance time / usual) ** _HEEL_STRETCH.
_HEEL_STRETCH = 0.5
_SEEN_SECTIONS = 10  # the hidden layer is told how much of each tenth of the stance was seen
_DROPOUT = 0.2
_BATCH_STEPS = 1024


class GaitNetwork(nn.Module):
    """Embeds each step of a pass. Its attributes' names are keys in checkpoints, so they stay."""

    def __init__(self, hidden: int) -> None:
        super().__init__()
        time = np.linspace(0, 1, FRAMES)
        basis = cosine_basis(TERMS, 0.75)
        self.from_slopes = constant(basis_for_slopes(basis))
        # This gives the change in the terms from stretching the heel strike, for each unit of pace.
        shift_frames = -_HEEL_STRETCH * (FRAMES - 1) * time * (1 - time) ** 3
        shifted = basis * shift_frames[:, None]
        self.from_stretch = constant((shifted[1:] + shifted[:-1]) / 2)
        sections = np.eye(_SEEN_SECTIONS)[np.arange(FRAMES) * _SEEN_SECTIONS // FRAMES]
        self.sections = constant(sections / sections.sum(axis=0))
        # closed_form.py solves the next five. Only `hidden` and `output` are trained.
        self.typical_fz = nn.Buffer(torch.ones(1, FRAMES))
        self.typical_slopes = nn.Buffer(torch.zeros(len(SIGNALS), FRAMES - 1))
        self.slopes_by_pace = nn.Buffer(torch.zeros(len(SIGNALS), FRAMES - 1))
        self.whiten = nn.Linear(1 + len(SIGNALS) * TERMS, _WIDTH, bias=False).requires_grad_(False)
        self.limits = nn.Buffer(torch.ones(_WIDTH))
        self.dropout = nn.Dropout(_DROPOUT)
        # Without biases, an absent foot embeds to zeros.
        self.hidden = nn.Linear(_WIDTH + _SEEN_SECTIONS, hidden, bias=False)
        self.output = nn.Linear(hidden, _WIDTH, bias=False)
        nn.init.zeros_(self.output.weight)
        self.keep_parts_apart()

    def forward(self, curves: Tensor, context: Tensor) -> Tensor:
        """Return the left step's embedding, then the right's."""
        steps = self.embed(curves.flatten(0, 1), context[:, :2].reshape(-1, 1))
        return steps.reshape(-1, 2 * _WIDTH)

    def embed(self, curves: Tensor, stance_s: Tensor) -> Tensor:
        """Embed curves (steps, 8, FRAMES) and stance times (steps, 1). NaN means not measured."""
        pace = pace_of(stance_s)
        white = self.whiten(self.terms(self.slopes(curves), pace))
        white = (white / self.limits).tanh() * self.limits
        seen = (~curves[:, :1].isnan()).float().flatten(1) @ self.sections
        hidden = self.hidden(torch.cat([self.dropout(white), seen], dim=1))
        return white + self.output(nn.functional.elu(hidden))

    def signals(self, curves: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        """Return Fz, the shear, the centre of pressure and the twist, free of the body weight."""
        loads, cop = curves.split([6, 2], dim=1)
        fz = curves[:, :1]
        unseen = fz.isnan()
        # Scale the loads so that the frames that were seen carry as much as a typical step's.
        seen_load = fz.masked_fill(unseen, 0).sum(dim=2, keepdim=True)
        typical_load = torch.where(unseen, 0, self.typical_fz).sum(dim=2, keepdim=True)
        forces, moments = (loads * (typical_load / seen_load)).split(3, dim=1)
        # Of the moments, only the component along the force is the same wherever the foot lands.
        twist = (forces * moments).sum(dim=1, keepdim=True)
        fz, shear = forces.split([1, 2], dim=1)
        return fz, shear, cop, twist

    def slopes(self, curves: Tensor) -> Tensor:
        """Return (steps, SIGNALS, FRAMES - 1): each signal's change from frame to frame."""
        fz, *others = self.signals(curves)
        signals = torch.cat([(fz.clip(min=0) + _FZ_OFFSET).log(), *others], dim=1)
        return signals[..., 1:] - signals[..., :-1]

    def measured(self, curves: Tensor) -> Tensor:
        """Return (steps, SIGNALS): whether any of each signal was measured in each step."""
        return self.slopes(curves).isfinite().any(dim=2)

    def terms(self, slopes: Tensor, pace: Tensor) -> Tensor:
        """Return the pace, then each signal's cosine terms. What is unseen counts as typical."""
        unusual = slopes - (self.typical_slopes + pace[..., None] * self.slopes_by_pace)
        unusual = unusual.masked_fill(unusual.isnan(), 0)
        terms = unusual @ self.from_slopes + pace[..., None] * (unusual @ self.from_stretch)
        return torch.cat([pace, terms.flatten(1)], dim=1)

    def keep_parts_apart(self) -> None:
        """Zero the weights that would let a part depend on channels that it does not need."""
        hidden, output = self.hidden.weight.data, self.output.weight.data
        # Each part has hidden units in proportion to its values.
        unit_part = PART_OF[np.arange(len(hidden)) * _WIDTH // len(hidden)]
        own = unit_part[:, None] == PART_OF
        hidden[:, :_WIDTH] *= torch.from_numpy(own | (PART_OF == FZ_PART)).to(hidden)
        output *= torch.from_numpy(own.T).to(output)


def in_batches(function: Callable[..., Tensor], *steps: Tensor) -> Tensor:
    """Apply a function to a few steps at a time, so that its temporary arrays stay small."""
    first = function(*(values[:1] for values in steps))
    results = first.new_empty((len(steps[0]), *first.shape[1:]))
    for start in range(0, len(results), _BATCH_STEPS):
        rows = slice(start, start + _BATCH_STEPS)
        results[rows] = function(*(values[rows] for values in steps))
    return results


def pace_of(stance_s: Tensor) -> Tensor:
    """Return the log of the stance time over a usual one, or 0 if it is unknown."""
    return (stance_s.masked_fill(stance_s.isnan(), _USUAL_STANCE_S) / _USUAL_STANCE_S).log()


def cosine_basis(terms: int, boost: float) -> Floats:
    """Return (FRAMES, terms). Higher terms are boosted, as gait's spectrum falls with frequency."""
    time, order = (np.arange(FRAMES) + 0.5) / FRAMES, np.arange(terms)
    return np.cos(np.pi * time[:, None] * order) * (3 + order) ** boost / FRAMES


def basis_for_slopes(basis: Floats) -> Floats:
    """Return the matrix M for which slopes @ M = (signal - its first frame) @ basis."""
    return np.cumsum(basis[:0:-1], axis=0)[::-1]


def constant(values: Floats) -> Tensor:
    """Return a buffer that is left out of checkpoints, because the code can compute it."""
    return nn.Buffer(torch.tensor(values.copy(), dtype=torch.float32), persistent=False)
