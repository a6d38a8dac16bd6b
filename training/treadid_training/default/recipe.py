"""Train the `default` network: solve its first layers, then train the rest.

A first run leaves some real people out, to find when to stop and how alike strangers are. A second
one, on everyone, trains for as many epochs.
"""

import copy
import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch

from treadid.datasets.format import Dataset
from treadid.errors import DatasetError, ModelError
from treadid.model.metadata import ModelInfo
from treadid.scoring.steps import bare_steps
from treadid_training.default.closed_form import solve
from treadid_training.default.learning import Batches, learn, validate
from treadid_training.default.network import INPUTS, PARTS, SIGNAL_OF, GaitNetwork, in_batches
from treadid_training.default.sources import Source, invent
from treadid_training.prior import Lab, with_prior
from treadid_training.runs import Run
from treadid_training.trained import Epoch, Trained
from treadid_training.validation import FEWEST_A_SIDE, VALIDATION_SHARE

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
    steps = bare_steps(embeddings, source.foot)
    return Lab(steps, source.person, measured[SIGNAL_OF], source.centre_share, not source.invented)
