"""The batch-hard triplet loss, and the optimiser step that lowers it."""

import math

import torch
from torch import Tensor, nn

from treadid.errors import ModelError

# Distances are worked out for this many anchors at a time: a whole validation set is one batch.
_MOST_ANCHORS = 512


def make_optimiser(network: nn.Module, learning_rate: float) -> torch.optim.Optimizer:
    return torch.optim.Adam(network.parameters(), learning_rate, amsgrad=True, fused=True)


def train_step(
    optimiser: torch.optim.Optimizer, embeddings: Tensor, person: Tensor, margin: float
) -> Tensor:
    """Update the weights from one batch's embeddings, and return the batch's loss."""
    loss = batch_hard_loss(embeddings, person.to(embeddings.device), margin)
    optimiser.zero_grad()
    loss.backward()
    optimiser.step()
    return loss.detach()


def check_finite(loss: float) -> None:
    if not math.isfinite(loss):
        raise ModelError("training diverged: the loss is not finite; lower --learning-rate")


def batch_hard_loss(embeddings: Tensor, person: Tensor, margin: float) -> Tensor:
    """Return the mean triplet loss, each anchor with its farthest positive and nearest negative.

    Anchors that lack either are skipped, and a batch with none has a loss of zero.
    """
    anchors, positives, negatives = _hardest_triplets(embeddings.detach(), person)
    # Only the chosen pairs need a gradient, so backpropagation keeps no N x N matrix.
    anchor = embeddings[anchors]
    to_positive = (anchor - embeddings[positives]).norm(dim=1)
    to_negative = (anchor - embeddings[negatives]).norm(dim=1)
    return (to_positive - to_negative + margin).relu().sum() / max(len(anchors), 1)


def _hardest_triplets(embeddings: Tensor, person: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Return the row numbers of the anchors, and of each one's positive and negative."""
    centred = embeddings - embeddings.mean(dim=0)  # keeps the subtraction below precise
    squares, triplets = centred.square().sum(dim=1), []
    for rows in torch.arange(len(person), device=person.device).split(_MOST_ANCHORS):
        # Squared distances, less the anchor's own square, which does not change a row's order.
        distances = torch.addmm(squares, centred[rows], centred.T, alpha=-2)
        same = person[rows, None] == person
        negatives = distances.masked_fill(same, torch.inf).argmin(dim=1)
        distances.masked_fill_(~same, -torch.inf).scatter_(1, rows[:, None], -torch.inf)
        passes = same.sum(dim=1)
        usable = (passes > 1) & (passes < len(person))
        triplets.append(torch.stack([rows, distances.argmax(dim=1), negatives])[:, usable])
    anchors, positives, negatives = torch.cat(triplets, dim=1)
    return anchors, positives, negatives
