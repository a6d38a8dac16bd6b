"""Print the tables of docs/accuracy.md."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path

import click
import numpy as np

from treadid.cli.output import note, print_table
from treadid.datasets.format import Dataset, load_dataset
from treadid.model.runtime import Model
from treadid.model.scoring import Scorer
from treadid.model.view import View
from treadid.signals import ChannelSet
from treadid_training.api import evaluate
from treadid_training.default.corpus import Corpus
from treadid_training.default.measure import door, pace

# The other folds helped to choose the design, so nobody of theirs is searched for.
GAITREC_FOLDS, INSOLE_FOLDS = (3, 4), (1,)
FIGURES = ("rank1", "eer", "named_at_fpir_1")
GALLERY_SIZES = (1, 2, 5, 10, 30, 100)
DRAWS, SEEDS = 100, 3
FORCES, FZ = ChannelSet.FORCES, ChannelSet.FZ

Rows = Iterator[list[object]]  # the first is the header


def ranking(data: Path) -> Rows:
    yield ["data", "folds", "model", "channels", "priors", "steps", *FIGURES]
    gaitrec, insoles = _curves(data, "gaitrec140"), _curves(data, "insoles165")
    ways = [((), 1, 2), (("Fz",), 1, 2), ((), 3, 2), ((), 1, 1)]
    trials = [
        *product([(gaitrec, GAITREC_FOLDS)], [None, "default"], ways),
        *product([(insoles, INSOLE_FOLDS)], ["default"], [ways[0], ways[2]]),
    ]
    for (dataset, folds), recipe, (channels, priors, steps) in trials:
        for tested in (replace(dataset, fold=_only(dataset, folds)), dataset):
            figures = evaluate(
                tested, recipe=recipe, channels=channels, priors=priors, one_step=steps == 1
            ).figures
            which = "all" if tested is dataset else "unseen"
            trial = [dataset.name, which, recipe or "shipped", " ".join(channels), priors, steps]
            yield [*trial, *(figures[name].mean for name in FIGURES)]


def at_a_door(data: Path) -> Rows:
    yield ["enrolled on", "walked on", "passes", "steps", "gallery", *door.DoorRates._fields]
    gaitrec, scorer = _curves(data, "gaitrec140"), Scorer(Model.shipped())
    people, tested = door.passes_by_person(gaitrec), _tested(gaitrec)
    ways = [(on, over, 3, n) for n, on, over in product((2, 1), (FORCES, FZ), (FORCES, FZ))]
    for enrolled_on, walked_on, passes, steps in [*ways, (FORCES, FORCES, 1, 2)]:
        everyone = door.enrolled(scorer, door.some_of(people, slice(passes), enrolled_on))
        walkers = {name: people[name] for name in tested}
        queries = door.Queries(scorer, door.some_of(walkers, slice(passes, None), walked_on, steps))
        for size in GALLERY_SIZES:
            rates = queries.rates(door.galleries(everyone, size, DRAWS, tested))
            yield [enrolled_on.name, walked_on.name, passes, steps, size, *rates]


def across_paces(data: Path) -> Rows:
    yield ["seed", "enrolled on", "walked on", *pace.PaceCounts._fields, "slower_rank1"]
    corpus = Corpus(data / "walks" / "index.csv")
    walks, full = pace.two_paces(corpus), ChannelSet.SIX_AXIS
    for seed in range(SEEDS):
        scorers = pace.unmet(corpus, 3, note, seed)
        slower = pace.slower_rank1(corpus.contacts, scorers, View("right"))
        for sets in dict.fromkeys(
            pair for some in ChannelSet for pair in ((some, some), (full, some), (some, full))
        ):
            counts = pace.across_pace(walks, scorers, *sets)
            yield [seed, *(some.name for some in sets), *counts, slower]


TABLES: dict[str, Callable[[Path], Rows]] = {
    "ranking": ranking,
    "door": at_a_door,
    "pace": across_paces,
}


def _curves(data: Path, name: str) -> Dataset:
    return load_dataset(data / "curves" / f"{name}.npz")


def _only(dataset: Dataset, folds: tuple[int, ...]) -> np.ndarray:
    """Return the dataset's folds, with everyone outside these never tested."""
    assert dataset.fold is not None
    return np.where(np.isin(dataset.fold, folds), dataset.fold, -1)


def _tested(gaitrec: Dataset) -> list[str]:
    return np.unique(gaitrec.person[_only(gaitrec, GAITREC_FOLDS) >= 0]).tolist()


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("tables", nargs=-1, type=click.Choice(list(TABLES)))
def measure(data: Path, tables: tuple[str, ...]) -> None:
    """Measure on the real walks in DATA: these tables, or all."""
    for name in tables or TABLES:
        note(f"Measuring: {name}")
        header, *rows = (
            [f"{cell:.2f}" if isinstance(cell, float) else str(cell) for cell in row]
            for row in TABLES[name](data)
        )
        print_table(header, rows)


if __name__ == "__main__":
    measure()
