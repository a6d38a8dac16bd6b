"""Measure a model, or a recipe trained afresh for each fold, with the device's scorer.

The scorer has only the model's prior, since the protocol fits nothing to the people who are tested.
"""

import dataclasses
from collections.abc import Sequence
from functools import partial

import numpy as np

from treadid.datasets.format import Dataset
from treadid.datasets.preprocessing import Filtering
from treadid.errors import DatasetError, ModelError
from treadid.gait.step import Side
from treadid.model.runtime import Model
from treadid.scoring.coverage import coverage_of
from treadid.scoring.fitting import fit_plda
from treadid.scoring.metrics import Trials
from treadid.scoring.plda import Plda
from treadid.scoring.probe import averaging
from treadid.scoring.protocol import PAPER_FOLDS, SMALLEST_FOLD
from treadid.scoring.steps import Steps, steps_of_dataset
from treadid.scoring.templates import Templates
from treadid.signals import ChannelSet, Floats
from treadid_training.folds import Fold, make_folds
from treadid_training.measured import Measured
from treadid_training.recipes import PAPER_NETWORKS
from treadid_training.splits import PAPERS, Split
from treadid_training.trained import Run, Trained, prefixed
from treadid_training.training import people_trained_on


def evaluate_model(
    dataset: Dataset,
    model: Model,
    name: str,
    priors: int | None,
    steps: int,
    seed: int,
    split: Split = PAPERS,
) -> Measured:
    if dataset.fold is None and len(dataset.people) < PAPER_FOLDS * SMALLEST_FOLD:
        # No one is needed for training, and smaller galleries would only flatter.
        folds = [Fold(dataset, np.random.default_rng(seed).permutation(len(dataset)))]
    else:
        folds = make_folds(dataset, seed)
    trials = [part for fold in folds for part in _test(model, fold, priors, steps, split)]
    met = np.isin(
        people_trained_on(model.info, dataset), np.concatenate([t.people for t in trials])
    )
    trained_with = Filtering(
        model.info.preprocessing.threshold_n, model.info.preprocessing.cutoff_hz
    )
    caution = (
        f"the model was trained with {trained_with}, and the data has {dataset.preprocessing}."
    )
    cautions = () if dataset.preprocessing in (None, trained_with) else (caution,)
    return Measured(
        name, dataset, priors, trials, [], steps, split, seed, False, int(met.sum()), cautions
    )


def evaluate_recipe(
    dataset: Dataset,
    run: Run,
    priors: int | None,
    steps: int,
    int8: bool = False,
    split: Split = PAPERS,
) -> Measured:
    if steps == 1 and run.recipe in PAPER_NETWORKS:
        raise ModelError(f"`{run.recipe}` needs two steps; use --recipe linear or default")
    folds = make_folds(dataset, run.seed)
    for fold in folds:
        for _, searched in _by_foot(fold, steps):
            searched.check(priors, split)
    trials, histories = [], []
    for number, fold in enumerate(folds, 1):
        progress = prefixed(run.progress, f"fold {number} of {len(folds)}")
        progress("training")
        checkpoint = fold.train(dataclasses.replace(run, progress=progress))
        model = checkpoint.export(int8=True).model if int8 else checkpoint.trained
        trials += _test(model, fold, priors, steps, split)
        histories.append(checkpoint.trained.history)
    return Measured(
        run.recipe + " (int8)" * int8, dataset, priors, trials, histories, steps, split, run.seed
    )


def _by_foot(fold: Fold, steps: int) -> list[tuple[Side | None, Fold]]:
    """With one step, each foot is searched against the same foot's priors."""
    feet: list[Side | None] = ["left", "right"] if steps == 1 else [None]
    if fold.dataset.steps == 2:
        return [(foot, fold) for foot in feet]
    rows = {foot: fold.test_rows[fold.test.first_foot == foot] for foot in feet}
    # A foot needs a gallery of two, and someone with a step to spare.
    usable = [
        foot for foot in feet if 2 <= len(set(fold.dataset.person[rows[foot]])) < len(rows[foot])
    ]
    if not usable:
        raise DatasetError(
            "too few single steps: two people, and two steps of one of their feet, are needed"
        )
    return [(foot, dataclasses.replace(fold, test_rows=rows[foot])) for foot in usable]


def _test(
    model: Model | Trained, fold: Fold, priors: int | None, steps: int, split: Split
) -> list[Trials]:
    """The two feet are pooled, unless their galleries hold different people."""
    channels = set(fold.dataset.channels)
    shear, cop = bool(channels & {"Fx", "Fy"}), bool(channels & {"Cx", "Cy"})
    coverage = coverage_of(ChannelSet.of(shear=shear, cop=cop), side_known=True)
    parts = []
    for foot, searched in _by_foot(fold, steps):
        steps_seen = steps_of_dataset(model, searched.test, foot)
        if not np.isfinite(steps_seen["embedding"]).all():
            raise ModelError("the model gives NaN for this data; check its units, or train again")
        plda = fit_plda(model.info, steps_seen["embedding"].shape[-1], coverage, people=[])
        parts.append(searched.search(steps_seen, partial(_score_table, plda), priors, split))
    if not np.array_equal(parts[0].people, parts[-1].people):
        return parts
    columns = ("scores", "truth", "query_row", "prior_row", "round")
    pooled = {name: np.concatenate([getattr(part, name) for part in parts]) for name in columns}
    return [Trials(parts[0].people, **pooled)]


def _score_table(plda: Plda, queries: Steps, priors: Sequence[Steps]) -> Floats:
    """Return (queries, people). Steps are shaped (passes, feet), and all have the same feet."""
    templates = Templates(plda, [own.ravel() for own in priors], sided=True, today=0)
    projected = plda.project(queries["embedding"].reshape(queries.size, -1))
    foot_shares, counts = averaging(tuple(queries["foot"][0].tolist()), (1.0,) * queries.shape[1])
    ratios = templates.gait_ratios(foot_shares @ projected.reshape(*queries.shape, -1), counts)
    scores = np.empty(ratios.shape)
    log_weight, errors = queries["log_weight"][:, :1, None], queries["weight_error"][:, 0]
    for error in np.unique(errors):
        theirs = errors == error
        scores[theirs] = templates.combined(
            ratios[theirs], log_weight[theirs], templates.weights(error)
        )
    return scores
