"""The protocol of an evaluation: embed each fold's passes, then make the searches.

The door's scorer works from the model's prior alone here. A real door also fits it to its gallery,
but the protocol fits nothing to the people who are tested.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treadid.datasets import sides
from treadid.datasets.format import Dataset
from treadid.errors import DatasetError, ModelError
from treadid.gait.step import FEET, Side
from treadid.model.inputs import Floats32
from treadid.scoring.accuracy import Compare, Trials, Vectors, nearest_enrolled
from treadid.scoring.embeddings import (
    EmbeddedSteps,
    Network,
    coverage_of,
    foot_averaging,
    is_sided,
    steps_of_dataset,
)
from treadid.scoring.plda import Plda, fit_plda
from treadid.scoring.templates import Templates
from treadid.signals import ChannelSet
from treadid_training.evaluation.folds import PAPER_SPLIT, Fold, Split
from treadid_training.evaluation.results import Measured, Scorer
from treadid_training.recipes.interface import Epoch

_BATCH_QUERIES = 64  # scoring this many at a time stays within the processor's cache


class EmbeddedFold(NamedTuple):
    """A fold's test passes, or one foot of them, ready to be searched."""

    fold: Fold
    embeddings: Vectors  # a row for each of `fold.test_rows`
    compare: Compare


@dataclass(frozen=True, eq=False)
class Embedded:
    """Every test pass as one system embedded it. It can be searched under any split."""

    name: str
    scorer: Scorer
    folds: list[list[EmbeddedFold]]  # each fold has one item of whole passes, or one a foot
    cautions: tuple[str, ...] = ()
    people_trained_on: Sequence[str] = ()
    histories: list[list[Epoch]] = field(default_factory=list)  # if it was trained for each fold


@dataclass(frozen=True, eq=False)
class Protocol:
    """The searches to make. Systems that are measured by the same protocol can be compared."""

    dataset: Dataset
    folds: Sequence[Fold]
    enrolled: int | None = 1  # passes of each person in the gallery; None is all
    steps: int = 2  # in a query
    split: Split = PAPER_SPLIT
    seed: int = 0

    def embed(self, network: Network, fold: Fold, scorer: Scorer) -> list[EmbeddedFold]:
        """Embed a fold's test passes, and set up the scorer that compares them."""
        embedded = []
        for foot, searched in self.by_foot(fold):
            steps = steps_of_dataset(network, searched.test, foot)
            embeddings = steps["embedding"]
            if not np.isfinite(embeddings).all():
                raise ModelError(
                    "the model gives NaN for this data; check its units, or train again"
                )
            if scorer == "paper":
                probes, compare = embeddings.reshape(len(steps), -1), nearest_enrolled
            else:
                coverage = _coverage(self.dataset)
                plda = fit_plda(network.info, embeddings.shape[-1], coverage, people=[])
                sided = is_sided(network.info, coverage)
                probes, compare = steps, partial(_door_scores, plda, sided)
            embedded.append(EmbeddedFold(searched, probes, compare))
        return embedded

    def measure(self, embedded: Embedded) -> Measured:
        """Make every search with a system's embeddings."""
        trials = []
        for feet in embedded.folds:
            by_foot = [
                fold.search(embeddings, compare, self.enrolled, self.split)
                for fold, embeddings, compare in feet
            ]
            trials += _feet_pooled(by_foot)
        tested = np.concatenate([one.people for one in trials])
        return Measured(
            embedded.name,
            self.dataset,
            self.enrolled,
            trials,
            embedded.histories,
            steps=self.steps,
            split=self.split,
            seed=self.seed,
            retrained=bool(embedded.histories),
            people_trained_on=int(np.isin(embedded.people_trained_on, tested).sum()),
            cautions=embedded.cautions,
            scorer=embedded.scorer,
        )

    def check(self) -> None:
        """Raise now whatever the searches would raise after hours of training."""
        for fold in self.folds:
            for _, searched in self.by_foot(fold):
                searched.check(self.enrolled, self.split)

    def by_foot(self, fold: Fold) -> list[tuple[Side | None, Fold]]:
        """Return the fold whole or, for queries of one step, once for each foot.

        A foot is searched only against enrolled steps of the same foot.
        """
        if fold.dataset.steps == 2:
            return [(foot, fold) for foot in FEET] if self.steps == 1 else [(None, fold)]
        rows = {foot: fold.test_rows[sides.stored_as(fold.test, foot)] for foot in FEET}
        # A foot needs a gallery of two people, one of whom has a second step to query with.
        person = fold.dataset.person
        usable = [foot for foot in FEET if 2 <= len(set(person[rows[foot]])) < len(rows[foot])]
        if not usable:
            raise DatasetError(
                "too few single steps: two people, and two steps of one of their feet, are needed"
            )
        return [(foot, replace(fold, test_rows=rows[foot])) for foot in usable]


def _coverage(dataset: Dataset) -> int:
    """Return what the dataset measured besides Fz, in the scorer's terms."""
    channels = set(dataset.channels)
    shear, cop = bool(channels & {"Fx", "Fy"}), bool(channels & {"Cx", "Cy"})
    return coverage_of(ChannelSet.of(shear=shear, cop=cop), not sides.unknown(dataset).any())


def _feet_pooled(feet: list[Trials]) -> list[Trials]:
    """Join the searches of a fold's two feet, unless their galleries hold different people."""
    if len(feet) == 1 or not np.array_equal(feet[0].people, feet[1].people):
        return feet
    columns = [column.name for column in fields(Trials) if column.name != "people"]
    pooled = {name: np.concatenate([getattr(foot, name) for foot in feet]) for name in columns}
    return [Trials(feet[0].people, **pooled)]


def _door_scores(
    plda: Plda, sided: bool, queries: EmbeddedSteps, enrolled: Sequence[EmbeddedSteps]
) -> Floats32:
    """Score every query against every person as a door would, and return (queries, people).

    `queries` and each person's steps are shaped (passes, feet), and all have the same feet.
    """
    templates = Templates(plda, [own.ravel() for own in enrolled], sided, today=0)
    projected = plda.project(queries["embedding"].reshape(queries.size, -1))
    foot_shares, counts = foot_averaging(
        tuple(queries["foot"][0].tolist()), (1.0,) * queries.shape[1]
    )
    ratios = templates.gait_ratios(foot_shares @ projected.reshape(*queries.shape, -1), counts)
    scores = np.empty(ratios.shape, np.float32)
    log_weight, errors = queries["log_weight"][:, :1, None], queries["weight_error"][:, 0]
    for error in np.unique(errors):  # the weight terms depend on the error of the query's weight
        weights: NDArray[Any] = templates.weight_terms(error).astype(np.float32)
        theirs = np.flatnonzero(errors == error)
        for some in np.split(theirs, range(_BATCH_QUERIES, len(theirs), _BATCH_QUERIES)):
            scores[some] = templates.combined(ratios[some], log_weight[some], weights)
    return scores if sided else templates.best_by_person(scores)
