"""Measure a model, embeddings, or a recipe that is trained afresh for each fold.

The device's scorer has only the model's prior here, since the protocol fits nothing to the people
who are tested.
"""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadid.datasets import sides
from treadid.datasets.format import Dataset
from treadid.datasets.options import Filtering
from treadid.errors import DatasetError, ModelError
from treadid.gait.step import FEET, Side
from treadid.model.inputs import Floats32
from treadid.model.runtime import Model
from treadid.scoring.accuracy import PAPER_FOLDS, SMALLEST_FOLD, Trials, nearest_enrolled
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
from treadid_training.data import people_trained_on
from treadid_training.folds import Fold, make_folds
from treadid_training.measured import Measured, Scorer
from treadid_training.own_models import Embeddings
from treadid_training.runs import Run, check_run, prefixed
from treadid_training.splits import PAPERS, Split

SHIPPED = "the shipped model"
BATCH_QUERIES = 64


@dataclass(frozen=True, eq=False)
class Protocol:
    """The searches that a model is put to. Models that are measured by one can be compared."""

    dataset: Dataset
    folds: Sequence[Fold]
    priors: int | None = 1  # None is all
    steps: int = 2
    split: Split = PAPERS
    seed: int = 0

    def of_model(self, model: Model, name: str, scorer: Scorer = "door") -> Measured:
        trials = [part for fold in self.folds for part in self._test(model, fold, scorer)]
        tested = np.concatenate([part.people for part in trials])
        met = int(np.isin(people_trained_on(model.info, self.dataset), tested).sum())
        measured = self._measured(name, trials, scorer)
        cautions = _filtering_cautions(model, self.dataset)
        return dataclasses.replace(measured, people_trained_on=met, cautions=cautions)

    def of_embeddings(self, embeddings: Embeddings) -> Measured:
        if self.steps != self.dataset.steps:
            raise ModelError(
                "your embeddings are of whole passes; for one step, use a dataset of single steps"
            )
        trials = []
        for fold in self.folds:
            parts = [
                foot.search(
                    embeddings.values[foot.test_rows], nearest_enrolled, self.priors, self.split
                )
                for _, foot in self._by_foot(fold)
            ]
            trials += _joined(parts)
        measured = self._measured(embeddings.name, trials, "paper")
        return dataclasses.replace(measured, cautions=embeddings.cautions)

    def of_recipe(self, run: Run, int8: bool = False, scorer: Scorer = "door") -> Measured:
        """`check` the run first, since this may fail only after hours of training."""
        trials, histories = [], []
        for number, fold in enumerate(self.folds, 1):
            progress = prefixed(run.progress, f"{run.name}, fold {number} of {len(self.folds)}")
            progress("training")
            checkpoint = fold.train(dataclasses.replace(run, progress=progress))
            model = checkpoint.export(int8=True).model if int8 else checkpoint.trained
            trials += self._test(model, fold, scorer)
            histories.append(checkpoint.trained.history)
        measured = self._measured(run.name + " (int8)" * int8, trials, scorer)
        return dataclasses.replace(measured, histories=histories, retrained=True)

    def check(self, run: Run) -> None:
        """Raise now what would be raised after hours of training."""
        check_run(run, self.steps)
        for fold in self.folds:
            for _, searched in self._by_foot(fold):
                searched.check(self.priors, self.split)

    def _measured(self, name: str, trials: list[Trials], scorer: Scorer) -> Measured:
        return Measured(
            name,
            self.dataset,
            self.priors,
            trials,
            steps=self.steps,
            split=self.split,
            seed=self.seed,
            retrained=False,
            scorer=scorer,
        )

    def _by_foot(self, fold: Fold) -> list[tuple[Side | None, Fold]]:
        """With one step, each foot is searched against the same foot's priors."""
        if fold.dataset.steps == 2:
            return [(foot, fold) for foot in FEET] if self.steps == 1 else [(None, fold)]
        rows = {foot: fold.test_rows[sides.stored_as(fold.test, foot)] for foot in FEET}
        # A foot needs a gallery of two, and someone with a step to spare.
        person = fold.dataset.person
        usable = [foot for foot in FEET if 2 <= len(set(person[rows[foot]])) < len(rows[foot])]
        if not usable:
            raise DatasetError(
                "too few single steps: two people, and two steps of one of their feet, are needed"
            )
        return [(foot, dataclasses.replace(fold, test_rows=rows[foot])) for foot in usable]

    def _test(self, model: Network, fold: Fold, scorer: Scorer) -> list[Trials]:
        parts = []
        for foot, searched in self._by_foot(fold):
            steps = steps_of_dataset(model, searched.test, foot)
            embeddings = steps["embedding"]
            if not np.isfinite(embeddings).all():
                raise ModelError(
                    "the model gives NaN for this data; check its units, or train again"
                )
            if scorer == "paper":
                probes, compare = embeddings.reshape(len(steps), -1), nearest_enrolled
            else:
                coverage = _coverage(self.dataset)
                plda = fit_plda(model.info, embeddings.shape[-1], coverage, people=[])
                probes, compare = steps, partial(_score_table, plda, is_sided(model.info, coverage))
            parts.append(searched.search(probes, compare, self.priors, self.split))
        return _joined(parts)


def galleries_of(dataset: Dataset, seed: int, trains: bool) -> list[Fold]:
    if trains or dataset.fold is not None or len(dataset.people) >= PAPER_FOLDS * SMALLEST_FOLD:
        return make_folds(dataset, seed)
    # No one is needed for training, and smaller galleries would only flatter.
    return [Fold.of_everyone(dataset, seed)]


def _coverage(dataset: Dataset) -> int:
    channels = set(dataset.channels)
    shear, cop = bool(channels & {"Fx", "Fy"}), bool(channels & {"Cx", "Cy"})
    return coverage_of(ChannelSet.of(shear=shear, cop=cop), not sides.unknown(dataset).any())


def _filtering_cautions(model: Model, dataset: Dataset) -> tuple[str, ...]:
    stated = model.info.preprocessing
    trained_with = Filtering(stated.threshold_n, stated.cutoff_hz)
    if dataset.preprocessing in (None, trained_with):
        return ()
    return (
        f"the model was trained with {trained_with}, and the data has {dataset.preprocessing}.",
    )


def _joined(feet: list[Trials]) -> list[Trials]:
    """Pool a fold's two feet, unless their galleries hold different people."""
    if len(feet) == 1 or not np.array_equal(feet[0].people, feet[1].people):
        return feet
    columns = ("scores", "truth", "query_row", "prior_row", "round")
    pooled = {name: np.concatenate([getattr(foot, name) for foot in feet]) for name in columns}
    return [Trials(feet[0].people, **pooled)]


def _score_table(
    plda: Plda, sided: bool, queries: EmbeddedSteps, priors: Sequence[EmbeddedSteps]
) -> Floats32:
    """Return (queries, people). Steps are shaped (passes, feet), and all have the same feet."""
    templates = Templates(plda, [own.ravel() for own in priors], sided, today=0)
    projected = plda.project(queries["embedding"].reshape(queries.size, -1))
    foot_shares, counts = foot_averaging(
        tuple(queries["foot"][0].tolist()), (1.0,) * queries.shape[1]
    )
    ratios = templates.gait_ratios(foot_shares @ projected.reshape(*queries.shape, -1), counts)
    scores = np.empty(ratios.shape, np.float32)
    log_weight, errors = queries["log_weight"][:, :1, None], queries["weight_error"][:, 0]
    for error in np.unique(errors):
        weights: NDArray[Any] = templates.weights(error).astype(np.float32)
        theirs = np.flatnonzero(errors == error)
        # A few queries at a time stay within the processor's cache.
        for some in np.split(theirs, range(BATCH_QUERIES, len(theirs), BATCH_QUERIES)):
            scores[some] = templates.combined(ratios[some], log_weight[some], weights)
    return scores if sided else templates.best_by_person(scores)
