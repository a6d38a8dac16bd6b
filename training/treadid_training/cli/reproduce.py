"""`treadid reproduce`"""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from treadid.cli.options import json_option
from treadid.cli.output import note, print_json, print_table
from treadid_training.cli import options
from treadid_training.recipes import PAPER_NETWORKS
from treadid_training.reproduce.grid import SUBSETS, Experiment, experiments_of, lacking

if TYPE_CHECKING:
    from treadid.datasets.format import Dataset
    from treadid_training.reproduce.results import Result


@click.command()
@click.argument("dataset_path", metavar="DATASET", type=click.Path(path_type=Path))
@click.option(
    "--out", type=options.FOLDER, required=True, help="Folder for the results and report.html."
)
@click.option("--full", is_flag=True, help="Run every value of each axis that is not given below.")
@click.option(
    "--recipe", "recipes", multiple=True, type=click.Choice(list(PAPER_NETWORKS)), help="A network."
)
@click.option(
    "--subset",
    "subsets",
    multiple=True,
    type=click.Choice(SUBSETS),
    help="All or preferred speed, with all or the same footwear.",
)
@click.option("--channel", "channels", multiple=True, help="One channel alone, or 'all' together.")
@click.option(
    "--batch-size",
    "batch_sizes",
    multiple=True,
    type=click.IntRange(3),
    help="The paper tried 32 to 512.",
)
@click.option(
    "--epochs",
    type=click.IntRange(1),
    default=Experiment().epochs,
    show_default=True,
    help="The most a run may take.",
)
@click.option(
    "--first-folds", type=click.IntRange(1), metavar="N", help="Run only the first N folds."
)
@click.option("--scheduler", metavar="ADDRESS", help="Run on this Dask cluster.")
@click.option("--dry-run", is_flag=True, help="Count the runs and estimate their time.")
@options.where_option
@options.seed_option
@options.device_option
@json_option
def reproduce(
    dataset_path: Path,
    out: Path,
    full: bool,
    recipes: tuple[str, ...],
    subsets: tuple[str, ...],
    channels: tuple[str, ...],
    batch_sizes: tuple[int, ...],
    epochs: int,
    first_folds: int | None,
    scheduler: str | None,
    dry_run: bool,
    where: tuple[str, ...],
    seed: int,
    device: str,
    as_json: bool,
) -> None:
    """Run the paper's FCNN benchmark, or more of its grid, and report beside its tables.

    The grid's axes are --recipe, --subset, --channel and --batch-size; each may be repeated.
    Run it again to resume, or to add to the same report.
    """
    from treadid_training.loading import load_one, select

    dataset = select(load_one(dataset_path), where).dataset
    experiments = experiments_of(dataset, full, recipes, subsets, channels, batch_sizes, epochs)
    for subset in SUBSETS if full and not subsets else ():
        if lack := lacking(dataset, subset):
            note(f"Leaving out {subset}: no pass has {lack}.")

    from treadid_training.progress import status_line
    from treadid_training.reproduce.estimate import estimate_s
    from treadid_training.reproduce.results import results_of
    from treadid_training.reproduce.runner import run_cells
    from treadid_training.reproduce.study import Study
    from treadid_training.reproduce.tables import write_study_report
    from treadid_training.training import choose_device

    study = Study(out, dataset, seed)
    study.check()
    cells, finished = study.cells(experiments, first_folds), set(study.finished())
    with status_line() as show:
        show("timing the networks")
        pending = [cell for cell in cells if cell not in finished]
        estimates_s = estimate_s(pending, dataset, choose_device("auto" if scheduler else device))
        if pending and not dry_run:
            study.begin()
            run_cells(study, estimates_s, device, scheduler, show)
    if dry_run:
        _print_estimate(len(cells), len(pending), sum(estimates_s.values()), epochs, as_json)
        return
    results = results_of(study)
    asked_for = [result for result in results if result.experiment in experiments]
    _print_results(asked_for, dataset, as_json)
    note(f"Wrote {write_study_report(study, results)}")


def _print_estimate(runs: int, pending: int, seconds: float, epochs: int, as_json: bool) -> None:
    from treadid_training.reproduce.estimate import ASSUMED_EPOCHS, in_words

    assumed = min(epochs, ASSUMED_EPOCHS)
    if as_json:
        print_json(
            {"runs": runs, "pending": pending, "estimate_s": seconds, "assumed_epochs": assumed}
        )
    else:
        click.echo(
            f"{pending} of {runs} runs to do: about {in_words(seconds)} on this machine, "
            f"if each stops after {assumed} epochs."
        )


def _print_results(results: list["Result"], dataset: "Dataset", as_json: bool) -> None:
    from treadid_training.figures import span

    if as_json:
        for result in results:
            print_json(
                result.experiment._asdict()
                | {
                    "rank1": result.accuracy.mean,
                    "macro_f1": result.f1.mean,
                    "interval": result.accuracy.interval,
                    "folds": result.accuracy.folds,
                    "gallery_size": result.gallery_size,
                    "priors": 1,
                    "simulated": dataset.simulated,
                }
            )
        return
    columns = ("recipe", "subset", "input", "batch", "gallery", "rank1", "95% interval")
    rows = [
        (
            *result.experiment[:4],
            result.gallery_size,
            f"{result.accuracy.mean:.1f}",
            span(result.accuracy.interval),
        )
        for result in results
    ]
    print_table(columns, rows)
    click.echo(f"In percent, on {dataset.label}, with one prior a person.")
