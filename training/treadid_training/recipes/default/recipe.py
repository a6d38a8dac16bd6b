"""Trains the hidden layers with the batch-hard triplet loss, on steps with parts hidden.

Train the `default` network: solve its first layers, then train the rest.

A first run leaves some real people out, to find when to stop and how alike strangers are. A second
one, on everyone, trains for as many epochs.
"""

import copy
import itertools
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from treadid.datasets.format import Dataset
from treadid.errors import DatasetError, ModelError
from treadid.model.metadata import ModelInfo
from treadid.scoring.embeddings import embedded_steps
from treadid_training.fitting.scorer_prior import Lab, with_prior
from treadid_training.fitting.triplet_loss import batch_hard_loss
from treadid_training.recipes.default.closed_form import solve
from treadid_training.recipes.default.network import (
    FRAMES,
    INPUTS,
    PARTS,
    SIGNAL_OF,
    GaitNetwork,
    in_batches,
)
from treadid_training.recipes.default.steps import Source, invent
from treadid_training.runs import Run
from treadid_training.trained import Epoch, Trained
from treadid_training.validation import FEWEST_A_SIDE, VALIDATION_SHARE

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


DEFAULTS = {
    "epochs": 15,
    "patience": 3,
    "batch_size": 128,
    "learning_rate": 4e-4,
    "margin": 0.3,
    "shrinkage": 0.3,
    "limit": 2.8,
}
ARCHITECTURE = {"hidden": 192}
FEWEST_PEOPLE = 2 * FEWEST_A_SIDE
ENOUGH_PEOPLE = 200  # from here on, invented steps only get in the way
INVENTED_WALKERS = 2000
# The kinds of change in a person's gait, each with the labels that may tell of it, best first.
CHANGES = (("day", "session"), ("speed", "pace"), ("footwear",))


def train(datasets: Sequence[Dataset], run: Run) -> Trained:
    """Each dataset keeps its own channels, and teaches the parts that it measured."""
    if run.start and not isinstance(run.start.network, GaitNetwork):
        raise ModelError("that checkpoint has no layers to fine-tune; drop --from")
    # Walkers are invented from the first source, so it should have the most channels.
    datasets = sorted(datasets, key=lambda dataset: -len(dataset.channels))
    people = np.array([len(dataset.people) for dataset in datasets])
    if people.min() < FEWEST_PEOPLE:
        raise DatasetError(
            f"too few people to train on: {people.min()} in {datasets[people.argmin()].name}; "
            f"it needs {FEWEST_PEOPLE} or more"
        )
    aside = run.validation_people
    if aside is None:
        aside = np.concatenate([some_people(dataset.person, run.seed) for dataset in datasets])
    # Where no one walked twice, only invented steps can show how steps vary.
    repeated = np.array([len(dataset) for dataset in datasets]) > people
    invented = max(0, 1 - people[repeated].sum() / ENOUGH_PEOPLE) ** 2
    # A second lab adds more than as many more people of the first would.
    weights = np.sqrt(people) * repeated
    shares = (1 - invented) * weights / max(weights.sum(), 1)
    run.progress("preparing the steps")
    real = [replace(_source_of(d), share=share) for d, share in zip(datasets, shares, strict=True)]
    return fit(real, invented, aside, run)


def _source_of(dataset: Dataset) -> Source:
    if "Fz" not in dataset.channels:
        raise DatasetError(f"`default` needs Fz, and {dataset.name} has none; try --recipe linear")
    if dataset.curves[:, :, dataset.channels.index("Fz")].mean(axis=2).min() <= 0:
        raise DatasetError(f"a step of {dataset.name} has no upward force; make Fz positive")
    labels = dataset.all_labels()
    changes = [[labels[name] for name in names if name in labels] for names in CHANGES]
    return Source.of(dataset, dataset.person, *(known[0] for known in changes if known))


def fit(real: Sequence[Source], invented_share: float, aside: np.ndarray, run: Run) -> Trained:
    """Walkers are invented from the first source. The people `aside` say when to stop."""
    settings = {**DEFAULTS, **run.settings}
    held_out = [replace(s.subset(np.isin(s.person, aside)), share=s.share or 1) for s in real]
    fitting = [source.subset(~np.isin(source.person, aside)) for source in real]
    first, history = _first_run(_with_invented(fitting, invented_share, run), held_out, run)
    del fitting  # a copy of most of the steps
    epochs, numbers = _best(history), itertools.count(1)

    def go_on(_: float) -> bool:
        run.progress(f"on everyone, epoch {(number := next(numbers))} of {epochs}")
        return number < epochs

    sources = _with_invented(real, invented_share, run)
    network = _starting_network(sources, settings, run)
    learn(network, sources, settings, run.seed, go_on)
    labs = [_embedded(network, source) for source in sources]
    info = ModelInfo(recipe=run.recipe, inputs=INPUTS, parts=PARTS)
    info = with_prior(info, labs, [_embedded(first, source) for source in held_out])
    return Trained(network, info, ARCHITECTURE, history)


def some_people(person: np.ndarray, seed: int) -> np.ndarray:
    people = np.random.default_rng(seed).permutation(np.unique(person))
    return people[: max(FEWEST_A_SIDE, round(VALIDATION_SHARE * len(people)))]


def _first_run(
    sources: Sequence[Source], held_out: Sequence[Source], run: Run
) -> tuple[GaitNetwork, list[Epoch]]:
    settings = {**DEFAULTS, **run.settings}
    network = _starting_network(sources, settings, run)
    history: list[Epoch] = []
    if not Batches(held_out, int(settings["batch_size"]), run.seed):
        return network, history  # nobody who was left out took two steps with one foot

    def go_on(loss: float) -> bool:
        history.append(validate(network, held_out, settings, loss))
        run.progress(f"epoch {len(history)}, validation rank-1 {history[-1].validation_rank1:.1f}%")
        stalled = len(history) - _best(history) >= settings["patience"]
        return len(history) < settings["epochs"] and not stalled

    learn(network, sources, settings, run.seed, go_on)
    return network, history


def _best(history: Sequence[Epoch]) -> int:
    """Return the number of the epoch with the lowest validation loss, from 1."""
    return 1 + int(np.argmin([epoch.validation_loss for epoch in history] or [0]))


def _with_invented(real: Sequence[Source], share: float, run: Run) -> list[Source]:
    if not share:
        return list(real)
    return [*real, invent(real[0], INVENTED_WALKERS, run.seed, share)]


def _starting_network(
    sources: Sequence[Source], settings: Mapping[str, float], run: Run
) -> GaitNetwork:
    if run.start and isinstance(run.start.network, GaitNetwork):
        return copy.deepcopy(run.start.network).to(run.device)
    torch.manual_seed(run.seed)
    network = GaitNetwork(**ARCHITECTURE)
    solve(network, sources, settings["shrinkage"], settings["limit"])
    return network.to(run.device)


def _embedded(network: GaitNetwork, source: Source) -> Lab:
    network.cpu().eval()
    with torch.no_grad():
        embeddings = in_batches(network.embed, source.curves, source.stance_s).numpy()
    measured = in_batches(network.measured, source.curves).any(dim=0).numpy()
    steps = embedded_steps(embeddings, source.foot)
    return Lab(steps, source.person, measured[SIGNAL_OF], source.centre_share, not source.invented)
