"""Trains the hidden layers with the batch-hard triplet loss, on steps with parts hidden."""

import math
from collections.abc import Callable, Mapping, Sequence

import numpy as np
import torch
from torch import Tensor

from treadid.errors import ModelError
from treadid_training.default.network import FRAMES, SIGNAL_OF, GaitNetwork
from treadid_training.default.sources import Source
from treadid_training.paper.loss import batch_hard_loss
from treadid_training.trained import Epoch

STEPS_A_PERSON = 4  # in a batch
FEWEST_BATCHES = 50  # in an epoch
VALIDATION_BATCHES = 20
# A batch loses its shear, its centre of pressure, or both, as cheaper floors do.
CHANNEL_GROUPS, HIDDEN_CHANNELS = ([1, 2], [6, 7]), 0.25
# A step loses its start or its end, as at the floor's edge.
CUT_STEPS, SEEN_RANGE = 0.1, (0.4, 0.9)


class Batches:
    """Draws each batch from one source, since telling labs apart is not the task."""

    def __init__(self, sources: Sequence[Source], size: int, seed: int) -> None:
        self._random, self._people = np.random.default_rng(seed), max(size // STEPS_A_PERSON, 2)
        repeated = [(source, _repeated_steps(source)) for source in sources]
        self._sources = [(source, groups) for source, groups in repeated if len(groups) > 1]
        shares = np.array([source.share for source, _ in self._sources])
        self._chances = shares / shares.sum()

    def __bool__(self) -> bool:
        return bool(self._sources)

    def draw(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return curves, stance times and whose each step is."""
        random = self._random
        source, groups = self._sources[random.choice(len(self._sources), p=self._chances)]
        chosen = random.choice(len(groups), min(self._people, len(groups)), replace=False)
        rows = np.concatenate([random.permutation(groups[n])[:STEPS_A_PERSON] for n in chosen])
        curves = source.curves[rows]
        for channels in CHANNEL_GROUPS:
            if random.random() < HIDDEN_CHANNELS:
                curves[:, channels] = torch.nan
        is_cut, from_start = random.random((2, len(rows), 1)) < [[[CUT_STEPS]], [[0.5]]]
        time = np.linspace(0, 1, FRAMES)
        unseen = np.where(from_start, time, 1 - time) > random.uniform(*SEEN_RANGE, (len(rows), 1))
        curves.masked_fill_(torch.from_numpy(is_cut & unseen)[:, None], torch.nan)
        return curves, source.stance_s[rows], torch.from_numpy(source.identity[rows])


def learn(
    network: GaitNetwork,
    sources: Sequence[Source],
    settings: Mapping[str, float],
    seed: int,
    after_epoch: Callable[[float], bool],
) -> None:
    """Train until `after_epoch`, which is given the epoch's loss, returns False."""
    torch.manual_seed(seed)
    size = int(settings["batch_size"])
    batches = Batches(sources, size, seed)
    real_steps = sum(len(source.person) for source in sources if not source.invented)
    trained = [parameter for parameter in network.parameters() if parameter.requires_grad]
    optimiser = torch.optim.Adam(trained, settings["learning_rate"], amsgrad=True, fused=True)
    while True:
        network.train()
        losses = []
        for _ in range(max(FEWEST_BATCHES, real_steps // size)):
            curves, stance_s, identity = batches.draw()
            embeddings = _directions(network, curves, stance_s)
            loss = batch_hard_loss(embeddings, identity.to(embeddings.device), settings["margin"])
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
            network.keep_parts_apart()
            losses.append(loss.item())
        network.eval()
        if not math.isfinite(sum(losses)):
            raise ModelError("training diverged: the loss is not finite; lower --learning-rate")
        if not after_epoch(float(np.mean(losses))):
            return


def validate(
    network: GaitNetwork, held_out: Sequence[Source], settings: Mapping[str, float], loss: float
) -> Epoch:
    """Measure on the same batches every time. Rank-1 is that of each step's nearest other one."""
    batches, losses, right = Batches(held_out, int(settings["batch_size"]), seed=0), [], []
    for _ in range(VALIDATION_BATCHES):
        curves, stance_s, identity = batches.draw()
        with torch.no_grad():
            embeddings = _directions(network, curves, stance_s).cpu()
        losses.append(batch_hard_loss(embeddings, identity, settings["margin"]).item())
        nearest = (embeddings @ embeddings.T).fill_diagonal_(-2).argmax(dim=1)
        right.append((identity[nearest] == identity).float().mean().item())
    return Epoch(loss, float(np.mean(losses)), 100 * float(np.mean(right)))


def _directions(network: GaitNetwork, curves: Tensor, stance_s: Tensor) -> Tensor:
    """Embed as the scorer compares: by the values that were measured, at unit length."""
    device = network.typical_fz.device
    curves, stance_s = curves.to(device), stance_s.to(device)
    measured = network.measured(curves)[:, SIGNAL_OF]
    return torch.nn.functional.normalize(network.embed(curves, stance_s) * measured)


def _repeated_steps(source: Source) -> list[np.ndarray]:
    order, counts = np.argsort(source.identity, kind="stable"), np.bincount(source.identity)
    return [rows for rows in np.split(order, counts.cumsum()[:-1]) if len(rows) > 1]
