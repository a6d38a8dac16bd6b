"""The five networks of Duncanson et al. (2023), doi:10.3390/s23073392, and their training.

AMSGrad minimises the batch-hard triplet loss until the validation loss stops falling. A user's own
network is trained in the same way. Widths follow the input, and are the paper's at 300 frames.
"""

import copy
import dataclasses
import math
import time
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from treadid.datasets.format import Dataset
from treadid.errors import DatasetError, ModelError
from treadid.model.inputs import graph_inputs
from treadid.model.metadata import ModelInfo
from treadid.scoring.accuracy import nearest_enrolled, rank1, search
from treadid_training.data import combined, inputs_of, split_validation
from treadid_training.fitting.scorer_prior import EmbeddedLab, with_prior
from treadid_training.fitting.triplet_loss import (
    batch_hard_loss,
    check_finite,
    make_optimiser,
    train_step,
)
from treadid_training.fitting.whitening import mean_and_scale
from treadid_training.recipes.interface import Epoch, Run, Trained
from treadid_training.recipes.own_network import OwnNetwork, check_for_door

DEFAULTS = {"epochs": 1000, "patience": 20, "batch_size": 512, "learning_rate": 1e-4, "margin": 0.3}
_SAVE_EVERY_S = 20

_CONVOLUTIONS = ((32, 2), (64, 2), (128, 2), (256, 3))  # each one's channels out, and its pooling
_WIDTH = _CONVOLUTIONS[-1][0]
_POOLING = math.prod(pooling for _, pooling in _CONVOLUTIONS)


# The networks


class Standardised(nn.Module):
    """Standardises each feature, and then runs the layers."""

    def __init__(self, layers: nn.Module, channels: int, frames: int) -> None:
        super().__init__()
        self.mean = nn.Buffer(torch.zeros(2, channels, frames))
        self.scale = nn.Buffer(torch.ones(2, channels, frames))
        self.layers = layers

    def forward(self, curves: Tensor) -> Tensor:
        return self.layers(self.arranged((curves - self.mean) / self.scale))

    def arranged(self, steps: Tensor) -> Tensor:
        """Turn (passes, 2, channels, frames) into what the layers read."""
        return steps


class PaperNetwork(Standardised):
    """One of the paper's networks. Its layers read the two steps joined end to end."""

    def __init__(self, recipe: str, channels: int, frames: int) -> None:
        super().__init__(nn.Sequential(*_layers(recipe, channels, 2 * frames)), channels, frames)

    def arranged(self, steps: Tensor) -> Tensor:
        return steps.permute(0, 2, 1, 3).flatten(2)


def build(recipe: str, channels: int, frames: int, own: nn.Module | None = None) -> Standardised:
    if own is None:
        return PaperNetwork(recipe, channels, frames)
    return Standardised(OwnNetwork(own).cpu(), channels, frames)


def _layers(recipe: str, channels: int, length: int) -> list[nn.Module]:
    if recipe == "paper-fcnn":
        size = channels * length
        return _fully_connected(size, *((2, 4) if channels == 1 else (3, 6)))
    if length < _POOLING:
        raise DatasetError(
            f"{recipe} needs {_POOLING // 2} frames a stance or more; use paper-fcnn"
        )
    layers = _convolutional(channels)
    length //= _POOLING
    if recipe == "paper-cbilstm":
        return [*layers, _Recurrent(True), *_fully_connected(2 * _WIDTH * length, 4, 16)]
    if recipe == "paper-clstm":
        layers.append(_Recurrent(False))
    if recipe == "paper-ctnn":
        layers.append(_Transformer(length))
    return [*layers, *_fully_connected(_WIDTH * length, 3, 9)]


def _convolutional(channels: int) -> list[nn.Module]:
    layers: list[nn.Module] = []
    for width, pooling in _CONVOLUTIONS:
        convolution = nn.Conv1d(channels, width, kernel_size=3, padding=1)
        layers += [convolution, nn.BatchNorm1d(width), nn.ELU(), nn.AvgPool1d(pooling)]
        channels = width
    return layers


def _fully_connected(size: int, hidden_divisor: int, output_divisor: int) -> list[nn.Module]:
    hidden, output = size // hidden_divisor, size // output_divisor
    return [
        nn.Flatten(),
        nn.Linear(size, hidden),
        nn.BatchNorm1d(hidden),
        nn.ELU(),
        nn.Linear(hidden, output),
    ]


class _Recurrent(nn.Module):
    def __init__(self, bidirectional: bool) -> None:
        super().__init__()
        self.lstm = nn.LSTM(_WIDTH, _WIDTH, bidirectional=bidirectional)

    def forward(self, features: Tensor) -> Tensor:
        # (passes, width, length) to (length, passes, width). A view would mix the passes.
        sequence, _ = self.lstm(features.permute(2, 0, 1))
        return sequence.permute(1, 2, 0)


class _Transformer(nn.Module):
    def __init__(self, length: int) -> None:
        super().__init__()
        angles = torch.arange(length)[:, None] * 10_000 ** (-torch.arange(0, _WIDTH, 2) / _WIDTH)
        self.positions = nn.Buffer(torch.stack([angles.sin(), angles.cos()], dim=2).flatten(1))
        self.encoder = nn.TransformerEncoderLayer(
            _WIDTH, nhead=4, dim_feedforward=_WIDTH * length, activation="gelu", batch_first=True
        )

    def forward(self, features: Tensor) -> Tensor:
        return self.encoder(features.permute(0, 2, 1) + self.positions).permute(0, 2, 1)


# The training loop


def train(datasets: Sequence[Dataset], run: Run) -> Trained:
    """Return the network of the epoch with the best validation accuracy."""
    settings, dataset = run.all_settings, combined(datasets)
    fitting, validation = split_validation(dataset, run.seed, run.validation_people)
    current = copy.deepcopy(run.resume or run.start or _untrained(fitting, run))
    current.notes = dataset.notes
    network = current.network.to(run.device)
    best_network = copy.deepcopy(network)
    optimiser = make_optimiser(network, settings["learning_rate"])
    history = []
    if run.resume:
        history = current.history
        network.load_state_dict(current.state["weights"])
        optimiser.load_state_dict(current.state["optimiser"])

    def best_so_far() -> Trained:
        state = {"weights": network.state_dict(), "optimiser": optimiser.state_dict()}
        best = dataclasses.replace(current, network=best_network, history=history, state=state)
        fitted, held_out = (EmbeddedLab.of(best, passes) for passes in (fitting, validation))
        best.info = with_prior(best.info, [fitted], [held_out])
        return best

    # All the curves stay on the device, so that fetching a batch is one indexing operation.
    curves = torch.from_numpy(graph_inputs(current.info.inputs, fitting)["curves"]).to(run.device)
    person = _person_numbers(fitting)
    saved_at_s = -math.inf
    run.begin(current)
    while not _finished(history, settings):
        _seed(run.seed, len(history) + 1)
        loss = train_epoch(network, optimiser, curves, person, settings)
        history.append(Epoch(loss, *_validate(current, validation, settings["margin"])))
        if _best_epoch(history) == len(history) - 1:
            best_network.load_state_dict(network.state_dict())
        run.progress(f"epoch {len(history)}, validation rank-1 {history[-1].validation_rank1:.1f}%")
        if run.save and time.monotonic() - saved_at_s > _SAVE_EVERY_S:
            run.save(best_so_far())
            saved_at_s = time.monotonic()
    return best_so_far()


def train_epoch(
    network: nn.Module,
    optimiser: torch.optim.Optimizer,
    curves: Tensor,
    person: Tensor,
    settings: Mapping[str, float],
) -> float:
    """Train for one epoch, and return the mean loss."""
    network.train()
    losses = [
        train_step(optimiser, network(curves[rows]), person[rows], settings["margin"])
        for rows in draw_batches(person, int(settings["batch_size"]))
    ]
    return torch.stack(losses).mean().item()


def draw_batches(person: Tensor, batch_size: int) -> list[Tensor]:
    """Return an epoch's batches of row numbers.

    This is the paper's weighted sampler. It draws with replacement, and every person equally often.
    """
    weights = 1 / person.bincount()[person]
    rows = torch.multinomial(weights, len(person), replacement=True)
    # Batch normalisation cannot train on a last batch of one.
    return [batch for batch in rows.split(batch_size) if len(batch) > 1]


def _untrained(fitting: Dataset, run: Run) -> Trained:
    """Make a network with its first weights, which standardises the features of `fitting`."""
    # The paper joins the steps in the order walked. A user's network reads them as they are stored.
    order = "walked" if fitting.first_foot is not None and run.own is None else "feet"
    inputs = inputs_of(fitting, order=order)
    _seed(run.seed, 0)
    network = build(run.recipe, len(inputs.channels), inputs.frames, run.own)
    mean, scale = mean_and_scale(graph_inputs(inputs, fitting)["curves"])
    network.mean.copy_(torch.from_numpy(mean))
    network.scale.copy_(torch.from_numpy(scale))
    if run.own is not None:
        check_for_door(network, fitting.curves)
        if not any(parameter.requires_grad for parameter in network.parameters()):
            raise ModelError("the network has no weights to train; evaluate or export it as it is")
    info = ModelInfo(recipe=run.recipe, inputs=inputs)
    architecture = {"recipe": run.recipe, "channels": len(inputs.channels), "frames": inputs.frames}
    return Trained(network, info, architecture)


def _validate(current: Trained, validation: Dataset, margin: float) -> tuple[float, float]:
    """Return the loss and the rank-1 accuracy on the validation people."""
    embeddings = current.embed(validation)
    loss = batch_hard_loss(torch.from_numpy(embeddings), _person_numbers(validation), margin).item()
    check_finite(loss)
    return loss, rank1(search(validation, embeddings, nearest_enrolled))


def _best_epoch(history: list[Epoch]) -> int:
    """Return the index of the most accurate epoch. The lower validation loss breaks a tie."""
    ranks = [(epoch.validation_rank1, -epoch.validation_loss) for epoch in history]
    return ranks.index(max(ranks))


def _finished(history: list[Epoch], settings: Mapping[str, float]) -> bool:
    losses = [epoch.validation_loss for epoch in history]
    since_lowest = len(losses) - 1 - int(np.argmin(losses)) if losses else 0
    return len(history) >= settings["epochs"] or since_lowest >= settings["patience"]


def _seed(seed: int, epoch: int) -> None:
    """Seed each epoch afresh, so that a resumed run draws what an unbroken one would."""
    torch.manual_seed(int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0]))


def _person_numbers(dataset: Dataset) -> Tensor:
    return torch.from_numpy(np.unique(dataset.person, return_inverse=True)[1])
