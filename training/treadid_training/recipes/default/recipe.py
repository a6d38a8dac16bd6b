"""Trains the `default` network: solves its first layers, then trains the rest by the triplet loss.

It trains twice. The first run leaves some real people out, to find how many epochs are best and
how high strangers score. The second run trains on everyone for that many epochs.
"""

import copy
import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from treadid.datasets.format import Dataset
from treadid.errors import DatasetError, ModelError
from treadid.model.metadata import ModelInfo
from treadid.scoring.embeddings import embedded_steps
from treadid_training.data import FEWEST_TRAINING_PEOPLE, draw_people
from treadid_training.fitting.scorer_prior import EmbeddedLab, with_prior
from treadid_training.fitting.triplet_loss import (
    batch_hard_loss,
    check_finite,
    make_optimiser,
    train_step,
)
from treadid_training.recipes.default.closed_form import solve
from treadid_training.recipes.default.network import (
    FRAMES,
    INPUTS,
    PARTS,
    SIGNAL_OF,
    GaitNetwork,
    in_batches,
)
from treadid_training.recipes.default.released_networks import FirstNetwork, SecondNetwork
from treadid_training.recipes.default.steps import LabSteps
from treadid_training.recipes.default.synthesis import invent
from treadid_training.recipes.interface import Epoch, Run, Trained

DEFAULTS = {
    "epochs": 15,
    "patience": 3,
    "batch_size": 128,
    "learning_rate": 4e-4,
    "margin": 0.3,
    "shrinkage": 0.3,
    "limit": 2.8,  # whitened values level off at this many times their usual size
}
ARCHITECTURE = {"hidden": 192}

_ENOUGH_PEOPLE = 200  # with this many real people, invented steps only do harm
_INVENTED_WALKERS = 2000
# The conditions that change a person's gait. Each is read from the first of its labels that exists.
_CONDITION_LABELS = (("day", "session"), ("speed", "pace"), ("footwear",))

_STEPS_A_PERSON = 4  # in a batch
_FEWEST_BATCHES = 50  # in an epoch
_VALIDATION_BATCHES = 20
# Cheaper floors lack the shear or the centre of pressure, so each is hidden from some batches.
_HIDEABLE_CHANNELS = ([1, 2], [6, 7])  # Fx and Fy, then Cx and Cy, in the order of INPUTS
_HIDDEN_CHANNELS_CHANCE = 0.25
# A step at the floor's edge lacks its start or its end, so some steps are cut short.
_CUT_STEP_CHANCE = 0.1
_SEEN_SHARE_RANGE = (0.4, 0.9)  # of the stance, for a step that is cut


def build(**architecture: Any) -> nn.Module:
    """Make the network of a checkpoint. The keys of `architecture` tell which release wrote it."""
    if "hidden" in architecture:
        return GaitNetwork(**architecture)
    return FirstNetwork(**architecture) if architecture else SecondNetwork()


def train(datasets: Sequence[Dataset], run: Run) -> Trained:
    """Train on datasets that may differ in their channels. A channel need not be in all of them."""
    if run.start and not isinstance(run.start.network, GaitNetwork):
        raise ModelError("that checkpoint has no layers to fine-tune; drop --from")
    # Walkers are invented from the first dataset, so it should have the most channels.
    datasets = sorted(datasets, key=lambda dataset: -len(dataset.channels))
    people = np.array([len(dataset.people) for dataset in datasets])
    if people.min() < FEWEST_TRAINING_PEOPLE:
        raise DatasetError(
            f"too few people to train on: {people.min()} in {datasets[people.argmin()].name}; "
            f"it needs {FEWEST_TRAINING_PEOPLE} or more"
        )
    # A dataset in which no one walked twice cannot show how steps vary, so it does not count.
    has_repeats = np.array([len(dataset) for dataset in datasets]) > people
    invented_importance = max(0, 1 - people[has_repeats].sum() / _ENOUGH_PEOPLE) ** 2
    # The square root favours small datasets, since people from a second lab teach the network more
    # than further people from the first.
    sizes = np.sqrt(people) * has_repeats
    importances = (1 - invented_importance) * sizes / max(sizes.sum(), 1)
    run.progress("preparing the steps")
    real = [replace(_steps_of(d), importance=i) for d, i in zip(datasets, importances, strict=True)]
    return fit(real, invented_importance, run)


def fit(real: Sequence[LabSteps], invented_importance: float, run: Run) -> Trained:
    """Train twice, on the real labs' steps and on walkers who are invented from the first lab's."""
    aside = run.validation_people
    if aside is None:
        aside = np.concatenate([draw_people(lab.person, run.seed) for lab in real])
    held_out = [
        replace(lab.subset(np.isin(lab.person, aside)), importance=lab.importance or 1)
        for lab in real
    ]
    fitting = [lab.subset(~np.isin(lab.person, aside)) for lab in real]
    first, history = _first_run(_with_invented(fitting, invented_importance, run), held_out, run)
    del fitting  # a copy of most of the steps

    labs, epochs = _with_invented(real, invented_importance, run), _best_epoch(history)
    network = _starting_network(labs, run)
    for number, _ in enumerate(itertools.islice(train_epochs(network, labs, run), epochs), 1):
        run.progress(f"on everyone, epoch {number} of {epochs}")
    info = with_prior(
        ModelInfo(recipe=run.recipe, inputs=INPUTS, parts=PARTS),
        labs=[_embedded(network, lab) for lab in labs],
        held_out=[_embedded(first, lab) for lab in held_out],
    )
    return Trained(network, info, ARCHITECTURE, history)


def _first_run(
    labs: Sequence[LabSteps], held_out: Sequence[LabSteps], run: Run
) -> tuple[GaitNetwork, list[Epoch]]:
    """Train until the loss on the held-out people stops falling."""
    settings, network = run.all_settings, _starting_network(labs, run)
    history: list[Epoch] = []
    if not _Batches(held_out, int(settings["batch_size"]), run.seed).has_triplets:
        return network, history  # there is nothing to validate on
    for loss in train_epochs(network, labs, run):
        history.append(Epoch(loss, *validate(network, held_out, run)))
        run.progress(f"epoch {len(history)}, validation rank-1 {history[-1].validation_rank1:.1f}%")
        stalled = len(history) - _best_epoch(history) >= settings["patience"]
        if stalled or len(history) >= settings["epochs"]:
            break
    return network, history


def train_epochs(network: GaitNetwork, labs: Sequence[LabSteps], run: Run) -> Iterator[float]:
    """Train epoch after epoch, and yield each one's mean loss, until the caller stops asking."""
    torch.manual_seed(run.seed)
    settings = run.all_settings
    size = int(settings["batch_size"])
    batches = _Batches(labs, size, run.seed)
    real_steps = sum(len(lab.person) for lab in labs if not lab.invented)
    optimiser = make_optimiser(network, settings["learning_rate"])
    while True:
        network.train()
        losses = []
        for _ in range(max(_FEWEST_BATCHES, real_steps // size)):
            curves, stance_s, person_foot = batches.draw()
            embeddings = _unit_embeddings(network, curves, stance_s)
            losses.append(train_step(optimiser, embeddings, person_foot, settings["margin"]).item())
            network.keep_parts_apart()
        network.eval()
        check_finite(sum(losses))
        yield float(np.mean(losses))


def validate(network: GaitNetwork, held_out: Sequence[LabSteps], run: Run) -> tuple[float, float]:
    """Return the loss and the rank-1 accuracy, on the same batches every time.

    A step counts as right if the nearest other step in its batch is of the same person and foot.
    """
    settings = run.all_settings
    batches, losses, right = _Batches(held_out, int(settings["batch_size"]), seed=0), [], []
    for _ in range(_VALIDATION_BATCHES):
        curves, stance_s, person_foot = batches.draw()
        with torch.no_grad():
            embeddings = _unit_embeddings(network, curves, stance_s).cpu()
        losses.append(batch_hard_loss(embeddings, person_foot, settings["margin"]).item())
        nearest = (embeddings @ embeddings.T).fill_diagonal_(-2).argmax(dim=1)
        right.append((person_foot[nearest] == person_foot).float().mean().item())
    return float(np.mean(losses)), 100 * float(np.mean(right))


class _Batches:
    """Draws batches of steps, with channels and frames hidden at random.

    Each batch comes from one lab, so that the network gains nothing by telling labs apart.
    """

    def __init__(self, labs: Sequence[LabSteps], size: int, seed: int) -> None:
        self._random, self._people = np.random.default_rng(seed), max(size // _STEPS_A_PERSON, 2)
        repeated = [(lab, _repeated_steps(lab)) for lab in labs]
        self._labs = [(lab, groups) for lab, groups in repeated if len(groups) > 1]
        importances = np.array([lab.importance for lab, _ in self._labs])
        self._chances = importances / importances.sum()
        self.has_triplets = bool(self._labs)  # whether any lab has two feet with two steps each

    def draw(self) -> tuple[Tensor, Tensor, Tensor]:
        """Return the curves, the stance times, and each step's `person_foot`."""
        random = self._random
        lab, groups = self._labs[random.choice(len(self._labs), p=self._chances)]
        chosen = random.choice(len(groups), min(self._people, len(groups)), replace=False)
        rows = np.concatenate([random.permutation(groups[n])[:_STEPS_A_PERSON] for n in chosen])
        curves = lab.curves[rows]
        for channels in _HIDEABLE_CHANNELS:
            if random.random() < _HIDDEN_CHANNELS_CHANCE:
                curves[:, channels] = torch.nan
        is_cut = random.random((len(rows), 1)) < _CUT_STEP_CHANCE
        keeps_start = random.random((len(rows), 1)) < 0.5
        time = np.linspace(0, 1, FRAMES)
        seen_share = random.uniform(*_SEEN_SHARE_RANGE, (len(rows), 1))
        unseen = np.where(keeps_start, time, 1 - time) > seen_share
        curves.masked_fill_(torch.from_numpy(is_cut & unseen)[:, None], torch.nan)
        return curves, lab.stance_s[rows], torch.from_numpy(lab.person_foot[rows])


def _repeated_steps(lab: LabSteps) -> list[np.ndarray]:
    """Return the rows of each foot that has two steps or more."""
    order, counts = np.argsort(lab.person_foot, kind="stable"), np.bincount(lab.person_foot)
    return [rows for rows in np.split(order, counts.cumsum()[:-1]) if len(rows) > 1]


def _steps_of(dataset: Dataset) -> LabSteps:
    if "Fz" not in dataset.channels:
        raise DatasetError(f"`default` needs Fz, and {dataset.name} has none; try --recipe linear")
    if dataset.curves[:, :, dataset.channels.index("Fz")].mean(axis=2).min() <= 0:
        raise DatasetError(f"a step of {dataset.name} has no upward force; make Fz positive")
    labels = dataset.all_labels()
    conditions = [[labels[name] for name in names if name in labels] for names in _CONDITION_LABELS]
    return LabSteps.of(dataset, dataset.person, *(known[0] for known in conditions if known))


def _with_invented(real: Sequence[LabSteps], importance: float, run: Run) -> list[LabSteps]:
    if not importance:
        return list(real)
    return [*real, invent(real[0], _INVENTED_WALKERS, run.seed, importance)]


def _starting_network(labs: Sequence[LabSteps], run: Run) -> GaitNetwork:
    """Copy the network that is fine-tuned, or else make one and solve its first layers."""
    if run.start and isinstance(run.start.network, GaitNetwork):
        return copy.deepcopy(run.start.network).to(run.device)
    torch.manual_seed(run.seed)
    network, settings = GaitNetwork(**ARCHITECTURE), run.all_settings
    solve(network, labs, settings["shrinkage"], settings["limit"])
    return network.to(run.device)


def _best_epoch(history: Sequence[Epoch]) -> int:
    """Return the number of the epoch with the lowest validation loss, from 1."""
    return 1 + int(np.argmin([epoch.validation_loss for epoch in history] or [0]))


def _unit_embeddings(network: GaitNetwork, curves: Tensor, stance_s: Tensor) -> Tensor:
    """Embed steps as the scorer compares them: only the measured values, at unit length."""
    device = network.typical_fz.device
    curves, stance_s = curves.to(device), stance_s.to(device)
    measured = network.measured(curves)[:, SIGNAL_OF]
    return nn.functional.normalize(network.embed(curves, stance_s) * measured)


def _embedded(network: GaitNetwork, lab: LabSteps) -> EmbeddedLab:
    network.cpu().eval()
    with torch.no_grad():
        embeddings = in_batches(network.embed, lab.curves, lab.stance_s).numpy()
    measured = in_batches(network.measured, lab.curves).any(dim=0).numpy()
    steps = embedded_steps(embeddings, lab.foot)
    return EmbeddedLab(
        steps, lab.person, measured[SIGNAL_OF], lab.centre_importance, not lab.invented
    )
