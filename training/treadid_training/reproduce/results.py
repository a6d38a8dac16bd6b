"""Sum up the finished cells of a study, an experiment at a time."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np

from treadid.signals import CHANNELS
from treadid_training.figures import Figure, Tally, f1_figure, rank1_figure, tally
from treadid_training.registry import PAPER_NETWORKS
from treadid_training.reproduce.grid import ALL_CHANNELS, SUBSETS, Cell, Experiment
from treadid_training.reproduce.study import Study


@dataclass(frozen=True, eq=False)
class Result:
    """What the tables need of one experiment. A whole grid's scores would not fit in memory."""

    experiment: Experiment
    tallies: dict[int, Tally]  # by fold, with one prior
    f1: Figure
    by_priors: dict[int | None, Figure]
    epochs: int  # the mean

    @property
    def accuracy(self) -> Figure:
        return self.by_priors[1]

    @property
    def gallery_size(self) -> int:
        return max(map(len, self.tallies.values()))


def results_of(study: Study) -> list[Result]:
    folds = defaultdict(list)
    for cell in sorted(study.finished()):
        folds[cell.experiment].append(cell.fold)
    return [
        _result(study, experiment, folds[experiment]) for experiment in sorted(folds, key=_order)
    ]


def _order(experiment: Experiment) -> tuple[int, ...]:
    recipe, subset, channel, batch_size, epochs = experiment
    inputs = (ALL_CHANNELS, *CHANNELS)
    return (
        SUBSETS.index(subset),
        inputs.index(channel),
        list(PAPER_NETWORKS).index(recipe),
        -epochs,
        -batch_size,
    )


def _result(study: Study, experiment: Experiment, folds: list[int]) -> Result:
    outcomes = [study.load(Cell(experiment, fold)) for fold in folds]
    trials = {
        priors: [outcome.trials[priors] for outcome in outcomes]
        for priors in outcomes[0].trials
        if all(priors in outcome.trials for outcome in outcomes)
    }
    return Result(
        experiment,
        tallies=dict(zip(folds, map(tally, trials[1]), strict=True)),
        f1=f1_figure(trials[1]),
        by_priors={priors: rank1_figure(trials[priors]) for priors in trials},
        epochs=round(np.mean([len(outcome.history) for outcome in outcomes])),
    )
