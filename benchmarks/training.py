"""Time the training loop and int8 on the paper's full-size FCNN, in CPU time on one thread.

Run: make measure WHAT=training
"""

import statistics
import time

import numpy as np
import torch
from torch.utils.data import DataLoader, TensorDataset, WeightedRandomSampler

from testbed.cohort import cohort
from treadid.signals import CHANNELS
from treadid_training.recipes.interface import Run
from treadid_training.recipes.paper import DEFAULTS, train_epoch
from treadid_training.trainer import train


def plain_epoch(network, optimiser, curves, person):
    """What one would write first: a loader that fetches pass by pass, and every difference."""
    sampler = WeightedRandomSampler(1 / person.bincount()[person], len(person))
    for batch, who in DataLoader(TensorDataset(curves, person), 512, sampler=sampler):
        embeddings, same = network(batch), who[:, None] == who
        distances = (embeddings[:, None] - embeddings).norm(dim=2)
        positive = distances.masked_fill(~same, 0).amax(dim=1)
        negative = distances.masked_fill(same, torch.inf).amin(dim=1)
        optimiser.zero_grad()
        (positive - negative + DEFAULTS["margin"]).relu().mean().backward()
        optimiser.step()


def print_medians_ms(jobs, repeats):
    times_s = {name: [] for name in jobs}
    for _ in range(repeats):
        for name, job in jobs.items():
            started_s = time.process_time()
            job()
            times_s[name].append(time.process_time() - started_s)
    for name, times in times_s.items():
        print(f"{name}: {1000 * statistics.median(times):.2f} ms")


def main():
    torch.set_num_threads(1)
    dataset = cohort(people=32, passes=16, channels=CHANNELS, frames=300)
    checkpoint = train([dataset], Run("paper-fcnn", settings={"epochs": 1}))
    one_pass, jobs = dataset.subset(np.array([0])), {}
    for kind in ("float32", "int8"):
        model = checkpoint.export(int8=kind == "int8").model
        name = f"embed a pass, {kind}, {len(model.content) / 1e6:.1f} MB"
        jobs[name] = lambda model=model: model.embed(one_pass)
    print_medians_ms(jobs, repeats=200)

    network = checkpoint.trained.network.train()
    data = torch.from_numpy(dataset.curves), torch.arange(len(dataset)) // 16
    plain, fused = (
        torch.optim.Adam(network.parameters(), 1e-4, amsgrad=True, fused=fused)
        for fused in (False, True)
    )
    jobs = {
        "train on 512 passes, treadid": lambda: train_epoch(network, fused, *data, DEFAULTS),
        "train on 512 passes, plain": lambda: plain_epoch(network, plain, *data),
    }
    print_medians_ms(jobs, repeats=5)


if __name__ == "__main__":
    main()
