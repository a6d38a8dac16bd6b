"""The batch-hard triplet loss."""

import torch
from torch import Tensor

MOST_ANCHORS = 512  # at a time, since a whole validation set is one batch


def batch_hard_loss(embeddings: Tensor, person: Tensor, margin: float) -> Tensor:
    """Return the mean triplet loss, each anchor with its farthest positive and nearest negative.

    Anchors that lack either are skipped, and a batch with none has a loss of zero.
    """
    anchors, positives, negatives = _hardest_triplets(embeddings.detach(), person)
    # Only the chosen pairs need a gradient, so nothing of size N x N is kept for the way back.
    anchor = embeddings[anchors]
    to_positive = (anchor - embeddings[positives]).norm(dim=1)
    to_negative = (anchor - embeddings[negatives]).norm(dim=1)
    return (to_positive - to_negative + margin).relu().sum() / max(len(anchors), 1)


def _hardest_triplets(embeddings: Tensor, person: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    centred = embeddings - embeddings.mean(dim=0)  # so that the subtraction below loses little
    squares, triplets = centred.square().sum(dim=1), []
    for rows in torch.arange(len(person), device=person.device).split(MOST_ANCHORS):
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
