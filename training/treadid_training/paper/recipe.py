"""The paper's training: AMSGrad on the batch-hard loss, until the validation loss stalls."""

import copy
import dataclasses
import math
import time
from collections.abc import Mapping, Sequence

import numpy as np
import torch
from torch import Tensor, nn

from treadid.datasets.format import Dataset
from treadid.errors import ModelError
from treadid.model.inputs import graph_inputs
from treadid.model.metadata import Inputs, ModelInfo
from treadid.scoring.accuracy import nearest_enrolled, rank1, search
from treadid_training.data import pooled
from treadid_training.fitting.scorer_prior import Lab, with_prior
from treadid_training.fitting.triplet_loss import batch_hard_loss
from treadid_training.fitting.whitening import mean_and_scale
from treadid_training.own_network import OwnNetwork, check_for_door
from treadid_training.paper.sampler import draw_batches
from treadid_training.recipes.paper import PaperNetwork, Standardised
from treadid_training.runs import Run
from treadid_training.trained import Epoch, Trained
from treadid_training.validation import split_validation

DEFAULTS = {"epochs": 1000, "patience": 20, "batch_size": 512, "learning_rate": 1e-4, "margin": 0.3}
SAVE_EVERY_S = 20


def build(recipe: str, channels: int, frames: int, own: nn.Module | None = None) -> Standardised:
    if own is None:
        return PaperNetwork(recipe, channels, frames)
    return Standardised(OwnNetwork(own).cpu(), channels, frames)


def train(datasets: Sequence[Dataset], run: Run) -> Trained:
    """Return the network of the epoch with the best validation accuracy."""
    settings, dataset = {**DEFAULTS, **run.settings}, pooled(datasets)
    fitting, validation = split_validation(dataset, run)
    current = copy.deepcopy(run.resume or run.start or _untrained(fitting, run))
    current.notes = dataset.notes
    network = current.network.to(run.device)
    best_network = copy.deepcopy(network)
    optimiser = torch.optim.Adam(
        network.parameters(), settings["learning_rate"], amsgrad=True, fused=True
    )
    history = []
    if run.resume:
        history = current.history
        network.load_state_dict(current.state["weights"])
        optimiser.load_state_dict(current.state["optimiser"])

    def result() -> Trained:
        state = {"weights": network.state_dict(), "optimiser": optimiser.state_dict()}
        best = dataclasses.replace(current, network=best_network, history=history, state=state)
        best.info = with_prior(best.info, [Lab.of(best, fitting)], [Lab.of(best, validation)])
        return best

    # The whole set lives on the device, and a batch is one indexing of it.
    curves = torch.from_numpy(graph_inputs(current.info.inputs, fitting)["curves"]).to(run.device)
    person = _numbered(fitting)
    saved_at_s = -math.inf
    run.begin(current)
    while not _finished(history, settings):
        _seed(run.seed, len(history) + 1)
        loss = train_epoch(network, optimiser, curves, person, settings)
        history.append(Epoch(loss, *_validate(current, validation, settings["margin"])))
        if best_epoch(history) == len(history) - 1:
            best_network.load_state_dict(network.state_dict())
        run.progress(f"epoch {len(history)}, validation rank-1 {history[-1].validation_rank1:.1f}%")
        if run.save and time.monotonic() - saved_at_s > SAVE_EVERY_S:
            run.save(result())
            saved_at_s = time.monotonic()
    return result()


def best_epoch(history: list[Epoch]) -> int:
    """Of the epochs with the best validation accuracy, the one with the lowest loss."""
    ranks = [(epoch.validation_rank1, -epoch.validation_loss) for epoch in history]
    return ranks.index(max(ranks))


def _finished(history: list[Epoch], settings: Mapping[str, float]) -> bool:
    losses = [epoch.validation_loss for epoch in history]
    since_lowest = len(losses) - 1 - int(np.argmin(losses)) if losses else 0
    return len(history) >= settings["epochs"] or since_lowest >= settings["patience"]


def _seed(seed: int, epoch: int) -> None:
    """Seed each epoch afresh, so that a resumed run draws what an unbroken one would."""
    torch.manual_seed(int(np.random.SeedSequence([seed, epoch]).generate_state(1)[0]))


def _untrained(fitting: Dataset, run: Run) -> Trained:
    # A researcher's network reads the feet as the dataset holds them.
    order = "walked" if fitting.first_foot is not None and run.own is None else "feet"
    inputs = Inputs.model_validate(
        {
            "channels": fitting.channels,
            "frames": fitting.frames,
            "unit": fitting.unit,
            "order": order,
        }
    )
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


def train_epoch(
    network: torch.nn.Module,
    optimiser: torch.optim.Optimizer,
    curves: Tensor,
    person: Tensor,
    settings: Mapping[str, float],
) -> float:
    network.train()
    losses = []
    for rows in draw_batches(person, int(settings["batch_size"])):
        embeddings = network(curves[rows])
        loss = batch_hard_loss(embeddings, person[rows].to(curves.device), settings["margin"])
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        losses.append(loss.detach())
    return torch.stack(losses).mean().item()


def _validate(current: Trained, validation: Dataset, margin: float) -> tuple[float, float]:
    embeddings = current.embed(validation)
    loss = batch_hard_loss(torch.from_numpy(embeddings), _numbered(validation), margin).item()
    if not math.isfinite(loss):
        raise ModelError("training diverged: the loss is not finite; lower --learning-rate")
    return loss, rank1(search(validation, embeddings, nearest_enrolled))


def _numbered(dataset: Dataset) -> Tensor:
    return torch.from_numpy(np.unique(dataset.person, return_inverse=True)[1])
