"""Estimates how long cells will take, by timing a few training steps on this machine."""

import math
import time
from functools import cache

import torch

from treadid.datasets.format import Dataset
from treadid_training.fitting.triplet_loss import make_optimiser, train_step
from treadid_training.recipes.paper import DEFAULTS, PaperNetwork
from treadid_training.reproduce.grid import ALL_CHANNELS, BATCH_SIZES, Cell, subset_of

# When a run will stop cannot be known beforehand. On gaitrec140, runs take 25 to 250 epochs.
ASSUMED_EPOCHS = 100
# An epoch costs as much as training on this share of a subset's passes. It trains on about 70% of
# them, and embeds another 15%, which costs a third as much for each.
_EPOCH_SHARE = 0.75
_FEWEST_PASSES = 8  # in a timed batch
_LONG_STEP_S = 0.25  # the timed batch grows until a step takes this long


def estimate_s(cells: list[Cell], dataset: Dataset, device: str) -> dict[Cell, float]:
    subsets = {cell.experiment.subset for cell in cells}
    passes = {subset: _EPOCH_SHARE * len(subset_of(dataset, subset)) for subset in subsets}
    estimates = {}
    for cell in cells:
        recipe, subset, channel, batch_size, epochs = cell.experiment
        channels = len(dataset.channels) if channel == ALL_CHANNELS else 1
        step_s, pass_s = _costs_s(recipe, channels, dataset.frames, device)
        epoch_s = math.ceil(passes[subset] / batch_size) * step_s + passes[subset] * pass_s
        estimates[cell] = min(epochs, ASSUMED_EPOCHS) * epoch_s
    return estimates


def in_words(seconds: float) -> str:
    for unit, length_s in (("days", 86_400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * length_s:
            return f"{seconds / length_s:.0f} {unit}"
    return f"{seconds:.0f} s"


@cache
def _costs_s(recipe: str, channels: int, frames: int, device: str) -> tuple[float, float]:
    """Return the fixed time of a training step, and the time that each pass in its batch adds."""
    network = PaperNetwork(recipe, channels, frames).to(device)
    optimiser = make_optimiser(network, DEFAULTS["learning_rate"])

    def step_s(passes: int) -> float:
        curves = torch.randn(passes, 2, channels, frames, device=device)
        started_s = time.perf_counter()
        person = torch.arange(passes, device=device) // 2
        train_step(optimiser, network(curves), person, margin=1)
        next(network.parameters()).sum().item()  # waits for a GPU
        return time.perf_counter() - started_s

    few_s = min(step_s(_FEWEST_PASSES) for _ in range(3))
    many = 8 * _FEWEST_PASSES
    while (many_s := min(step_s(many), step_s(many))) < _LONG_STEP_S and many < max(BATCH_SIZES):
        many *= 2
    pass_s = max(many_s - few_s, 0) / (many - _FEWEST_PASSES)
    return max(few_s - _FEWEST_PASSES * pass_s, 0), pass_s
