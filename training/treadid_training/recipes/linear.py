"""The `linear` recipe, solved in closed form: standardise, whiten within people, normalise."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from treadid.datasets.format import Dataset
from treadid.errors import ModelError
from treadid.model.inputs import graph_inputs
from treadid.model.metadata import ModelInfo
from treadid_training.data import combined, inputs_of, split_validation
from treadid_training.fitting.scorer_prior import EmbeddedLab, with_prior
from treadid_training.fitting.whitening import mean_and_scale, whitening_matrix
from treadid_training.recipes.interface import Run, Trained

DEFAULTS = {"shrinkage": 0.3}
# The matrix grows with the square of the frames, and 101 resolve a stance filtered at 30 Hz.
_MOST_FRAMES = 101


class Whitener(nn.Module):
    """Has one whitening matrix for a whole pass, and one for each foot when it comes alone."""

    def __init__(self, foot_features: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(2, foot_features))
        self.scale = nn.Buffer(torch.ones(2, foot_features))
        self.both = nn.Buffer(torch.zeros(2 * foot_features, 2 * foot_features))
        self.left = nn.Buffer(torch.zeros(foot_features, foot_features))
        self.right = nn.Buffer(torch.zeros(foot_features, foot_features))

    def forward(self, curves: Tensor) -> Tensor:
        feet = (curves.flatten(2) - self.mean) / self.scale  # (passes, 2, foot_features)
        absent = feet.isnan()
        feet = feet.masked_fill(absent, 0)
        together = feet.flatten(1) @ self.both
        alone = torch.cat([feet[:, 0] @ self.left, feet[:, 1] @ self.right], dim=1)
        one_step = absent[:, 0, :1] | absent[:, 1, :1]
        return nn.functional.normalize(torch.where(one_step, alone, together))


build = Whitener


def train(datasets: Sequence[Dataset], run: Run) -> Trained:
    if run.start:
        raise ModelError("`linear` is fitted in one step and cannot be fine-tuned; drop --from")
    dataset = combined(datasets, _MOST_FRAMES)
    inputs = inputs_of(dataset, frames=min(dataset.frames, _MOST_FRAMES), one_step=True)
    info = ModelInfo(recipe=run.recipe, inputs=inputs)
    # Strangers' scores must be measured on people whom the matrix was not fitted to, so a first fit
    # leaves some out. The matrix that is kept is fitted to everyone.
    fitting, validation = split_validation(dataset, run.seed, run.validation_people)
    held_out = EmbeddedLab.of(_fit(fitting, info, run), validation)
    trained = _fit(dataset, info, run)
    trained.info = with_prior(info, [EmbeddedLab.of(trained, dataset)], [held_out])
    trained.notes = dataset.notes
    return trained


def _fit(dataset: Dataset, info: ModelInfo, run: Run) -> Trained:
    feet = graph_inputs(info.inputs, dataset)["curves"].reshape(len(dataset), 2, -1)
    mean, scale = mean_and_scale(feet)
    standard = (feet - mean.astype(np.float32)) / scale.astype(np.float32)
    views = {
        "both": standard.reshape(len(feet), -1),
        "left": standard[:, 0],
        "right": standard[:, 1],
    }
    weights = {
        name: whitening_matrix(view, dataset.person, run.all_settings["shrinkage"])
        for name, view in views.items()
    }
    architecture = {"foot_features": feet.shape[2]}
    network = build(**architecture)
    weights.update(mean=mean, scale=scale)
    network.load_state_dict({name: torch.from_numpy(values) for name, values in weights.items()})
    return Trained(network, info, architecture)
